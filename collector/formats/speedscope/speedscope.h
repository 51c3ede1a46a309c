/* speedscope's JSON: sampled and evented profiles over one list of code frames. Each profile becomes a track.
 * The file gives units but no meanings; the options `type` and `rate_hz` may. docs/reference/uploading.md has the
 * rules. */
#pragma once

#include "formats/format.h"

extern const sw_format sw_format_speedscope;
