#include "instrument/events.h"

/* 1 MiB, or some 11,000 spans. A program that has no instrumentation never touches it. */
#define RING_WORDS ((size_t)1 << 17)

static _Atomic uint64_t ring_words[RING_WORDS];

sw_ring sw_event_ring = {.words = ring_words, .capacity = RING_WORDS};

_Atomic uint64_t sw_dropped_spans;
_Atomic uint64_t sw_dropped_other;

bool sw_event_take(sw_event *event)
{
    size_t count = sw_ring_take(&sw_event_ring, event->words);
    if (count)
        event->labels = (sw_label_list){event->words + count - event->head.label_words, event->head.label_words};
    return count != 0;
}
