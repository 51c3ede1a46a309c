/* Perfetto's android_monitor_contention metric, in each of the three ways that trace_processor prints it. */
#pragma once

#include "formats/format.h"

extern const sw_format sw_format_contention_json;
extern const sw_format sw_format_contention_text;
extern const sw_format sw_format_contention_binary;
