#include "formats/export/native.h"

#include "encoding/protobuf/wire.h"
#include "recording.pb-c.h"

#define SAMPLES_IN_GROUP_MAX ((size_t)16384)

typedef struct {
    const sw_recording *recording;
    sw_buffer *out;
    sw_buffer inner;
    sw_buffer packed;
    sw_buffer values;
} writer;

static uint64_t field_of(const char *name)
{
    return protobuf_c_message_descriptor_get_field_by_name(&stackwell__v1__recording__descriptor, name)->id;
}

/* Writes one of the batch's messages whose fields are all numbers, given from field 1 on. */
static void put_numbers(writer *self, uint64_t field, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sw_wire_put_number(&self->inner, i + 1, numbers[i]);
    sw_wire_put_message(self->out, field, &self->inner);
}

#define PUT_NUMBERS(self, field, ...) \
    put_numbers((self), (field), (const uint64_t[]){__VA_ARGS__}, SW_COUNT(((const uint64_t[]){__VA_ARGS__})))

/* For a field in which 0 is not the same as absent. */
static void put_stated(sw_buffer *out, uint64_t field, uint64_t value)
{
    sw_buffer_put_varint(out, field << 3 | SW_WIRE_VARINT);
    sw_buffer_put_varint(out, value);
}

static void write_code(writer *self, const sw_symbols *symbols)
{
    for (size_t id = 1; id < symbols->strings.count; id++)
        sw_wire_put_bytes(self->out, field_of("strings"), symbols->strings.items[id]);
    for (size_t id = 1; id < symbols->modules.count; id++)
        PUT_NUMBERS(self, field_of("modules"), symbols->modules.items[id].name, symbols->modules.items[id].build_id);
    for (size_t id = 1; id < symbols->functions.count; id++) {
        const sw_function *function = &symbols->functions.items[id];
        PUT_NUMBERS(self, field_of("functions"), function->name, function->system_name, function->file,
                    function->start_line, function->start_column, (function->flags & SW_FUNCTION_LOCAL_NAME) != 0,
                    (function->flags & SW_FUNCTION_SCRIPT) != 0);
    }
    for (size_t id = 1; id < symbols->code_frames.count; id++) {
        const sw_code_frame *frame = &symbols->code_frames.items[id];
        /* A batch has offsets in files only. */
        PUT_NUMBERS(self, field_of("code_frames"), frame->function, frame->line, frame->column, frame->module,
                    frame->flags & SW_CODE_FRAME_FROM_BASE ? 0 : frame->offset,
                    (frame->flags & SW_CODE_FRAME_INLINED) != 0, (frame->flags & SW_CODE_FRAME_CUT) != 0,
                    frame->category, sw_trust_of(frame->flags));
    }
    for (size_t id = 1; id < symbols->stacks.count; id++) {
        sw_buffer_put_varint(&self->packed, id - symbols->stacks.items[id].parent);
        sw_buffer_put_varint(&self->values, symbols->stacks.items[id].code_frame);
    }
    sw_wire_put_message(&self->inner, 1, &self->packed);
    sw_wire_put_message(&self->inner, 2, &self->values);
    sw_wire_put_message(self->out, field_of("stacks"), &self->inner);
}

static void write_attributes(writer *self, const sw_symbols *symbols)
{
    for (size_t id = 1; id < symbols->attributes.count; id++) {
        const sw_attribute *attribute = &symbols->attributes.items[id];
        /* The value's fields are in the order of the kinds. */
        uint64_t field = 3 + attribute->kind;
        if (attribute->kind == SW_ATTRIBUTE_REAL) {
            sw_buffer_put_varint(&self->inner, field << 3 | SW_WIRE_FIXED64);
            sw_buffer_put_fixed64(&self->inner, (uint64_t)attribute->value);
        } else {
            put_stated(&self->inner, field,
                       attribute->kind == SW_ATTRIBUTE_INTEGER ? sw_zigzag(attribute->value)
                                                               : (uint64_t)attribute->value);
        }
        sw_wire_put_number(&self->inner, 7, attribute->unit);
        PUT_NUMBERS(self, field_of("attribute_table"), attribute->previous, attribute->key);
    }
}

static void write_tracks(writer *self, const sw_table *tracks)
{
    for (size_t row = 0; row < tracks->rows; row++) {
        const int64_t ids[] = {sw_table_number(tracks, SW_TRACK_PROCESS_ID, row),
                               sw_table_number(tracks, SW_TRACK_THREAD_ID, row)};
        for (size_t i = 0; i < SW_COUNT(ids); i++) {
            if (ids[i] != SW_ABSENT)
                put_stated(&self->inner, 4 + i, (uint64_t)ids[i]);
        }
        PUT_NUMBERS(self, field_of("tracks"), sw_table_ref(tracks, SW_TRACK_KIND, row),
                    sw_table_ref(tracks, SW_NAME, row), sw_table_ref(tracks, SW_TRACK, row), 0, 0,
                    sw_table_ref(tracks, SW_TRACK_FLAGS, row) & SW_TRACK_MAIN,
                    sw_table_ref(tracks, SW_ATTRIBUTES, row));
    }
}

static void write_layout(writer *self, const sw_layout *layout)
{
    sw_wire_put_bytes(self->out, field_of("profile"), layout->profile);
    for (size_t type = 0; type < layout->type_count; type++) {
        sw_wire_put_bytes(&self->inner, 1, layout->types[type].name);
        sw_wire_put_bytes(&self->inner, 2, layout->types[type].unit);
        PUT_NUMBERS(self, field_of("sample_types"), 0, 0, layout->types[type].kind);
    }
    sw_wire_put_bytes(&self->inner, 1, layout->period_type);
    sw_wire_put_bytes(&self->inner, 2, layout->period_unit);
    PUT_NUMBERS(self, field_of("period"), 0, 0, (uint64_t)self->recording->period);
}

/* A group's samples have one track, and the same columns filled. */
typedef struct {
    sw_id track;
    uint32_t columns;
    size_t row;
} grouped_row;

static int compare_groups(const grouped_row *a, const grouped_row *b)
{
    return a->track != b->track ? SW_ORDER(a->track, b->track) : SW_ORDER(a->columns, b->columns);
}

static int compare_rows(const void *left, const void *right)
{
    const grouped_row *a = left;
    const grouped_row *b = right;
    return compare_groups(a, b) ? compare_groups(a, b) : SW_ORDER(a->row, b->row);
}

static void write_group(writer *self, const sw_table *samples, const grouped_row *rows, size_t count)
{
    static const uint8_t references[][2] = {{SW_SAMPLE_STACK, 2}, {SW_ATTRIBUTES, 6}};
    for (size_t each = 0; each < SW_COUNT(references); each++) {
        for (size_t i = 0; i < count && (each == 0 || samples->columns[references[each][0]]); i++)
            sw_buffer_put_varint(&self->packed, sw_table_ref(samples, references[each][0], rows[i].row));
        sw_wire_put_message(&self->inner, references[each][1], &self->packed);
    }
    for (uint32_t left = rows->columns; left; left &= left - 1) {
        size_t column = (size_t)__builtin_ctz(left);
        const int64_t *cells = samples->columns[column];
        for (size_t i = 0; i < count; i++)
            sw_buffer_put_signed(&self->packed,
                                 cells[rows[i].row] - (column == SW_TIME && i ? cells[rows[i - 1].row] : 0));
        if (column == SW_TIME) {
            sw_wire_put_message(&self->inner, 4, &self->packed);
        } else {
            sw_wire_put_number(&self->values, 1, column - SW_SAMPLE_VALUES + 1);
            sw_wire_put_message(&self->values, 2, &self->packed);
            sw_wire_put_message(&self->inner, 3, &self->values);
        }
    }
    PUT_NUMBERS(self, field_of("samples"), rows->track);
}

static void write_samples(writer *self, const sw_table *samples)
{
    grouped_row *rows = sw_alloc(samples->rows, sizeof *rows);
    if (!rows) {
        self->out->failed = true;
        return;
    }
    for (size_t row = 0; row < samples->rows; row++) {
        rows[row] = (grouped_row){.track = sw_table_ref(samples, SW_TRACK, row), .row = row};
        for (size_t column = 0; column < SW_COLUMNS_MAX; column++) {
            if ((column == SW_TIME || column >= SW_SAMPLE_VALUES) && sw_table_number(samples, column, row) != SW_ABSENT)
                rows[row].columns |= SW_BIT(column);
        }
    }
    sw_sort(rows, samples->rows, sizeof *rows, compare_rows);
    for (size_t first = 0, end = 0; first < samples->rows; first = end) {
        while (end < samples->rows && end - first < SAMPLES_IN_GROUP_MAX && !compare_groups(&rows[first], &rows[end]))
            end++;
        write_group(self, samples, rows + first, end - first);
    }
    sw_free(rows);
}

void sw_native_write_profile(const sw_recording *recording, sw_buffer *out)
{
    writer self = {.recording = recording, .out = out};
    if (recording->start_ns != SW_ABSENT)
        put_stated(out, field_of("start_unix_ns"), (uint64_t)recording->start_ns);
    if (recording->duration_ns != SW_ABSENT)
        put_stated(out, field_of("duration_ns"), (uint64_t)recording->duration_ns);
    sw_wire_put_number(out, field_of("attributes"), recording->attributes);
    const sw_losses *losses = &recording->losses;
    PUT_NUMBERS(&self, field_of("coverage"), (uint64_t)losses->dropped_samples, (uint64_t)losses->dropped_spans,
                (uint64_t)(losses->dropped_other + losses->skipped_records), (uint64_t)losses->overhead_ns);
    write_code(&self, &recording->interner.symbols);
    write_attributes(&self, &recording->interner.symbols);
    write_tracks(&self, &recording->tables[SW_TABLE_TRACKS]);
    write_layout(&self, &recording->layout);
    write_samples(&self, &recording->tables[SW_TABLE_SAMPLES]);
    sw_buffer_free(&self.inner);
    sw_buffer_free(&self.packed);
    sw_buffer_free(&self.values);
}
