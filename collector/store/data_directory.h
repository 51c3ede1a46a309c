/* The data directory as a whole: the names at its top, its lock and its format version. */
#pragma once

#include "base/files.h"

#define SW_LOCK_NAME "lock"
#define SW_FORMAT_NAME "format"
#define SW_NUMBERS_NAME "numbers"
#define SW_CLOCK_NAME "clock"
#define SW_REMOVALS_NAME "removed"
#define SW_UNFINISHED_BACKUP_NAME "unfinished-backup"

/* The forwarder's files, which are all envelopes. The store counts them, copies them and refuses newer ones. */
#define SW_OUTBOX_DIRECTORY "forward"
#define SW_OUTBOX_CURSORS_NAME "cursors"
#define SW_OUTBOX_EPOCHS_NAME "epochs"
#define SW_OUTBOX_VERSION 1

/* Refuses a directory whose own format or whose outbox is newer than this release, and an unfinished backup. */
sw_status sw_data_directory_check(const sw_files *files, const char *directory, sw_error *error);

/* Checks the directory and locks it, creating it unless `read_only`. Closing `*lock_file` unlocks it. */
sw_status sw_data_directory_claim(const sw_files *files, const char *directory, bool read_only, int *lock_file,
                                  sw_error *error);

/* Writes the format version, if the directory states none or an older one. Earlier releases refuse it from then on. */
sw_status sw_data_directory_stamp(const sw_files *files, const char *directory, sw_error *error);
