#include "formats/folded/folded.h"

#include <math.h>
#include <strings.h>

#include "base/key_set.h"
#include "base/quantity.h"
#include "encoding/json/reader.h"
#include "formats/common/fractions.h"
#include "formats/common/sampled_time.h"

#define LINES_EXAMINED 32
#define NAME_WORDS_MAX 3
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
    sw_fractions fractions;
    size_t ambiguous_points; /* counts such as 1.234 */
    size_t decimal_points;   /* and those whose point cannot separate thousands */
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

static sw_status parse_count(reader *in, sw_slice word, int64_t *count, double *part)
{
    double value = 0;
    bool exact = false;
    if (sw_parse_integer(word, -INT64_MAX, INT64_MAX, count, in->error) == SW_OK)
        return SW_OK;
    if (!sw_json_parse_decimal(word, 0, count, &exact) || !sw_json_parse_real(word, &value))
        return SW_FAIL(in->error, SW_ERR_MALFORMED,
                       "\"%.*s\" is not a number that fits in 64 bits, written as 1234 or 12.5", SW_QUOTE(word));
    if (!exact)
        *part = sw_fraction_split(value, count);
    bool may_be_grouped = word.size > 4 && word.size < 8 && word.data[word.size - 4] == '.' && word.data[0] != '0';
    ++*(may_be_grouped ? &in->ambiguous_points : &in->decimal_points);
    return SW_OK;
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

static sw_status add_sample(reader *in, sw_slice text, int64_t count, double part)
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
    } else {
        sw_row sample = sw_row_blank(SW_TABLE_SAMPLES);
        sample.cells[SW_SAMPLE_STACK] = stack;
        sample.cells[SW_SAMPLE_VALUES] = count;
        *row = sw_recording_add(in->recording, &sample);
    }
    sw_fractions_add(&in->fractions, in->recording, *row, part);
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
    double part = 0;
    SW_TRY(parse_count(in, word, &count, &part));
    sw_slice shorter = stack;
    *has_two_counts = is_number(take_last_word(&shorter));
    return add_sample(in, stack, count, part);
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
        SW_TRY_AT(counted ? read_counted_line(in, line, &has_two_counts) : add_sample(in, line, 1, 0), in->error,
                  "line %zu", lines.number);
        all_have_two_counts &= has_two_counts;
    }
    if (in->ambiguous_points && !in->decimal_points)
        sw_recording_warn(
            in->recording,
            "counts such as 1.234 were read as fractions; if their points separate thousands, remove them");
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

/* Adds the fractions to a column that holds `scale` nanoseconds for each whole count. */
static sw_status add_fractions_of_time(reader *in, size_t column, int64_t scale)
{
    int64_t *times = in->recording->tables[SW_TABLE_SAMPLES].columns[column];
    for (size_t i = 0; i < in->fractions.count; i++) {
        int64_t *time_ns = &times[in->fractions.items[i].row - 1];
        if (__builtin_add_overflow(*time_ns, llround(in->fractions.items[i].part * (double)scale), time_ns))
            return SW_FAIL(in->error, SW_ERR_MALFORMED, "a stack's time does not fit in 64 bits");
    }
    return SW_OK;
}

/* Times keep their fractions, as nanoseconds. Anything else is rounded so that the sums stay right. */
static sw_status settle_fractions(reader *in)
{
    sw_recording *recording = in->recording;
    sw_table *samples = &recording->tables[SW_TABLE_SAMPLES];
    sw_sample_type *type = &recording->layout.types[0];
    int64_t scale = sw_unit_nanoseconds(type->unit);
    if (scale > 1) {
        for (size_t row = 0; row < samples->rows; row++) {
            int64_t *value = &samples->columns[SW_SAMPLE_VALUES][row];
            if (__builtin_mul_overflow(*value, scale, value) || *value == SW_ABSENT)
                return SW_FAIL(in->error, SW_ERR_MALFORMED, "a stack's time does not fit in 64 bits");
        }
        type->unit = sw_text("nanoseconds");
        return add_fractions_of_time(in, SW_SAMPLE_VALUES, scale);
    }
    if (recording->layout.type_count > 1)
        SW_TRY(add_fractions_of_time(in, SW_SAMPLE_VALUES + 1, recording->period));
    sw_fractions_deal(&in->fractions, recording, SW_SAMPLE_VALUES);
    return SW_OK;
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
    if (status == SW_OK)
        status = settle_types(options, recording, error);
    if (status == SW_OK && in.fractions.count)
        status = settle_fractions(&in);
    SW_VEC_FREE(&in.fractions);
    return status;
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
    return joins && !strchr("{};", line.data[line.size - 1]);
}

/* Whether it can be a stack of one function. Reports, tables and logs end lines in numbers too, but they line up
 * columns, put a sign before the number, or run to many words. */
static bool is_lone_name(sw_slice text)
{
    size_t words = 1;
    for (size_t i = 0; i < text.size && !strchr("(<[", text.data[i]); i++)
        words += text.data[i] == ' ';
    return words <= NAME_WORDS_MAX && !sw_slice_contains(text, "  ") && !sw_slice_contains(text, "\t") &&
           !sw_slice_ends_with(text, ":") && !sw_slice_ends_with(text, " +") && !sw_slice_ends_with(text, " =");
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
        bool joins = joins_names(line);
        stacks += joins || (is_number(take_last_word(&line)) && (line.size > 0 ? is_lone_name(line) : indented));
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
