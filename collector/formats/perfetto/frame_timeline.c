#include "formats/perfetto/frame_timeline.h"

enum {
    EXPECTED_DISPLAY = 1,
    ACTUAL_DISPLAY,
    EXPECTED_SURFACE,
    ACTUAL_SURFACE,
    END
};
/* A surface frame's. A display frame lacks the display's token and the layer, and so numbers the rest lower. */
enum {
    COOKIE = 1,
    TOKEN,
    PID = 4,
    LAYER,
    PRESENT_TYPE,
    ON_TIME,
    JANK_TYPE = 9
};
enum {
    DISPLAY_PID = 3,
    DISPLAY_SHIFT = 2
};

struct sw_timeline_frame {
    int64_t start_ns;
    uint64_t cookie;
    int64_t token;
    uint32_t pid;
    sw_id layer;
    sw_id attributes;
    bool is_display;
    bool is_actual;
    bool is_on_time;
};

/* By bit, as Perfetto shows them. */
static const char *const jank_names[] = {"None",
                                         "SurfaceFlinger Scheduling",
                                         "Prediction Error",
                                         "Display HAL",
                                         "SurfaceFlinger CPU Deadline Missed",
                                         "SurfaceFlinger GPU Deadline Missed",
                                         "App Deadline Missed",
                                         "Buffer Stuffing",
                                         "Unknown Jank",
                                         "SurfaceFlinger Stuffing",
                                         "Dropped Frame",
                                         "Non Animating",
                                         "App Resynced Jitter",
                                         "Display not ON",
                                         "Display Mode Change",
                                         "Display Power Mode Change"};
static const char *const present_names[] = {"", "on_time", "late", "early", "dropped", "unknown"};

static sw_id describe(sw_perfetto *in, uint64_t jank, uint64_t present)
{
    sw_buffer *text = &in->trace.key;
    sw_buffer_clear(text);
    for (size_t bit = 0; bit < SW_COUNT(jank_names); bit++) {
        if (jank >> bit & 1)
            sw_buffer_printf(text, "%s%s", text->size ? ", " : "", jank_names[bit]);
    }
    sw_perfetto_allocated(in, !text->failed);
    sw_id list = sw_with_text(in->trace.recording, 0, "jank_type", sw_perfetto_string(in, sw_buffer_slice(text)));
    return sw_with_text(
        in->trace.recording, list, "present_type",
        sw_perfetto_string(in, sw_text(present_names[present < SW_COUNT(present_names) ? present : 0])));
}

void sw_frame_timeline_read(sw_perfetto *in, sw_frame_timeline *timeline, sw_slice event)
{
    sw_cursor at = sw_cursor_over(event);
    sw_wire_field content;
    sw_fields fields;
    if (!sw_wire_next(&at, &content) || content.number > END) {
        sw_perfetto_count_damaged(in);
        return;
    }
    /* An expected frame may lie after the trace's end, so these times do not lengthen it. */
    if (!sw_perfetto_fields(in, &fields, content.bytes) || (in->time_ns <= 0 && !sw_perfetto_reach(in, SW_ABSENT)))
        return;
    if (content.number == END) {
        int64_t *end_ns = SW_KEYED_TABLE_AT(&timeline->ends_ns, sw_fields_number(&fields, COOKIE));
        if (sw_perfetto_allocated(in, end_ns != NULL))
            *end_ns = in->time_ns;
        return;
    }
    bool is_display = content.number <= ACTUAL_DISPLAY;
    unsigned shift = is_display ? DISPLAY_SHIFT : 0;
    sw_timeline_frame frame = {.start_ns = in->time_ns,
                               .cookie = sw_fields_number(&fields, COOKIE),
                               .token = (int64_t)sw_fields_number(&fields, TOKEN),
                               .pid = (uint32_t)sw_fields_number(&fields, is_display ? DISPLAY_PID : PID),
                               .is_display = is_display,
                               .is_actual = content.number == ACTUAL_DISPLAY || content.number == ACTUAL_SURFACE};
    if (frame.is_actual) {
        frame.layer = sw_perfetto_string(in, is_display ? sw_text("display") : sw_fields_bytes(&fields, LAYER));
        frame.is_on_time = sw_fields_number(&fields, ON_TIME - shift) != 0;
        frame.attributes =
            describe(in, sw_fields_number(&fields, JANK_TYPE - shift), sw_fields_number(&fields, PRESENT_TYPE - shift));
    }
    sw_perfetto_allocated(in, SW_VEC_PUSH(&timeline->frames, frame));
}

static int64_t end_of(const sw_frame_timeline *timeline, const sw_timeline_frame *frame)
{
    uint32_t number = sw_keyed_table_probe(&timeline->ends_ns.index, frame->cookie);
    return number ? timeline->ends_ns.items[number - 1] : SW_ABSENT;
}

/* A frame that starts late has less time, so its budget runs to the expected frame's end. Android allows some slack,
 * and a frame that it calls on time is never over budget. */
static void add_frame(sw_perfetto *in, const sw_timeline_frame *frame, int64_t end_ns, int64_t deadline_ns)
{
    sw_row row = sw_row_blank(SW_TABLE_RENDER_FRAMES);
    row.cells[SW_TIME] = frame->start_ns;
    row.cells[SW_DURATION] = sw_trace_time_add(end_ns, -frame->start_ns);
    row.cells[SW_TRACK] = sw_tasks_thread(&in->tasks, frame->pid, frame->pid);
    row.cells[SW_ATTRIBUTES] = frame->attributes;
    row.cells[SW_RENDER_FRAME_LANE] = sw_trace_lane(&in->trace, sw_tasks_process(&in->tasks, frame->pid), frame->layer);
    row.cells[SW_RENDER_FRAME_ID] = frame->token;
    if (deadline_ns != SW_ABSENT) {
        deadline_ns = frame->is_on_time ? SW_MAX(deadline_ns, end_ns) : deadline_ns;
        row.cells[SW_RENDER_FRAME_BUDGET] = SW_MAX(deadline_ns - frame->start_ns, 1);
    }
    sw_recording_add(in->trace.recording, &row);
}

static int compare_tokens(const sw_timeline_frame *a, const sw_timeline_frame *b)
{
    if (a->token != b->token)
        return SW_ORDER(a->token, b->token);
    return a->pid != b->pid ? SW_ORDER(a->pid, b->pid) : SW_ORDER(a->is_display, b->is_display);
}

/* What was expected of a token comes just before what happened to it. */
static int compare_frames(const void *left, const void *right)
{
    const sw_timeline_frame *a = left;
    const sw_timeline_frame *b = right;
    int order = compare_tokens(a, b);
    return order                          ? order
           : a->is_actual != b->is_actual ? SW_ORDER(a->is_actual, b->is_actual)
                                          : SW_ORDER(a->cookie, b->cookie);
}

void sw_frame_timeline_finish(sw_perfetto *in, sw_frame_timeline *timeline)
{
    SW_VEC_SORT(&timeline->frames, compare_frames);
    const sw_timeline_frame *expected = NULL;
    for (size_t i = 0; i < timeline->frames.count && !sw_trace_failed(&in->trace); i++) {
        const sw_timeline_frame *frame = &timeline->frames.items[i];
        if (frame->is_actual)
            add_frame(in, frame, end_of(timeline, frame),
                      expected && compare_tokens(expected, frame) == 0 ? end_of(timeline, expected) : SW_ABSENT);
        else
            expected = frame;
    }
    SW_VEC_FREE(&timeline->frames);
    SW_KEYED_TABLE_FREE(&timeline->ends_ns);
}
