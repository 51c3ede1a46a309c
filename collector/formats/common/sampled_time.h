/* For formats whose samples get their period from the option `rate_hz`. */
#pragma once

#include "model/recording.h"

sw_status sw_period_of_rate(double rate_hz, int64_t *period_ns, sw_error *error);

/* Adds the time that the counts of the recording's only type stand for, as the type `clock`, and sets its period. */
sw_status sw_add_sampled_time(sw_recording *recording, sw_slice clock, double rate_hz, sw_error *error);
