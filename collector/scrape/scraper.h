/* Reads each target's profiles on a schedule, stores them, and remembers how that went. */
#pragma once

#include "scrape/discovery/source.h"
#include "scrape/job.h"

typedef struct sw_scraper sw_scraper;

/* It must be stopped whatever the result. It has no threads until it has something to scrape. */
sw_status sw_scraper_start(const sw_scrape_settings *settings, sw_ingest *ingest, sw_scraper **started,
                           sw_error *error);

/* Drops the scrapes that are under way, and waits only for those that the store already has. It may be NULL. */
void sw_scraper_stop(sw_scraper *scraper);

/* Replaces the listed targets with those of `settings`, which it copies; unchanged ones go on undisturbed. On failure
 * the old ones stay. For the thread that started the scraper. */
sw_status sw_scraper_reload(sw_scraper *scraper, const sw_scrape_settings *settings, sw_error *error);

/* With `shares_discovered`, each discovered target falls in one of `count` parts, alike in every process, and only
 * those in the parts that are `owned` are scraped: none until this is called. False if memory runs out. */
bool sw_scraper_take_share(sw_scraper *scraper, const bool *owned, size_t count);

/* The same for scrapers that find the same targets. */
sw_identity sw_scraper_discovery_identity(const sw_scraper *scraper);

/* Any thread may make the calls below, and with NULL. */

typedef struct {
    size_t number; /* a listed target's place, from 1. Discovered ones count up from above SW_SCRAPE_TARGETS_MAX */
    const sw_scrape_target *target;
    sw_scrape_health profiles[SW_SCRAPE_PROFILES];
    size_t profile_count;
} sw_target_health;

/* `visit` runs under the scraper's lock. */
void sw_scraper_visit_targets(sw_scraper *scraper, void (*visit)(void *context, const sw_target_health *health),
                              void *context);

/* NULL past the last. */
sw_discovery_source *sw_scraper_source(sw_scraper *scraper, size_t position);

typedef struct {
    bool is_in_use;
    size_t targets;
    uint64_t scrapes;
    uint64_t failures;
    size_t failing_sources;
    size_t skipped_targets;
} sw_scraper_stats;

sw_scraper_stats sw_scraper_get_stats(sw_scraper *scraper);
