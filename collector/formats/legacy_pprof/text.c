/* After a line that says which profile it is, each entry is "NUMBERS @ ADDRESSES". Go adds the stack's names in
 * comments below it, and gperftools a memory map at the end. Values are scaled as pprof scales them. */
#include <math.h>

#include "encoding/text_fields.h"
#include "formats/common/words.h"
#include "formats/legacy_pprof/legacy_pprof.h"
#include "formats/legacy_pprof/memory_map.h"
#include "model/names.h"

#define NUMBERS_MAX 4
#define FIRST_LINE_BYTES_MAX 256

typedef enum {
    NOT_LEGACY,
    HEAP,       /* "LIVE: BYTES [ALLOCATED: BYTES]" */
    CONTENTION, /* "CYCLES COUNT" */
    COUNTS,     /* of goroutines, of threads created, or of what a program counts itself */
    THREADS,    /* each "--- Thread ... ---", and then its addresses */
} profile_kind;

typedef struct {
    sw_native_stacks stacks;
    sw_error *error;
    profile_kind kind;
    bool has_allocations;
    double cycles_per_ns;
    uint64_t stated; /* what the first numbers of the entries must add up to, or 0 */

    /* The entry that is being read. */
    bool is_open;
    sw_row row;
    sw_code_frame_ids named; /* innermost first */
    sw_id last_stack;
    uint64_t counted;
} reader;

static sw_slice take_first_line(sw_slice *input)
{
    while (input->size && strchr(" \t\r\n", input->data[0]) && input->data[0])
        *input = sw_slice_after(*input, 1);
    sw_slice head = sw_slice_of(input->data, SW_MIN(input->size, FIRST_LINE_BYTES_MAX));
    sw_slice line = sw_take_line(&head);
    *input = sw_slice_after(*input, (size_t)(head.data - input->data));
    return line;
}

static profile_kind kind_of(sw_slice line)
{
    if (sw_slice_starts_with(line, "heap profile:") && sw_slice_contains(line, "@"))
        return HEAP;
    if (sw_name_starts_with_any(line, SW_WORDS("--- contention:", "--- contentionz ", "--- mutex:")))
        return CONTENTION;
    if (sw_slice_starts_with(line, "--- threadz ") ||
        (sw_slice_starts_with(line, "--- Thread ") && sw_slice_ends_with(line, "stack: ---")))
        return THREADS;
    bool is_stack = sw_slice_contains(sw_take_word(&line), ";");
    return !is_stack && sw_slice_starts_with(line, "profile: total ") ? COUNTS : NOT_LEGACY;
}

/* Those before the "@", whatever stands between them. Returns how many, or more than NUMBERS_MAX if one is bad. */
static size_t read_numbers(sw_slice line, int64_t numbers[NUMBERS_MAX])
{
    size_t count = 0;
    for (size_t start = 0, end = 0; start < line.size && line.data[start] != '@'; start = SW_MAX(end, start + 1)) {
        end = start;
        while (end < line.size && !strchr(" \t:[]@", line.data[end]))
            end++;
        if (end == start)
            continue;
        bool is_negative = line.data[start] == '-';
        uint64_t number = 0;
        if (count == NUMBERS_MAX ||
            !sw_word_to_number(sw_slice_of(line.data + start + is_negative, end - start - is_negative), 10, &number) ||
            number > INT64_MAX)
            return NUMBERS_MAX + 1;
        numbers[count++] = is_negative ? -(int64_t)number : (int64_t)number;
    }
    return count;
}

static sw_status add_types(reader *in, const char *period_type, const char *const *names)
{
    sw_recording *recording = in->stacks.recording;
    for (size_t column = 0; *names; names++)
        SW_TRY(sw_recording_add_type(recording, (sw_sample_type){.name = sw_text(*names)}, &column, in->error));
    recording->layout.period_type = sw_text(period_type);
    recording->layout.period_unit = sw_type_usual_unit(sw_text(period_type));
    return SW_OK;
}

static sw_status read_heap_heading(reader *in, sw_slice line)
{
    int64_t totals[NUMBERS_MAX];
    sw_slice sampling = sw_without_gaps(sw_name_after_last(line, '@'));
    sw_slice method = sw_name_before(sampling, "/");
    uint64_t period = 0;
    if (read_numbers(sw_name_without_prefix(line, "heap profile:"), totals) != NUMBERS_MAX ||
        (method.size < sampling.size && !sw_word_to_number(sw_name_after_last(sampling, '/'), 10, &period)) ||
        period > INT64_MAX)
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "line 1 is not the heading of a heap profile");
    /* Go writes twice its period. */
    if (sw_slice_is(method, "heap"))
        period /= 2;
    else if (!sw_name_is_any(method, SW_WORDS("heap_v2", "heapz_v2")))
        period = 1;
    in->stacks.recording->period = (int64_t)period;
    in->stated = (uint64_t)SW_MAX(totals[0], 0);
    /* A sampled heap of gperftools repeats the live values in place of the allocated ones. */
    in->has_allocations = sw_name_is_any(method, SW_WORDS("heap", "heapprofile")) ||
                          (totals[2] && totals[2] != totals[0]) || (totals[3] && totals[3] != totals[1]);
    const char *const *names = SW_WORDS("alloc_objects", "alloc_space", "inuse_objects", "inuse_space");
    return add_types(in, "space", in->has_allocations ? names : names + 2);
}

static sw_status read_heading(reader *in, sw_slice line)
{
    sw_recording *recording = in->stacks.recording;
    recording->period = 1;
    in->kind = kind_of(line);
    if (in->kind == NOT_LEGACY)
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "\"%.*s\" is not the heading of a profile", SW_QUOTE(line));
    if (in->kind == HEAP)
        return read_heap_heading(in, line);
    if (in->kind == CONTENTION) {
        recording->layout.profile = sw_text(sw_slice_starts_with(line, "--- contention:") ? "block" : "mutex");
        return add_types(in, "contentions", SW_WORDS("contentions", "delay"));
    }
    size_t column = 0;
    sw_slice name = in->kind == THREADS ? sw_text("thread") : sw_take_word(&line);
    SW_TRY(
        sw_recording_add_type(recording, (sw_sample_type){name, sw_text("count"), SW_KIND_LEVEL}, &column, in->error));
    recording->layout.period_type = recording->layout.types[0].name;
    recording->layout.period_unit = sw_text("count");
    return SW_OK;
}

static bool fits(double value, int64_t *whole)
{
    *whole = fabs(value) < 9e18 ? (int64_t)value : 0;
    return fabs(value) < 9e18;
}

/* An allocation of S bytes is sampled with the probability 1 - exp(-S / period). */
static bool scale_heap(const int64_t sampled[2], int64_t period, int64_t values[2])
{
    bool is_empty = sampled[0] == 0 || sampled[1] == 0;
    values[0] = is_empty && period > 1 ? 0 : sampled[0];
    values[1] = is_empty ? 0 : sampled[1];
    if (is_empty || period <= 1)
        return sampled[0] != 0 || sampled[1] == 0;
    double scale = 1 / (1 - exp(-((double)sampled[1] / (double)sampled[0]) / (double)period));
    return fits((double)sampled[0] * scale, &values[0]) && fits((double)sampled[1] * scale, &values[1]);
}

static bool read_values(reader *in, sw_slice line)
{
    sw_recording *recording = in->stacks.recording;
    int64_t numbers[NUMBERS_MAX] = {0};
    size_t count = read_numbers(line, numbers);
    int64_t *values = &in->row.cells[SW_SAMPLE_VALUES];
    in->counted += (uint64_t)numbers[0];
    if (in->kind == COUNTS) {
        values[0] = numbers[0];
        return count == 1;
    }
    if (in->kind == CONTENTION) {
        int64_t period = SW_MAX(recording->period, 1);
        values[1] = numbers[0];
        return count == 2 && fits((double)numbers[1] * (double)period, &values[0]) &&
               (in->cycles_per_ns <= 0 || fits((double)numbers[0] * (double)period / in->cycles_per_ns, &values[1]));
    }
    const int64_t *sized = numbers[0] || !in->has_allocations ? numbers : numbers + 2;
    if (sized[0] > 0 && recording->period > 1) {
        sw_attribute size = {sized[1] / sized[0], .key = sw_word(recording, "bytes"), .kind = SW_ATTRIBUTE_INTEGER};
        in->row.cells[SW_ATTRIBUTES] = sw_intern_attribute(&recording->interner, size);
    }
    return count == NUMBERS_MAX && (!in->has_allocations || scale_heap(numbers + 2, recording->period, values)) &&
           scale_heap(numbers, recording->period, in->has_allocations ? values + 2 : values);
}

static bool read_address(sw_slice word, uint64_t *address)
{
    return sw_slice_starts_with(word, "0x") && sw_word_to_number(sw_slice_after(word, 2), 16, address);
}

/* Returns whether all its words are addresses. */
static bool push_addresses(reader *in, sw_slice words)
{
    bool are_all = true;
    while (words.size) {
        sw_native_frame frame = {.is_return = in->kind != THREADS || in->stacks.frames.count > 0};
        if (read_address(sw_name_without_ending(sw_take_word(&words), ":"), &frame.address))
            sw_native_stacks_push(&in->stacks, frame);
        else
            are_all = false;
    }
    return are_all;
}

/* "ADDRESS FUNCTION+OFFSET FILE:LINE". */
static void read_named_frame(reader *in, sw_slice text)
{
    sw_recording *recording = in->stacks.recording;
    sw_code_frame frame = {0};
    if (!read_address(sw_take_word(&text), &frame.offset))
        return;
    sw_slice name = sw_name_before(text, "+0x");
    text = sw_slice_after(text, name.size);
    sw_take_word(&text);
    sw_slice digits = sw_name_after_last(text, ':');
    uint64_t line = 0;
    if (digits.size < text.size && sw_word_to_number(digits, 10, &line) && line <= UINT32_MAX) {
        frame.line = (uint32_t)line;
        text.size -= digits.size + 1;
    }
    sw_function function = {.name = sw_recording_string(recording, name)};
    function.file = sw_recording_string(recording, text);
    frame.function = sw_intern_function(&recording->interner, function);
    if (!SW_VEC_PUSH(&in->named, sw_intern_code_frame(&recording->interner, frame)))
        sw_recording_fail(recording);
}

/* The content of the next string in quotes. Its escapes stay, except those of a quote or a backslash. */
static sw_id take_quoted(sw_recording *recording, sw_cursor *at)
{
    sw_buffer text = {0};
    while (sw_cursor_byte(at) != '"' && !at->failed)
        continue;
    for (uint8_t byte; (byte = sw_cursor_byte(at)) != '"' && !at->failed;) {
        bool is_escape = byte == '\\' && sw_cursor_left(at) > 0 && (*at->next == '"' || *at->next == '\\');
        sw_buffer_put_byte(&text, is_escape ? sw_cursor_byte(at) : byte);
    }
    if (text.failed)
        sw_recording_fail(recording);
    sw_id id = sw_recording_string(recording, sw_buffer_slice(&text));
    sw_buffer_free(&text);
    return id;
}

static void read_comment(reader *in, sw_slice text)
{
    if (!sw_slice_starts_with(text, "labels: {")) {
        read_named_frame(in, text);
        return;
    }
    sw_recording *recording = in->stacks.recording;
    int64_t *list = &in->row.cells[SW_ATTRIBUTES];
    for (sw_cursor at = sw_cursor_over(text); !at.failed;) {
        sw_id key = take_quoted(recording, &at);
        sw_id value = take_quoted(recording, &at);
        if (key && !at.failed)
            *list = sw_recording_text_attribute(recording, (sw_id)*list, key, value);
    }
}

static void close_entry(reader *in)
{
    if (!in->is_open)
        return;
    sw_recording *recording = in->stacks.recording;
    sw_id stack = 0;
    if (in->named.count)
        in->stacks.frames.count = 0;
    else if (in->kind == THREADS && in->stacks.frames.count == 0)
        stack = in->last_stack; /* "same as previous thread" */
    else
        stack = sw_native_stacks_take(&in->stacks, false);
    for (; in->named.count > 0; in->named.count--)
        stack = sw_intern_stack(&recording->interner, stack, in->named.items[in->named.count - 1]);
    in->row.cells[SW_SAMPLE_STACK] = in->last_stack = stack;
    sw_recording_add(recording, &in->row);
    in->is_open = false;
}

static void open_entry(reader *in)
{
    close_entry(in);
    in->is_open = true;
    in->row = sw_row_blank(SW_TABLE_SAMPLES);
}

/* "NAME=VALUE", before the entries of a contention profile. */
static void read_setting(reader *in, sw_slice line)
{
    sw_slice name = sw_without_gaps(sw_name_before(line, "="));
    uint64_t value = 0;
    if (!sw_word_to_number(sw_without_gaps(sw_name_after_last(line, '=')), 10, &value) || value > INT64_MAX)
        return;
    if (sw_slice_is(name, "cycles/second"))
        in->cycles_per_ns = (double)value / 1e9;
    else if (sw_slice_is(name, "sampling period"))
        in->stacks.recording->period = (int64_t)value;
    else if (sw_slice_is(name, "discarded samples"))
        in->stacks.recording->losses.dropped_samples = (int64_t)value;
}

static sw_status read_line(reader *in, sw_slice line)
{
    if (line.size == 0)
        return SW_OK;
    if (line.data[0] == '#') {
        if (in->is_open)
            read_comment(in, sw_without_gaps(sw_slice_after(line, 1)));
    } else if (in->kind == THREADS) {
        if (sw_slice_starts_with(line, "--- Thread ")) {
            open_entry(in);
            in->row.cells[SW_SAMPLE_VALUES] = 1;
        } else if (in->is_open) {
            push_addresses(in, line);
        }
    } else if (in->kind == CONTENTION && sw_slice_contains(line, "=")) {
        read_setting(in, line);
    } else {
        open_entry(in);
        const uint8_t *mark = memchr(line.data, '@', line.size);
        if (!mark || !read_values(in, line) ||
            !push_addresses(in, sw_without_gaps(sw_slice_after(line, (size_t)(mark + 1 - line.data)))))
            return SW_FAIL(in->error, SW_ERR_MALFORMED, "\"%.*s\" is not an entry of this profile", SW_QUOTE(line));
    }
    return SW_OK;
}

static sw_status read_profile(reader *in, sw_slice input)
{
    sw_slice entries = input;
    sw_slice heading = take_first_line(&entries);
    SW_TRY(read_heading(in, heading));
    if (in->kind == THREADS)
        SW_TRY(read_line(in, heading));
    sw_slice map = entries;
    if (entries.size)
        entries = sw_name_before_any(entries, SW_WORDS("MAPPED_LIBRARIES:", "--- Memory map: ---"));
    sw_memory_map_read(&in->stacks, sw_slice_after(map, entries.size));
    for (size_t number = 2; entries.size && !sw_slice_starts_with(entries, "MAPPED_LIBRARIES:"); number++)
        SW_TRY_AT(read_line(in, sw_take_line(&entries)), in->error, "line %zu", number);
    close_entry(in);

    if (in->kind == COUNTS && !sw_word_to_number(sw_name_after_last(heading, ' '), 10, &in->stated))
        in->stated = 0;
    if (in->stated > in->counted)
        SW_RECORDING_SKIPPED(in->stacks.recording, 1, "it is cut short: its entries add up to less than its total");
    return SW_OK;
}

static sw_status read_text(sw_slice input, const sw_upload_options *options, sw_recording *recording, sw_error *error)
{
    reader in = {.stacks = {.recording = recording, .local = options->local_code}, .error = error};
    sw_status status = read_profile(&in, input);
    SW_VEC_FREE(&in.named);
    sw_legacy_stacks_close(&in.stacks);
    return status;
}

static bool recognises(sw_slice input)
{
    return kind_of(take_first_line(&input)) != NOT_LEGACY;
}

const sw_format sw_format_legacy_text = {.name = "pprof-legacy", .recognises = recognises, .read = read_text};
