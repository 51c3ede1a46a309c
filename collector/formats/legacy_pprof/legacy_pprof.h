/* What pprof read before its protobuf: gperftools' binary CPU profile, and the text that gperftools writes for the heap
 * and Go for `?debug=1`. */
#pragma once

#include "formats/format.h"

extern const sw_format sw_format_legacy_cpu;
extern const sw_format sw_format_legacy_text;
