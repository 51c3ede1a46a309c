#include "store/chunk/chunk.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "store/chunk/rollup_codec.h"

#define MAGIC_BYTES 8
#define SIZE_BYTES 8

static sw_path name_of(const sw_chunk_facts *facts)
{
    return sw_path_make("%012" PRId64 "-%012" PRId64 "-%" PRId64 ".chunk", facts->first_number, facts->last_number,
                        facts->generation);
}

sw_path sw_chunk_key(const char *folder, const sw_chunk_facts *facts)
{
    return sw_path_make("%s/%s", folder, name_of(facts).text);
}

bool sw_chunk_parse_name(const char *name, sw_chunk_facts *facts)
{
    int64_t *fields[] = {&facts->first_number, &facts->last_number, &facts->generation};
    const char *next = name;
    for (size_t i = 0; i < SW_COUNT(fields); i++) {
        char *end = NULL;
        *fields[i] = strtoll(next, &end, 10);
        if (*fields[i] < 0 || *fields[i] > SW_START_MAX)
            return false;
        next = end + (*end == '-');
    }
    return strcmp(name, name_of(facts).text) == 0;
}

static const char *key_of(const sw_chunk *chunk)
{
    return chunk->name + sizeof SW_CHUNK_DIRECTORY;
}

static sw_status read_footer(sw_chunk *chunk, sw_error *error)
{
    sw_chunk_store *objects = chunk->objects;
    sw_buffer *bytes = &chunk->footer_bytes;
    SW_TRY(objects->size(objects, key_of(chunk), &chunk->size, error));
    if (chunk->size < MAGIC_BYTES + SIZE_BYTES)
        return SW_FAIL(error, SW_ERR_CORRUPT, "it is cut short");
    SW_TRY(objects->read(objects, key_of(chunk), chunk->size - SIZE_BYTES, SIZE_BYTES, bytes, error));
    sw_cursor in = sw_cursor_over(sw_buffer_slice(bytes));
    uint64_t footer_size = sw_cursor_fixed64(&in);
    if (footer_size > chunk->size - MAGIC_BYTES - SIZE_BYTES || footer_size > UINT16_MAX)
        return SW_FAIL(error, SW_ERR_CORRUPT, "it does not end in a footer");
    SW_TRY(objects->read(objects, key_of(chunk), chunk->size - SIZE_BYTES - footer_size, footer_size, bytes, error));
    return sw_chunk_footer_read(sw_buffer_slice(bytes), &chunk->footer, error);
}

sw_status sw_chunk_open(sw_chunk_store *objects, sw_cache *cache, const char *key, sw_chunk **opened, sw_error *error)
{
    sw_chunk *chunk = sw_alloc(1, sizeof *chunk);
    if (!chunk)
        return SW_FAIL_MEMORY(error);
    atomic_init(&chunk->users, 1);
    chunk->objects = objects;
    chunk->cache = cache;
    chunk->name = sw_copy_text(sw_path_make(SW_CHUNK_DIRECTORY "/%s", key).text);
    sw_status status = chunk->name ? read_footer(chunk, error) : SW_FAIL_MEMORY(error);
    if (status == SW_OK)
        *opened = chunk;
    else
        sw_chunk_release(chunk);
    return status;
}

void sw_chunk_retire(sw_chunk *chunk, atomic_size_t *count)
{
    chunk->retired_count = count;
    ++*count;
}

void sw_chunk_release(sw_chunk *chunk)
{
    if (atomic_fetch_sub(&chunk->users, 1) > 1)
        return;
    sw_error error;
    /* It is an orphan otherwise. */
    if (chunk->retired_count && chunk->objects->remove(chunk->objects, key_of(chunk), &error) != SW_OK)
        sw_log(SW_LOG_WARN, "%s", error.detail);
    if (chunk->retired_count)
        --*chunk->retired_count;
    sw_cache_forget(chunk->cache, &chunk->cached_directory);
    sw_cache_forget(chunk->cache, &chunk->cached_symbols[SW_SYMBOLS_CODE]);
    sw_cache_forget(chunk->cache, &chunk->cached_symbols[SW_SYMBOLS_ALL]);
    sw_cache_forget(chunk->cache, &chunk->cached_paths);
    sw_cache_forget(chunk->cache, &chunk->cached_identities);
    sw_block_slots *blocks = chunk->cached_blocks;
    for (size_t i = 0; blocks && i < blocks->count; i++)
        sw_cache_forget(chunk->cache, &blocks->slots[i]);
    sw_free(blocks);
    sw_buffer_free(&chunk->footer_bytes);
    sw_free(chunk->name);
    sw_free(chunk);
}

sw_status sw_chunk_read_section(const sw_chunk *chunk, const sw_section_place *place, sw_section *section,
                                sw_error *error)
{
    if (place->size > chunk->size || place->offset > chunk->size - place->size)
        return SW_FAIL(error, SW_ERR_CORRUPT, "a section lies past its end");
    sw_status status =
        chunk->objects->read(chunk->objects, key_of(chunk), place->offset, place->size, &section->bytes, error);
    if (status != SW_OK)
        return status == SW_ERR_NOT_FOUND ? SW_ERR_CORRUPT : status;
    return sw_section_open(section, place, error);
}

sw_cached **sw_chunk_block_slot(sw_chunk *chunk, size_t count, size_t index)
{
    sw_block_slots *blocks = chunk->cached_blocks;
    if (blocks)
        return &blocks->slots[index];
    sw_block_slots *made = sw_alloc(1, sizeof *made + count * sizeof(sw_cached *));
    if (!made)
        return NULL;
    made->count = count;
    if (atomic_compare_exchange_strong(&chunk->cached_blocks, &blocks, made))
        return &made->slots[index];
    sw_free(made);
    return &blocks->slots[index];
}

static void destroy_directory(sw_cached *cached)
{
    sw_arena_free(&((sw_cached_directory *)cached)->directory.arena);
    sw_free(cached);
}

static sw_status decode_directory(const sw_chunk *chunk, sw_section *section, sw_cached_directory *loaded,
                                  sw_error *error)
{
    sw_slice bytes;
    SW_TRY(sw_chunk_read_section(chunk, &chunk->footer.directory, section, error));
    SW_TRY(sw_section_stream(section, SW_STREAM_LISTS, &bytes, error));
    SW_TRY(sw_chunk_directory_read(bytes, &loaded->directory, error));
    SW_TRY(sw_section_stream(section, SW_STREAM_ROLLUPS, &bytes, error));
    SW_TRY(sw_rollups_read(bytes, &loaded->directory, error));
    loaded->cached = (sw_cached){.bytes = sizeof *loaded + loaded->directory.arena.bytes, .destroy = destroy_directory};
    return SW_OK;
}

sw_status sw_chunk_load_directory(sw_chunk *chunk, sw_cached_directory **directory, sw_error *error)
{
    *directory = (sw_cached_directory *)sw_cache_find(chunk->cache, &chunk->cached_directory);
    if (*directory)
        return SW_OK;
    sw_cached_directory *loaded = sw_alloc(1, sizeof *loaded);
    if (!loaded)
        return SW_FAIL_MEMORY(error);
    sw_section section = {0};
    sw_status status = decode_directory(chunk, &section, loaded, error);
    sw_section_free(&section);
    if (status == SW_OK)
        *directory = (sw_cached_directory *)sw_cache_keep(chunk->cache, &chunk->cached_directory, &loaded->cached);
    else
        destroy_directory(&loaded->cached);
    return status;
}

static void destroy_symbols(sw_cached *cached)
{
    sw_decoded_symbols_free(&((sw_cached_symbols *)cached)->decoded);
    sw_free(cached);
}

static sw_status decode_symbols(const sw_chunk *chunk, sw_symbols_scope scope, sw_section *section,
                                sw_cached_symbols *loaded, sw_error *error)
{
    SW_TRY(sw_chunk_read_section(chunk, &chunk->footer.code, section, error));
    SW_TRY(sw_symbols_decode_code(section, &loaded->decoded, error));
    if (scope == SW_SYMBOLS_ALL) {
        SW_TRY(sw_chunk_read_section(chunk, &chunk->footer.rest, section, error));
        SW_TRY(sw_symbols_decode_rest(section, &loaded->decoded, error));
        if ((int64_t)loaded->decoded.symbols.attributes.count != chunk->footer.facts.attribute_count)
            return SW_FAIL(error, SW_ERR_CORRUPT, "its attributes do not match its footer");
    }
    loaded->cached =
        (sw_cached){.bytes = sizeof *loaded + sw_decoded_symbols_bytes(&loaded->decoded), .destroy = destroy_symbols};
    return SW_OK;
}

sw_status sw_chunk_load_symbols(sw_chunk *chunk, sw_symbols_scope scope, sw_cached_symbols **symbols, sw_error *error)
{
    *symbols = (sw_cached_symbols *)sw_cache_find(chunk->cache, &chunk->cached_symbols[SW_SYMBOLS_ALL]);
    if (!*symbols && scope == SW_SYMBOLS_CODE)
        *symbols = (sw_cached_symbols *)sw_cache_find(chunk->cache, &chunk->cached_symbols[SW_SYMBOLS_CODE]);
    if (*symbols)
        return SW_OK;
    sw_cached_symbols *loaded = sw_alloc(1, sizeof *loaded);
    if (!loaded)
        return SW_FAIL_MEMORY(error);
    sw_section section = {0};
    sw_status status = decode_symbols(chunk, scope, &section, loaded, error);
    sw_section_free(&section);
    if (status == SW_OK)
        *symbols = (sw_cached_symbols *)sw_cache_keep(chunk->cache, &chunk->cached_symbols[scope], &loaded->cached);
    else
        destroy_symbols(&loaded->cached);
    return status;
}

static void destroy_paths(sw_cached *cached)
{
    sw_chunk_paths_free(&((sw_cached_paths *)cached)->made);
    sw_free(cached);
}

sw_status sw_chunk_load_paths(sw_chunk *chunk, sw_cached_paths **paths, sw_error *error)
{
    *paths = (sw_cached_paths *)sw_cache_find(chunk->cache, &chunk->cached_paths);
    if (*paths)
        return SW_OK;
    sw_cached_symbols *symbols = NULL;
    SW_TRY(sw_chunk_load_symbols(chunk, SW_SYMBOLS_CODE, &symbols, error));
    sw_cached_paths *loaded = sw_alloc(1, sizeof *loaded);
    if (loaded && sw_chunk_paths_make(&symbols->decoded, &loaded->made)) {
        loaded->cached =
            (sw_cached){.bytes = sizeof *loaded + sw_chunk_paths_bytes(&loaded->made), .destroy = destroy_paths};
        *paths = (sw_cached_paths *)sw_cache_keep(chunk->cache, &chunk->cached_paths, &loaded->cached);
    } else if (loaded) {
        destroy_paths(&loaded->cached);
    }
    sw_cache_release_spent(chunk->cache, &symbols->cached);
    return *paths ? SW_OK : SW_FAIL_MEMORY(error);
}
