/* The two parts of a chunk that say where the others are. docs/internals/chunk-format.md specifies every byte.
 *
 *     "SWCHUNK\n"  sections...  footer (an envelope)  the footer's size (8 bytes)
 *
 * The footer is all that the catalog needs. The directory is a section that lists the series, layouts, blocks and
 * rollups. Each block has one section of headers and one for each table. */
#pragma once

#include "base/files.h"
#include "store/chunk/section.h"
#include "store/segment.h"

#define SW_CHUNK_MAGIC "SWCHUNK\n"
#define SW_CHUNK_VERSION SW_FORMAT_VERSION

/* Every field is 64 bits wide, and stored in this order. */
typedef struct {
    /* The numbers that it stands for, including those of uploads that were deleted. */
    int64_t first_number;
    int64_t last_number;
    int64_t generation;      /* of two chunks that stand for one number, the one with the higher generation counts */
    int64_t last_arrival_ms; /* of those numbers; retention counts from it */
    int64_t row_count;
    int64_t symbol_bytes; /* what its symbols take in memory, roughly */
    int64_t attribute_count;
    sw_summary summary;
} sw_chunk_facts;

typedef struct {
    sw_slice tenant;
    sw_slice service;
    sw_chunk_facts facts;
    sw_section_place directory;
    sw_section_place code;
    sw_section_place rest;
    uint64_t version; /* of one that was read */
} sw_chunk_footer;

/* Appends the footer and its size. */
void sw_chunk_footer_write(const sw_chunk_footer *footer, sw_buffer *out);
/* The names borrow from `envelope`. */
sw_status sw_chunk_footer_read(sw_slice envelope, sw_chunk_footer *footer, sw_error *error);

typedef struct {
    sw_section_place headers;
    sw_section_place tables[SW_TABLES];
} sw_block_places;

#define SW_BLOCK_UPLOADS_MAX 512

/* In a section of headers. Each is a packed table: one row for each upload. */
enum {
    SW_STREAM_HEADERS,
    SW_STREAM_TOTALS,
    SW_STREAM_IDENTITIES, /* SW_HEADER_IDENTITY_FIELDS, unless they are with the headers */
};

/* A zeroed one is empty. */
typedef struct {
    sw_directory listing;
    const sw_block_places *block_places;
    const sw_section_place *rollup_places; /* a table section each, with a table for each half of each part */
    sw_arena arena;
} sw_chunk_directory;

/* In the directory's section. */
enum {
    SW_STREAM_LISTS,
    SW_STREAM_ROLLUPS /* rollup_codec.h */
};

/* These two do SW_STREAM_LISTS. What follows the blocks there in version 1 is not read. */
void sw_chunk_directory_write(const sw_chunk_directory *directory, sw_buffer *out);
sw_status sw_chunk_directory_read(sw_slice bytes, sw_chunk_directory *directory, sw_error *error);
