#include "symbols/map_finder.h"

#include "symbols/proguard/lookup.h"

static sw_status add_map(sw_resolver *resolver, sw_index_kind kind, sw_slice id, sw_map_match match,
                         sw_found_maps *found, sw_error *error)
{
    const sw_index *index = NULL;
    if (found->count == SW_LINKED_MAPS_MAX ||
        (kind == SW_INDEX_SOURCE_MAP && found->count && found->items[found->count - 1].match == SW_MATCH_CERTAIN))
        return SW_OK;
    SW_TRY(sw_resolver_load(resolver, kind, id, &index, error));
    if (index) {
        found->items[found->count].index = index;
        found->items[found->count++].match = match;
    }
    return SW_OK;
}

static sw_status find_links(const sw_resolver *resolver, sw_map_link wanted, sw_linked_maps *linked, sw_error *error)
{
    return sw_links_find(sw_symbol_store_blobs(resolver->symbols), resolver->tenant, &wanted, linked, error);
}

static sw_status find_source_maps(sw_resolver *resolver, sw_origin origin, sw_slice file, sw_found_maps *found,
                                  sw_error *error)
{
    sw_linked_maps linked = {0};
    if (origin.release.size)
        SW_TRY(find_links(resolver, (sw_map_link){origin.service, origin.release, file}, &linked, error));
    if (!linked.count && !origin.debug_ids.size)
        SW_TRY(find_links(resolver, (sw_map_link){.service = origin.service, .address = file}, &linked, error));
    /* A map with another debug id than the script's may well be of another build. */
    for (size_t i = 0; i < linked.count; i++)
        SW_TRY(add_map(resolver, SW_INDEX_SOURCE_MAP, sw_text(linked.items[i].id.text),
                       origin.debug_ids.size ? SW_MATCH_FILE : linked.items[i].match, found, error));
    return SW_OK;
}

/* Nothing in a code frame could show such a map to be wrong, so there is no guessing. */
static sw_status find_proguard_map(sw_resolver *resolver, sw_origin origin, sw_slice file, sw_found_maps *found,
                                   sw_error *error)
{
    sw_linked_maps linked = {0};
    bool is_marked = sw_slice_starts_with(file, SW_R8_MARKER);
    if (is_marked)
        SW_TRY(find_links(resolver, (sw_map_link){.address = file}, &linked, error));
    if (!linked.count && origin.release.size) {
        is_marked = false;
        SW_TRY(
            find_links(resolver, (sw_map_link){.service = origin.service, .release = origin.release}, &linked, error));
    }
    if (!linked.count || !(is_marked || linked.items[0].match == SW_MATCH_CERTAIN))
        return SW_OK;
    return add_map(resolver, SW_INDEX_PROGUARD, sw_text(linked.items[0].id.text), SW_MATCH_CERTAIN, found, error);
}

/* Only a script can be named without an origin or a file. */
uint64_t sw_maps_key(const sw_symbols *source, const sw_code_frame *frame, sw_mapped_kind *kind)
{
    sw_id file = source->functions.items[frame->function].file;
    sw_slice build_id = sw_symbols_string(source, source->modules.items[frame->module].build_id);
    *kind = build_id.size && !sw_is_origin(build_id) ? SW_MAPPED_NEVER : sw_mapped_kind_of(source, frame);
    if (*kind == SW_MAPPED_JAVA && !sw_slice_starts_with(sw_symbols_string(source, file), SW_R8_MARKER))
        file = 0;
    if (*kind == SW_MAPPED_NEVER || (!build_id.size && !file))
        return 0;
    return (uint64_t)frame->module << 32 | file;
}

sw_status sw_maps_find(sw_resolver *resolver, sw_mapped_kind kind, sw_slice build_id, sw_slice file,
                       sw_found_maps *found, sw_error *error)
{
    found->count = 0;
    if (!resolver->symbols)
        return SW_OK;
    sw_origin origin = sw_origin_parse(build_id);
    for (sw_slice ids = origin.debug_ids; ids.size;) {
        const uint8_t *comma = memchr(ids.data, ',', ids.size);
        sw_slice id = sw_slice_of(ids.data, comma ? (size_t)(comma - ids.data) : ids.size);
        SW_TRY(add_map(resolver, kind == SW_MAPPED_JAVA ? SW_INDEX_PROGUARD : SW_INDEX_SOURCE_MAP, id, SW_MATCH_CERTAIN,
                       found, error));
        ids = sw_slice_after(ids, id.size + (comma != NULL));
    }
    if (found->count)
        return SW_OK;
    return (kind == SW_MAPPED_JAVA ? find_proguard_map : find_source_maps)(resolver, origin, file, found, error);
}

sw_status sw_resolver_class(sw_resolver *resolver, sw_slice build_id, sw_slice name, sw_slice *original,
                            sw_error *error)
{
    sw_found_maps found;
    SW_TRY(sw_maps_find(resolver, SW_MAPPED_JAVA, build_id, (sw_slice){0}, &found, error));
    *original = (sw_slice){0};
    for (size_t i = 0; i < found.count && !original->size; i++)
        *original = sw_proguard_class(found.items[i].index, name);
    return SW_OK;
}
