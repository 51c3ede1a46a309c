/* kui-trace, version 1: the timeline that the kui GUI toolkit records. */
#pragma once

#include "formats/format.h"

extern const sw_format sw_format_kui;
