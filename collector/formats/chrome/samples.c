/* As in a CPU profile, each sample lasts until its thread's next one, and the last has no length. */
#include "formats/chrome/samples.h"

#include "formats/chrome/events.h"
#include "formats/common/fractions.h"

typedef struct {
    sw_json source;
    sw_id stack;
    bool visited;
} stack_frame;

typedef struct {
    int64_t time_ns;
    sw_json source;
    sw_id thread;
} timed_sample;

typedef struct {
    sw_trace *trace;
    sw_key_set ids;
    SW_VEC(stack_frame) frames; /* in the order of `ids` */
    SW_VEC(size_t) path;
    SW_VEC(timed_sample) samples;
    sw_fractions fractions;
} reader;

static void load_frames(reader *in, sw_json table)
{
    SW_JSON_EACH_MEMBER (member, table) {
        size_t number = sw_key_set_add(&in->ids, member.name);
        if (sw_trace_allocated(in->trace, number != SW_NO_KEY && SW_VEC_EXTEND(&in->frames, number + 1)))
            in->frames.items[number].source = member.value;
    }
}

static sw_id call(reader *in, sw_id caller, sw_json name, sw_json category)
{
    sw_interner *interner = &in->trace->recording->interner;
    sw_code_frame code_frame = {
        .function = sw_intern_function(interner, (sw_function){.name = sw_trace_string(in->trace, name)})};
    code_frame.category = sw_trace_string(in->trace, category);
    sw_id id = sw_intern_code_frame(interner, code_frame);
    return id ? sw_intern_stack(interner, caller, id) : 0;
}

/* Climbs to the first frame whose stack is known, and makes the others' on the way back. */
static sw_id stack_with_id(reader *in, sw_json id)
{
    sw_id stack = 0;
    in->path.count = 0;
    while (sw_json_is_set(id) && !stack && !sw_trace_failed(in->trace)) {
        size_t number = sw_key_set_find(&in->ids, sw_trace_id_text(id));
        if (number >= in->frames.count) {
            SW_RECORDING_REPAIRED(in->trace->recording,
                                  "samples refer to stackFrames that the trace lacks, so their stacks are cut short");
            stack = sw_recording_cut_root(in->trace->recording);
            break;
        }
        stack_frame *frame = &in->frames.items[number];
        stack = frame->stack;
        if (!stack && frame->visited)
            sw_json_fail(frame->source, SW_ERR_MALFORMED, "this frame is its own ancestor");
        else if (!stack)
            sw_trace_allocated(in->trace, SW_VEC_PUSH(&in->path, number));
        frame->visited = true;
        id = sw_json_get(frame->source, "parent");
    }
    while (in->path.count > 0) {
        stack_frame *frame = &in->frames.items[in->path.items[--in->path.count]];
        stack = call(in, stack, sw_json_get(frame->source, "name"), sw_json_get(frame->source, "category"));
        frame->stack = stack;
    }
    return stack;
}

/* A sample names its innermost frame, or lists names from the outermost. */
static sw_id stack_of(reader *in, sw_json sample)
{
    sw_id stack = stack_with_id(in, sw_json_get(sample, "sf"));
    if (stack)
        return stack;
    SW_JSON_EACH (name, sw_json_get(sample, "stack"))
        stack = call(in, stack, name, (sw_json){0});
    return stack;
}

/* Hermes writes its numbers in strings. */
static double weight_of(sw_json sample)
{
    sw_json value = sw_json_get(sample, "weight");
    double weight = 1;
    if (sw_json_is_set(value) &&
        (!sw_json_parse_real(sw_trace_id_text(value), &weight) || weight < 0 || weight >= 0x1p52)) {
        sw_json_fail(value, SW_ERR_MALFORMED, "it is not a count of samples");
        return 0;
    }
    return weight;
}

static int compare_samples(const void *left, const void *right)
{
    const timed_sample *a = left;
    const timed_sample *b = right;
    if (a->thread != b->thread)
        return SW_ORDER(a->thread, b->thread);
    return a->time_ns != b->time_ns ? SW_ORDER(a->time_ns, b->time_ns) : SW_ORDER(a->source.at, b->source.at);
}

static void add_samples(reader *in)
{
    sw_trace *trace = in->trace;
    size_t count_column = sw_trace_sample_column(trace, "samples", "count");
    size_t wall_column = sw_trace_sample_column(trace, "wall", "nanoseconds");
    SW_VEC_SORT(&in->samples, compare_samples);
    for (size_t i = 0; i < in->samples.count && !sw_trace_failed(trace); i++) {
        const timed_sample *sample = &in->samples.items[i];
        bool is_last = i + 1 == in->samples.count || sample[1].thread != sample->thread;
        sw_row row = sw_row_blank(SW_TABLE_SAMPLES);
        row.cells[SW_TIME] = sample->time_ns;
        row.cells[SW_TRACK] = sample->thread;
        row.cells[SW_SAMPLE_STACK] = stack_of(in, sample->source);
        row.cells[wall_column] = is_last || sample->time_ns == SW_ABSENT ? 0 : sample[1].time_ns - sample->time_ns;
        double part = sw_fraction_split(weight_of(sample->source), &row.cells[count_column]);
        sw_fractions_add(&in->fractions, trace->recording, sw_recording_add(trace->recording, &row), part);
    }
    sw_fractions_deal(&in->fractions, trace->recording, count_column);
}

void sw_chrome_read_samples(sw_trace *trace, sw_json root)
{
    reader in = {.trace = trace};
    SW_JSON_EACH (source, sw_json_get(root, "samples")) {
        sw_id process = sw_trace_process(trace, sw_json_get(source, "pid"));
        timed_sample sample = {.time_ns = sw_chrome_time(sw_json_get(source, "ts")),
                               .source = source,
                               .thread = sw_trace_thread(trace, process, sw_json_get(source, "tid"))};
        sw_trace_allocated(trace, SW_VEC_PUSH(&in.samples, sample));
    }
    if (in.samples.count > 0) {
        load_frames(&in, sw_json_get(root, "stackFrames"));
        add_samples(&in);
    }
    sw_key_set_free(&in.ids);
    SW_VEC_FREE(&in.frames);
    SW_VEC_FREE(&in.path);
    SW_VEC_FREE(&in.samples);
    SW_VEC_FREE(&in.fractions);
}
