#include "cluster/message.h"

#include "base/files.h"
#include "cluster/wrapping.h"
#include "formats/format.h"
#include "model/cumulative.h"
#include "model/validate.h"
#include "store/head/symbol_list.h"
#include "store/header_codec.h"
#include "store/stored_text.h"

#define MAGIC "SWPARCEL"
#define VERSION SW_FORMAT_VERSION

/* Stored in this order. */
typedef struct {
    sw_identity identity;
    sw_identity capture;
    uint64_t content_hash;
    int64_t repeatable; /* 2 if also `once` */
    int64_t states_time;
    int64_t arrival_ns;
    int64_t start_ns;
    int64_t duration_ns;
    int64_t period;
    int64_t attributes;
    sw_losses losses;
    int64_t tables;
    int64_t step;
} heading;

static void finish(sw_buffer *content, sw_buffer *out)
{
    sw_wrap(MAGIC, VERSION, content, out);
    sw_buffer_free(content);
}

static void write_symbols(const sw_recording *recording, const sw_symbol_match *match, sw_buffer *out)
{
    if (match->dictionary)
        sw_fields_write(&match->dictionary->name, SW_FIELDS_BEFORE(sw_dictionary_name, service), out);
    else
        sw_buffer_put_signed(out, 0);
    sw_message_symbols_write(&recording->interner.symbols, match, out);
}

void sw_message_write_recording(const sw_recording *recording, const sw_symbol_match *match, sw_buffer *out)
{
    heading head = {
        recording->identity,    recording->capture,    recording->content_hash, recording->repeatable + recording->once,
        recording->states_time, recording->arrival_ns, recording->start_ns,     recording->duration_ns,
        recording->period,      recording->attributes, recording->losses,       .step = recording->step.kind};
    for (size_t table = 0; table < SW_TABLES; table++)
        head.tables |= recording->tables[table].rows ? SW_BIT(table) : 0;
    sw_buffer layout = {0};
    sw_layout_pack(&recording->layout, &layout);
    sw_buffer content = {.failed = layout.failed};
    sw_buffer_put_varint(&content, SW_MESSAGE_RECORDING);
    sw_buffer_put_sized(&content, recording->tenant);
    sw_buffer_put_sized(&content, recording->series);
    sw_buffer_put_sized(&content, sw_buffer_slice(&layout));
    sw_buffer_free(&layout);
    sw_fields_write(&head, SW_FIELDS_BEFORE(heading, losses), &content);
    sw_losses_write(&head.losses, &content);
    sw_buffer_put_signed(&content, head.tables);
    sw_buffer_put_signed(&content, head.step);
    write_symbols(recording, match ? match : &(sw_symbol_match){0}, &content);
    for (uint32_t left = (uint32_t)head.tables; left;) {
        sw_table_id id = (sw_table_id)sw_take_bit(&left);
        sw_table_pack(&recording->tables[id], id, &content);
    }
    if (sw_step_codecs[head.step].write)
        sw_step_codecs[head.step].write(recording, &content);
    finish(&content, out);
}

void sw_message_write_deletion(sw_slice tenant, sw_slice service, const sw_upload *uploads, size_t count,
                               sw_buffer *out)
{
    sw_buffer content = {0};
    sw_buffer_put_varint(&content, SW_MESSAGE_DELETION);
    sw_buffer_put_sized(&content, tenant);
    sw_buffer_put_sized(&content, service);
    for (size_t i = 0; i < count; i++) {
        sw_buffer_put_signed(&content, uploads[i].number);
        sw_fields_write(&uploads[i].identity, SW_FIELDS(sw_identity), &content);
        sw_fields_write(&uploads[i].capture, SW_FIELDS(sw_identity), &content);
    }
    finish(&content, out);
}

void sw_message_write_reference(sw_identity spilled, sw_buffer *out)
{
    sw_buffer content = {0};
    sw_buffer_put_varint(&content, SW_MESSAGE_REFERENCE);
    sw_fields_write(&spilled, SW_FIELDS(sw_identity), &content);
    finish(&content, out);
}

static sw_status refuse(sw_error *error)
{
    return SW_FAIL(error, SW_ERR_CORRUPT, "it does not decode");
}

static bool copy_table(const sw_table *from, sw_table_id id, sw_table *to)
{
    if (!sw_table_reserve(to, from->rows + 1))
        return false;
    for (size_t column = 0; column < SW_COLUMNS_MAX; column++) {
        int64_t *cells = from->columns[column] ? sw_table_column(to, id, column) : NULL;
        if (cells)
            memcpy(cells, from->columns[column], from->rows * sizeof *cells);
        else if (from->columns[column])
            return false;
    }
    to->rows = from->rows;
    return true;
}

static sw_status read_tables(sw_cursor *in, uint32_t tables, sw_recording *recording, sw_error *error)
{
    sw_bounds bounds = {0};
    sw_decoded_table decoded = {0};
    sw_status status = SW_OK;
    while (status == SW_OK && tables) {
        sw_table_id id = (sw_table_id)sw_take_bit(&tables);
        status = sw_table_unpack(in, SW_ALL_BITS, &decoded, error);
        if (status == SW_OK && !copy_table(&decoded.table, id, &recording->tables[id]))
            status = SW_FAIL_MEMORY(error);
        bounds.rows[id] = recording->tables[id].rows;
    }
    sw_decoded_table_free(&decoded);
    for (sw_symbol_kind kind = 0; kind < SW_SYMBOL_KINDS; kind++)
        bounds.symbols[kind] = sw_symbols_count(&recording->interner.symbols, kind);
    for (sw_table_id id = 0; status == SW_OK && id < SW_TABLES; id++) {
        const sw_table *table = &recording->tables[id];
        if (table->rows && (sw_table_check_blank_rows(table, id, error) != SW_OK ||
                            sw_table_validate(table, id, &bounds, error) != SW_OK))
            status = SW_ERR_CORRUPT;
    }
    return status;
}

static bool is_sane(const heading *head)
{
    const sw_losses *losses = &head->losses;
    if (head->period < 0 || losses->dropped_samples < 0 || losses->dropped_spans < 0 || losses->dropped_other < 0 ||
        losses->paused_ns < 0 || losses->overhead_ns < 0)
        return false;
    return (uint64_t)head->tables < SW_BIT(SW_TABLES) && (uint64_t)head->step < SW_STEP_KINDS &&
           (uint64_t)head->start_ns <= SW_START_MAX && (uint64_t)head->arrival_ns <= SW_START_MAX &&
           (uint64_t)head->duration_ns <= SW_OFFSET_MAX;
}

static sw_status read_symbols(sw_cursor *in, const sw_dictionary_source *source, sw_message *message, sw_error *error)
{
    sw_recording *recording = message->recording;
    sw_cursor ahead = *in;
    if (sw_cursor_signed(&ahead) == 0) {
        *in = ahead;
    } else {
        sw_dictionary_name name = {.service = sw_service_identity(recording->tenant, recording->service)};
        sw_fields_read(in, &name, SW_FIELDS_BEFORE(sw_dictionary_name, service));
        if (in->failed || !source || (uint64_t)name.size > UINT32_MAX)
            return refuse(error);
        SW_TRY(source->find(source->context, &name, &message->dictionary, error));
    }
    return sw_message_symbols_read(in, message->dictionary, &recording->interner, error);
}

static sw_status read_recording(sw_cursor *in, uint64_t version, const sw_dictionary_source *source,
                                sw_message *message, sw_error *error)
{
    sw_recording *recording = message->recording;
    recording->tenant = sw_read_text(in);
    recording->series = sw_read_checked(in, sw_series_is_clean);
    recording->service = sw_labels_find(recording->series, sw_text(SW_SERVICE_LABEL));
    sw_slice layout = sw_read_checked(in, sw_layout_is_clean);
    heading head;
    sw_fields_read(in, &head, SW_FIELDS_BEFORE(heading, losses));
    sw_losses_read(in, &head.losses);
    head.tables = sw_cursor_signed(in);
    head.step = sw_cursor_signed(in);
    if (in->failed || !is_sane(&head) || recording->tenant.size == 0 || recording->service.size == 0 ||
        !sw_layout_unpack(layout, &recording->layout))
        return refuse(error);
    recording->identity = head.identity;
    recording->capture = head.capture;
    recording->content_hash = head.content_hash;
    recording->repeatable = head.repeatable;
    recording->once = head.repeatable == 2;
    recording->states_time = head.states_time;
    recording->arrival_ns = head.arrival_ns;
    recording->start_ns = head.start_ns;
    recording->duration_ns = head.duration_ns;
    recording->period = head.period;
    recording->attributes = (sw_id)head.attributes;
    recording->losses = head.losses;

    SW_TRY(version == 1 ? sw_symbol_list_read(in, &recording->interner, 0, error)
                        : read_symbols(in, source, message, error));
    sw_interner_drop_indexes(&recording->interner);
    if ((uint64_t)head.attributes >= recording->interner.symbols.attributes.count)
        return refuse(error);
    sw_status depth = sw_symbols_check_depth(&recording->interner.symbols, error);
    if (depth != SW_OK)
        return depth == SW_ERR_MEMORY ? depth : SW_ERR_CORRUPT;
    SW_TRY(read_tables(in, (uint32_t)head.tables, recording, error));
    if (sw_step_codecs[head.step].read)
        SW_TRY(sw_step_codecs[head.step].read(in, recording, error));
    if (sw_cumulative_plan(recording, false, error) != SW_OK)
        return SW_ERR_CORRUPT;
    if (head.step == SW_STEP_CUMULATIVE)
        sw_cumulative_plan_file(recording);
    return SW_OK;
}

static sw_status read_deletion(sw_cursor *in, sw_message *message, sw_error *error)
{
    message->tenant = sw_read_text(in);
    message->service = sw_read_text(in);
    while (sw_cursor_left(in)) {
        sw_upload upload = {.number = sw_cursor_signed(in)};
        sw_fields_read(in, &upload.identity, SW_FIELDS(sw_identity));
        sw_fields_read(in, &upload.capture, SW_FIELDS(sw_identity));
        if (upload.number <= 0 || upload.number >= SW_START_MAX)
            return refuse(error);
        if (!SW_VEC_PUSH(&message->uploads, upload))
            return SW_FAIL_MEMORY(error);
    }
    return SW_OK;
}

sw_status sw_message_read(sw_slice bytes, const sw_dictionary_source *source, sw_message *message, sw_error *error)
{
    *message = (sw_message){0};
    SW_TRY(sw_unwrap(bytes, MAGIC, VERSION, &message->content, error));
    sw_cursor in = sw_cursor_over(sw_buffer_slice(&message->content));
    message->kind = (sw_message_kind)sw_cursor_below(&in, SW_MESSAGE_KINDS);
    if (message->kind == SW_MESSAGE_REFERENCE)
        sw_fields_read(&in, &message->spilled, SW_FIELDS(sw_identity));
    else if (message->kind == SW_MESSAGE_DELETION)
        SW_TRY(read_deletion(&in, message, error));
    else if ((message->recording = sw_recording_create()))
        SW_TRY(read_recording(&in, sw_envelope_version(bytes), source, message, error));
    else
        return SW_FAIL_MEMORY(error);
    return in.failed ? refuse(error) : SW_OK;
}

void sw_message_free(sw_message *message)
{
    sw_recording_destroy(message->recording);
    SW_VEC_FREE(&message->uploads);
    sw_buffer_free(&message->content);
    sw_dictionary_release(message->dictionary);
    message->recording = NULL;
    message->dictionary = NULL;
}
