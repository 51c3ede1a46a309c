/* Finds maps by release and file, for code frames that state no debug id.
 *
 * A link is a stored file whose name says it all, so that finding one reads nothing and adding one races with nothing:
 *
 *     link-RELEASE_AND_FILE_NAME-SERVICE-DEBUG_ID-FOLDERS
 *
 * All but the debug id are hashes. The folders are innermost first, so one path ends in another if its hashes start
 * with the other's. */
#pragma once

#include "store/blobs/blobs.h"
#include "symbols/debug_id.h"
#include "symbols/source_map/lookup.h"

#define SW_LINK_PREFIX "link-"
/* How many maps are tried on one code frame. */
#define SW_LINKED_MAPS_MAX 4

/* Any of these may be empty. */
typedef struct {
    sw_slice service;
    sw_slice release;
    sw_slice address; /* of a script */
} sw_map_link;

typedef struct {
    size_t count;
    struct {
        sw_debug_id id;
        sw_map_match match;
    } items[SW_LINKED_MAPS_MAX];
} sw_linked_maps;

sw_status sw_links_add(sw_blobs *blobs, sw_slice tenant, const sw_map_link *link, const sw_debug_id *id,
                       sw_error *error);

/* Appends, as far as there is room, the maps of that release whose path ends in the wanted one or the reverse. The best
 * come first: those of the same service, then the nearest in path, then the newest. */
sw_status sw_links_find(sw_blobs *blobs, sw_slice tenant, const sw_map_link *wanted, sw_linked_maps *found,
                        sw_error *error);

/* Removes all that lead to a map. */
sw_status sw_links_remove(sw_blobs *blobs, sw_slice tenant, const sw_debug_id *id, sw_error *error);
