/* Writes a batch's sample types, and its samples as columns for each profile and track. */
#pragma once

#include "record/batch.h"

/* Reorders the samples. `stack_numbers` is from sw_encode_stacks. */
void sw_encode_samples(sw_bytes *out, sw_batch *batch, int64_t period_ns, const uint32_t *stack_numbers);
