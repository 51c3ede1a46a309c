/* A job is one profile of one target. The scraper's thread fetches it when it is due, and a worker decodes and stores
 * it. It is not begun again until that has ended, which bounds connections and memory, and keeps a cumulative profile's
 * scrapes in order. */
#include "scrape/scraper.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/trusted_clock.h"
#include "base/worker_pool.h"
#include "ingest/missed.h"
#include "model/limits.h"
#include "model/profile_type.h"
#include "scrape/fetcher.h"

/* They mostly wait for the disk, and share its syncs. */
#define WORKER_COUNT 8
/* The schedule is looked through no more often than this. */
#define SCHEDULE_STEP (20 * SW_MILLISECOND)
/* Between looks at the sockets. On a busy machine scrapes are then late, and do not time out with their replies unread.
 */
#define BEGUN_AT_ONCE_MAX 16

typedef struct {
    sw_fetch fetch; /* first, so that a fetch leads to its job */
    sw_scraper *scraper;
    int64_t due_ns;
    atomic_bool busy; /* from its beginning until its health is written */
    int64_t began_ns;
    int64_t began_monotonic_ns;
    sw_job storing;
    sw_job_lane lane;
    sw_buffer layout;        /* packed: the types that a failed scrape loses. Empty until one has succeeded */
    int64_t missed_count;    /* failed scrapes that the store has not yet been told of */
    int64_t missed_from_ns;  /* when the first of those began */
    sw_scrape_health health; /* under the scraper's lock */
} job;

struct sw_scraper {
    sw_ingest *ingest;
    sw_scrape_targets targets;
    job *jobs;          /* in the order of their targets */
    size_t *first_jobs; /* by target, and one more for the end */
    size_t job_count;
    size_t next_job; /* where the look through the schedule goes on */
    sw_fetcher *fetcher;
    sw_workers *workers;
    pthread_mutex_t lock;
    pthread_t thread;
    bool has_thread;
    atomic_bool stopping;
};

static void end_job(job *ended, size_t body_bytes)
{
    sw_fetch *fetch = &ended->fetch;
    sw_scrape_health *health = &ended->health;
    sw_buffer_free(&fetch->body);
    bool failed = fetch->status != SW_OK;
    if (failed != health->failed)
        sw_log(failed ? SW_LOG_WARN : SW_LOG_INFO, "scraping %s of %s %s%s", fetch->profile->name, fetch->target->url,
               failed ? "fails: " : "works again", failed ? fetch->error.detail : "");

    pthread_mutex_lock(&ended->scraper->lock);
    health->scrapes++;
    health->failures += failed;
    health->began_ns = ended->began_ns;
    health->duration_ns = sw_clock_monotonic() - ended->began_monotonic_ns;
    health->body_bytes = body_bytes;
    health->failed = failed;
    if (failed)
        health->error = fetch->error;
    else
        health->last_success_ns = ended->began_ns;
    pthread_mutex_unlock(&ended->scraper->lock);
    ended->busy = false;
}

static sw_upload_options options_of(const sw_fetch *fetch, sw_label labels[SW_LABELS_MAX])
{
    sw_upload_options options = sw_upload_options_default(sw_text(fetch->target->tenant), sw_clock_now());
    options.latest_ns = sw_clock_latest();
    options.profile = sw_text(fetch->profile->stored_name);
    options.labels = labels;
    sw_label label;
    for (sw_cursor at = sw_cursor_over(fetch->target->series); sw_labels_next(&at, &label);)
        labels[options.label_count++] = label;
    return options;
}

static sw_status decode_and_store(sw_ingest *ingest, sw_fetch *fetch, sw_decoded *decoded)
{
    sw_label labels[SW_LABELS_MAX];
    sw_upload_options options = options_of(fetch, labels);
    options.format = sw_text("pprof");
    options.cumulative = fetch->profile->kind == SW_SCRAPE_CUMULATIVE;

    sw_status status = sw_decode_read(&fetch->body, &options, ingest->inflated_bytes_max, decoded, &fetch->error);
    if (status == SW_ERR_MALFORMED || status == SW_ERR_UNSUPPORTED)
        sw_error_locate(&fetch->error, "the reply is not a pprof profile");
    SW_TRY(status);
    sw_profile_types_state(decoded->recording, options.profile);
    SW_TRY(sw_decode_finish(decoded, &options, &fetch->error));
    return sw_ingest_recording(ingest, decoded->recording, &fetch->error);
}

/* Cumulative counters lose nothing: the next scrape has their growth. */
static void remember_types(job *stored, const sw_layout *layout)
{
    sw_layout lost = *layout;
    lost.type_count = 0;
    for (size_t i = 0; i < layout->type_count; i++) {
        if (stored->fetch.profile->kind == SW_SCRAPE_CUMULATIVE && layout->types[i].kind != SW_KIND_LEVEL)
            continue;
        lost.type_ids[lost.type_count] = layout->type_ids[i];
        lost.types[lost.type_count++] = layout->types[i];
    }
    sw_buffer_clear(&stored->layout);
    if (lost.type_count)
        sw_layout_pack(&lost, &stored->layout);
}

static void count_miss(job *failed)
{
    if (failed->layout.size && failed->missed_count++ == 0)
        failed->missed_from_ns = failed->began_ns;
}

/* If the store cannot take the note, the job's next turn brings it again. */
static void store_misses(job *ended)
{
    sw_layout layout;
    if (ended->missed_count == 0 || !sw_layout_unpack(sw_buffer_slice(&ended->layout), &layout))
        return;
    sw_label labels[SW_LABELS_MAX];
    sw_upload_options options = options_of(&ended->fetch, labels);
    options.start_ns = ended->missed_from_ns;
    options.duration_ns = ended->missed_count * ended->fetch.target->interval_ns;
    if (sw_ingest_missed(ended->scraper->ingest, &options, &layout, ended->missed_count, &(sw_error){0}) == SW_OK)
        ended->missed_count = 0;
}

static void store_job(void *context)
{
    job *fetched = context;
    sw_fetch *fetch = &fetched->fetch;
    if (fetched->scraper->stopping)
        return;
    size_t body_bytes = fetch->body.size;
    sw_decoded decoded = {0};
    if (fetch->status == SW_OK)
        fetch->status = decode_and_store(fetched->scraper->ingest, fetch, &decoded);
    if (fetch->status == SW_OK)
        remember_types(fetched, &decoded.recording->layout);
    else
        count_miss(fetched);
    sw_decoded_free(&decoded);
    store_misses(fetched);
    end_job(fetched, body_bytes);
}

static void hand_over(job *fetched)
{
    sw_fetch *fetch = &fetched->fetch;
    fetched->storing.held_bytes = fetch->body.capacity;
    if ((fetch->status == SW_OK || fetched->layout.size) &&
        sw_workers_submit(fetched->scraper->workers, &fetched->lane, &fetched->storing))
        return;
    if (fetch->status == SW_OK)
        fetch->status = SW_FAIL(&fetch->error, SW_ERR_BUSY, "the collector is overloaded");
    count_miss(fetched);
    end_job(fetched, fetch->body.size);
}

/* Returns when to look again. A job that is late begins as soon as it can, and does not make up for missed turns. */
static int64_t begin_due_jobs(sw_scraper *scraper, int64_t now_ns)
{
    int64_t next_ns = INT64_MAX;
    size_t begun = 0;
    for (size_t seen = 0; seen < scraper->job_count; seen++) {
        if (begun == BEGUN_AT_ONCE_MAX)
            return now_ns;
        job *each = &scraper->jobs[scraper->next_job];
        scraper->next_job = (scraper->next_job + 1) % scraper->job_count;
        if (each->due_ns <= now_ns && !each->busy) {
            begun++;
            int64_t interval_ns = each->fetch.target->interval_ns;
            each->due_ns += sw_time_floor(now_ns - each->due_ns, interval_ns) + interval_ns;
            each->busy = true;
            each->began_ns = sw_clock_now();
            each->began_monotonic_ns = now_ns;
            if (!sw_fetcher_begin(scraper->fetcher, &each->fetch))
                hand_over(each);
        }
        next_ns = SW_MIN(next_ns, each->due_ns);
    }
    return SW_MAX(next_ns, now_ns + SCHEDULE_STEP);
}

static void *run(void *context)
{
    sw_scraper *scraper = context;
    pthread_setname_np(pthread_self(), "scraper");
    for (int64_t next_ns = 0; !scraper->stopping;) {
        int64_t now_ns = sw_clock_monotonic();
        if (now_ns >= next_ns)
            next_ns = begin_due_jobs(scraper, now_ns);
        sw_fetcher_advance(scraper->fetcher, next_ns - now_ns);
        for (sw_fetch *fetch; (fetch = sw_fetcher_take_ended(scraper->fetcher));)
            hand_over((job *)fetch);
    }
    return NULL;
}

/* Each job has a moment in the interval that follows from its name and the time of day. That spreads the jobs, and a
 * restart of the collector does not move them. */
static int64_t first_due(const sw_scrape_target *target, const sw_scrape_profile *profile)
{
    sw_identity name = sw_identity_add(sw_identity_add((sw_identity){0}, target->series), sw_text(profile->name));
    int64_t phase_ns = (int64_t)(name.low % (uint64_t)target->interval_ns);
    int64_t ahead_ns = phase_ns - sw_clock_now();
    return sw_clock_monotonic() + ahead_ns - sw_time_floor(ahead_ns, target->interval_ns);
}

static bool plan_jobs(sw_scraper *scraper)
{
    size_t count = 0;
    for (size_t i = 0; i < scraper->targets.list.count; i++)
        count += (size_t)__builtin_popcount(scraper->targets.list.items[i].profiles);
    scraper->jobs = sw_alloc(count, sizeof *scraper->jobs);
    scraper->first_jobs = sw_alloc(scraper->targets.list.count + 1, sizeof *scraper->first_jobs);
    if (!scraper->jobs || !scraper->first_jobs)
        return false;
    for (size_t i = 0; i < scraper->targets.list.count; i++) {
        const sw_scrape_target *target = &scraper->targets.list.items[i];
        for (size_t bit = 0; bit < SW_SCRAPE_PROFILES; bit++) {
            if (!(target->profiles >> bit & 1))
                continue;
            const sw_scrape_profile *profile = &sw_scrape_profiles[bit];
            job *added = &scraper->jobs[scraper->job_count++];
            *added = (job){.fetch = {.target = target, .profile = profile},
                           .scraper = scraper,
                           .due_ns = first_due(target, profile),
                           .storing = {.run = store_job, .context = added},
                           .health = {.profile = profile}};
        }
        scraper->first_jobs[i + 1] = scraper->job_count;
    }
    return true;
}

sw_status sw_scraper_start(const sw_scrape_settings *settings, sw_ingest *ingest, sw_scraper **started, sw_error *error)
{
    *started = NULL;
    if (settings->line_count == 0)
        return SW_OK;
    sw_scraper *scraper = *started = sw_alloc(1, sizeof *scraper);
    if (!scraper)
        return SW_FAIL_MEMORY(error);
    scraper->ingest = ingest;
    pthread_mutex_init(&scraper->lock, NULL);
    SW_TRY(sw_scrape_targets_parse(settings, &scraper->targets, error));
    if (!plan_jobs(scraper))
        return SW_FAIL_MEMORY(error);
    scraper->fetcher = sw_fetcher_create(settings);
    scraper->workers = sw_workers_start(
        (sw_workers_options){.name = "scrape", .thread_count = WORKER_COUNT, .running_max = 1, .queued_max = 2});
    scraper->has_thread =
        scraper->fetcher && scraper->workers && pthread_create(&scraper->thread, NULL, run, scraper) == 0;
    return scraper->has_thread ? SW_OK : SW_FAIL(error, SW_ERR_MEMORY, "cannot start the scraper's threads");
}

void sw_scraper_stop(sw_scraper *scraper)
{
    if (!scraper)
        return;
    scraper->stopping = true;
    if (scraper->has_thread) {
        sw_fetcher_interrupt(scraper->fetcher);
        pthread_join(scraper->thread, NULL);
    }
    sw_workers_stop(scraper->workers);
    for (size_t i = 0; i < scraper->job_count; i++) {
        sw_fetch_abandon(&scraper->jobs[i].fetch);
        sw_buffer_free(&scraper->jobs[i].fetch.body);
        sw_buffer_free(&scraper->jobs[i].layout);
    }
    sw_fetcher_destroy(scraper->fetcher);
    pthread_mutex_destroy(&scraper->lock);
    sw_scrape_targets_free(&scraper->targets);
    sw_free(scraper->jobs);
    sw_free(scraper->first_jobs);
    sw_free(scraper);
}

bool sw_scraper_get_health(sw_scraper *scraper, size_t position, sw_target_health *health)
{
    if (!scraper || position >= scraper->targets.list.count)
        return false;
    health->target = &scraper->targets.list.items[position];
    health->profile_count = 0;
    pthread_mutex_lock(&scraper->lock);
    for (size_t i = scraper->first_jobs[position]; i < scraper->first_jobs[position + 1]; i++)
        health->profiles[health->profile_count++] = scraper->jobs[i].health;
    pthread_mutex_unlock(&scraper->lock);
    return true;
}
