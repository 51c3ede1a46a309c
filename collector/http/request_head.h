/* Reads a request's query string and headers from its transport. */
#pragma once

#include "base/arena.h"
#include "http/route.h"

/* In place; returns the new size. A "%" without two hex digits stays as it is. */
size_t sw_percent_decode(char *text);

/* Each fills in its part of the request, from `arena`. */
sw_status sw_request_read_headers(sw_request *request, sw_channel *channel, sw_arena *arena, sw_error *error);
sw_status sw_request_read_url(sw_request *request, sw_channel *channel, sw_slice path_part, bool must_be_utf8,
                              sw_arena *arena, sw_error *error);

#define SW_BODY_SIZE_UNKNOWN (-1)

/* The size of the body, or SW_BODY_SIZE_UNKNOWN if it is chunked. Refuses headers that say where the body ends in two
 * ways, which a proxy in front might read otherwise than we do. */
sw_status sw_request_body_size(const sw_request *request, int64_t *size, sw_error *error);
