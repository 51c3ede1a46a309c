/* Splits a whole multipart body (RFC 2046, RFC 7578) into its parts. Nothing is copied, and nothing is skipped in
 * silence: a body that is cut short, or whose parts cannot be told apart, fails with the byte at which it went wrong.
 * A body that is compressed as a whole must be inflated first. */
#pragma once

#include "base/slice.h"
#include "base/status.h"
#include "base/vec.h"

#define SW_MULTIPART_PARTS_MAX 1024
#define SW_MULTIPART_HEADER_BYTES_MAX 16384 /* of one part */

/* All of these borrow the body. The names are as sent, without their quotes, and need not be valid UTF-8. */
typedef struct {
    sw_slice name;
    sw_slice file_name;
    sw_slice content_type; /* empty if not stated */
    sw_slice content;
    bool is_file; /* it states a file name, if only an empty one */
} sw_part;

/* A zeroed one is empty. */
typedef struct {
    SW_VEC(sw_part) parts; /* in the order sent; names may repeat */
} sw_multipart;

/* Whether a Content-Type header names any multipart type. */
bool sw_multipart_is_named_by(sw_slice content_type);

/* The boundary comes from `content_type`, or if that states none, from the body's first line. Fails with
 * SW_ERR_MALFORMED, SW_ERR_LIMIT or SW_ERR_MEMORY, and `form` must be freed either way. */
sw_status sw_multipart_parse(sw_slice content_type, sw_slice body, sw_multipart *form, sw_error *error);

/* The first part with this name, or NULL. */
const sw_part *sw_multipart_find(const sw_multipart *form, const char *name);

void sw_multipart_free(sw_multipart *form);
