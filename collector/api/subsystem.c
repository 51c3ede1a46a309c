#include "api/subsystem.h"

#include <assert.h>

#include "api/collector.h"
#include "api/sentry/reporter_routes.h"
#include "api/v1/scrape_routes.h"
#include "steering/steering.h"
#include "symbols/symbol_store.h"

static sw_status start(struct sw_collector *collector, void **state, sw_error *error)
{
    *state = collector->symbols = sw_symbol_store_create(collector->source, sw_share_bytes(SW_SHARE_SYMBOL_CACHE));
    return *state ? SW_OK : SW_FAIL_MEMORY(error);
}

static void stop(void *state)
{
    sw_symbol_store_destroy(state);
}

static void write_metrics(void *state, sw_buffer *out)
{
    sw_buffer_printf(out,
                     "# HELP stackwell_symbol_cache_bytes Memory that loaded symbols take.\n"
                     "# TYPE stackwell_symbol_cache_bytes gauge\n"
                     "stackwell_symbol_cache_bytes %zu\n",
                     sw_symbol_store_cache_bytes(state));
}

static const sw_subsystem sw_symbol_subsystem = {start, stop, write_metrics};

/* Started in this order, and stopped in reverse. */
static const sw_subsystem *const subsystems[] = {&sw_symbol_subsystem, &sw_steering_subsystem, &sw_reporter_subsystem,
                                                 &sw_scrape_subsystem};

static_assert(SW_COUNT(subsystems) <= SW_SUBSYSTEMS_MAX, "the collector has room for each one's state");

void *sw_subsystem_state(const sw_collector *collector, const sw_subsystem *subsystem)
{
    for (size_t i = 0; i < SW_COUNT(subsystems); i++) {
        if (subsystems[i] == subsystem)
            return collector->subsystem_states[i];
    }
    return NULL;
}

sw_status sw_subsystems_start(sw_collector *collector, sw_error *error)
{
    for (size_t i = 0; i < SW_COUNT(subsystems); collector->subsystems_started = ++i) {
        if (subsystems[i]->start)
            SW_TRY(subsystems[i]->start(collector, &collector->subsystem_states[i], error));
    }
    return SW_OK;
}

void sw_subsystems_stop(sw_collector *collector)
{
    while (collector->subsystems_started) {
        size_t i = --collector->subsystems_started;
        if (subsystems[i]->stop)
            subsystems[i]->stop(collector->subsystem_states[i]);
    }
}

void sw_subsystems_write_metrics(sw_collector *collector, sw_buffer *out)
{
    for (size_t i = 0; i < collector->subsystems_started; i++) {
        if (subsystems[i]->write_metrics)
            subsystems[i]->write_metrics(collector->subsystem_states[i], out);
    }
}
