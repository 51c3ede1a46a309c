#include "store/chunk/writer.h"

#include "store/chunk/rollup_builder.h"
#include "store/chunk/rollup_codec.h"
#include "store/chunk/symbol_codec.h"
#include "store/chunk/table_section.h"
#include "store/header_codec.h"

/* A block ends here or at SW_BLOCK_UPLOADS_MAX. It is what a query must inflate to read one upload. */
#define BLOCK_ROWS_MAX ((size_t)1 << 17)

typedef struct {
    sw_chunk_sources *sources;
    sw_chunk_footer *footer;
    sw_chunk_store *objects;
    sw_object_writer *object;
    uint64_t size;
    sw_section_writer section;
    sw_chunk_plan plan;
    sw_rollup_builder *rollup_builder;

    /* The table being carried over. */
    SW_VEC(int64_t) cells;
    SW_VEC(uint64_t) sort_keys;

    /* The block being filled. */
    sw_summary summary;
    size_t rows;
    sw_upload uploads[SW_BLOCK_UPLOADS_MAX];
    sw_table totals;
    sw_table_streams streams[SW_TABLES];

    SW_VEC(sw_summary) blocks;
    SW_VEC(sw_block_places) block_places;
} writer;

static sw_status write_bytes(writer *out, sw_buffer *bytes, sw_error *error)
{
    if (bytes->failed)
        return SW_FAIL_MEMORY(error);
    SW_TRY(out->objects->append(out->object, sw_buffer_slice(bytes), error));
    out->size += bytes->size;
    sw_buffer_clear(bytes);
    return SW_OK;
}

static sw_status end_section(writer *out, sw_section_place *place, sw_error *error)
{
    sw_slice bytes = sw_buffer_slice(&out->section.bytes);
    *place = (sw_section_place){.offset = out->size, .size = bytes.size, .checksum = sw_checksum(bytes)};
    return write_bytes(out, &out->section.bytes, error);
}

static sw_status end_block(writer *out, sw_error *error)
{
    if (out->summary.upload_count == 0)
        return SW_OK;
    sw_block_places places = {0};
    sw_buffer packed = {0};
    sw_headers_pack(out->uploads, (size_t)out->summary.upload_count, (uint32_t)~SW_HEADER_IDENTITY_FIELDS, &packed);
    sw_section_add(&out->section, SW_STREAM_HEADERS, &packed, SW_EFFORT_QUICK);
    packed.size = 0;
    sw_table_pack(&out->totals, SW_TABLE_SAMPLES, &packed);
    sw_section_add(&out->section, SW_STREAM_TOTALS, &packed, SW_EFFORT_QUICK);
    packed.size = 0;
    sw_headers_pack(out->uploads, (size_t)out->summary.upload_count, SW_HEADER_IDENTITY_FIELDS, &packed);
    sw_section_add(&out->section, SW_STREAM_IDENTITIES, &packed, SW_EFFORT_QUICK);
    sw_buffer_free(&packed);
    SW_TRY(end_section(out, &places.headers, error));

    for (uint32_t left = (uint32_t)out->summary.tables; left;) {
        size_t table = sw_take_bit(&left);
        sw_table_section_add(&out->section, 0, &out->streams[table], SW_EFFORT_QUICK);
        SW_TRY(end_section(out, &places.tables[table], error));
    }
    if (!SW_VEC_PUSH(&out->blocks, out->summary) || !SW_VEC_PUSH(&out->block_places, places))
        return SW_FAIL_MEMORY(error);
    out->summary = (sw_summary){0};
    out->rows = 0;
    sw_table_free(&out->totals);
    return SW_OK;
}

/* The rows in order of their stacks' handles, each in the low half of a key. A radix sort: this runs for every
 * upload, and there are only a few hundred rows in most. NULL when memory runs out. */
static const uint64_t *sort_by_stack(writer *out, const int64_t *stacks, const sw_id *handles, size_t rows)
{
    if (!SW_VEC_RESERVE(&out->sort_keys, 2 * rows))
        return NULL;
    uint64_t *keys = out->sort_keys.items;
    uint64_t *spare = keys + rows;
    for (size_t row = 0; row < rows; row++)
        keys[row] = (uint64_t)handles[stacks[row]] << 32 | row;

    for (unsigned shift = 32; shift < 64 && (out->plan.stack_handle_count - 1) >> (shift - 32); shift += 8) {
        uint32_t starts[257] = {0};
        for (size_t row = 0; row < rows; row++)
            starts[(keys[row] >> shift & 0xFF) + 1]++;
        for (size_t digit = 1; digit < 256; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t row = 0; row < rows; row++)
            spare[starts[keys[row] >> shift & 0xFF]++] = keys[row];
        uint64_t *sorted = spare;
        spare = keys;
        keys = sorted;
    }
    return keys;
}

static void copy_column(const int64_t *source, const uint64_t *order, const sw_id *handles, size_t rows, int64_t *cells)
{
    if (order) {
        for (size_t row = 0; row < rows; row++)
            cells[row] = source[(uint32_t)order[row]];
        source = cells;
    }
    for (size_t row = 0; handles && row < rows; row++)
        cells[row] = handles[source[row]];
}

/* The table as the chunk stores it: with handles for ids, and untimed samples in order. False when memory runs out. */
static bool carry_over(writer *out, sw_table_id id, const sw_table *source, sw_table *table)
{
    const sw_segment_map *map = &out->plan.maps.items[out->sources->current];
    const uint64_t *order = NULL;
    if (id == SW_TABLE_SAMPLES && !source->columns[SW_TIME] && source->columns[SW_SAMPLE_STACK]) {
        order = sort_by_stack(out, source->columns[SW_SAMPLE_STACK], map->handles[SW_SYMBOL_STACK].items, source->rows);
        if (!order)
            return false;
    }
    *table = *source;
    uint32_t changed = 0;
    for (size_t column = 0; column < SW_COLUMNS_MAX; column++) {
        if (source->columns[column] && (order || sw_column_describe(id, column)->kind == SW_COLUMN_SYMBOL))
            changed |= SW_BIT(column);
    }
    if (!SW_VEC_RESERVE(&out->cells, source->rows * (size_t)__builtin_popcount(changed)))
        return false;
    for (int64_t *cells = out->cells.items; changed; cells += source->rows) {
        size_t column = sw_take_bit(&changed);
        const sw_column_info *info = sw_column_describe(id, column);
        const sw_id *handles = info->kind == SW_COLUMN_SYMBOL ? map->handles[info->target].items : NULL;
        copy_column(source->columns[column], order, handles, source->rows, cells);
        table->columns[column] = cells;
    }
    return true;
}

/* A head's tables are encoded already, so only the columns that get handles are encoded again. Samples are read whole,
 * to be sorted and rolled up. */
static sw_status write_table(writer *out, sw_segment *segment, size_t position, sw_table_id id, sw_table *table,
                             sw_error *error)
{
    sw_slice packed = {0};
    sw_table_shape shape;
    sw_table_places places;
    uint32_t columns = SW_ALL_BITS;
    if (id != SW_TABLE_SAMPLES)
        SW_TRY(sw_segment_packed(segment, position, id, &packed, error));
    if (packed.size) {
        sw_cursor in = sw_cursor_over(packed);
        SW_TRY(sw_table_locate(&in, &shape, &places, error));
        columns = sw_table_shape_affected(&shape, out->plan.symbol_columns[id]);
    }
    const sw_table *source = NULL;
    SW_TRY(sw_segment_read(segment, position, id, columns, &source, error));
    if (!carry_over(out, id, source, table))
        return SW_FAIL_MEMORY(error);
    if (packed.size)
        sw_table_recode(&shape, &places, columns, table, id, &out->streams[id]);
    else
        sw_table_encode(table, id, &out->streams[id]);
    return SW_OK;
}

static sw_status write_upload(void *context, sw_segment *segment, const sw_block *block, size_t position,
                              sw_error *error)
{
    writer *out = context;
    const sw_segment_map *map = &out->plan.maps.items[out->sources->current];
    sw_upload upload = block->uploads[position];
    upload.series = map->series.items[upload.series];
    upload.layout = map->layouts.items[upload.layout];
    upload.attributes = map->attribute_ids.items[upload.attributes];

    sw_row totals = sw_row_blank(SW_TABLE_SAMPLES);
    for (size_t type = 0; type < SW_SAMPLE_TYPES_MAX; type++)
        totals.cells[SW_SAMPLE_VALUES + type] = block->totals[type] ? block->totals[type][position] : SW_ABSENT;
    if (!sw_table_append(&out->totals, &totals))
        return SW_FAIL_MEMORY(error);

    if (!(upload.tables & SW_BIT(SW_TABLE_SAMPLES)))
        SW_TRY(sw_rollup_builder_add(out->rollup_builder, &upload, &(const sw_table){0}, error));
    for (uint32_t left = (uint32_t)upload.tables; left;) {
        sw_table_id id = (sw_table_id)sw_take_bit(&left);
        sw_table table;
        SW_TRY(write_table(out, segment, position, id, &table, error));
        if (id == SW_TABLE_SAMPLES)
            SW_TRY(sw_rollup_builder_add(out->rollup_builder, &upload, &table, error));
        out->rows += table.rows;
        out->footer->facts.row_count += (int64_t)table.rows;
        sw_segment_drop_large_rows(segment, id);
    }

    out->uploads[out->summary.upload_count] = upload;
    sw_summary_add(&out->summary, &upload);
    sw_summary_add(&out->footer->facts.summary, &upload);
    return out->summary.upload_count == SW_BLOCK_UPLOADS_MAX || out->rows >= BLOCK_ROWS_MAX ? end_block(out, error)
                                                                                            : SW_OK;
}

static sw_status write_symbols(writer *out, sw_error *error)
{
    const sw_ordered_symbols *ordered = &out->plan.ordered;
    out->footer->facts.symbol_bytes = (int64_t)sw_interner_bytes(&out->plan.merged);
    out->footer->facts.attribute_count = (int64_t)ordered->symbols.attributes.count;
    sw_symbols_encode_code(ordered, &out->section);
    SW_TRY(end_section(out, &out->footer->code, error));
    sw_symbols_encode_rest(ordered, &out->section);
    SW_TRY(end_section(out, &out->footer->rest, error));
    sw_chunk_plan_drop_symbols(&out->plan);
    return SW_OK;
}

static sw_status write_rollup(void *context, sw_table_streams *streams, sw_section_place *place, sw_error *error)
{
    writer *out = context;
    sw_table_section_add(&out->section, 0, streams, SW_EFFORT_QUICK);
    return end_section(out, place, error);
}

static sw_status write_blocks(writer *out, sw_error *error)
{
    sw_chunk_sources *sources = out->sources;
    out->rollup_builder = sw_rollup_builder_create(&out->plan, write_rollup, out);
    if (!out->rollup_builder)
        return SW_FAIL_MEMORY(error);
    for (sources->current = 0; sources->current < sources->segment_count; sources->current++) {
        SW_TRY(sw_chunk_sources_visit(sources, write_upload, out, error));
        sw_segment_unload(sources->segments[sources->current]);
    }
    return end_block(out, error);
}

static sw_status write_directory(writer *out, sw_error *error)
{
    const sw_chunk_plan *plan = &out->plan;
    sw_chunk_directory directory = {.listing = {.series_count = plan->series.keys.count,
                                                .series = plan->series.keys.items,
                                                .layout_count = plan->layouts.count,
                                                .layouts = plan->layouts.items,
                                                .attribute_key_count = plan->attribute_keys.keys.count,
                                                .attribute_keys = plan->attribute_keys.keys.items,
                                                .block_count = out->blocks.count,
                                                .blocks = out->blocks.items},
                                    .block_places = out->block_places.items};
    sw_rollup_builder_list(out->rollup_builder, &directory);
    sw_buffer bytes = {0};
    sw_chunk_directory_write(&directory, &bytes);
    sw_section_add(&out->section, SW_STREAM_LISTS, &bytes, SW_EFFORT_THOROUGH);
    bytes.size = 0;
    sw_rollups_write(&directory, &bytes);
    sw_section_add(&out->section, SW_STREAM_ROLLUPS, &bytes, SW_EFFORT_QUICK);
    sw_buffer_free(&bytes);
    return end_section(out, &out->footer->directory, error);
}

static sw_status write_chunk(writer *out, const char *key, sw_error *error)
{
    SW_TRY(sw_chunk_plan_make(out->sources, &out->plan, error));
    SW_TRY(out->objects->begin(out->objects, key, &out->object, error));
    sw_buffer_put(&out->section.bytes, sw_text(SW_CHUNK_MAGIC));
    SW_TRY(write_bytes(out, &out->section.bytes, error));
    SW_TRY(write_symbols(out, error));
    SW_TRY(write_blocks(out, error));
    SW_TRY(write_directory(out, error));
    sw_chunk_footer_write(out->footer, &out->section.bytes);
    return write_bytes(out, &out->section.bytes, error);
}

sw_status sw_chunk_write(sw_chunk_sources *sources, sw_chunk_footer *footer, sw_chunk_store *objects, const char *key,
                         sw_error *error)
{
    writer *out = sw_alloc(1, sizeof *out);
    if (!out)
        return SW_FAIL_MEMORY(error);
    out->sources = sources;
    out->footer = footer;
    out->objects = objects;
    sw_status status = write_chunk(out, key, error);
    if (status == SW_OK)
        status = objects->commit(out->object, error);
    else if (out->object)
        objects->abandon(out->object);

    sw_section_writer_free(&out->section);
    sw_rollup_builder_destroy(out->rollup_builder);
    sw_chunk_plan_free(&out->plan);
    SW_VEC_FREE(&out->cells);
    SW_VEC_FREE(&out->sort_keys);
    sw_table_free(&out->totals);
    for (size_t table = 0; table < SW_TABLES; table++)
        sw_table_streams_free(&out->streams[table]);
    SW_VEC_FREE(&out->blocks);
    SW_VEC_FREE(&out->block_places);
    sw_free(out);
    return status;
}
