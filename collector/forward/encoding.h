/* The two forms of a message. Both follow from schema/aggregate.proto, so they cannot drift apart. */
#pragma once

#include "base/buffer.h"
#include "forward/draft.h"

/* These append to `out`, whose `failed` shows any failure. */
void sw_aggregate_write_protobuf(const sw_aggregate *message, sw_buffer *out);
void sw_aggregate_write_json(const sw_aggregate *message, sw_buffer *out);
