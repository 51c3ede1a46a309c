/* A lookup is a sw_mapped_kind, which is SW_MAPPED_NEVER for native symbols; a build id with its size; and a file. */
#include "crash/grouping/dependencies.h"

#include "base/cursor.h"
#include "base/id_map.h"
#include "symbols/map_finder.h"

static void add_lookup(sw_symbol_dependencies *self, sw_mapped_kind kind, sw_slice build_id, sw_slice file,
                       sw_buffer *scratch)
{
    sw_buffer_clear(scratch);
    sw_buffer_put_byte(scratch, (uint8_t)kind);
    sw_buffer_put_sized(scratch, build_id);
    sw_buffer_put(scratch, file);
    self->is_unknown |= scratch->failed || sw_key_set_add(&self->lookups, sw_buffer_slice(scratch)) == SW_NO_KEY;
}

void sw_symbol_dependencies_add(sw_symbol_dependencies *self, const sw_symbols *stored)
{
    sw_buffer scratch = {0};
    sw_id_map seen = {0};
    for (size_t id = 1; id < stored->modules.count && !self->is_unknown; id++) {
        sw_slice build_id = sw_symbols_string(stored, stored->modules.items[id].build_id);
        /* Any origin may lead to the map of an exception's class. */
        if (build_id.size)
            add_lookup(self, sw_is_origin(build_id) ? SW_MAPPED_JAVA : SW_MAPPED_NEVER, build_id, sw_text(""),
                       &scratch);
    }
    for (size_t id = 1; id < stored->code_frames.count && !self->is_unknown; id++) {
        const sw_code_frame *frame = &stored->code_frames.items[id];
        sw_mapped_kind kind;
        uint64_t key = sw_maps_key(stored, frame, &kind);
        if (!key || sw_id_map_get(&seen, key))
            continue;
        self->is_unknown |= !sw_id_map_set(&seen, key, 1);
        add_lookup(self, kind, sw_symbols_string(stored, stored->modules.items[frame->module].build_id),
                   sw_symbols_string(stored, (sw_id)key), &scratch);
    }
    sw_id_map_free(&seen);
    sw_buffer_free(&scratch);
}

static sw_identity add_version(sw_identity digest, const sw_resolver *resolver, sw_slice id)
{
    return sw_identity_add_number(digest,
                                  (int64_t)sw_symbol_store_build_version(resolver->symbols, resolver->tenant, id));
}

/* False if what it finds cannot be told. The resolver is its own, so that only a few maps are held at once. */
static bool look_up(sw_slice lookup, sw_resolver resolver, sw_identity *digest)
{
    sw_cursor in = sw_cursor_over(lookup);
    sw_mapped_kind kind = (sw_mapped_kind)sw_cursor_byte(&in);
    sw_slice build_id = sw_cursor_sized(&in);
    sw_slice file = sw_slice_after(lookup, lookup.size - sw_cursor_left(&in));
    if (kind == SW_MAPPED_NEVER) {
        *digest = add_version(*digest, &resolver, build_id);
        return true;
    }
    sw_found_maps found;
    bool is_known = sw_maps_find(&resolver, kind, build_id, file, &found, &(sw_error){0}) == SW_OK &&
                    resolver.unreadable.keys.count == 0;
    *digest = sw_identity_add_number(*digest, (int64_t)found.count);
    for (size_t i = 0; is_known && i < found.count; i++)
        *digest = add_version(sw_identity_add_number(*digest, found.items[i].match), &resolver,
                              sw_text(found.items[i].index->facts.debug_id.text));
    sw_resolver_free(&resolver);
    return is_known;
}

void sw_symbol_dependencies_settle(sw_symbol_dependencies *self, sw_symbol_store *store, sw_slice tenant,
                                   uint64_t version)
{
    sw_resolver resolver = {.symbols = store, .tenant = tenant};
    for (; !self->is_unknown && self->settled < self->lookups.keys.count; self->settled++)
        self->is_unknown = !look_up(self->lookups.keys.items[self->settled], resolver, &self->digest);
    self->is_unknown |= sw_symbol_store_version(store, tenant) != version;
}

bool sw_symbol_dependencies_hold(const sw_symbol_dependencies *self, sw_symbol_store *store, sw_slice tenant,
                                 uint64_t version)
{
    sw_identity digest = {0};
    bool is_known = !self->is_unknown;
    for (size_t i = 0; is_known && i < self->settled; i++)
        is_known = look_up(self->lookups.keys.items[i], (sw_resolver){.symbols = store, .tenant = tenant}, &digest);
    return is_known && sw_identity_equal(digest, self->digest) && sw_symbol_store_version(store, tenant) == version;
}
