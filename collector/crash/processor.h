/* Turns the reports in the inbox into stored crashes, and moves them to the reports. It belongs to one thread. */
#pragma once

#include <stdatomic.h>

#include "ingest/ingest.h"
#include "store/source.h"
#include "symbols/symbol_store.h"

typedef struct {
    atomic_uint_least64_t waiting;
    atomic_uint_least64_t processed;
    atomic_uint_least64_t failed; /* kept, but not stored as crashes */
} sw_crash_inbox_counts;

typedef struct {
    sw_ingest *ingest;
    sw_source *source;
    sw_symbol_store *symbols;
    sw_crash_inbox_counts *counts;
    int64_t interrupted_ns; /* reports that arrived before this may have been processed in part */
    sw_key_set postponed;   /* the names of files that must be tried again */
} sw_report_processor;

/* Processes the first of one service's files in the inbox: one report, or packs with some hundreds. Returns how many
 * files that was. */
size_t sw_report_processor_take(sw_report_processor *processor, sw_slice tenant, const sw_blob_info *files,
                                size_t count);
