/* pprof's profile.proto. */
#pragma once

#include "formats/format.h"

extern const sw_format sw_format_pprof;
