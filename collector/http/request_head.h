/* Reads a request's query string and headers out of libmicrohttpd. */
#pragma once

#include <microhttpd.h>

#include "base/arena.h"
#include "http/route.h"

/* For MHD_OPTION_UNESCAPE_CALLBACK. It changes nothing: the library would decode "%2F" before the path is split, and
 * let "%00" cut it short. */
size_t sw_request_keep_escapes(void *context, struct MHD_Connection *connection, char *text);

/* Each fills in its part of the request, from `arena`. */
sw_status sw_request_read_headers(sw_request *request, struct MHD_Connection *connection, sw_arena *arena,
                                  sw_error *error);
sw_status sw_request_read_url(sw_request *request, struct MHD_Connection *connection, sw_slice path_part,
                              bool must_be_utf8, sw_arena *arena, sw_error *error);

#define SW_BODY_SIZE_UNKNOWN (-1)

/* The size of the body, or SW_BODY_SIZE_UNKNOWN if it is chunked. Refuses headers that say where the body ends in two
 * ways, which a proxy in front might read otherwise than we do. */
sw_status sw_request_body_size(const sw_request *request, int64_t *size, sw_error *error);
