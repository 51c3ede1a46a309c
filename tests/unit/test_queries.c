/* Random uploads go into a real store. Random queries must give what plain loops over those uploads give, and the same
 * bytes however the store holds them. All times are whole seconds, so that levels can be checked second by second. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <ftw.h>
#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "http/profile_routes.h"
#include "http/query_params.h"
#include "model/finish.h"
#include "query/profile_query.h"

#define EPOCH 1700000000
#define SPAN_SECONDS 7200
#define UPLOAD_COUNT 1200
#define QUESTION_COUNT 80
#define SAMPLES_MAX 6
#define STEPS_MAX 256
#define UNTIMED INT32_MIN

/* Each letter is a function, outermost first. "!" marks a cut stack, and "?" is a code frame without a name. */
static const char *const stacks[] = {"", "a", "ab", "aba", "abac", "ac", "b", "bc?", "!c", "!cb"};
static const char functions[] = "abc!?";

enum {
    SERVICE,
    INSTANCE,
    ZONE,
    LABEL_COUNT,
    ROUTE = LABEL_COUNT,
    THREAD,
    KEY_COUNT
};
/* The zone is a label of some series, and an attribute in others. Value 0 is none. */
static const char *const key_names[] = {"service_name", "instance", "zone", "route", "thread_name"};
static const char *const values[] = {"", "v1", "v2", "v3"};

typedef struct {
    size_t stack;
    int64_t value;
    int offset; /* or UNTIMED */
    int keys[KEY_COUNT];
} sample;

typedef struct {
    int labels[LABEL_COUNT];
    bool level;
    bool deleted;
    int start;
    int duration;
    int dropped;
    int64_t number;
    size_t sample_count;
    sample samples[SAMPLES_MAX];
} upload;

typedef struct {
    int key;
    unsigned accepted; /* a bit for each value */
} matcher;

typedef struct {
    bool level;
    int from;
    int until;
    int step;
    int group_by;
    size_t matcher_count;
    matcher matchers[2];
    char selector[128];
    sw_identity replies; /* a hash of the first ones, which the later ones must equal */
} question;

static upload uploads[UPLOAD_COUNT];
static question questions[QUESTION_COUNT];
static unsigned seed;
static char directory[64];
static sw_files unsynced_files;
static sw_store *store;
static sw_error error;

static int below(int bound)
{
    return rand_r(&seed) % bound;
}

/* Service 1 sends many plain uploads, which roll up. Service 2 has times, threads and attributes. Service 3 sends so
 * seldom that its snapshots have distant neighbours, or none. */
static void invent_upload(upload *made, int index)
{
    int service = index % 100 == 0 ? 3 : 1 + (below(4) == 0);
    int instance = 1 + below(3);
    *made = (upload){.labels = {service, instance, service == 2 && instance > 1 ? 0 : 1 + instance % 2},
                     .level = service == 3 || below(5) == 0,
                     .start = below(10) ? index * SPAN_SECONDS / UPLOAD_COUNT / 10 * 10 : below(SPAN_SECONDS),
                     .duration = below(4) * 10,
                     .dropped = below(20) == 0,
                     .sample_count = (size_t)below(SAMPLES_MAX + 1)};
    for (size_t i = 0; i < made->sample_count; i++) {
        sample *each = &made->samples[i];
        *each = (sample){.stack = (size_t)below(SW_COUNT(stacks)), .value = 1 + below(1000), .offset = UNTIMED};
        each->value *= below(10) ? 1 : -1;
        if (!made->level && below(service == 2 ? 2 : 50) == 0)
            each->offset = below(100) - 20;
        for (int key = ZONE; service == 2 && key < KEY_COUNT; key++)
            each->keys[key] = below(3);
    }
}

static void invent_question(question *made)
{
    *made = (question){.level = below(3) == 0, .from = below(SPAN_SECONDS) - 900, .group_by = below(KEY_COUNT)};
    made->until = made->from + 1 + below(below(3) ? SPAN_SECONDS * 2 : 200);
    made->step = (made->until - made->from) / 200 + 1 + below(100);
    made->matcher_count = (size_t)below(3);
    for (size_t i = 0; i < made->matcher_count; i++) {
        int key = below(KEY_COUNT);
        int first = below(SW_COUNT(values));
        int second = below(SW_COUNT(values));
        bool pattern = below(2);
        bool negated = below(2);
        unsigned listed = 1U << first | (pattern ? 1U << second : 0);
        made->matchers[i] = (matcher){.key = key, .accepted = negated ? ~listed : listed};
        static const char *const operators[2][2] = {{"=", "!="}, {"=~", "!~"}};
        size_t used = strlen(made->selector);
        (void)snprintf(made->selector + used, sizeof made->selector - used, "%s%s\"%s%s%s\",", key_names[key],
                       operators[pattern][negated], values[first], pattern ? "|" : "", pattern ? values[second] : "");
    }
}

static sw_id intern_stack(sw_recording *recording, const char *letters)
{
    sw_id stack = 0;
    for (; *letters; letters++) {
        sw_code_frame frame = {.line = stack ? 2 + (uint32_t)(*letters == 'c' && below(2)) : 1};
        if (*letters != '?')
            frame.function = sw_intern_function(
                &recording->interner, (sw_function){.name = sw_recording_string(recording, sw_slice_of(letters, 1))});
        stack = *letters == '!'
                    ? sw_recording_cut_root(recording)
                    : sw_intern_stack(&recording->interner, stack, sw_intern_code_frame(&recording->interner, frame));
    }
    return stack;
}

static void add_sample(sw_recording *recording, const sample *each)
{
    sw_row row = sw_row_blank(SW_TABLE_SAMPLES);
    row.cells[SW_SAMPLE_STACK] = intern_stack(recording, stacks[each->stack]);
    row.cells[SW_SAMPLE_VALUES] = each->value;
    row.cells[SW_TIME] = each->offset == UNTIMED ? SW_ABSENT : each->offset * SW_SECOND;
    for (int key = ZONE; key <= ROUTE; key++) {
        if (each->keys[key])
            row.cells[SW_ATTRIBUTES] = sw_recording_text_attribute(
                recording, (sw_id)row.cells[SW_ATTRIBUTES], sw_recording_string(recording, sw_text(key_names[key])),
                sw_recording_string(recording, sw_text(values[each->keys[key]])));
    }
    if (each->keys[THREAD]) {
        sw_row track = sw_row_blank(SW_TABLE_TRACKS);
        track.cells[SW_NAME] = sw_recording_string(recording, sw_text(values[each->keys[THREAD]]));
        row.cells[SW_TRACK] = sw_recording_add(recording, &track);
    }
    sw_recording_add(recording, &row);
}

static const char *type_of(bool level)
{
    return level ? "inuse_space" : "cpu";
}

static void store_upload(size_t index)
{
    const upload *each = &uploads[index];
    sw_recording *recording = sw_recording_create();
    size_t column = 0;
    sw_sample_type type = {.name = sw_text(type_of(each->level))};
    assert_int_equal(sw_recording_add_type(recording, type, &column, &error), SW_OK);
    for (size_t key = 0; key < LABEL_COUNT; key++)
        assert_int_equal(
            sw_recording_set_label(recording, sw_text(key_names[key]), sw_text(values[each->labels[key]]), &error),
            SW_OK);
    recording->layout.format = sw_text("test");
    recording->start_ns = (EPOCH + each->start) * SW_SECOND;
    recording->duration_ns = each->duration * SW_SECOND;
    recording->losses.dropped_samples = each->dropped;
    seed = (unsigned)index;
    for (size_t i = 0; i < each->sample_count; i++)
        add_sample(recording, &each->samples[i]);

    sw_upload_options options = sw_upload_options_default(sw_text(SW_DEFAULT_TENANT), sw_clock_now());
    sw_identity content = sw_identity_add_number((sw_identity){0}, (int64_t)index);
    assert_int_equal(sw_recording_finish(recording, &options, content, &error), SW_OK);
    sw_upload_outcome outcome = sw_store_apply_and_wait(store, recording);
    assert_true(outcome.status == SW_OK && !outcome.duplicate);
    sw_recording_destroy(recording);
}

/* The rules of counting, written plainly. */

static int value_of(const upload *owner, const sample *each, int key)
{
    if (key < LABEL_COUNT && owner->labels[key])
        return owner->labels[key];
    return each ? each->keys[key] : 0;
}

/* With `each` NULL, a sample that has no keys. */
static bool matches(const question *asked, const upload *owner, const sample *each, bool labels_only)
{
    bool all = !owner->deleted && owner->level == asked->level;
    for (size_t i = 0; i < asked->matcher_count; i++) {
        int value = value_of(owner, each, asked->matchers[i].key);
        all &= (labels_only && !value) || (asked->matchers[i].accepted >> value & 1);
    }
    return all;
}

static int overlap(int from, int until, int other_from, int other_until)
{
    return SW_MAX(SW_MIN(until, other_until) - SW_MAX(from, other_from), 0);
}

static bool is_snapshot_of(const upload *other, const upload *own)
{
    return other->level && !other->deleted && memcmp(other->labels, own->labels, sizeof own->labels) == 0;
}

static int hold_of(const upload *own)
{
    int next = INT32_MAX;
    int previous = INT32_MAX;
    for (const upload *other = uploads; other < uploads + UPLOAD_COUNT; other++) {
        if (is_snapshot_of(other, own) && other->start > own->start)
            next = SW_MIN(next, other->start - own->start);
        if (is_snapshot_of(other, own) && other->start < own->start)
            previous = SW_MIN(previous, own->start - other->start);
    }
    int hold = next != INT32_MAX ? next : previous;
    return hold == INT32_MAX ? 15 : SW_MIN(hold, 300);
}

/* A series that lacks a label which the selector wants, and which others have, needs a matching sample. */
static bool is_stranger(const question *asked, const upload *own)
{
    bool lacks = false;
    for (size_t i = 0; i < asked->matcher_count; i++)
        lacks |= asked->matchers[i].key == ZONE && !(asked->matchers[i].accepted & 1) && !own->labels[ZONE];
    bool others_have = false;
    for (const upload *other = uploads; lacks && other < uploads + UPLOAD_COUNT; other++) {
        others_have |= matches(asked, other, NULL, true) && other->labels[ZONE] && other->start >= asked->from - 600 &&
                       other->start < asked->until + 300;
        bool near = is_snapshot_of(other, own) && other->start >= asked->from - 300 && other->start < asked->until;
        for (size_t i = 0; near && i < other->sample_count; i++)
            lacks &= !matches(asked, other, &other->samples[i], false);
    }
    return lacks && others_have;
}

typedef struct {
    int64_t by_stack[SW_COUNT(stacks)]; /* for levels, times seconds */
    int64_t divisor;
    int64_t uploads;
    int64_t dropped;
    int64_t points[SW_COUNT(values)][STEPS_MAX];
    double spread[SW_COUNT(values)][STEPS_MAX];
    bool covered[2 * SPAN_SECONDS + 1];
} truth;

static int step_start(const question *asked, int step)
{
    return ((EPOCH + asked->from) / asked->step + step) * asked->step - EPOCH;
}

static int step_at(const question *asked, int time)
{
    return (time - step_start(asked, 0)) / asked->step;
}

static bool add_amount(const question *asked, const upload *owner, const sample *each, truth *sums)
{
    int group = value_of(owner, each, asked->group_by);
    int time = owner->start + (each->offset == UNTIMED ? 0 : each->offset);
    int length = each->offset == UNTIMED && owner->duration ? owner->duration : 1;
    for (int second = SW_MAX(time, asked->from); second < SW_MIN(time + length, asked->until); second++)
        sums->spread[group][step_at(asked, second)] += (double)each->value / length;
    if (time < asked->from || time >= asked->until)
        return false;
    sums->by_stack[each->stack] += each->value;
    sums->points[group][step_at(asked, time)] += each->value;
    return true;
}

static void add_upload(const question *asked, const upload *owner, truth *sums)
{
    int hold = owner->level ? hold_of(owner) : 1;
    int held = overlap(owner->start, owner->start + hold, asked->from, asked->until);
    if (owner->level && (!held || is_stranger(asked, owner)))
        return;
    for (int i = 0; owner->level && i < held; i++)
        sums->covered[SW_MAX(owner->start - asked->from, 0) + i] = true;

    bool counts = held && matches(asked, owner, NULL, false);
    for (const sample *each = owner->samples; each < owner->samples + owner->sample_count; each++) {
        if (!matches(asked, owner, each, false))
            continue;
        counts |= owner->level || add_amount(asked, owner, each, sums);
        for (int i = 0; owner->level && i < held; i++) {
            sums->by_stack[each->stack] += each->value;
            sums->points[0][step_at(asked, SW_MAX(owner->start, asked->from) + i)] += each->value;
        }
    }
    sums->uploads += counts;
    sums->dropped += counts ? owner->dropped : 0;
}

static void find_truth(const question *asked, truth *sums)
{
    memset(sums, 0, sizeof *sums);
    for (const upload *owner = uploads; owner < uploads + UPLOAD_COUNT; owner++) {
        if (matches(asked, owner, NULL, true))
            add_upload(asked, owner, sums);
    }
    for (size_t i = 0; i < SW_COUNT(sums->covered); i++)
        sums->divisor += sums->covered[i];
    sums->divisor = SW_MAX(sums->divisor, 1);
}

/* Asking. */

typedef struct {
    sw_request request;
    sw_parameter parameters[8];
    char numbers[3][24];
} call;

static void add_parameter(call *made, const char *name, const char *value)
{
    made->parameters[made->request.parameter_count++] = (sw_parameter){sw_text(name), sw_text(value)};
}

static void prepare_call(call *made, const question *asked)
{
    made->request = (sw_request){.parameters = made->parameters,
                                 .path_part = sw_text(key_names[asked->group_by]),
                                 .tenant = sw_text(SW_DEFAULT_TENANT),
                                 .store = store,
                                 .now_ns = sw_clock_now()};
    const char *const names[] = {"from", "until", "step"};
    const int numbers[] = {EPOCH + asked->from, EPOCH + asked->until, asked->step};
    for (size_t i = 0; i < SW_COUNT(names); i++) {
        (void)snprintf(made->numbers[i], sizeof made->numbers[i], "%d", numbers[i]);
        add_parameter(made, names[i], made->numbers[i]);
    }
    add_parameter(made, "selector", asked->selector);
    add_parameter(made, "type", type_of(asked->level));
}

static sw_status send_call(const call *made, const char *path, sw_response *response)
{
    const sw_route *route = sw_profile_routes.routes;
    while (strcmp(route->path, path) != 0)
        route++;
    *response = (sw_response){0};
    return route->handle(&made->request, response, &error);
}

/* Adds the reply to the hash. If there is a `check`, it is given the parsed reply. `name` may be NULL. */
static void ask(const question *asked, const char *path, const char *name, const char *value, sw_identity *replies,
                void (*check)(const json_t *reply, const question *asked, truth *sums), truth *sums)
{
    call made;
    prepare_call(&made, asked);
    if (name)
        add_parameter(&made, name, value);
    sw_response response;
    if (send_call(&made, path, &response) != SW_OK)
        fail_msg("%s %s: %s", path, asked->selector, error.detail);
    *replies = sw_identity_add(*replies, sw_buffer_slice(&response.body));
    if (check) {
        json_t *reply = json_loadb((const char *)response.body.data, response.body.size, 0, NULL);
        check(reply, asked, sums);
        json_decref(reply);
    }
    sw_buffer_free(&response.body);
}

static int64_t integer_at(const json_t *object, const char *name)
{
    assert_true(json_is_integer(json_object_get(object, name)));
    return json_integer_value(json_object_get(object, name));
}

static char letter_of(const json_t *named)
{
    const char *name = json_string_value(json_object_get(named, "name"));
    if (strcmp(name, "(truncated)") == 0)
        return '!';
    return (char)(strcmp(name, "<unknown>") == 0 ? '?' : name[0]);
}

/* The sum of the stacks that have the letter, or end in it. With '\0' and not `at_end`, of all. */
static int64_t sum_with(const truth *sums, char letter, bool at_end)
{
    int64_t sum = 0;
    for (size_t i = 0; i < SW_COUNT(stacks); i++) {
        const char *found = strrchr(stacks[i], letter);
        sum += found && (!at_end || !found[1]) ? sums->by_stack[i] : 0;
    }
    return (int64_t)sw_sum_divide(sum, sums->divisor);
}

static void check_coverage(const json_t *reply, const truth *sums)
{
    const json_t *coverage = json_object_get(reply, "coverage");
    assert_int_equal(integer_at(coverage, "uploads"), sums->uploads);
    assert_int_equal(integer_at(coverage, "dropped_samples"), sums->dropped);
    assert_int_equal(json_array_size(json_object_get(coverage, "unreadable")), 0);
}

static void check_top(const json_t *reply, const question *asked, truth *sums)
{
    (void)asked;
    assert_int_equal(integer_at(reply, "total"), sum_with(sums, '\0', false));
    check_coverage(reply, sums);
    const json_t *coverage = json_object_get(reply, "coverage");
    assert_int_equal(integer_at(coverage, "truncated_value"), sum_with(sums, '!', false));
    assert_int_equal(integer_at(coverage, "unsymbolized_value"), sum_with(sums, '?', true));

    const json_t *listed = json_object_get(reply, "functions");
    size_t expected = 0;
    for (const char *letter = functions; *letter; letter++)
        expected += sum_with(sums, *letter, true) || sum_with(sums, *letter, false);
    assert_int_equal(json_array_size(listed), expected);
    for (size_t i = 0; i < expected; i++) {
        const json_t *entry = json_array_get(listed, i);
        assert_int_equal(integer_at(entry, "self"), sum_with(sums, letter_of(entry), true));
        assert_int_equal(integer_at(entry, "total"), sum_with(sums, letter_of(entry), false));
        assert_true(i == 0 || integer_at(json_array_get(listed, i - 1), "self") >= integer_at(entry, "self"));
    }
}

static void check_flame(const json_t *reply, const question *asked, truth *sums)
{
    (void)asked;
    const json_t *nodes = json_object_get(reply, "nodes");
    char path[8] = "";
    int64_t drawn = integer_at(json_object_get(reply, "cut"), "value");
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        size_t depth = (size_t)integer_at(node, "depth");
        assert_in_range(depth, i > 0, SW_MIN(strlen(path) + 1, sizeof path - 1));
        if (depth > 0)
            path[depth - 1] = letter_of(node);
        path[depth] = '\0';
        int64_t self = 0;
        int64_t total = 0;
        for (size_t stack = 0; stack < SW_COUNT(stacks); stack++) {
            self += strcmp(stacks[stack], path) == 0 ? sums->by_stack[stack] : 0;
            total += strncmp(stacks[stack], path, depth) == 0 ? sums->by_stack[stack] : 0;
        }
        assert_int_equal(integer_at(node, "self"), (int64_t)sw_sum_divide(self, sums->divisor));
        assert_int_equal(integer_at(node, "total"), (int64_t)sw_sum_divide(total, sums->divisor));
        drawn += integer_at(node, "self");
    }
    assert_true(sums->divisor > 1 || drawn == sum_with(sums, '\0', false));
}

/* Takes each point out of the truth, in which nothing may then be left. */
static void check_points(const question *asked, const json_t *points, int64_t *expected, double *spread,
                         const bool *covered)
{
    for (size_t i = 0; i < json_array_size(points); i++) {
        const json_t *point = json_array_get(points, i);
        int time = (int)(integer_at(point, "time") - EPOCH);
        int step = step_at(asked, time);
        assert_int_equal(time, step_start(asked, step));
        int length = overlap(time, time + asked->step, asked->from, asked->until);
        int divisor = !asked->level;
        for (int second = 0; asked->level && second < length; second++)
            divisor += covered[SW_MAX(time - asked->from, 0) + second];
        assert_true(divisor > 0);
        assert_int_equal(integer_at(point, "value"), (int64_t)sw_sum_divide(expected[step], SW_MAX(divisor, 1)));
        assert_true(fabs(json_number_value(json_object_get(point, "rate")) - spread[step] / length) < 1e-6);
        expected[step] = 0;
        spread[step] = 0;
    }
}

static void check_series(const json_t *reply, const question *asked, truth *sums)
{
    check_coverage(reply, sums);
    const json_t *listed = json_object_get(reply, "series");
    for (size_t i = 0; i < json_array_size(listed); i++) {
        const json_t *series = json_array_get(listed, i);
        const json_t *label = json_object_get(json_object_get(series, "labels"), key_names[asked->group_by]);
        int group = label ? json_string_value(label)[1] - '0' : 0;
        check_points(asked, json_object_get(series, "points"), sums->points[group], sums->spread[group], sums->covered);
    }
    for (size_t group = 0; group < SW_COUNT(values); group++) {
        for (size_t step = 0; step < STEPS_MAX; step++)
            assert_true(sums->points[group][step] == 0 && fabs(sums->spread[group][step]) < 1e-6);
    }
}

/* With `anew`, the replies are checked against the truth; otherwise against the ones that were. */
static void ask_everything(bool anew)
{
    static truth sums;
    for (question *asked = questions; asked < questions + QUESTION_COUNT; asked++) {
        sw_identity replies = {0};
        const char *group_by = key_names[asked->group_by];
        if (anew)
            find_truth(asked, &sums);
        ask(asked, "/v1/top", NULL, NULL, &replies, anew ? check_top : NULL, &sums);
        ask(asked, "/v1/flame", "max_nodes", asked->step % 2 ? "0" : "5", &replies, anew ? check_flame : NULL, &sums);
        ask(asked, "/v1/series", "group_by", asked->level ? "" : group_by, &replies, anew ? check_series : NULL, &sums);

        const char *const others[][3] = {{"/v1/series", "group_by", group_by},
                                         {"/v1/series", "function", "b"},
                                         {"/v1/lines", "function", "a"},
                                         {"/v1/export", "format", "pprof"},
                                         {"/v1/types"},
                                         {"/v1/labels"},
                                         {"/v1/labels/{}/values"}};
        for (size_t i = (size_t)asked->step % 2; i < SW_COUNT(others); i += 2)
            ask(asked, others[i][0], others[i][1], others[i][2], &replies, NULL, NULL);
        if (anew)
            asked->replies = replies;
        else if (!sw_identity_equal(asked->replies, replies))
            fail_msg("the replies to %s from %d until %d changed", asked->selector, asked->from, asked->until);
    }
}

static size_t count_rollups_used(const question *asked)
{
    call made;
    sw_query query;
    sw_profile profile;
    sw_sample_type type;
    prepare_call(&made, asked);
    assert_int_equal(sw_query_open(&query, &made.request, &error), SW_OK);
    assert_true(sw_profile_init(&profile, SW_DETAIL_FUNCTIONS));
    assert_int_equal(sw_profile_query(query.scan, sw_text("cpu"), NULL, &profile, &type, &error), SW_OK);
    size_t used = sw_scan_rollups_used(query.scan);
    sw_profile_free(&profile);
    sw_query_close(&query);
    return used;
}

/* Ranges that just hold the rollup, and that just fail to at either end; with all its series, and with some. */
static void ask_around(const sw_rollup *rollup, bool has_deleted)
{
    static truth sums;
    for (int variant = 0; variant < 4; variant++) {
        question asked = {.from = (int)(rollup->first_sample_ns / SW_SECOND - EPOCH) + (variant == 1),
                          .until = (int)(rollup->last_sample_ns / SW_SECOND - EPOCH) + (variant != 2),
                          .step = 100,
                          .matcher_count = variant == 3,
                          .matchers = {{.key = INSTANCE, .accepted = ~(1U << 2)}}};
        (void)snprintf(asked.selector, sizeof asked.selector, "%s", variant == 3 ? "instance!=\"v2\"" : "");
        sw_identity replies = {0};
        find_truth(&asked, &sums);
        ask(&asked, "/v1/top", NULL, NULL, &replies, check_top, &sums);
        assert_true(variant != 0 || has_deleted || count_rollups_used(&asked) > 0);
    }
}

static void ask_around_rollups(void)
{
    sw_snapshot *snapshot = NULL;
    assert_int_equal(sw_store_snapshot(store, sw_text(SW_DEFAULT_TENANT), sw_text(values[1]), &snapshot, &error),
                     SW_OK);
    size_t count = 0;
    for (size_t i = 0; i < snapshot->segment_count; i++) {
        const sw_directory *listed = NULL;
        assert_int_equal(sw_segment_directory(snapshot->segments[i], &listed, &error), SW_OK);
        for (size_t j = 0; j < listed->rollup_count; j++, count++) {
            const sw_summary *held = &listed->rollups[j].summary;
            ask_around(&listed->rollups[j],
                       sw_segment_has_deleted(snapshot->segments[i], held->first_number, held->last_number));
        }
    }
    sw_snapshot_release(snapshot);
    assert_true(count > 1);
}

/* The store. */

static int skip_sync(const sw_files *files, int file)
{
    (void)files;
    (void)file;
    return 0;
}

static void open_store(void)
{
    unsynced_files = sw_real_files;
    unsynced_files.sync = skip_sync;
    sw_store_options options = sw_store_options_default(directory, (size_t)1 << 30);
    options.files = &unsynced_files;
    options.background = false;
    assert_int_equal(sw_store_open(&options, &store, &error), SW_OK);
}

static void fill_store(size_t count, size_t uploads_per_chunk)
{
    (void)snprintf(directory, sizeof directory, "/tmp/stackwell-queries-XXXXXX");
    assert_non_null(mkdtemp(directory));
    open_store();
    for (size_t i = 0; i < count; i++) {
        store_upload(i);
        if ((i + 1) % uploads_per_chunk == 0)
            assert_int_equal(sw_store_seal(store, &error), SW_OK);
    }
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static int remove_store(void **state)
{
    (void)state;
    return sw_store_close(store, &error) != SW_OK || nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS) != 0;
}

/* Deletes some of each service's early uploads, so that later rollups stay whole. */
static sw_status delete_some(void *context, sw_visit *visit, sw_error *failure)
{
    (void)context;
    upload *own = uploads;
    while (own->number != visit->upload->number ||
           !sw_slice_is(visit->partition->service, values[own->labels[SERVICE]]))
        own++;
    own->deleted = own < uploads + UPLOAD_COUNT / 4 && own->number % 7 == 1;
    return own->deleted
               ? sw_store_delete(store, visit->partition->tenant, visit->partition->service, visit->upload, 1, failure)
               : SW_OK;
}

static void delete_uploads(void)
{
    sw_selection selection = {.store = store, .tenant = sw_text(SW_DEFAULT_TENANT), .range = SW_ALL_TIME};
    sw_coverage coverage = {0};
    sw_scan *scan = NULL;
    assert_int_equal(sw_scan_open(&selection, &coverage, &scan, &error), SW_OK);
    assert_int_equal(sw_scan_run(scan, &(sw_pass){.upload = delete_some}, &error), SW_OK);
    assert_int_equal(coverage.uploads, UPLOAD_COUNT);
    sw_scan_close(scan);
    sw_coverage_free(&coverage);
}

static int invent(void **state)
{
    (void)state;
    const char *given = getenv("TEST_SEED");
    seed = given ? (unsigned)strtoul(given, NULL, 10) : 1;
    int64_t numbers[SW_COUNT(values)] = {0};
    for (int i = 0; i < UPLOAD_COUNT; i++) {
        invent_upload(&uploads[i], i);
        uploads[i].number = ++numbers[uploads[i].labels[SERVICE]];
    }
    for (size_t i = 0; i < QUESTION_COUNT; i++)
        invent_question(&questions[i]);
    return 0;
}

static void answers_are_right_however_the_data_is_stored(void **state)
{
    fill_store(UPLOAD_COUNT, SIZE_MAX);
    ask_everything(true);
    assert_int_equal(sw_store_seal(store, &error), SW_OK);
    ask_everything(false);
    ask_around_rollups();
    assert_int_equal(remove_store(state), 0);

    fill_store(UPLOAD_COUNT, 170);
    ask_everything(false);
    uint64_t chunks = sw_store_get_stats(store).chunks;
    assert_int_equal(sw_store_compact(store, &error), SW_OK);
    assert_true(sw_store_get_stats(store).chunks < chunks);
    ask_everything(false);
    ask_around_rollups();

    delete_uploads();
    ask_everything(true);
    ask_around_rollups();
    assert_int_equal(sw_store_close(store, &error), SW_OK);
    open_store();
    ask_everything(false);
    assert_int_equal(sw_store_compact(store, &error), SW_OK);
    ask_everything(false);
}

static void a_failed_allocation_never_changes_an_answer(void **state)
{
    (void)state;
    fill_store(40, 25);
    for (size_t i = 0; i < 2 * sw_profile_routes.count; i++) {
        const char *path = sw_profile_routes.routes[i / 2].path;
        question asked = {.level = i % 2, .until = SPAN_SECONDS, .step = 60, .group_by = ROUTE};
        (void)snprintf(asked.selector, sizeof asked.selector, "thread_name!~\"v2\",route!=\"v1\"");
        call made;
        prepare_call(&made, &asked);
        add_parameter(&made, "function", "a");
        add_parameter(&made, "group_by", "zone");
        add_parameter(&made, "root", "a");
        sw_response right;
        assert_int_equal(send_call(&made, path, &right), SW_OK);
        bool failed = true;
        for (long successes = 0; failed; successes++) {
            sw_response response;
            sw_memory_fail_after(successes);
            sw_status status = send_call(&made, path, &response);
            failed = sw_memory_fail_after(-1);
            if (status == SW_OK ? !sw_slice_equal(sw_buffer_slice(&response.body), sw_buffer_slice(&right.body))
                                : status != SW_ERR_MEMORY)
                fail_msg("%s, when allocation %ld fails, gives status %d", path, successes, status);
            sw_buffer_free(&response.body);
        }
        sw_buffer_free(&right.body);
    }
}

static void a_query_past_its_deadline_stops(void **state)
{
    (void)state;
    fill_store(10, SIZE_MAX);
    call made;
    prepare_call(&made, &(question){.until = SPAN_SECONDS});
    made.request.deadline_ns = 1;
    sw_response response;
    assert_int_equal(send_call(&made, "/v1/top", &response), SW_ERR_BUSY);
    sw_buffer_free(&response.body);
}

int main(void)
{
    sw_log_set_level(SW_LOG_WARN);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(answers_are_right_however_the_data_is_stored, invent, remove_store),
        cmocka_unit_test_setup_teardown(a_failed_allocation_never_changes_an_answer, invent, remove_store),
        cmocka_unit_test_setup_teardown(a_query_past_its_deadline_stops, invent, remove_store),
    };
    return cmocka_run_group_tests_name("queries", tests, NULL, NULL);
}
