#include "store/segment_source.h"

#include "store/chunk/reader.h"
#include "store/chunk/table_codec.h"
#include "store/head/deferred.h"

#define MANY_CELLS ((size_t)1 << 20)

/* A head's block, laid out as a chunk's is. */
typedef struct {
    sw_upload uploads[SW_HEAD_BLOCK_UPLOADS];
    int64_t totals[SW_SAMPLE_TYPES_MAX][SW_HEAD_BLOCK_UPLOADS];
    size_t first; /* its first upload's position in the head */
} head_block;

/* What reading needs. A snapshot may hold thousands of segments, of which a query loads few. */
typedef struct {
    sw_chunk_reader *reader;
    head_block *head_block;
    sw_block block;
    sw_decoded_table tables[SW_TABLES];
} loaded_parts;

struct sw_segment {
    sw_chunk *chunk; /* NULL for a head */
    sw_head_view view;
    sw_deferred_content *content; /* of a deferred head, once it has been read */
    bool keeps_content;           /* when it is unloaded */
    const sw_number_set *deleted;
    loaded_parts *loaded;
    bool borrows_view;
};

sw_segment *sw_segment_of_chunk(sw_chunk *chunk, const sw_number_set *deleted)
{
    sw_segment *segment = sw_alloc(1, sizeof *segment);
    if (segment) {
        atomic_fetch_add(&chunk->users, 1);
        *segment = (sw_segment){.chunk = chunk, .deleted = deleted};
    }
    return segment;
}

sw_segment *sw_segment_of_head(sw_head *head, const sw_number_set *deleted)
{
    sw_segment *segment = sw_alloc(1, sizeof *segment);
    if (segment && !sw_head_take_view(head, &segment->view)) {
        sw_segment_destroy(segment);
        return NULL;
    }
    if (segment)
        segment->deleted = deleted;
    return segment;
}

static void drop_content(sw_segment *segment)
{
    if (segment->content)
        sw_deferred_content_free(segment->content);
    sw_free(segment->content);
    segment->content = NULL;
}

static sw_status load_content(sw_segment *segment, sw_error *error)
{
    if (segment->content || !segment->view.head->is_deferred)
        return SW_OK;
    if (!(segment->content = sw_alloc(1, sizeof *segment->content)))
        return SW_FAIL_MEMORY(error);
    sw_status status = sw_deferred_read(&segment->view, segment->keeps_content, segment->content, error);
    if (status != SW_OK)
        drop_content(segment);
    return status;
}

sw_status sw_segment_prepare_sealing(sw_segment *segment, sw_error *error)
{
    segment->keeps_content = true;
    return load_content(segment, error);
}

void sw_segment_unload(sw_segment *segment)
{
    if (!segment->keeps_content)
        drop_content(segment);
    if (!segment->loaded)
        return;
    sw_chunk_reader_destroy(segment->loaded->reader);
    sw_free(segment->loaded->head_block);
    for (size_t table = 0; table < SW_TABLES; table++)
        sw_decoded_table_free(&segment->loaded->tables[table]);
    sw_free(segment->loaded);
    segment->loaded = NULL;
}

void sw_segment_destroy(sw_segment *segment)
{
    drop_content(segment);
    sw_segment_unload(segment);
    if (segment->chunk)
        sw_chunk_release(segment->chunk);
    if (!segment->borrows_view)
        sw_head_view_release(&segment->view);
    sw_free(segment);
}

sw_segment *sw_segment_duplicate(const sw_segment *original)
{
    if (original->chunk)
        return sw_segment_of_chunk(original->chunk, original->deleted);
    sw_segment *segment = sw_alloc(1, sizeof *segment);
    if (segment)
        *segment = (sw_segment){.view = original->view, .deleted = original->deleted, .borrows_view = true};
    return segment;
}

static sw_status load(sw_segment *segment, sw_error *error)
{
    if (segment->loaded)
        return SW_OK;
    loaded_parts *loaded = segment->loaded = sw_alloc(1, sizeof *loaded);
    if (loaded && segment->chunk)
        loaded->reader = sw_chunk_reader_create(segment->chunk);
    else if (loaded)
        loaded->head_block = sw_resize(NULL, 1, sizeof *loaded->head_block);
    if (loaded && (loaded->reader || loaded->head_block))
        return SW_OK;
    sw_segment_unload(segment);
    return SW_FAIL_MEMORY(error);
}

const char *sw_segment_name(const sw_segment *segment)
{
    return segment->chunk ? segment->chunk->name : "head";
}

const sw_summary *sw_segment_summary(const sw_segment *segment)
{
    return segment->chunk ? &segment->chunk->footer.facts.summary : &segment->view.summary;
}

bool sw_segment_has_deleted(const sw_segment *segment, int64_t first_number, int64_t last_number)
{
    return sw_number_set_overlaps(segment->deleted, first_number, last_number);
}

bool sw_segment_is_deferred(const sw_segment *segment)
{
    return !segment->chunk && segment->view.head->is_deferred;
}

bool sw_segment_is_deleted(const sw_segment *segment, int64_t number)
{
    return sw_segment_has_deleted(segment, number, number);
}

sw_status sw_segment_directory(sw_segment *segment, const sw_directory **directory, sw_error *error)
{
    *directory = &segment->view.directory;
    if (!segment->chunk)
        return SW_OK;
    SW_TRY(load(segment, error));
    return sw_chunk_reader_directory(segment->loaded->reader, directory, error);
}

sw_status sw_segment_symbols(sw_segment *segment, sw_symbols_scope scope, const sw_symbols **symbols, sw_error *error)
{
    if (!segment->chunk) {
        SW_TRY(load_content(segment, error));
        *symbols = segment->content ? &segment->content->interner.symbols : &segment->view.symbols;
        return SW_OK;
    }
    SW_TRY(load(segment, error));
    return sw_chunk_reader_symbols(segment->loaded->reader, scope, symbols, error);
}

sw_status sw_segment_use_paths(sw_segment *segment, const sw_call_paths **paths, sw_error *error)
{
    *paths = NULL;
    if (!segment->chunk)
        return SW_OK;
    SW_TRY(load(segment, error));
    return sw_chunk_reader_use_paths(segment->loaded->reader, paths, error);
}

sw_status sw_segment_omit_details(sw_segment *segment, sw_error *error)
{
    if (!segment->chunk)
        return SW_OK;
    SW_TRY(load(segment, error));
    sw_chunk_reader_omit_details(segment->loaded->reader);
    return SW_OK;
}

sw_status sw_segment_add_totals(sw_segment *segment, size_t type, sw_error *error)
{
    return segment->chunk ? sw_chunk_reader_add_totals(segment->loaded->reader, type, &segment->loaded->block, error)
                          : SW_OK;
}

static void open_head_block(const sw_segment *segment, size_t index, head_block *copy, sw_block *block)
{
    const sw_head_view *view = &segment->view;
    copy->first = index * SW_HEAD_BLOCK_UPLOADS;
    *block = (sw_block){.count = (size_t)view->directory.blocks[index].upload_count, .uploads = copy->uploads};
    for (size_t i = 0; i < block->count; i++) {
        const sw_head_upload *upload = view->uploads[copy->first + i];
        copy->uploads[i] = upload->header;
        for (size_t type = 0; type < SW_SAMPLE_TYPES_MAX; type++)
            copy->totals[type][i] = type < upload->total_count ? upload->totals[type] : SW_ABSENT;
        for (size_t type = 0; type < upload->total_count; type++)
            block->totals[type] = copy->totals[type];
        if (segment->content && !segment->content->tables[copy->first + i].data) {
            copy->uploads[i].tables = 0;
            copy->uploads[i].losses.left_out_uploads = 1;
            for (size_t type = 0; type < upload->total_count; type++)
                copy->totals[type][i] = 0;
        }
    }
}

sw_status sw_segment_open_block(sw_segment *segment, size_t index, const sw_block **block, sw_error *error)
{
    SW_TRY(load(segment, error));
    loaded_parts *loaded = segment->loaded;
    *block = &loaded->block;
    if (segment->chunk)
        return sw_chunk_reader_open_block(loaded->reader, index, &loaded->block, error);
    open_head_block(segment, index, loaded->head_block, &loaded->block);
    return SW_OK;
}

sw_status sw_segment_open_kept_block(sw_segment *segment, size_t index, const sw_block **block, size_t *bytes,
                                     sw_error *error)
{
    if (!segment->chunk)
        return sw_segment_open_block(segment, index, block, error);
    SW_TRY(load(segment, error));
    *block = &segment->loaded->block;
    return sw_chunk_reader_open_kept_block(segment->loaded->reader, index, &segment->loaded->block, bytes, error);
}

sw_status sw_segment_packed(sw_segment *segment, size_t position, sw_table_id table, sw_slice *packed, sw_error *error)
{
    *packed = (sw_slice){0};
    if (segment->chunk)
        return SW_OK;
    SW_TRY(load_content(segment, error));
    position += segment->loaded->head_block->first;
    const sw_head_upload *upload = segment->view.uploads[position];
    sw_cursor in = sw_cursor_over(segment->content ? segment->content->tables[position] : upload->tables);
    for (int before = __builtin_popcount((uint32_t)upload->header.tables & (SW_BIT(table) - 1)); before > 0; before--) {
        sw_table_shape passed;
        sw_table_skip(&in, &passed);
    }
    *packed = sw_cursor_bytes(&in, sw_cursor_left(&in));
    return SW_OK;
}

sw_status sw_segment_read(sw_segment *segment, size_t position, sw_table_id table, uint32_t columns,
                          const sw_table **rows, sw_error *error)
{
    loaded_parts *loaded = segment->loaded;
    sw_decoded_table *out = &loaded->tables[table];
    *rows = &out->table;
    if (!(loaded->block.uploads[position].tables & SW_BIT(table))) {
        out->table = (sw_table){0};
        return SW_OK;
    }
    if (segment->chunk)
        return sw_chunk_reader_read(loaded->reader, position, table, columns, out, error);
    sw_slice packed;
    SW_TRY(sw_segment_packed(segment, position, table, &packed, error));
    sw_cursor in = sw_cursor_over(packed);
    return sw_table_unpack(&in, columns, out, error);
}

void sw_segment_drop_large_rows(sw_segment *segment, sw_table_id table)
{
    if (segment->loaded->tables[table].cells.capacity > MANY_CELLS)
        sw_decoded_table_free(&segment->loaded->tables[table]);
}

sw_status sw_segment_read_rollup(sw_segment *segment, size_t rollup, size_t part, sw_rollup_half half, uint32_t columns,
                                 const sw_table **rows, sw_error *error)
{
    SW_TRY(load(segment, error));
    sw_decoded_table *out = &segment->loaded->tables[SW_TABLE_SAMPLES];
    *rows = &out->table;
    return sw_chunk_reader_read_rollup(segment->loaded->reader, rollup, part, half, columns, out, error);
}
