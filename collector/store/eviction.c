#include "store/eviction.h"

#include <inttypes.h>

#include "base/log.h"
#include "store/blobs/packs.h"
#include "store/disk_space.h"
#include "store/ledger.h"

/* With the partition's lock. */
static size_t position_of(const sw_victim *victim)
{
    size_t position = 0;
    while (victim->partition->chunks.items[position] != victim->chunk)
        position++;
    return position;
}

static sw_status read_uploads(sw_source *source, const sw_victim *victim, sw_segment *segment, sw_removed_spans *spans,
                              sw_identity_list *crashes, sw_error *error)
{
    const sw_directory *directory = NULL;
    SW_TRY(sw_segment_directory(segment, &directory, error));
    for (size_t index = 0; index < directory->block_count; index++) {
        const sw_block *block = NULL;
        SW_TRY(sw_segment_open_block(segment, index, &block, error));
        for (const sw_upload *upload = block->uploads; upload < block->uploads + block->count; upload++) {
            if (sw_segment_is_deleted(segment, upload->number))
                continue;
            /* A snapshot of a level would have counted for as long as it held. */
            int64_t hold_ns = sw_level_runs_hold(directory->level_runs, directory->level_run_count, upload);
            int64_t last_ns = SW_MAX(sw_upload_last_ns(upload), upload->start_ns + hold_ns - 1);
            sw_removed_spans_add(spans, (sw_removed_span){sw_upload_first_ns(upload), last_ns});
            char id[SW_IDENTITY_TEXT_SIZE];
            sw_blob_key reports = {victim->partition->tenant, SW_BLOBS_REPORTS, id};
            if (victim->with_reports && upload->tables & SW_BIT(SW_TABLE_CRASHES)) {
                sw_identity_format(upload->identity, id);
                SW_TRY(sw_blobs_remove_all(source->blobs, reports, error));
                if (!SW_VEC_PUSH(crashes, upload->identity))
                    return SW_FAIL_MEMORY(error);
            }
        }
    }
    return SW_OK;
}

static sw_status prepare(sw_source *source, const sw_victim *victim, sw_error *error)
{
    sw_partition *partition = victim->partition;
    sw_partition_lock(partition);
    bool outdated =
        partition->ledger_outdated && victim->chunk->footer.facts.last_number > partition->saved_sealed_number;
    sw_snapshot *snapshot = sw_partition_snapshot(partition, position_of(victim), 1, 0, &(sw_damage_list){0});
    sw_partition_unlock(partition);

    sw_removed_spans spans = {0};
    sw_identity_list crashes = {0};
    /* Its bounds do for a chunk that cannot be read. Reports that are left then go by their own age. */
    const sw_summary *summary = &victim->chunk->footer.facts.summary;
    if ((!snapshot || read_uploads(source, victim, snapshot->segments[0], &spans, &crashes, error) != SW_OK) &&
        summary->upload_count > 0)
        sw_removed_spans_add(&spans, (sw_removed_span){summary->first_ns, summary->last_ns});
    sw_snapshot_release(snapshot);
    (void)sw_packs_remove(sw_blobs_packs(source->blobs), partition->tenant, crashes.items, crashes.count, error);
    SW_VEC_FREE(&crashes);
    /* Without the chunk, only the ledger says that the journal's records of its uploads are not to be replayed. */
    if (outdated)
        SW_TRY(sw_ledger_save(partition, error));
    return sw_removals_note(&source->catalog.removals, partition->tenant, partition->service, &spans)
               ? SW_OK
               : SW_FAIL_MEMORY(error);
}

static void remove_chunk(const sw_victim *victim, const char *reason)
{
    sw_partition *partition = victim->partition;
    sw_partition_lock(partition);
    atomic_fetch_add(&victim->chunk->users, 1);
    sw_partition_replace_chunks(partition, position_of(victim), 1, NULL);
    sw_partition_unlock(partition);

    const sw_chunk_facts *facts = &victim->chunk->footer.facts;
    bool unsent = sw_partition_owes_aggregates(partition, facts->last_number);
    sw_log(unsent ? SW_LOG_ERROR : SW_LOG_INFO, "removed %" PRId64 " uploads of %.*s under %s%s",
           facts->summary.upload_count, SW_QUOTE(partition->service), reason,
           unsent ? ", BEFORE Kafka was sent all their aggregates" : "");
    sw_chunk_release(victim->chunk);
}

sw_status sw_evict_chunks(sw_source *source, sw_victim_list *victims, const char *reason, _Atomic uint64_t *evicted,
                          sw_error *error)
{
    sw_removals *removals = &source->catalog.removals;
    const sw_store_options *options = &source->catalog.shared.options;
    sw_status status = SW_OK;
    size_t ready = 0;
    for (size_t i = 0; i < victims->count; i++) {
        sw_error cause;
        sw_status outcome = prepare(source, &victims->items[i], &cause);
        if (outcome == SW_OK)
            victims->items[ready++] = victims->items[i];
        else
            status = SW_FAIL(error, outcome, "removing data under %s: %s", reason, cause.detail);
    }
    /* On a full disk the record may fit only once a chunk has gone, so each is followed by another try. */
    sw_error cause;
    sw_status saved = sw_removals_save(removals, options->files, options->directory, &cause);
    for (size_t i = 0; i < ready && (saved == SW_OK || sw_disk_is_full(&source->catalog.shared)); i++, ++*evicted) {
        remove_chunk(&victims->items[i], reason);
        saved = sw_removals_save(removals, options->files, options->directory, &cause);
    }
    SW_VEC_FREE(victims);
    return saved == SW_OK ? status : SW_FAIL(error, saved, "%s", cause.detail);
}
