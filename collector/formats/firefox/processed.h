/* The Firefox Profiler's processed format, which samply writes too. */
#pragma once

#include "formats/format.h"

extern const sw_format sw_format_firefox_processed;
