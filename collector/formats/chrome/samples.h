/* A trace's top-level `samples`, whose stacks are in its `stackFrames`. Hermes writes these, and Chrome once did. */
#pragma once

#include "formats/common/trace_builder.h"

void sw_chrome_read_samples(sw_trace *trace, sw_json root);
