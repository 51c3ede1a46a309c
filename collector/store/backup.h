/* Copies a data directory while a collector uses it. It only reads, and needs nothing of the collector. */
#pragma once

#include "base/files.h"

typedef struct {
    uint64_t files;
    uint64_t bytes;
} sw_backup_report;

/* `target` must be missing or empty. On success it is a durable data directory that holds, once each, every upload
 * acknowledged before the call that was not removed meanwhile. After a failure, nothing will open it. */
sw_status sw_store_back_up(const sw_files *files, const char *source, const char *target, sw_backup_report *report,
                           sw_error *error);
