/* Works out the depth and self values of kui's spans, which name their parents and are written as they close. */
#pragma once

#include "model/recording.h"

/* Every span must have a time, a duration and an id. Self time is the duration less the parts of its children on the
 * same track that lie inside it. A span whose parent is missing or on another track is a root. */
void sw_kui_nest_spans(sw_recording *recording);
