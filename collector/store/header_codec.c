#include "store/header_codec.h"

_Static_assert(SW_FIELDS_BEFORE(sw_upload, losses) == 18 && SW_FIELDS(sw_summary) == 10,
               "these are stored: change the version too");

/* How many fields of sw_losses every stored version has. */
#define LOSSES_MIN 6

static int64_t get_field(const void *fields, size_t index)
{
    int64_t value;
    memcpy(&value, (const uint8_t *)fields + index * sizeof value, sizeof value);
    return value;
}

static void set_field(void *fields, size_t index, int64_t value)
{
    memcpy((uint8_t *)fields + index * sizeof value, &value, sizeof value);
}

void sw_fields_write(const void *fields, size_t count, sw_buffer *out)
{
    for (size_t i = 0; i < count; i++)
        sw_buffer_put_signed(out, get_field(fields, i));
}

void sw_fields_read(sw_cursor *in, void *fields, size_t count)
{
    for (size_t i = 0; i < count; i++)
        set_field(fields, i, sw_cursor_signed(in));
}

void sw_losses_write(const sw_losses *losses, sw_buffer *out)
{
    sw_buffer_put_signed(out, -(int64_t)SW_FIELDS(sw_losses));
    sw_fields_write(losses, SW_FIELDS(sw_losses), out);
}

void sw_losses_read(sw_cursor *in, sw_losses *losses)
{
    *losses = (sw_losses){0};
    sw_cursor ahead = *in;
    int64_t first = sw_cursor_signed(&ahead);
    if (first >= 0) {
        sw_fields_read(in, losses, LOSSES_MIN);
    } else if (first >= -(int64_t)SW_FIELDS(sw_losses)) {
        *in = ahead;
        sw_fields_read(in, losses, (size_t)-first);
    } else {
        sw_cursor_fail(in);
    }
}

void sw_header_write(const sw_upload *upload, sw_buffer *out)
{
    sw_fields_write(upload, SW_FIELDS_BEFORE(sw_upload, losses), out);
    sw_losses_write(&upload->losses, out);
}

void sw_header_read(sw_cursor *in, sw_upload *upload)
{
    sw_fields_read(in, upload, SW_FIELDS_BEFORE(sw_upload, losses));
    sw_losses_read(in, &upload->losses);
}

void sw_headers_pack(const sw_upload *uploads, size_t count, uint32_t fields, sw_buffer *out)
{
    int64_t *cells = sw_alloc(count * SW_FIELDS(sw_upload), sizeof *cells);
    if (!cells) {
        out->failed = true;
        return;
    }
    sw_table table = {.rows = count};
    for (size_t field = 0; field < SW_FIELDS(sw_upload); field++) {
        if (!(fields & SW_BIT(field)))
            continue;
        table.columns[field] = cells + field * count;
        for (size_t row = 0; row < count; row++)
            table.columns[field][row] = get_field(&uploads[row], field);
    }
    sw_table_pack(&table, SW_PLAIN_NUMBERS, out);
    sw_free(cells);
}

/* Most fields are the same in all of a block's headers. Sets those in `common`, and returns the others. */
static uint32_t take_constants(const sw_table_shape *shape, uint32_t fields, sw_upload *common)
{
    uint32_t varying = 0;
    for (uint32_t left = shape->columns & fields; left;) {
        size_t field = sw_take_bit(&left);
        if (shape->plans[field].method == SW_METHOD_CONSTANT)
            set_field(common, field, shape->plans[field].factor);
        else
            varying |= SW_BIT(field);
    }
    return varying;
}

static sw_status unpack_fields(sw_slice packed, uint32_t fields, sw_decoded_table *scratch, sw_upload *uploads,
                               sw_error *error)
{
    sw_cursor in = sw_cursor_over(packed);
    SW_TRY(sw_table_unpack(&in, fields, scratch, error));
    for (size_t rows = scratch->table.rows; fields;) {
        size_t field = sw_take_bit(&fields);
        const int64_t *cells = scratch->table.columns[field];
        for (size_t row = 0; row < rows; row++)
            set_field(&uploads[row], field, cells[row]);
    }
    return SW_OK;
}

sw_status sw_headers_unpack(const sw_slice packed[SW_HEADER_TABLES_MAX], uint32_t fields, size_t count,
                            sw_decoded_table *scratch, sw_upload *uploads, sw_error *error)
{
    fields &= SW_BIT(SW_FIELDS(sw_upload)) - 1;
    uint32_t missing = fields & (SW_BIT(SW_FIELDS_BEFORE(sw_upload, losses) + LOSSES_MIN) - 1);
    uint32_t varying[SW_HEADER_TABLES_MAX] = {0};
    sw_upload common = {0};
    for (size_t i = 0; i < SW_HEADER_TABLES_MAX; i++) {
        if (packed[i].size == 0)
            continue;
        sw_cursor in = sw_cursor_over(packed[i]);
        sw_table_shape shape;
        if (!sw_table_skip(&in, &shape) || shape.rows != count)
            return SW_FAIL(error, SW_ERR_CORRUPT, "a table of headers does not decode");
        varying[i] = take_constants(&shape, fields, &common);
        missing &= ~shape.columns;
    }
    if (missing)
        return SW_FAIL(error, SW_ERR_CORRUPT, "a table of headers lacks columns");
    for (size_t row = 0; row < count; row++)
        uploads[row] = common;
    for (size_t i = 0; i < SW_HEADER_TABLES_MAX; i++) {
        if (varying[i])
            SW_TRY(unpack_fields(packed[i], varying[i], scratch, uploads, error));
    }
    return SW_OK;
}

static bool within(int64_t value, int64_t most)
{
    return value >= 0 && value <= most;
}

bool sw_header_is_sane(const sw_upload *upload)
{
    return upload->number > 0 && within(upload->start_ns, SW_START_MAX) && within(upload->duration_ns, SW_OFFSET_MAX) &&
           within(upload->lead_ns, SW_OFFSET_MAX) && within(upload->tail_ns, 2 * SW_OFFSET_MAX) &&
           within(upload->accrued_ns, SW_OFFSET_MAX) && within(upload->tables, SW_BIT(SW_TABLES) - 1) &&
           within(upload->arrival_ms, SW_START_MAX / 1000000);
}

void sw_summary_add(sw_summary *summary, const sw_upload *upload)
{
    if (summary->upload_count++ == 0) {
        summary->first_number = upload->number;
        summary->first_start_ns = summary->first_ns = summary->first_arrival_ms = INT64_MAX;
    }
    summary->last_number = upload->number;
    summary->first_start_ns = SW_MIN(summary->first_start_ns, upload->start_ns);
    summary->last_start_ns = SW_MAX(summary->last_start_ns, upload->start_ns);
    summary->first_ns = SW_MIN(summary->first_ns, sw_upload_first_ns(upload));
    summary->last_ns = SW_MAX(summary->last_ns, sw_upload_last_ns(upload));
    summary->first_arrival_ms = SW_MIN(summary->first_arrival_ms, upload->arrival_ms);
    summary->last_arrival_ms = SW_MAX(summary->last_arrival_ms, upload->arrival_ms);
    summary->tables |= upload->tables;
}

bool sw_losses_add(sw_losses *total, const sw_losses *losses)
{
    for (size_t i = 0; i < SW_FIELDS(sw_losses); i++) {
        int64_t sum = 0;
        if (__builtin_add_overflow(get_field(total, i), get_field(losses, i), &sum))
            return false;
        set_field(total, i, sum);
    }
    return true;
}
