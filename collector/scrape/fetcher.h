/* Fetches any number of profiles at once on one thread, which no target can make wait. */
#pragma once

#include "scrape/targets.h"

typedef struct sw_fetcher sw_fetcher;

typedef struct sw_fetch {
    const sw_scrape_target *target;
    const sw_scrape_profile *profile;

    /* The outcome. The error holds no credential, and none of the target's own words, which might repeat one. */
    sw_status status;
    sw_error error;
    sw_buffer body; /* the caller empties it */

    sw_fetcher *fetcher;
    void *transfer; /* NULL unless it is under way */
} sw_fetch;

/* NULL if memory or descriptors run out. `settings` outlives it. */
sw_fetcher *sw_fetcher_create(const sw_scrape_settings *settings);
/* No fetch may be under way. The fetcher may be NULL. */
void sw_fetcher_destroy(sw_fetcher *fetcher);

/* How many connections stay open between scrapes. */
void sw_fetcher_keep_connections(sw_fetcher *fetcher, size_t count);

/* False, with the outcome set, if it could not begin. */
bool sw_fetcher_begin(sw_fetcher *fetcher, sw_fetch *fetch);

/* Ends a fetch, if it is under way, without an outcome. */
void sw_fetch_abandon(sw_fetch *fetch);

/* Waits up to this long for something to do, and does it. */
void sw_fetcher_advance(sw_fetcher *fetcher, int64_t patience_ns);

/* The next fetch that has its outcome; or NULL. */
sw_fetch *sw_fetcher_take_ended(sw_fetcher *fetcher);

/* Ends the present wait, or the next, at once. The only call that another thread may make. */
void sw_fetcher_interrupt(sw_fetcher *fetcher);
