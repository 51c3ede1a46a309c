/* A directory that keeps batches until they are delivered, past the end of the process that made them.
 *
 * Each file has one owner (spool_files.h), and only that sends it. An owner is alive while its process file is locked.
 * The lock is held through a mapping and not a descriptor, so it outlasts a host that closes everything, passes to no
 * child, and ends exactly at death or exec. Another process takes over a dead owner's file by renaming it, which only
 * one can do. Files appear by rename too, so none is ever seen half written. Nothing is synced: a power cut may cost
 * the newest batches, and a damaged one is discarded.
 *
 * One thread at a time uses a spool. */
#pragma once

#include "upload/crash_note.h"
#include "upload/spool_files.h"

/* Keeps a listing, which each batch needs, cheap. */
#define SW_SPOOL_BATCHES_MAX 4096

typedef struct {
    char *directory;
    uint64_t bytes_max;
    sw_spool_owner owner;
    sw_crash_note *note;
    size_t note_size;
    uint64_t latest_time_unix_ns;
} sw_spool;

/* As a batch's coverage counts them. */
typedef struct {
    uint64_t samples;
    uint64_t spans;
    uint64_t other;
} sw_losses;

/* What is stored with a body. */
typedef struct {
    uint64_t samples;
    sw_losses besides; /* what else would be lost with it: its other records, and the drops that it reports */
    int64_t in_doubt_since_unix_ns; /* the first attempt that may have reached the collector, or 0 */
} sw_batch_tally;

/* After a failure it holds nothing. */
sw_result sw_spool_open(sw_spool *spool, const sw_options *options);

/* The batches that remain are then there for others to take. */
void sw_spool_close(sw_spool *spool);

/* Stores a batch of the kind that `file` has, in the place of the draft if there is one. To stay within its size the
 * spool first deletes its oldest batches, whoever owns them, and appends to `deleted` each sw_spool_file that this
 * process should count as lost: its own, and those of dead owners with its destination. */
bool sw_spool_save(sw_spool *spool, const sw_bytes *body, sw_batch_tally tally, sw_spool_file *file, sw_bytes *deleted);

/* Replaces the draft, which counts as a batch if this process dies before it saves one. */
void sw_spool_save_draft(sw_spool *spool, const sw_bytes *body, sw_batch_tally tally);

/* False if the file is gone or damaged. */
bool sw_spool_load(const sw_spool *spool, const sw_spool_file *file, sw_bytes *body, sw_batch_tally *tally);

void sw_spool_set_doubt(const sw_spool *spool, const sw_spool_file *file, int64_t since_unix_ns);
void sw_spool_remove(const sw_spool *spool, const sw_spool_file *file);

/* Takes over what dead owners left for the same destination, and appends each sw_spool_file to `adopted`. A note
 * without a crash stays for a moment, in case its parent has a signal to report; with `finally`, it does not. */
void sw_spool_adopt(sw_spool *spool, bool finally, sw_bytes *adopted);

/* These two read only what never changes, so any thread may call them. Both look at the latest owner with that
 * process id and this spool's destination. */
bool sw_spool_process_is_alive(const sw_spool *spool, int32_t process_id);
void sw_spool_note_signal(const sw_spool *spool, int32_t process_id, int signal_number);
