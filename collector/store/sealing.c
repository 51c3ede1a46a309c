#include "store/sealing.h"

#include "base/clock.h"
#include "base/log.h"
#include "store/chunk/writer.h"
#include "store/head_policy.h"
#include "store/ledger.h"
#include "store/segment_source.h"

/* A seal mostly waits for syncs, which a file system can share among threads. */
#define HELPERS 3
#define SEALS_BEFORE_HELP 8
#define SQUEEZE_TRIES 10
#define SQUEEZE_PAUSE_NS (200 * SW_MILLISECOND)

sw_status sw_partition_write_chunk(sw_partition *partition, sw_chunk_sources *sources, sw_chunk_facts facts,
                                   sw_chunk **chunk, sw_error *error)
{
    sw_shared *shared = partition->shared;
    sw_chunk_footer footer = {.tenant = partition->tenant, .service = partition->service, .facts = facts};
    sw_path key = sw_chunk_key(partition->folder, &facts);
    sw_status status = sw_chunk_write(sources, &footer, shared->objects, key.text, error);
    if (status == SW_OK)
        status = sw_chunk_open(shared->objects, &shared->cache, key.text, chunk, error);
    /* What is left after a failure is a faithful copy, which recovery would sort out; it only wastes room. */
    if (status != SW_OK)
        shared->objects->remove(shared->objects, key.text, &(sw_error){0});
    return status;
}

static size_t count_frozen_heads(const sw_partition *partition, bool *waiting)
{
    size_t count = 0;
    *waiting = false;
    for (const sw_head *head = partition->oldest_head; head && head != partition->open_head; head = head->newer) {
        *waiting |= head->waiting > 0;
        count += !*waiting;
    }
    return count;
}

/* Locks the partition, once the uploads in its frozen heads are durable or have failed. That takes one sync. */
static size_t lock_with_frozen_heads(sw_partition *partition)
{
    size_t wanted = SIZE_MAX;
    for (;;) {
        bool waiting = false;
        sw_partition_lock(partition);
        size_t count = count_frozen_heads(partition, &waiting);
        /* Heads that are frozen meanwhile are left for the next round. */
        wanted = SW_MIN(wanted, sw_partition_head_count(partition) - (partition->open_head != NULL));
        if (!waiting || count >= wanted)
            return count;
        sw_partition_unlock(partition);
        nanosleep(&(struct timespec){.tv_nsec = SW_MILLISECOND}, NULL);
    }
}

static sw_status write_heads(sw_partition *partition, const sw_snapshot *heads, sw_chunk_facts facts, sw_chunk **chunk,
                             sw_error *error)
{
    for (size_t i = 0; i < heads->segment_count; i++) {
        SW_TRY(sw_segment_prepare_sealing(heads->segments[i], error));
        const sw_summary *summary = sw_segment_summary(heads->segments[i]);
        facts.last_number = summary->last_number;
        facts.last_arrival_ms = SW_MAX(facts.last_arrival_ms, summary->last_arrival_ms);
    }
    sw_chunk_sources sources = {.segments = heads->segments, .segment_count = heads->segment_count};
    return heads->segment_count ? sw_partition_write_chunk(partition, &sources, facts, chunk, error) : SW_OK;
}

static sw_status seal_frozen_heads(sw_partition *partition, size_t count_max, _Atomic uint64_t *sealed, sw_error *error)
{
    size_t count = lock_with_frozen_heads(partition);
    count = SW_MIN(count, count_max);
    if (count == 0) {
        sw_partition_unlock(partition);
        return SW_OK;
    }
    /* Compaction never adds to the number of chunks, so the room made here stays. */
    sw_snapshot *heads = SW_VEC_RESERVE(&partition->chunks, 1)
                             ? sw_partition_snapshot(partition, 0, 0, count, &(sw_damage_list){0})
                             : NULL;
    sw_chunk_facts facts = {.first_number = partition->sealed_number + 1, .generation = partition->next_generation++};
    sw_partition_unlock(partition);

    sw_chunk *chunk = NULL;
    sw_status status = heads ? write_heads(partition, heads, facts, &chunk, error) : SW_FAIL_MEMORY(error);
    if (status == SW_OK) {
        sw_partition_lock(partition);
        for (; count > 0; count--)
            sw_partition_drop_head(partition);
        if (chunk) {
            sw_partition_replace_chunks(partition, partition->chunks.count, 0, chunk);
            partition->sealed_number = chunk->footer.facts.last_number;
            partition->ledger_outdated = true;
            ++*sealed;
        }
        sw_partition_unlock(partition);
    }
    sw_snapshot_release(heads); /* which frees the heads, outside the lock */
    return status;
}

/* Heads that have piled up must not all become one chunk: that goes whole under the disk cap, and the deferred ones
 * are in memory together meanwhile. */
static sw_status seal_in_portions(sw_partition *partition, _Atomic uint64_t *sealed, sw_error *error)
{
    uint64_t cap = partition->shared->options.disk_bytes_max;
    size_t left = lock_with_frozen_heads(partition);
    while (left > 0) {
        size_t count = 1;
        const sw_head *head = partition->oldest_head;
        for (uint64_t bytes = sw_head_bytes(head), bodies = head->body_bytes; count < left; count++) {
            head = head->newer;
            bytes += sw_head_bytes(head);
            bodies += head->body_bytes;
            if ((cap && bytes + bodies > cap / SW_HEADS_IN_DISK_CAP) ||
                bodies > partition->shared->options.head_bytes_max)
                break;
        }
        sw_partition_unlock(partition);
        SW_TRY(seal_frozen_heads(partition, count, sealed, error));
        left -= count;
        sw_partition_lock(partition);
    }
    sw_partition_unlock(partition);
    return SW_OK;
}

/* Requests in flight are what usually hold the memory, and they end soon once no new ones get any. */
static sw_status seal_one_in_a_squeeze(sw_partition *partition, _Atomic uint64_t *sealed, sw_error *error)
{
    sw_status status = seal_frozen_heads(partition, 1, sealed, error);
    for (int tries = 0; status == SW_ERR_MEMORY && sw_memory_limit() && tries < SQUEEZE_TRIES; tries++) {
        nanosleep(&(struct timespec){.tv_nsec = SQUEEZE_PAUSE_NS}, NULL);
        status = seal_frozen_heads(partition, 1, sealed, error);
    }
    if (status != SW_ERR_MEMORY)
        return status;
    if (sw_memory_limit())
        sw_log(SW_LOG_WARN,
               "sealing %.*s needs more than --max-memory, and takes it rather than strand acknowledged data",
               SW_QUOTE(partition->service));
    SW_BUDGET_FOR_BLOCK(budget, .class = SW_BUDGET_ESSENTIAL);
    return seal_frozen_heads(partition, 1, sealed, error);
}

/* Sealing is the only way that a head's memory is ever freed, so it must not stay stuck for lack of memory. */
static sw_status seal_despite_memory(sw_partition *partition, _Atomic uint64_t *sealed, sw_error *error)
{
    sw_status status = seal_in_portions(partition, sealed, error);
    if (status != SW_ERR_MEMORY)
        return status;
    sw_cache_empty(&partition->shared->cache);
    sw_memory_squeeze_requests(true);
    for (bool more = true; more;) {
        status = seal_one_in_a_squeeze(partition, sealed, error);
        sw_partition_lock(partition);
        more = status == SW_OK && partition->oldest_head != partition->open_head;
        sw_partition_unlock(partition);
    }
    sw_memory_squeeze_requests(false);
    return status;
}

/* When an open head is due, besides when it is full. */
typedef struct {
    int64_t created_before_ns;
    sw_journal_mark marked_before; /* it holds on to a journal that has grown too large */
    size_t bytes_min;              /* it is among the largest, and all heads together take too much memory */
} due_rule;

/* Saving it is what frees the memory of states, and takes little beside theirs. */
static sw_status tend_ledger(sw_partition *partition, sw_error *error)
{
    SW_BUDGET_FOR_BLOCK(budget, .class = SW_BUDGET_ESSENTIAL);
    sw_partition_lock(partition);
    bool due = partition->ledger_outdated || sw_partition_must_spill(partition);
    bool too_many = sw_step_states_are_too_many(&partition->states);
    sw_partition_unlock(partition);
    if (due || too_many)
        SW_TRY(sw_ledger_save(partition, error));
    return too_many ? sw_ledger_shed(partition, "--max-memory", &(bool){0}, error) : SW_OK;
}

/* Only chunks expire, so a head must be sealed well within the retention. */
static bool outlasts_retention(const sw_partition *partition, const sw_head *head)
{
    int64_t retention_ns = sw_partition_retention(partition);
    return retention_ns && sw_clock_monotonic() - head->created_ns >= retention_ns / 4;
}

static sw_status tend_partition(sw_partition *partition, const due_rule *due, _Atomic uint64_t *sealed, sw_error *error)
{
    int64_t now_ns = sw_shared_now(partition->shared);
    sw_partition_lock(partition);
    const sw_head *open = partition->open_head;
    if (open && (open->created_ns <= due->created_before_ns || outlasts_retention(partition, open) ||
                 open->journal_mark < due->marked_before || partition->head_bytes >= due->bytes_min ||
                 sw_head_is_read_often(open)))
        sw_partition_freeze_head(partition);
    sw_identities_expire(&partition->identities, (now_ns - partition->shared->options.retry_window_ns) / SW_MILLISECOND,
                         partition->sealed_number);
    partition->ledger_outdated |= sw_step_states_expire(&partition->states, now_ns);
    sw_partition_unlock(partition);

    SW_TRY(seal_despite_memory(partition, sealed, error));
    return tend_ledger(partition, error);
}

/* The oldest mark that is still needed. `*any_needed` is false if no record is. */
static sw_journal_mark oldest_needed_mark(sw_catalog *catalog, bool *any_needed)
{
    /* Read first: a head that is created after its partition was looked at has this mark or a later one. */
    sw_journal_mark oldest = catalog->shared.journal->mark(catalog->shared.journal);
    *any_needed = false;
    sw_partition *partition = NULL;
    for (size_t i = 0; (partition = sw_catalog_at(catalog, i)); i++) {
        sw_partition_lock(partition);
        sw_journal_mark needed = sw_partition_needed_mark(partition);
        sw_partition_unlock(partition);
        oldest = SW_MIN(oldest, needed);
        *any_needed |= needed != UINT64_MAX;
    }
    return oldest;
}

bool sw_sealing_is_behind(const sw_catalog *catalog)
{
    size_t bytes = catalog->shared.head_bytes;
    return bytes > sw_memory_room_for_heads(bytes) / 6 * 7;
}

static int larger_first(const void *a, const void *b)
{
    return SW_ORDER(*(const size_t *)b, *(const size_t *)a);
}

/* The size from which partitions' heads must be sealed for the rest to fit. A round visits every partition, so it frees
 * a little more than it must. */
static size_t least_bytes_to_seal(sw_catalog *catalog)
{
    size_t total = catalog->shared.head_bytes;
    size_t room = sw_memory_room_for_heads(total);
    if (total <= room)
        return SIZE_MAX;
    SW_BUDGET_FOR_BLOCK(budget, .class = SW_BUDGET_ESSENTIAL);
    SW_VEC(size_t) sizes = {0};
    const sw_partition *partition = NULL;
    for (size_t i = 0; (partition = sw_catalog_at(catalog, i)) && SW_VEC_PUSH(&sizes, partition->head_bytes); i++) {
    }
    SW_VEC_SORT(&sizes, larger_first);
    size_t least = 0;
    for (size_t i = 0; i < sizes.count && total > room - room / 16; i++) {
        least = sizes.items[i];
        total -= SW_MIN(total, least);
    }
    SW_VEC_FREE(&sizes);
    return least;
}

static due_rule what_is_due(sw_catalog *catalog, bool everything)
{
    const sw_store_options *options = &catalog->shared.options;
    sw_journal *journal = catalog->shared.journal;
    due_rule due = {.created_before_ns = everything ? INT64_MAX : sw_clock_monotonic() - options->head_age_max_ns,
                    .bytes_min = least_bytes_to_seal(catalog)};
    bool any_needed = false;
    if (journal->stats(journal).bytes > sw_journal_bytes_max(&catalog->shared)) {
        journal->advance(journal);
        due.marked_before = oldest_needed_mark(catalog, &any_needed) + 1;
    }
    return due;
}

/* One visit to every partition, which several threads may share. */
typedef struct {
    sw_catalog *catalog;
    due_rule due;
    _Atomic uint64_t *sealed;
    sw_budget *budget;
    atomic_size_t next;
    _Atomic sw_status status; /* of the first failure, */
    sw_error *error;          /* and its text */
} sealing_round;

/* False if no partition is left. */
static bool tend_next(sealing_round *round)
{
    sw_partition *partition = sw_catalog_at(round->catalog, round->next++);
    sw_error cause;
    sw_status outcome = partition ? tend_partition(partition, &round->due, round->sealed, &cause) : SW_OK;
    if (outcome != SW_OK && atomic_compare_exchange_strong(&round->status, &(sw_status){SW_OK}, outcome))
        sw_error_set(round->error, "sealing %.*s: %s", SW_QUOTE(partition->service), cause.detail);
    return partition != NULL;
}

/* Whether there is memory for several seals at once. */
static bool may_help(void)
{
    return sw_memory_in_use() < sw_share_bytes(SW_SHARE_BEFORE_RECLAIM);
}

static void *help(void *context)
{
    sealing_round *round = context;
    sw_budget_enter(round->budget);
    while (may_help() && tend_next(round)) {
    }
    sw_budget_enter(NULL);
    return NULL;
}

static void tend_all(sealing_round *round)
{
    uint64_t help_from = *round->sealed + SEALS_BEFORE_HELP;
    pthread_t helpers[HELPERS];
    size_t count = 0;
    while (tend_next(round)) {
        if (count < HELPERS && round->catalog->shared.options.background && *round->sealed >= help_from && may_help())
            count += pthread_create(&helpers[count], NULL, help, round) == 0;
    }
    while (count > 0)
        pthread_join(helpers[--count], NULL);
}

sw_status sw_seal_heads(sw_catalog *catalog, bool everything, _Atomic uint64_t *sealed, sw_error *error)
{
    SW_CATALOG_WALK(catalog);
    sw_status noted = sw_catalog_save_damage(catalog, error);
    sealing_round round = {.catalog = catalog,
                           .due = what_is_due(catalog, everything),
                           .sealed = sealed,
                           .budget = sw_budget_entered(),
                           .status = noted,
                           .error = error};
    tend_all(&round);
    sw_status status = round.status;
    if (noted != SW_OK)
        return status;

    sw_journal *journal = catalog->shared.journal;
    bool any_needed = false;
    journal->release(journal, oldest_needed_mark(catalog, &any_needed));
    if (!any_needed && journal->stats(journal).bytes > 0)
        journal->advance(journal);
    return status;
}
