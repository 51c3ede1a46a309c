/* Writes folded stacks: "outer;inner 12". */
#pragma once

#include "model/recording.h"

/* One line for each sample that has a value of the recording's sample type number `type`. The format has no escapes,
 * so in a name ";" becomes ":" and a control character becomes a space. */
sw_status sw_folded_write(const sw_recording *recording, size_t type, sw_buffer *out, sw_error *error);
