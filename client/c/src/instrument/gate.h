/* Whether the process is recording, which is what sw_is_recording() reads, and since when. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "stackwell.h"

/* Any one of these closes the gate. */
typedef enum {
    SW_GATE_STOPPED = 1,
    SW_GATE_PAUSED = 2,   /* by the application */
    SW_GATE_DISABLED = 4, /* by the collector */
} sw_gate_reason;

/* When it last opened and closed, by sw_now(). */
extern _Atomic int64_t sw_gate_opened_ns;
extern _Atomic int64_t sw_gate_closed_ns;

/* Opens it for a new profiler, whatever closed it before. */
void sw_gate_start(void);

void sw_gate_set(sw_gate_reason reason, bool holds);
bool sw_gate_holds(sw_gate_reason reason);

/* True if all the time from `start_ns` until now was recorded. */
static inline bool sw_gate_open_since(int64_t start_ns)
{
    return sw_is_recording() && start_ns >= atomic_load_explicit(&sw_gate_opened_ns, memory_order_relaxed);
}

/* Time that a running profiler does not record becomes a blind spot event when it ends. This writes the part so far. */
void sw_gate_report_blind_spot(void);

/* The CPU that the process has used during this profiler's blind spots. */
int64_t sw_gate_blind_cpu_ns(void);

/* For the child of a fork: closes it. */
void sw_gate_forget(void);
