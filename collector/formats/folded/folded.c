#include "formats/folded/folded.h"

#include <strings.h>

#include "base/key_set.h"
#include "base/quantity.h"
#include "formats/common/sampled_time.h"

#define LINES_EXAMINED 32
#define USUAL_RATE_HZ 100
/* Among counts of samples some are always smaller than this; among sampled nanoseconds none is. */
#define NANOSECONDS_FROM 100000

typedef struct {
    sw_slice rest;
    uint8_t separator;
    size_t number; /* of the line last taken */
} line_cursor;

typedef struct {
    sw_recording *recording;
    sw_error *error;
    sw_key_set names;
    SW_VEC(sw_id) code_frames; /* by name */
    SW_VEC(sw_id) path;
    SW_VEC(sw_id) rows; /* by stack: the sample that adds up its lines, from 1 */
} reader;

static bool is_blank(uint8_t byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r';
}

static bool is_digit(uint8_t byte)
{
    return byte >= '0' && byte <= '9';
}

static sw_slice trim(sw_slice text)
{
    while (text.size && is_blank(text.data[text.size - 1]))
        text.size--;
    while (text.size && is_blank(text.data[0]))
        text = sw_slice_after(text, 1);
    return text;
}

/* Takes what comes before the next separator, or all that is left. */
static sw_slice take_until(sw_slice *rest, uint8_t separator)
{
    const uint8_t *found = memchr(rest->data, separator, rest->size);
    sw_slice taken = sw_slice_of(rest->data, found ? (size_t)(found - rest->data) : rest->size);
    *rest = sw_slice_after(*rest, taken.size + (found != NULL));
    return taken;
}

static line_cursor lines_of(sw_slice input)
{
    return (line_cursor){.rest = input, .separator = memchr(input.data, '\n', input.size) ? '\n' : '\r'};
}

/* The next line that is not blank, trimmed. */
static bool next_line(line_cursor *lines, sw_slice *line)
{
    while (lines->rest.size) {
        lines->number++;
        *line = trim(take_until(&lines->rest, lines->separator));
        if (line->size)
            return true;
    }
    return false;
}

static bool is_comment(sw_slice line)
{
    return sw_slice_is(line, "#") || (sw_slice_starts_with(line, "# ") && !memchr(line.data, ';', line.size));
}

/* Takes the last word off the line, leaving the stack. */
static sw_slice take_last_word(sw_slice *line)
{
    size_t start = line->size;
    while (start > 0 && !is_blank(line->data[start - 1]))
        start--;
    sw_slice word = sw_slice_after(*line, start);
    *line = trim(sw_slice_of(line->data, start));
    return word;
}

static bool is_number(sw_slice word)
{
    for (size_t i = 0; i < word.size; i++) {
        if (!is_digit(word.data[i]) && word.data[i] != '.' && !(i == 0 && word.data[i] == '-'))
            return false;
    }
    return word.size && is_digit(word.data[word.size - 1]);
}

static sw_status parse_count(sw_slice word, int64_t *count, sw_error *error)
{
    /* Scripts that add in floating point write "12.0". */
    size_t whole = word.size;
    while (whole > 1 && word.data[whole - 1] == '0')
        whole--;
    if (whole > 1 && word.data[whole - 1] == '.' && word.size - whole != 3)
        word.size = whole - 1;
    return sw_parse_integer(word, -INT64_MAX, INT64_MAX, count, error);
}

/* The marks that perf's and async-profiler's converters add. They stay part of the name. */
static const char *category_of(sw_slice name)
{
    sw_slice suffix = sw_slice_after(name, name.size - SW_MIN(name.size, 4));
    if (sw_slice_is(suffix, "_[k]"))
        return "kernel";
    if (sw_slice_is(suffix, "_[j]"))
        return "jit";
    return sw_slice_is(suffix, "_[i]") ? "inlined" : "";
}

/* 0 when memory runs out. */
static sw_id code_frame_named(reader *in, sw_slice name)
{
    size_t number = sw_key_set_add(&in->names, name);
    if (number == SW_NO_KEY)
        return 0;
    if (number < in->code_frames.count)
        return in->code_frames.items[number];

    sw_interner *interner = &in->recording->interner;
    sw_code_frame code_frame = {
        .function = sw_intern_function(interner, (sw_function){.name = sw_recording_string(in->recording, name)})};
    code_frame.category = sw_intern_string(interner, sw_text(category_of(name)));
    sw_id id = sw_intern_code_frame(interner, code_frame);
    return SW_VEC_PUSH(&in->code_frames, id) ? id : 0;
}

static sw_status read_stack(reader *in, sw_slice text, sw_id *stack)
{
    in->path.count = 0;
    while (text.size) {
        sw_slice name = take_until(&text, ';');
        if (name.size == 0)
            continue;
        if (in->path.count == SW_STACK_DEPTH_MAX)
            return SW_FAIL(in->error, SW_ERR_LIMIT, "its stack is deeper than the limit of %d code frames",
                           SW_STACK_DEPTH_MAX);
        sw_id code_frame = code_frame_named(in, name);
        if (!code_frame || !SW_VEC_PUSH(&in->path, code_frame))
            return SW_FAIL_MEMORY(in->error);
    }
    *stack = sw_intern_path(&in->recording->interner, 0, in->path.items, in->path.count);
    return sw_recording_failed(in->recording) ? SW_FAIL_MEMORY(in->error) : SW_OK;
}

static sw_status add_sample(reader *in, sw_slice text, int64_t count)
{
    sw_id stack = 0;
    SW_TRY(read_stack(in, text, &stack));
    if (!SW_VEC_EXTEND(&in->rows, (size_t)stack + 1))
        return SW_FAIL_MEMORY(in->error);

    sw_id *row = &in->rows.items[stack];
    int64_t *counts = in->recording->tables[SW_TABLE_SAMPLES].columns[SW_SAMPLE_VALUES];
    int64_t sum = 0;
    if (*row && !__builtin_add_overflow(counts[*row - 1], count, &sum) && sum != SW_ABSENT) {
        counts[*row - 1] = sum;
        return SW_OK;
    }
    sw_row sample = sw_row_blank(SW_TABLE_SAMPLES);
    sample.cells[SW_SAMPLE_STACK] = stack;
    sample.cells[SW_SAMPLE_VALUES] = count;
    *row = sw_recording_add(in->recording, &sample);
    return *row ? SW_OK : SW_FAIL_MEMORY(in->error);
}

static sw_status read_counted_line(reader *in, sw_slice line, bool *has_two_counts)
{
    sw_slice stack = line;
    sw_slice word = take_last_word(&stack);
    if (!is_digit(word.data[word.size - 1]) || (stack.size == 0 && !is_number(word)))
        return SW_FAIL(in->error, SW_ERR_MALFORMED,
                       "it ends in \"%.*s\", not in a space and a count (for stacks without counts, add format=lines)",
                       SW_QUOTE(sw_slice_after(line, line.size - SW_MIN(line.size, 40))));
    int64_t count = 0;
    SW_TRY(parse_count(word, &count, in->error));
    sw_slice shorter = stack;
    *has_two_counts = is_number(take_last_word(&shorter));
    return add_sample(in, stack, count);
}

static sw_status read_lines(reader *in, sw_slice input, bool counted)
{
    bool all_have_two_counts = true;
    sw_slice line;
    for (line_cursor lines = lines_of(input); next_line(&lines, &line);) {
        if (is_comment(line)) {
            if (is_number(take_last_word(&line)))
                sw_recording_warn(in->recording, "line %zu starts with \"# \", so it is a comment and was not counted",
                                  lines.number);
            continue;
        }
        bool has_two_counts = false;
        SW_TRY_AT(counted ? read_counted_line(in, line, &has_two_counts) : add_sample(in, line, 1), in->error,
                  "line %zu", lines.number);
        all_have_two_counts &= has_two_counts;
    }
    if (all_have_two_counts && in->recording->tables[SW_TABLE_SAMPLES].rows > 1)
        sw_recording_warn(in->recording, "every line ends in two numbers, as in a comparison of two profiles; the "
                                         "first was read as part of a name");
    return SW_OK;
}

static bool counts_look_like_nanoseconds(const sw_table *samples)
{
    for (size_t row = 0; row < samples->rows; row++) {
        int64_t count = samples->columns[SW_SAMPLE_VALUES][row];
        if (count != 0 && count > -NANOSECONDS_FROM && count < NANOSECONDS_FROM)
            return false;
    }
    return samples->rows > 0;
}

/* Makes the counts `samples`, and adds the time that they stand for. */
static sw_status add_sampled_time(sw_recording *recording, sw_slice clock, double rate_hz, sw_error *error)
{
    size_t column = 0;
    SW_TRY(sw_recording_add_type(recording, (sw_sample_type){.name = sw_text("samples")}, &column, error));
    return sw_add_sampled_time(recording, clock, rate_hz, error);
}

/* Says what the counts are, from `type`, which is NAME or NAME:UNIT, and the rate. */
static sw_status settle_types(const sw_upload_options *options, sw_recording *recording, sw_error *error)
{
    sw_slice unit = options->type.size ? options->type : sw_text("");
    sw_slice name = sw_type_name_canonical(take_until(&unit, ':'));
    bool is_samples = sw_slice_is(name, "samples");
    if (options->rate_hz != 0 && unit.size == 0 && (is_samples || sw_unit_nanoseconds(sw_type_usual_unit(name))))
        return add_sampled_time(recording, is_samples ? sw_text("cpu") : name, options->rate_hz, error);
    if (options->rate_hz != 0)
        sw_recording_warn(recording, "the rate was ignored: counts of %.*s are not samples of time",
                          SW_QUOTE(options->type));

    if (unit.size == 0 && (sw_slice_is(name, "cpu") || sw_slice_is(name, "wall"))) {
        bool are_times = counts_look_like_nanoseconds(&recording->tables[SW_TABLE_SAMPLES]);
        sw_recording_warn(recording,
                          "no rate was given, so the counts were read as %s; to be sure, add rate=HZ or "
                          "use type=%.*s:nanoseconds",
                          are_times ? "nanoseconds" : "samples at 100 Hz", SW_QUOTE(name));
        if (!are_times)
            return add_sampled_time(recording, name, USUAL_RATE_HZ, error);
    }
    size_t column = 0;
    return sw_recording_add_type(recording, (sw_sample_type){.name = name, .unit = unit}, &column, error);
}

static sw_status read_text(sw_slice input, bool counted, const sw_upload_options *options, sw_recording *recording,
                           sw_error *error)
{
    reader in = {.recording = recording, .error = error};
    sw_status status = read_lines(&in, input, counted);
    sw_key_set_free(&in.names);
    SW_VEC_FREE(&in.code_frames);
    SW_VEC_FREE(&in.path);
    SW_VEC_FREE(&in.rows);
    return status == SW_OK ? settle_types(options, recording, error) : status;
}

static sw_status read_folded(sw_slice input, const sw_upload_options *options, sw_recording *recording, sw_error *error)
{
    return read_text(input, true, options, recording, error);
}

static sw_status read_uncounted(sw_slice input, const sw_upload_options *options, sw_recording *recording,
                                sw_error *error)
{
    return read_text(input, false, options, recording, error);
}

static bool is_markup(sw_slice line)
{
    static const char *const openings[] = {"<!", "<?", "<html", "<svg"};
    for (size_t i = 0; i < SW_COUNT(openings); i++) {
        size_t size = strlen(openings[i]);
        if (line.size >= size && strncasecmp((const char *)line.data, openings[i], size) == 0)
            return true;
    }
    return false;
}

/* Names joined as a stack's are, where prose and source code would put a space or a line's end. */
static bool joins_names(sw_slice line)
{
    bool joins = false;
    for (size_t i = 0; i < line.size; i++) {
        if (line.data[i] < ' ' && line.data[i] != '\t')
            return false;
        joins |= line.data[i] == ';' && i > 0 && i + 1 < line.size && !is_blank(line.data[i + 1]);
    }
    return joins;
}

/* Half of the first lines are enough, so that a damaged file is still recognised, and refused with its place. */
static bool recognises(sw_slice input)
{
    size_t examined = 0;
    size_t stacks = 0;
    sw_slice line;
    for (line_cursor lines = lines_of(input); examined < LINES_EXAMINED && next_line(&lines, &line);) {
        if (examined == 0 && is_markup(line))
            return false;
        if (is_comment(line))
            continue;
        examined++;
        /* An empty stack leaves only the space and the count. */
        bool indented = line.data > input.data && line.data[-1] == ' ';
        stacks += joins_names(line) || (is_number(take_last_word(&line)) && (line.size > 0 || indented));
    }
    return stacks > 0 && stacks * 2 >= examined;
}

static bool recognises_nothing(sw_slice input)
{
    (void)input;
    return false;
}

const sw_format sw_format_folded = {.name = "folded", .recognises = recognises, .read = read_folded};
const sw_format sw_format_lines = {.name = "lines", .recognises = recognises_nothing, .read = read_uncounted};
