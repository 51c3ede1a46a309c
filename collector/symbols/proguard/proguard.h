/* Makes an index of the mapping.txt of ProGuard or R8. */
#pragma once

#include "base/status.h"
#include "symbols/index.h"

/* Whether the first line that is no comment maps a class, or the comments are R8's. */
bool sw_proguard_detect(sw_slice head);

/* Its debug id is the UUID that Sentry's tools derive from the text. */
sw_status sw_proguard_read(sw_slice text, sw_index *index, sw_error *error);
