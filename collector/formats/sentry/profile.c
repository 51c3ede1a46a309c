#include "formats/sentry/profile.h"

#include "base/id_map.h"
#include "formats/common/java_names.h"
#include "formats/sentry/values.h"
#include "model/crash_words.h"

/* Samples state no weight. Each lasts until its thread's next, unless that is so far off that the profiler must have
 * paused; it then lasts the SDKs' usual period, as a thread's last one does. */
#define USUAL_PERIOD_NS (10 * SW_MILLISECOND)
#define LONGEST_PERIOD_NS SW_SECOND

typedef SW_VEC(sw_id) id_list;

typedef struct {
    sw_sentry_reader reader;
    id_list code_frames;
    id_list stacks;
    id_list path;
    id_list last_samples; /* by track: a row */
} profile_reader;

/* Sentry lists a stack's code frames innermost first. */
static void read_stacks(profile_reader *job, sw_json profile)
{
    sw_trace *trace = &job->reader.trace;
    SW_JSON_EACH (frame, sw_json_require(profile, "frames")) {
        sw_id code_frame = sw_sentry_code_frame(&job->reader, frame);
        sw_trace_allocated(trace, code_frame && SW_VEC_PUSH(&job->code_frames, code_frame));
    }
    SW_JSON_EACH (listed, sw_json_require(profile, "stacks")) {
        job->path.count = 0;
        SW_JSON_EACH (entry, listed) {
            int64_t index = sw_json_index(entry, job->code_frames.count, "frames");
            if (index >= 0)
                sw_trace_allocated(trace, SW_VEC_PUSH(&job->path, job->code_frames.items[index]));
        }
        sw_id stack = 0;
        while (job->path.count)
            stack = sw_intern_stack(&trace->recording->interner, stack, job->path.items[--job->path.count]);
        sw_trace_allocated(trace, SW_VEC_PUSH(&job->stacks, stack));
    }
}

/* In Unix time for a chunk, and from its start for a profile. */
static int64_t read_sample_time(sw_json sample, sw_json timestamp, sw_json elapsed)
{
    int64_t time_ns = sw_sentry_time(timestamp);
    if (time_ns == SW_ABSENT &&
        (!sw_json_parse_decimal(sw_sentry_text(elapsed), 0, &time_ns, NULL) || time_ns < 0 || time_ns > SW_OFFSET_MAX))
        sw_json_fail(sample, SW_ERR_MALFORMED, "it has neither a timestamp nor an elapsed_since_start_ns");
    return time_ns;
}

static void read_samples(profile_reader *job, sw_json profile)
{
    static const char *const names[] = {"stack_id", "thread_id", "timestamp", "elapsed_since_start_ns"};
    sw_trace *trace = &job->reader.trace;
    size_t count_column = sw_trace_sample_column(trace, "samples", "count");
    size_t wall_column = sw_trace_sample_column(trace, "wall", "nanoseconds");
    SW_JSON_EACH (sample, sw_json_require(profile, "samples")) {
        sw_json members[SW_COUNT(names)];
        sw_json_pick(sample, names, members, SW_COUNT(names));
        int64_t stack = sw_json_index(members[0], job->stacks.count, "stacks");
        sw_id track = sw_trace_thread(trace, 0, members[1]);
        int64_t time_ns = read_sample_time(sample, members[2], members[3]);
        if (sw_trace_failed(trace) || !sw_trace_allocated(trace, SW_VEC_EXTEND(&job->last_samples, track + 1)))
            return;

        sw_id previous = job->last_samples.items[track];
        int64_t gap_ns = previous ? time_ns - sw_trace_get(trace, SW_TABLE_SAMPLES, previous, SW_TIME) : -1;
        if (gap_ns >= 0 && gap_ns <= LONGEST_PERIOD_NS)
            sw_trace_set(trace, SW_TABLE_SAMPLES, previous, wall_column, gap_ns);
        sw_row row = sw_row_blank(SW_TABLE_SAMPLES);
        row.cells[SW_TIME] = time_ns;
        row.cells[SW_TRACK] = track;
        row.cells[SW_SAMPLE_STACK] = stack < 0 ? 0 : job->stacks.items[stack];
        row.cells[count_column] = 1;
        row.cells[wall_column] = USUAL_PERIOD_NS;
        job->last_samples.items[track] = sw_recording_add(trace->recording, &row);
    }
}

static void name_threads(sw_sentry_reader *reader, sw_json threads)
{
    sw_trace *trace = &reader->trace;
    sw_id_map tracks = {0};
    for (sw_id track = 1; track <= trace->recording->tables[SW_TABLE_TRACKS].rows; track++) {
        int64_t id = sw_trace_get(trace, SW_TABLE_TRACKS, track, SW_TRACK_THREAD_ID);
        sw_trace_allocated(trace, sw_id_map_set(&tracks, (uint64_t)id, track));
    }
    SW_JSON_EACH_MEMBER (thread, sw_json_kind_of(threads) == SW_JSON_OBJECT ? threads : (sw_json){0}) {
        int64_t id = 0;
        if (sw_json_parse_decimal(thread.name, 0, &id, NULL))
            sw_trace_set(trace, SW_TABLE_TRACKS, sw_id_map_get(&tracks, (uint64_t)id), SW_NAME,
                         sw_sentry_string(reader, sw_sentry_get(thread.value, "name")));
    }
    sw_id_map_free(&tracks);
}

static void read_identity(sw_sentry_reader *reader)
{
    sw_recording *recording = reader->trace.recording;
    sw_slice id = sw_sentry_text(sw_sentry_get(reader->root, "chunk_id"));
    if (id.size == 0)
        id = sw_sentry_text(sw_sentry_get(reader->root, "event_id"));
    if (id.size)
        recording->key = sw_identity_add(sw_identity_add((sw_identity){0}, sw_text("sentry profile")), id);
    sw_sentry_set_label(reader, SW_INSTANCE_LABEL, sw_sentry_get(reader->root, SW_PROFILER_KEY));
    sw_json name = sw_sentry_get(sw_sentry_get(reader->root, "transaction"), "name");
    recording->attributes = sw_with_text(recording, 0, "transaction", sw_sentry_string(reader, name));
}

sw_status sw_sentry_profile_read(sw_slice payload, sw_slice transaction, sw_recording *recording, sw_error *error)
{
    profile_reader job = {0};
    sw_sentry_reader *reader = &job.reader;
    if (transaction.size) {
        sw_sentry_open(reader, transaction, recording, error);
        if (sw_sentry_close(reader) == SW_ERR_MEMORY)
            return SW_ERR_MEMORY;
    }
    sw_sentry_open(reader, payload, recording, error);
    read_identity(reader);
    sw_json profile = sw_json_require(reader->root, "profile");
    read_stacks(&job, profile);
    read_samples(&job, profile);
    name_threads(reader, sw_sentry_get(profile, "thread_metadata"));
    sw_java_settle_names(recording);

    const sw_table *samples = &recording->tables[SW_TABLE_SAMPLES];
    recording->holds_nothing = samples->rows == 0;
    bool has_unix_times = samples->rows && sw_table_number(samples, SW_TIME, 0) > SW_OFFSET_MAX;
    recording->start_ns = has_unix_times ? sw_trace_set_origin(&reader->trace, SW_ABSENT)
                                         : sw_sentry_time(sw_sentry_get(reader->root, "timestamp"));
    SW_VEC_FREE(&job.code_frames);
    SW_VEC_FREE(&job.stacks);
    SW_VEC_FREE(&job.path);
    SW_VEC_FREE(&job.last_samples);
    return sw_sentry_close(reader);
}
