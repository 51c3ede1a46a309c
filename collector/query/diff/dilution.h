/* Shares add up to one, so when one function grows all the others' shares fall, and by the same factor. This finds that
 * factor: the ratio of candidate to base on which most functions agree. */
#pragma once

#include "query/diff/functions.h"
#include "query/diff/noise.h"

typedef struct {
    double factor; /* 1 if the functions agree on nothing */
    double variance;
} sw_dilution;

/* `estimates` are of shares. `load`, which may be NULL, is the total per unit of time: it tells which functions cost
 * what they did before, and those count for more. False when memory runs out. */
bool sw_dilution_find(const sw_diff_functions *functions, const sw_estimate *estimates, const sw_estimate *load,
                      sw_dilution *dilution);

/* The margin for `candidate - factor * base`. It is never less than the estimate's own. */
double sw_dilution_margin(sw_dilution dilution, const sw_estimate *estimate);
