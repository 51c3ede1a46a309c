/* Sentry's artifact bundle: a ZIP of scripts and source maps, whose manifest.json gives their addresses and debug ids.
 */
#pragma once

#include "symbols/upload.h"

#define SW_BUNDLE_FILES_MAX 65536

/* Gets the index of one map, and the address of its script. It may change the index, and does not free it. */
typedef sw_status sw_bundle_visitor(void *context, sw_index *index, sw_slice address, sw_error *error);

/* Indexes each map with its script. One that is not valid costs no other, and is the result. All the files that are
 * read may come to four times `file_bytes_max`. */
sw_status sw_bundle_read(sw_slice bundle, size_t file_bytes_max, sw_bundle_visitor *visit, void *context,
                         sw_error *error);

/* Stores each map of the bundle that is the upload's body. */
sw_status sw_bundle_store(sw_symbol_store *symbols, const sw_symbol_upload *upload, sw_error *error);
