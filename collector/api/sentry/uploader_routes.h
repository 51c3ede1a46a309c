/* What sentry-cli and Breakpad's sym_upload call to upload symbols. */
#pragma once

#include "http/route.h"

extern const sw_route_group sw_sentry_cli_routes;
extern const sw_route_group sw_sym_upload_routes;
