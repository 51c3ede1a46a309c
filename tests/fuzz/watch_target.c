/* The document in which watching keeps its progress and cases. */
#include "targets.h"

#include "model/finish.h"
#include "store/blobs/document.h"
#include "watch/judge/metrics.h"
#include "watch/judge/state.h"
#include "watch/watcher.h"

#define UPLOADS 8
#define START_NS (FUZZ_ARRIVAL_NS - SW_HOUR)
#define UPLOAD_NS (5 * SW_MINUTE)

static void store_upload(sw_store *store, int64_t number)
{
    sw_error error;
    size_t column = 0;
    sw_recording *recording = sw_recording_create();
    const sw_sample_type types[] = {{sw_text("cpu"), sw_text("nanoseconds"), SW_KIND_AMOUNT},
                                    {sw_text("inuse_space"), sw_text("bytes"), SW_KIND_LEVEL}};
    sw_row row = sw_row_blank(SW_TABLE_SAMPLES);
    for (size_t i = 0; i < SW_COUNT(types); i++) {
        FUZZ_REQUIRE(sw_recording_add_type(recording, types[i], &column, &error) == SW_OK);
        row.cells[SW_SAMPLE_VALUES + column] = SW_SECOND + number;
    }
    sw_recording_add(recording, &row);
    recording->start_ns = START_NS + number * UPLOAD_NS;
    recording->duration_ns = UPLOAD_NS;
    sw_upload_options options = sw_upload_options_default(sw_text(SW_DEFAULT_TENANT), FUZZ_ARRIVAL_NS);
    options.service = sw_text("shop");
    FUZZ_REQUIRE(sw_recording_finish(recording, &options, (sw_identity){1, (uint64_t)number}, &error) == SW_OK);
    FUZZ_REQUIRE(sw_sink_apply_and_wait(sw_store_sink(store), recording).status == SW_OK);
    sw_recording_destroy(recording);
}

static sw_status check_reports(void *context, sw_slice tenant, const sw_finding_report *reports, size_t count,
                               sw_error *error)
{
    (void)context;
    (void)tenant;
    (void)error;
    for (size_t i = 0; i < count; i++)
        FUZZ_REQUIRE(reports[i].kind < SW_FINDING_KINDS && reports[i].since_ns <= reports[i].seen_ns);
    return SW_OK;
}

/* No content under a right checksum may stop a pass. */
static void run_watch(sw_slice input)
{
    Sw__Watch__Tenant *state = sw__watch__tenant__unpack(NULL, input.size, input.data);
    if (!state)
        return;
    simulated_disk *disk = disk_create();
    sw_store *store = fuzz_open_store(disk_files(disk));
    FUZZ_REQUIRE(store);
    for (int64_t number = 0; number < UPLOADS; number++)
        store_upload(store, number);
    sw_source *source = sw_store_source(store);
    sw_document document = {.blobs = sw_source_blobs(source),
                            .tenant = sw_text(SW_DEFAULT_TENANT),
                            .name = "watch",
                            .type = &sw__watch__tenant__descriptor};
    sw_error error;
    FUZZ_REQUIRE(sw_document_write(&document, &state->base, &error) == SW_OK);
    sw__watch__tenant__free_unpacked(state, NULL);
    sw_watcher *watcher = sw_watcher_create(&(sw_watcher_options){.source = source, .report = check_reports});
    FUZZ_REQUIRE(watcher && sw_watcher_pass(watcher, &error) == SW_OK);
    sw_watcher_destroy(watcher);
    FUZZ_REQUIRE(sw_store_close(store, &error) == SW_OK);
    disk_destroy(disk);
}

/* A service in the middle of its uploads, with an open case of each kind in turn. */
static void make_watch(size_t number, sw_buffer *out)
{
    int64_t due_ns[] = {START_NS, START_NS + UPLOADS * UPLOAD_NS};
    sw_population population = SW__WATCH__POPULATION__INIT;
    population.first_ns = START_NS;
    population.last_ns = population.compared_until_ns = population.leaks_until_ns = START_NS + UPLOAD_NS;
    population.longest_upload_ns = UPLOAD_NS;
    population.metrics = SW_BIT(SW_METRIC_CPU) | SW_BIT(SW_METRIC_HEAP);
    sw_norm norm = SW__WATCH__NORM__INIT;
    norm.value = norm.load = 1;
    sw_case item = SW__WATCH__CASE__INIT;
    item.kind = (uint32_t)(number % SW_FINDING_KINDS);
    item.metric = item.kind == SW_KIND_LEAK ? SW_METRIC_HEAP : SW_METRIC_CPU;
    item.norm = item.kind == SW_KIND_REGRESSION ? &norm : NULL;
    item.population = &population;
    item.since_ns = item.seen_ns = item.followed_until_ns = START_NS;
    item.window_ns = SW_HOUR;
    item.excess = 1;
    sw_watched service = SW__WATCH__SERVICE__INIT;
    service.name = "shop";
    service.arrival_ns = service.backfill_arrival_ns = service.postponed_ns = START_NS;
    service.due_steps = service.due_leaks = due_ns;
    service.n_due_steps = service.n_due_leaks = SW_COUNT(due_ns);
    service.populations = (sw_population *[]){&population};
    service.cases = (sw_case *[]){&item};
    service.n_populations = service.n_cases = 1;
    Sw__Watch__Tenant state = SW__WATCH__TENANT__INIT;
    state.services = (sw_watched *[]){&service};
    state.n_services = 1;
    FUZZ_REQUIRE(sw_buffer_reserve(out, sw__watch__tenant__get_packed_size(&state)));
    out->size += sw__watch__tenant__pack(&state, out->data + out->size);
}

const fuzz_target watch_targets[] = {
    {"watch", run_watch, make_watch},
    {0},
};
