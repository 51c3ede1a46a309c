/* The two names of a build. A Breakpad debug id can be made from an ELF build id but not the other way round, so
 * symbols are kept by debug id. */
#pragma once

#include "base/slice.h"

#define SW_BUILD_ID_BYTES_MAX 64

/* Hex digits and a NUL. Empty if there is none. */
typedef struct {
    char text[2 * SW_BUILD_ID_BYTES_MAX + 1];
} sw_build_id; /* lower case */

typedef struct {
    char text[41];
} sw_debug_id; /* upper case: 32 digits, and an age of 1 to 8 */

/* Empty if there are too many bytes. */
sw_build_id sw_build_id_of_bytes(sw_slice bytes);

/* Go's own build id is hashes in base 64 with slashes between. Its text, folded by XOR into 20 bytes, stands for it,
 * here and in the C library. Empty for any other text, such as the word with which a build system replaces it. */
sw_build_id sw_build_id_of_go(sw_slice text);

/* Drops dashes. Empty unless the rest is hex digits, and not too many; or it is Go's. */
sw_build_id sw_build_id_parse(sw_slice text);

/* Empty unless the build id is whole bytes. */
sw_debug_id sw_debug_id_of_build(const sw_build_id *build_id);

/* Reads a debug id, or a UUID, whose age is 0. Empty if it is neither. */
sw_debug_id sw_debug_id_parse(sw_slice text);

/* Of a module's build id, which is either kind of id. */
sw_debug_id sw_debug_id_of_text(sw_slice text);

#define SW_UUID_TEXT_SIZE 46

/* As Sentry writes it: with dashes, in lower case, and without an age of 0. Returns `out`. */
const char *sw_debug_id_as_uuid(const sw_debug_id *id, char out[SW_UUID_TEXT_SIZE]);
