/* Compresses an encoded Recording with zstd. */
#pragma once

#include "base/bytes.h"

/* Frees `plain`. The result is empty if memory runs out, or did while `plain` was written. */
sw_bytes sw_recording_compress(sw_bytes *plain);
