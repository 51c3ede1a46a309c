/* The kinds of message that are made from timelines. A new one is a body in schema/aggregate.proto and a row here. */
#pragma once

#include "forward/draft.h"
#include "query/timeline/aggregator.h"

typedef struct {
    const sw_aggregator *aggregator;
    /* Gives the draft its body, from finished statistics; or leaves it without one if they are empty. */
    void (*describe)(const void *stats, sw_draft *draft);
} sw_timeline_kind;

#define SW_TIMELINE_KINDS 7

extern const sw_timeline_kind sw_timeline_kinds[SW_TIMELINE_KINDS];
