#include "store/compaction.h"

#include <stdlib.h>

#include "base/log.h"
#include "store/disk_space.h"
#include "store/ledger.h"
#include "store/sealing.h"

/* Newer chunks take in an older one that is at most this many times their size. A query pays for each chunk's symbols,
 * and rewriting a row is cheap, so this leans towards few chunks. */
#define GROWTH 4
/* A service with nothing unsealed is quiet, and its chunks merge whatever their sizes if that takes only a second or
 * so. */
#define QUIET_ROWS_MAX ((int64_t)1 << 24)

/* A shard seals every few seconds, and would otherwise rewrite a service's symbols each time. */
#define SHARD_MERGED_MIN 6
#define SHARD_QUIET_AFTER (5 * SW_MINUTE)

#define UPGRADE_RETRY_NS (10 * SW_MINUTE)

#define ROWS_MAX ((int64_t)1 << 28)
#define UPLOADS_MAX ((int64_t)1 << 19)
#define SYMBOL_BYTES_MAX ((int64_t)64 << 20)

typedef struct {
    size_t first;
    size_t count;
    bool is_upgrade; /* one chunk, whose only fault is its version */
} run;

/* Chunks merge only within one period of arrival, which is how late retention can be. */
static int64_t period_of(const sw_partition *partition, int64_t arrival_ms)
{
    int64_t retention_ns = sw_partition_retention(partition);
    int64_t period_ns = retention_ns ? SW_MIN(retention_ns / 24, SW_DAY) : SW_DAY;
    return arrival_ms / SW_MAX(period_ns / SW_MILLISECOND, 1);
}

typedef struct {
    uint64_t size;
    int64_t rows;
    int64_t uploads;
    int64_t symbol_bytes;
} weight;

static weight with_chunk(weight sum, const sw_chunk *chunk)
{
    const sw_chunk_facts *facts = &chunk->footer.facts;
    return (weight){sum.size + chunk->size, sum.rows + facts->row_count, sum.uploads + facts->summary.upload_count,
                    sum.symbol_bytes + facts->symbol_bytes};
}

static bool fits_one_chunk(const sw_store_options *options, weight sum)
{
    return sum.rows <= ROWS_MAX && sum.uploads <= UPLOADS_MAX &&
           sum.symbol_bytes <= SW_MIN((int64_t)sw_share_bytes(SW_SHARE_CHUNK_SYMBOLS), SYMBOL_BYTES_MAX) &&
           (options->disk_bytes_max == 0 || sum.size <= options->disk_bytes_max / 16);
}

/* The chunks worth merging that end with the one at `last`. With the partition's lock. */
static run run_ending_at(const sw_partition *partition, size_t last, bool eager)
{
    const sw_store_options *options = &partition->shared->options;
    sw_chunk *const *chunks = partition->chunks.items;
    int64_t period = period_of(partition, chunks[last]->footer.facts.last_arrival_ms);
    bool takes_any = eager || period < period_of(partition, sw_clock_trusted() / SW_MILLISECOND);
    bool is_shard = options->shard.clock_ns;
    bool is_quiet =
        !partition->oldest_head && (!is_shard || llabs(sw_clock_latest() - chunks[last]->footer.facts.last_arrival_ms *
                                                                               SW_MILLISECOND) > SHARD_QUIET_AFTER);
    weight sum = with_chunk((weight){0}, chunks[last]);
    size_t first = last;
    for (; first > 0; first--) {
        const sw_chunk *older = chunks[first - 1];
        bool worthwhile = takes_any || older->size <= GROWTH * sum.size ||
                          (is_quiet && with_chunk(sum, older).rows <= QUIET_ROWS_MAX);
        /* A gap in the numbers may be a chunk that is unreadable today, and that a merged one would supersede. */
        if (older->unmergeable || older->footer.facts.last_number + 1 != chunks[first]->footer.facts.first_number ||
            period_of(partition, older->footer.facts.last_arrival_ms) != period || !worthwhile ||
            !fits_one_chunk(options, with_chunk(sum, older)))
            break;
        sum = with_chunk(sum, older);
    }
    if (is_shard && !takes_any && !is_quiet && last - first + 1 < SHARD_MERGED_MIN)
        first = last;
    return (run){.first = first, .count = last - first + 1};
}

static run find_run(const sw_partition *partition, bool eager)
{
    for (size_t last = partition->chunks.count; last-- > 0;) {
        const sw_chunk_facts *facts = &partition->chunks.items[last]->footer.facts;
        if (partition->chunks.items[last]->unmergeable)
            continue;
        run found = run_ending_at(partition, last, eager);
        if (found.count > 1 || (sw_number_set_overlaps(&partition->deleted, facts->first_number, facts->last_number) &&
                                !sw_partition_owes_aggregates(partition, facts->last_number)))
            return found;
        /* A chunk of an earlier version is written again for its rollups. */
        const sw_chunk *chunk = partition->chunks.items[last];
        if (chunk->footer.version < SW_CHUNK_VERSION && sw_clock_monotonic() >= chunk->upgrade_after_ns)
            return (run){.first = last, .count = 1, .is_upgrade = true};
    }
    return (run){0};
}

static bool is_stopping(void *context)
{
    return *((const sw_compaction *)context)->stopping;
}

static sw_status merge(sw_partition *partition, const sw_compaction *how, run merged, const sw_snapshot *snapshot,
                       sw_chunk_facts facts, sw_error *error)
{
    sw_chunk_sources sources = {.segments = snapshot->segments,
                                .segment_count = snapshot->segment_count,
                                .drop_deleted = !sw_partition_owes_aggregates(partition, facts.last_number),
                                .cancelled = is_stopping,
                                .context = (void *)how};
    sw_chunk *chunk = NULL;
    sw_status status = sw_partition_write_chunk(partition, &sources, facts, &chunk, error);
    bool source_damaged = status == SW_ERR_CORRUPT && sources.current < sources.segment_count;
    sw_partition_lock(partition);
    if (status == SW_OK)
        sw_partition_replace_chunks(partition, merged.first, merged.count, chunk);
    if (source_damaged)
        partition->chunks.items[merged.first + sources.current]->unmergeable = true;
    sw_partition_unlock(partition);

    if (source_damaged) {
        sw_log(SW_LOG_ERROR, "stored data is damaged: %s: %s", sw_segment_name(sources.segments[sources.current]),
               error->detail);
        return SW_OK;
    }
    SW_TRY(status);
    ++*how->merges;
    sw_number_range span = {facts.first_number, facts.last_number};
    return sources.drop_deleted ? sw_ledger_forget_purged(partition, sw_snapshot_deleted(snapshot), span, error)
                                : SW_OK;
}

/* The chunk can be read as it is, so a failure only puts this off. Its rollups may make the copy larger. */
static void upgrade(sw_partition *partition, const sw_compaction *how, run found, const sw_snapshot *snapshot,
                    sw_chunk_facts facts)
{
    static sw_log_limit limit;
    sw_partition_lock(partition);
    sw_chunk *chunk = partition->chunks.items[found.first];
    chunk->upgrade_after_ns = sw_clock_monotonic() + UPGRADE_RETRY_NS;
    sw_partition_unlock(partition);
    sw_error cause;
    if (snapshot && sw_disk_has_room(partition->shared, 2 * chunk->size) &&
        merge(partition, how, found, snapshot, facts, &cause) != SW_OK && !*how->stopping)
        sw_log_limited(&limit, SW_LOG_WARN, "a chunk of %.*s stays in its earlier format for now: %s",
                       SW_QUOTE(partition->service), cause.detail);
}

static sw_status compact_partition(sw_partition *partition, const sw_compaction *how, sw_error *error)
{
    for (sw_status status = SW_OK;;) {
        sw_partition_lock(partition);
        run found = find_run(partition, how->eager);
        if (found.count == 0) {
            sw_partition_unlock(partition);
            return SW_OK;
        }
        sw_chunk *const *chunks = partition->chunks.items + found.first;
        sw_chunk_facts facts = {.first_number = chunks[0]->footer.facts.first_number,
                                .last_number = chunks[found.count - 1]->footer.facts.last_number,
                                .generation = partition->next_generation++};
        for (size_t i = 0; i < found.count; i++)
            facts.last_arrival_ms = SW_MAX(facts.last_arrival_ms, chunks[i]->footer.facts.last_arrival_ms);
        sw_snapshot *snapshot = sw_partition_snapshot(partition, found.first, found.count, 0, &(sw_damage_list){0});
        sw_partition_unlock(partition);

        if (found.is_upgrade)
            upgrade(partition, how, found, snapshot, facts);
        else
            status = snapshot ? merge(partition, how, found, snapshot, facts, error) : SW_FAIL_MEMORY(error);
        sw_snapshot_release(snapshot); /* which removes the old chunks, unless a query still reads them */
        /* In the background, one merge a round, so that a busy service cannot keep the others waiting. */
        if (status != SW_OK || !how->eager)
            return status;
    }
}

sw_status sw_compact_chunks(sw_catalog *catalog, const sw_compaction *how, sw_error *error)
{
    sw_status status = SW_OK;
    sw_partition *partition = NULL;
    for (size_t i = 0; !*how->stopping && (partition = sw_catalog_at(catalog, i)); i++) {
        sw_error cause;
        sw_status outcome = compact_partition(partition, how, &cause);
        if (outcome != SW_OK)
            status = SW_FAIL(error, outcome, "compacting %.*s: %s", SW_QUOTE(partition->service), cause.detail);
    }
    return status;
}
