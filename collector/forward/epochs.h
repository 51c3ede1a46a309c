/* Which run of the collector stored each upload that is still to be forwarded.
 *
 * A data directory that is restored from a copy gives out again the numbers that the original went on to use. So each
 * start begins an epoch, with a random name, and an upload is known by its epoch and number. Both the original and the
 * copy know an upload that they share by the same two, and no other.
 *
 * The file `epochs` beside the outbox has the current epoch, and where earlier ones end in the partitions that had a
 * backlog at the start. It is written once for each start. */
#pragma once

#include "forward/outbox.h"
#include "store/source.h"

typedef struct {
    sw_slice tenant;
    sw_slice service;
    int64_t last_number;
    uint64_t epoch;
} sw_epoch_end;

typedef struct {
    uint64_t current;
    SW_VEC(sw_epoch_end) ends; /* in order of tenant, service and number */
    sw_arena memory;
    const sw_files *files;
    const char *path;
    bool saved;
} sw_epochs;

/* Ends the epoch that the directory has, and begins another. The source must not have taken uploads since it was
 * opened. If the file is missing or damaged, what is stored joins the new epoch. Free them whatever the result. */
sw_status sw_epochs_begin(sw_epochs *epochs, const sw_files *files, const char *directory, sw_source *source,
                          sw_outbox *outbox, sw_error *error);

/* Does nothing once it has succeeded, which it must before a message names the current epoch. */
sw_status sw_epochs_save(sw_epochs *epochs, sw_error *error);

/* The epoch of an upload, and its last number in that partition: INT64_MAX for the current one. */
sw_epoch_end sw_epochs_find(const sw_epochs *epochs, sw_slice tenant, sw_slice service, int64_t number);

void sw_epochs_free(sw_epochs *epochs);
