/* Pyroscope's push.v1.PushRequest: series of labels, each with pprof profiles. Each profile becomes a recording. */
#pragma once

#include "formats/decode.h"

/* Like sw_decode_upload, for a message that is no longer compressed. The limit is on all its profiles together. */
sw_status sw_pyroscope_push_decode(sw_slice message, bool is_json, const sw_upload_options *options,
                                   size_t inflated_bytes_max, sw_decoded *decoded, sw_error *error);
