/* Perfetto's own binary traces, from Android, Chrome and Perfetto's SDK. */
#pragma once

#include "formats/format.h"

extern const sw_format sw_format_perfetto;
