/* A part of the server that keeps state between requests, or works in the background. Each has a row in subsystem.c. */
#pragma once

#include "base/buffer.h"
#include "base/status.h"

#define SW_SUBSYSTEMS_MAX 8

struct sw_collector;

/* Any member may be NULL. */
typedef struct {
    /* Before the first request. On failure `stop` is not called. */
    sw_status (*start)(struct sw_collector *collector, void **state, sw_error *error);
    /* After the last request, while the store is still open. */
    void (*stop)(void *state);
    /* Appends to /metrics. It never blocks, and names no tenant's data. */
    void (*write_metrics)(void *state, sw_buffer *out);
} sw_subsystem;

/* What its `start` gave. */
void *sw_subsystem_state(const struct sw_collector *collector, const sw_subsystem *subsystem);

/* Call sw_subsystems_stop whatever the result. */
sw_status sw_subsystems_start(struct sw_collector *collector, sw_error *error);
void sw_subsystems_stop(struct sw_collector *collector);
void sw_subsystems_write_metrics(struct sw_collector *collector, sw_buffer *out);
