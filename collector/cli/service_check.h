/* Tells a mistyped service from one that merely has nothing in the selection. */
#pragma once

#include "cli/remote.h"

/* Fails, and names the nearest services, if the collector has none of the name that `service` gives or, failing that,
 * that `selector` asks for exactly. Either may be NULL. It succeeds if the collector cannot say, and keeps the
 * remote's last reply. */
sw_status sw_services_check(sw_remote *remote, const char *service, const char *selector, sw_error *error);
