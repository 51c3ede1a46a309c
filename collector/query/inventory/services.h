/* The services of a selection, each with its CPU, memory, slow render frames and crashes. */
#pragma once

#include "query/inventory/presence.h"
#include "query/inventory/service_figures.h"
#include "query/list/listing.h"

typedef enum {
    SW_MEASURE_CPU,
    SW_MEASURE_MEMORY,
    SW_MEASURE_SLOW,
    SW_MEASURE_CRASHES,
    SW_MEASURES,
} sw_service_measure;

/* The measures, and then the name. It ends with NULL. */
extern const char *const sw_service_columns[];

typedef struct {
    int64_t time_ns;
    double value;
    double whole; /* of slow render frames: how many had a budget */
} sw_service_point;

typedef struct {
    sw_slice name;
    /* Cores and bytes of all instances, as means while it reported; a share; and a count. NAN where nothing was
     * measured, but for crashes. */
    double figures[SW_MEASURES];
    sw_slice memory_source; /* SW_HEAP_TYPE, or else the first of its gauges by name */
    bool wants_points;      /* for the caller to set */
    SW_VEC(sw_service_point) points[SW_MEASURES];
} sw_service;

/* A zeroed one is empty. */
typedef struct {
    SW_VEC(sw_service) items; /* in byte order */
    int64_t step_ns;

    /* What those borrow from. */
    sw_presence presence;
    sw_service_figures figures;
} sw_services;

/* Free them whatever the result. */
sw_status sw_services_query(sw_scan *scan, sw_services *services, sw_error *error);

sw_list_rows sw_services_rows(const sw_services *services);

/* Gives points, in order of time and in steps that suit a small chart, to those that want them. */
sw_status sw_services_add_points(sw_scan *scan, sw_services *services, sw_error *error);

void sw_services_free(sw_services *services);
