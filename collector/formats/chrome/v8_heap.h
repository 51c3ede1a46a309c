/* V8's sampling heap profile, a .heapprofile: a tree of calls, each with the bytes that it allocated and that still
 * live. V8 has scaled them already. */
#pragma once

#include "formats/format.h"

extern const sw_format sw_format_v8_heap;
