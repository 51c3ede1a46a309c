#include "json_fixture.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

static char shown[8192];
static size_t shown_size;

static void requote(char *text, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '\'')
            text[i] = '"';
    }
}

sw_slice json_fixture(const char *format, ...)
{
    static char text[16384];
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    assert_in_range(size, 0, sizeof text - 1);
    requote(text, (size_t)size);
    return sw_text(text);
}

sw_buffer json_fixture_nested(const char *before, const char *open, const char *middle, const char *close,
                              const char *after, size_t depth)
{
    sw_buffer text = {0};
    sw_buffer_put(&text, sw_text(before));
    for (size_t i = 0; i < depth; i++)
        sw_buffer_put(&text, sw_text(open));
    sw_buffer_put(&text, sw_text(middle));
    for (size_t i = 0; i < depth; i++)
        sw_buffer_put(&text, sw_text(close));
    sw_buffer_put(&text, sw_text(after));
    assert_false(text.failed);
    requote((char *)text.data, text.size);
    return text;
}

__attribute__((format(printf, 1, 2))) static void show(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(shown + shown_size, sizeof shown - shown_size, format, arguments);
    va_end(arguments);
    assert_in_range(size, 0, sizeof shown - shown_size - 1);
    shown_size += (size_t)size;
}

static void show_string(const sw_recording *recording, const char *before, int64_t id)
{
    sw_slice text = sw_symbols_string(&recording->interner.symbols, id);
    if (id)
        show("%s%.*s", before, SW_QUOTE(text));
}

static void show_stack(const sw_symbols *symbols, sw_id stack)
{
    sw_id path[32];
    size_t depth = 0;
    for (; stack && depth < SW_COUNT(path); stack = symbols->stacks.items[stack].parent)
        path[depth++] = symbols->stacks.items[stack].code_frame;
    sw_buffer scratch = {0};
    while (depth-- > 0) {
        sw_slice name = sw_code_frame_name(symbols, path[depth], &scratch);
        show("%.*s%s", SW_QUOTE(name), depth ? ">" : "");
    }
    sw_buffer_free(&scratch);
}

static void show_cell(const sw_recording *recording, sw_table_id table, size_t row, size_t column)
{
    const sw_column_info *info = sw_column_describe(table, column);
    int64_t cell = reading_cell(recording, table, row, column);
    bool is_time = info->kind == SW_COLUMN_TIME || info->kind == SW_COLUMN_DURATION ||
                   (table == SW_TABLE_SAMPLES && column >= SW_SAMPLE_VALUES &&
                    sw_slice_is(recording->layout.types[column - SW_SAMPLE_VALUES].unit, "nanoseconds"));
    if (cell == sw_column_blank(info))
        show("-");
    else if (is_time)
        show("%.15g", (double)cell / 1000);
    else if (info->kind == SW_COLUMN_REAL)
        show("%.15g", sw_cell_to_real(cell));
    else if (info->kind == SW_COLUMN_ROW)
        show_string(recording, "", reading_cell(recording, info->target, (size_t)cell - 1, SW_NAME));
    else if (info->kind != SW_COLUMN_SYMBOL)
        show("%" PRId64, cell);
    else if (info->target == SW_SYMBOL_STRING)
        show_string(recording, "", cell);
    else if (info->target == SW_SYMBOL_STACK)
        show_stack(&recording->interner.symbols, (sw_id)cell);
    else
        show("{%s}", reading_attributes(recording, cell));
}

const char *json_fixture_rows(const sw_recording *recording, sw_table_id table, const size_t *columns, size_t count)
{
    shown[shown_size = 0] = 0;
    for (size_t row = 0; row < recording->tables[table].rows; row++) {
        for (size_t i = 0; i < count; i++) {
            if (i || row)
                show(i ? " " : "; ");
            show_cell(recording, table, row, columns[i]);
        }
    }
    return shown;
}

size_t json_fixture_type(const sw_recording *recording, const char *name)
{
    int type = sw_layout_find(&recording->layout, sw_text(name));
    assert_true(type >= 0);
    return SW_SAMPLE_VALUES + (size_t)type;
}

const char *json_fixture_leaf(const sw_recording *recording, size_t sample)
{
    const sw_symbols *symbols = &recording->interner.symbols;
    int64_t stack = reading_cell(recording, SW_TABLE_SAMPLES, sample, SW_SAMPLE_STACK);
    sw_code_frame leaf = symbols->code_frames.items[symbols->stacks.items[stack].code_frame];
    sw_function function = symbols->functions.items[leaf.function];
    shown[shown_size = 0] = 0;
    show_string(recording, " ", function.name);
    show_string(recording, " ", function.file);
    if (function.start_line)
        show(":%u:%u", function.start_line, function.start_column);
    if (leaf.line)
        show(" @%u", leaf.line);
    show_string(recording, " ", symbols->modules.items[leaf.module].name);
    show_string(recording, "#", symbols->modules.items[leaf.module].build_id);
    if (leaf.offset)
        show("%s+%" PRIx64, leaf.module ? "" : " ", leaf.offset);
    show_string(recording, " [", leaf.category);
    show("%s%s%s", leaf.category ? "]" : "",
         function.flags == (SW_FUNCTION_SCRIPT | SW_FUNCTION_LOCAL_NAME) ? " script" : "",
         leaf.flags & SW_CODE_FRAME_INLINED ? " inlined" : "");
    return shown + (shown[0] == ' ');
}

/* Changed bytes mostly break the syntax. These changes keep it, and so reach the reader itself. */
static void survives_other_numbers(const sw_format *format, sw_slice input)
{
    static const char *const values[] = {
        "-1",   "0",        "1",    "77",    "4611686018",          "-4611686018427",       "4611686018427387",
        "null", "\"text\"", "[[]]", "1e999", "9223372036854775807", "-9223372036854775807", "{}"};
    sw_upload_options options = reading_options();
    for (size_t at = 1; at < input.size; at++) {
        if (!isdigit(input.data[at]) || !strchr(":,[", input.data[at - 1]))
            continue;
        size_t end = at + strspn((const char *)input.data + at, "0123456789.");
        for (size_t i = 0; i < SW_COUNT(values); i++) {
            sw_buffer changed = {0};
            sw_buffer_put(&changed, sw_slice_of(input.data, at));
            sw_buffer_put(&changed, sw_text(values[i]));
            sw_buffer_put(&changed, sw_slice_after(input, end));
            sw_recording *recording = NULL;
            sw_error error = {0};
            sw_status status = reading_try(format, sw_buffer_slice(&changed), &options, NULL, &recording, &error);
            assert_in_range(status, SW_OK, SW_ERR_UNSUPPORTED);
            assert_true(status == SW_OK || error.detail[0]);
            sw_recording_destroy(recording);
            sw_buffer_free(&changed);
        }
    }
}

void json_fixture_survives(const sw_format *format, sw_slice input)
{
    sw_upload_options options = reading_options();
    reading_survives_damage(format, input);
    survives_other_numbers(format, input);
    reading_survives_lack_of_memory(format, input, &options, sw_text(""));
}
