/* The carrier that posts to a collector's /v1/ingest, with libcurl. */
#pragma once

#include <stdbool.h>

#include "base/options.h"
#include "upload/transport.h"

/* Borrows the options, and opens nothing yet. Loads libcurl and checks the server's URL now, or with `lazily` at the
 * first upload. */
sw_result sw_http_carrier_create(const sw_options *options, bool lazily, sw_carrier **carrier);

typedef struct sw_uploader sw_uploader;
sw_result sw_http_transport_create(const sw_options *options, sw_carrier **carrier);
sw_result sw_uploader_start(sw_carrier *carrier, sw_uploader **uploader);
