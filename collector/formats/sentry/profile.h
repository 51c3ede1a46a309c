/* Reads the samples of Sentry's `profile` (version 1) and `profile_chunk` (version 2) items. */
#pragma once

#include "model/recording.h"

/* Fills an empty recording. `transaction` is that item of the same envelope, which alone names the host; or empty. */
sw_status sw_sentry_profile_read(sw_slice payload, sw_slice transaction, sw_recording *recording, sw_error *error);
