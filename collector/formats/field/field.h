/* Field's coroutine snapshots: a page of a capture, a page inside a message, or the saved file. */
#pragma once

#include "formats/format.h"

extern const sw_format sw_format_field;
