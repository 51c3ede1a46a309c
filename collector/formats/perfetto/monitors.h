/* Waits for Java monitors, from the slices in which Android's runtime describes them:
 *
 *     monitor contention with owner NAME (ID) at METHOD(FILE:LINE) waiters=N blocking from METHOD(FILE:LINE)
 *         Lock contention on a monitor lock (owner tid: TID)
 *
 * Before Android 14, ID is the runtime's own number for the holder, and only the inner slice has its thread id. */
#pragma once

#include "formats/perfetto/reader.h"

/* Adds waits and their edges from the recording's finished spans. */
void sw_monitors_find(sw_perfetto *in);
