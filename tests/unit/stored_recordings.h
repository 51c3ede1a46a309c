/* Seeded recordings with rows in every table and column, and a way to tell whether a store gives them back whole. */
#pragma once

#include "store/store.h"

#define STORED_SEEDS_MAX 1024

uint64_t next_random(uint64_t *state);

/* A finished recording of service "even" or "odd", by its seed, which is also its key and its period. */
sw_recording *seeded_recording(size_t seed, size_t rows_max);

/* What a store holds of them, leaving out deleted ones. */
typedef struct {
    size_t rows_max;                   /* as they were made with */
    unsigned copies[STORED_SEEDS_MAX]; /* by seed */
    sw_upload headers[STORED_SEEDS_MAX];
    size_t total;
    size_t altered; /* uploads that differ from what was sent */
    size_t damaged; /* parts that the store said it cannot read */
} stored_contents;

/* Reads everything. Free the result with free. */
stored_contents *read_stored(sw_store *store, size_t rows_max);

/* Makes the recording, applies it and destroys it. */
sw_upload_outcome store_seeded(sw_store *store, size_t seed, size_t rows_max);

/* Makes it seem that other services' heads have most of the room, so that new ones are deferred. Sets a limit on memory
 * if there is none. */
void crowd_store(sw_store *store);
