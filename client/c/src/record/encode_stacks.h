/* Writes a batch's code frames and stacks, each in the order in which they compress best. */
#pragma once

#include "record/batch.h"

/* Returns, for the caller to free, the number under which each stack was written. NULL, and `out` has failed, if memory
 * runs out. */
uint32_t *sw_encode_stacks(sw_bytes *out, const sw_batch *batch);
