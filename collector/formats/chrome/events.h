/* A Chrome trace's events, in time order, with each begin joined to its end. */
#pragma once

#include "formats/common/trace_builder.h"

typedef struct {
    sw_json source;
    int64_t time_ns;
    sw_id thread;
    uint32_t operation; /* for an asynchronous event: its category and id, numbered from 1 */
    uint32_t pairing;   /* what a begin and its end have in common, numbered from 1 */
    uint32_t partner;   /* its end or its begin, counted from 1; 0 if the trace lacks it */
    char phase;
} sw_chrome_event;

typedef SW_VEC(sw_chrome_event) sw_chrome_events;

/* Metadata events have no time, and come first. */
void sw_chrome_events_load(sw_trace *trace, sw_json list, sw_chrome_events *events);

/* A time in microseconds, which some writers put in a string. */
int64_t sw_chrome_time(sw_json value);

static inline bool sw_chrome_event_begins(const sw_chrome_event *event)
{
    return event->phase == 'B' || event->phase == 'b' || event->phase == 'S';
}

static inline bool sw_chrome_event_ends(const sw_chrome_event *event)
{
    return event->phase == 'E' || event->phase == 'e' || event->phase == 'F';
}
