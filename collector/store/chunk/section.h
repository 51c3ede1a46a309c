/* A section is the part of a chunk that is read and checksummed as one: numbered streams, each compressed on its own,
 * so that a reader inflates only those that it needs. A stream that is left out is empty. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/status.h"

#define SW_SECTION_STREAMS_MAX 72

/* Where a section lies in its chunk. A size of 0 means that there is none. */
typedef struct {
    uint64_t offset;
    uint64_t size;
    uint64_t checksum;
} sw_section_place;

void sw_section_place_write(const sw_section_place *place, sw_buffer *out);
sw_section_place sw_section_place_read(sw_cursor *in);

/* A zeroed writer is ready. Failure is sticky, in `bytes`. */
typedef struct {
    sw_buffer bytes;
    sw_buffer scratch;
    struct ZSTD_CCtx_s *compressor;
} sw_section_writer;

typedef enum {
    SW_EFFORT_NONE,     /* for noise */
    SW_EFFORT_QUICK,    /* for rows, which every upload adds to */
    SW_EFFORT_THOROUGH, /* for symbols, which all of a chunk's uploads share */
} sw_effort;

void sw_section_add(sw_section_writer *writer, size_t stream, const sw_buffer *content, sw_effort effort);
void sw_section_writer_free(sw_section_writer *writer);

/* A zeroed reader is empty. Its memory is used again for the next section. */
typedef struct {
    sw_buffer bytes;
    struct {
        sw_slice stored;
        size_t size;
        bool inflated;
        sw_buffer content;
    } streams[SW_SECTION_STREAMS_MAX];
} sw_section;

/* Checks `bytes`, which the caller has filled from `place`, and finds its streams. */
sw_status sw_section_open(sw_section *section, const sw_section_place *place, sw_error *error);

/* The content is valid until the section is opened again or freed. */
sw_status sw_section_stream(sw_section *section, size_t stream, sw_slice *content, sw_error *error);

void sw_section_free(sw_section *section);
