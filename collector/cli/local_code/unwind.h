/* Finds the callers in a copy of a stack: by unwind rules, and by frame pointer in code that has none. */
#pragma once

#include "formats/common/native_stacks.h"
#include "symbols/index.h"

typedef struct {
    /* The index of one of the stacks' files, or NULL. */
    const sw_index *(*find)(void *context, sw_native_stacks *stacks, uint32_t file);
    void *context;
} sw_index_source;

/* As sw_local_code's `unwind`. */
bool sw_copied_stack_unwind(sw_native_stacks *stacks, const sw_copied_stack *copy, sw_index_source indexes);
