/* The selected crashes, added up by group. */
#pragma once

#include "crash/grouping/classifier.h"
#include "crash/lookup.h"
#include "query/inventory/releases.h"

/* Over all the groups of one query. */
#define SW_CRASH_POINTS_MAX 1000000

typedef enum {
    SW_CRASHES_ANY,
    SW_CRASHES_HANDLED,
    SW_CRASHES_UNHANDLED,
} sw_crash_filter;

typedef enum {
    SW_GROUPS_BY_COUNT,
    SW_GROUPS_BY_LAST_SEEN,
    SW_GROUPS_BY_FIRST_SEEN,
} sw_crash_group_order;

typedef struct {
    sw_crash_walks *walks;
    sw_crash_filter filter;
    sw_crash_group_order order;
    int64_t step_ns;  /* 0 for no points */
    sw_identity only; /* if set: just this group, whose newest `listed_max` crashes are listed */
    size_t listed_max;
} sw_crash_groups_spec;

typedef struct {
    sw_crash_id id;
    int64_t time_ns;
    bool handled;
    sw_buffer labels; /* packed */
    sw_buffer message;
} sw_listed_crash;

/* How many of a group's crashes have one release, or fall in one step. */
typedef struct {
    uint32_t group; /* in the order in which they were met */
    int64_t key;    /* the release's number, or the step's start */
    int64_t count;
} sw_crash_tally;

typedef SW_VEC(sw_crash_tally) sw_crash_tallies;

typedef struct {
    sw_crash_tally *items;
    size_t count;
} sw_crash_tally_run;

typedef struct {
    sw_identity id;
    uint32_t service;
    size_t variant; /* of its latest crash */
    sw_listed_crash latest;
    int64_t count;
    int64_t unhandled;
    int64_t instances;
    int64_t first_ns;
    uint32_t first_release;      /* or 0 */
    bool is_new;                 /* its first release is the newest that is selected */
    sw_crash_tally_run releases; /* newest first */
    sw_crash_tally_run points;   /* oldest first */
} sw_crash_group;

typedef struct {
    sw_slice name;
    sw_releases releases;
    uint32_t newest_release; /* of those that are selected; or 0 */
} sw_crash_service;

typedef struct {
    sw_crash_groups_spec spec;
    sw_crash_classifier classifier;
    int64_t count;
    int64_t unhandled;
    SW_VEC(sw_crash_group) groups;
    SW_VEC(sw_crash_service) services;
    SW_VEC(sw_listed_crash) listed; /* newest first */
    /* What the groups' runs lie in. */
    sw_crash_tallies releases;
    sw_crash_tallies points;
} sw_crash_groups;

/* SW_ERR_LIMIT past SW_CRASH_POINTS_MAX. Free the groups whatever the result. */
sw_status sw_crash_groups_query(sw_scan *scan, const sw_crash_groups_spec *spec, sw_crash_groups *groups,
                                sw_error *error);
void sw_crash_groups_free(sw_crash_groups *groups);
