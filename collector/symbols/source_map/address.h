/* The addresses of scripts and their maps: URLs, paths, and Sentry's "~/path". */
#pragma once

#include "base/buffer.h"

/* For sw_script_comment. */
#define SW_MAP_COMMENT "sourceMappingURL="

/* Appends the text with its percent escapes undone. */
void sw_address_put_decoded(sw_buffer *out, sw_slice text);

/* Replaces `path` with that of an address: without its scheme, host, query and first slash, decoded, and with "." and
 * ".." resolved. */
void sw_address_path(sw_slice address, sw_buffer *path);

/* The same for what `reference` means in the file at `base`. */
void sw_address_resolve(sw_slice base, sw_slice reference, sw_buffer *path);

/* Takes the last part off such a path. */
sw_slice sw_path_take_last(sw_slice *path);
