/* /metrics, in Prometheus's text format. */
#pragma once

#include "api/collector.h"

/* It never blocks, and names no tenant's data. */
void sw_metrics_write(const sw_collector *collector, sw_buffer *out);
