/* Keeps the samples whose stacks start with given functions, or that belong to given spans or traces. */
#pragma once

#include "query/profile/sample_filter.h"
#include "query/profile/stack_verdicts.h"

typedef SW_VEC(sw_slice) sw_slices;

/* An empty list is no condition. */
typedef struct {
    sw_slices call_site; /* names, outermost first */
    sw_slices span_ids;  /* in hex */
    sw_slices trace_ids;
} sw_stack_conditions;

/* A zeroed one is ready to begin. It must not move. */
typedef struct {
    const sw_stack_conditions *conditions;
    sw_sample_filter filter;
    sw_key_set span_ids;
    sw_key_set trace_ids;

    sw_stack_verdicts verdicts;
    const sw_symbols *symbols;
    SW_VEC(uint32_t) matched; /* by stack: 1 + how many of the names it starts with; 0 once it has strayed */
    SW_VEC(bool) kept;        /* by stack: it starts with all of them */
    sw_buffer scratch;
} sw_stack_filter;

/* Borrows the conditions, and serves one scan. `*filter` is NULL if there are none. */
sw_status sw_stack_filter_begin(sw_stack_filter *state, const sw_stack_conditions *conditions,
                                const sw_sample_filter **filter, sw_error *error);
void sw_stack_filter_free(sw_stack_filter *state);
