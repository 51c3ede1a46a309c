/* Firefox's own profiles, bare or inside an old DevTools export. */
#pragma once

#include "formats/format.h"

extern const sw_format sw_format_gecko;
