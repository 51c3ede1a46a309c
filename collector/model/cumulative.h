/* Turns counters that run from process start into amounts, against the series' previous upload. */
#pragma once

#include "model/recording.h"

/* Gives a recording with cumulative types the step that subtracts its baseline. With `all_amounts`, every type that
 * is not a level is taken as cumulative. The recording's series must be settled. */
sw_status sw_cumulative_plan(sw_recording *recording, bool all_amounts, sw_error *error);
