/* Linux perf: what `perf script` prints, and what `perf record` writes. */
#pragma once

#include "formats/format.h"

extern const sw_format sw_format_perf_script;
extern const sw_format sw_format_perf_data;
