/* Reading stored uploads. A segment is a chunk or a head, and reads the same either way.
 *
 * A segment belongs to one snapshot, and to one thread at a time. Its parts are loaded when first asked for and stay
 * valid until sw_segment_unload. Everything read has been validated: ids can index their tables unchecked. A damaged
 * part gives SW_ERR_CORRUPT or SW_ERR_IO, and the other parts can still be read.
 *
 * From cheapest to dearest: the summary, the directory, rollups, blocks of headers, and rows. */
#pragma once

#include "base/sum.h"
#include "store/upload.h"

typedef struct sw_segment sw_segment;

/* Bounds on a run of uploads. All are inclusive. */
typedef struct {
    int64_t upload_count;
    int64_t first_number;
    int64_t last_number;
    int64_t first_start_ns; /* of their starts */
    int64_t last_start_ns;
    int64_t first_ns; /* of sw_upload_first_ns and sw_upload_last_ns */
    int64_t last_ns;
    int64_t first_arrival_ms;
    int64_t last_arrival_ms;
    int64_t tables; /* SW_BIT of each table that any of them has */
} sw_summary;

/* The sums of the uploads with one layout in a rollup. */
typedef struct {
    size_t layout;
    int64_t upload_count;
    sw_losses losses;
} sw_rollup_part;

/* Stands for exactly those uploads of its segment, of every series, that start from `first_start_ns` to
 * `last_start_ns`. It holds their samples' amounts by stack, without times, tracks or attributes; levels are absent.
 * The rollups of a segment are in order of time, and do not overlap. */
typedef struct {
    sw_summary summary;
    int64_t first_sample_ns; /* inclusive bounds on the instants at which those samples count, and on the starts */
    int64_t last_sample_ns;
    size_t part_count;
    const sw_rollup_part *parts;
} sw_rollup;

typedef struct {
    size_t series_count;
    const sw_slice *series; /* packed labels */
    size_t layout_count;
    const sw_layout *layouts;
    size_t attribute_key_count;
    const sw_slice *attribute_keys; /* includes every key that any attribute in the segment has */
    size_t block_count;
    const sw_summary *blocks; /* in order of numbers */
    size_t rollup_count;
    const sw_rollup *rollups;
} sw_directory;

/* The headers of one block's uploads, in order of numbers. */
typedef struct {
    size_t count;
    const sw_upload *uploads;
    /* For each sample type, each upload's sum of it; NULL or SW_ABSENT where the rows must be added up instead. */
    const int64_t *totals[SW_SAMPLE_TYPES_MAX];
} sw_block;

/* For messages: a chunk's path inside the data directory, or "head". */
const char *sw_segment_name(const sw_segment *segment);

/* Deleted uploads are still counted in summaries, directories and rollups, and listed in blocks. */
const sw_summary *sw_segment_summary(const sw_segment *segment);
bool sw_segment_is_deleted(const sw_segment *segment, int64_t number);
bool sw_segment_has_deleted(const sw_segment *segment, int64_t first_number, int64_t last_number);

sw_status sw_segment_directory(sw_segment *segment, const sw_directory **directory, sw_error *error);

typedef enum {
    /* Stacks, with their code frames, functions, modules and the strings of those. No other id may be looked up. */
    SW_SYMBOLS_CODE,
    SW_SYMBOLS_ALL,
} sw_symbols_scope;

/* Ids are the same in both scopes. A chunk's symbols come from a shared cache. */
sw_status sw_segment_symbols(sw_segment *segment, sw_symbols_scope scope, const sw_symbols **symbols, sw_error *error);

/* Makes this the open block. The previous one, and the rows read from it, are no longer valid. */
sw_status sw_segment_open_block(sw_segment *segment, size_t index, const sw_block **block, sw_error *error);

/* Reads one table of the open block's upload at `position`. Only the `columns` asked for (SW_BIT) are sure to be
 * there. The result is valid until the same table is read again. Reading uploads in order is quickest. Untimed samples
 * come in no particular order, and those whose values are all 0 are not kept. */
sw_status sw_segment_read(sw_segment *segment, size_t position, sw_table_id table, uint32_t columns,
                          const sw_table **rows, sw_error *error);

/* Reads one part of a rollup as a table of samples, which replaces the last one read. */
sw_status sw_segment_read_rollup(sw_segment *segment, size_t rollup, size_t part, uint32_t columns,
                                 const sw_table **rows, sw_error *error);

/* Frees the rows last read from a table, if they are many: one huge upload should not cost all its tables at once. */
void sw_segment_drop_large_rows(sw_segment *segment, sw_table_id table);

/* Lets go of all that was loaded. The segment can be read again. */
void sw_segment_unload(sw_segment *segment);
