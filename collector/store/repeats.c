#include "store/repeats.h"

#include "store/segment_source.h"

/* A short hash of the identity of each upload of a chunk, or 0 in the blocks that have not been read. A sender whose
 * clock is hours behind makes many blocks worth looking in for each of its uploads. The partition's lock guards it. */
typedef struct {
    sw_cached cached;
    uint32_t of_upload[];
} fingerprints;

typedef struct {
    const sw_recording *recording;
    int64_t since_ms;        /* where the retry window begins */
    bool by_start;           /* look at the recording's own time */
    int64_t arrived_from_ms; /* and among the uploads that arrived from then on */
    sw_known_upload found;
} search;

static int64_t window_start_ms(const sw_partition *partition)
{
    return (sw_shared_now(partition->shared) - partition->shared->options.retry_window_ns) / SW_MILLISECOND;
}

static uint32_t fingerprint_of(sw_identity identity)
{
    return (uint32_t)identity.low | 1;
}

static bool may_hold(const search *job, const sw_identities *identities, const sw_summary *summary)
{
    int64_t start_ns = job->recording->start_ns;
    return summary->upload_count && summary->first_arrival_ms < identities->arrival_horizon_ms &&
           (summary->last_arrival_ms >= job->arrived_from_ms ||
            (job->by_start && summary->first_start_ns <= start_ns && start_ns <= summary->last_start_ns));
}

/* Past the retry window, a key is free for other content. */
static bool is_match(const search *job, uint64_t content_hash, int64_t arrival_ms)
{
    const sw_recording *recording = job->recording;
    return arrival_ms >= job->since_ms ||
           (content_hash == recording->content_hash && (recording->states_time || recording->once));
}

static sw_status search_block(search *job, sw_segment *segment, size_t index, uint32_t *known, size_t count,
                              sw_error *error)
{
    uint32_t wanted = fingerprint_of(job->recording->identity);
    bool worth_reading = false;
    for (size_t i = 0; i < count; i++)
        worth_reading |= known[i] == wanted || known[i] == 0;
    if (!worth_reading)
        return SW_OK;
    const sw_block *block = NULL;
    SW_TRY(sw_segment_open_block(segment, index, &block, error));
    for (size_t i = 0; i < SW_MIN(block->count, count); i++) {
        const sw_upload *upload = &block->uploads[i];
        known[i] = fingerprint_of(upload->identity);
        if (sw_identity_equal(upload->identity, job->recording->identity) &&
            is_match(job, upload->content_hash, upload->arrival_ms) && !sw_segment_is_deleted(segment, upload->number))
            job->found = (sw_known_upload){.number = upload->number, .content_hash = upload->content_hash};
    }
    return SW_OK;
}

static void destroy_fingerprints(sw_cached *cached)
{
    sw_free(cached);
}

/* NULL when memory runs out. */
static fingerprints *load_fingerprints(sw_chunk *chunk, const sw_directory *directory)
{
    sw_cached *cached = sw_cache_find(chunk->cache, &chunk->cached_identities);
    if (cached)
        return (fingerprints *)cached;
    size_t bytes = sizeof(fingerprints);
    for (size_t i = 0; i < directory->block_count; i++)
        bytes += (size_t)directory->blocks[i].upload_count * sizeof(uint32_t);
    if (!(cached = sw_alloc(1, bytes)))
        return NULL;
    *cached = (sw_cached){.bytes = bytes, .destroy = destroy_fingerprints};
    return (fingerprints *)sw_cache_keep(chunk->cache, &chunk->cached_identities, cached);
}

static sw_status search_chunk(search *job, const sw_partition *partition, sw_chunk *chunk, sw_segment *segment,
                              sw_error *error)
{
    const sw_directory *directory = NULL;
    SW_TRY(sw_segment_directory(segment, &directory, error));
    fingerprints *known = load_fingerprints(chunk, directory);
    if (!known)
        return SW_FAIL_MEMORY(error);
    sw_status status = SW_OK;
    uint32_t *next = known->of_upload;
    for (size_t i = 0; (status == SW_OK || status == SW_ERR_CORRUPT) && i < directory->block_count; i++) {
        size_t count = (size_t)directory->blocks[i].upload_count;
        if (may_hold(job, &partition->identities, &directory->blocks[i]))
            status = search_block(job, segment, i, next, count, error);
        next += count;
    }
    sw_cache_release(chunk->cache, &known->cached);
    return status;
}

static sw_status search_chunks(search *job, const sw_partition *partition, sw_error *error)
{
    const sw_recording *recording = job->recording;
    const sw_identities *identities = &partition->identities;
    job->by_start = recording->states_time && recording->start_ns / SW_MILLISECOND < identities->horizon_ms;
    job->arrived_from_ms = INT64_MAX;
    if (!recording->states_time && recording->once)
        job->arrived_from_ms = 0;
    else if (!recording->states_time && job->since_ms < identities->arrival_horizon_ms)
        job->arrived_from_ms = job->since_ms;
    else if (!job->by_start)
        return SW_OK;

    for (size_t i = partition->chunks.count; !job->found.number && i-- > 0;) {
        sw_chunk *chunk = partition->chunks.items[i];
        if (!may_hold(job, identities, &chunk->footer.facts.summary))
            continue;
        sw_segment *segment = sw_segment_of_chunk(chunk, &partition->deleted);
        if (!segment)
            return SW_FAIL_MEMORY(error);
        sw_status status = search_chunk(job, partition, chunk, segment, error);
        sw_segment_destroy(segment);
        /* Queries report it. An upload that cannot be read may as well be sent again. */
        SW_TRY(status == SW_ERR_CORRUPT ? SW_OK : status);
    }
    return SW_OK;
}

sw_status sw_repeats_find(sw_partition *partition, const sw_recording *recording, int64_t *original, sw_error *error)
{
    if (!recording->repeatable)
        return SW_OK;
    search job = {.recording = recording, .since_ms = window_start_ms(partition)};
    const sw_known_upload *known = sw_identities_find(&partition->identities, recording->identity);
    if (known && is_match(&job, known->content_hash, known->arrival_ms))
        job.found = *known;
    else
        SW_TRY(search_chunks(&job, partition, error));
    if (job.found.number && job.found.content_hash != recording->content_hash)
        return SW_FAIL(error, SW_ERR_CONFLICT,
                       "an earlier upload had the same batch id or Idempotency-Key, and other bytes, labels or time; "
                       "a new upload needs a new key");
    *original = job.found.number;
    return SW_OK;
}

/* Passes over them if they are all sealed, and too old for the table. */
static bool is_left_on_disk(sw_partition *partition, const sw_summary *uploads, int64_t since_ms)
{
    int64_t last_start_ms = uploads->last_start_ns / SW_MILLISECOND;
    if (uploads->last_number > partition->sealed_number || SW_MAX(uploads->last_arrival_ms, last_start_ms) >= since_ms)
        return false;
    sw_identities_pass_over(&partition->identities, uploads->last_arrival_ms, last_start_ms);
    return true;
}

static sw_status recall_segment(sw_partition *partition, sw_segment *segment, int64_t since_ms, sw_error *error)
{
    const sw_directory *directory = NULL;
    if (is_left_on_disk(partition, sw_segment_summary(segment), since_ms))
        return SW_OK;
    SW_TRY(sw_segment_directory(segment, &directory, error));
    for (size_t index = 0; index < directory->block_count; index++) {
        const sw_block *block = NULL;
        if (is_left_on_disk(partition, &directory->blocks[index], since_ms))
            continue;
        sw_status status = sw_segment_open_block(segment, index, &block, error);
        if (status != SW_OK && status != SW_ERR_CORRUPT)
            return status;
        for (size_t i = 0; status == SW_OK && i < block->count; i++) {
            const sw_upload *upload = &block->uploads[i];
            if (!sw_segment_is_deleted(segment, upload->number) && !sw_identities_add(&partition->identities, upload))
                return SW_FAIL_MEMORY(error);
        }
    }
    sw_identities_expire(&partition->identities, since_ms, partition->sealed_number);
    return SW_OK;
}

sw_status sw_repeats_recall(sw_partition *partition, sw_error *error)
{
    int64_t since_ms = window_start_ms(partition);
    sw_partition_lock(partition);
    sw_snapshot *snapshot = sw_partition_snapshot(partition, 0, partition->chunks.count,
                                                  sw_partition_head_count(partition), &(sw_damage_list){0});
    sw_partition_unlock(partition);
    sw_status status = snapshot ? SW_OK : SW_FAIL_MEMORY(error);
    for (size_t i = 0; status == SW_OK && i < snapshot->segment_count; i++) {
        status = recall_segment(partition, snapshot->segments[i], since_ms, error);
        sw_segment_unload(snapshot->segments[i]);
        status = status == SW_ERR_CORRUPT ? SW_OK : status;
    }
    sw_snapshot_release(snapshot);
    return status;
}
