/* A sample is a heading, and then its call chain from the innermost code frame out, up to a blank line. Without call
 * chains the heading ends in the one code frame, and with -F ip,sym there are no headings. */
#include "encoding/text_fields.h"
#include "formats/common/native_stacks.h"
#include "formats/common/words.h"
#include "formats/perf/perf.h"
#include "formats/perf/script_lines.h"
#include "model/names.h"

/* perf's own warnings may come first, where standard error was saved too. */
#define LINES_EXAMINED 12
#define LINE_BYTES_EXAMINED 4096

typedef struct {
    sw_code_frame code_frame;
    uint64_t address;
    sw_id id;
    bool states_file;
} known_frame;

typedef struct {
    sw_recording *recording;
    sw_error *error;
    sw_slice left;
    size_t line_number;
    sw_perf_samples samples;
    sw_key_set frame_texts;
    SW_VEC(known_frame) frames; /* beside `frame_texts` */
    bool has_headings;          /* with a time or an event, so that a line with neither is none */

    /* The sample that is being read. */
    bool is_open;
    bool is_ignored;
    bool is_cut;
    bool chain_is_headings; /* its one code frame came from the heading, and a call chain replaces it */
    sw_perf_sample sample;
    SW_VEC(uint32_t) chain; /* in `frames` */
} reader;

/* Unlike sw_take_line, it keeps the indentation. */
static sw_slice take_line(sw_slice *text)
{
    const uint8_t *start = text->data;
    sw_slice bare = sw_take_line(text);
    return sw_slice_of(start, bare.size ? (size_t)(bare.data - start) + bare.size : 0);
}

static bool is_comment(sw_slice line)
{
    return sw_slice_is(line, "#") || sw_slice_starts_with(line, "# ") || sw_slice_starts_with(line, "#\t");
}

static const char *category_of(const sw_perf_frame *frame)
{
    sw_slice name = sw_path_file_name(frame->file);
    if (sw_name_starts_with_any(name, SW_WORDS("[kernel.", "vmlinux")) || sw_slice_contains(name, ".ko") ||
        (frame->address >> 48 == 0xFFFF && frame->address != UINT64_MAX && !sw_slice_is(name, "[vsyscall]")))
        return "kernel";
    bool is_map = sw_slice_starts_with(name, "perf-") && sw_slice_ends_with(name, ".map");
    return is_map || sw_slice_starts_with(name, "jitted-") ? "jit" : "";
}

/* The text has no build ids, so an address could never be named. It is kept only where it is all there is. */
static known_frame describe_frame(sw_recording *recording, sw_slice text, const sw_perf_source_line *source)
{
    sw_perf_frame frame = sw_perf_frame_parse(text);
    sw_function function = {.name = sw_recording_string(recording, frame.symbol)};
    function.file = function.name ? sw_recording_string(recording, source->file) : 0;
    sw_code_frame made = {.offset = function.name ? 0 : frame.address,
                          .line = source->line,
                          .flags = frame.is_inlined || source->is_inlined ? SW_CODE_FRAME_INLINED : 0};
    made.function = sw_intern_function(&recording->interner, function);
    made.module = sw_native_module(recording, frame.file, 0);
    made.category = sw_word(recording, category_of(&frame));
    return (known_frame){made, frame.address, made.flags ? 0 : sw_intern_code_frame(&recording->interner, made),
                         frame.states_file};
}

/* Also takes the source line that may follow. */
static sw_status add_frame(reader *in, sw_slice text)
{
    sw_slice key = text;
    sw_slice after = in->left;
    sw_slice next = sw_slice_starts_with(after, "  ") ? take_line(&after) : (sw_slice){0};
    sw_perf_source_line source;
    if (sw_perf_source_line_parse(next, &source)) {
        key.size = (size_t)(next.data - text.data) + next.size;
        in->left = after;
        in->line_number++;
    } else {
        source = (sw_perf_source_line){0};
    }
    size_t number = sw_key_set_add(&in->frame_texts, key);
    if (number == SW_NO_KEY ||
        (number == in->frames.count && !SW_VEC_PUSH(&in->frames, describe_frame(in->recording, text, &source))))
        return SW_FAIL_MEMORY(in->error);
    if (in->chain.count == SW_STACK_DEPTH_MAX)
        return SW_FAIL(in->error, SW_ERR_LIMIT, "its stack is deeper than the limit of %d code frames",
                       SW_STACK_DEPTH_MAX);

    const known_frame *frame = &in->frames.items[number];
    bool ends_input = key.data + key.size == in->left.data + in->left.size;
    in->is_cut = ends_input && in->frames.items[0].states_file && !frame->states_file && !frame->code_frame.flags;
    if (in->is_cut)
        SW_RECORDING_REPAIRED(in->recording, "the text is cut short in its last line");
    /* perf ends a stack that it could not unwind with the address -1. */
    in->is_cut |= frame->address == UINT64_MAX;
    return in->is_cut || SW_VEC_PUSH(&in->chain, (uint32_t)number) ? SW_OK : SW_FAIL_MEMORY(in->error);
}

static sw_id take_stack(reader *in)
{
    sw_interner *interner = &in->recording->interner;
    size_t addresses = 0;
    for (size_t i = 0; i < in->chain.count; i++)
        addresses += i == 0 || in->frames.items[in->chain.items[i - 1]].id ||
                     in->frames.items[in->chain.items[i - 1]].address != in->frames.items[in->chain.items[i]].address;
    sw_id stack = in->is_cut || addresses == SW_PERF_USUAL_DEPTH_MAX ? sw_recording_cut_root(in->recording) : 0;
    const known_frame *outer = NULL;
    for (; in->chain.count > 0 && !interner->failed; in->chain.count--) {
        const known_frame *frame = &in->frames.items[in->chain.items[in->chain.count - 1]];
        sw_code_frame made = frame->code_frame;
        /* perf also calls a function inlined if its debug information spells it otherwise than its symbol does. */
        if (!frame->id && outer && outer->address == frame->address) {
            made.module = outer->code_frame.module;
        } else {
            made.flags = 0;
            outer = frame;
        }
        stack = sw_intern_stack(interner, stack, frame->id ? frame->id : sw_intern_code_frame(interner, made));
    }
    return stack;
}

static sw_status close_sample(reader *in)
{
    sw_status status = SW_OK;
    if (in->is_open && !in->is_ignored) {
        in->sample.stack = take_stack(in);
        status = sw_perf_samples_add(&in->samples, &in->sample, in->error);
    }
    in->is_open = in->is_ignored = in->is_cut = in->chain_is_headings = false;
    in->chain.count = 0;
    return status;
}

static sw_status read_frame(reader *in, sw_slice line)
{
    if (!in->is_open) {
        in->sample = sw_perf_heading_parse(sw_text("")).sample;
        in->is_open = true;
        if ((in->is_ignored = in->has_headings))
            SW_RECORDING_SKIPPED(in->recording, 1, "stacks without a heading were left out, first in line %zu",
                                 in->line_number);
    }
    if (in->chain_is_headings)
        in->chain.count = 0;
    in->chain_is_headings = false;
    return add_frame(in, sw_without_gaps(line));
}

/* What --show-lost-events and its like print. */
static void read_record(reader *in, sw_slice text)
{
    uint64_t lost = 0;
    if (sw_slice_starts_with(text, "PERF_RECORD_LOST lost ") &&
        sw_word_to_number(sw_name_after_last(text, ' '), 10, &lost) && lost <= UINT32_MAX)
        in->recording->losses.dropped_samples += (int64_t)lost;
}

static bool precedes_frame(sw_slice left)
{
    return sw_perf_line_is_frame(take_line(&left));
}

static sw_status read_line(reader *in, sw_slice line)
{
    if (line.size == 0)
        return close_sample(in);
    if (sw_perf_line_is_frame(line))
        return read_frame(in, line);
    if (is_comment(line) || line.data[0] == '|')
        return SW_OK;
    const uint8_t *record = memmem(line.data, line.size, "PERF_RECORD_", strlen("PERF_RECORD_"));
    if (record) {
        read_record(in, sw_slice_after(line, (size_t)(record - line.data)));
        return close_sample(in);
    }

    sw_perf_heading heading = sw_perf_heading_parse(line);
    const sw_perf_sample *sample = &heading.sample;
    bool has_stack = heading.frame.size || precedes_frame(in->left);
    bool is_certain = sample->time_ns != SW_ABSENT || (sample->event.size && (has_stack || sample->thread_id >= 0));
    if (!is_certain && (in->has_headings || !has_stack)) {
        /* Registers, instructions and the like are indented below their sample. */
        if (!in->is_open || !sw_is_gap(line.data[0]))
            SW_RECORDING_REPAIRED(in->recording, "lines that are no samples were ignored, first line %zu: \"%.*s\"",
                                  in->line_number, SW_QUOTE(line));
        return SW_OK;
    }
    SW_TRY(close_sample(in));
    in->has_headings |= is_certain;
    in->sample = heading.sample;
    in->is_open = true;
    in->chain_is_headings = heading.frame.size > 0;
    return in->chain_is_headings ? add_frame(in, heading.frame) : SW_OK;
}

static sw_status read_lines(reader *in, const sw_upload_options *options)
{
    while (in->left.size) {
        in->line_number++;
        SW_TRY_AT(read_line(in, take_line(&in->left)), in->error, "line %zu", in->line_number);
    }
    SW_TRY(close_sample(in));
    if (in->samples.events.count == 0 && in->recording->losses.repairs > 0)
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "none of its %zu lines is a sample", in->line_number);
    return sw_perf_samples_finish(&in->samples, options, SW_ABSENT, in->error);
}

static sw_status read_script(sw_slice input, const sw_upload_options *options, sw_recording *recording, sw_error *error)
{
    reader in = {.recording = recording, .error = error, .left = input, .samples = {.recording = recording}};
    sw_status status = read_lines(&in, options);
    sw_perf_samples_free(&in.samples);
    sw_key_set_free(&in.frame_texts);
    SW_VEC_FREE(&in.frames);
    SW_VEC_FREE(&in.chain);
    return status;
}

static bool is_telling(sw_slice line)
{
    if (sw_perf_line_is_frame(line)) {
        sw_slice bare = sw_without_gaps(line);
        sw_slice address = sw_take_word(&bare);
        return sw_perf_frame_parse(line).states_file ||
               (line.data[0] == '\t' && address.data + address.size == line.data + 17);
    }
    sw_perf_heading heading = sw_perf_heading_parse(line);
    const sw_perf_sample *sample = &heading.sample;
    /* ftrace has times and events too, but joins the thread to its command. */
    if (sample->time_ns != SW_ABSENT)
        return heading.frame.size || (sample->thread_id != SW_ABSENT &&
                                      (sample->event.size || sw_slice_starts_with(heading.rest, "PERF_RECORD_")));
    /* Without call chains, perf indents every line. A folded stack would end in its count. */
    uint64_t count = 0;
    return heading.frame.size && line.data[0] == ' ' && sw_perf_frame_parse(heading.frame).address &&
           !sw_word_to_number(sw_name_after_last(line, ' '), 10, &count);
}

static bool recognises(sw_slice input)
{
    bool has_header = false;
    size_t examined = 0;
    while (input.size && examined < LINES_EXAMINED) {
        sw_slice head =
            sw_slice_of(input.data, input.data[0] == '#' ? input.size : SW_MIN(input.size, LINE_BYTES_EXAMINED));
        sw_slice line = take_line(&head);
        input = sw_slice_after(input, (size_t)(head.data - input.data));
        has_header |= sw_slice_starts_with(line, "# captured on");
        if (line.size == 0 || is_comment(line))
            continue;
        if (examined == 0 && sw_name_starts_with_any(line, SW_WORDS("{", "[{", "[\"")))
            return false;
        if (is_telling(line))
            return true;
        /* Functions may be called anything, so nothing is concluded from what follows a folded stack. */
        if (sw_slice_contains(line, ";"))
            return false;
        examined++;
    }
    return has_header && examined == 0;
}

const sw_format sw_format_perf_script = {.name = "perf-script", .recognises = recognises, .read = read_script};
