/* CPU and allocation samples share one list, and each kind fills in its own two sample types. */
#include "formats/field/reader.h"

#include <inttypes.h>

#include "base/clock.h"
#include "formats/field/code_frames.h"
#include "formats/field/threads.h"

#define CPU_PERIOD (10 * SW_MILLISECOND)
#define STACK_DEPTH_CUT 64

/* The sample types, in the order of `sample_columns`. */
enum {
    CPU_SAMPLES,
    CPU_TIME,
    ALLOCATION_SAMPLES,
    ALLOCATED
};

/* Field lists the running method first, and keeps the innermost 64 without saying whether there were more. */
static sw_id read_stack(sw_field_reader *in, sw_json stack, sw_identity *content)
{
    size_t depth = sw_json_count(stack);
    if (depth > SW_STACK_DEPTH_MAX) {
        sw_json_fail(stack, SW_ERR_LIMIT, "its depth of %zu is past the limit of %d", depth, SW_STACK_DEPTH_MAX);
        return 0;
    }
    if (!SW_VEC_EXTEND(&in->path, depth)) {
        sw_recording_fail(in->recording);
        return 0;
    }
    size_t position = depth;
    SW_JSON_EACH (entry, stack) {
        int64_t id = sw_field_count(entry);
        *content = sw_identity_add_number(*content, id);
        in->path.items[--position] = sw_field_placeholder(in->recording, id);
    }
    if (sw_json_failed(stack) || sw_recording_failed(in->recording))
        return 0;
    sw_id root = depth == STACK_DEPTH_CUT ? sw_recording_cut_root(in->recording) : 0;
    return sw_intern_path(&in->recording->interner, root, in->path.items, depth);
}

/* Returns its fingerprint. */
static uint64_t read_sample(sw_field_reader *in, sw_json sample)
{
    /* clang-format off */
    enum { TIME, KIND, WEIGHT, STACK, THREAD, THREAD_NAME, MEMBERS };
    /* clang-format on */
    static const char *const names[MEMBERS] = {"timeMs", "kind", "weight", "stack", "threadId", "threadName"};
    sw_json values[MEMBERS];
    if (!sw_field_pick(sample, names, values, MEMBERS, THREAD))
        return 0;
    sw_row row = sw_row_blank(SW_TABLE_SAMPLES);
    int64_t weight = sw_field_count(values[WEIGHT]);
    if (sw_json_is(values[KIND], "cpu")) {
        row.cells[in->sample_columns[CPU_SAMPLES]] = weight;
        if (__builtin_mul_overflow(weight, CPU_PERIOD, &row.cells[in->sample_columns[CPU_TIME]]))
            sw_json_fail(values[WEIGHT], SW_ERR_MALFORMED, "this many periods of CPU time do not fit in 64 bits");
    } else if (sw_json_is(values[KIND], "allocation")) {
        row.cells[in->sample_columns[ALLOCATION_SAMPLES]] = 1;
        row.cells[in->sample_columns[ALLOCATED]] = weight;
    } else {
        /* It keeps its row, and so its position among the capture's samples. */
        sw_slice kind = sw_json_text(values[KIND]);
        SW_RECORDING_SKIPPED(in->recording, 1, "samples of unknown kinds count in no total, first \"%.*s\"",
                             SW_QUOTE(kind));
    }

    int64_t thread_id = sw_json_integer(values[THREAD], -1);
    sw_id thread = sw_field_thread(in->recording, &in->threads, thread_id);
    sw_table *tracks = &in->recording->tables[SW_TABLE_TRACKS];
    if (thread && !sw_table_ref(tracks, SW_NAME, thread - 1) &&
        !sw_table_set(tracks, SW_TABLE_TRACKS, SW_NAME, thread - 1, sw_field_text(in, values[THREAD_NAME], "")))
        sw_recording_fail(in->recording);
    row.cells[SW_TIME] = sw_field_time(values[TIME]);
    row.cells[SW_TRACK] = thread;

    sw_identity content = sw_identity_add((sw_identity){0}, sw_json_text(values[KIND]));
    const int64_t numbers[] = {row.cells[SW_TIME], thread_id, weight};
    for (size_t i = 0; i < SW_COUNT(numbers); i++)
        content = sw_identity_add_number(content, numbers[i]);
    row.cells[SW_SAMPLE_STACK] = read_stack(in, values[STACK], &content);
    sw_recording_add(in->recording, &row);
    return content.low;
}

static void declare_sample_types(sw_field_reader *in)
{
    static const char *const types[][2] = {[CPU_SAMPLES] = {"samples", "count"},
                                           [CPU_TIME] = {"cpu", "nanoseconds"},
                                           [ALLOCATION_SAMPLES] = {"alloc_samples", "count"},
                                           [ALLOCATED] = {"alloc_space", "bytes"}};
    for (size_t i = 0; i < SW_COUNT(types); i++) {
        sw_sample_type type = {.name = sw_text(types[i][0]), .unit = sw_text(types[i][1]), .kind = SW_KIND_AMOUNT};
        sw_error past_the_limit; /* which four types are not */
        sw_recording_add_type(in->recording, type, &in->sample_columns[i], &past_the_limit);
    }
    in->recording->layout.period_type = sw_text("cpu");
    in->recording->layout.period_unit = sw_text("nanoseconds");
    in->recording->period = CPU_PERIOD;
}

static void read_code_frames(sw_field_reader *in)
{
    in->page->code_frame_count = sw_json_count(sw_field_member(in, "stackFrames"));
    if (in->page->code_frame_count == 0)
        return;
    sw_buffer packed = {0};
    sw_field_pack_code_frames(in->recording, sw_field_member(in, "stackFrames"), sw_field_member(in, "stackSources"),
                              &packed);
    in->page->code_frames = sw_arena_copy(&in->recording->arena, sw_buffer_slice(&packed));
    if (packed.failed || !in->page->code_frames.data)
        sw_json_fail_memory(in->snapshot.document);
    sw_buffer_free(&packed);
}

void sw_field_read_samples(sw_field_reader *in)
{
    read_code_frames(in);
    sw_json samples = sw_field_member(in, "stackSamples");
    sw_json state = sw_field_member(in, "stackState");
    uint64_t *fingerprints = sw_field_allocate_for(in, samples, sizeof *fingerprints);
    if (!fingerprints)
        return;
    if (sw_json_first(samples).at || (sw_json_is_set(state) && !sw_json_is(state, "off")))
        declare_sample_types(in);
    size_t count = 0;
    SW_JSON_EACH (sample, samples)
        fingerprints[count++] = read_sample(in, sample);

    int64_t after = in->is_saved_file ? SW_ABSENT : in->options->stack_after;
    int64_t total = sw_field_count(sw_field_member(in, "stackSampleCount"));
    if (count && after != SW_ABSENT && (after < -1 || after >= (total ? total : INT32_MAX) - (int64_t)count))
        sw_json_fail(samples, SW_ERR_MALFORMED,
                     "%zu samples cannot follow stack_after=%" PRId64
                     " in a capture whose stackSampleCount is %" PRId64,
                     count, after, total);
    in->page->page.samples = (sw_sample_page){
        .fingerprints = fingerprints,
        .first_position = after == SW_ABSENT || after == INT64_MAX ? SW_ABSENT : after + 1,
        .may_be_first = in->page->code_frames.size > 0,
        .total = total,
    };
}
