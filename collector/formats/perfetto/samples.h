/* Call stack samples from traced_perf, and from Chrome's own sampler. */
#pragma once

#include "formats/perfetto/stacks.h"

void sw_samples_read_defaults(sw_perfetto *in, sw_slice defaults);
void sw_samples_read_perf(sw_perfetto *in, sw_stacks *stacks, sw_slice sample);
void sw_samples_read_chrome(sw_perfetto *in, sw_stacks *stacks, sw_slice samples);
