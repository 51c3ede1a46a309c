/* Finds the source maps or ProGuard maps that may apply to a code frame: by its debug id, else by its release and file,
 * else by its file among the maps that were uploaded without a release. */
#pragma once

#include "model/origin.h"
#include "symbols/links.h"
#include "symbols/resolver.h"

typedef struct {
    size_t count;
    struct {
        const sw_index *index;
        sw_map_match match;
    } items[SW_LINKED_MAPS_MAX];
} sw_found_maps;

/* What a code frame's maps are found by: its module in the high half, and a file or 0 in the low. 0 if it has none. */
uint64_t sw_maps_key(const sw_symbols *source, const sw_code_frame *frame, sw_mapped_kind *kind);

/* `build_id` is that of the code frame's module, and `file` that of its function. The best map comes first. */
sw_status sw_maps_find(sw_resolver *resolver, sw_mapped_kind kind, sw_slice build_id, sw_slice file,
                       sw_found_maps *found, sw_error *error);

/* Gives the original name of a class, or nothing if the ProGuard map of a code frame does not have it.
 * `build_id` is that of the code frame's module, before or after naming. The text lives as long as the resolver. */
sw_status sw_resolver_class(sw_resolver *resolver, sw_slice build_id, sw_slice name, sw_slice *original,
                            sw_error *error);
