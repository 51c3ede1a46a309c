/* The few distributions and estimators that comparisons need. */
#pragma once

#include <stddef.h>

/* The t for which Student's distribution has probability `tails` outside [-t, t]. `freedom` is at least 1. */
double sw_student_critical(double tails, double freedom);

/* The first and second derivatives of the logarithm of the gamma function, for x > 0. */
double sw_digamma(double x);
double sw_trigamma(double x);

typedef struct {
    double value;
    double weight; /* positive */
} sw_weighted;

/* Sorts the items. 0 if there are none. */
double sw_weighted_median(sw_weighted *items, size_t count);
