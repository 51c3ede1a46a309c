#include "symbols/resolver.h"

#include <stdio.h>

#include "symbols/source_map/lookup.h"
#include "symbols/sources.h"

sw_status sw_resolver_load(sw_resolver *resolver, sw_index_kind kind, sw_slice build_id, const sw_index **index,
                           sw_error *error)
{
    *index = NULL;
    uint8_t bytes[4 * SW_BUILD_ID_BYTES_MAX];
    if (!resolver->symbols || build_id.size == 0 || build_id.size >= sizeof bytes)
        return SW_OK;
    bytes[0] = (uint8_t)kind;
    memcpy(bytes + 1, build_id.data, build_id.size);
    sw_slice key = sw_slice_of(bytes, build_id.size + 1);
    size_t position = sw_key_set_find(&resolver->build_ids, key);
    if (position == SW_NO_KEY) {
        sw_debug_id id;
        sw_loaded_index *loaded = NULL;
        sw_status status =
            sw_symbol_store_load(resolver->symbols, resolver->tenant, kind, build_id, &id, &loaded, error);
        if (status == SW_ERR_CORRUPT) {
            char name[sizeof "symbols " + sizeof id.text];
            snprintf(name, sizeof name, "symbols %s", id.text);
            status = sw_key_set_add(&resolver->unreadable, sw_text(name)) == SW_NO_KEY ? SW_ERR_MEMORY : SW_OK;
        }
        if (status == SW_OK && SW_VEC_RESERVE(&resolver->loaded, 1))
            position = sw_key_set_add(&resolver->build_ids, key);
        if (position == SW_NO_KEY) {
            sw_symbol_store_release(resolver->symbols, loaded);
            return SW_FAIL_MEMORY(error);
        }
        resolver->loaded.items[resolver->loaded.count++] = loaded;
        resolver->loaded_bytes += loaded ? loaded->cached.bytes : 0;
    }
    *index = resolver->loaded.items[position] ? &resolver->loaded.items[position]->index : NULL;
    return SW_OK;
}

bool sw_index_name(const sw_index *index, uint64_t offset, uint32_t flags, bool is_caller, sw_source_places *places)
{
    /* Some producers give a caller's return address, and others the byte before. No call is shorter than two bytes, so
     * one less than either lies inside it. */
    offset -= is_caller && sw_trust_of(flags) != SW_TRUST_CONTEXT;
    uint64_t address = flags & SW_CODE_FRAME_FROM_BASE ? offset : sw_index_address_of_offset(index, offset);
    const sw_index_names *names = &index->names;
    uint32_t innermost = sw_index_find(&names->scope_rows, address);
    size_t count = 0;
    for (uint32_t scope = innermost; scope; scope = names->scopes.items[scope - 1].parent)
        count++;
    places->count = 0;
    if (count == 0 || !SW_VEC_EXTEND(places, count))
        return count == 0;

    uint32_t file = sw_index_find(&names->file_rows, address);
    uint32_t line = sw_index_find(&names->line_rows, address);
    for (uint32_t number = innermost; number;) {
        const sw_index_scope *scope = &names->scopes.items[number - 1];
        places->items[--count] = (sw_source_place){.function = sw_index_string(&names->strings, scope->name),
                                                   .file = sw_index_string(&names->strings, file),
                                                   .line = line};
        file = scope->call_file;
        line = scope->call_line;
        number = scope->parent;
    }
    return true;
}

sw_status sw_resolver_name(sw_resolver *resolver, sw_slice build_id, uint64_t offset, uint32_t flags, bool is_caller,
                           sw_source_places *places, sw_error *error)
{
    const sw_index *index = NULL;
    places->count = 0;
    SW_TRY(sw_resolver_index(resolver, build_id, &index, error));
    return !index || sw_index_name(index, offset, flags, is_caller, places) ? SW_OK : SW_FAIL_MEMORY(error);
}

static bool mentions(const sw_index *index, sw_slice text)
{
    for (size_t number = 1; number <= index->names.strings.ends.count; number++) {
        if (sw_slice_equal(sw_index_string(&index->names.strings, (uint32_t)number), text))
            return true;
    }
    return false;
}

sw_status sw_resolver_source(sw_resolver *resolver, sw_slice build_id, sw_slice file, sw_buffer *text, bool *is_pending,
                             sw_error *error)
{
    const sw_index *index = NULL;
    sw_buffer_clear(text);
    *is_pending = false;
    SW_TRY(sw_resolver_load(resolver, SW_INDEX_SOURCE_MAP, build_id, &index, error));
    if (index)
        return sw_source_map_text(index, file, text, error);
    SW_TRY(sw_resolver_index(resolver, build_id, &index, error));
    if (!index)
        return SW_OK;
    sw_wanted wanted = {SW_WANTED_SOURCE, resolver->tenant, build_id, file};
    /* A server is asked only for the files that the build itself lists. */
    if (sw_symbol_store_has_finder(resolver->symbols) && !sw_sources_has(resolver->symbols, &wanted) &&
        mentions(index, file))
        *is_pending = sw_symbol_store_want(resolver->symbols, wanted);
    SW_TRY(sw_sources_get(resolver->symbols, &wanted, text, error));
    *is_pending &= text->size == 0;
    return SW_OK;
}

void sw_resolver_free(sw_resolver *resolver)
{
    for (size_t i = 0; i < resolver->loaded.count; i++)
        sw_symbol_store_release(resolver->symbols, resolver->loaded.items[i]);
    SW_VEC_FREE(&resolver->loaded);
    sw_key_set_free(&resolver->build_ids);
    sw_key_set_free(&resolver->unreadable);
    sw_retracer_free(&resolver->retracer);
    *resolver = (sw_resolver){.symbols = resolver->symbols, .tenant = resolver->tenant};
}
