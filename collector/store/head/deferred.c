#include "store/head/deferred.h"

#include <inttypes.h>

#include "base/log.h"
#include "model/bulk_import.h"
#include "store/head/journal_record.h"
#include "store/head/symbol_list.h"

sw_status sw_deferred_intern(sw_head *head, const sw_recording *recording, sw_upload *header, sw_error *error)
{
    const sw_symbols *symbols = &recording->interner.symbols;
    sw_importer importer;
    if (sw_head_begin_import(head, symbols, &importer)) {
        header->attributes = sw_import(&importer, SW_SYMBOL_ATTRIBUTE, recording->attributes);
        /* An attribute that nothing refers to has each key listed, here and after a replay. */
        for (size_t id = 1; id < symbols->attributes.count; id++) {
            sw_id key = sw_import(&importer, SW_SYMBOL_STRING, symbols->attributes.items[id].key);
            sw_intern_attribute(&head->interner, (sw_attribute){.key = key, .kind = SW_ATTRIBUTE_FLAG});
        }
    }
    return sw_head_end_import(head, &importer, error);
}

static sw_deferred_body *body_of(sw_head_upload *upload)
{
    return (sw_deferred_body *)(upload->totals + upload->total_count);
}

void sw_deferred_locate(sw_head_upload *upload, sw_journal_place record)
{
    sw_deferred_body *body = body_of(upload);
    body->place = (sw_journal_place){.file = record.file, .offset = record.offset + body->place.offset};
}

/* Placeholders for what damage took are all alike, and must still have an id each. False when memory runs out. */
static bool copy_symbols(const sw_symbols *from, sw_interner *to)
{
    bool fits = sw_interner_init(to);
    for (size_t id = 1; fits && id < from->strings.count; id++) {
        sw_id found = sw_intern_string(to, from->strings.items[id]);
        sw_slice text = to->symbols.strings.items[found];
        fits = found == id || SW_VEC_PUSH(&to->symbols.strings, text);
    }
    for (size_t id = 1; fits && id < from->attributes.count; id++) {
        sw_attribute attribute = from->attributes.items[id];
        fits = sw_intern_attribute(to, attribute) == id || SW_VEC_PUSH(&to->symbols.attributes, attribute);
    }
    return fits && !to->failed;
}

/* Memory that one body after another uses. */
typedef struct {
    sw_buffer bytes;
    sw_interner own; /* the upload's symbols */
    sw_decoded_table decoded[SW_TABLES];
} body_reader;

static sw_status decode_body(body_reader *reader, const sw_head *head, sw_head_upload *upload, sw_error *error)
{
    const sw_deferred_body *body = body_of(upload);
    SW_TRY(sw_journal_read(head->journal, body->place, body->size, &reader->bytes, error));
    if (sw_checksum(sw_buffer_slice(&reader->bytes)) != body->checksum)
        return SW_FAIL(error, SW_ERR_CORRUPT, "its checksum does not match");
    sw_interner_clear(&reader->own);
    sw_cursor in = sw_cursor_over(sw_buffer_slice(&reader->bytes));
    SW_TRY(sw_symbol_list_read(&in, &reader->own, 0, error));
    return sw_record_read_tables(in, (uint32_t)upload->header.tables, &reader->own.symbols, reader->decoded, error);
}

/* The tables, packed with the content's ids. `data` is NULL when memory runs out. */
static sw_slice intern_body(body_reader *reader, uint32_t present, sw_deferred_content *content)
{
    sw_table tables[SW_TABLES] = {0};
    for (uint32_t left = present; left;) {
        size_t id = sw_take_bit(&left);
        tables[id] = reader->decoded[id].table;
    }
    sw_importer importer;
    bool ready = sw_importer_init(&importer, &reader->own.symbols, &content->interner);
    if (ready)
        sw_import_tables(&importer, tables);
    sw_importer_free(&importer);
    sw_buffer *packed = &reader->bytes;
    sw_buffer_clear(packed);
    for (uint32_t left = present; left;) {
        sw_table_id id = (sw_table_id)sw_take_bit(&left);
        sw_table_pack(&tables[id], id, packed);
    }
    if (!ready || content->interner.failed || packed->failed)
        return (sw_slice){0};
    return sw_arena_copy(&content->memory, sw_buffer_slice(packed));
}

static sw_status read_bodies(body_reader *reader, const sw_head_view *view, bool salvage, sw_deferred_content *content,
                             sw_error *error)
{
    size_t count = (size_t)view->summary.upload_count;
    content->tables = sw_arena_alloc(&content->memory, count, sizeof *content->tables);
    if (!content->tables || !sw_interner_init(&reader->own) || !copy_symbols(&view->symbols, &content->interner) ||
        sw_intern_code_frame(&content->interner, (sw_code_frame){.flags = SW_CODE_FRAME_CUT}) != SW_HEAD_CUT_MARK)
        return SW_FAIL_MEMORY(error);
    for (size_t i = 0; i < count; i++) {
        sw_head_upload *upload = view->uploads[i];
        sw_status status = decode_body(reader, view->head, upload, error);
        if (status != SW_OK)
            sw_error_locate(error, "the record at byte %" PRIu64 " of journal file %" PRIu64,
                            body_of(upload)->place.offset, body_of(upload)->place.file);
        if (status == SW_ERR_CORRUPT && salvage) {
            static sw_log_limit limit;
            sw_log_limited(&limit, SW_LOG_ERROR, "stored data is damaged: %s", error->detail);
            continue;
        }
        SW_TRY(status);
        if (!(content->tables[i] = intern_body(reader, (uint32_t)upload->header.tables, content)).data)
            return SW_FAIL_MEMORY(error);
    }
    return SW_OK;
}

sw_status sw_deferred_read(const sw_head_view *view, bool salvage, sw_deferred_content *content, sw_error *error)
{
    body_reader reader = {0};
    sw_status status = read_bodies(&reader, view, salvage, content, error);
    sw_interner_drop_indexes(&content->interner);
    view->head->bodies_read += (size_t)view->summary.upload_count;
    sw_buffer_free(&reader.bytes);
    sw_interner_free(&reader.own);
    for (size_t id = 0; id < SW_TABLES; id++)
        sw_decoded_table_free(&reader.decoded[id]);
    return status;
}

void sw_deferred_content_free(sw_deferred_content *content)
{
    sw_interner_free(&content->interner);
    sw_arena_free(&content->memory);
    *content = (sw_deferred_content){0};
}
