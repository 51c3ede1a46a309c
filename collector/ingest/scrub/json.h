/* Scrubs JSON in one pass over its bytes, and leaves all but the secrets as they were written. It need not be valid:
 * what is valid stays so, and what is not is scrubbed as far as it has strings. */
#pragma once

#include "base/buffer.h"

/* If it has secrets, appends it without them and returns true. In a Sentry event (`is_event`), what identifies the
 * event, its release and its code is never touched. The caller checks `out->failed`. */
bool sw_scrub_json(sw_slice json, bool is_event, sw_buffer *out);
