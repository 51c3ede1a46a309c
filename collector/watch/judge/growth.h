/* Finds the sites whose level keeps growing through a window of an instance's life.
 *
 * The window is cut into slices, and a site's floor in each is the least of a few snapshots, which takes out garbage
 * and bursts. A leak's floors rise in every slice, and as fast at the end as on the whole, which a cache that fills
 * does not. Only the instances whose totals grew most are read. */
#pragma once

#include "watch/judge/trace.h"

#define SW_GROWTH_WINDOW_MAX (30 * SW_HOUR)

/* Sums are over the instances that were read and in which the site grew. */
typedef struct {
    sw_slice key;
    sw_slice name;
    double rate; /* in a second */
    double amount;
    size_t instances;
    int64_t since_ns;
} sw_grower;

/* A zeroed one is empty. */
typedef struct {
    bool is_put_off; /* deferred heads have its snapshots, and their totals give no cause to read them */
    size_t snapshots;
    size_t instances; /* that have enough snapshots */
    size_t examined;
    int64_t until_ns; /* the last snapshot that was read */
    SW_VEC(sw_grower) growers;
    double followed_rate; /* the fastest that the spec's site grew in the second half of an instance's window */
    sw_arena text;
} sw_growth;

typedef struct {
    sw_window window;
    sw_metric_id metric;
    double factor_min; /* by which a site must grow, beyond the instance's load */
    sw_slice followed; /* a site's key; or empty */
    bool is_routine;   /* nothing is suspected */
} sw_growth_spec;

/* Free it whatever the result. */
sw_status sw_growth_find(sw_growth *growth, const sw_judge *judge, const sw_growth_spec *spec, sw_error *error);
/* The same measurement with no verdict, of the instances that lived to the end of a scan. Every site that grew is a
 * grower, with its mean rate and amount over those examined, and the number of them in which it rose as a leak does. */
sw_status sw_growth_survey(sw_growth *growth, sw_scan *scan, sw_metric_id metric, sw_error *error);
void sw_growth_free(sw_growth *growth);

/* NULL if that site is not among the growers. */
sw_grower *sw_growth_of(const sw_growth *growth, sw_slice key);
