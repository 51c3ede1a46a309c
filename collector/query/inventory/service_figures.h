/* Each service's CPU, memory, render frames and crashes, over a range or in steps. */
#pragma once

#include "query/scan/scan.h"

#define SW_HEAP_TYPE "inuse_space"

typedef enum {
    SW_FIGURE_CPU_CORES,
    SW_FIGURE_MEMORY_BYTES, /* its detail is SW_HEAP_TYPE, or the name of a gauge */
    SW_FIGURE_FRAMES,       /* render frames that have a budget */
    SW_FIGURE_SLOW_FRAMES,
    SW_FIGURE_CRASHES,
    SW_FIGURE_FUNCTION_CORES, /* with what it calls. Its detail is the function */
    SW_FIGURE_KINDS,
} sw_figure_kind;

typedef struct {
    sw_figure_kind kind;
    sw_slice service;
    sw_slice detail;
    int64_t time_ns; /* the start of its step */
    double value;
    double whole; /* of slow render frames: how many had a budget */
} sw_service_figure;

/* A zeroed one is empty. */
typedef struct {
    SW_VEC(sw_service_figure) items; /* only those for which there is data */
    sw_key_set keys;
    sw_buffer scratch;
} sw_service_figures;

/* Whether figures of CPU or of memory are made from this sample type. */
bool sw_figure_is_of_type(sw_figure_kind kind, const sw_sample_type *type);

/* Adds all but the functions' figures. With a step of 0, the range is one. */
sw_status sw_service_figures_add(sw_scan *scan, int64_t step_ns, sw_service_figures *figures, sw_error *error);

/* The selection's range is bounded and not empty. Each of `functions` is SERVICE=FUNCTION, where the service may be
 * "*". Free the figures whatever the result. */
sw_status sw_service_figures_query(const sw_selection *selection, const char *const *functions, size_t function_count,
                                   sw_coverage *coverage, sw_service_figures *figures, sw_error *error);
void sw_service_figures_free(sw_service_figures *figures);
