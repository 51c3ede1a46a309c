/* Each service's memory as its gauges tell it, for services that send no heap profiles. */
#pragma once

#include "query/scan/scan.h"

/* The level is of all instances together, as a mean over the time in which any of them reported. `time_ns` is the
 * step's start. */
typedef sw_status sw_memory_gauge_visitor(void *context, sw_slice service, sw_slice gauge, int64_t time_ns,
                                          double level, sw_error *error);

/* Calls `visitor` for each service, gauge and step with readings. With a step of 0, the range is one. */
sw_status sw_memory_gauges_visit(sw_scan *scan, int64_t step_ns, sw_memory_gauge_visitor *visitor, void *context,
                                 sw_error *error);
