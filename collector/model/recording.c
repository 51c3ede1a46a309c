#include "model/recording.h"

#include "base/utf8.h"

#define WARNINGS_MAX 32

sw_recording *sw_recording_create(void)
{
    sw_recording *recording = sw_alloc(1, sizeof *recording);
    if (!recording)
        return NULL;
    recording->start_ns = SW_ABSENT;
    recording->duration_ns = SW_ABSENT;
    if (!sw_interner_init(&recording->interner)) {
        sw_recording_destroy(recording);
        return NULL;
    }
    return recording;
}

void sw_recording_destroy(sw_recording *recording)
{
    if (!recording)
        return;
    sw_interner_free(&recording->interner);
    for (size_t table = 0; table < SW_TABLES; table++)
        sw_table_free(&recording->tables[table]);
    SW_VEC_FREE(&recording->labels);
    SW_VEC_FREE(&recording->warnings);
    SW_VEC_FREE(&recording->warning_formats);
    sw_arena_free(&recording->arena);
    sw_free(recording);
}

static sw_slice copy(sw_recording *recording, sw_slice text)
{
    sw_slice kept = sw_arena_copy(&recording->arena, text);
    if (kept.data)
        return kept;
    sw_recording_fail(recording);
    return sw_text("");
}

void sw_recording_warn(sw_recording *recording, const char *format, ...)
{
    for (size_t i = 0; i < recording->warning_formats.count; i++) {
        if (recording->warning_formats.items[i] == format)
            return;
    }
    if (recording->warnings.count == WARNINGS_MAX)
        return;

    char text[512];
    va_list arguments;
    va_start(arguments, format);
    sw_utf8_format(text, sizeof text, format, arguments);
    va_end(arguments);
    if (!SW_VEC_PUSH(&recording->warning_formats, format) ||
        !SW_VEC_PUSH(&recording->warnings, (const char *)copy(recording, sw_text(text)).data))
        sw_recording_fail(recording);
}

sw_slice sw_recording_clean(sw_recording *recording, sw_slice text, size_t bytes_max)
{
    bool clean = sw_utf8_is_clean(text);
    if (clean && text.size <= bytes_max)
        return text;

    size_t capacity = SW_MIN(text.size * 3, bytes_max);
    uint8_t *bytes = sw_arena_bytes(&recording->arena, capacity);
    if (!bytes) {
        sw_recording_fail(recording);
        return sw_text("");
    }
    sw_slice repaired = sw_slice_of(bytes, sw_utf8_repair(text, bytes, capacity));
    if (!clean)
        SW_RECORDING_REPAIRED(recording, "text that is not UTF-8 had its bad bytes replaced, first in \"%.*s\"",
                              SW_QUOTE(repaired));
    if (text.size > bytes_max)
        SW_RECORDING_REPAIRED(recording, "text of %zu bytes was cut to the limit of %zu, first in \"%.*s\"", text.size,
                              bytes_max, SW_QUOTE(repaired));
    return repaired;
}

sw_slice sw_recording_keep(sw_recording *recording, sw_slice text)
{
    return copy(recording, sw_recording_clean(recording, text, SW_LABEL_VALUE_BYTES_MAX));
}

sw_id sw_recording_string(sw_recording *recording, sw_slice text)
{
    return sw_intern_string(&recording->interner, sw_recording_clean(recording, text, SW_NAME_BYTES_MAX));
}

sw_id sw_recording_cut_root(sw_recording *recording)
{
    sw_id mark = sw_intern_code_frame(&recording->interner, (sw_code_frame){.flags = SW_CODE_FRAME_CUT});
    return sw_intern_stack(&recording->interner, 0, mark);
}

static sw_id add_attribute(sw_recording *recording, sw_id list, sw_id key, sw_attribute_kind kind, int64_t value)
{
    return sw_intern_attribute(&recording->interner,
                               (sw_attribute){.previous = list, .key = key, .kind = kind, .value = value});
}

sw_id sw_recording_text_attribute(sw_recording *recording, sw_id list, sw_id key, sw_id text)
{
    return add_attribute(recording, list, key, SW_ATTRIBUTE_TEXT, text);
}

sw_id sw_recording_integer_attribute(sw_recording *recording, sw_id list, sw_id key, int64_t value)
{
    return add_attribute(recording, list, key, SW_ATTRIBUTE_INTEGER, value);
}

sw_id sw_recording_real_attribute(sw_recording *recording, sw_id list, sw_id key, double value)
{
    return add_attribute(recording, list, key, SW_ATTRIBUTE_REAL, sw_real_to_cell(value));
}

sw_id sw_recording_flag_attribute(sw_recording *recording, sw_id list, sw_id key, bool value)
{
    return add_attribute(recording, list, key, SW_ATTRIBUTE_FLAG, value);
}

sw_id sw_recording_add(sw_recording *recording, const sw_row *row)
{
    sw_table *table = &recording->tables[row->table];
    if (table->rows < INT32_MAX && sw_table_append(table, row))
        return (sw_id)table->rows;
    sw_recording_fail(recording);
    return 0;
}

sw_status sw_recording_set_label(sw_recording *recording, sw_slice name, sw_slice value, sw_error *error)
{
    if (name.size == 0)
        return SW_FAIL(error, SW_ERR_MALFORMED, "the label with the value \"%.*s\" has no name", SW_QUOTE(value));
    if (name.size > SW_LABEL_NAME_BYTES_MAX)
        return SW_FAIL(error, SW_ERR_LIMIT, "the label name \"%.*s\" has %zu bytes; the limit is %d", SW_QUOTE(name),
                       name.size, SW_LABEL_NAME_BYTES_MAX);

    sw_label label = {.name = sw_recording_keep(recording, name), .value = sw_recording_keep(recording, value)};
    for (size_t i = 0; i < recording->labels.count; i++) {
        if (sw_slice_equal(recording->labels.items[i].name, label.name))
            recording->labels.items[i] = recording->labels.items[--recording->labels.count];
    }
    if (label.value.size == 0)
        return SW_OK;
    if (recording->labels.count == SW_LABELS_MAX)
        return SW_FAIL(error, SW_ERR_LIMIT, "the label \"%.*s\" is one more than the limit of %d labels",
                       SW_QUOTE(name), SW_LABELS_MAX);
    return SW_VEC_PUSH(&recording->labels, label) ? SW_OK : SW_FAIL_MEMORY(error);
}

/* A second type of one name, such as delay in cycles beside delay in nanoseconds, gets its position as a suffix. */
static sw_slice distinct_type_name(sw_recording *recording, sw_slice name)
{
    if (sw_layout_find(&recording->layout, name) < 0)
        return name;
    sw_buffer renamed = {0};
    sw_buffer_put(&renamed, name);
    do
        sw_buffer_printf(&renamed, "_%zu", recording->layout.type_count + 1);
    while (!renamed.failed && sw_layout_find(&recording->layout, sw_buffer_slice(&renamed)) >= 0);
    if (renamed.failed)
        sw_recording_fail(recording);
    sw_slice kept = copy(recording, sw_buffer_slice(&renamed));
    sw_buffer_free(&renamed);
    SW_RECORDING_REPAIRED(recording, "two sample types are called \"%.*s\"; the later one is stored as \"%.*s\"",
                          SW_QUOTE(name), SW_QUOTE(kept));
    return kept;
}

sw_status sw_recording_add_type(sw_recording *recording, sw_sample_type type, size_t *column, sw_error *error)
{
    sw_layout *layout = &recording->layout;
    if (layout->type_count == SW_SAMPLE_TYPES_MAX)
        return SW_FAIL(error, SW_ERR_LIMIT, "the sample type \"%.*s\" is one more than the limit of %d types",
                       SW_QUOTE(type.name), SW_SAMPLE_TYPES_MAX);

    type.name = distinct_type_name(recording, sw_recording_keep(recording, sw_type_name_canonical(type.name)));
    type.unit = type.unit.size ? sw_recording_keep(recording, type.unit) : sw_type_usual_unit(type.name);
    if (type.kind == SW_KIND_BY_NAME)
        type.kind = sw_type_kind_by_name(type.name);
    *column = SW_SAMPLE_VALUES + layout->type_count;
    layout->types[layout->type_count++] = type;
    return SW_OK;
}

void sw_recording_extent(const sw_recording *recording, int64_t *first_ns, int64_t *last_ns)
{
    int64_t first = 0;
    int64_t last = sw_or_zero(recording->duration_ns);
    for (sw_table_id id = SW_TABLE_SAMPLES; id < SW_TABLES; id++) {
        const sw_table *table = &recording->tables[id];
        const int64_t *times = table->columns[SW_TIME];
        const int64_t *durations = table->columns[SW_DURATION];
        for (size_t row = 0; times && row < table->rows; row++) {
            if (times[row] == SW_ABSENT)
                continue;
            first = SW_MIN(first, times[row]);
            last = SW_MAX(last, times[row] + (durations ? sw_or_zero(durations[row]) : 0));
        }
    }
    *first_ns = first;
    *last_ns = last;
}
