#include "symbols/symbol_store.h"

#include <stdio.h>

#include "model/names.h"
#include "symbols/index_codec.h"
#include "symbols/links.h"
#include "symbols/named_cache.h"
#include "symbols/sources.h"

#define WANTED_PATH_BYTES_MAX 1024

struct sw_symbol_store {
    sw_blobs *blobs;
    sw_cache cache;
    sw_named_cache *named;
    sw_symbol_finder *finder;
    void *finder_context;
    pthread_mutex_t writing; /* held from reading an index to storing what it was merged into */

    /* A slot of the cache for each version of a file that has been loaded. A replaced one ages out. */
    pthread_mutex_t lock;
    sw_key_set versions;
    SW_VEC(sw_cached **) slots;
    sw_arena slot_memory;
};

sw_symbol_store *sw_symbol_store_create(sw_source *source, size_t cache_bytes_max)
{
    sw_symbol_store *symbols = sw_alloc(1, sizeof *symbols);
    if (!symbols)
        return NULL;
    *symbols = (sw_symbol_store){.blobs = sw_source_blobs(source),
                                 .cache = {.lock = PTHREAD_MUTEX_INITIALIZER, .bytes_max = cache_bytes_max},
                                 .writing = PTHREAD_MUTEX_INITIALIZER,
                                 .lock = PTHREAD_MUTEX_INITIALIZER};
    symbols->named = sw_named_cache_create(&symbols->cache);
    if (symbols->named)
        return symbols;
    sw_free(symbols);
    return NULL;
}

void sw_symbol_store_destroy(sw_symbol_store *symbols)
{
    if (!symbols)
        return;
    sw_cache_empty(&symbols->cache);
    sw_free(symbols->named);
    sw_key_set_free(&symbols->versions);
    SW_VEC_FREE(&symbols->slots);
    sw_arena_free(&symbols->slot_memory);
    sw_free(symbols);
}

sw_blobs *sw_symbol_store_blobs(sw_symbol_store *symbols)
{
    return symbols->blobs;
}

void sw_symbol_store_set_finder(sw_symbol_store *symbols, sw_symbol_finder *finder, void *context)
{
    symbols->finder = finder;
    symbols->finder_context = context;
}

bool sw_symbol_store_has_finder(const sw_symbol_store *symbols)
{
    return symbols && symbols->finder;
}

bool sw_symbol_store_want(sw_symbol_store *symbols, sw_wanted wanted)
{
    if (!sw_symbol_store_has_finder(symbols) || wanted.build_id.size >= sizeof(sw_build_id) ||
        !sw_debug_id_of_text(wanted.build_id).text[0])
        return false;
    if (wanted.kind == SW_WANTED_SYMBOLS)
        wanted.name = sw_path_file_name(wanted.name);
    /* The kernel's code frames have addresses, which its debug file cannot name. */
    return wanted.name.size <= WANTED_PATH_BYTES_MAX && !sw_slice_starts_with(wanted.name, "[kernel") &&
           symbols->finder(symbols->finder_context, &wanted);
}

static sw_blob_key key_of(sw_slice tenant, const char *name)
{
    return (sw_blob_key){.tenant = tenant, .kind = SW_BLOBS_SYMBOLS, .name = name};
}

typedef struct {
    char text[SW_BLOB_NAME_SIZE];
} file_name;

static file_name name_of(sw_index_kind kind, const sw_debug_id *id)
{
    static const char *const prefixes[SW_INDEX_KINDS] = {"", "sourcemap-", "proguard-"};
    file_name name;
    (void)snprintf(name.text, sizeof name.text, "%s%s", prefixes[kind], id->text);
    return name;
}

/* Hex digits do not say which kind of id they are, so both readings are tried. */
static bool find(sw_symbol_store *symbols, sw_slice tenant, sw_index_kind kind, sw_slice text, sw_debug_id *id,
                 sw_blob_info *info)
{
    sw_build_id build_id = sw_build_id_parse(text);
    const sw_debug_id readings[] = {sw_debug_id_of_build(&build_id), sw_debug_id_parse(text)};
    for (size_t i = kind != SW_INDEX_NATIVE; symbols && i < SW_COUNT(readings); i++) {
        *id = readings[i];
        if (id->text[0] && sw_blobs_find(symbols->blobs, key_of(tenant, name_of(kind, id).text), info))
            return true;
    }
    return false;
}

static bool find_any(sw_symbol_store *symbols, sw_slice tenant, sw_slice text, sw_debug_id *id, sw_blob_info *info)
{
    bool found = false;
    for (sw_index_kind kind = 0; kind < SW_INDEX_KINDS && !found; kind++)
        found = find(symbols, tenant, kind, text, id, info);
    return found;
}

uint64_t sw_symbol_store_version(sw_symbol_store *symbols, sw_slice tenant)
{
    return symbols ? sw_blobs_generation(symbols->blobs, tenant, SW_BLOBS_SYMBOLS) : 0;
}

bool sw_symbol_store_has_any(sw_symbol_store *symbols, sw_slice tenant)
{
    return sw_symbol_store_has_finder(symbols) || sw_symbol_store_version(symbols, tenant) != 0;
}

static sw_identity version_of(sw_slice tenant, const sw_blob_info *info)
{
    sw_identity version = sw_identity_add(sw_identity_add((sw_identity){0}, tenant), sw_text(info->name));
    return sw_identity_add_number(sw_identity_add_number(version, info->arrival_ns), (int64_t)info->size);
}

uint64_t sw_symbol_store_build_version(sw_symbol_store *symbols, sw_slice tenant, sw_slice build_id)
{
    sw_debug_id id;
    sw_blob_info info;
    return find_any(symbols, tenant, build_id, &id, &info) ? version_of(tenant, &info).low | 1 : 0;
}

/* NULL when memory runs out. */
static sw_cached **slot_for(sw_symbol_store *symbols, sw_identity version)
{
    pthread_mutex_lock(&symbols->lock);
    size_t position = sw_key_set_add(&symbols->versions, sw_slice_of(&version, sizeof version));
    sw_cached **slot = NULL;
    if (position != SW_NO_KEY && SW_VEC_EXTEND(&symbols->slots, position + 1)) {
        if (!symbols->slots.items[position])
            symbols->slots.items[position] = sw_arena_alloc(&symbols->slot_memory, 1, sizeof(sw_cached *));
        slot = symbols->slots.items[position];
    }
    pthread_mutex_unlock(&symbols->lock);
    return slot;
}

static sw_status as_stored(sw_status status)
{
    return status == SW_OK || status == SW_ERR_MEMORY || status == SW_ERR_NOT_FOUND ? status : SW_ERR_CORRUPT;
}

static void destroy_loaded(sw_cached *cached)
{
    sw_loaded_index *loaded = (sw_loaded_index *)cached;
    sw_index_free(&loaded->index);
    sw_free(loaded);
}

static sw_status load_into(sw_symbol_store *symbols, sw_blob_key key, sw_cached **slot, sw_loaded_index **loaded,
                           sw_error *error)
{
    sw_loaded_index *made = sw_alloc(1, sizeof *made);
    if (!made)
        return SW_FAIL_MEMORY(error);
    sw_buffer bytes = {0};
    sw_status status = sw_blobs_get(symbols->blobs, key, &bytes, error);
    if (status == SW_OK)
        status = sw_index_decode(sw_buffer_slice(&bytes), &made->index, error);
    sw_buffer_free(&bytes);
    made->cached = (sw_cached){.bytes = sw_index_bytes(&made->index), .destroy = destroy_loaded};
    if (status == SW_OK)
        *loaded = (sw_loaded_index *)sw_cache_keep(&symbols->cache, slot, &made->cached);
    else
        destroy_loaded(&made->cached);
    return as_stored(status);
}

/* A debug id holds only the first 16 bytes of a build id, so two builds can share one. */
static bool is_another_build(const sw_index_facts *facts, const sw_build_id *build_id)
{
    return facts->kind == SW_INDEX_NATIVE && strcmp(sw_debug_id_of_build(build_id).text, facts->debug_id.text) == 0 &&
           !sw_index_is_of(facts, sw_text(build_id->text));
}

sw_status sw_symbol_store_load(sw_symbol_store *symbols, sw_slice tenant, sw_index_kind kind, sw_slice build_id,
                               sw_debug_id *id, sw_loaded_index **loaded, sw_error *error)
{
    *loaded = NULL;
    sw_blob_info info;
    if (!find(symbols, tenant, kind, build_id, id, &info))
        return SW_OK;
    sw_cached **slot = slot_for(symbols, version_of(tenant, &info));
    if (!slot)
        return SW_FAIL_MEMORY(error);
    *loaded = (sw_loaded_index *)sw_cache_find(&symbols->cache, slot);
    sw_status status = *loaded ? SW_OK : load_into(symbols, key_of(tenant, info.name), slot, loaded, error);
    /* So that the next try has the room. */
    if (status == SW_ERR_MEMORY)
        sw_cache_empty(&symbols->cache);

    sw_build_id wanted = sw_build_id_parse(build_id);
    if (*loaded && is_another_build(&(*loaded)->index.facts, &wanted)) {
        sw_symbol_store_release(symbols, *loaded);
        *loaded = NULL;
    }
    /* A file that is still listed was not deleted, and so cannot be read for now. */
    if (status == SW_ERR_NOT_FOUND)
        return find(symbols, tenant, kind, build_id, id, &info) ? SW_ERR_CORRUPT : SW_OK;
    return status;
}

void sw_symbol_store_release(sw_symbol_store *symbols, sw_loaded_index *loaded)
{
    if (loaded)
        sw_cache_release(&symbols->cache, &loaded->cached);
}

sw_named_cache *sw_symbol_store_named_cache(sw_symbol_store *symbols)
{
    return symbols->named;
}

size_t sw_symbol_store_cache_bytes(sw_symbol_store *symbols)
{
    return sw_cache_bytes(&symbols->cache);
}

void sw_symbol_store_empty_cache(sw_symbol_store *symbols)
{
    sw_cache_empty(&symbols->cache);
}

/* A stored index that is damaged is replaced. */
static sw_status merge_with_stored(sw_slice stored_bytes, sw_index *index, sw_symbols_outcome *outcome, sw_error *error)
{
    sw_index stored;
    sw_status status = sw_index_decode(stored_bytes, &stored, error);
    if (status == SW_OK && is_another_build(&stored.facts, &index->facts.build_id)) {
        status = SW_FAIL(error, SW_ERR_CONFLICT, "the build %s is stored under the same debug id; delete it first",
                         stored.facts.build_id.text);
    } else if (status == SW_OK) {
        sw_index_merging merging = sw_index_merge(index, &stored);
        outcome->result = merging.kept_any ? SW_SYMBOLS_MERGED : SW_SYMBOLS_STORED;
        outcome->kept_richer_names = merging.kept_names;
    }
    sw_index_free(&stored);
    return status == SW_ERR_MALFORMED ? SW_OK : status;
}

static sw_status write_merged(sw_symbol_store *symbols, sw_blob_key key, sw_index *index, sw_buffer *stored,
                              sw_buffer *fresh, sw_symbols_outcome *outcome, sw_error *error)
{
    sw_status status = sw_blobs_get(symbols->blobs, key, stored, error);
    if (status == SW_OK)
        SW_TRY(merge_with_stored(sw_buffer_slice(stored), index, outcome, error));
    else if (status == SW_ERR_NOT_FOUND || status == SW_ERR_CORRUPT)
        stored->size = 0;
    else
        return status;
    if (sw_index_bytes(index) / 2 > symbols->cache.bytes_max)
        return SW_FAIL(error, SW_ERR_LIMIT,
                       "its index takes %zu bytes of memory, and the limit is %zu, a quarter of --max-memory",
                       sw_index_bytes(index), 2 * symbols->cache.bytes_max);
    SW_TRY(sw_index_encode(index, fresh, error));
    if (!sw_slice_equal(sw_buffer_slice(fresh), sw_buffer_slice(stored)))
        return sw_blobs_put(symbols->blobs, key, sw_buffer_slice(fresh), error);
    outcome->result = SW_SYMBOLS_UNCHANGED;
    return SW_OK;
}

sw_status sw_symbol_store_add(sw_symbol_store *symbols, sw_slice tenant, sw_index *index, sw_symbols_outcome *outcome,
                              sw_error *error)
{
    *outcome = (sw_symbols_outcome){.result = SW_SYMBOLS_STORED};
    file_name name = name_of(index->facts.kind, &index->facts.debug_id);
    sw_blob_key key = key_of(tenant, name.text);
    sw_buffer stored = {0};
    sw_buffer fresh = {0};
    sw_blob_info info = {0};
    pthread_mutex_lock(&symbols->writing);
    sw_status status = write_merged(symbols, key, index, &stored, &fresh, outcome, error);
    sw_blobs_find(symbols->blobs, key, &info);
    pthread_mutex_unlock(&symbols->writing);
    outcome->file = (sw_symbol_file){index->facts, info.size, info.arrival_ns};
    sw_buffer_free(&stored);
    sw_buffer_free(&fresh);
    return status;
}

sw_status sw_symbol_store_remove(sw_symbol_store *symbols, sw_slice tenant, sw_slice build_id, sw_error *error)
{
    sw_debug_id id;
    sw_blob_info info;
    pthread_mutex_lock(&symbols->writing);
    sw_status status = find_any(symbols, tenant, build_id, &id, &info)
                           ? sw_links_remove(symbols->blobs, tenant, &id, error)
                           : SW_FAIL(error, SW_ERR_NOT_FOUND, "no symbols are stored for %.*s", SW_QUOTE(build_id));
    if (status == SW_OK)
        status = sw_sources_remove(symbols->blobs, tenant, &id, error);
    if (status == SW_OK)
        status = sw_blobs_remove(symbols->blobs, key_of(tenant, info.name), error);
    pthread_mutex_unlock(&symbols->writing);
    return status;
}

static int newest_first(const void *left, const void *right)
{
    const sw_blob_info *a = left;
    const sw_blob_info *b = right;
    return a->arrival_ns != b->arrival_ns ? SW_ORDER(b->arrival_ns, a->arrival_ns) : strcmp(a->name, b->name);
}

sw_status sw_symbol_store_list(sw_symbol_store *symbols, sw_slice tenant, sw_blob_list *list, sw_error *error)
{
    SW_TRY(sw_blobs_list(symbols->blobs, tenant, SW_BLOBS_SYMBOLS, "", list, error));
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        sw_slice name = sw_text(list->items[i].name);
        if (!sw_slice_starts_with(name, SW_LINK_PREFIX) && !sw_slice_starts_with(name, SW_SOURCE_PREFIX))
            list->items[kept++] = list->items[i];
    }
    list->count = kept;
    SW_VEC_SORT(list, newest_first);
    return SW_OK;
}

sw_status sw_symbol_store_describe(sw_symbol_store *symbols, sw_slice tenant, const sw_blob_info *listed,
                                   sw_symbol_file *file, sw_error *error)
{
    *file = (sw_symbol_file){.stored_bytes = listed->size, .stored_ns = listed->arrival_ns};
    sw_buffer bytes = {0};
    sw_status status = sw_blobs_get(symbols->blobs, key_of(tenant, listed->name), &bytes, error);
    if (status == SW_OK)
        status = sw_index_decode_facts(sw_buffer_slice(&bytes), &file->facts, error);
    sw_buffer_free(&bytes);
    return as_stored(status);
}

bool sw_symbol_store_facts(sw_symbol_store *symbols, sw_slice tenant, sw_slice build_id, sw_index_facts *facts)
{
    sw_debug_id id;
    sw_blob_info info;
    sw_symbol_file file;
    if (!find(symbols, tenant, SW_INDEX_NATIVE, build_id, &id, &info) ||
        sw_symbol_store_describe(symbols, tenant, &info, &file, &(sw_error){0}) != SW_OK ||
        !sw_index_is_of(&file.facts, build_id))
        return false;
    *facts = file.facts;
    return true;
}
