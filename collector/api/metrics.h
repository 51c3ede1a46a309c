/* /metrics, in Prometheus's text format. */
#pragma once

#include "api/collector.h"

/* It never blocks, and names no tenant's data. */
void sw_metrics_write(const sw_collector *collector, sw_buffer *out);

#define SW_METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

void sw_metrics_describe(sw_buffer *out, const char *name, const char *type, const char *help);

/* After a sample's "{", or another of its labels. */
void sw_metrics_put_label(sw_buffer *out, const char *name, sw_slice value);
