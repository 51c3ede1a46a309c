#include "store/head/journal_record.h"

#include "model/validate.h"
#include "store/head/deferred.h"
#include "store/head/symbol_list.h"
#include "store/header_codec.h"
#include "store/stored_text.h"

static int64_t total_of(const sw_table *samples, size_t type)
{
    const int64_t *values = samples->columns[SW_SAMPLE_VALUES + type];
    sw_sum total = 0;
    for (size_t row = 0; values && row < samples->rows; row++)
        total += sw_or_zero(values[row]);
    return total == sw_sum_clamp(total) ? (int64_t)total : SW_ABSENT;
}

/* `rest` is what follows the totals in the record, and lies at `place`. NULL when memory runs out. */
static sw_head_upload *make_upload(sw_head *head, const sw_upload *header, const int64_t *totals, size_t total_count,
                                   sw_slice rest, sw_journal_place place)
{
    if (!head->is_deferred)
        return sw_head_upload_create(head, header, totals, total_count, rest);
    sw_deferred_body body = {.place = place, .size = rest.size, .checksum = sw_checksum(rest)};
    head->body_bytes += rest.size;
    return sw_head_upload_create(head, header, totals, total_count, sw_slice_of(&body, sizeof body));
}

sw_head_upload *sw_record_write(const sw_record_label *label, sw_head *head, sw_recording *recording, sw_buffer *out)
{
    sw_buffer_put_sized(out, label->tenant);
    sw_buffer_put_sized(out, label->service);
    sw_buffer_put_signed(out, label->is_deferred ? -label->head_number : label->head_number);
    sw_header_write(&label->header, out);
    sw_buffer_put_sized(out, label->series);
    sw_buffer_put_sized(out, label->layout);
    sw_buffer_put_sized(out, label->state);

    sw_symbol_list_write(&head->interner.symbols, head->journaled, out);

    int64_t totals[SW_SAMPLE_TYPES_MAX];
    for (size_t type = 0; type < recording->layout.type_count; type++)
        totals[type] = total_of(&recording->tables[SW_TABLE_SAMPLES], type);
    sw_fields_write(totals, recording->layout.type_count, out);

    size_t rest = out->size;
    if (head->is_deferred)
        sw_symbol_list_write(&recording->interner.symbols, NULL, out);
    /* Freed by the thread that used it, while it is still in its cache, and not after the wait for the sync. */
    sw_symbols_free(&recording->interner.symbols);
    for (uint32_t left = (uint32_t)label->header.tables; left;) {
        sw_table_id id = (sw_table_id)sw_take_bit(&left);
        sw_table_pack(&recording->tables[id], id, out);
        sw_table_free(&recording->tables[id]);
    }
    if (out->failed)
        return NULL;
    return make_upload(head, &label->header, totals, recording->layout.type_count,
                       sw_slice_after(sw_buffer_slice(out), rest), (sw_journal_place){.offset = rest});
}

bool sw_record_read_label(sw_cursor *record, sw_record_label *label)
{
    label->tenant = sw_read_text(record);
    label->service = sw_read_text(record);
    int64_t head_number = sw_cursor_signed(record);
    label->is_deferred = head_number < 0 && head_number > INT64_MIN;
    label->head_number = label->is_deferred ? -head_number : head_number;
    sw_header_read(record, &label->header);
    label->series = sw_read_checked(record, sw_series_is_clean);
    label->layout = sw_read_checked(record, sw_layout_is_clean);
    label->state = sw_cursor_sized(record);
    return !record->failed && sw_header_is_sane(&label->header) && label->head_number > 0 &&
           label->head_number <= label->header.number;
}

/* Queries read a head's rows unchecked, so those that come from disk are checked here, once. */
sw_status sw_record_read_tables(sw_cursor tables, uint32_t present, const sw_symbols *symbols,
                                sw_decoded_table decoded[SW_TABLES], sw_error *error)
{
    sw_bounds bounds = {0};
    for (sw_symbol_kind kind = 0; kind < SW_SYMBOL_KINDS; kind++)
        bounds.symbols[kind] = sw_symbols_count(symbols, kind);
    sw_cursor in = tables;
    for (uint32_t left = present; left;) {
        sw_table_shape shape;
        sw_table_skip(&in, &shape);
        bounds.rows[sw_take_bit(&left)] = shape.rows;
    }
    if (in.failed)
        return SW_FAIL(error, SW_ERR_CORRUPT, "an upload's tables do not decode");

    sw_decoded_table passing = {0};
    sw_status status = SW_OK;
    for (uint32_t left = present; left && status == SW_OK;) {
        sw_table_id id = (sw_table_id)sw_take_bit(&left);
        sw_decoded_table *out = decoded ? &decoded[id] : &passing;
        status = sw_table_unpack(&tables, SW_ALL_BITS, out, error);
        if (status == SW_OK && sw_table_validate(&out->table, id, &bounds, error) != SW_OK)
            status = SW_ERR_CORRUPT;
    }
    sw_decoded_table_free(&passing);
    return status;
}

sw_status sw_record_restore(sw_cursor *record, const sw_record_label *label, sw_journal_place end, sw_head *head,
                            sw_error *error)
{
    sw_upload header = label->header;
    SW_TRY(sw_head_place(head, label->series, label->layout, &header, error));
    size_t first_attribute = head->interner.symbols.attributes.count;
    SW_TRY(sw_symbol_list_read(record, &head->interner, SW_HEAD_CUT_MARK, error));
    if (!sw_head_note_keys(head, first_attribute))
        return SW_FAIL_MEMORY(error);

    int64_t totals[SW_SAMPLE_TYPES_MAX];
    size_t total_count = head->layouts.items[header.layout].type_count;
    sw_fields_read(record, totals, total_count);
    sw_slice rest = sw_cursor_bytes(record, sw_cursor_left(record));
    if (record->failed)
        return SW_FAIL(error, SW_ERR_CORRUPT, "an upload's record is cut short");
    if ((uint64_t)header.attributes >= head->interner.symbols.attributes.count)
        return SW_FAIL(error, SW_ERR_CORRUPT, "an upload's attributes do not decode");
    if (!head->is_deferred) /* a body is validated whenever it is read */
        SW_TRY(
            sw_record_read_tables(sw_cursor_over(rest), (uint32_t)header.tables, &head->interner.symbols, NULL, error));

    end.offset -= rest.size;
    sw_head_upload *upload = make_upload(head, &header, totals, total_count, rest, end);
    if (!upload || !sw_head_expect(head))
        return SW_FAIL_MEMORY(error);
    sw_head_add(head, upload);
    return SW_OK;
}
