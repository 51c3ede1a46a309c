/* One service's crashes, added up by signature. Sums only grow: they can take in later uploads, and be added to other
 * sums, and every figure stays exact. */
#pragma once

#include "base/id_map.h"
#include "crash/grouping/classifier.h"
#include "crash/lookup.h"
#include "query/inventory/releases.h"

/* Over all the groups of one query. */
#define SW_CRASH_POINTS_MAX 1000000
#define SW_FORMER_IDS_MAX 32

typedef enum {
    SW_CRASHES_ANY,
    SW_CRASHES_HANDLED,
    SW_CRASHES_UNHANDLED,
} sw_crash_filter;

/* Which of a scan's selected crashes count, and what is noted of them. */
typedef struct {
    sw_crash_filter filter;
    sw_slice search; /* as sw_list_fold gives it; or empty */
    int64_t step_ns; /* 0 for no points */
    sw_range range;  /* of the crashes' times */
    /* So that sums can share out a range, these take only the uploads that lie wholly in `outer` and not in `inner`. */
    sw_range outer;
    sw_range inner; /* inside `range` and `outer`; or empty */
} sw_crash_sums_spec;

typedef struct {
    sw_crash_id id;
    int64_t time_ns;
} sw_crash_moment;

/* A signature's crashes of one release. */
typedef struct {
    uint32_t release; /* its number, or 0 */
    int64_t count;
    int64_t newest_ns; /* by sw_crash_time_by_arrival */
    int64_t newest_arrival_ms;
} sw_release_sum;

typedef struct {
    sw_identity id;
    int64_t count;
    int64_t unhandled;
    sw_crash_moment oldest;
    sw_crash_moment latest;
    size_t variant; /* of the latest, as is the message */
    sw_buffer message;
    bool has_searched_text;
    sw_keyed_table_index instances; /* sets of hashes */
    sw_keyed_table_index users;
    SW_VEC(sw_release_sum) releases;
    SW_KEYED_TABLE(int64_t) points; /* counts, by their steps' starts */
    SW_VEC(sw_identity) former_ids;
} sw_signature_sum;

/* Set what the classifier needs; everything else starts zeroed. */
typedef struct {
    sw_crash_classifier classifier;              /* its variants' text stays where it is until the sums are freed */
    SW_KEYED_TABLE(sw_signature_sum) signatures; /* by the low half of the id */
    sw_releases releases;                        /* of all selected uploads, with crashes or without */
    sw_range span;                               /* holds all that the counted uploads touch, if there are any */
    size_t point_count;
    size_t entry_bytes; /* roughly what the signatures' own tables take */
} sw_crash_sums;

/* Adds the uploads of a cursor over one service. SW_ERR_LIMIT past SW_CRASH_POINTS_MAX. */
sw_status sw_crash_sums_add(sw_crash_sums *sums, const sw_crash_sums_spec *spec, sw_scan *scan, sw_error *error);

/* NULL if no crash has it. */
const sw_signature_sum *sw_crash_sums_find(const sw_crash_sums *sums, sw_identity signature);

/* Lets go of the symbols and scratch that the classifier holds between passes. */
void sw_crash_sums_rest(sw_crash_sums *sums);

size_t sw_crash_sums_bytes(const sw_crash_sums *sums);
void sw_crash_sums_free(sw_crash_sums *sums);

/* A crash's time, or its upload's arrival if that is earlier. */
int64_t sw_crash_time_by_arrival(const sw_visit *visit, int64_t time_ns);

/* Negative if `a` is the newer. */
int sw_crash_moment_compare(sw_crash_moment a, sw_crash_moment b);

bool sw_crash_filter_takes(sw_crash_filter filter, const sw_table *crashes, size_t row);

sw_status sw_crash_points_check(size_t count, sw_error *error);
