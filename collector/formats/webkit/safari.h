/* Timeline recordings exported from Safari's Web Inspector. */
#pragma once

#include "formats/format.h"

extern const sw_format sw_format_safari;
