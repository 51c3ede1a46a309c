/* The stateful half of an upload: repeats, steps, interning and the journal. */
#pragma once

#include "store/partition.h"

/* As sw_store_apply. Returns whether the upload filled a head, which now waits to be sealed. */
bool sw_partition_apply(sw_partition *partition, sw_recording *recording, bool more_coming, sw_upload_done *done,
                        void *context);
