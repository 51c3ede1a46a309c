/* Which code frames of one stack count towards a signature. */
#pragma once

#include "base/hash.h"
#include "crash/grouping/facts.h"
#include "crash/grouping/parts.h"

#define SW_SIGNATURE_PARTS_MAX 5

typedef struct {
    size_t count;
    sw_part items[SW_SIGNATURE_PARTS_MAX];
    bool is_cycle;       /* the stack overflowed, and these are the functions that called each other */
    sw_code_owner owner; /* the furthest from the application that had to be taken */
} sw_stack_parts;

/* The innermost distinct functions of the stack of `holder`, for a crash of the kind of `exception`. Without a pool,
 * only the common rules are applied (parts.h). */
sw_stack_parts sw_stack_parts_of(const sw_crash_facts *facts, const sw_crash_exception *exception,
                                 const sw_crash_exception *holder, sw_name_pool *pool);

sw_identity sw_stack_parts_add(sw_identity id, const sw_stack_parts *parts);
