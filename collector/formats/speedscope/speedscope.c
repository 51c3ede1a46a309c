#include "formats/speedscope/speedscope.h"

#include "encoding/json/outline.h"
#include "formats/common/fractions.h"
#include "formats/common/sampled_time.h"

typedef struct {
    int64_t index;
    sw_id stack;
} open_call;

/* A weight or an event's place. Times in larger units than nanoseconds are rounded to those, and have no part. */
typedef struct {
    int64_t whole;
    double part;
} amount;

typedef struct {
    sw_recording *recording;
    const sw_upload_options *options;
    sw_error *error;
    SW_VEC(sw_id) code_frames;
    SW_VEC(sw_id) path;
    SW_VEC(open_call) calls;
    sw_fractions fractions[SW_COLUMNS_MAX]; /* by column */

    /* Of the profile being read. */
    sw_row blank;
    int64_t unit_ns; /* 0 unless it measures time */
    size_t weight_column;
} reader;

static uint32_t position(sw_json value)
{
    int64_t number = sw_json_rounded(value, 0);
    return number > 0 && number <= UINT32_MAX ? (uint32_t)number : 0;
}

static void read_code_frames(reader *in, sw_json list)
{
    static const char *const names[] = {"name", "file", "line", "col"};
    sw_recording *recording = in->recording;
    SW_JSON_EACH (item, list) {
        sw_json members[SW_COUNT(names)];
        sw_json_pick(item, names, members, SW_COUNT(names));
        sw_function function = {.name = sw_recording_string(recording, sw_json_text(members[0]))};
        function.file = sw_recording_string(recording, sw_json_text(members[1]));
        sw_code_frame code_frame = {.function = sw_intern_function(&recording->interner, function),
                                    .line = position(members[2]),
                                    .column = position(members[3])};
        if (!SW_VEC_PUSH(&in->code_frames, sw_intern_code_frame(&recording->interner, code_frame)) ||
            sw_recording_failed(recording))
            sw_json_fail_memory(item.document);
    }
}

static size_t column_of(reader *in, sw_json place, sw_slice name, const char *unit)
{
    sw_layout *layout = &in->recording->layout;
    int known = sw_layout_find(layout, sw_type_name_canonical(name));
    size_t column = SW_SAMPLE_VALUES + (size_t)SW_MAX(known, 0);
    if (known >= 0 && !sw_slice_is(layout->types[known].unit, unit))
        sw_json_fail(place, SW_ERR_MALFORMED, "the type %.*s cannot be in both %.*s and %s", SW_QUOTE(name),
                     SW_QUOTE(layout->types[known].unit), unit);
    sw_sample_type type = {.name = name, .unit = sw_text(unit)};
    if (known < 0 && sw_recording_add_type(in->recording, type, &column, in->error) != SW_OK)
        sw_json_fail(place, SW_ERR_LIMIT, "there are more than the limit of %d sample types", SW_SAMPLE_TYPES_MAX);
    return column;
}

/* The option `type` names the weights that are in its usual unit. */
static size_t choose_column(reader *in, sw_json place, const char *unit, const char *usual_name)
{
    sw_slice wanted = in->options->type;
    bool fits = wanted.size && sw_slice_is(sw_type_usual_unit(wanted), unit);
    return column_of(in, place, fits ? wanted : sw_text(usual_name), unit);
}

static void read_unit(reader *in, sw_json unit)
{
    in->unit_ns = sw_unit_nanoseconds(sw_json_text(unit));
    if (in->unit_ns)
        in->weight_column = choose_column(in, unit, "nanoseconds", "wall");
    else if (sw_json_is(unit, "bytes"))
        in->weight_column = choose_column(in, unit, "bytes", "bytes");
    else if (sw_json_is(unit, "none"))
        in->weight_column = choose_column(in, unit, "count", "samples");
    else
        sw_json_fail(unit, SW_ERR_MALFORMED, "\"%.*s\" is not a unit of time, bytes or none",
                     SW_QUOTE(sw_json_text(unit)));
}

static amount read_amount(const reader *in, sw_json value)
{
    if (!sw_json_is_set(value)) {
        sw_json_fail(value, SW_ERR_MALFORMED, "it is not a number");
        return (amount){0};
    }
    amount read = {.whole = sw_or_zero(sw_json_time(value, in->unit_ns ? in->unit_ns : 1))};
    if (in->unit_ns <= 1)
        read.part = sw_fraction_split(sw_json_real(value, 0), &read.whole);
    return read;
}

static void add_sample(reader *in, sw_row *sample, amount weight)
{
    sample->cells[in->weight_column] = weight.whole;
    sw_id row = sw_recording_add(in->recording, sample);
    sw_fractions_add(&in->fractions[in->weight_column], in->recording, row, weight.part);
}

/* -1 on failure. */
static int64_t read_index(const reader *in, sw_json value)
{
    int64_t index = sw_json_index(value, in->code_frames.count, "frames");
    if (index < 0)
        sw_json_fail(value, SW_ERR_MALFORMED, "it names no code frame");
    return index;
}

static void refuse_depth(sw_json place)
{
    sw_json_fail(place, SW_ERR_LIMIT, "the stack is deeper than the limit of %d code frames", SW_STACK_DEPTH_MAX);
}

static sw_id read_stack(reader *in, sw_json list)
{
    in->path.count = 0;
    SW_JSON_EACH (item, list) {
        int64_t index = read_index(in, item);
        if (in->path.count == SW_STACK_DEPTH_MAX)
            refuse_depth(list);
        else if (index >= 0 && !SW_VEC_PUSH(&in->path, in->code_frames.items[index]))
            sw_json_fail_memory(item.document);
    }
    return sw_intern_path(&in->recording->interner, 0, in->path.items, in->path.count);
}

/* Its samples are in order, but those of idle time are often left out, so the weights do not give their times. */
static void read_sampled(reader *in, sw_json profile)
{
    sw_json samples = sw_json_require(profile, "samples");
    sw_json weights = sw_json_require(profile, "weights");
    if (sw_json_count(samples) != sw_json_count(weights))
        sw_json_fail(weights, SW_ERR_MALFORMED, "there are %zu weights for %zu samples", sw_json_count(weights),
                     sw_json_count(samples));
    size_t count_column = in->unit_ns ? column_of(in, profile, sw_text("samples"), "count") : 0;
    sw_json weight = sw_json_first(weights);
    SW_JSON_EACH (stack, samples) {
        sw_row sample = in->blank;
        sample.cells[SW_SAMPLE_STACK] = read_stack(in, stack);
        amount value = read_amount(in, weight);
        if (value.whole < 0)
            sw_json_fail(weight, SW_ERR_MALFORMED, "a weight cannot be negative");
        if (count_column)
            sample.cells[count_column] = 1;
        add_sample(in, &sample, value);
        if (sw_recording_failed(in->recording))
            sw_json_fail_memory(stack.document);
        weight = sw_json_next(weight);
    }
}

static sw_id innermost_call(const reader *in)
{
    return in->calls.count ? in->calls.items[in->calls.count - 1].stack : 0;
}

static bool is_before(amount a, amount b)
{
    return a.whole < b.whole || (a.whole == b.whole && a.part < b.part);
}

static void add_interval(reader *in, amount from, amount until)
{
    if (in->calls.count == 0 || !is_before(from, until))
        return;
    bool borrows = until.part < from.part;
    amount length = {until.whole - from.whole - borrows, until.part - from.part + borrows};
    sw_row sample = in->blank;
    sample.cells[SW_SAMPLE_STACK] = innermost_call(in);
    if (in->unit_ns) {
        sample.cells[SW_TIME] = from.whole;
        sample.cells[SW_DURATION] = until.whole - from.whole;
    }
    add_sample(in, &sample, length);
}

static void follow_event(reader *in, sw_json event)
{
    sw_json type = sw_json_require(event, "type");
    int64_t index = read_index(in, sw_json_require(event, "frame"));
    if (index < 0 || !in->code_frames.items)
        return;
    if (sw_json_is(type, "C")) {
        if (in->calls.count > 0 && in->calls.items[in->calls.count - 1].index == index)
            in->calls.count--;
        else
            sw_json_fail(event, SW_ERR_MALFORMED, "it closes a code frame that is not the innermost open one");
    } else if (!sw_json_is(type, "O")) {
        sw_json_fail(type, SW_ERR_MALFORMED, "an event's type is \"O\" or \"C\"");
    } else if (in->calls.count == SW_STACK_DEPTH_MAX) {
        refuse_depth(event);
    } else {
        sw_id stack = sw_intern_stack(&in->recording->interner, innermost_call(in), in->code_frames.items[index]);
        if (!SW_VEC_PUSH(&in->calls, (open_call){.index = index, .stack = stack}) || sw_recording_failed(in->recording))
            sw_json_fail_memory(event.document);
    }
}

/* Each stretch between two events is a sample of the calls that were open. */
static void read_evented(reader *in, sw_json profile)
{
    amount last = {.whole = INT64_MIN};
    in->calls.count = 0;
    SW_JSON_EACH (event, sw_json_require(profile, "events")) {
        amount now = read_amount(in, sw_json_require(event, "at"));
        if (is_before(now, last))
            sw_json_fail(event, SW_ERR_MALFORMED, "it is earlier than the event before it");
        add_interval(in, last, now);
        follow_event(in, event);
        last = now;
    }
    sw_json end = sw_json_get(profile, "endValue");
    if (in->calls.count > 0 && sw_json_is_set(end))
        add_interval(in, last, read_amount(in, end));
    if (in->calls.count > 0)
        SW_RECORDING_REPAIRED(in->recording, "code frames that were left open were closed at their profile's end");
}

static void read_profile(reader *in, sw_json profile)
{
    sw_recording *recording = in->recording;
    sw_row track = sw_row_blank(SW_TABLE_TRACKS);
    sw_id name = sw_recording_string(recording, sw_json_text(sw_json_get(profile, "name")));
    track.cells[SW_NAME] = name;
    in->blank = sw_row_blank(SW_TABLE_SAMPLES);
    in->blank.cells[SW_TRACK] = sw_recording_add(recording, &track);
    if (name)
        in->blank.cells[SW_ATTRIBUTES] =
            sw_recording_text_attribute(recording, 0, sw_recording_string(recording, sw_text("profile_name")), name);

    read_unit(in, sw_json_require(profile, "unit"));
    sw_json type = sw_json_require(profile, "type");
    if (sw_json_is(type, "sampled"))
        read_sampled(in, profile);
    else if (sw_json_is(type, "evented"))
        read_evented(in, profile);
    else
        sw_json_fail(type, SW_ERR_MALFORMED, "a profile's type is \"sampled\" or \"evented\"");
}

/* Events count from any origin, which all the profiles share. */
static void start_times_at_zero(sw_table *samples)
{
    int64_t *times = samples->columns[SW_TIME];
    int64_t first = INT64_MAX;
    for (size_t row = 0; times && row < samples->rows; row++)
        first = times[row] == SW_ABSENT ? first : SW_MIN(first, times[row]);
    for (size_t row = 0; times && row < samples->rows; row++)
        times[row] -= times[row] == SW_ABSENT ? 0 : first;
}

static sw_status apply_rate(const sw_upload_options *options, sw_recording *recording, sw_error *error)
{
    sw_layout *layout = &recording->layout;
    if (options->rate_hz == 0 || layout->type_count != 1 || !sw_slice_is(layout->types[0].name, "samples"))
        return SW_OK;
    return sw_add_sampled_time(recording, sw_text(sw_slice_is(options->type, "wall") ? "wall" : "cpu"),
                               options->rate_hz, error);
}

static sw_status read_speedscope(sw_slice input, const sw_upload_options *options, sw_recording *recording,
                                 sw_error *error)
{
    reader in = {.recording = recording, .options = options, .error = error, .weight_column = SW_SAMPLE_VALUES};
    sw_json_document document;
    sw_json root = sw_json_open(&document, input, 0, error);
    read_code_frames(&in, sw_json_require(sw_json_require(root, "shared"), "frames"));
    SW_JSON_EACH (profile, sw_json_require(root, "profiles"))
        read_profile(&in, profile);
    for (size_t column = 0; column < SW_COUNT(in.fractions); column++) {
        sw_fractions_deal(&in.fractions[column], recording, column);
        SW_VEC_FREE(&in.fractions[column]);
    }
    SW_VEC_FREE(&in.code_frames);
    SW_VEC_FREE(&in.path);
    SW_VEC_FREE(&in.calls);
    SW_TRY(sw_json_close(&document));
    start_times_at_zero(&recording->tables[SW_TABLE_SAMPLES]);
    return apply_rate(options, recording, error);
}

static bool recognises(const sw_json_outline *outline)
{
    return sw_json_is(sw_json_outline_get(outline, "$schema"), "https://www.speedscope.app/file-format-schema.json") ||
           (sw_json_outline_has(outline, "shared.frames", SW_JSON_ARRAY) &&
            sw_json_outline_has(outline, "profiles", SW_JSON_ARRAY));
}

const sw_format sw_format_speedscope = {.name = "speedscope", .recognises_json = recognises, .read = read_speedscope};
