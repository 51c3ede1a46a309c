/* V8's .cpuprofile, from Chrome and Node.js, in its present form and its old one. */
#pragma once

#include "formats/format.h"

extern const sw_format sw_format_v8;
