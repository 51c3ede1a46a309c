/* Uploading, listing and deleting debug files, and finding those that are missing. */
#pragma once

#include "http/route.h"
#include "symbols/upload.h"

extern const sw_route_group sw_symbol_routes;

/* An upload of the request's body, with its tenant and limits. */
sw_symbol_upload sw_request_symbol_upload(const sw_request *request);

/* Appends the URL by which the request's sender reaches a path of this collector. It needs no escaping in JSON. */
sw_status sw_request_put_address(const sw_request *request, sw_slice path, sw_buffer *url, sw_error *error);
