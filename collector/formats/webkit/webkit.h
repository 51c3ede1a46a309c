/* WebKit's CPUProfile: a call tree in which every call is timed. */
#pragma once

#include "formats/format.h"

extern const sw_format sw_format_webkit;
