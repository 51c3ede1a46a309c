#include "store/disk_cap.h"

#include <assert.h>
#include <inttypes.h>

#include "base/log.h"
#include "store/disk_space.h"
#include "store/eviction.h"
#include "store/ledger.h"

#define REASON "--max-disk"
/* A tiny cap must still leave room for a few usual uploads. */
#define OVERSHOOT_BYTES_MIN ((uint64_t)8 << 20)

typedef struct {
    size_t tenant;
    uint64_t bytes;
    bool exhausted;          /* nothing more of it can go */
    sw_partition *partition; /* or NULL, for blobs */
    size_t chunks_taken;
    bool cannot_shed;
    sw_blob_holder blobs;
} holder;

/* Who holds how much. */
typedef struct {
    SW_VEC(holder) holders;
    sw_key_set tenants;
    SW_VEC(uint64_t) tenant_bytes;
} usage;

/* Files take whole blocks, and a service has a folder and a ledger too: many tiny ones must not escape the cap. */
static uint64_t bytes_of_partition(const sw_partition *partition)
{
    size_t chunks = partition->chunk_count;
    uint64_t bytes = partition->chunk_bytes + partition->ledger_bytes;
    return bytes ? bytes + (chunks + 2) * SW_BLOCK_BYTES : 0;
}

static bool add_holder(usage *self, sw_slice tenant, holder added)
{
    added.tenant = sw_key_set_add(&self->tenants, tenant);
    if (added.tenant == SW_NO_KEY || !SW_VEC_EXTEND(&self->tenant_bytes, added.tenant + 1) ||
        !SW_VEC_PUSH(&self->holders, added))
        return false;
    self->tenant_bytes.items[added.tenant] += added.bytes;
    return true;
}

static bool list_holders(usage *self, sw_catalog *catalog)
{
    sw_blob_holder_list blobs = {0};
    bool fits = sw_blob_directory_list_holders(catalog->shared.blobs, &blobs);
    for (size_t i = 0; fits && i < blobs.count; i++)
        fits =
            add_holder(self, blobs.items[i].tenant, (holder){.bytes = blobs.items[i].bytes, .blobs = blobs.items[i]});
    SW_VEC_FREE(&blobs);
    sw_partition *partition = NULL;
    for (size_t i = 0; fits && (partition = sw_catalog_at(catalog, i)); i++)
        fits = add_holder(self, partition->tenant,
                          (holder){.bytes = bytes_of_partition(partition), .partition = partition});
    return fits;
}

/* NULL if nothing can go. */
static holder *find_largest(const usage *self)
{
    holder *largest = NULL;
    for (size_t i = 0; i < self->holders.count; i++) {
        holder *each = &self->holders.items[i];
        int order =
            largest ? SW_ORDER(self->tenant_bytes.items[each->tenant], self->tenant_bytes.items[largest->tenant]) : 1;
        if (!each->exhausted && (order > 0 || (order == 0 && each->bytes > largest->bytes)))
            largest = each;
    }
    return largest;
}

/* Removes its oldest report or baselines, or adds its oldest chunk to the victims, and lowers its `bytes` by that. */
static sw_status take_from(holder *from, sw_shared *shared, sw_victim_list *victims, sw_error *error)
{
    sw_partition *partition = from->partition;
    if (!partition) {
        if ((from->exhausted = from->blobs.oldest_report_ns == INT64_MAX))
            return SW_OK;
        uint64_t before = from->blobs.bytes;
        SW_TRY(sw_blob_directory_remove_oldest_report(shared->blobs, &from->blobs, error));
        from->bytes -= before - from->blobs.bytes;
        return SW_OK;
    }
    sw_partition_lock(partition);
    sw_chunk *chunk = from->chunks_taken < partition->chunks.count ? partition->chunks.items[from->chunks_taken] : NULL;
    sw_partition_unlock(partition);
    uint64_t ledger_bytes = partition->ledger_bytes;
    bool shed = false;
    if (!from->cannot_shed && (!chunk || ledger_bytes > from->bytes / 2)) {
        sw_status status = sw_ledger_shed(partition, REASON, &shed, error);
        /* Shedding writes a ledger, so on a full disk chunks must go first. */
        from->cannot_shed = status != SW_OK && sw_disk_is_full(shared);
        SW_TRY(from->cannot_shed ? SW_OK : status);
    }
    if (shed && !from->cannot_shed) {
        uint64_t left = partition->ledger_bytes;
        from->bytes -= SW_MIN(from->bytes, ledger_bytes - SW_MIN(ledger_bytes, left));
        return SW_OK;
    }
    if ((from->exhausted = !chunk))
        return SW_OK;
    from->chunks_taken++;
    from->bytes -= SW_MIN(from->bytes, chunk->size + SW_BLOCK_BYTES);
    return SW_VEC_PUSH(victims, (sw_victim){.partition = partition, .chunk = chunk}) ? SW_OK : SW_FAIL_MEMORY(error);
}

static sw_status free_bytes(sw_source *source, uint64_t excess, _Atomic uint64_t *evicted, sw_error *error)
{
    usage held = {0};
    sw_victim_list victims = {0};
    uint64_t reports = 0;
    sw_status status = list_holders(&held, &source->catalog) ? SW_OK : SW_FAIL_MEMORY(error);
    for (holder *largest = NULL; status == SW_OK && excess > 0 && (largest = find_largest(&held));) {
        assert(largest->tenant < held.tenant_bytes.count && held.tenant_bytes.items);
        uint64_t before = largest->bytes;
        status = take_from(largest, &source->catalog.shared, &victims, error);
        held.tenant_bytes.items[largest->tenant] -= before - largest->bytes;
        excess -= SW_MIN(excess, before - largest->bytes);
        reports += !largest->partition && !largest->exhausted;
    }
    SW_VEC_FREE(&held.holders);
    SW_VEC_FREE(&held.tenant_bytes);
    sw_key_set_free(&held.tenants);
    if (reports)
        sw_log(SW_LOG_INFO, "removed %" PRIu64 " crash reports' files under " REASON, reports);
    sw_status removed = sw_evict_chunks(source, &victims, REASON, evicted, error);
    return status == SW_OK ? removed : status;
}

static uint64_t sealed_bytes(sw_catalog *catalog)
{
    uint64_t bytes = sw_blob_directory_bytes(catalog->shared.blobs);
    const sw_partition *partition = NULL;
    for (size_t i = 0; (partition = sw_catalog_at(catalog, i)); i++)
        bytes += bytes_of_partition(partition);
    return bytes;
}

static uint64_t bytes_besides_journal(sw_catalog *catalog, const sw_orphans *orphans)
{
    return sealed_bytes(catalog) + orphans->kept_bytes + orphans->outbox_bytes;
}

void sw_disk_cap_measure(sw_disk_cap *cap, sw_catalog *catalog)
{
    SW_CATALOG_WALK(catalog);
    cap->sealed_bytes = sealed_bytes(catalog);
}

sw_status sw_disk_cap_check(const sw_disk_cap *cap, const sw_shared *shared, sw_error *error)
{
    uint64_t ceiling = cap->ceiling_bytes;
    if (ceiling == 0 || cap->sealed_bytes + shared->journal->stats(shared->journal).bytes <= ceiling)
        return SW_OK;
    return SW_FAIL(error, SW_ERR_BUSY, "uploads come faster than old data is removed under " REASON);
}

void sw_disk_cap_fit(sw_disk_cap *cap, sw_catalog *catalog, const sw_orphans *orphans)
{
    sw_shared *shared = &catalog->shared;
    if (cap->wanted_bytes == 0)
        return;
    uint64_t used = bytes_besides_journal(catalog, orphans) + shared->journal->stats(shared->journal).bytes;
    uint64_t total = 0;
    uint64_t fitting = sw_disk_fitting_cap(shared, used, cap->has_surveyed ? cap->fitted_bytes : used, &total);
    if (fitting == UINT64_MAX)
        return;
    cap->fitted_bytes = fitting;
    bool fits = shared->options.fits_disk || cap->wanted_bytes > total;
    shared->options.disk_bytes_max = fits ? SW_MIN(fitting, cap->wanted_bytes) : cap->wanted_bytes;
    sw_blob_directory_set_cap(shared->blobs, shared->options.disk_bytes_max);
}

static sw_status shrink_to_cap(sw_disk_cap *cap, sw_source *source, sw_orphans *orphans, _Atomic uint64_t *evicted,
                               sw_error *error)
{
    sw_catalog *catalog = &source->catalog;
    sw_disk_cap_fit(cap, catalog, orphans);
    cap->has_surveyed = true;
    uint64_t limit = catalog->shared.options.disk_bytes_max;
    uint64_t journal = catalog->shared.journal->stats(catalog->shared.journal).bytes;
    uint64_t used = bytes_besides_journal(catalog, orphans);
    cap->wants_sealing = false;
    if (limit == 0 || used + journal <= limit)
        return SW_OK;
    /* Sealing shrinks a large journal at no loss, unless it lacks the room to. */
    bool is_stuck = cap->sealing_fails && sw_disk_is_full(&catalog->shared);
    cap->wants_sealing = journal > limit / 16;
    used += cap->wants_sealing && !is_stuck ? limit / 16 : journal;
    used -= orphans->kept_bytes;
    while (used + orphans->kept_bytes > limit && sw_orphans_remove_oldest(orphans, catalog, INT64_MAX, REASON)) {
    }
    return used > limit ? free_bytes(source, used - limit, evicted, error) : SW_OK;
}

sw_status sw_disk_cap_enforce(sw_disk_cap *cap, sw_source *source, sw_orphans *orphans, _Atomic uint64_t *evicted,
                              sw_error *error)
{
    sw_status status = shrink_to_cap(cap, source, orphans, evicted, error);
    uint64_t limit = source->catalog.shared.options.disk_bytes_max;
    uint64_t sealed = sealed_bytes(&source->catalog);
    cap->sealed_bytes = sealed;
    /* What cannot be removed, such as symbols under a cap that was lowered, must not shut uploads out for good. */
    cap->ceiling_bytes = limit ? SW_MAX(limit, sealed) + SW_MAX(limit / 4, OVERSHOOT_BYTES_MIN) : 0;
    return status;
}
