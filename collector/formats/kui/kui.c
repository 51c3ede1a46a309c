/* Two passes. The first collects the session, names and tracks, because a later definition replaces an earlier one
 * throughout the file. The second turns every other record into a row. */
#include "formats/kui/kui.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/id_map.h"
#include "formats/common/words.h"
#include "formats/kui/nesting.h"
#include "formats/kui/records.h"

#define VERSION 1
#define SPAN_BYTES_MIN 12
#define FIRST_NAMES 2048
#define RECENT_NODES 1024
#define RECENT_REASONS 64
#define NAME_GAP_MAX 65536
#define MICROSECONDS_MAX (SW_OFFSET_MAX / SW_MICROSECOND / 2)

enum {
    MAIN_TRACK,
    LOOP_TRACK
};

/* The words that records are given. */
typedef enum {
    WORD_NODE,
    WORD_KUI,
    WORD_APP,
    WORD_RENDER_FRAME,
    WORD_HOLDER_NODE,
    WORD_OS_DELAY_NS,
    WORD_BY,
    WORD_EVENT,
    WORD_TIMEOUT_NS,
    WORD_LOOP,
    WORD_SLEEP,
    WORD_WOKE,
    WORD_OS_EVENT,
    WORD_ANSWER,
    WORD_WHY,
    WORD_PLACEMENT,
    WORD_WAKE,
    WORD_REQUEST,
    WORD_SOURCE,
    WORD_MARK,
    WORD_NODES,
    WORD_PRESENT_DELAY_NS,
    WORDS,
} word;

static const char *const spellings[WORDS] = {
    [WORD_NODE] = "node",
    [WORD_KUI] = "kui",
    [WORD_APP] = "app",
    [WORD_RENDER_FRAME] = "render_frame",
    [WORD_HOLDER_NODE] = "holder_node",
    [WORD_OS_DELAY_NS] = "os_delay_ns",
    [WORD_BY] = "by",
    [WORD_EVENT] = "event",
    [WORD_TIMEOUT_NS] = "timeout_ns",
    [WORD_LOOP] = "loop",
    [WORD_SLEEP] = "sleep",
    [WORD_WOKE] = "woke",
    [WORD_OS_EVENT] = "os event",
    [WORD_ANSWER] = "answer",
    [WORD_WHY] = "why",
    [WORD_PLACEMENT] = "placement",
    [WORD_WAKE] = "wake",
    [WORD_REQUEST] = "request",
    [WORD_SOURCE] = "source",
    [WORD_MARK] = "mark",
    [WORD_NODES] = "nodes",
    [WORD_PRESENT_DELAY_NS] = "present_delay_ns",
};

typedef struct {
    int64_t begin_ns;
    int64_t end_ns; /* this and the next three are absent until their records come */
    int64_t present_ns;
    int64_t render_ns;
    int64_t wait_ns;
    int64_t gap_ns;
    uint64_t number;
    uint32_t nodes;
    bool unchanged;
    sw_id causes;
    sw_id holders;
    sw_id attributes;
    sw_id of_counters; /* the attributes that its counters have */
    uint32_t holder_count;
} render_frame;

typedef struct {
    uint64_t node;
    sw_id text;
    sw_id alone; /* the list that has only this node, or 0 until that is needed */
} recent_node;

/* Of a placement. */
typedef struct {
    sw_id answer;
    sw_id why;
    sw_id attributes;
} recent_reason;

typedef struct {
    sw_recording *recording;
    sw_kui_record session;          /* its tag is 0 if there is none */
    sw_id first_names[FIRST_NAMES]; /* their strings. Ids count up, so most traces have no others */
    sw_id_map names;                /* the others, to strings */
    uint64_t name_count;            /* one more than the highest id */
    sw_id_map track_names;          /* to name ids, which count from 1 here */
    sw_id_map tracks;               /* to rows */
    sw_id main_track;
    sw_id process;
    sw_id_map frame_numbers; /* to positions in `frames`, from 1 */
    SW_VEC(render_frame) frames;
    sw_id words[WORDS];
    recent_node recent_nodes[RECENT_NODES];       /* by hash */
    recent_reason recent_reasons[RECENT_REASONS]; /* likewise */
    bool out_of_range;                            /* a time or duration in the current record was */
    int64_t whole_records;
    int64_t unknown_records;
} reader;

static sw_id name_of(const reader *in, uint64_t id)
{
    return (uint32_t)id < FIRST_NAMES ? in->first_names[(uint32_t)id] : sw_id_map_get(&in->names, (uint32_t)id);
}

static void remember(reader *in, sw_id_map *map, uint64_t key, sw_id id)
{
    if (!sw_id_map_set(map, key, id))
        sw_recording_fail(in->recording);
}

static int64_t nanoseconds(reader *in, uint64_t microseconds)
{
    in->out_of_range |= microseconds > MICROSECONDS_MAX;
    return in->out_of_range ? 0 : (int64_t)microseconds * SW_MICROSECOND;
}

static double from_f32(uint64_t bits)
{
    float value = 0;
    memcpy(&value, &(uint32_t){(uint32_t)bits}, sizeof value);
    return value;
}

static sw_id with_text(reader *in, sw_id list, word key, sw_id text)
{
    return text ? sw_recording_text_attribute(in->recording, list, in->words[key], text) : list;
}

/* For an attribute that is unlikely to come again. Looking for it would cost more than the store's merging of repeats.
 */
static sw_id with_rare(reader *in, sw_id list, word key, sw_attribute_kind kind, int64_t value)
{
    sw_symbols *symbols = &in->recording->interner.symbols;
    if (symbols->attributes.count >= INT32_MAX ||
        !SW_VEC_PUSH(&symbols->attributes,
                     (sw_attribute){.previous = list, .key = in->words[key], .kind = kind, .value = value})) {
        sw_recording_fail(in->recording);
        return 0;
    }
    return (sw_id)symbols->attributes.count - 1;
}

static sw_id with_integer(reader *in, sw_id list, word key, int64_t value)
{
    return with_rare(in, list, key, SW_ATTRIBUTE_INTEGER, value);
}

/* Node keys use all 64 bits, so they are kept as kui prints them. */
static sw_id spell_node(reader *in, uint64_t node)
{
    char digits[16];
    for (size_t i = sizeof digits; i-- > 0; node >>= 4)
        digits[i] = "0123456789abcdef"[node & 15];
    return sw_intern_string(&in->recording->interner, sw_slice_of(digits, sizeof digits));
}

/* A window has few nodes, and their records come again in every render frame. */
static sw_id with_node(reader *in, sw_id list, word key, uint64_t node)
{
    if (!node)
        return list;
    recent_node *recent = &in->recent_nodes[sw_hash_pair(node, 0) % RECENT_NODES];
    if (recent->node != node)
        *recent = (recent_node){.node = node, .text = spell_node(in, node)};
    if (list || key != WORD_NODE)
        return with_rare(in, list, key, SW_ATTRIBUTE_TEXT, recent->text);
    if (!recent->alone)
        recent->alone = with_text(in, 0, key, recent->text);
    return recent->alone;
}

static void define_name(reader *in, const sw_kui_record *record)
{
    uint64_t id = record->numbers[0];
    if (id == 0 || id > in->name_count + NAME_GAP_MAX) {
        SW_RECORDING_REPAIRED(in->recording, "names with impossible ids were ignored, first %" PRIu64 " at byte %zu",
                              id, record->offset);
        return;
    }
    in->name_count = SW_MAX(in->name_count, id + 1);
    sw_id text = sw_recording_string(in->recording, record->texts[0]);
    if (id < FIRST_NAMES)
        in->first_names[id] = text;
    else
        remember(in, &in->names, id, text);
}

static void read_definitions(reader *in, sw_slice input)
{
    sw_kui_records records = sw_kui_records_over(input);
    for (sw_kui_record record = {0};
         !sw_recording_failed(in->recording) && sw_kui_next(&records, SW_KUI_TRACK, &record);) {
        if (record.shape != SW_KUI_WHOLE)
            continue;
        if (record.tag == SW_KUI_SESSION)
            in->session = record;
        else if (record.tag == SW_KUI_NAME)
            define_name(in, &record);
        else if (!sw_id_map_get(&in->track_names, record.numbers[0]))
            remember(in, &in->track_names, record.numbers[0], (sw_id)SW_MIN(record.numbers[1] + 1, UINT32_MAX));
    }
    /* A table that grows is copied again and again. Records too short to be spans must not claim room. */
    if (!sw_table_reserve(&in->recording->tables[SW_TABLE_SPANS],
                          SW_MIN(records.passed_spans, input.size / SPAN_BYTES_MIN)))
        sw_recording_fail(in->recording);
}

/* Only the main track is known to be a thread. */
static sw_id add_track(reader *in, uint64_t track)
{
    if (!in->process) {
        sw_row process = sw_row_blank(SW_TABLE_TRACKS);
        process.cells[SW_TRACK_KIND] = SW_TRACK_IS_PROCESS;
        process.cells[SW_NAME] = sw_recording_string(in->recording, in->session.texts[1]);
        in->process = sw_recording_add(in->recording, &process);
    }
    sw_row row = sw_row_blank(SW_TABLE_TRACKS);
    row.cells[SW_TRACK] = in->process;
    row.cells[SW_TRACK_KIND] = track == MAIN_TRACK ? SW_TRACK_IS_THREAD : SW_TRACK_IS_LANE;
    row.cells[SW_TRACK_FLAGS] = track == MAIN_TRACK ? SW_TRACK_MAIN : 0;
    sw_id declared = sw_id_map_get(&in->track_names, track);
    if (track <= LOOP_TRACK)
        row.cells[SW_NAME] = sw_word(in->recording, track == MAIN_TRACK ? "main" : "loop");
    else if (declared)
        row.cells[SW_NAME] = name_of(in, declared - 1);
    sw_id added = sw_recording_add(in->recording, &row);
    remember(in, &in->tracks, track, added);
    if (track == MAIN_TRACK)
        in->main_track = added;
    return added;
}

/* The track's row, which is added when it is first needed. */
static inline sw_id track_row(reader *in, uint64_t track)
{
    sw_id known = track == MAIN_TRACK ? in->main_track : sw_id_map_get(&in->tracks, track);
    return known ? known : add_track(in, track);
}

static void begin_frame(reader *in, const sw_kui_record *record, int64_t time_ns)
{
    render_frame frame = {.number = record->numbers[0],
                          .begin_ns = time_ns,
                          .end_ns = SW_ABSENT,
                          .present_ns = SW_ABSENT,
                          .render_ns = SW_ABSENT,
                          .wait_ns = SW_ABSENT,
                          .gap_ns = SW_ABSENT};
    if (in->frames.count) {
        const render_frame *previous = &in->frames.items[in->frames.count - 1];
        frame.gap_ns = SW_MAX(time_ns - (previous->end_ns == SW_ABSENT ? previous->begin_ns : previous->end_ns), 0);
    }
    if (record->numbers[1] > SW_ATTRIBUTES_MAX)
        SW_RECORDING_REPAIRED(in->recording, "render frames keep their first %d causes, first render frame %" PRIu64,
                              SW_ATTRIBUTES_MAX, frame.number);
    sw_cursor causes = sw_cursor_over(record->texts[0]);
    for (uint64_t left = SW_MIN(record->numbers[1], SW_ATTRIBUTES_MAX); left > 0; left--) {
        sw_id cause = name_of(in, sw_kui_varint(&causes));
        if (cause)
            frame.causes = sw_recording_flag_attribute(in->recording, frame.causes, cause, true);
    }
    if (SW_VEC_PUSH(&in->frames, frame))
        remember(in, &in->frame_numbers, frame.number, (sw_id)in->frames.count);
    else
        sw_recording_fail(in->recording);
}

static void add_holder(reader *in, render_frame *frame, const sw_kui_record *record)
{
    /* Their nodes share a list with the render frame's own two attributes. */
    const int holders_max = SW_ATTRIBUTES_MAX - 2;
    if (frame->holder_count == (uint32_t)holders_max) {
        SW_RECORDING_REPAIRED(in->recording, "render frames keep their first %d holders, first render frame %" PRIu64,
                              holders_max, frame->number);
        return;
    }
    frame->holder_count++;
    frame->holders = sw_recording_text_attribute(in->recording, frame->holders, name_of(in, record->numbers[1]),
                                                 name_of(in, record->numbers[2]));
    frame->attributes = with_node(in, frame->attributes, WORD_HOLDER_NODE, record->numbers[3]);
}

static inline void begin_point(reader *in, sw_row *row, int kind, int64_t time_ns, uint64_t track, sw_id name)
{
    row->cells[SW_TIME] = time_ns;
    row->cells[SW_TRACK] = track_row(in, track);
    row->cells[SW_NAME] = name;
    row->cells[SW_POINT_KIND] = kind;
}

static void add_counter(reader *in, render_frame *frame, const sw_kui_record *record, int64_t time_ns)
{
    sw_row row = sw_row_blank(SW_TABLE_POINTS);
    begin_point(in, &row, SW_POINT_IS_COUNTER, time_ns, MAIN_TRACK, name_of(in, record->numbers[1]));
    row.cells[SW_POINT_AMOUNT] = SW_MAX(sw_unzigzag(record->numbers[2]), SW_ABSENT + 1);
    if (!frame->of_counters)
        frame->of_counters = with_integer(in, 0, WORD_RENDER_FRAME, (int64_t)frame->number);
    row.cells[SW_ATTRIBUTES] = frame->of_counters;
    sw_recording_add(in->recording, &row);
}

/* The records that name a render frame by its number. */
static void attach_to_frame(reader *in, const sw_kui_record *record, int64_t time_ns)
{
    bool is_latest = in->frames.count && in->frames.items[in->frames.count - 1].number == record->numbers[0];
    sw_id position = is_latest ? (sw_id)in->frames.count : sw_id_map_get(&in->frame_numbers, record->numbers[0]);
    if (!position) {
        SW_RECORDING_SKIPPED(in->recording, 1,
                             "records of render frames that had not begun were left out, first at byte %zu",
                             record->offset);
        return;
    }
    render_frame *frame = &in->frames.items[position - 1];
    if (record->tag == SW_KUI_FRAME_END) {
        if (time_ns < frame->begin_ns)
            SW_RECORDING_REPAIRED(in->recording, "render frames that end before they begin last 0, first %" PRIu64,
                                  frame->number);
        frame->end_ns = time_ns;
        frame->unchanged = record->numbers[1] == 2;
        frame->nodes = (uint32_t)record->numbers[2];
    } else if (record->tag == SW_KUI_PRESENT) {
        frame->present_ns = time_ns;
        frame->render_ns = nanoseconds(in, record->numbers[1]);
        frame->wait_ns = nanoseconds(in, record->numbers[2]);
    } else if (record->tag == SW_KUI_HOLDER) {
        add_holder(in, frame, record);
    } else {
        add_counter(in, frame, record, time_ns);
    }
}

static void add_span(reader *in, const sw_kui_record *record, int64_t time_ns)
{
    const uint64_t *fields = record->numbers;
    sw_row row = sw_row_blank(SW_TABLE_SPANS);
    row.cells[SW_TIME] = time_ns;
    row.cells[SW_TRACK] = track_row(in, fields[0]);
    row.cells[SW_SPAN_LANE] = fields[0] == MAIN_TRACK ? 0 : row.cells[SW_TRACK];
    row.cells[SW_SPAN_ID] = (int64_t)fields[1];
    row.cells[SW_SPAN_PARENT_ID] = fields[2] ? (int64_t)fields[2] : SW_ABSENT;
    row.cells[SW_NAME] = name_of(in, fields[3]);
    row.cells[SW_SPAN_CATEGORY] =
        fields[4] < 2 ? in->words[fields[4] ? WORD_APP : WORD_KUI] : name_of(in, fields[4] - 2);
    row.cells[SW_DURATION] = nanoseconds(in, fields[5]);
    row.cells[SW_SPAN_CPU] = fields[6] ? nanoseconds(in, fields[6] - 1) : SW_ABSENT;
    row.cells[SW_ATTRIBUTES] = with_node(in, 0, WORD_NODE, fields[7]);
    row.cells[SW_SPAN_FLAGS] = fields[8] ? SW_SPAN_CUT : 0;
    sw_recording_add(in->recording, &row);
}

static void add_input(reader *in, const sw_kui_record *record, int64_t time_ns)
{
    const uint64_t *fields = record->numbers;
    sw_row row = sw_row_blank(SW_TABLE_POINTS);
    begin_point(in, &row, SW_POINT_IS_INPUT, time_ns, MAIN_TRACK, name_of(in, fields[0]));
    if (fields[1] && fields[1] <= MICROSECONDS_MAX)
        row.cells[SW_ATTRIBUTES] = with_integer(in, 0, WORD_OS_DELAY_NS, time_ns - nanoseconds(in, fields[1] - 1));
    row.cells[SW_POINT_AMOUNT] = (int64_t)fields[2];
    row.cells[SW_DURATION] = nanoseconds(in, fields[3]);
    sw_recording_add(in->recording, &row);
}

static void add_gauge(reader *in, const sw_kui_record *record, int64_t time_ns)
{
    double level = sw_cell_to_real((int64_t)record->numbers[1]);
    if (!isfinite(level)) {
        SW_RECORDING_REPAIRED(in->recording, "gauge readings that are not finite were left out, first at byte %zu",
                              record->offset);
        return;
    }
    sw_row row = sw_row_blank(SW_TABLE_POINTS);
    begin_point(in, &row, SW_POINT_IS_GAUGE, time_ns, MAIN_TRACK, name_of(in, record->numbers[0]));
    row.cells[SW_POINT_LEVEL] = sw_real_to_cell(level);
    sw_recording_add(in->recording, &row);
}

static void add_mark(reader *in, int64_t time_ns, uint64_t track, word category, sw_id name, sw_id attributes)
{
    sw_row row = sw_row_blank(SW_TABLE_POINTS);
    begin_point(in, &row, SW_POINT_IS_MARK, time_ns, track, name);
    row.cells[SW_POINT_CATEGORY] = in->words[category];
    row.cells[SW_ATTRIBUTES] = attributes;
    sw_recording_add(in->recording, &row);
}

static void add_loop_mark(reader *in, const sw_kui_record *record, int64_t time_ns)
{
    uint64_t kind = record->numbers[0];
    uint64_t detail = record->numbers[1];
    sw_id attributes = 0;
    if (kind > 0)
        attributes = with_text(in, 0, kind == 1 ? WORD_BY : WORD_EVENT, name_of(in, detail));
    else if (detail && detail <= MICROSECONDS_MAX)
        attributes = with_integer(in, 0, WORD_TIMEOUT_NS, nanoseconds(in, detail - 1) - time_ns);
    static const word names[] = {WORD_SLEEP, WORD_WOKE, WORD_OS_EVENT};
    add_mark(in, time_ns, LOOP_TRACK, WORD_LOOP, in->words[names[SW_MIN(kind, 2)]], attributes);
}

static void add_placement(reader *in, const sw_kui_record *record, int64_t time_ns)
{
    sw_id answer = name_of(in, record->numbers[2]);
    sw_id why = name_of(in, record->numbers[3]);
    recent_reason *reason = &in->recent_reasons[(answer * 7 + why) % RECENT_REASONS];
    if (reason->answer != answer || reason->why != why)
        *reason = (recent_reason){answer, why, with_text(in, with_text(in, 0, WORD_ANSWER, answer), WORD_WHY, why)};
    sw_id attributes = with_node(in, reason->attributes, WORD_NODE, record->numbers[0]);
    add_mark(in, time_ns, MAIN_TRACK, WORD_PLACEMENT, name_of(in, record->numbers[1]), attributes);
}

static void add_note(reader *in, const sw_kui_record *record, int64_t time_ns)
{
    sw_id text = sw_recording_string(in->recording, record->texts[0]);
    sw_row row = sw_row_blank(SW_TABLE_POINTS);
    begin_point(in, &row, SW_POINT_IS_NOTE, time_ns, MAIN_TRACK, text);
    sw_recording_add(in->recording, &row);
}

static void read_record(reader *in, const sw_kui_record *record, int64_t time_ns)
{
    const uint64_t *fields = record->numbers;
    switch (record->tag) {
    case SW_KUI_TRACK:
        track_row(in, fields[0]);
        break;
    case SW_KUI_FRAME_BEGIN:
        begin_frame(in, record, time_ns);
        break;
    case SW_KUI_HOLDER:
    case SW_KUI_FRAME_END:
    case SW_KUI_PRESENT:
    case SW_KUI_COUNTER:
        attach_to_frame(in, record, time_ns);
        break;
    case SW_KUI_SPAN:
        add_span(in, record, time_ns);
        break;
    case SW_KUI_INPUT:
        add_input(in, record, time_ns);
        break;
    case SW_KUI_EVENT:
        add_mark(in, time_ns, MAIN_TRACK, WORD_EVENT, name_of(in, fields[0]), with_node(in, 0, WORD_NODE, fields[1]));
        break;
    case SW_KUI_WAKE:
        add_mark(in, time_ns, MAIN_TRACK, WORD_WAKE, name_of(in, fields[0]), 0);
        break;
    case SW_KUI_REQUEST:
        add_mark(in, time_ns, MAIN_TRACK, WORD_REQUEST, name_of(in, fields[0]),
                 with_text(in, 0, WORD_SOURCE, name_of(in, fields[1])));
        break;
    case SW_KUI_LOOP:
        add_loop_mark(in, record, time_ns);
        break;
    case SW_KUI_GAUGE:
        add_gauge(in, record, time_ns);
        break;
    case SW_KUI_MARK:
        add_mark(in, time_ns, fields[0], WORD_MARK, name_of(in, fields[1]), 0);
        break;
    case SW_KUI_NOTE:
        add_note(in, record, time_ns);
        break;
    case SW_KUI_PLACEMENT:
        add_placement(in, record, time_ns);
        break;
    default:
        break;
    }
}

static sw_status read_records(reader *in, sw_kui_records *records, sw_error *error)
{
    sw_recording *recording = in->recording;
    recording->duration_ns = 0;
    for (sw_kui_record record = {0}; !sw_recording_failed(recording) && sw_kui_next(records, UINT8_MAX, &record);) {
        if (record.shape == SW_KUI_UNKNOWN) {
            in->unknown_records++;
            SW_RECORDING_SKIPPED(recording, 1, "records of unknown kinds were skipped, first tag %d at byte %zu",
                                 record.tag, record.offset);
            continue;
        }
        if (record.shape == SW_KUI_SHORT) {
            SW_RECORDING_REPAIRED(recording, "records too short for their fields were left out, first at byte %zu",
                                  record.offset);
            continue;
        }
        in->whole_records++;
        int64_t time_ns = nanoseconds(in, (uint64_t)SW_MAX(record.time_us, 0));
        read_record(in, &record, time_ns);
        if (in->out_of_range)
            return SW_FAIL(error, SW_ERR_MALFORMED, "the record at byte %zu has a time or duration of over 18 years",
                           record.offset);
        recording->duration_ns = SW_MAX(recording->duration_ns, time_ns);
    }
    return SW_OK;
}

/* Truncated to microseconds, as kui does: 8.33 ms as an f32 is 8,329. */
static int64_t budget_ns(const reader *in)
{
    double budget_us = from_f32(in->session.numbers[1]) * 1000;
    return budget_us > 0 && budget_us < (double)(int64_t)MICROSECONDS_MAX ? (int64_t)budget_us * SW_MICROSECOND
                                                                          : SW_ABSENT;
}

static void add_frame(reader *in, const render_frame *frame)
{
    sw_row row = sw_row_blank(SW_TABLE_RENDER_FRAMES);
    sw_id attributes = frame->attributes;
    if (frame->end_ns != SW_ABSENT) {
        row.cells[SW_DURATION] = SW_MAX(frame->end_ns - frame->begin_ns, 0);
        row.cells[SW_RENDER_FRAME_WORK] = row.cells[SW_DURATION] + sw_or_zero(frame->render_ns);
        attributes = with_integer(in, attributes, WORD_NODES, frame->nodes);
    }
    if (frame->end_ns != SW_ABSENT && frame->present_ns != SW_ABSENT) {
        int64_t delay_ns = frame->present_ns - frame->end_ns - frame->render_ns - frame->wait_ns;
        if (delay_ns)
            attributes = with_integer(in, attributes, WORD_PRESENT_DELAY_NS, delay_ns);
    }
    row.cells[SW_TIME] = frame->begin_ns;
    row.cells[SW_TRACK] = track_row(in, MAIN_TRACK);
    row.cells[SW_ATTRIBUTES] = attributes;
    row.cells[SW_RENDER_FRAME_ID] = (int64_t)frame->number;
    row.cells[SW_RENDER_FRAME_BUDGET] = budget_ns(in);
    row.cells[SW_RENDER_FRAME_GAP] = frame->gap_ns;
    row.cells[SW_RENDER_FRAME_RENDER] = frame->render_ns;
    row.cells[SW_RENDER_FRAME_VSYNC_WAIT] = frame->wait_ns;
    row.cells[SW_RENDER_FRAME_CAUSES] = frame->causes;
    row.cells[SW_RENDER_FRAME_HOLDERS] = frame->holders;
    row.cells[SW_RENDER_FRAME_FLAGS] = frame->unchanged ? SW_RENDER_FRAME_UNCHANGED : 0;
    sw_recording_add(in->recording, &row);
}

static sw_id with_f32(reader *in, sw_id list, const char *key, uint64_t bits)
{
    double value = from_f32(bits);
    return isfinite(value) && value > 0
               ? sw_recording_real_attribute(in->recording, list, sw_word(in->recording, key), value)
               : list;
}

static sw_status describe(reader *in, size_t cut_tail_bytes, sw_error *error)
{
    sw_recording *recording = in->recording;
    const sw_kui_record *session = &in->session;
    sw_id list = sw_with_text(in->recording, 0, "kui_version", sw_recording_string(recording, session->texts[0]));
    list = sw_with_text(in->recording, list, "app", sw_recording_string(recording, session->texts[1]));
    list = sw_with_text(in->recording, list, "platform", sw_recording_string(recording, session->texts[2]));
    list = with_f32(in, list, "refresh_hz", session->numbers[0]);
    list = with_f32(in, list, "scale", session->numbers[2]);
    if (budget_ns(in) != SW_ABSENT)
        list = sw_with_integer(in->recording, list, "budget_ns", budget_ns(in));
    list = sw_with_integer(in->recording, list, "records", in->whole_records);
    list = sw_with_integer(in->recording, list, "unknown_records", in->unknown_records);
    recording->attributes = sw_with_integer(in->recording, list, "cut_tail_bytes", (int64_t)cut_tail_bytes);
    if (cut_tail_bytes)
        SW_RECORDING_SKIPPED(recording, 1,
                             "the file ends %zu bytes into a record, as one that is still being written does; "
                             "everything before that was read",
                             cut_tail_bytes);

    /* A clock past what int64 holds becomes one that the check of every recording's time reports. */
    uint64_t wall_ms = SW_MIN(session->numbers[3], (uint64_t)(INT64_MAX / SW_MILLISECOND));
    if (wall_ms)
        recording->start_ns = (int64_t)wall_ms * SW_MILLISECOND;
    return sw_recording_set_label(recording, sw_text(SW_SERVICE_LABEL), session->texts[1], error);
}

static sw_status read_trace(reader *in, sw_slice input, sw_error *error)
{
    for (word each = 0; each < WORDS; each++)
        in->words[each] = sw_word(in->recording, spellings[each]);
    read_definitions(in, input);
    sw_kui_records records = sw_kui_records_over(input);
    SW_TRY(read_records(in, &records, error));
    for (size_t i = 0; i < in->frames.count && !sw_recording_failed(in->recording); i++)
        add_frame(in, &in->frames.items[i]);
    if (sw_recording_failed(in->recording))
        return SW_FAIL_MEMORY(error);
    sw_kui_nest_spans(in->recording);
    int64_t first_ns = 0;
    int64_t last_ns = 0;
    sw_recording_extent(in->recording, &first_ns, &last_ns);
    in->recording->duration_ns = last_ns;
    return describe(in, input.size - records.offset, error);
}

static bool recognises(sw_slice input)
{
    return sw_slice_starts_with(input, SW_KUI_MAGIC);
}

static sw_status read_kui(sw_slice input, const sw_upload_options *options, sw_recording *recording, sw_error *error)
{
    (void)options;
    if (!recognises(input))
        return SW_FAIL(error, SW_ERR_MALFORMED, "a kui trace starts with " SW_KUI_MAGIC ", and this does not");
    if (input.size < SW_KUI_HEADER_BYTES)
        return SW_FAIL(error, SW_ERR_MALFORMED, "the kui trace ends at byte %zu, inside its header", input.size);
    int version = input.data[8] | input.data[9] << 8;
    if (version != VERSION)
        return SW_FAIL(error, SW_ERR_UNSUPPORTED, "this is a kui trace of version %d; only version %d can be read",
                       version, VERSION);

    reader in = {.recording = recording, .name_count = 1};
    sw_status status = read_trace(&in, input, error);
    sw_id_map_free(&in.names);
    sw_id_map_free(&in.track_names);
    sw_id_map_free(&in.tracks);
    sw_id_map_free(&in.frame_numbers);
    SW_VEC_FREE(&in.frames);
    return status;
}

const sw_format sw_format_kui = {.name = "kui", .recognises = recognises, .read = read_kui};
