/* Reads each target's profiles on a schedule, stores them, and remembers how that went. */
#pragma once

#include "ingest/ingest.h"
#include "scrape/targets.h"

typedef struct sw_scraper sw_scraper;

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

typedef struct {
    const sw_scrape_target *target;
    sw_scrape_health profiles[SW_SCRAPE_PROFILES];
    size_t profile_count;
} sw_target_health;

/* With no targets it gives NULL, which the functions below take. It must be stopped whatever the result. */
sw_status sw_scraper_start(const sw_scrape_settings *settings, sw_ingest *ingest, sw_scraper **started,
                           sw_error *error);

/* Drops the scrapes that are under way, and waits only for those that the store already has. */
void sw_scraper_stop(sw_scraper *scraper);

/* Any thread may call it. False past the last target. */
bool sw_scraper_get_health(sw_scraper *scraper, size_t position, sw_target_health *health);
