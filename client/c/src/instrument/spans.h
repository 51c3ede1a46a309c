/* Spans and lanes. A span is recorded when it ends. One on a lane is recorded once for each stretch in which the lane
 * ran, each time with the same id, so that no span covers what its thread did for others meanwhile. */
#pragma once

#include "instrument/context.h"

/* Records the open spans of a lane that this thread runs, up to now. They stay open, and count from now. */
void sw_spans_end_stretch(sw_lane *lane, bool cut);
