/* What the statistics of render frames, spans, pauses, waits and points have in common. Queries fill one struct of
 * statistics for each group and step, and the forwarder one for each window:
 *
 *     sw_row_source source = {0};
 *     sw_span_stats stats = {0};
 *     for each upload: sw_row_source_visit(&source, aggregator, visit, 0, &rows, error)
 *                      aggregator->add(&stats, &source, picked, count)   any rows, in as many calls as suit
 *     aggregator->finish(&stats), read it, aggregator->release(&stats), sw_row_source_free(&source)
 *
 * Names in the statistics belong to the source, and outlive the segments. Only statistics that were filled from one
 * source can be merged. */
#pragma once

#include "base/histogram.h"
#include "base/key_set.h"
#include "query/scan/scan.h"
#include "query/timeline/tallies.h"
#include "query/timeline/wait_graph.h"

/* A zeroed source is ready. Running out of memory is sticky: a name is then 0, and `failed` is set. */
typedef struct {
    sw_key_set names;    /* number 0 is the empty name */
    bool totals_only;    /* for the caller to set: leaves out the lists by name of all but points */
    bool lists_uncaused; /* likewise: render frames without a cause stand among the causes, with an empty name */
    bool is_sampled;     /* likewise: samples with times were taken beside the upload's rows, so cohorts can be */
    bool failed;

    /* The segment. Each of its strings and code frames is looked up once. */
    uint64_t segment_serial;
    const sw_symbols *symbols;
    SW_VEC(uint32_t) string_names;
    SW_VEC(uint32_t) code_frame_names;

    /* The upload. */
    const sw_upload *upload;
    sw_slice series;
    const sw_table *tables[SW_TABLES];
    sw_wait_graph waits;
    SW_VEC(uint32_t) track_origins;
    SW_VEC(bool) asynchronous_lanes; /* by track, up to the last that is one; only for spans */

    uint64_t stamp;
    sw_buffer scratch;
} sw_row_source;

/* Statistics start zeroed. The calls return false when memory runs out; they must then only be released. */
typedef struct {
    sw_table_id table;
    uint32_t point_kinds;  /* SW_BIT of the kinds of points that it counts, if that is its table */
    uint32_t columns;      /* SW_BIT of those that `add` reads */
    uint32_t other_tables; /* SW_BIT of those that it also needs */
    size_t stats_size;
    /* `rows` count from 0. */
    bool (*add)(void *stats, sw_row_source *source, const uint32_t *rows, size_t count);
    bool (*merge)(void *into, const void *from);
    /* Computes the totals and ranks the lists. Afterwards nothing can be added or merged, in either direction. */
    bool (*finish)(void *stats);
    void (*release)(void *stats);

    /* Of finished statistics: what groups are ranked by, largest first. */
    sw_sum (*weight)(const void *stats);
    /* Set where each name has its own series: gives the name at a position of the list, or false past its end. */
    bool (*name_at)(const void *stats, size_t position, sw_slice *name);
} sw_aggregator;

/* Moves to a scan's upload, reads the tables that the aggregator needs, and gives its selected rows, which also have
 * `more_columns`. The source is ready only if there are any. */
sw_status sw_row_source_visit(sw_row_source *source, const sw_aggregator *aggregator, sw_visit *visit,
                              uint32_t more_columns, sw_rows *rows, sw_error *error);

void sw_row_source_free(sw_row_source *source);

/* True for a span on a lane with the flag "asynchronous". Such an operation is in flight while threads do other work,
 * so its time must not be added to theirs. */
static inline bool sw_row_source_is_asynchronous(const sw_row_source *source, size_t row)
{
    if (source->asynchronous_lanes.count == 0)
        return false;
    sw_id lane = sw_table_ref(source->tables[SW_TABLE_SPANS], SW_SPAN_LANE, row);
    return lane < source->asynchronous_lanes.count && source->asynchronous_lanes.items[lane];
}

/* The rest is for aggregators. Each of these gives a name's number. */
uint32_t sw_row_source_intern(sw_row_source *source, sw_slice name);

static inline uint32_t sw_row_source_string(sw_row_source *source, sw_id string)
{
    uint32_t *known = &source->string_names.items[string];
    if (string && !*known)
        *known = sw_row_source_intern(source, sw_symbols_string(source->symbols, string));
    return *known;
}

uint32_t sw_row_source_code_frame(sw_row_source *source, sw_id code_frame);

static inline sw_slice sw_row_source_text(const sw_row_source *source, uint32_t name)
{
    return source->names.keys.items[name];
}

/* The entry with this name and detail. NULL when memory runs out. */
static inline sw_share *sw_row_source_share(const sw_row_source *source, sw_shares *shares, uint32_t name,
                                            uint32_t detail)
{
    sw_share *share = SW_KEYED_TABLE_AT(shares, sw_keyed_table_pair(name, detail));
    if (share && !share->name.data) {
        share->name = sw_row_source_text(source, name);
        share->detail = sw_row_source_text(source, detail);
    }
    return share;
}

/* When a row counts: at its own start, or at its recording's if it has no time. */
static inline int64_t sw_row_source_time(const sw_row_source *source, const sw_table *table, size_t row)
{
    return source->upload->start_ns + sw_or_zero(sw_table_number(table, SW_TIME, row));
}

/* Adds a value unless it is SW_ABSENT. */
static inline bool sw_histogram_add_measured(sw_histogram *histogram, int64_t value)
{
    return value == SW_ABSENT || sw_histogram_add(histogram, value);
}
