/* The XML in S3's replies. */
#pragma once

#include "cluster/bucket.h"

/* Appends the objects of one page, without the first `hidden_bytes` of each key. */
sw_status sw_bucket_read_page(sw_slice xml, size_t hidden_bytes, sw_listing *listing, bool *has_more, sw_error *error);

/* Sets the detail to an error's code, such as "NoSuchKey"; or to nothing. */
void sw_bucket_read_error_code(sw_slice xml, sw_error *code);
