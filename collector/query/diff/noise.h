/* How much each row of a comparison's table differs between the sides, per unit of another row, and how much of that
 * chance could explain. noise.c gives the method. */
#pragma once

#include "query/diff/table.h"

/* A side needs this many stretches of time with data. */
#define SW_DIFF_STRETCHES_MIN 4

typedef struct {
    double values[SW_SIDES];    /* the row over the measure; 0 where there is none of the measure */
    double variances[SW_SIDES]; /* of each value on its own */
    double margin;              /* half the width of the difference's interval; infinite with too few stretches */
    sw_cut noisiest;            /* the cut that gave the wider margin */
} sw_estimate;

typedef struct {
    size_t stretches[SW_SIDES]; /* that have some of the measure */
    size_t instance_cells[SW_SIDES];
    double dispersion; /* sampling variance over sum, which is the worth of one independent sample; 0 if none shows */
} sw_noise;

/* Fills `estimates`, which runs beside the rows: those of functions and SW_ROW_TOTAL. With probability `confidence` all
 * their intervals hold at once. False when memory runs out. */
bool sw_diff_estimate(const sw_diff_table *table, size_t measure_row, double confidence, sw_estimate *estimates,
                      sw_noise *noise);

/* The values and variances of one row alone. */
sw_estimate sw_diff_estimate_row(const sw_diff_table *table, size_t row, size_t measure_row);

static inline double sw_estimate_change(const sw_estimate *estimate)
{
    return estimate->values[SW_CANDIDATE] - estimate->values[SW_BASE];
}
