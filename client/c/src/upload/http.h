/* The transport that posts to a collector's /v1/ingest, with libcurl. */
#pragma once

#include "base/options.h"
#include "upload/transport.h"

/* Checks the server's URL, and opens nothing yet. Keeps no pointer into `options`. */
sw_result sw_http_transport_create(const sw_options *options, sw_carrier **transport);
