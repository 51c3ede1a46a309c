/* An index as bytes, which docs/internals/symbols.md specifies. They are uploaded too, so none is trusted. */
#pragma once

#include "base/status.h"
#include "symbols/index.h"

bool sw_index_detect(sw_slice bytes);

/* Appends. Equal indexes give equal bytes. */
sw_status sw_index_encode(const sw_index *index, sw_buffer *out, sw_error *error);

/* Both fail with SW_ERR_MALFORMED on damage, and with SW_ERR_UNSUPPORTED on a later version. The index must be freed
 * whatever the result. */
sw_status sw_index_decode(sw_slice bytes, sw_index *index, sw_error *error);
sw_status sw_index_decode_facts(sw_slice bytes, sw_index_facts *facts, sw_error *error);
