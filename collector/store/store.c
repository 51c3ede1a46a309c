#include "store/store.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "store/apply.h"
#include "store/compaction.h"
#include "store/data_directory.h"
#include "store/ledger.h"
#include "store/recovery.h"
#include "store/retention.h"
#include "store/sealing.h"
#include "store/store_state.h"
#include "store/waiter.h"

sw_store_options sw_store_options_default(const char *directory, size_t memory_bytes)
{
    return (sw_store_options){.directory = directory,
                              .files = &sw_real_files,
                              .head_bytes_max = SW_MIN(memory_bytes / 16, (size_t)16 << 20),
                              .head_age_max_ns = 15 * SW_MINUTE,
                              .cache_bytes_max = memory_bytes / 16,
                              .retry_window_ns = SW_HOUR,
                              .background = true};
}

static void end_probe(sw_journal_entry *entry, sw_status status, const sw_error *error)
{
    (void)status;
    (void)error;
    ((sw_store *)((char *)entry - offsetof(sw_store, probe)))->probing = false;
}

/* A collector that says it is not ready gets no uploads, so it must find out by itself that its disk is back. */
static void probe_journal(sw_store *store)
{
    sw_journal *journal = store->catalog.shared.journal;
    if (!journal->stats(journal).writable && !atomic_exchange(&store->probing, true) &&
        journal->append(journal, &store->probe, &(sw_error){0}) != SW_OK)
        store->probing = false;
}

static sw_status seal_round(void *context, bool everything, sw_error *error)
{
    sw_store *store = context;
    probe_journal(store);
    if (sw_memory_limit() && sw_memory_in_use() > sw_memory_limit() / 2)
        sw_cache_empty(&store->catalog.shared.cache);
    everything |= atomic_exchange(&store->room_wanted, false);
    uint64_t before = store->seals;
    sw_status status = sw_seal_heads(&store->catalog, everything, &store->seals, error);
    if (store->seals != before) {
        sw_memory_trim();
        sw_chore_wake(&store->sealing);
        sw_chore_wake(&store->compaction);
    }
    return status;
}

static sw_status compact_round(void *context, bool everything, sw_error *error)
{
    sw_store *store = context;
    /* First, since a full disk is what would make merging fail. */
    sw_orphans_survey(&store->orphans, &store->catalog, everything);
    SW_TRY(sw_expire_chunks(&store->catalog, &store->orphans, &store->expired_chunks, error));
    uint64_t before = store->merges;
    sw_compaction how = {.eager = everything, .stopping = &store->compaction.stopping, .merges = &store->merges};
    sw_status status = sw_compact_chunks(&store->catalog, &how, error);
    if (store->merges != before) {
        sw_memory_trim();
        sw_chore_wake(&store->compaction);
    }
    return status;
}

static void destroy(sw_store *store)
{
    const sw_files *files = store->catalog.shared.options.files;
    sw_orphans_free(&store->orphans);
    sw_catalog_free(&store->catalog);
    files->close(files, store->lock_file);
    sw_free(store);
}

static sw_status start(sw_store *store, sw_error *error)
{
    sw_journal_replay replay = {0};
    bool could_use_reserve = sw_memory_use_reserve(true);
    sw_memory_allow_overdraft(true); /* the journal may come from a run with a higher limit */
    sw_status status = sw_catalog_recover(&store->catalog, false, &replay, error);
    sw_memory_allow_overdraft(false);
    sw_memory_use_reserve(could_use_reserve);
    sw_memory_trim();
    SW_TRY(status);
    if (replay.records > 0 || replay.torn_bytes > 0)
        sw_log(SW_LOG_INFO, "replayed %" PRIu64 " journal records, and left out a torn tail of %" PRIu64 " bytes",
               replay.records, replay.torn_bytes);
    if (sw_memory_limit() && sw_memory_in_use() > sw_memory_request_limit())
        SW_TRY(sw_store_seal(store, error));
    if (!store->catalog.shared.options.background)
        return SW_OK;
    SW_TRY(sw_chore_start(&store->compaction, error));
    return sw_chore_start(&store->sealing, error);
}

sw_status sw_store_open(const sw_store_options *options, sw_store **opened, sw_error *error)
{
    int lock_file = -1;
    SW_TRY(sw_data_directory_claim(options->files, options->directory, false, &lock_file, error));
    sw_store *store = sw_alloc(1, sizeof *store);
    if (!store) {
        options->files->close(options->files, lock_file);
        return SW_FAIL_MEMORY(error);
    }
    *store = (sw_store){
        .lock_file = lock_file,
        .sealing = {.round = seal_round, .context = store, .pause_after_failure_ns = SW_SECOND, SW_CHORE_INITIALIZER},
        .compaction = {.round = compact_round,
                       .context = store,
                       .pause_after_failure_ns = 10 * SW_SECOND,
                       SW_CHORE_INITIALIZER},
        .probe = {.done = end_probe}};
    sw_catalog_init(&store->catalog, options);
    sw_status status = start(store, error);
    if (status == SW_OK) {
        *opened = store;
        return SW_OK;
    }
    sw_chore_stop(&store->compaction);
    sw_journal *journal = store->catalog.shared.journal;
    if (journal)
        journal->close(journal, false, &(sw_error){0});
    destroy(store);
    return status;
}

sw_status sw_store_close(sw_store *store, sw_error *error)
{
    if (store->remote) {
        sw_catalog_free(&store->catalog);
        sw_free(store);
        return SW_OK;
    }
    sw_journal *journal = store->catalog.shared.journal;
    sw_chore_stop(&store->compaction);
    sw_chore_stop(&store->sealing);
    journal->stop(journal);
    sw_status sealed = sw_store_seal(store, error);
    sw_status closed = journal->close(journal, sealed == SW_OK, error);
    destroy(store);
    return sealed != SW_OK ? sealed : closed;
}

sw_blobs *sw_store_blobs(sw_store *store)
{
    const sw_shared *shared = &store->catalog.shared;
    if (store->remote)
        return store->remote->blobs;
    return shared->options.shard.blobs ? shared->options.shard.blobs : sw_blob_directory_blobs(shared->blobs);
}

static bool holds_data(const sw_partition *partition)
{
    return partition->head_bytes || partition->chunk_count;
}

/* Uploads that race may together pass the limit by a few. */
sw_status sw_store_admits(sw_store *store, sw_slice tenant, sw_slice service, sw_error *error)
{
    sw_catalog *catalog = &store->catalog;
    size_t limit = catalog->shared.options.tenant_services_max;
    if (limit == 0 || store->remote || sw_catalog_find(catalog, tenant, service))
        return SW_OK;
    size_t services = 0;
    const sw_partition *partition = NULL;
    for (size_t i = 0; (partition = sw_catalog_at(catalog, i)); i++)
        services += holds_data(partition) && sw_slice_equal(partition->tenant, tenant);
    if (services < limit)
        return SW_OK;
    return SW_FAIL(error, SW_ERR_LIMIT, "the tenant has data of %zu services, which is the limit (--tenant-services)",
                   limit);
}

static sw_status find_partition(sw_store *store, const sw_recording *recording, sw_partition **found, sw_error *error)
{
    if ((*found = sw_catalog_find(&store->catalog, recording->tenant, recording->service)))
        return SW_OK;
    SW_TRY(sw_store_admits(store, recording->tenant, recording->service, error));
    *found = sw_catalog_find_or_add(&store->catalog, recording->tenant, recording->service);
    return *found ? SW_OK : SW_FAIL_MEMORY(error);
}

void sw_store_apply(sw_store *store, sw_recording *recording, bool more_coming, sw_upload_done *done, void *context)
{
    if (store->remote && !recording->holds_nothing) {
        store->remote->apply(store->remote, recording, done, context);
        return;
    }
    sw_upload_outcome outcome = {0};
    sw_partition *partition = NULL;
    if (!recording->holds_nothing)
        outcome.status = find_partition(store, recording, &partition, &outcome.error);
    if (!partition)
        done(context, &outcome);
    else if (sw_partition_apply(partition, recording, more_coming, done, context))
        sw_chore_wake(&store->sealing);
}

sw_upload_outcome sw_store_apply_and_wait(sw_store *store, sw_recording *recording)
{
    sw_waiter waiter;
    sw_waiter_init(&waiter);
    sw_store_apply(store, recording, false, sw_waiter_wake, &waiter);
    return sw_waiter_wait(&waiter);
}

bool sw_store_is_behind(const sw_store *store)
{
    return sw_sealing_is_behind(&store->catalog);
}

void sw_store_make_room(sw_store *store)
{
    sw_cache_empty(&store->catalog.shared.cache);
    if (store->remote || store->catalog.shared.head_bytes <= sw_memory_limit() / 64)
        return;
    store->room_wanted = true;
    sw_chore_wake(&store->sealing);
}

bool sw_store_knows_repeats(const sw_store *store)
{
    return !store->remote;
}

int64_t sw_store_complete_until(const sw_store *store)
{
    return store->remote ? store->complete_until_ns : SW_ABSENT;
}

int64_t sw_store_number_base(const sw_store *store)
{
    return store->catalog.shared.options.shard.number_base;
}

static sw_status check_readable(const sw_store *store, sw_error *error)
{
    if (store->remote && !store->remote->chunks)
        return SW_FAIL(error, SW_ERR_NOT_FOUND, "this is a gateway, which only takes uploads; ask a querier");
    if (store->remote && store->complete_until_ns == SW_ABSENT)
        return SW_FAIL(error, SW_ERR_BUSY, "the querier has not yet read every shard's manifest");
    return SW_OK;
}

sw_status sw_store_check_ready(sw_store *store, sw_error *error)
{
    if (store->remote)
        return store->remote->chunks ? check_readable(store, error) : SW_OK;
    sw_journal *journal = store->catalog.shared.journal;
    return journal->stats(journal).writable ? SW_OK : SW_FAIL(error, SW_ERR_IO, "the last write to the journal failed");
}

static int by_names(const void *a, const void *b)
{
    const sw_partition_info *left = a;
    const sw_partition_info *right = b;
    int order = sw_slice_compare(left->tenant, right->tenant);
    return order ? order : sw_slice_compare(left->service, right->service);
}

sw_status sw_store_list(sw_store *store, sw_slice tenant, sw_partition_list *list, sw_error *error)
{
    SW_TRY(check_readable(store, error));
    const sw_partition *partition = NULL;
    for (size_t i = 0; (partition = sw_catalog_at(&store->catalog, i)); i++) {
        sw_partition_info info = {partition->tenant, partition->service, partition->durable_number};
        if ((tenant.size == 0 || sw_slice_equal(tenant, partition->tenant)) && !SW_VEC_PUSH(list, info))
            return SW_FAIL_MEMORY(error);
    }
    SW_VEC_SORT(list, by_names);
    return SW_OK;
}

sw_status sw_store_snapshot(sw_store *store, sw_slice tenant, sw_slice service, sw_snapshot **snapshot, sw_error *error)
{
    SW_TRY(check_readable(store, error));
    sw_partition *partition = sw_catalog_find(&store->catalog, tenant, service);
    *snapshot = partition ? sw_catalog_snapshot(&store->catalog, partition)
                          : sw_partition_snapshot(&(sw_partition){.tenant = tenant}, 0, 0, 0, &store->catalog.damaged);
    return *snapshot ? SW_OK : SW_FAIL_MEMORY(error);
}

sw_status sw_store_delete(sw_store *store, sw_slice tenant, sw_slice service, const sw_upload *uploads, size_t count,
                          sw_error *error)
{
    sw_partition *partition = sw_catalog_find(&store->catalog, tenant, service);
    if (!partition || count == 0)
        return SW_OK;
    if (store->remote)
        return store->remote->delete_uploads(store->remote, tenant, service, uploads, count, error);
    SW_TRY(sw_ledger_delete(partition, uploads, count, error));
    sw_chore_wake(&store->compaction);
    return SW_OK;
}

void sw_store_forwarded(sw_store *store, sw_slice tenant, sw_slice service, int64_t number)
{
    sw_partition *partition = sw_catalog_find(&store->catalog, tenant, service);
    if (partition)
        partition->forwarded_number = number;
}

sw_status sw_store_seal(sw_store *store, sw_error *error)
{
    return sw_chore_run(&store->sealing, true, error);
}

sw_status sw_store_compact(sw_store *store, sw_error *error)
{
    return sw_chore_run(&store->compaction, true, error);
}

sw_status sw_store_maintain(sw_store *store, sw_error *error)
{
    SW_TRY(sw_chore_run(&store->sealing, false, error));
    return sw_chore_run(&store->compaction, false, error);
}

sw_store_stats sw_store_get_stats(sw_store *store)
{
    sw_shared *shared = &store->catalog.shared;
    sw_journal_stats journal =
        store->remote ? (sw_journal_stats){.writable = true} : shared->journal->stats(shared->journal);
    /* In this order, since sealing wakes compaction before it ends. */
    bool due = sw_chore_is_due(&store->sealing) || sw_chore_is_due(&store->compaction);
    sw_store_stats stats = {.head_bytes = shared->head_bytes,
                            .journal_bytes = journal.bytes,
                            .blob_bytes = store->remote ? 0 : sw_blob_directory_bytes(shared->blobs),
                            .cache_bytes = sw_cache_bytes(&shared->cache),
                            .damaged = sw_damage_count(&store->catalog.damaged),
                            .journal_syncs = journal.syncs,
                            .seals = store->seals,
                            .compactions = store->merges,
                            .expired_chunks = store->expired_chunks,
                            .maintenance_failures = store->sealing.failures + store->compaction.failures,
                            .maintenance_due = due,
                            .writable = journal.writable};
    for (const sw_partition *partition; (partition = sw_catalog_at(&store->catalog, stats.partitions));) {
        stats.partitions++;
        stats.chunks += partition->chunk_count;
        stats.chunk_bytes += partition->chunk_bytes;
        stats.damaged += store->remote ? 0 : sw_damage_count(&partition->damaged);
    }
    return stats;
}
