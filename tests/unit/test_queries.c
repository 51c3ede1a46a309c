/* Random uploads go into a real store. Random queries must give what plain loops over those uploads give, and the same
 * bytes however the store holds them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <ftw.h>
#include <jansson.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "api/v1/profile_routes.h"
#include "api/v1/query_params.h"
#include "base/budget.h"
#include "base/clock.h"
#include "base/log.h"
#include "query/profile/profile_query.h"
#include "query_truth.h"
#include "store/store.h"

static char directory[64];
static sw_files unsynced_files;
static sw_store *store;
static sw_error error;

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
                                 .source = sw_store_source(store),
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
        for (size_t i = (size_t)(asked - questions) % 2; i < SW_COUNT(others); i += 2)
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
    assert_int_equal(sw_profile_query(query.scan, sw_text(type_of(asked->level)), NULL, &profile, &type, &error),
                     SW_OK);
    size_t used = sw_scan_rollups_used(query.scan);
    sw_profile_free(&profile);
    sw_query_close(&query);
    return used;
}

/* Ranges that just hold the rollup, and that just fail to at either end, for the series that have its value of a
 * label. Returns whether the first was answered from rollups. */
static bool ask_around(const sw_rollup *rollup, bool level, int key, sw_slice value)
{
    static truth sums;
    bool is_used = false;
    for (int variant = 0; variant < 3; variant++) {
        question asked = {.level = level,
                          .from = (int)(rollup->first_sample_ns / SW_SECOND - EPOCH) + (variant == 1),
                          .until = (int)(rollup->last_sample_ns / SW_SECOND - EPOCH) + (variant != 2),
                          .step = 100,
                          .matcher_count = 2,
                          .matchers = {{SERVICE, 1U << 1}, {key, 1U << (value.data[1] - '0')}}};
        (void)snprintf(asked.selector, sizeof asked.selector, "service_name=\"v1\",%s=\"%.*s\"", key_names[key],
                       SW_QUOTE(value));
        if (asked.from >= asked.until)
            continue;
        sw_identity replies = {0};
        find_truth(&asked, &sums);
        ask(&asked, "/v1/top", NULL, NULL, &replies, check_top, &sums);
        is_used |= variant == 0 && count_rollups_used(&asked) > 0;
    }
    return is_used;
}

/* The first service's ladders hold all its series together, those of each zone, and each instance. */
static void ask_around_ladder(sw_segment *segment, const sw_directory *listed, size_t number, size_t used[2])
{
    const sw_ladder *ladder = &listed->ladders[number];
    int key = (const int[]){SERVICE, ZONE, INSTANCE}[number];
    for (size_t i = ladder->first_rollup; i < ladder->end_rollup; i++) {
        const sw_rollup *rollup = &listed->rollups[i];
        size_t series = 0;
        while (ladder->groups[series] != rollup->group)
            series++;
        sw_slice value = sw_labels_find(listed->series[series], sw_text(key_names[key]));
        bool is_whole = !sw_segment_has_deleted(segment, rollup->summary.first_number, rollup->summary.last_number);
        for (const sw_rollup_part *part = rollup->parts; part < rollup->parts + rollup->part_count; part++) {
            bool level = sw_layout_level_count(&listed->layouts[part->layout]) > 0;
            bool is_usable = is_whole && part->has_stacks;
            assert_true(ask_around(rollup, level, key, value) || !is_usable);
            used[level] += is_usable;
        }
    }
}

static void ask_around_rollups(bool has_deleted)
{
    sw_snapshot *snapshot = NULL;
    assert_int_equal(
        sw_source_snapshot(sw_store_source(store), sw_text(SW_DEFAULT_TENANT), sw_text(values[1]), &snapshot, &error),
        SW_OK);
    assert_true(snapshot->segment_count > 0);
    const sw_directory *listed = NULL;
    assert_int_equal(sw_segment_directory(snapshot->segments[0], &listed, &error), SW_OK);
    assert_int_equal(listed->ladder_count, SW_LADDERS_MAX);
    for (size_t i = 0; i < SW_LADDERS_MAX; i++) {
        size_t used[2] = {0};
        ask_around_ladder(snapshot->segments[0], listed, i, used);
        assert_true(has_deleted || (used[0] > 1 && used[1] > 1));
    }
    sw_snapshot_release(snapshot);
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
        store_upload(store, i);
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
    return own->deleted ? sw_store_sink(store)->delete_uploads(sw_store_sink(store), visit->partition->tenant,
                                                               visit->partition->service, visit->upload, 1, failure)
                        : SW_OK;
}

static void delete_uploads(void)
{
    sw_selection selection = {
        .source = sw_store_source(store), .tenant = sw_text(SW_DEFAULT_TENANT), .range = SW_ALL_TIME};
    sw_coverage coverage = {0};
    sw_scan *scan = NULL;
    assert_int_equal(sw_scan_open(&selection, &coverage, &scan, &error), SW_OK);
    assert_int_equal(sw_scan_run(scan, &(sw_pass){.upload = delete_some}, &error), SW_OK);
    assert_int_equal(coverage.uploads, UPLOAD_COUNT);
    sw_scan_close(scan);
    sw_coverage_free(&coverage);
}

static void answers_are_right_however_the_data_is_stored(void **state)
{
    fill_store(UPLOAD_COUNT, SIZE_MAX);
    ask_everything(true);
    assert_int_equal(sw_store_seal(store, &error), SW_OK);
    ask_everything(false);
    ask_around_rollups(false);
    assert_int_equal(remove_store(state), 0);

    fill_store(UPLOAD_COUNT, 170);
    ask_everything(false);
    uint64_t chunks = sw_store_get_stats(store).chunks;
    assert_int_equal(sw_store_compact(store, &error), SW_OK);
    assert_true(sw_store_get_stats(store).chunks < chunks);
    ask_everything(false);
    ask_around_rollups(false);

    delete_uploads();
    ask_everything(true);
    ask_around_rollups(true);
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

/* Several cursors. */

#define CURSOR_COUNT 4

static pthread_t leader;
static atomic_size_t helpers_checks;

/* Holds the leader back a little, so that its helpers find work however few cores there are. */
static sw_status let_helpers_in(const void *context, sw_error *failure)
{
    (void)context;
    (void)failure;
    if (pthread_equal(pthread_self(), leader))
        usleep(1);
    else
        helpers_checks++;
    return SW_OK;
}

/* Stands for the stacks and their sums, whatever their ids. */
static uint64_t hash_profile(const sw_profile *profile)
{
    const sw_symbols *symbols = &profile->interner.symbols;
    uint64_t hash = 0;
    for (sw_id leaf = 0; leaf < profile->values.count; leaf++) {
        sw_identity path = {0};
        for (sw_id stack = leaf; stack; stack = symbols->stacks.items[stack].parent) {
            sw_id function = symbols->code_frames.items[symbols->stacks.items[stack].code_frame].function;
            path = sw_identity_add(path, sw_symbols_string(symbols, symbols->functions.items[function].name));
        }
        if (profile->values.items[leaf])
            hash += sw_hash_bytes(sw_slice_of(&path, sizeof path)) * (uint64_t)profile->values.items[leaf];
    }
    return hash;
}

/* Returns what the job's budget still holds afterwards. */
static int64_t compare_cursors(const question *asked, sw_detail detail, sw_workers *workers)
{
    SW_BUDGET_FOR_BLOCK(budget, SW_BUDGET_REQUEST);
    sw_selection selection = {.source = sw_store_source(store),
                              .tenant = sw_text(SW_DEFAULT_TENANT),
                              .range = {(EPOCH + asked->from) * SW_SECOND, (EPOCH + asked->until) * SW_SECOND}};
    assert_int_equal(sw_selector_parse(sw_text(asked->selector), &selection.selector, &error), SW_OK);
    sw_coverage coverages[2] = {0};
    sw_scan *scans[2];
    sw_profile profiles[2];
    sw_sample_type types[2];
    for (size_t i = 0; i < 2; i++) {
        assert_int_equal(sw_scan_open(&selection, &coverages[i], &scans[i], &error), SW_OK);
        assert_true(sw_profile_init(&profiles[i], detail));
        assert_int_equal(
            sw_profile_query(scans[i], sw_text(type_of(asked->level)), NULL, &profiles[i], &types[i], &error), SW_OK);
        selection.workers = workers;
        selection.check = let_helpers_in;
    }

    assert_true(sw_slice_equal(types[0].unit, types[1].unit) && types[0].kind == types[1].kind);
    assert_int_equal(hash_profile(&profiles[0]), hash_profile(&profiles[1]));
    assert_true(profiles[0].total == profiles[1].total && profiles[0].truncated == profiles[1].truncated &&
                profiles[0].unsymbolized == profiles[1].unsymbolized);
    assert_int_equal(coverages[0].uploads, coverages[1].uploads);
    assert_true(coverages[0].dropped_samples == coverages[1].dropped_samples);
    assert_int_equal(coverages[0].unreadable.keys.count, coverages[1].unreadable.keys.count);
    assert_int_equal(sw_scan_rollups_used(scans[0]), sw_scan_rollups_used(scans[1]));
    for (size_t i = 0; i < 2; i++) {
        sw_profile_free(&profiles[i]);
        sw_scan_close(scans[i]);
        sw_coverage_free(&coverages[i]);
    }
    sw_selector_free(selection.selector);
    sw_source_empty_cache(selection.source);
    return budget.held_bytes;
}

static void compare_all_cursors(size_t question_count)
{
    sw_workers *workers = sw_workers_start(
        (sw_workers_options){"test", .thread_count = CURSOR_COUNT - 1, .core_count = CURSOR_COUNT - 1});
    leader = pthread_self();
    helpers_checks = 0;
    /* The first snapshot frees a head's outgrown tables and lists the chunks, which is not the job's own memory. */
    compare_cursors(&(question){.until = SPAN_SECONDS}, SW_DETAIL_LINES, NULL);
    for (size_t i = 0; i < question_count; i++)
        assert_int_equal(compare_cursors(&questions[i], i % 2 ? SW_DETAIL_FUNCTIONS : SW_DETAIL_EVERYTHING, workers),
                         0);
    assert_true(helpers_checks > 0);
    sw_workers_stop(workers);
}

static void cursors_on_several_threads_give_the_answer_of_one(void **state)
{
    (void)state;
    fill_store(UPLOAD_COUNT, 170);
    compare_all_cursors(QUESTION_COUNT);
}

static void one_chunk_is_shared_between_cursors(void **state)
{
    (void)state;
    for (size_t i = 0; i < UPLOAD_COUNT; i++)
        uploads[i].labels[SERVICE] = uploads[0].labels[SERVICE];
    fill_store(UPLOAD_COUNT, SIZE_MAX);
    compare_all_cursors(QUESTION_COUNT / 8);
    assert_int_equal(sw_store_seal(store, &error), SW_OK);
    assert_int_equal(sw_source_get_stats(sw_store_source(store)).chunks, 1);
    compare_all_cursors(QUESTION_COUNT / 4);
}

static void a_snapshot_opens_only_the_chunks_in_its_range(void **state)
{
    (void)state;
    fill_store(UPLOAD_COUNT / 4, 10);
    sw_slice service = sw_text(values[uploads[0].labels[SERVICE]]);
    sw_snapshot *snapshots[2];
    int64_t held_bytes = 0;
    for (size_t i = 0; i < 2; i++) {
        SW_BUDGET_FOR_BLOCK(budget, SW_BUDGET_REQUEST);
        assert_int_equal(sw_source_snapshot_lazily(sw_store_source(store), sw_text(SW_DEFAULT_TENANT), service,
                                                   &snapshots[i], &error),
                         SW_OK);
        held_bytes = budget.held_bytes;
    }
    assert_ptr_equal(snapshots[0]->chunks, snapshots[1]->chunks);
    assert_true(held_bytes < 512);

    sw_snapshot *whole = NULL;
    assert_int_equal(sw_source_snapshot(sw_store_source(store), sw_text(SW_DEFAULT_TENANT), service, &whole, &error),
                     SW_OK);
    size_t chunk_count = whole->segment_count;
    sw_snapshot_release(whole);

    /* What it holds outlives compaction. */
    assert_int_equal(sw_store_compact(store, &error), SW_OK);
    size_t count = 0;
    int64_t last_ns = INT64_MIN;
    for (; sw_snapshot_seek(snapshots[1], INT64_MIN, INT64_MAX, &count); count++) {
        sw_segment *segment = sw_snapshot_open(snapshots[1], count);
        assert_int_equal(sw_segment_directory(segment, &(const sw_directory *){NULL}, &error), SW_OK);
        last_ns = SW_MAX(last_ns, sw_segment_summary(segment)->last_ns);
        sw_segment_destroy(segment);
    }
    assert_true(count == chunk_count && count > 1);
    assert_true(sw_snapshot_seek(snapshots[1], last_ns, INT64_MAX, &(size_t){0}));
    assert_false(sw_snapshot_seek(snapshots[1], last_ns + 1, INT64_MAX, &(size_t){0}));
    sw_snapshot_release(snapshots[0]);
    sw_snapshot_release(snapshots[1]);
}

int main(void)
{
    sw_log_set_level(SW_LOG_WARN);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(answers_are_right_however_the_data_is_stored, invent, remove_store),
        cmocka_unit_test_setup_teardown(a_failed_allocation_never_changes_an_answer, invent, remove_store),
        cmocka_unit_test_setup_teardown(cursors_on_several_threads_give_the_answer_of_one, invent, remove_store),
        cmocka_unit_test_setup_teardown(one_chunk_is_shared_between_cursors, invent, remove_store),
        cmocka_unit_test_setup_teardown(a_snapshot_opens_only_the_chunks_in_its_range, invent, remove_store),
        cmocka_unit_test_setup_teardown(a_query_past_its_deadline_stops, invent, remove_store),
    };
    return cmocka_run_group_tests_name("queries", tests, NULL, NULL);
}
