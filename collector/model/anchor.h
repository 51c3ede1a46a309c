/* Places a recording on the wall clock. */
#pragma once

#include "model/recording.h"
#include "model/upload_options.h"

/* Sets the start and duration from the options, else from the recording's own, else so that it ends on arrival.
 * A time in the wrong unit, or one that cannot be right, is replaced with a warning that gives both. */
sw_status sw_anchor_settle(sw_recording *recording, const sw_upload_options *options, sw_error *error);
