/* Whether a change that the verdict is sure of is worth a finding. The verdict says that two windows differ; this says
 * that the load does not explain it, that it is large, and that it lasts.
 *
 * A function's cost follows the load with an elasticity: 0 for a timer, 1 for the work of a request. The base shows it
 * only if its load varied, so the norm gives the benefit of the doubt in each direction: a high elasticity where the
 * load has risen, and a low one where it has fallen. The excess is what a window costs above the norm. */
#pragma once

#include "watch/judge/trace.h"

/* Only a release that lives for minutes has a shorter window. Nobody has thousands of those, and their data is scarce,
 * so less is asked of it. */
#define SW_SHORT_WINDOW (10 * SW_MINUTE)

/* What stands for the load, from best to worst. The values are stored. */
typedef enum {
    SW_LOAD_COUNTER,
    SW_LOAD_CPU,  /* for a metric other than time */
    SW_LOAD_REST, /* the other functions */
    SW_LOAD_NONE,
} sw_load_kind;

/* Values are per unit of extent. */
typedef struct {
    sw_norm norm;
    double excess;
    double share; /* the excess, as a part of what the whole would be without it */
    bool stands;
} sw_effect;

/* `concurrent` sides ran at the same time, so what drifts moves both. */
sw_effect sw_effect_weigh(const sw_trace *base, const sw_trace *candidate, sw_metric_id metric, bool concurrent);

/* 0 if the sums have no extent. */
double sw_norm_excess(const sw_norm *norm, const sw_trace_sums *sums);

/* Sorts the values. The spread is a standard deviation that outliers do not move; `spread` may be NULL. */
double sw_median(double *values, size_t count, double *spread);
