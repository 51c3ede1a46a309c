/* Tells from a connection's first bytes which transport is to have it. */
#pragma once

#include "base/slice.h"

/* No more than this is needed to tell. */
#define SW_SNIFF_BYTES_MAX ((size_t)20 << 10)

typedef enum {
    SW_SNIFFED_TOO_LITTLE,
    SW_SNIFFED_HTTP1, /* or anything unknown, which that transport refuses */
    SW_SNIFFED_HTTP2,
} sw_sniffed;

/* In the clear, HTTP/2 begins with its preface. Over TLS it is for the clients whose hello offers "h2" and not
 * "http/1.1", as gRPC's do. */
sw_sniffed sw_sniff(sw_slice first_bytes, bool is_tls);
