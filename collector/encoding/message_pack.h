/* Rewrites MessagePack as JSON. Sentry's native SDK attaches its event to Crashpad's uploads in that form. */
#pragma once

#include "base/buffer.h"
#include "base/status.h"

#define SW_MESSAGE_PACK_DEPTH_MAX 64

/* Appends the first value. Keys must be strings; binary and extension values become null. */
sw_status sw_message_pack_to_json(sw_slice input, sw_buffer *out, sw_error *error);

/* Appends all the values that follow one another, as an array. */
sw_status sw_message_pack_sequence_to_json(sw_slice input, sw_buffer *out, sw_error *error);
