/* The bytes of the journal's files, DATA/journal/NUMBER.log, and how they are read back after a crash.
 *
 * A file is a run of batches, each written and synced as one: the magic "SWJBATCH", the size of its records, their
 * checksum, and the records, each with its size in front. The checksum also covers the file's number and the batch's
 * offset, so a batch is valid only where it was written.
 *
 * A file's first batch holds one record of the journal's own: the format version, and how many bytes of the previous
 * file count. That cuts off whatever a crash or a failed write left there, without touching the file.
 *
 * A batch is written only after the one before it is durable. So bytes that fail their checksum are a torn write,
 * which nobody was told had succeeded, only if nothing valid follows them and they are cut short or have a blank
 * sector; otherwise they are damage. */
#pragma once

#include "base/hash.h"
#include "store/journal/journal.h"

#define SW_JOURNAL_DIRECTORY "journal"

typedef struct {
    uint64_t number;
    uint64_t size;
} sw_journal_file;

typedef SW_VEC(sw_journal_file) sw_journal_files;

sw_path sw_journal_file_path(const char *data_directory, uint64_t number);

/* Writes the entries' records at `file->size` as one batch, advances that, and sets their places. Returns 0 or an errno
 * value. */
int sw_journal_write_batch(const sw_files *files, int descriptor, sw_journal_file *file, sw_journal_entry *entries,
                           sw_buffer *scratch);

/* The record that a file starts with. */
void sw_journal_opening_record(uint64_t previous_size, sw_buffer *out);

/* Replays every file in order, and lists them with the sizes that count. A last file whose opening never became
 * durable is not listed. */
sw_status sw_journal_replay_files(const sw_files *files, const char *data_directory, sw_journal_replay *replay,
                                  sw_journal_files *found, sw_error *error);
