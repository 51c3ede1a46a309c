/* Finished timeline statistics as members of a reply.
 *
 * A sum over no rows is 0. A sum over rows of which none had the measure is null. */
#pragma once

#include "api/v1/timeline_lists.h"
#include "encoding/json/writer.h"
#include "query/timeline/timeline.h"

/* A list by name in some statistics. */
typedef struct {
    const char *member;
    const char *count_member;
    size_t offset; /* of its keyed table */
    size_t item_size;
    bool is_named; /* an item begins with an sw_slice, which is written first, as "name" */
    void (*write)(const void *item, sw_json_writer *json);
    const sw_timeline_columns *columns; /* NULL if it is only ever cut at the limit */
} sw_timeline_list;

/* One kind of timeline reply. */
typedef struct {
    const sw_aggregator *aggregator;
    void (*write_totals)(const void *stats, sw_json_writer *json);
    const sw_timeline_list *lists;                                             /* up to one without a member */
    void (*write_more)(const void *stats, size_t limit, sw_json_writer *json); /* after those; or NULL */
    const sw_timeline_columns *group_columns;                                  /* or NULL */
    /* Set where each name has its own series: writes the point of the name at a position. */
    void (*write_point)(const void *stats, size_t position, sw_json_writer *json);
} sw_timeline_view;

extern const sw_timeline_view sw_frames_view;
extern const sw_timeline_view sw_spans_view;
extern const sw_timeline_view sw_pauses_view;
extern const sw_timeline_view sw_contention_view;
extern const sw_timeline_view sw_counters_view;
extern const sw_timeline_view sw_gauges_view;
extern const sw_timeline_view sw_marks_view;
extern const sw_timeline_view sw_crashes_view;

/* The one list that is searched, sorted and paged. */
typedef struct {
    const sw_timeline_list *list; /* NULL for the groups */
    bool is_alone;                /* the other lists are left out */
    sw_listing listing;
} sw_timeline_paging;

/* Writes the totals and lists into the open object, with "groups" and "series" if the timeline has those. */
sw_status sw_timeline_write(const sw_timeline *timeline, const sw_timeline_view *view, const sw_timeline_paging *paging,
                            sw_json_writer *json, sw_error *error);
