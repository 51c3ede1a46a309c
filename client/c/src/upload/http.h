/* The carrier that posts to a collector's /v1/ingest, with libcurl. */
#pragma once

#include <stdbool.h>

#include "base/options.h"
#include "upload/transport.h"

/* Borrows the options, and opens nothing yet. Loads libcurl and checks the server's URL now, or with `lazily` at the
 * first upload. */
sw_result sw_http_carrier_create(const sw_options *options, bool lazily, sw_carrier **carrier);
