/* The CPU time of each selected service, by function and by library. One service is held at a time on each thread, so
 * the memory does not grow with the fleet. */
#pragma once

#include "query/fleet/library.h"
#include "query/scan/scan.h"

/* Which code counts. A zeroed filter takes all. */
typedef struct {
    sw_slice library; /* an id */
    sw_slice search;  /* a piece of a function's name or file, as in a list */
    /* One function, as a profile words it; without a file, all of that name. If `is_exact`, the two are those of a
     * sw_known_code instead. */
    sw_slice function;
    sw_slice file;
    bool is_exact;
} sw_code_filter;

typedef struct {
    sw_sum self;
    sw_sum total; /* a stack counts once, however often it passes through */
} sw_cost;

#define SW_SEVERAL_LIBRARIES UINT32_MAX

/* The library of a function that was found in these two. 0 is the unknown one, which gives way. */
static inline uint32_t sw_libraries_join(uint32_t a, uint32_t b)
{
    return a && b && a != b ? SW_SEVERAL_LIBRARIES : a | b;
}

typedef struct {
    sw_cost cost;
    uint32_t library; /* of a function: its position among the libraries */
    uint32_t open_calls;
} sw_cost_entry;

/* Position 0 takes what the filter refuses. */
typedef struct {
    sw_key_set keys;
    SW_VEC(sw_cost_entry) entries;
} sw_cost_table;

/* With a filter for one function, the table of libraries has one key for all that passes, and that of functions tells
 * apart the forms in which the service has it. */
typedef struct {
    size_t position; /* among the plan's partitions */
    sw_slice service;
    sw_sum total;
    sw_range times;          /* from its first upload to its last */
    int64_t longest_ns;      /* of its uploads that count whole, however short the range */
    sw_cost_table functions; /* a key is a sw_function_words */
    sw_cost_table libraries; /* a key is an id */
} sw_service_costs;

typedef struct {
    sw_slice name;
    sw_slice file;
    uint32_t line; /* these two only where a profile tells functions apart by them */
    uint32_t column;
} sw_function_words;

sw_function_words sw_function_words_of(sw_slice key);

/* A service that has profiles of time which do not say how much of it was on a CPU. */
typedef struct {
    sw_slice service; /* borrowed from the scan */
    const char *type;
} sw_left_out;

/* A zeroed one is empty. */
typedef struct {
    sw_sum total;
    size_t service_count;
    /* How much of the range lies between the first and the last CPU profile of some service. Cores are CPU time over
     * this. */
    int64_t length_ns;
    SW_VEC(sw_left_out) left_out; /* by service */
} sw_fleet_totals;

typedef struct {
    sw_code_filter filter;
    const bool *wanted; /* by partition; NULL for all */
    /* Is given each service that has CPU time, one at a time and in any order. False when memory runs out. */
    bool (*take)(void *context, const sw_service_costs *costs);
    void *context;
} sw_fleet_walk;

/* With `totals`, which is filled in, it also adds to the scan's coverage. Free its list whatever the result. */
sw_status sw_fleet_walk_run(sw_scan *scan, const sw_fleet_walk *walk, sw_fleet_totals *totals, sw_error *error);
