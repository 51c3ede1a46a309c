/* A message before it is encoded: the structs generated from schema/aggregate.proto, in an arena.
 *
 * Running out of memory is sticky: the calls here then return NULL. Check `failed` before encoding. */
#pragma once

#include "aggregate.pb-c.h"
#include "base/arena.h"
#include "base/histogram.h"

typedef Stackwell__V1__Aggregate sw_aggregate;
typedef Stackwell__V1__Aggregate__Sum sw_aggregate_sum;
typedef Stackwell__V1__Aggregate__Histogram sw_aggregate_histogram;

typedef struct {
    sw_aggregate message;
    sw_arena arena;
    bool failed;
} sw_draft;

/* Makes an empty body of this kind the message's, and returns it. */
void *sw_draft_body(sw_draft *draft, const char *kind);

/* An empty message of this type. */
void *sw_draft_part(sw_draft *draft, const ProtobufCMessageDescriptor *type);

/* An array of `count` pointers to such. */
void *sw_draft_list(sw_draft *draft, const ProtobufCMessageDescriptor *type, size_t count);

char *sw_draft_text(sw_draft *draft, sw_slice text);
sw_aggregate_sum *sw_draft_sum(sw_draft *draft, sw_sum value);

/* NULL for an empty one. */
sw_aggregate_histogram *sw_draft_histogram(sw_draft *draft, const sw_histogram *histogram);

static inline sw_sum sw_aggregate_sum_value(const sw_aggregate_sum *sum)
{
    return (sw_sum)sum->high * ((sw_sum)1 << 64) + sum->low;
}
