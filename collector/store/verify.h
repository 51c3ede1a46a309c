/* Checks a data directory that no collector is using, and changes nothing in it. */
#pragma once

#include "base/files.h"

typedef struct {
    uint64_t partitions;
    uint64_t chunks;
    uint64_t uploads; /* in chunks and in the journal */
    uint64_t rows;
    uint64_t blobs;
    uint64_t journal_records;
    uint64_t torn_bytes; /* an unfinished write at the journal's end: never acknowledged, and no damage */
    uint64_t problems;
} sw_verify_report;

/* Reads every checksum and reference, and calls `found` for each problem, with the file's path inside the directory.
 * Fails only when the check itself cannot be made. */
sw_status sw_store_verify(const char *directory, const sw_files *files,
                          void (*found)(void *context, const char *path, const char *problem), void *context,
                          sw_verify_report *report, sw_error *error);
