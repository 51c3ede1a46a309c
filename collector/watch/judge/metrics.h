/* What is watched. */
#pragma once

#include "query/scan/types.h"

/* The values are stored. Where one change shows in several, the earliest gets the finding. */
typedef enum {
    SW_METRIC_SLOW_FRAMES,
    SW_METRIC_CPU,
    SW_METRIC_WALL,
    SW_METRIC_SAMPLES,
    SW_METRIC_ALLOCATION,
    SW_METRIC_MUTEX_DELAY,
    SW_METRIC_WAITS,
    SW_METRIC_GOROUTINES,
    SW_METRIC_HEAP,
    SW_METRICS,
} sw_metric_id;

/* Those before it are amounts, and the rest are levels. */
#define SW_FIRST_LEVEL_METRIC SW_METRIC_GOROUTINES
#define SW_TIME_METRICS (SW_BIT(SW_METRIC_CPU) | SW_BIT(SW_METRIC_WALL) | SW_BIT(SW_METRIC_SAMPLES))

typedef struct {
    sw_table_id table;
    const char *type; /* for samples, as in a query */
    const char *noun;
    /* A smaller change is no finding: as a part of the whole, and by itself for one instance. */
    double share_min;
    double value_min;
    double load_power; /* it is expected to grow as this power of the load */
} sw_metric;

extern const sw_metric sw_metrics[SW_METRICS];

/* The position in the layout of the metric's sample type, or -1. */
int sw_metric_find(sw_metric_id metric, const sw_layout *layout);

/* A bit for each metric that the visit's upload has. Of the three that stand for time, only the best counts. */
uint32_t sw_metrics_of(const sw_visit *visit);

/* Leaves only the best of those three. */
uint32_t sw_metrics_prefer(uint32_t metrics);

/* Whether an upload with these metrics says anything of this one: a profile without waits says that there were none. */
static inline bool sw_metric_applies(sw_metric_id metric, uint32_t metrics)
{
    return metrics & (SW_BIT(metric) | (metric == SW_METRIC_WAITS ? SW_TIME_METRICS : 0));
}

/* Kinds of code, by name. The first allocates, collects or blocks for its caller; the second is a thread at rest. */
bool sw_is_runtime_code(sw_slice name);
bool sw_is_idle_code(sw_metric_id metric, sw_slice name);
