/* Keeps the store within its disk cap, by max-min fairness. Unless it says otherwise, a call is for the compaction
 * thread, or whoever opens the store.
 *
 * Room is taken from the tenant that holds the most, its symbols and inbox included. Within that tenant it is taken
 * from the largest holder, oldest first. A service's chunks are one holder, and its crash reports another. So nobody
 * loses anything while somebody else holds more that could go. */
#pragma once

#include "store/orphans.h"

typedef struct {
    uint64_t wanted_bytes;          /* the cap as it was configured */
    uint64_t fitted_bytes;          /* what the file system allows; 0 until it is first measured */
    bool has_surveyed;              /* so that all that the store held at its start has been counted */
    atomic_bool sealing_fails;      /* the sealing thread sets it */
    bool wants_sealing;             /* of every head, which frees the journal and so may save data */
    _Atomic uint64_t sealed_bytes;  /* of partitions and blobs, as last measured */
    _Atomic uint64_t ceiling_bytes; /* for those and the journal together; 0 for none */
} sw_disk_cap;

/* Brings the store's `disk_bytes_max` up to date with the file system. */
void sw_disk_cap_fit(sw_disk_cap *cap, sw_catalog *catalog, const sw_orphans *orphans);

/* Fits it too. Adds to `*evicted` for each chunk that it removes. */
sw_status sw_disk_cap_enforce(sw_disk_cap *cap, sw_source *source, sw_orphans *orphans, _Atomic uint64_t *evicted,
                              sw_error *error);

/* For the sealing thread, after it has added chunks. */
void sw_disk_cap_measure(sw_disk_cap *cap, sw_catalog *catalog);

/* Old data goes in the background, and a burst of uploads can outrun that. SW_ERR_BUSY while it has by over a quarter
 * of the cap. Any thread may call it. */
sw_status sw_disk_cap_check(const sw_disk_cap *cap, const sw_shared *shared, sw_error *error);
