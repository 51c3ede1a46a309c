/* Values are stored as whole numbers, and rounding each by itself would turn ten weights of 0.4 into nothing. So a
 * reader stores the whole part and notes the fraction here, and the fractions are then dealt out as whole units.
 *
 * The column's total is the nearest whole number to the true one. Each function's self value is less than one unit
 * from its own, and is the nearest unless that would spoil the total. */
#pragma once

#include "model/recording.h"

typedef struct {
    double part; /* above 0 */
    sw_id row;   /* of the samples, from 1 */
    sw_id function;
} sw_fraction;

typedef SW_VEC(sw_fraction) sw_fractions;

/* Turns `*whole` from the nearest whole number to `value` into the one below, and returns what that leaves. */
double sw_fraction_split(double value, int64_t *whole);

/* Does nothing for a part of 0, or for row 0. A row may be given any number of parts. */
void sw_fractions_add(sw_fractions *fractions, sw_recording *recording, sw_id row, double part);

/* Adds the whole units to the samples' `column`. */
void sw_fractions_deal(sw_fractions *fractions, sw_recording *recording, size_t column);
