/* Reads one recording back from the store, its pages joined. The result is the same however it is stored. */
#pragma once

#include "query/recording/neighbours.h"

typedef struct {
    sw_identity id;
    bool joins_all;  /* in place of `id`: every upload of a scan of one service, as pages of one that fills the range */
    uint32_t tables; /* SW_BIT of those to load. Tracks are always loaded, and so is a table that these refer to */
    sw_range range;  /* only the records that overlap it; an untimed one lasts as long as its upload */
    sw_selector *selector; /* which its labels must match; or NULL */
    bool with_neighbours;  /* also finds those, and adds their timed records that lie in its reach */
} sw_load_options;

typedef struct {
    sw_recording_header header;
    sw_recording *recording;
    uint32_t tables;
    sw_key_set sources; /* the ids, as text, of the recordings that its records are from */
    sw_neighbours neighbours;
    /* Of the whole recording, whatever was loaded. */
    int64_t row_counts[SW_TABLES];
    sw_sum totals[SW_SAMPLE_TYPES_MAX];
} sw_loaded_recording;

/* Looks through the scan's selection. SW_ERR_NOT_FOUND if it is not there. Free `loaded` whatever the result. */
sw_status sw_recording_load(sw_scan *scan, const sw_load_options *options, sw_loaded_recording *loaded,
                            sw_error *error);
void sw_loaded_recording_free(sw_loaded_recording *loaded);

/* Fails with SW_ERR_NOT_FOUND, and says so if the scan met data that it could not read. */
sw_status sw_recording_not_found(sw_scan *scan, sw_identity id, sw_error *error);
