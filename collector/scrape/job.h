/* A job is one profile of one target. The scraper's thread fetches it when it is due, and a worker decodes and stores
 * it. It is not begun again until that has ended, which bounds connections and memory, and keeps a cumulative profile's
 * scrapes in order. */
#pragma once

#include "base/worker_pool.h"
#include "ingest/ingest.h"
#include "scrape/fetcher.h"

/* Of one profile of one target. A scrape has succeeded once its profile is durable. */
typedef struct {
    const sw_scrape_profile *profile;
    uint64_t scrapes;
    uint64_t failures;
    int64_t last_success_ns; /* when that scrape began; 0 if there was none */

    /* Of the last scrape that ended. */
    int64_t began_ns;
    int64_t duration_ns;
    size_t body_bytes;
    bool failed;
    sw_error error;
} sw_scrape_health;

/* By all jobs. */
typedef struct {
    sw_ingest *ingest;
    sw_workers *workers;
    sw_job_lane lane;
    atomic_bool stopping;
    pthread_mutex_t lock;
    uint64_t scrapes; /* these two are under the lock */
    uint64_t failures;
} sw_scrape_shared;

typedef struct {
    sw_fetch fetch; /* first, so that a fetch leads to its job */
    sw_scrape_shared *shared;
    int64_t due_ns;
    atomic_bool busy; /* from its beginning until its health is written */
    int64_t began_ns;
    int64_t began_monotonic_ns;
    sw_job storing;
    sw_buffer layout;        /* packed: the types that a failed scrape loses. Empty until one has succeeded */
    int64_t missed_count;    /* failed scrapes that the store has not yet been told of */
    int64_t missed_from_ns;  /* when the first of those began */
    sw_scrape_health health; /* under the shared lock */
} sw_scrape_job;

/* The job must not move. */
void sw_scrape_job_init(sw_scrape_job *job, sw_scrape_shared *shared, const sw_scrape_target *target,
                        const sw_scrape_profile *profile);

/* A job that is late does not make up for missed turns. */
void sw_scrape_job_begin(sw_scrape_job *job, sw_fetcher *fetcher, int64_t now_ns);

/* Once its fetch has an outcome. */
void sw_scrape_job_hand_over(sw_scrape_job *fetched);

/* Drops its fetch, if that is under way. False while a worker has the job, which cannot be freed until then. */
bool sw_scrape_job_abandon(sw_scrape_job *job);
void sw_scrape_job_free(sw_scrape_job *job);
