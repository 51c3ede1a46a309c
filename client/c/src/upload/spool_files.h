/* The names of the files in a spool, which any number of processes share:
 *
 *     DESTINATION-STARTED-PID-TIME-SIZE-SAMPLES.KIND        all numbers in hex
 *
 * The destination is a hash of the server, the token and the service, so that a batch goes only where it was meant to.
 * STARTED and PID name the owner. A listing alone tells whose each file is, how old and how large. */
#pragma once

#include <limits.h>
#include <stdint.h>

#include "base/bytes.h"
#include "base/options.h"

typedef enum {
    SW_SPOOL_BATCH,
    SW_SPOOL_CRASH,     /* a batch that holds a crash report, and is the last to make room */
    SW_SPOOL_DRAFT,     /* the owner's unfinished batch. Its last three numbers are 0, as are those of the next kind */
    SW_SPOOL_PROCESS,   /* the owner's crash note, which it keeps locked for as long as it lives */
    SW_SPOOL_TEMPORARY, /* being written */
    SW_SPOOL_KIND_COUNT,
} sw_spool_kind;

typedef struct {
    uint64_t destination;
    uint64_t started_unix_ns;
    uint64_t process_id;
} sw_spool_owner;

typedef struct {
    sw_spool_owner owner;
    uint64_t time_unix_ns;
    uint64_t size;
    uint64_t samples;
    sw_spool_kind kind;
} sw_spool_file;

typedef struct {
    char text[PATH_MAX];
} sw_spool_path;

/* Makes the option spool_dir, or else the user's default directory, and gives its full path for the caller to free. */
sw_result sw_spool_directory_make(const sw_options *options, char **directory);

uint64_t sw_spool_destination(const sw_options *options);

sw_spool_path sw_spool_file_path(const char *directory, const sw_spool_file *file);

/* An array of sw_spool_file, for the caller to free: oldest first, but crash reports after all others. Files with other
 * names are left out. */
sw_bytes sw_spool_files_list(const char *directory);

bool sw_spool_owners_equal(const sw_spool_owner *left, const sw_spool_owner *right);

/* Reads all of a regular file of modest size. */
bool sw_spool_file_read(int descriptor, sw_bytes *contents);
