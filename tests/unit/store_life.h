/* One life of a store on a simulated disk (upload, seal, delete, compact, stop), for tests to run again and again with
 * a fault at each step in turn. Afterwards all that was acknowledged is there once and whole, and sending everything
 * again doubles nothing. */
#pragma once

#include "simulated_disk.h"
#include "stored_recordings.h"

#define ROWS 2
#define UPLOADS 6
#define DELETED 2
#define READINGS 3

typedef struct {
    simulated_disk *disk;
    sw_store_options options;
    sw_recording *recordings[UPLOADS + READINGS]; /* made beforehand, so that no fault hits their making */
    bool is_crowded;                              /* life_work finds no room for heads, and defers them */
    bool acknowledged[UPLOADS];
    bool deletion_tried;
    bool deletion_acknowledged;
    bool report_acknowledged;
} life;

/* The nth reading of a cumulative counter: 100, 110, 130. */
sw_recording *counter_reading(size_t n);

int64_t counter_total(sw_store *store);

sw_blob_key report_key(sw_blob_kind kind);

life life_begin(void);

void life_end(life *run);

/* Returns the store, still open, or NULL if it did not open. */
sw_store *life_work(life *run);

void life_live(life *run);

void life_kill(life *run, sw_store *store);

sw_store *life_open(const life *run);

uint64_t life_count_problems(const life *run);

/* Closes the store. */
void life_check_survivors(life *run, sw_store *store);
