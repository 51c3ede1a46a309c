/* The selected crashes, added up by group, with what is kept about each group. */
#pragma once

#include "crash/triage/triage.h"

/* Counts and times come highest first, and names from A. */
typedef enum {
    SW_GROUPS_BY_COUNT,
    SW_GROUPS_BY_LAST_SEEN,
    SW_GROUPS_BY_FIRST_SEEN,
    SW_GROUPS_BY_USERS,
    SW_GROUPS_BY_INSTANCES,
    SW_GROUPS_BY_TITLE,
    SW_GROUPS_BY_SERVICE,
} sw_crash_group_order;

/* The row has SW_CLASSIFIER_COLUMNS. */
typedef sw_status sw_crash_row_visitor(void *context, sw_visit *visit, const sw_table *crashes, size_t row,
                                       sw_error *error);

typedef struct {
    sw_triage *triage;
    sw_crash_walks *walks;
    sw_crash_filter filter;
    int64_t step_ns;   /* 0 for no points */
    size_t series_max; /* services with points of their own: those with the most crashes. 0 for all */

    /* Which groups are wanted. */
    sw_slice search; /* in its service, or the title or message of a selected crash, in any case */
    bool has_state;
    sw_group_state state;
    bool only_new; /* in their service's newest release */
    bool has_new_since;
    int64_t new_since_ns;
    sw_crash_group_order order;

    /* If set: just the group with this id, now or formerly, even if none of its crashes is selected. */
    sw_identity only;
    size_t listed_max;             /* of its crashes, from the newest */
    sw_crash_row_visitor *visitor; /* is given each of them; or NULL */
    void *visitor_context;

    bool reverse; /* the order of the groups, or of the listed crashes */
} sw_crash_groups_spec;

typedef struct {
    sw_crash_moment at;
    bool handled;
    sw_buffer labels; /* packed */
    sw_buffer message;
} sw_listed_crash;

/* How many crashes have one release, or fall in one step. */
typedef struct {
    int64_t key; /* the release's number, or the step's start */
    int64_t count;
} sw_crash_tally;

typedef struct {
    sw_crash_tally *items;
    size_t count;
} sw_crash_tally_run;

typedef struct sw_merged_group {
    sw_identity id;
    sw_slice title; /* empty if none of its crashes is stored */
    struct sw_merged_group *next;
} sw_merged_group;

typedef struct {
    sw_identity id;
    uint32_t service;
    sw_group_decision decision;
    int64_t first_ns;
    uint32_t first_release;  /* or 0 */
    bool is_new;             /* its first release is the newest that is selected */
    sw_merged_group *merged; /* those that can be unmerged */

    /* Of its latest selected crash. With a count of 0 they are of its latest stored one, or empty. */
    const sw_crash_variant *variant;
    sw_slice message;
    sw_crash_moment latest;

    int64_t count;
    int64_t unhandled;
    int64_t instances;
    int64_t users;
    sw_crash_tally_run releases; /* newest first */
    sw_crash_tally_run points;   /* oldest first */
} sw_crash_group;

typedef struct {
    sw_slice name;
    sw_releases releases;
    int64_t count; /* these two are of all its wanted groups */
    sw_crash_tally_run points;
} sw_crash_service;

typedef struct {
    sw_crash_groups_spec spec;
    int64_t count; /* these two are of the wanted groups */
    int64_t unhandled;
    int64_t in_state[SW_GROUP_STATES]; /* groups that are wanted but for their state */
    SW_VEC(sw_crash_group) groups;
    SW_VEC(sw_crash_service) services;
    sw_crash_tally_run other_points; /* of the services past `series_max` */
    SW_VEC(sw_listed_crash) listed;

    /* What the rest points into. */
    sw_arena memory;
    SW_VEC(sw_crash_view *) views;
} sw_crash_groups;

/* A round step for a chart of the whole range; or, if that is all time, of the time since the first crash. */
sw_status sw_crash_groups_choose_step(sw_scan *scan, int64_t *step_ns, sw_error *error);

/* SW_ERR_LIMIT past SW_CRASH_POINTS_MAX, and SW_ERR_NOT_FOUND if no group has the id `only`. Free the groups whatever
 * the result. */
sw_status sw_crash_groups_query(sw_scan *scan, const sw_crash_groups_spec *spec, sw_crash_groups *groups,
                                sw_error *error);
void sw_crash_groups_free(sw_crash_groups *groups);

/* For sw_crash_groups_query: fills `listed`, from a source of the group's service, and calls the spec's visitor. */
sw_status sw_crash_group_list(sw_crash_groups *groups, const sw_crash_source *source, const sw_id_map *signatures,
                              sw_coverage *coverage, sw_error *error);
