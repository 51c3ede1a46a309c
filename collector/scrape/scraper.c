/* The list and the sources say which targets are wanted. When they change, the scraper's thread makes a new plan, in
 * which a target whose parts are all the same keeps its jobs. Locks are taken in the order wishes, source, shared. */
#include "scrape/scraper.h"

#include "base/clock.h"
#include "base/log.h"

/* They mostly wait for the disk, and share its syncs. */
#define WORKER_COUNT 8
/* The schedule is looked through no more often than this. */
#define SCHEDULE_STEP (20 * SW_MILLISECOND)
/* And planned no more often than this, however fast pods come and go. */
#define PLAN_STEP (250 * SW_MILLISECOND)
/* Between looks at the sockets. On a busy machine scrapes are then late, and do not time out with their replies unread.
 */
#define BEGUN_AT_ONCE_MAX 16
#define CONNECTIONS_PER_TARGET 3

typedef struct entry {
    sw_scrape_target *target;
    size_t number;
    uint64_t plan; /* the latest that wanted it */
    struct entry *next_retired;
    size_t job_count;
    sw_scrape_job jobs[];
} entry;

typedef struct {
    entry *entry;
    size_t number;
} place;

typedef struct {
    SW_VEC(place) places;
    sw_key_set identities; /* of their targets, in the same order */
} plan;

struct sw_scraper {
    sw_scrape_settings settings;
    sw_scrape_shared shared;
    sw_discovery_source *sources;
    size_t source_count;

    pthread_mutex_t wishes_lock;
    sw_scrape_targets listed;
    SW_VEC(bool) owned;
    atomic_bool is_plan_stale;

    plan plan; /* changed by the thread, under the shared lock */
    uint64_t plan_count;
    size_t last_number;
    entry *retired;    /* until no worker has their jobs */
    size_t next_place; /* where the look through the schedule goes on */
    sw_fetcher *fetcher;
    pthread_t thread;
    atomic_bool has_thread;
};

static entry *create_entry(sw_scraper *scraper, const sw_scrape_target *target)
{
    entry *added = sw_alloc(1, sizeof *added + (size_t)__builtin_popcount(target->profiles) * sizeof(sw_scrape_job));
    if (!added || !(added->target = sw_scrape_target_copy(target))) {
        sw_free(added);
        return NULL;
    }
    for (size_t bit = 0; bit < SW_SCRAPE_PROFILES; bit++) {
        if (target->profiles >> bit & 1)
            sw_scrape_job_init(&added->jobs[added->job_count++], &scraper->shared, added->target,
                               &sw_scrape_profiles[bit]);
    }
    return added;
}

static void destroy_entry(entry *ended)
{
    for (size_t i = 0; i < ended->job_count; i++)
        sw_scrape_job_free(&ended->jobs[i]);
    sw_free(ended->target);
    sw_free(ended);
}

static void sweep_retired(sw_scraper *scraper)
{
    for (entry **link = &scraper->retired; *link;) {
        entry *each = *link;
        bool is_idle = true;
        for (size_t i = 0; i < each->job_count; i++)
            is_idle &= sw_scrape_job_abandon(&each->jobs[i]);
        if (is_idle) {
            *link = each->next_retired;
            destroy_entry(each);
        } else {
            link = &each->next_retired;
        }
    }
}

/* Frees a plan, and retires the entries that only it has. */
static void retire_plan(sw_scraper *scraper, plan *old)
{
    for (size_t i = 0; i < old->places.count; i++) {
        entry *each = old->places.items[i].entry;
        if (each->plan != scraper->plan_count) {
            each->next_retired = scraper->retired;
            scraper->retired = each;
        }
    }
    SW_VEC_FREE(&old->places);
    sw_key_set_free(&old->identities);
}

typedef struct {
    sw_scraper *scraper;
    plan next;
    sw_key_set claimed;
    bool failed;
} planner;

/* `number` is 0 for a discovered target. */
static void plan_target(planner *self, const sw_scrape_target *target, size_t number)
{
    sw_scraper *scraper = self->scraper;
    sw_identity identity = sw_scrape_target_identity(target);
    sw_slice key = sw_slice_of(&identity, sizeof identity);
    size_t earlier = sw_key_set_find(&scraper->plan.identities, key);
    entry *found = earlier == SW_NO_KEY ? create_entry(scraper, target) : scraper->plan.places.items[earlier].entry;
    if (!found || !SW_VEC_RESERVE(&self->next.places, 1) || sw_key_set_add(&self->next.identities, key) == SW_NO_KEY) {
        if (found && earlier == SW_NO_KEY)
            destroy_entry(found);
        self->failed = true;
        return;
    }
    if (!number && !found->number)
        found->number = ++scraper->last_number;
    found->plan = scraper->plan_count;
    self->next.places.items[self->next.places.count++] = (place){found, number ? number : found->number};
}

static bool is_owned(const sw_scraper *scraper, const sw_scrape_target *target)
{
    size_t count = scraper->owned.count;
    return !scraper->settings.shares_discovered || (count && scraper->owned.items[sw_checksum(target->series) % count]);
}

/* Of two that give one series, the first is scraped. */
static void plan_discovered(void *context, const sw_scrape_target *target)
{
    planner *self = context;
    sw_status claim = sw_scrape_target_claim(target, &self->claimed, &(sw_error){0});
    self->failed |= claim == SW_ERR_MEMORY;
    if (claim == SW_OK && is_owned(self->scraper, target))
        plan_target(self, target, 0);
}

/* While memory is short the plan lacks some targets, and is made again. */
static void replan(sw_scraper *scraper)
{
    SW_BUDGET_FOR_BLOCK(budget, .class = SW_BUDGET_RESERVE);
    planner self = {.scraper = scraper};
    scraper->plan_count++;
    pthread_mutex_lock(&scraper->wishes_lock);
    for (size_t i = 0; i < scraper->listed.list.count; i++) {
        self.failed |= sw_scrape_target_claim(&scraper->listed.list.items[i], &self.claimed, &(sw_error){0}) != SW_OK;
        plan_target(&self, &scraper->listed.list.items[i], i + 1);
    }
    for (size_t i = 0; i < scraper->source_count; i++)
        sw_found_visit_targets(&scraper->sources[i].found, plan_discovered, &self);
    pthread_mutex_unlock(&scraper->wishes_lock);
    sw_key_set_free(&self.claimed);
    if (self.failed)
        scraper->is_plan_stale = true;

    pthread_mutex_lock(&scraper->shared.lock);
    plan old = scraper->plan;
    scraper->plan = self.next;
    pthread_mutex_unlock(&scraper->shared.lock);
    retire_plan(scraper, &old);
    sw_fetcher_keep_connections(scraper->fetcher, scraper->plan.places.count * CONNECTIONS_PER_TARGET);
}

/* Returns when to look again. */
static int64_t begin_due_jobs(sw_scraper *scraper, int64_t now_ns)
{
    int64_t next_ns = INT64_MAX;
    size_t begun = 0;
    for (size_t seen = 0; seen < scraper->plan.places.count; seen++) {
        if (begun >= BEGUN_AT_ONCE_MAX)
            return now_ns;
        entry *each = scraper->plan.places.items[scraper->next_place++ % scraper->plan.places.count].entry;
        for (sw_scrape_job *job = each->jobs; job < each->jobs + each->job_count; job++) {
            if (job->due_ns <= now_ns && !job->busy) {
                begun++;
                sw_scrape_job_begin(job, scraper->fetcher, now_ns);
            }
            next_ns = SW_MIN(next_ns, job->due_ns);
        }
    }
    return SW_MAX(next_ns, now_ns + SCHEDULE_STEP);
}

static void *run(void *context)
{
    sw_scraper *scraper = context;
    pthread_setname_np(pthread_self(), "scraper");
    for (int64_t next_ns = 0, planning_ns = 0; !scraper->shared.stopping;) {
        int64_t now_ns = sw_clock_monotonic();
        if (now_ns >= planning_ns) {
            if (atomic_exchange(&scraper->is_plan_stale, false)) {
                replan(scraper);
                next_ns = 0;
            }
            sweep_retired(scraper);
            planning_ns = sw_clock_monotonic() + PLAN_STEP;
        }
        if (now_ns >= next_ns)
            next_ns = begin_due_jobs(scraper, now_ns);
        sw_fetcher_advance(scraper->fetcher, SW_MIN(next_ns, planning_ns) - now_ns);
        for (sw_fetch *fetch; (fetch = sw_fetcher_take_ended(scraper->fetcher));)
            sw_scrape_job_hand_over((sw_scrape_job *)fetch);
    }
    return NULL;
}

/* The first plan is made at once, so that listed targets show from the start. */
static sw_status start_threads(sw_scraper *scraper, sw_error *error)
{
    if (!scraper->fetcher)
        scraper->fetcher = sw_fetcher_create(&scraper->settings);
    if (!scraper->shared.workers)
        scraper->shared.workers = sw_workers_start((sw_workers_options){
            .name = "scrape", .thread_count = WORKER_COUNT, .running_max = WORKER_COUNT, .queued_max = INT32_MAX});
    if (scraper->fetcher && scraper->shared.workers) {
        replan(scraper);
        scraper->has_thread = pthread_create(&scraper->thread, NULL, run, scraper) == 0;
    }
    return scraper->has_thread ? SW_OK : SW_FAIL(error, SW_ERR_MEMORY, "cannot start the scraper's threads");
}

sw_status sw_scraper_reload(sw_scraper *scraper, const sw_scrape_settings *settings, sw_error *error)
{
    sw_scrape_targets targets;
    sw_status status = sw_scrape_targets_parse(settings, &targets, error);
    if (status == SW_OK) {
        pthread_mutex_lock(&scraper->wishes_lock);
        sw_scrape_targets old = scraper->listed;
        scraper->listed = targets;
        targets = old;
        pthread_mutex_unlock(&scraper->wishes_lock);
        scraper->is_plan_stale = true;
    }
    sw_scrape_targets_free(&targets);
    SW_TRY(status);
    return scraper->has_thread || !(settings->line_count || scraper->source_count) ? SW_OK
                                                                                   : start_threads(scraper, error);
}

bool sw_scraper_take_share(sw_scraper *scraper, const bool *owned, size_t count)
{
    pthread_mutex_lock(&scraper->wishes_lock);
    scraper->owned.count = 0;
    bool fits = SW_VEC_EXTEND(&scraper->owned, count);
    if (fits && count)
        memcpy(scraper->owned.items, owned, count * sizeof *owned);
    pthread_mutex_unlock(&scraper->wishes_lock);
    scraper->is_plan_stale = true;
    return fits;
}

sw_identity sw_scraper_discovery_identity(const sw_scraper *scraper)
{
    sw_identity sum = {0};
    for (size_t i = 0; i < scraper->source_count; i++) {
        sum.high += scraper->sources[i].identity.high;
        sum.low += scraper->sources[i].identity.low;
    }
    return sum;
}

sw_status sw_scraper_start(const sw_scrape_settings *settings, sw_ingest *ingest, sw_scraper **started, sw_error *error)
{
    sw_scraper *scraper = *started = sw_alloc(1, sizeof *scraper);
    if (!scraper)
        return SW_FAIL_MEMORY(error);
    *scraper = (sw_scraper){.settings = *settings,
                            .shared = {.ingest = ingest, .lock = PTHREAD_MUTEX_INITIALIZER},
                            .sources = sw_alloc(settings->source_count, sizeof *scraper->sources),
                            .wishes_lock = PTHREAD_MUTEX_INITIALIZER,
                            .last_number = SW_SCRAPE_TARGETS_MAX};
    if (!scraper->sources)
        return SW_FAIL_MEMORY(error);
    for (size_t i = 0; i < settings->source_count; i++) {
        scraper->source_count++;
        SW_TRY(sw_discovery_source_parse(&scraper->sources[i], settings, i, error));
    }
    SW_TRY(sw_scraper_reload(scraper, settings, error));
    for (size_t i = 0; i < scraper->source_count; i++)
        SW_TRY(sw_discovery_source_start(&scraper->sources[i], &scraper->is_plan_stale, error));
    return SW_OK;
}

void sw_scraper_stop(sw_scraper *scraper)
{
    if (!scraper)
        return;
    scraper->shared.stopping = true;
    if (scraper->has_thread) {
        sw_fetcher_interrupt(scraper->fetcher);
        pthread_join(scraper->thread, NULL);
    }
    for (size_t i = 0; i < scraper->source_count; i++)
        sw_discovery_source_free(&scraper->sources[i]);
    sw_workers_stop(scraper->shared.workers);
    scraper->plan_count++;
    retire_plan(scraper, &scraper->plan);
    for (entry *each; (each = scraper->retired);) {
        scraper->retired = each->next_retired;
        destroy_entry(each);
    }
    sw_fetcher_destroy(scraper->fetcher);
    sw_scrape_targets_free(&scraper->listed);
    SW_VEC_FREE(&scraper->owned);
    sw_free(scraper->sources);
    sw_free(scraper);
}

void sw_scraper_visit_targets(sw_scraper *scraper, void (*visit)(void *context, const sw_target_health *health),
                              void *context)
{
    if (!scraper)
        return;
    sw_target_health health;
    pthread_mutex_lock(&scraper->shared.lock);
    for (size_t i = 0; i < scraper->plan.places.count; i++) {
        const entry *each = scraper->plan.places.items[i].entry;
        health.number = scraper->plan.places.items[i].number;
        health.target = each->target;
        health.profile_count = each->job_count;
        for (size_t j = 0; j < each->job_count; j++)
            health.profiles[j] = each->jobs[j].health;
        visit(context, &health);
    }
    pthread_mutex_unlock(&scraper->shared.lock);
}

sw_discovery_source *sw_scraper_source(sw_scraper *scraper, size_t position)
{
    return scraper && position < scraper->source_count ? &scraper->sources[position] : NULL;
}

sw_scraper_stats sw_scraper_get_stats(sw_scraper *scraper)
{
    if (!scraper)
        return (sw_scraper_stats){0};
    pthread_mutex_lock(&scraper->shared.lock);
    sw_scraper_stats stats = {.is_in_use = scraper->has_thread,
                              .targets = scraper->plan.places.count,
                              .scrapes = scraper->shared.scrapes,
                              .failures = scraper->shared.failures};
    pthread_mutex_unlock(&scraper->shared.lock);
    for (size_t i = 0; i < scraper->source_count; i++) {
        sw_found_state state = sw_found_get_state(&scraper->sources[i].found);
        stats.failing_sources += state.failed;
        stats.skipped_targets += state.skipped;
    }
    return stats;
}
