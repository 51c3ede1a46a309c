/* Stores an upload that holds several recordings. They are all valid by now, and share the journal's syncs. */
#pragma once

#include "formats/decode.h"
#include "store/sink.h"

/* `done` is called exactly once, as by sw_store_apply: with the first failure if there was one, and as a duplicate only
 * if every recording was. After a failure some may be stored, and a retry finds those to be duplicates. */
void sw_upload_store_several(sw_sink *sink, sw_decoded *first, sw_upload_done *done, void *context);
