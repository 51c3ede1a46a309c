/* Receives a request's body. `limit` is --max-body. */
#pragma once

#include "encoding/inflate.h"
#include "http/route.h"

/* From the head, so that a body that cannot be decoded is never received. */
sw_status sw_body_read_codings(const sw_request *request, sw_content_codings *codings, sw_error *error);

sw_status sw_body_check_size(uint64_t size, size_t limit, sw_error *error);

/* Appends a piece. `declared_size` is negative if unknown. */
sw_status sw_body_receive(sw_buffer *body, sw_slice bytes, int64_t declared_size, size_t limit, sw_error *error);
