/* The stateful half of an upload: repeats, steps, interning and the journal. */
#pragma once

#include "store/partition.h"

/* As the sink's `apply`. Returns whether a full head now waits to be sealed, or states to be spilled. */
bool sw_partition_apply(sw_partition *partition, sw_recording *recording, bool more_coming, sw_upload_done *done,
                        void *context);
