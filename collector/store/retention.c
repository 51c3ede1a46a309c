#include "store/retention.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/trusted_clock.h"
#include "store/eviction.h"

#define REASON "--retention"

/* One that arrived under a clock that was ahead is at least as old as any chunk after it, and as the time for which
 * this process has known it. `next_ms` is the arrival of the next chunk that is not in the future. */
static int64_t age_of_future_chunk(sw_chunk *chunk, int64_t next_ms, int64_t now_ms)
{
    int64_t monotonic_ns = sw_clock_monotonic();
    if (!chunk->future_since_ns)
        chunk->future_since_ns = monotonic_ns;
    return SW_MAX(now_ms - next_ms, (monotonic_ns - chunk->future_since_ns) / SW_MILLISECOND);
}

/* Each chunk is judged alone, so that none holds up those after it. */
static bool find_expired(sw_partition *partition, sw_victim_list *victims)
{
    int64_t retention_ns = sw_partition_retention(partition);
    if (retention_ns == 0)
        return true;
    bool outlived_by_reports = retention_ns != sw_retention_longest(&partition->shared->options, partition->tenant);
    bool fits = true;
    sw_partition_lock(partition);
    int64_t now_ms = sw_shared_now(partition->shared) / SW_MILLISECOND;
    int64_t latest_ms = sw_clock_latest() / SW_MILLISECOND;
    int64_t next_ms = now_ms;
    size_t first = victims->count;
    for (size_t at = partition->chunks.count; fits && at-- > 0;) {
        sw_chunk *chunk = partition->chunks.items[at];
        const sw_chunk_facts *facts = &chunk->footer.facts;
        bool is_future = facts->last_arrival_ms > latest_ms;
        next_ms = is_future ? next_ms : facts->last_arrival_ms;
        int64_t age_ms = is_future ? age_of_future_chunk(chunk, next_ms, now_ms) : now_ms - next_ms;
        if (age_ms > retention_ns / SW_MILLISECOND && !sw_partition_owes_aggregates(partition, facts->last_number))
            fits = SW_VEC_PUSH(victims, (sw_victim){partition, chunk, outlived_by_reports || is_future});
    }
    sw_partition_unlock(partition);
    /* Oldest first. */
    for (size_t last = victims->count; first + 1 < last; first++) {
        sw_victim newer = victims->items[first];
        victims->items[first] = victims->items[--last];
        victims->items[last] = newer;
    }
    return fits;
}

static sw_status expire_reports(sw_shared *shared, sw_error *error)
{
    sw_blob_holder_list holders = {0};
    sw_status status = sw_blob_directory_list_holders(shared->blobs, &holders) ? SW_OK : SW_FAIL_MEMORY(error);
    int64_t now_ns = sw_shared_now(shared);
    uint64_t removed = 0;
    for (size_t i = 0; status == SW_OK && i < holders.count; i++) {
        sw_blob_holder *holder = &holders.items[i];
        int64_t retention_ns = sw_retention_longest(&shared->options, holder->tenant);
        for (; status == SW_OK && retention_ns && holder->oldest_report_ns < now_ns - retention_ns; removed++)
            status = sw_blob_directory_remove_oldest_report(shared->blobs, holder, error);
    }
    SW_VEC_FREE(&holders);
    if (removed)
        sw_log(SW_LOG_INFO, "removed %" PRIu64 " crash reports' files under " REASON, removed);
    return status;
}

/* They are looked at again in the next round, so a failure can wait. */
static void expire_pieces(sw_shared *shared)
{
    sw_blobs *blobs = sw_blob_directory_blobs(shared->blobs);
    sw_error ignored;
    sw_key_set tenants = {0};
    sw_blob_list pieces = {0};
    (void)sw_blobs_list_tenants(blobs, SW_BLOBS_PIECES, &tenants, &ignored);
    for (size_t i = 0; i < tenants.keys.count; i++) {
        sw_slice tenant = tenants.keys.items[i];
        pieces.count = 0;
        (void)sw_blobs_list(blobs, tenant, SW_BLOBS_PIECES, "", &pieces, &ignored);
        for (size_t at = 0; at < pieces.count; at++) {
            if (pieces.items[at].arrival_ns < sw_shared_now(shared) - SW_HOUR)
                (void)sw_blobs_remove(blobs, (sw_blob_key){tenant, SW_BLOBS_PIECES, pieces.items[at].name}, &ignored);
        }
    }
    SW_VEC_FREE(&pieces);
    sw_key_set_free(&tenants);
}

sw_status sw_enforce_retention(sw_source *source, sw_orphans *orphans, _Atomic uint64_t *expired, sw_error *error)
{
    sw_catalog *catalog = &source->catalog;
    int64_t longest_ns = sw_retention_longest(&catalog->shared.options, sw_text(""));
    while (longest_ns &&
           sw_orphans_remove_oldest(orphans, catalog, sw_shared_now(&catalog->shared) - longest_ns, REASON)) {
    }
    expire_pieces(&catalog->shared);
    SW_TRY(expire_reports(&catalog->shared, error));
    sw_victim_list victims = {0};
    sw_partition *partition = NULL;
    /* What the list has no memory for is found again in the next round. */
    for (size_t i = 0; (partition = sw_catalog_at(catalog, i)) && find_expired(partition, &victims); i++) {
    }
    return sw_evict_chunks(source, &victims, REASON, expired, error);
}
