/* What a question's answer must be: the rules of counting as plain loops, sharing no code with the collector. */
#pragma once

#include "query_world.h"

typedef struct {
    int64_t by_stack[SW_COUNT(stacks)]; /* for levels, times seconds */
    int64_t divisor;
    int64_t uploads;
    int64_t dropped;
    int64_t points[SW_COUNT(values)][STEPS_MAX];
    double spread[SW_COUNT(values)][STEPS_MAX];
    bool covered[2 * SPAN_SECONDS + 1];
} truth;

void find_truth(const question *asked, truth *sums);

/* In seconds. Steps count from the one that holds the question's `from`. */
int overlap(int from, int until, int other_from, int other_until);
int step_start(const question *asked, int step);
int step_at(const question *asked, int time);
