#include "store/head_policy.h"

/* It bounds the time that a start after a crash takes. Bodies are only checksummed then, so they may take more. */
#define JOURNAL_BYTES_MAX ((uint64_t)256 << 20)
#define JOURNAL_WITH_BODIES_BYTES_MAX ((uint64_t)4 << 30)

#define USUAL_HEAD_BYTES ((size_t)2 << 20)
#define BUSY_UPLOADS_MIN 8
#define BODIES_READ_MAX 16

/* Symbols take several times as much memory interned as they take in a body. */
static size_t body_bytes_max(const sw_shared *shared)
{
    return shared->options.head_bytes_max / 4;
}

bool sw_head_is_full(const sw_shared *shared, const sw_head *head)
{
    return sw_head_bytes(head) >= shared->options.head_bytes_max || head->body_bytes > body_bytes_max(shared);
}

bool sw_head_is_read_often(const sw_head *head)
{
    return head->bodies_read >= BODIES_READ_MAX;
}

static uint64_t within_disk_cap(const sw_shared *shared, uint64_t journal_bytes)
{
    uint64_t cap = shared->options.disk_bytes_max;
    return cap ? SW_MIN(journal_bytes, cap / 4) : journal_bytes;
}

uint64_t sw_journal_bytes_max(const sw_shared *shared)
{
    /* Bodies lie among about as many of heads that have been sealed, and at times among more. */
    uint64_t wanted = JOURNAL_BYTES_MAX + 4 * (uint64_t)shared->body_bytes;
    return within_disk_cap(shared, SW_MIN(wanted, JOURNAL_WITH_BODIES_BYTES_MAX));
}

/* Not if it would fill a deferred head alone. Nor if sealing is far behind: memory is then what slows senders down. */
static bool may_defer(const sw_shared *shared, const sw_recording *recording)
{
    size_t bytes = sw_interner_bytes(&recording->interner) / 4;
    for (size_t table = 0; table < SW_TABLES; table++)
        bytes += recording->tables[table].rows * sizeof(int64_t);
    return !shared->options.shard.clock_ns && bytes < body_bytes_max(shared) / 2 &&
           shared->journal->stats(shared->journal).bytes <=
               within_disk_cap(shared, JOURNAL_WITH_BODIES_BYTES_MAX) / 4 * 5;
}

/* Heads grow, so any service may have one only while half of their room is free. The rest is for those whose share of
 * the uploads, during their last head, was so large that all with such a share would fit. */
static bool deserves_memory(const sw_partition *partition, uint64_t store_uploads)
{
    size_t bytes = partition->shared->head_bytes;
    size_t room = sw_memory_room_for_heads(bytes);
    if (bytes <= room / 2)
        return true;
    uint64_t own =
        partition->last_opened.number ? (uint64_t)(partition->next_number - partition->last_opened.number) : 0;
    return own >= BUSY_UPLOADS_MIN &&
           (store_uploads - partition->last_opened.store_uploads) / own <= room / USUAL_HEAD_BYTES;
}

sw_head *sw_partition_head_for(sw_partition *partition, const sw_recording *recording)
{
    sw_shared *shared = partition->shared;
    uint64_t store_uploads = atomic_fetch_add_explicit(&shared->uploads, 1, memory_order_relaxed);
    sw_head *open = partition->open_head;
    if (open && (!open->is_deferred || may_defer(shared, recording)))
        return open;
    bool is_deferred = !open && !deserves_memory(partition, store_uploads) && may_defer(shared, recording);
    partition->last_opened.number = partition->next_number;
    partition->last_opened.store_uploads = store_uploads;
    return sw_partition_add_head(partition, partition->next_number, shared->journal->mark(shared->journal),
                                 is_deferred);
}
