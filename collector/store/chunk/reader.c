#include "store/chunk/reader.h"

#include "model/validate.h"
#include "store/chunk/rollup_codec.h"
#include "store/chunk/table_section.h"
#include "store/header_codec.h"

/* One table section, and how far it has been walked. */
typedef struct {
    const sw_section_place *place; /* what is loaded; NULL if nothing is */
    sw_section section;
    sw_table_walk walk;
    size_t passed; /* how many uploads or halves lie up to and including the walk's current one */
} table_reader;

enum {
    ROLLUP_READER = SW_TABLES
};

/* Its totals follow its headers. */
typedef struct {
    sw_cached cached;
    sw_block block;
    sw_upload uploads[];
} kept_block;

struct sw_chunk_reader {
    sw_chunk *chunk;
    sw_cached_directory *directory;
    sw_cached_symbols *symbols[2]; /* by scope */
    sw_cached_paths *paths;

    const sw_block_places *block_places;
    const sw_upload *uploads; /* of the open block: in `kept` if that is set, and otherwise in `decoded` */
    kept_block *kept;
    SW_VEC(sw_upload) decoded;
    uint32_t omitted_fields;
    uint32_t omitted_totals; /* by column */
    sw_section headers_section;
    sw_decoded_table headers;
    sw_decoded_table totals;
    table_reader *tables[ROLLUP_READER + 1];
};

sw_chunk_reader *sw_chunk_reader_create(sw_chunk *chunk)
{
    sw_chunk_reader *reader = sw_alloc(1, sizeof *reader);
    if (reader)
        reader->chunk = chunk;
    return reader;
}

void sw_chunk_reader_destroy(sw_chunk_reader *reader)
{
    if (!reader)
        return;
    sw_cache_release(reader->chunk->cache, (sw_cached *)reader->directory);
    sw_cache_release(reader->chunk->cache, (sw_cached *)reader->paths);
    for (size_t scope = 0; scope < SW_COUNT(reader->symbols); scope++)
        sw_cache_release(reader->chunk->cache, (sw_cached *)reader->symbols[scope]);
    for (size_t i = 0; i <= ROLLUP_READER; i++) {
        if (reader->tables[i])
            sw_section_free(&reader->tables[i]->section);
        sw_free(reader->tables[i]);
    }
    sw_cache_release(reader->chunk->cache, (sw_cached *)reader->kept);
    SW_VEC_FREE(&reader->decoded);
    sw_section_free(&reader->headers_section);
    sw_decoded_table_free(&reader->headers);
    sw_decoded_table_free(&reader->totals);
    sw_free(reader);
}

sw_status sw_chunk_reader_directory(sw_chunk_reader *reader, const sw_directory **directory, sw_error *error)
{
    if (!reader->directory)
        SW_TRY(sw_chunk_load_directory(reader->chunk, &reader->directory, error));
    *directory = &reader->directory->directory.listing;
    return SW_OK;
}

static sw_status load_symbols(sw_chunk_reader *reader, sw_symbols_scope scope, const sw_decoded_symbols **decoded,
                              sw_error *error)
{
    if (reader->symbols[SW_SYMBOLS_ALL])
        scope = SW_SYMBOLS_ALL;
    if (!reader->symbols[scope])
        SW_TRY(sw_chunk_load_symbols(reader->chunk, scope, &reader->symbols[scope], error));
    *decoded = &reader->symbols[scope]->decoded;
    return SW_OK;
}

sw_status sw_chunk_reader_symbols(sw_chunk_reader *reader, sw_symbols_scope scope, const sw_symbols **symbols,
                                  sw_error *error)
{
    const sw_decoded_symbols *decoded = NULL;
    SW_TRY(load_symbols(reader, scope, &decoded, error));
    *symbols = &decoded->symbols;
    return SW_OK;
}

sw_status sw_chunk_reader_use_paths(sw_chunk_reader *reader, const sw_call_paths **paths, sw_error *error)
{
    if (!reader->paths)
        SW_TRY(sw_chunk_load_paths(reader->chunk, &reader->paths, error));
    *paths = &reader->paths->made.paths;
    return SW_OK;
}

static bool header_fits(const sw_chunk_reader *reader, const sw_upload *upload)
{
    const sw_directory *listing = &reader->directory->directory.listing;
    return sw_header_is_sane(upload) && (uint64_t)upload->series < listing->series_count &&
           (uint64_t)upload->layout < listing->layout_count && upload->attributes >= 0 &&
           upload->attributes < reader->chunk->footer.facts.attribute_count;
}

void sw_chunk_reader_omit_details(sw_chunk_reader *reader)
{
    if (!reader->omitted_fields)
        reader->omitted_totals = SW_ALL_BITS;
    reader->omitted_fields = SW_HEADER_IDENTITY_FIELDS;
}

static sw_status unpack_totals(sw_chunk_reader *reader, uint32_t columns, sw_block *block, sw_error *error)
{
    memset((void *)block->totals, 0, sizeof block->totals);
    if (!columns)
        return SW_OK;
    sw_slice bytes;
    SW_TRY(sw_section_stream(&reader->headers_section, SW_STREAM_TOTALS, &bytes, error));
    sw_cursor in = sw_cursor_over(bytes);
    SW_TRY(sw_table_unpack(&in, columns, &reader->totals, error));
    if (reader->totals.table.rows != block->count)
        return SW_FAIL(error, SW_ERR_CORRUPT, "the totals of a block do not match its headers");
    for (size_t type = 0; type < SW_SAMPLE_TYPES_MAX; type++)
        block->totals[type] = reader->totals.table.columns[SW_SAMPLE_VALUES + type];
    return SW_OK;
}

sw_status sw_chunk_reader_add_totals(sw_chunk_reader *reader, size_t type, sw_block *block, sw_error *error)
{
    if (reader->kept || !(reader->omitted_totals & SW_BIT(SW_SAMPLE_VALUES + type)))
        return SW_OK;
    reader->omitted_totals &= ~SW_BIT(SW_SAMPLE_VALUES + type);
    return unpack_totals(reader, ~reader->omitted_totals, block, error);
}

static sw_status turn_to_block(sw_chunk_reader *reader, size_t index, sw_error *error)
{
    sw_cache_release(reader->chunk->cache, (sw_cached *)reader->kept);
    reader->kept = NULL;
    const sw_directory *listing = NULL;
    SW_TRY(sw_chunk_reader_directory(reader, &listing, error));
    reader->block_places = &reader->directory->directory.block_places[index];
    return SW_OK;
}

static sw_status unpack_headers(sw_chunk_reader *reader, size_t index, uint32_t omitted_fields, sw_block *block,
                                sw_error *error)
{
    sw_section *section = &reader->headers_section;
    sw_slice packed[SW_HEADER_TABLES_MAX] = {0};
    SW_TRY(sw_chunk_read_section(reader->chunk, &reader->block_places->headers, section, error));
    SW_TRY(sw_section_stream(section, SW_STREAM_HEADERS, &packed[0], error));
    if (!omitted_fields)
        SW_TRY(sw_section_stream(section, SW_STREAM_IDENTITIES, &packed[1], error));

    size_t count = (size_t)reader->directory->directory.listing.blocks[index].upload_count;
    if (count > SW_BLOCK_UPLOADS_MAX)
        return SW_FAIL(error, SW_ERR_CORRUPT, "block %zu has too many uploads", index);
    if (!SW_VEC_EXTEND(&reader->decoded, count))
        return SW_FAIL_MEMORY(error);
    reader->uploads = reader->decoded.items;
    SW_TRY(sw_headers_unpack(packed, ~omitted_fields, count, &reader->headers, reader->decoded.items, error));
    for (size_t i = 0; i < count; i++) {
        if (!header_fits(reader, &reader->uploads[i]))
            return SW_FAIL(error, SW_ERR_CORRUPT, "the headers of block %zu do not decode", index);
    }
    *block = (sw_block){.count = count, .uploads = reader->uploads};
    return SW_OK;
}

sw_status sw_chunk_reader_open_block(sw_chunk_reader *reader, size_t index, sw_block *block, sw_error *error)
{
    SW_TRY(turn_to_block(reader, index, error));
    SW_TRY(unpack_headers(reader, index, reader->omitted_fields, block, error));
    return unpack_totals(reader, ~reader->omitted_totals, block, error);
}

static void destroy_kept(sw_cached *cached)
{
    sw_free(cached);
}

/* NULL when memory runs out. */
static kept_block *copy_block(const sw_block *block)
{
    size_t bytes = sizeof(kept_block) + block->count * sizeof(sw_upload);
    for (size_t type = 0; type < SW_SAMPLE_TYPES_MAX; type++)
        bytes += block->totals[type] ? block->count * sizeof(int64_t) : 0;
    kept_block *copy = sw_resize(NULL, 1, bytes);
    if (!copy)
        return NULL;
    copy->cached = (sw_cached){.bytes = bytes, .destroy = destroy_kept};
    copy->block = (sw_block){.count = block->count, .uploads = copy->uploads};
    for (size_t i = 0; i < block->count; i++)
        copy->uploads[i] = block->uploads[i];
    int64_t *cells = (int64_t *)&copy->uploads[block->count];
    for (size_t type = 0; type < SW_SAMPLE_TYPES_MAX; type++) {
        if (!block->totals[type])
            continue;
        copy->block.totals[type] = memcpy(cells, block->totals[type], block->count * sizeof *cells);
        cells += block->count;
    }
    return copy;
}

sw_status sw_chunk_reader_open_kept_block(sw_chunk_reader *reader, size_t index, sw_block *block, size_t *bytes,
                                          sw_error *error)
{
    SW_TRY(turn_to_block(reader, index, error));
    sw_cached **slot = sw_chunk_block_slot(reader->chunk, reader->directory->directory.listing.block_count, index);
    if (!slot)
        return SW_FAIL_MEMORY(error);
    reader->kept = (kept_block *)sw_cache_find(reader->chunk->cache, slot);
    if (!reader->kept) {
        SW_TRY(unpack_headers(reader, index, SW_HEADER_IDENTITY_FIELDS, block, error));
        SW_TRY(unpack_totals(reader, SW_ALL_BITS, block, error));
        kept_block *made = copy_block(block);
        if (!made)
            return SW_FAIL_MEMORY(error);
        reader->kept = (kept_block *)sw_cache_keep(reader->chunk->cache, slot, &made->cached);
    }
    *block = reader->kept->block;
    reader->uploads = block->uploads;
    *bytes += reader->kept->cached.bytes;
    return SW_OK;
}

/* Loads the section if need be, and makes the walk's current table that of the upload or half at `position`. */
static sw_status walk_to(sw_chunk_reader *reader, size_t which, const sw_section_place *place, size_t position,
                         sw_error *error)
{
    if (!reader->tables[which] && !(reader->tables[which] = sw_alloc(1, sizeof(table_reader))))
        return SW_FAIL_MEMORY(error);
    table_reader *table = reader->tables[which];
    bool loaded = table->place == place;
    table->place = NULL; /* until it is sound again */
    if (!loaded)
        SW_TRY(sw_chunk_read_section(reader->chunk, place, &table->section, error));
    if (!loaded || table->passed > position + 1) {
        SW_TRY(sw_table_walk_start(&table->walk, &table->section, 0, error));
        table->passed = 0;
    }
    for (; table->passed <= position; table->passed++) {
        if (which == ROLLUP_READER || reader->uploads[table->passed].tables & SW_BIT(which))
            SW_TRY(sw_table_walk_next(&table->walk, error));
    }
    table->place = place;
    return SW_OK;
}

/* By handle, what rows are to hold. */
static sw_status load_handles(sw_chunk_reader *reader, sw_symbol_kind kind, const sw_id **ids, size_t *count,
                              sw_error *error)
{
    if (kind == SW_SYMBOL_STACK && reader->paths) {
        *ids = reader->paths->made.numbers;
        *count = reader->paths->made.handle_count;
        return SW_OK;
    }
    const sw_decoded_symbols *decoded = NULL;
    SW_TRY(load_symbols(reader, kind == SW_SYMBOL_STACK ? SW_SYMBOLS_CODE : SW_SYMBOLS_ALL, &decoded, error));
    *ids = decoded->handles[kind].items;
    *count = decoded->handles[kind].count;
    return SW_OK;
}

static sw_status resolve_handles(sw_chunk_reader *reader, sw_symbol_kind kind, int64_t *cells, size_t rows,
                                 sw_error *error)
{
    /* A column of nothing but "none" is common, and is not worth loading symbols for. */
    size_t row = 0;
    while (row < rows && cells[row] == 0)
        row++;
    if (row == rows)
        return SW_OK;

    const sw_id *ids = NULL;
    size_t count = 0;
    SW_TRY(load_handles(reader, kind, &ids, &count, error));
    for (; row < rows; row++) {
        if ((uint64_t)cells[row] >= count)
            return SW_FAIL(error, SW_ERR_CORRUPT, "a row refers to a %s that does not exist",
                           sw_symbol_kind_name(kind));
        cells[row] = ids[cells[row]];
    }
    return SW_OK;
}

/* Turns handles into ids, and checks the other columns. `position` is that of an upload, if rows are referred to. */
static sw_status resolve_table(sw_chunk_reader *reader, size_t position, sw_table_id id, sw_table *table,
                               sw_error *error)
{
    sw_table unchecked = {.rows = table->rows};
    sw_bounds bounds = {0};
    for (size_t column = 0; column < SW_COLUMNS_MAX; column++) {
        if (!table->columns[column])
            continue;
        const sw_column_info *info = sw_column_describe(id, column);
        if (info->kind == SW_COLUMN_SYMBOL) {
            SW_TRY(resolve_handles(reader, info->target, table->columns[column], table->rows, error));
            continue;
        }
        unchecked.columns[column] = table->columns[column];
        if (info->kind == SW_COLUMN_ROW && position != SIZE_MAX &&
            reader->uploads[position].tables & SW_BIT(info->target)) {
            SW_TRY(walk_to(reader, info->target, &reader->block_places->tables[info->target], position, error));
            bounds.rows[info->target] = reader->tables[info->target]->walk.shape.rows;
        }
    }
    return sw_table_validate(&unchecked, id, &bounds, error) == SW_OK ? SW_OK : SW_ERR_CORRUPT;
}

sw_status sw_chunk_reader_read(sw_chunk_reader *reader, size_t position, sw_table_id table, uint32_t columns,
                               sw_decoded_table *out, sw_error *error)
{
    SW_TRY(walk_to(reader, table, &reader->block_places->tables[table], position, error));
    SW_TRY(sw_table_walk_read(&reader->tables[table]->walk, columns, out, error));
    return resolve_table(reader, position, table, &out->table, error);
}

static bool high_half_fits(const sw_table *half, int64_t hold_unit_ns)
{
    bool fits = true;
    for (size_t column = SW_SAMPLE_VALUES; column < SW_COLUMNS_MAX; column++) {
        for (size_t row = 0; half->columns[column] && row < half->rows; row++)
            fits &= sw_rollup_high_fits(half->columns[column][row], hold_unit_ns);
    }
    return fits;
}

sw_status sw_chunk_reader_read_rollup(sw_chunk_reader *reader, size_t rollup, size_t part, sw_rollup_half half,
                                      uint32_t columns, sw_decoded_table *out, sw_error *error)
{
    const sw_directory *listing = NULL;
    SW_TRY(sw_chunk_reader_directory(reader, &listing, error));
    SW_TRY(walk_to(reader, ROLLUP_READER, &reader->directory->directory.rollup_places[rollup],
                   part * SW_ROLLUP_HALVES + half, error));
    SW_TRY(sw_table_walk_read(&reader->tables[ROLLUP_READER]->walk, columns, out, error));
    if (half == SW_ROLLUP_HIGH && !high_half_fits(&out->table, listing->hold_unit_ns))
        return SW_FAIL(error, SW_ERR_CORRUPT, "a rollup's sums are too large");
    return resolve_table(reader, SIZE_MAX, SW_TABLE_SAMPLES, &out->table, error);
}
