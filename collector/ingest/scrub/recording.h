/* Scrubs the crashes that come inside a recording, as those of Stackwell's own libraries do. */
#pragma once

#include "model/recording.h"

/* Scrubs their messages and annotations, and the names of their causes. The recording is valid, and stays so. Its
 * strings are stored whether or not anything refers to them, so those that held a secret are emptied. */
sw_status sw_scrub_recording(sw_recording *recording, sw_error *error);
