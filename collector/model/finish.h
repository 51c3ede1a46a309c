/* The last stateless step of an upload: from what a reader built to a valid, self-contained recording. */
#pragma once

#include "model/recording.h"
#include "model/upload_options.h"

/* Validates every reference, repairs what can be repaired, applies the options, and settles the recording's types,
 * labels, time and identity. `content` is sw_identity_add of the upload's bytes after decompression. */
sw_status sw_recording_finish(sw_recording *recording, const sw_upload_options *options, sw_identity content,
                              sw_error *error);
