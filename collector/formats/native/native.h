/* Stackwell's own batch: the Recording of schema/recording.proto. */
#pragma once

#include "formats/format.h"

extern const sw_format sw_format_native;
