/* The page of functions. They may be too many to hold by name, so they are ranked by their hashes, and then a few
 * services are read again for the names of those on the page. In the order of names, the first are
 * kept by name while the services are read. */
#pragma once

#include "query/fleet/fleet.h"

/* The first of every list's columns. */
enum {
    SW_FLEET_BY_SELF,
    SW_FLEET_BY_TOTAL,
    SW_FLEET_BY_SERVICES, /* in the list of services, by share */
    SW_FLEET_BY_NAME,
};

sw_status sw_fleet_list_functions(sw_scan *scan, const sw_fleet_spec *spec, sw_fleet *fleet, sw_error *error);
