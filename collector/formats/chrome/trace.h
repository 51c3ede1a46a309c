/* Chrome's trace events, with the CPU profiles that they carry. */
#pragma once

#include "formats/format.h"

extern const sw_format sw_format_chrome_trace;
