#include "store/store.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/periodic_job.h"
#include "store/admission.h"
#include "store/apply.h"
#include "store/clock_record.h"
#include "store/compaction.h"
#include "store/data_directory.h"
#include "store/departure.h"
#include "store/disk_cap.h"
#include "store/disk_space.h"
#include "store/ledger.h"
#include "store/orphans.h"
#include "store/recovery.h"
#include "store/retention.h"
#include "store/sealing.h"

#define CLOCK_SAVE_INTERVAL SW_MINUTE
#define HEAD_SHARE_MIN ((uint64_t)1 << 20)

struct sw_store {
    sw_sink sink; /* first, so that its calls find the store */
    sw_source source;
    int lock_file;
    /* Two periodic jobs, so that a long merge never keeps a full head waiting. */
    sw_periodic_job sealing;
    sw_periodic_job compaction;
    atomic_bool room_wanted;   /* the next round seals every head */
    sw_orphans orphans;        /* compaction's own */
    sw_disk_cap cap;           /* the same */
    int64_t clock_save_due_ns; /* the same */
    _Atomic uint64_t seals;
    _Atomic uint64_t merges;
    _Atomic uint64_t expired_chunks;
    sw_journal_entry probe;
    atomic_bool probing;
};

sw_store_options sw_store_options_default(const char *directory, size_t memory_bytes)
{
    return (sw_store_options){.directory = directory,
                              .files = &sw_real_files,
                              .head_bytes_max = SW_MIN(sw_share_of(SW_SHARE_ONE_HEAD, memory_bytes), (size_t)16 << 20),
                              .head_age_max_ns = 15 * SW_MINUTE,
                              .cache_bytes_max = sw_share_of(SW_SHARE_CHUNK_CACHE, memory_bytes),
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
    sw_journal *journal = store->source.catalog.shared.journal;
    if (!journal->stats(journal).writable && !atomic_exchange(&store->probing, true) &&
        journal->append(journal, &store->probe, &(sw_error){0}) != SW_OK)
        store->probing = false;
}

static sw_status seal_round(void *context, bool everything, sw_error *error)
{
    sw_store *store = context;
    probe_journal(store);
    if (sw_memory_in_use() > sw_share_bytes(SW_SHARE_BEFORE_RECLAIM))
        sw_cache_empty(&store->source.catalog.shared.cache);
    everything |= atomic_exchange(&store->room_wanted, false) || sw_disk_is_full(&store->source.catalog.shared);
    uint64_t before = store->seals;
    sw_status status = sw_seal_heads(&store->source.catalog, everything, &store->seals, error);
    store->cap.sealing_fails = status != SW_OK;
    if (store->seals != before) {
        sw_disk_cap_measure(&store->cap, &store->source.catalog);
        sw_memory_trim();
        sw_periodic_job_wake(&store->sealing);
        sw_periodic_job_wake(&store->compaction);
    }
    return status;
}

static sw_status remove_old_data(sw_store *store, sw_error *error)
{
    sw_status aged = sw_enforce_retention(&store->source, &store->orphans, &store->expired_chunks, error);
    sw_status capped = sw_disk_cap_enforce(&store->cap, &store->source, &store->orphans, &store->expired_chunks, error);
    if (store->cap.wants_sealing) {
        store->room_wanted = true;
        sw_periodic_job_wake(&store->sealing);
    }
    if (sw_clock_monotonic() >= store->clock_save_due_ns) {
        store->clock_save_due_ns = sw_clock_monotonic() + CLOCK_SAVE_INTERVAL;
        sw_clock_record_save(&store->source.catalog.shared.options);
    }
    return capped != SW_OK ? capped : aged;
}

static sw_status compact_round(void *context, bool everything, sw_error *error)
{
    sw_store *store = context;
    /* First, since a full disk is what would make merging fail. */
    sw_orphans_survey(&store->orphans, &store->source.catalog, everything);
    SW_TRY(remove_old_data(store, error));
    SW_TRY(sw_departure_free_partitions(&store->source.catalog, &store->orphans, error));
    uint64_t before = store->merges;
    sw_compaction how = {.eager = everything, .stopping = &store->compaction.stopping, .merges = &store->merges};
    sw_status status = sw_compact_chunks(&store->source.catalog, &how, error);
    if (store->merges != before) {
        sw_memory_trim();
        sw_periodic_job_wake(&store->compaction);
    }
    return status;
}

static sw_status admits(sw_sink *sink, sw_recording *const *recordings, size_t count, sw_error *error)
{
    sw_catalog *catalog = &((sw_store *)sink)->source.catalog;
    SW_TRY(sw_disk_check_room(&catalog->shared, error));
    return sw_catalog_admits(catalog, recordings, count, error);
}

/* The caller becomes one of its users. */
static sw_status find_partition(sw_catalog *catalog, sw_recording *recording, sw_partition **found, sw_error *error)
{
    SW_TRY(sw_disk_check_room(&catalog->shared, error));
    SW_CATALOG_WALK(catalog);
    if (!(*found = sw_catalog_find(catalog, recording->tenant, recording->service))) {
        if (!recording->admitted)
            SW_TRY(sw_catalog_admits(catalog, &recording, 1, error));
        if (!(*found = sw_catalog_find_or_add(catalog, recording->tenant, recording->service)))
            return SW_FAIL_MEMORY(error);
    }
    (*found)->users++;
    return SW_OK;
}

static void apply(sw_sink *sink, sw_recording *recording, bool more_coming, sw_upload_done *done, void *context)
{
    sw_store *store = (sw_store *)sink;
    sw_upload_outcome outcome = {0};
    sw_partition *partition = NULL;
    if (!store->source.catalog.shared.options.shard.clock_ns) /* a shard may be catching up */
        recording->arrival_ns = sw_clock_correct_arrival(recording->arrival_ns);
    if (!recording->holds_nothing)
        outcome.status = sw_disk_cap_check(&store->cap, &store->source.catalog.shared, &outcome.error);
    if (!recording->holds_nothing && outcome.status == SW_OK)
        outcome.status = find_partition(&store->source.catalog, recording, &partition, &outcome.error);
    if (!partition) {
        done(context, &outcome);
        return;
    }
    if (sw_partition_apply(partition, recording, more_coming, done, context))
        sw_periodic_job_wake(&store->sealing);
    partition->users--;
}

static bool is_behind(const sw_sink *sink)
{
    return sw_sealing_is_behind(&((const sw_store *)sink)->source.catalog);
}

static sw_status delete_uploads(sw_sink *sink, sw_slice tenant, sw_slice service, const sw_upload *uploads,
                                size_t count, sw_error *error)
{
    sw_store *store = (sw_store *)sink;
    SW_CATALOG_WALK(&store->source.catalog);
    sw_partition *partition = sw_catalog_find(&store->source.catalog, tenant, service);
    if (!partition || count == 0)
        return SW_OK;
    SW_TRY(sw_ledger_delete(partition, uploads, count, error));
    sw_periodic_job_wake(&store->compaction);
    return SW_OK;
}

static void destroy(sw_store *store)
{
    const sw_files *files = store->source.catalog.shared.options.files;
    sw_orphans_free(&store->orphans);
    sw_catalog_free(&store->source.catalog);
    files->close(files, store->lock_file);
    sw_free(store);
}

static sw_status recover(sw_store *store, sw_journal_replay *replay, sw_error *error)
{
    SW_BUDGET_FOR_BLOCK(budget, .class = SW_BUDGET_ESSENTIAL); /* the journal may come from a run with a higher limit */
    return sw_catalog_recover(&store->source.catalog, false, replay, error);
}

static sw_status start(sw_store *store, sw_error *error)
{
    sw_journal_replay replay = {0};
    sw_status status = recover(store, &replay, error);
    sw_memory_trim();
    SW_TRY(status);
    sw_disk_cap_fit(&store->cap, &store->source.catalog, &store->orphans);
    sw_shared *shared = &store->source.catalog.shared;
    uint64_t head_share = shared->options.disk_bytes_max / SW_HEADS_IN_DISK_CAP;
    if (head_share)
        shared->options.head_bytes_max = SW_MIN(shared->options.head_bytes_max, SW_MAX(head_share, HEAD_SHARE_MIN));
    store->source.blobs =
        shared->options.shard.blobs ? shared->options.shard.blobs : sw_blob_directory_blobs(shared->blobs);
    if (replay.records > 0 || replay.torn_bytes > 0)
        sw_log(SW_LOG_INFO, "replayed %" PRIu64 " journal records, and left out a torn tail of %" PRIu64 " bytes",
               replay.records, replay.torn_bytes);
    if (sw_memory_in_use() > sw_share_bytes(SW_SHARE_REQUESTS))
        SW_TRY(sw_store_seal(store, error));
    if (!shared->options.background)
        return SW_OK;
    SW_TRY(sw_periodic_job_start(&store->compaction, error));
    return sw_periodic_job_start(&store->sealing, error);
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
    *store = (sw_store){.sink = {apply, delete_uploads, admits, is_behind, .knows_repeats = true},
                        .source.complete_until_ns = SW_ABSENT,
                        .lock_file = lock_file,
                        .cap.wanted_bytes = options->disk_bytes_max,
                        .sealing = {.round = seal_round,
                                    .name = "sealing",
                                    .budget = SW_BUDGET_MAINTENANCE,
                                    .context = store,
                                    .pause_after_failure_ns = SW_SECOND,
                                    SW_PERIODIC_JOB_INITIALIZER},
                        .compaction = {.round = compact_round,
                                       .name = "compaction",
                                       .is_deferrable = true,
                                       .budget = SW_BUDGET_MAINTENANCE,
                                       .context = store,
                                       .pause_after_failure_ns = 10 * SW_SECOND,
                                       SW_PERIODIC_JOB_INITIALIZER},
                        .probe = {.done = end_probe}};
    sw_catalog_init(&store->source.catalog, options);
    sw_status status = start(store, error);
    if (status == SW_OK) {
        *opened = store;
        return SW_OK;
    }
    sw_periodic_job_stop(&store->compaction);
    sw_journal *journal = store->source.catalog.shared.journal;
    if (journal)
        journal->close(journal, false, &(sw_error){0});
    destroy(store);
    return status;
}

sw_status sw_store_close(sw_store *store, sw_error *error)
{
    sw_journal *journal = store->source.catalog.shared.journal;
    sw_periodic_job_stop(&store->compaction);
    sw_periodic_job_stop(&store->sealing);
    journal->stop(journal);
    sw_status sealed = sw_store_seal(store, error);
    const sw_store_options *options = &store->source.catalog.shared.options;
    sw_clock_record_save(options);
    sw_error cause;
    if (sw_removals_save(&store->source.catalog.removals, options->files, options->directory, &cause) != SW_OK)
        sw_log(SW_LOG_ERROR, "answers will not tell of the latest removals: %s", cause.detail);
    sw_status closed = journal->close(journal, sealed == SW_OK, error);
    destroy(store);
    return sealed != SW_OK ? sealed : closed;
}

sw_status sw_store_check_ready(sw_store *store, sw_error *error)
{
    const sw_shared *shared = &store->source.catalog.shared;
    SW_TRY(sw_disk_check_room(shared, error));
    if (!shared->journal->stats(shared->journal).writable)
        return SW_FAIL(error, SW_ERR_IO, "the last write to the journal failed");
    if (store->cap.sealing_fails && sw_memory_in_use() >= sw_share_bytes(SW_SHARE_REQUESTS))
        return SW_FAIL(error, SW_ERR_MEMORY, "--max-memory is used up by data that cannot be sealed");
    return SW_OK;
}

sw_sink *sw_store_sink(sw_store *store)
{
    return &store->sink;
}

sw_source *sw_store_source(sw_store *store)
{
    return &store->source;
}

void sw_store_make_room(sw_store *store)
{
    if (store->source.catalog.shared.head_bytes <= sw_share_bytes(SW_SHARE_HEADS_WORTH_SEALING))
        return;
    store->room_wanted = true;
    sw_periodic_job_wake(&store->sealing);
}

void sw_store_forwarded(sw_store *store, sw_slice tenant, sw_slice service, int64_t number)
{
    SW_CATALOG_WALK(&store->source.catalog);
    sw_partition *partition = sw_catalog_find(&store->source.catalog, tenant, service);
    if (partition)
        partition->forwarded_number = number;
}

sw_status sw_store_seal(sw_store *store, sw_error *error)
{
    return sw_periodic_job_run(&store->sealing, true, error);
}

sw_status sw_store_compact(sw_store *store, sw_error *error)
{
    return sw_periodic_job_run(&store->compaction, true, error);
}

sw_status sw_store_maintain(sw_store *store, sw_error *error)
{
    /* Compaction may ask for sealing, which in the background follows at once. */
    for (int round = 0; round == 0 || (round == 1 && store->room_wanted); round++) {
        SW_TRY(sw_periodic_job_run(&store->sealing, false, error));
        SW_TRY(sw_periodic_job_run(&store->compaction, false, error));
    }
    return SW_OK;
}

sw_store_stats sw_store_get_stats(sw_store *store)
{
    sw_shared *shared = &store->source.catalog.shared;
    sw_journal_stats journal = shared->journal->stats(shared->journal);
    /* In this order, since sealing wakes compaction before it ends. */
    bool due = sw_periodic_job_is_due(&store->sealing) || sw_periodic_job_is_due(&store->compaction);
    SW_CATALOG_WALK(&store->source.catalog);
    sw_store_stats stats = sw_source_get_stats(&store->source);
    stats.head_bytes = shared->head_bytes;
    stats.journal_bytes = journal.bytes;
    stats.blob_bytes = sw_blob_directory_bytes(shared->blobs);
    stats.damaged = sw_damage_count(&store->source.catalog.damaged);
    for (size_t i = 0; i < stats.partitions; i++)
        stats.damaged += sw_damage_count(&sw_catalog_at(&store->source.catalog, i)->damaged);
    stats.journal_syncs = journal.syncs;
    stats.seals = store->seals;
    stats.compactions = store->merges;
    stats.expired_chunks = store->expired_chunks;
    stats.maintenance_failures = store->sealing.failures + store->compaction.failures;
    stats.maintenance_due = due;
    stats.disk_bytes_max = shared->options.disk_bytes_max;
    stats.writable = sw_store_check_ready(store, &(sw_error){0}) == SW_OK;
    return stats;
}
