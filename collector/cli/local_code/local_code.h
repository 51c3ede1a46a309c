/* What `push` does with a profile of bare addresses: it names and unwinds it with this machine's binaries. */
#pragma once

#include "formats/decode.h"

/* Whether a format's stacks may be bare addresses. */
bool sw_local_code_applies(sw_slice format);

/* Replaces a file's content with a native batch, or with nothing if it has no addresses to name. Prints warnings after
 * `heading`. */
sw_status sw_local_code_convert(sw_buffer *content, const sw_upload_options *options, const char *heading,
                                sw_error *error);
