#include "instrument/events.h"

_Alignas(64) _Atomic uint64_t sw_event_ring_words[SW_EVENT_RING_WORDS];

sw_ring_ends sw_event_ring_ends;
sw_ring sw_event_ring = {sw_event_ring_words, SW_EVENT_RING_WORDS, &sw_event_ring_ends};

_Atomic uint64_t sw_dropped_spans;
_Atomic uint64_t sw_dropped_other;

bool sw_event_take(sw_event *event)
{
    size_t count = sw_ring_take(&sw_event_ring, event->words, SW_WORDS_OF(event->words));
    if (count)
        event->labels = (sw_label_list){event->words + count - event->head.label_words, event->head.label_words};
    return count != 0;
}
