#include "store/retention.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "store/ledger.h"

/* INT64_MAX if it has no chunk. */
static int64_t oldest_arrival_ms(sw_partition *partition)
{
    sw_partition_lock(partition);
    int64_t arrival_ms = partition->chunks.count ? partition->chunks.items[0]->footer.facts.last_arrival_ms : INT64_MAX;
    sw_partition_unlock(partition);
    return arrival_ms;
}

static sw_status remove_oldest_chunk(sw_partition *partition, const char *reason, sw_error *error)
{
    sw_partition_lock(partition);
    bool outdated = partition->ledger_outdated;
    sw_partition_unlock(partition);
    /* Without the chunk, only the ledger says that the journal's records of its uploads are not to be replayed. */
    if (outdated)
        SW_TRY(sw_ledger_save(partition, error));

    sw_partition_lock(partition);
    sw_chunk *chunk = partition->chunks.items[0];
    atomic_fetch_add(&chunk->users, 1);
    sw_partition_replace_chunks(partition, 0, 1, NULL);
    sw_partition_unlock(partition);

    const sw_chunk_facts *facts = &chunk->footer.facts;
    bool unsent = sw_partition_owes_aggregates(partition, facts->last_number);
    sw_log(unsent ? SW_LOG_ERROR : SW_LOG_INFO, "removed %" PRId64 " uploads of %.*s under %s%s",
           facts->summary.upload_count, SW_QUOTE(partition->service), reason,
           unsent ? ", BEFORE Kafka was sent all their aggregates" : "");
    sw_chunk_release(chunk);
    return SW_OK;
}

static bool is_past_retention(sw_partition *partition, int64_t kept_since_ms)
{
    sw_partition_lock(partition);
    const sw_chunk_facts *facts = partition->chunks.count ? &partition->chunks.items[0]->footer.facts : NULL;
    bool past =
        facts && facts->last_arrival_ms < kept_since_ms && !sw_partition_owes_aggregates(partition, facts->last_number);
    sw_partition_unlock(partition);
    return past;
}

/* The partition whose chunk arrived first; NULL if there is room, or no chunk. */
static sw_partition *find_oldest_past_cap(sw_catalog *catalog)
{
    uint64_t disk_bytes = catalog->shared.journal->stats(catalog->shared.journal).bytes;
    sw_partition *oldest = NULL;
    int64_t oldest_ms = INT64_MAX;
    sw_partition *partition = NULL;
    for (size_t i = 0; (partition = sw_catalog_at(catalog, i)); i++) {
        int64_t arrival_ms = oldest_arrival_ms(partition);
        disk_bytes += partition->chunk_bytes;
        oldest = arrival_ms < oldest_ms ? partition : oldest;
        oldest_ms = SW_MIN(oldest_ms, arrival_ms);
    }
    return disk_bytes > catalog->shared.options.disk_bytes_max ? oldest : NULL;
}

sw_status sw_expire_chunks(sw_catalog *catalog, _Atomic uint64_t *expired, sw_error *error)
{
    const sw_store_options *options = &catalog->shared.options;
    int64_t kept_since_ms = (sw_clock_now() - options->retention_ns) / SW_MILLISECOND;
    sw_partition *partition = NULL;
    for (size_t i = 0; options->retention_ns && (partition = sw_catalog_at(catalog, i)); i++) {
        for (; is_past_retention(partition, kept_since_ms); ++*expired)
            SW_TRY(remove_oldest_chunk(partition, "--retention", error));
    }
    for (; options->disk_bytes_max && (partition = find_oldest_past_cap(catalog)); ++*expired)
        SW_TRY(remove_oldest_chunk(partition, "--max-disk", error));
    return SW_OK;
}
