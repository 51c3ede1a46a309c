#include "fleet.h"

#include <ftw.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "../unit/stored_recordings.h"
#include "base/clock.h"
#include "model/finish.h"
#include "watch/watcher.h"

#define DAY_MINUTES 1440
#define PASS_MINUTES 5
#define DEADLINE_MINUTES 30
#define PERIOD_NS (10 * SW_MILLISECOND)
/* An upload is a minute of half a core at a load of 1, and so six of the corpus's profiles. */
#define SAMPLES_PER_UPLOAD 3000
#define PROFILES_PER_UPLOAD 6
#define RELEASES_PER_DAY 3
#define SPIKES_PER_DAY 8
#define HEAP_SITES 8

typedef struct {
    int release;
    int started; /* in minutes, like all times here */
    int deploy;  /* when it takes the newest release */
    double load; /* its part of the traffic */
    double speeds[CALLS_MAX];
} instance;

typedef struct {
    const scenario *plan;
    uint64_t random;
    sw_store *store;
    int64_t start_ns;
    int minute;
    instance instances[INSTANCES_MAX];

    double phase;
    double drift; /* the logarithm of the load's part that is no rhythm */
    double elasticities[CALLS_MAX];
    double phases[CALLS_MAX]; /* of the mix of requests */

    int release;
    int warm_up_minutes;
    int renamed_in[CALLS_MAX]; /* the release from which it has another name; or 0 */
    size_t spiking;
    size_t spiking_instance; /* or all, if it is no instance's number */
    int spike_until;
    double spike_share;

    size_t culprit;
    int change_minute;
    sw_key_set causes;
    outcome result;
} fleet;

static double uniform(fleet *world)
{
    return ((double)(next_random(&world->random) % (1 << 30)) + 0.5) / (1 << 30);
}

static size_t below(fleet *world, size_t limit)
{
    return (size_t)(uniform(world) * (double)limit);
}

static double normal(fleet *world)
{
    double radius = sqrt(-2 * log(uniform(world)));
    return radius * cos(2 * M_PI * uniform(world));
}

static int64_t poisson(fleet *world, double mean)
{
    if (mean > 12)
        return (int64_t)fmax(round(mean + sqrt(mean) * normal(world)), 0);
    int64_t count = 0;
    double limit = exp(-mean);
    double product = uniform(world);
    for (; product > limit; count++)
        product *= uniform(world);
    return count;
}

static void start_instance(fleet *world, instance *own, int minute)
{
    own->release = world->release;
    own->started = minute;
    own->load = exp(0.25 * normal(world));
    double machine = exp(0.1 * normal(world));
    for (size_t i = 0; i < CALLS_MAX; i++)
        own->speeds[i] = machine * exp(0.05 * normal(world));
}

/* It rolls out over up to eight minutes, warms up for up to ten, and may rename a function. */
static void begin_release(fleet *world)
{
    world->release++;
    world->warm_up_minutes = 2 + (int)below(world, 9);
    size_t renamed = below(world, SW_MIN(world->plan->program->count, 30));
    for (size_t i = 0; world->release % 2 && i < world->plan->program->count; i++) {
        const char *name = world->plan->program->calls[i].function;
        if (strcmp(name, world->plan->program->calls[renamed].function) == 0 && !world->renamed_in[i] &&
            strcmp(name, world->plan->program->calls[world->culprit].function) != 0)
            world->renamed_in[i] = world->release;
    }
    size_t rollout = below(world, 9);
    for (size_t i = 0; i < world->plan->instances; i++)
        world->instances[i].deploy = world->minute + (int)(i * rollout / world->plan->instances);
}

static void advance(fleet *world)
{
    const scenario *plan = world->plan;
    world->drift = 0.99 * world->drift + 0.025 * normal(world);
    if (uniform(world) < 2.0 / DAY_MINUTES)
        world->drift += 0.4 * normal(world);
    if (plan->change ? plan->change == CHANGE_BY_RELEASE && world->minute == world->change_minute
                     : uniform(world) < (double)RELEASES_PER_DAY / DAY_MINUTES &&
                           world->minute > world->instances[plan->instances - 1].deploy + 30)
        begin_release(world);
    if (world->minute >= world->spike_until + 20 && uniform(world) < (double)SPIKES_PER_DAY / DAY_MINUTES) {
        world->spiking = below(world, plan->program->count);
        world->spiking_instance = below(world, 2 * plan->instances);
        world->spike_until = world->minute + 1 + (int)below(world, 12);
        world->spike_share = 0.02 + 0.4 * uniform(world);
    }
}

static sw_id intern_frame(sw_recording *recording, const char *name, const char *suffix)
{
    sw_function function = {.name = sw_recording_string(recording, sw_text(sw_path_make("%s%s", name, suffix).text))};
    return sw_intern_code_frame(&recording->interner,
                                (sw_code_frame){.function = sw_intern_function(&recording->interner, function)});
}

static void add_sample(sw_recording *recording, const call *site, bool is_renamed, int64_t samples, double bytes)
{
    if (!samples && bytes <= 0)
        return;
    sw_id path[] = {intern_frame(recording, site->caller, ""),
                    intern_frame(recording, site->function, is_renamed ? "Impl" : "")};
    sw_row row = sw_row_blank(SW_TABLE_SAMPLES);
    row.cells[SW_SAMPLE_STACK] = sw_intern_path(&recording->interner, 0, path, SW_COUNT(path));
    row.cells[SW_SAMPLE_VALUES] = samples * PERIOD_NS;
    row.cells[SW_SAMPLE_VALUES + 1] = (int64_t)fmax(bytes, 0);
    sw_recording_add(recording, &row);
}

static void add_samples(fleet *world, size_t number, sw_recording *recording)
{
    const scenario *plan = world->plan;
    const corpus *program = plan->program;
    const instance *own = &world->instances[number];
    double hour = 2 * M_PI * world->minute / DAY_MINUTES + world->phase;
    double load = own->load * (1 + 0.5 * sin(hour)) * exp(world->drift + 0.05 * normal(world));
    double means[CALLS_MAX] = {0};
    for (size_t pick = 0; pick < PROFILES_PER_UPLOAD; pick++) {
        const double *shares = program->shares.items + CALLS_MAX * below(world, program->shares.count / CALLS_MAX);
        for (size_t i = 0; i < program->count; i++)
            means[i] += shares[i] * SAMPLES_PER_UPLOAD / PROFILES_PER_UPLOAD;
    }
    double total = 0;
    for (size_t i = 0; i < program->count; i++) {
        means[i] *=
            own->speeds[i] * (1 - world->elasticities[i] * (1 - load)) * (1 + 0.1 * sin(hour + world->phases[i]));
        total += means[i];
    }
    if (plan->change == CHANGE_BY_STEP ? world->minute >= world->change_minute : plan->change && own->release > 0)
        means[world->culprit] += total * plan->points / 100;
    if (world->minute < world->spike_until &&
        (world->spiking_instance >= plan->instances || world->spiking_instance == number))
        means[world->spiking] += total * world->spike_share;
    double age = world->minute - own->started;
    for (size_t i = 0; i < program->count; i++) {
        /* The heap's sites follow the load, with garbage on top; the first is a cache that fills. */
        double bytes = i >= HEAP_SITES ? 0 : i ? load * (1 + 0.3 * uniform(world)) : 2 - 2 * exp(-age / 4);
        add_sample(recording, &program->calls[i], world->renamed_in[i] && own->release >= world->renamed_in[i],
                   poisson(world, means[i]), bytes * (16 << 20));
    }
    if (age < world->warm_up_minutes)
        add_sample(recording, &(call){.caller = "start", .function = "warm_up"}, false,
                   poisson(world, total * 0.3 * (1 - age / world->warm_up_minutes)), 0);
}

static void upload(fleet *world, size_t number)
{
    instance *own = &world->instances[number];
    if (own->release != world->release && world->minute >= own->deploy)
        start_instance(world, own, world->minute);
    sw_error error = {"no memory"};
    sw_recording *recording = sw_recording_create();
    size_t column = 0;
    require(
        recording &&
            !sw_recording_add_type(recording, (sw_sample_type){sw_text("cpu"), sw_text("nanoseconds"), SW_KIND_AMOUNT},
                                   &column, &error) &&
            !sw_recording_add_type(recording, (sw_sample_type){sw_text("inuse_space"), sw_text("bytes"), SW_KIND_LEVEL},
                                   &column, &error),
        error.detail);
    recording->layout.format = sw_text("pprof");
    recording->start_ns = world->start_ns + world->minute * SW_MINUTE;
    recording->duration_ns = SW_MINUTE;
    add_samples(world, number, recording);

    sw_path name = sw_path_make("pod-%d-%zu", own->release, number);
    sw_path version = sw_path_make("1.%d", own->release);
    const sw_label labels[] = {{sw_text("instance"), sw_text(name.text)}, {sw_text("version"), sw_text(version.text)}};
    sw_upload_options options = sw_upload_options_default(sw_text(SW_DEFAULT_TENANT), sw_clock_now());
    options.service = sw_text("api");
    options.labels = labels;
    options.label_count = SW_COUNT(labels);
    require(!sw_recording_finish(recording, &options, sw_identity_random(), &error), error.detail);
    sw_upload_outcome stored = sw_sink_apply_and_wait(sw_store_sink(world->store), recording);
    require(stored.status == SW_OK, stored.error.detail);
    sw_recording_destroy(recording);
}

static sw_status take_reports(void *context, sw_slice tenant, const sw_finding_report *reports, size_t count,
                              sw_error *error)
{
    (void)tenant;
    (void)error;
    fleet *world = context;
    for (const sw_finding_report *report = reports; report < reports + count; report++) {
        size_t known = world->causes.keys.count;
        if (sw_key_set_add(&world->causes, sw_slice_of(&report->cause, sizeof report->cause)) < known)
            continue;
        if (world->plan->change && !world->result.is_found && world->minute >= world->change_minute &&
            report->kind == SW_KIND_REGRESSION &&
            sw_slice_is(report->function, world->plan->program->calls[world->culprit].function)) {
            world->result.is_found = true;
            continue;
        }
        world->result.false_findings++;
        printf("  false, with seed %" PRIu64 " and %zu instances, in minute %d: %.*s\n", world->plan->seed,
               world->plan->instances, world->minute, (int)report->title.size, report->title.data);
    }
    return SW_OK;
}

/* Under a hundredth of the total, wherever it is called from; or else the smallest there is. */
static size_t choose_culprit(fleet *world)
{
    const corpus *program = world->plan->program;
    for (size_t tries = 0; tries < CALLS_MAX; tries++) {
        size_t chosen = below(world, program->count);
        double share = 0;
        for (size_t i = 0; i < program->count; i++)
            share += strcmp(program->calls[i].function, program->calls[chosen].function) ? 0 : program->calls[i].share;
        if (share < 0.01)
            return chosen;
    }
    return program->count - 1;
}

static void set_up(fleet *world)
{
    world->random = sw_identity_add_number((sw_identity){0}, (int64_t)world->plan->seed).low;
    world->phase = 2 * M_PI * uniform(world);
    world->spike_until = -DAY_MINUTES;
    for (size_t i = 0; i < CALLS_MAX; i++) {
        world->elasticities[i] = uniform(world) < 0.2 ? 0.5 * uniform(world) : 1;
        world->phases[i] = 2 * M_PI * uniform(world);
    }
    world->culprit = choose_culprit(world);
    world->change_minute = 60 + (int)below(world, 20);
    for (size_t i = 0; i < world->plan->instances; i++)
        start_instance(world, &world->instances[i], -DAY_MINUTES);
    /* The collector's clock moves with the data, from a time that no bucket's bounds depend on. */
    world->start_ns = sw_time_floor(sw_clock_now(), 6 * SW_HOUR) + 6 * SW_HOUR;
}

static int skip_sync(const sw_files *files, int file)
{
    (void)files;
    (void)file;
    return 0;
}

static int skip_directory_sync(const sw_files *files, const char *path)
{
    (void)path;
    return skip_sync(files, 0);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

outcome run_fleet(const scenario *plan)
{
    fleet *world = sw_alloc(1, sizeof *world);
    require(world != NULL, "no memory");
    world->plan = plan;
    set_up(world);
    sw_path folder = sw_path_make("%s/stackwell-replay.XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    require(mkdtemp(folder.text) != NULL, folder.text);
    sw_files files = sw_real_files;
    files.sync = skip_sync;
    files.sync_directory = skip_directory_sync;
    sw_store_options stored = sw_store_options_default(folder.text, (size_t)1 << 30);
    stored.files = &files;
    stored.background = false;
    stored.head_age_max_ns = 4 * SW_HOUR;
    sw_error error;
    require(!sw_store_open(&stored, &world->store, &error), error.detail);
    sw_watcher *watcher = sw_watcher_create(&(sw_watcher_options){.source = sw_store_source(world->store),
                                                                  .interval_ns = PASS_MINUTES * SW_MINUTE,
                                                                  .report = take_reports,
                                                                  .report_context = world});
    require(watcher != NULL, "no memory");
    int minutes = plan->change ? world->change_minute + DEADLINE_MINUTES : plan->minutes;
    for (world->minute = 0; world->minute < minutes && !world->result.is_found; world->minute++) {
        sw_clock_skip(SW_MAX(world->start_ns + (world->minute + 1) * SW_MINUTE - sw_clock_now(), 0));
        advance(world);
        for (size_t i = 0; i < plan->instances; i++)
            upload(world, i);
        if ((world->minute + 1) % PASS_MINUTES == 0)
            require(!sw_watcher_pass(watcher, &error) && !sw_store_maintain(world->store, &error), error.detail);
    }
    require(sw_watcher_get_stats(watcher).failures == 0, "a pass failed");
    sw_watcher_destroy(watcher);
    require(!sw_store_close(world->store, &error), error.detail);
    require(nftw(folder.text, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0, folder.text);
    if (plan->change && !world->result.is_found)
        printf("  missed, with seed %" PRIu64 " and %zu instances: %g points in %s, by a %s\n", plan->seed,
               plan->instances, plan->points, plan->program->calls[world->culprit].function,
               plan->change == CHANGE_BY_STEP ? "step" : "release");
    outcome result = world->result;
    sw_key_set_free(&world->causes);
    sw_free(world);
    return result;
}
