/* Receives a request's body. `limit` is --max-body. */
#pragma once

#include "http/route.h"

/* An upload's first bytes decide how it is inflated. This only spares a sender a puzzling message about them. */
sw_status sw_body_check_encoding(const sw_request *request, sw_error *error);

sw_status sw_body_check_size(uint64_t size, size_t limit, sw_error *error);

/* Appends a piece. `declared_size` is negative if unknown. */
sw_status sw_body_receive(sw_buffer *body, sw_slice bytes, int64_t declared_size, size_t limit, sw_error *error);
