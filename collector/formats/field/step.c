/* After the state of model/paging.c comes Field's own, in varints: a version; the furthest stage; how many code frames
 * there are; a count of lanes that own render frames, and for each its id and its thread's id; and, with its size, the
 * packed code frames, until all samples have come. */
#include "formats/field/step.h"

#include "formats/field/code_frames.h"
#include "formats/field/threads.h"

#define STATE_VERSION 1
#define RENDER_LANES_MAX 1024

typedef struct {
    int64_t lane_id;
    int64_t thread_id;
} render_lane;

typedef struct {
    render_lane lanes[RENDER_LANES_MAX];
    size_t lane_count;
    sw_id_map positions; /* from lane ids into `lanes`, from 1 */
    sw_id_map threads;   /* from thread ids to the page's tracks */
} render_threads;

static bool remember(render_threads *known, render_lane lane)
{
    if (known->lane_count == RENDER_LANES_MAX)
        return true;
    known->lanes[known->lane_count++] = lane;
    return sw_id_map_set(&known->positions, (uint64_t)lane.lane_id, (uint32_t)known->lane_count);
}

/* Render frames are paged apart from spans, so a page may have render frames and no span to tell their thread. */
static bool share_threads(sw_recording *recording, const sw_field_page *input, render_threads *known)
{
    const sw_table *tracks = &recording->tables[SW_TABLE_TRACKS];
    for (size_t row = 0; row < tracks->rows; row++) {
        int64_t thread_id = sw_table_number(tracks, SW_TRACK_THREAD_ID, row);
        if (thread_id != SW_ABSENT && !sw_id_map_set(&known->threads, (uint64_t)thread_id, (sw_id)row + 1))
            return false;
    }
    const sw_table *frames = &recording->tables[SW_TABLE_RENDER_FRAMES];
    for (size_t row = 0; row < frames->rows; row++) {
        int64_t lane_id = input->lane_ids[sw_table_ref(frames, SW_RENDER_FRAME_LANE, row) - 1];
        uint32_t position = sw_id_map_get(&known->positions, (uint64_t)lane_id);
        sw_id thread = sw_table_ref(frames, SW_TRACK, row);
        if (!thread && position) {
            thread = sw_field_thread(recording, &known->threads, known->lanes[position - 1].thread_id);
            sw_field_place_render_frame(recording, row, thread);
        } else if (thread && !position) {
            if (!remember(known, (render_lane){lane_id, sw_table_number(tracks, SW_TRACK_THREAD_ID, thread - 1)}))
                return false;
        }
    }
    return true;
}

static bool join_render_threads(sw_recording *recording, sw_cursor *previous, sw_buffer *next)
{
    render_threads known = {0};
    bool fits = true;
    for (size_t left = sw_cursor_count(previous); left > 0; left--) {
        int64_t lane_id = sw_cursor_signed(previous);
        fits = remember(&known, (render_lane){lane_id, sw_cursor_signed(previous)}) && fits;
    }
    fits = fits && share_threads(recording, recording->step.input, &known);
    sw_buffer_put_varint(next, known.lane_count);
    for (size_t i = 0; i < known.lane_count; i++) {
        sw_buffer_put_signed(next, known.lanes[i].lane_id);
        sw_buffer_put_signed(next, known.lanes[i].thread_id);
    }
    sw_id_map_free(&known.positions);
    sw_id_map_free(&known.threads);
    return fits;
}

/* A page's attributes describe the whole capture, so those of a page that comes late are out of date. */
static void join_attributes(sw_recording *recording, sw_cursor *previous, sw_buffer *next)
{
    const sw_field_page *input = recording->step.input;
    uint8_t stage = sw_cursor_byte(previous);
    uint64_t code_frames = sw_cursor_below(previous, INT64_MAX);
    code_frames = SW_MAX(code_frames, input->code_frame_count);
    sw_buffer_put_byte(next, SW_MAX(stage, (uint8_t)input->stage));
    sw_buffer_put_varint(next, code_frames);

    sw_id key = sw_recording_string(recording, sw_text("code_frames_recorded"));
    recording->attributes = input->stage < stage ? 0
                                                 : sw_recording_integer_attribute(recording, recording->attributes, key,
                                                                                  (int64_t)code_frames);
}

static sw_status borrow_code_frames(sw_recording *recording, sw_slice code_frames, sw_error *error)
{
    if (code_frames.size == 0)
        return SW_FAIL(error, SW_ERR_CONFLICT,
                       "this page has samples, but their code frames have not arrived: send the capture's page with "
                       "stackFrames (its reply to stackAfter -1), then this one again");
    sw_status status = sw_field_fill_code_frames(recording, code_frames, error);
    return status == SW_ERR_NOT_FOUND ? SW_ERR_CONFLICT : status;
}

sw_status sw_field_run_step(sw_recording *recording, sw_slice previous, sw_buffer *next, sw_error *error)
{
    static const uint8_t no_state[] = {STATE_VERSION, SW_FIELD_RECORDING, 0, 0, 0};
    const sw_field_page *input = recording->step.input;
    sw_cursor state = sw_cursor_over(previous);
    bool has_all_samples = false;
    SW_TRY(sw_paging_join(recording, &input->page, &state, next, &has_all_samples, error));

    if (previous.size == 0)
        state = sw_cursor_over(sw_slice_of(no_state, sizeof no_state));
    if (sw_cursor_byte(&state) != STATE_VERSION)
        return sw_paging_refuse_state(error);
    sw_buffer_put_byte(next, STATE_VERSION);
    join_attributes(recording, &state, next);
    bool fits = join_render_threads(recording, &state, next);
    sw_slice code_frames = sw_cursor_sized(&state);
    if (state.failed)
        return sw_paging_refuse_state(error);

    if (input->code_frames.size)
        code_frames = input->code_frames;
    else if (recording->tables[SW_TABLE_SAMPLES].rows)
        SW_TRY(borrow_code_frames(recording, code_frames, error));
    sw_buffer_put_sized(next, has_all_samples ? (sw_slice){0} : code_frames);
    if (!fits || next->failed || sw_recording_failed(recording))
        return SW_FAIL_MEMORY(error);
    if (sw_slice_equal(sw_buffer_slice(next), previous))
        sw_buffer_clear(next);
    return SW_OK;
}

void sw_field_step_write(const sw_recording *recording, sw_buffer *out)
{
    const sw_field_page *input = recording->step.input;
    const sw_sample_page *samples = &input->page.samples;
    sw_buffer_put_fixed64(out, recording->step.key.high);
    sw_buffer_put_fixed64(out, recording->step.key.low);
    const int64_t numbers[] = {recording->step.lifetime_ns,     input->page.longest_ns, samples->first_position,
                               samples->may_be_first,           samples->total,         input->stage,
                               (int64_t)input->code_frame_count};
    for (size_t i = 0; i < SW_COUNT(numbers); i++)
        sw_buffer_put_signed(out, numbers[i]);
    sw_buffer_put_sized(out, input->code_frames);
    for (size_t row = 0; row < recording->tables[SW_TABLE_SAMPLES].rows; row++)
        sw_buffer_put_fixed64(out, samples->fingerprints[row]);
    const sw_table *frames = &recording->tables[SW_TABLE_RENDER_FRAMES];
    for (size_t row = 0; row < frames->rows; row++)
        sw_buffer_put_signed(out, input->lane_ids[sw_table_ref(frames, SW_RENDER_FRAME_LANE, row) - 1]);
}

sw_status sw_field_step_read(sw_cursor *in, sw_recording *recording, sw_error *error)
{
    size_t sample_count = recording->tables[SW_TABLE_SAMPLES].rows;
    sw_field_page *input = sw_arena_alloc(&recording->arena, 1, sizeof *input);
    uint64_t *fingerprints = sw_arena_alloc(&recording->arena, sample_count + 1, sizeof *fingerprints);
    int64_t *lane_ids =
        sw_arena_alloc(&recording->arena, recording->tables[SW_TABLE_TRACKS].rows + 1, sizeof *lane_ids);
    if (!input || !fingerprints || !lane_ids)
        return SW_FAIL_MEMORY(error);
    recording->step = (sw_step){.kind = SW_STEP_FIELD_PAGE, .run = sw_field_run_step, .input = input};
    recording->step.key.high = sw_cursor_fixed64(in);
    recording->step.key.low = sw_cursor_fixed64(in);
    int64_t numbers[7];
    for (size_t i = 0; i < SW_COUNT(numbers); i++)
        numbers[i] = sw_cursor_signed(in);
    recording->step.lifetime_ns = SW_MIN(SW_MAX(numbers[0], 0), SW_OFFSET_MAX);
    *input = (sw_field_page){.page = {numbers[1], {fingerprints, numbers[2], numbers[3] != 0, numbers[4]}},
                             .stage = (sw_field_stage)(numbers[5] & SW_FIELD_SAVED),
                             .code_frame_count = (size_t)(numbers[6] & INT32_MAX),
                             .code_frames = sw_cursor_sized(in),
                             .lane_ids = lane_ids};
    for (size_t row = 0; row < sample_count; row++)
        fingerprints[row] = sw_cursor_fixed64(in);
    const sw_table *frames = &recording->tables[SW_TABLE_RENDER_FRAMES];
    for (size_t row = 0; row < frames->rows && !in->failed; row++) {
        sw_id lane = sw_table_ref(frames, SW_RENDER_FRAME_LANE, row);
        if (lane == 0)
            sw_cursor_fail(in);
        else
            lane_ids[lane - 1] = sw_cursor_signed(in);
    }
    return in->failed ? SW_FAIL(error, SW_ERR_CORRUPT, "a page's step does not decode") : SW_OK;
}
