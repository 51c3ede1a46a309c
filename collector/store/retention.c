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

/* Returns the disk in use. `oldest` is the partition whose chunk arrived first, or NULL if there is no chunk. */
static uint64_t survey_disk(sw_catalog *catalog, const sw_orphans *orphans, sw_partition **oldest, int64_t *oldest_ms)
{
    const sw_shared *shared = &catalog->shared;
    uint64_t disk_bytes = shared->journal->stats(shared->journal).bytes + sw_blob_directory_bytes(shared->blobs) +
                          orphans->kept_bytes + orphans->outbox_bytes;
    sw_partition *partition = NULL;
    *oldest = NULL;
    *oldest_ms = INT64_MAX;
    for (size_t i = 0; (partition = sw_catalog_at(catalog, i)); i++) {
        int64_t arrival_ms = oldest_arrival_ms(partition);
        disk_bytes += partition->chunk_bytes;
        *oldest = arrival_ms < *oldest_ms ? partition : *oldest;
        *oldest_ms = SW_MIN(*oldest_ms, arrival_ms);
    }
    return disk_bytes;
}

static sw_status enforce_disk_cap(sw_catalog *catalog, sw_orphans *orphans, _Atomic uint64_t *expired,
                                  uint64_t *reports, sw_error *error)
{
    sw_blob_directory *blobs = catalog->shared.blobs;
    sw_partition *oldest = NULL;
    int64_t oldest_ms = 0;
    while (survey_disk(catalog, orphans, &oldest, &oldest_ms) > catalog->shared.options.disk_bytes_max) {
        if (sw_orphans_remove_oldest(orphans, catalog, INT64_MAX, "--max-disk"))
            continue;
        int64_t report_ns = sw_blob_directory_oldest_report_ns(blobs);
        if (report_ns != INT64_MAX && report_ns / SW_MILLISECOND <= oldest_ms) {
            SW_TRY(sw_blob_directory_remove_oldest_report(blobs, error));
            ++*reports;
        } else if (oldest) {
            SW_TRY(remove_oldest_chunk(oldest, "--max-disk", error));
            ++*expired;
        } else {
            break;
        }
    }
    return SW_OK;
}

static sw_status enforce_retention(sw_catalog *catalog, sw_orphans *orphans, _Atomic uint64_t *expired,
                                   uint64_t *reports, sw_error *error)
{
    int64_t kept_since_ns = sw_clock_now() - catalog->shared.options.retention_ns;
    while (sw_orphans_remove_oldest(orphans, catalog, kept_since_ns, "--retention")) {
    }
    sw_partition *partition = NULL;
    for (size_t i = 0; (partition = sw_catalog_at(catalog, i)); i++) {
        for (; is_past_retention(partition, kept_since_ns / SW_MILLISECOND); ++*expired)
            SW_TRY(remove_oldest_chunk(partition, "--retention", error));
    }
    for (; sw_blob_directory_oldest_report_ns(catalog->shared.blobs) < kept_since_ns; ++*reports)
        SW_TRY(sw_blob_directory_remove_oldest_report(catalog->shared.blobs, error));
    return SW_OK;
}

sw_status sw_expire_chunks(sw_catalog *catalog, sw_orphans *orphans, _Atomic uint64_t *expired, sw_error *error)
{
    const sw_store_options *options = &catalog->shared.options;
    uint64_t past_retention = 0;
    uint64_t past_cap = 0;
    sw_status status =
        options->retention_ns ? enforce_retention(catalog, orphans, expired, &past_retention, error) : SW_OK;
    if (status == SW_OK && options->disk_bytes_max)
        status = enforce_disk_cap(catalog, orphans, expired, &past_cap, error);
    if (past_retention || past_cap)
        sw_log(SW_LOG_INFO,
               "removed %" PRIu64 " crash reports' files under --retention and %" PRIu64 " under --max-disk",
               past_retention, past_cap);
    return status;
}
