/* Writes a batch's sample types, and its samples as columns for each profile and track. */
#pragma once

#include "record/batch.h"

/* Reorders the samples. */
void sw_encode_samples(sw_bytes *out, sw_batch *batch, int64_t period_ns);
