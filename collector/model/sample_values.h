/* Brings every producer's sample types to the same names and units. */
#pragma once

#include "model/recording.h"

/* Turns times into nanoseconds, and adds `samples`, `cpu` or `wall` where the others and the period give them. */
sw_status sw_sample_values_settle(sw_recording *recording, sw_error *error);
