/* The text of native code's source files, kept beside their build's index as "source-DEBUG_ID-HASH_OF_PATH". */
#pragma once

#include "symbols/symbol_store.h"

#define SW_SOURCE_PREFIX "source-"
#define SW_SOURCE_BYTES_MAX ((size_t)16 << 20)

/* Text that is not UTF-8 is repaired. */
sw_status sw_sources_put(sw_symbol_store *symbols, const sw_wanted *file, sw_slice text, sw_error *error);
bool sw_sources_has(sw_symbol_store *symbols, const sw_wanted *file);

/* Leaves `text` empty if the file is not there, or cannot be read. */
sw_status sw_sources_get(sw_symbol_store *symbols, const sw_wanted *file, sw_buffer *text, sw_error *error);

sw_status sw_sources_remove(sw_blobs *blobs, sw_slice tenant, const sw_debug_id *id, sw_error *error);
