/* What a route of the kind SW_ROUTE_UPLOAD has in place of a handler. Between its two calls, which run on the
 * connection's thread, a worker hands the upload to ingest, and no thread waits for the sync. */
#pragma once

#include "http/route.h"
#include "ingest/ingest.h"

#define SW_CLIENT_HEADER "Stackwell-Client"
/* Says that the body is a file, and gives its name, or "-" if it has none. */
#define SW_FILE_HEADER "Stackwell-File"

typedef struct sw_upload_protocol {
    /* Reads the parameters, before any of the body has come. A decoder that it sets gets the request as its context. */
    sw_status (*prepare)(const sw_request *request, sw_incoming *upload, sw_error *error);
    /* Writes the reply to an upload that was stored. */
    void (*answer)(const sw_request *request, const sw_incoming *upload, sw_response *response);
} sw_upload_protocol;

/* From the parameter `file_name`, or else from SW_FILE_HEADER. Empty if there is none. */
sw_slice sw_upload_file_name(const sw_request *request);

/* Fills in a zeroed upload, whose body is the request's, from the head. It must be freed whatever the result. */
sw_status sw_upload_prepare(const sw_upload_protocol *protocol, const sw_request *request, sw_incoming *upload,
                            sw_error *error);
