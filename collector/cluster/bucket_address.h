/* Where a bucket is, and the pieces of its URLs. */
#pragma once

#include "base/buffer.h"
#include "base/status.h"

/* The buffers are C strings. A zeroed one may be freed. */
typedef struct {
    sw_buffer root;   /* the URL of the bucket itself, without a last slash */
    sw_buffer prefix; /* empty, or ending in a slash */
    bool is_virtual;  /* its name is in the host, and not in the path */
    bool is_loopback;
    bool is_on_aws;
} sw_bucket_address;

/* `url` is ENDPOINT/BUCKET[/PREFIX] whether `addressing` is "path" or "virtual". Free it whatever the result. */
sw_status sw_bucket_address_parse(const char *url, const char *addressing, sw_bucket_address *address, sw_error *error);
void sw_bucket_address_free(sw_bucket_address *address);

/* No proxy could reach such a URL. */
bool sw_url_is_loopback(const char *url);

/* In SigV4's canonical form: all but the unreserved characters as upper-case percent escapes. */
void sw_url_put_escaped(sw_buffer *out, sw_slice text);
