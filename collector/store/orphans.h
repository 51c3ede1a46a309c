/* Files in the data directory that nothing reads any more: what a failed removal or write left behind, chunks too
 * damaged to open, notes of damage, an outbox that no forwarder sends, and strays. A survey every few minutes finds
 * them. Those of no worth go at once; the others count towards the disk cap, and go under it or under retention.
 *
 * Only the compaction thread calls these. A failure is logged, and tried again with the next survey. */
#pragma once

#include "store/catalog.h"

typedef struct {
    const char *path; /* within the data directory */
    sw_file_facts facts;
    sw_partition *partition; /* whose folder it lies in, or NULL */
    bool unsent;             /* it may hold what Kafka was never sent */
    bool is_loss;            /* a damaged chunk of `partition` whose uploads no other chunk holds */
} sw_orphan;

/* A zeroed one has not surveyed yet. */
typedef struct {
    SW_VEC(sw_orphan) kept; /* newest first */
    sw_arena paths;
    uint64_t kept_bytes;
    int64_t next_survey_ns;
    uint64_t outbox_bytes;
    int64_t outbox_modified_ns;
} sw_orphans;

/* Brings `outbox_bytes` up to date, and surveys if that is due or `at_once`. */
void sw_orphans_survey(sw_orphans *orphans, sw_catalog *catalog, bool at_once);

/* Removes the oldest if it was last written before that time. False if there is no such. `reason` names an option. */
bool sw_orphans_remove_oldest(sw_orphans *orphans, sw_catalog *catalog, int64_t before_ns, const char *reason);

void sw_orphans_free(sw_orphans *orphans);
