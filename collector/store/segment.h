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

#define SW_SAMPLE_HAS_SPAN_ID 1

/* For a position among the directory's attribute keys. The later ones share the last bit. */
static inline int64_t sw_sample_key_bit(size_t key)
{
    return INT64_C(2) << SW_MIN(key, 60);
}

/* The uploads with one layout in a rollup. */
typedef struct {
    size_t layout;
    int64_t upload_count;
    int64_t timed_count; /* of those with SW_UPLOAD_TIMED_SAMPLES */
    int64_t first_start_ns;
    int64_t last_start_ns;
    int64_t first_ns; /* of sw_upload_first_ns and sw_upload_last_ns */
    int64_t last_ns;
    int64_t longest_ns;    /* the longest `accrued_ns`, or else `duration_ns`, of those that are not timed */
    int64_t recorded_ns;   /* the sum of `accrued_ns`, or else of the duration less the pauses */
    int64_t undated_count; /* of those with neither a duration nor `accrued_ns` */
    int64_t held_until_ns; /* the latest end of an own hold; 0 without a level */
    int64_t sample_keys;   /* what some sample has: SW_SAMPLE_HAS_SPAN_ID, and the sw_sample_key_bit of each key */
    bool has_stacks;       /* its samples can be read, summed by stack */
    const sw_losses *losses;
    /* These three are by sample type. A level's total is of each value times its upload's own hold, in ns. */
    const sw_sum *totals;
    /* What falls before and after the rollup's aligned interval: shares of untimed amounts (model/spread.h), and of a
     * level's total the part that is held after it. */
    const sw_sum *early;
    const sw_sum *late;
} sw_rollup_part;

/* Stands for exactly those uploads of its segment whose series are in its group, and that start from
 * `summary.first_start_ns` to `summary.last_start_ns`. Those lie in one aligned interval of `width_ns`. */
typedef struct {
    sw_summary summary;
    int64_t first_sample_ns; /* inclusive bounds on the instants at which their samples count, and on the starts */
    int64_t last_sample_ns;
    int64_t width_ns;
    size_t group;
    size_t descendants; /* so many of the rollups after it lie within it. Its children hold all its uploads */
    bool has_sums;      /* false if they do not fit; its parts then tell only which layouts it has */
    bool has_stacks;    /* some of its parts may have */
    size_t part_count;
    const sw_rollup_part *parts;
} sw_rollup;

#define SW_LADDERS_MAX 3

/* One way to divide a segment's series into groups, and the rollups that hold each of its uploads under that division:
 * trees in preorder, by group and then by time. */
typedef struct {
    size_t group_count;
    const uint32_t *groups; /* by series */
    size_t first_rollup;
    size_t end_rollup;
} sw_ladder;

/* So many snapshots at each end of a run have holds that may depend on snapshots elsewhere. */
#define SW_RUN_EDGE ((size_t)2)

/* The distinct starts, in order, of the uploads with one series and one layout that has a level. */
typedef struct {
    size_t series;
    size_t layout;
    size_t count;
    const int64_t *starts_ns;
    /* If all the snapshots between its edges hold just until the next: the longest of their holds. Otherwise 0. */
    int64_t gapless_hold_ns;
} sw_level_run;

/* A snapshot's own hold: the one that it would have if its run were all there is. Rollups weigh levels by it. */
int64_t sw_level_run_hold(const sw_level_run *run, size_t position);

/* Sets `gapless_hold_ns`. */
void sw_level_run_measure(sw_level_run *run);

/* The run of an upload's series and layout among its segment's; or NULL. */
const sw_level_run *sw_level_runs_find(const sw_level_run *runs, size_t run_count, const sw_upload *upload);

/* The position of the first snapshot that starts at this time or later. */
size_t sw_level_run_seek(const sw_level_run *run, int64_t time_ns);

/* The own hold of an upload whose layout has a level, given its segment's runs. */
int64_t sw_level_runs_hold(const sw_level_run *runs, size_t run_count, const sw_upload *upload);

/* A level's sum by stack may need more than 64 bits. It is `(low + (high << SW_ROLLUP_LOW_BITS)) * hold_unit_ns`. */
#define SW_ROLLUP_LOW_BITS 40
typedef enum {
    SW_ROLLUP_LOW, /* also has the amounts, whole */
    SW_ROLLUP_HIGH,
    SW_ROLLUP_HALVES,
} sw_rollup_half;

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
    size_t ladder_count;      /* 0 in a head, and in a chunk of version 1: they have no rollups and no level runs */
    const sw_ladder *ladders; /* from the fewest groups to the most */
    size_t level_run_count;
    const sw_level_run *level_runs; /* by series, then by layout */
    int64_t hold_unit_ns;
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

/* Whether it is a deferred head, whose rows and symbols are dear (head/deferred.h). */
bool sw_segment_is_deferred(const sw_segment *segment);

sw_status sw_segment_directory(sw_segment *segment, const sw_directory **directory, sw_error *error);

typedef enum {
    /* Stacks, with their code frames, functions, modules and the strings of those. No other id may be looked up. */
    SW_SYMBOLS_CODE,
    SW_SYMBOLS_ALL,
} sw_symbols_scope;

/* Ids are the same in both scopes. A chunk's symbols come from a shared cache. */
sw_status sw_segment_symbols(sw_segment *segment, sw_symbols_scope scope, const sw_symbols **symbols, sw_error *error);

/* A call path is a stack as a flame graph shows it: by its functions, without lines, addresses or builds. Its identity
 * is the same in every segment, so a query can match the paths of many chunks without loading their symbols. */
typedef struct {
    size_t count;        /* path 0 is that of the empty stack */
    const sw_id *stacks; /* by path: one of the stacks that have it */
    const sw_identity *identities;
} sw_call_paths;

/* Gives the paths of the stacks that a chunk's rows use, from a shared cache. Until the segment is unloaded, the rows
 * that are read then hold paths in place of stacks. A head gives NULL, and is read as before. */
sw_status sw_segment_use_paths(sw_segment *segment, const sw_call_paths **paths, sw_error *error);

/* Until the segment is unloaded, headers may lack their identities, content hashes and arrivals, and blocks their
 * totals, which are dear to decode. */
sw_status sw_segment_omit_details(sw_segment *segment, sw_error *error);

/* Gives the open block, and those opened later, the totals of one sample type after all. */
sw_status sw_segment_add_totals(sw_segment *segment, size_t type, sw_error *error);

/* Makes this the open block. The previous one, and the rows read from it, are no longer valid. */
sw_status sw_segment_open_block(sw_segment *segment, size_t index, const sw_block **block, sw_error *error);

/* The same through a shared cache, for a caller whose whole cost is headers. They may lack their details, as above, but
 * have their totals. Adds to `bytes` what the block takes of the cache. */
sw_status sw_segment_open_kept_block(sw_segment *segment, size_t index, const sw_block **block, size_t *bytes,
                                     sw_error *error);

/* Reads one table of the open block's upload at `position`. Only the `columns` asked for (SW_BIT) are sure to be
 * there. The result is valid until the same table is read again. Reading uploads in order is quickest. Untimed samples
 * come in no particular order, and those whose values are all 0 are not kept. */
sw_status sw_segment_read(sw_segment *segment, size_t position, sw_table_id table, uint32_t columns,
                          const sw_table **rows, sw_error *error);

/* For a table that the upload has: bytes that begin with it, packed (chunk/table_codec.h). A chunk gives none. */
sw_status sw_segment_packed(sw_segment *segment, size_t position, sw_table_id table, sw_slice *packed, sw_error *error);

/* Reads one part of a rollup, which must have stacks, as a table of samples, without times, tracks or attributes. It
 * replaces the last one read. */
sw_status sw_segment_read_rollup(sw_segment *segment, size_t rollup, size_t part, sw_rollup_half half, uint32_t columns,
                                 const sw_table **rows, sw_error *error);

/* Frees the rows last read from a table, if they are many: one huge upload should not cost all its tables at once. */
void sw_segment_drop_large_rows(sw_segment *segment, sw_table_id table);

/* Lets go of all that was loaded. The segment can be read again. */
void sw_segment_unload(sw_segment *segment);

/* Only for one that sw_snapshot_open gave; a snapshot destroys its own. */
void sw_segment_destroy(sw_segment *segment);
