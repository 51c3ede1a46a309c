/* Keeps a source's targets up with the pods that an API server lists. */
#pragma once

#include "scrape/discovery/source.h"

/* Lists the pods, unless the source can go on from where it was, and watches them until the server ends the watch. */
sw_status sw_kubernetes_follow(sw_discovery_source *source, sw_error *error);

/* Takes in a page of a listing. Sets `next` to its continue token, which is empty on the last. */
sw_status sw_kubernetes_read_page(sw_discovery_source *source, sw_slice page, sw_buffer *next, sw_error *error);

/* Takes in one line of a watch. SW_ERR_NOT_FOUND says that the server no longer has the source's version. */
sw_status sw_kubernetes_read_event(sw_discovery_source *source, sw_slice line, sw_error *error);
