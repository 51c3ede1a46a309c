#include "reading.h"

#include <stdio.h>
#include <stdlib.h>

#include "encoding/json/outline.h"
#include "model/finish.h"
#include "model/validate.h"

#define MUTATIONS 3000

static char shown[4096];

sw_upload_options reading_options(void)
{
    sw_upload_options options = sw_upload_options_default(sw_text("default"), READING_ARRIVAL);
    options.service = sw_text("test");
    return options;
}

static uint8_t *exact_copy(sw_slice input)
{
    uint8_t *copy = malloc(SW_MAX(input.size, 1));
    if (!copy)
        abort();
    if (input.size)
        memcpy(copy, input.data, input.size);
    return copy;
}

bool reading_recognises(const sw_format *format, sw_slice input)
{
    uint8_t *copy = exact_copy(input);
    input.data = copy;
    bool recognised = false;
    if (format->recognises) {
        recognised = format->recognises(input);
    } else {
        sw_json_outline outline;
        recognised = sw_json_outline_find(input, &outline) && format->recognises_json(&outline);
        sw_json_outline_free(&outline);
    }
    free(copy);
    return recognised;
}

/* The store does not look again, so a step must leave every reference sound. */
static void assert_valid(const sw_recording *recording)
{
    sw_error error;
    sw_bounds bounds;
    for (sw_symbol_kind kind = 0; kind < SW_SYMBOL_KINDS; kind++)
        bounds.symbols[kind] = sw_symbols_count(&recording->interner.symbols, kind);
    for (sw_table_id id = 0; id < SW_TABLES; id++)
        bounds.rows[id] = recording->tables[id].rows;
    assert_int_equal(sw_symbols_validate(&recording->interner.symbols, NULL, &error), SW_OK);
    for (sw_table_id id = 0; id < SW_TABLES; id++)
        assert_int_equal(sw_table_validate(&recording->tables[id], id, &bounds, &error), SW_OK);
    assert_in_range(recording->start_ns, 0, SW_START_MAX);
}

static sw_status run_step(sw_recording *recording, sw_buffer *state, sw_error *error)
{
    sw_buffer next = {0};
    sw_status status = recording->step.run(recording, sw_buffer_slice(state), &next, error);
    if (status == SW_OK)
        assert_valid(recording);
    if (status == SW_OK && next.size) {
        sw_buffer_free(state);
        *state = next;
    } else {
        sw_buffer_free(&next);
    }
    return status;
}

sw_status reading_try(const sw_format *format, sw_slice input, const sw_upload_options *options, sw_buffer *state,
                      sw_recording **recording, sw_error *error)
{
    sw_recording *read = sw_recording_create();
    *recording = NULL;
    if (!read)
        return SW_FAIL_MEMORY(error);
    uint8_t *copy = exact_copy(input);
    sw_status status = format->read(sw_slice_of(copy, input.size), options, read, error);
    free(copy);
    if (sw_recording_failed(read))
        status = SW_FAIL_MEMORY(error);
    if (status == SW_OK)
        status = sw_recording_finish(read, options, sw_identity_add((sw_identity){0}, input), error);
    if (status == SW_OK && state && read->step.run)
        status = run_step(read, state, error);
    if (status == SW_OK)
        *recording = read;
    else
        sw_recording_destroy(read);
    return status;
}

sw_recording *reading_accept(const sw_format *format, sw_slice input)
{
    sw_upload_options options = reading_options();
    sw_recording *recording = NULL;
    sw_error error;
    assert_true(reading_recognises(format, input));
    if (reading_try(format, input, &options, NULL, &recording, &error) != SW_OK)
        fail_msg("%s", error.detail);
    return recording;
}

void reading_assert_refused(const sw_format *format, sw_slice input, sw_status status, const char *detail_part)
{
    sw_upload_options options = reading_options();
    sw_recording *recording = NULL;
    sw_error error = {0};
    sw_status found = reading_try(format, input, &options, NULL, &recording, &error);
    if (found != status || !strstr(error.detail, detail_part))
        fail_msg("status %d, \"%s\"; expected %d, \"%s\"", found, error.detail, status, detail_part);
}

void reading_assert_warned(const sw_recording *recording, const char *part)
{
    for (size_t i = 0; i < recording->warnings.count; i++) {
        if (strstr(recording->warnings.items[i], part))
            return;
    }
    fail_msg("no warning has \"%s\"", part);
}

int64_t reading_cell(const sw_recording *recording, sw_table_id table, size_t row, size_t column)
{
    assert_true(row < recording->tables[table].rows);
    return sw_table_get(&recording->tables[table], table, row).cells[column];
}

const char *reading_text(const sw_recording *recording, sw_table_id table, size_t row, size_t column)
{
    sw_slice text = sw_symbols_string(&recording->interner.symbols, reading_cell(recording, table, row, column));
    return text.size ? (const char *)text.data : "";
}

/* Chains are walked from their ends, so the text grows at its front. */
static void show_before(sw_slice name, const char *joint, sw_slice value, const char *separator)
{
    char rest[sizeof shown];
    memcpy(rest, shown, sizeof rest);
    int size = snprintf(shown, sizeof shown, "%.*s%s%.*s%s%s", SW_QUOTE(name), joint, SW_QUOTE(value),
                        rest[0] ? separator : "", rest);
    assert_in_range(size, 0, sizeof shown - 1);
}

const char *reading_attributes(const sw_recording *recording, int64_t list)
{
    const sw_symbols *symbols = &recording->interner.symbols;
    for (shown[0] = 0; list; list = symbols->attributes.items[list].previous) {
        const sw_attribute *attribute = &symbols->attributes.items[list];
        char digits[SW_ATTRIBUTE_TEXT_SIZE];
        show_before(sw_symbols_string(symbols, attribute->key), "=", sw_attribute_text(symbols, attribute, digits),
                    " ");
    }
    return shown;
}

const char *reading_stack(const sw_recording *recording, size_t sample)
{
    const sw_symbols *symbols = &recording->interner.symbols;
    sw_buffer scratch = {0};
    int64_t stack = reading_cell(recording, SW_TABLE_SAMPLES, sample, SW_SAMPLE_STACK);
    for (shown[0] = 0; stack; stack = symbols->stacks.items[stack].parent)
        show_before(sw_code_frame_name(symbols, symbols->stacks.items[stack].code_frame, &scratch), "", sw_text(""),
                    ";");
    sw_buffer_free(&scratch);
    return shown;
}

static void assert_read_or_refused(const sw_format *format, sw_slice input)
{
    sw_upload_options options = reading_options();
    options.sources = true;
    sw_buffer state = {0};
    sw_recording *recording = NULL;
    sw_error error = {0};
    reading_recognises(format, input);
    sw_status status = reading_try(format, input, &options, &state, &recording, &error);
    assert_in_range(status, SW_OK, SW_ERR_CONFLICT);
    assert_true(status == SW_OK || error.detail[0]);
    sw_recording_destroy(recording);
    sw_buffer_free(&state);
}

void reading_survives_damage(const sw_format *format, sw_slice input)
{
    for (size_t size = 0; size < input.size; size++)
        assert_read_or_refused(format, sw_slice_of(input.data, size));

    unsigned short seed[3] = {1, 2, 3};
    for (int round = 0; input.size > 0 && round < MUTATIONS; round++) {
        uint8_t *changed = exact_copy(input);
        for (long changes = 1 + nrand48(seed) % 3; changes > 0; changes--) {
            size_t at = (size_t)nrand48(seed) % input.size;
            size_t run = (size_t)nrand48(seed) % SW_MIN(12, input.size - at) + 1;
            long way = nrand48(seed) % 4;
            if (way == 0)
                changed[at] = (uint8_t)nrand48(seed);
            else if (way == 1)
                changed[at] = (uint8_t) "0123456789-e"[nrand48(seed) % 12];
            else if (way == 2)
                memset(changed + at, round % 2 ? 0xFF : '9', run);
            else
                memcpy(changed + at, input.data + (size_t)nrand48(seed) % (input.size - run + 1), run);
        }
        assert_read_or_refused(format, sw_slice_of(changed, input.size));
        free(changed);
    }
}

void reading_survives_lack_of_memory(const sw_format *format, sw_slice input, const sw_upload_options *options,
                                     sw_slice state)
{
    size_t in_use = sw_memory_in_use();
    bool failed = true;
    for (long successes = 0; failed; successes++) {
        sw_buffer own_state = {0};
        sw_buffer_put(&own_state, state);
        sw_recording *recording = NULL;
        sw_error error = {0};
        sw_memory_fail_after(successes);
        sw_status status = reading_try(format, input, options, &own_state, &recording, &error);
        failed = sw_memory_fail_after(-1);
        if (status != (failed ? SW_ERR_MEMORY : SW_OK))
            fail_msg("after %ld allocations: status %d, \"%s\"", successes, status, error.detail);
        sw_recording_destroy(recording);
        sw_buffer_free(&own_state);
        assert_int_equal(sw_memory_in_use(), in_use);
    }
}
