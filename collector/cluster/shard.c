#include "cluster/shard.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/log.h"
#include "base/periodic_job.h"
#include "base/trusted_clock.h"
#include "cluster/dictionary_cache.h"
#include "cluster/dispatcher.h"
#include "cluster/message.h"
#include "cluster/shard_contents.h"
#include "cluster/sweep.h"
#include "ingest/missed.h"
#include "store/retention_rules.h"

#define FORWARD_DIRECTORY SW_SHARD_DIRECTORY "/forward"
#define CLOCKS_APART_MAX (5 * SW_MINUTE)

struct sw_shard {
    const sw_cluster_site *site;
    size_t number;
    sw_shard_files *disk;
    sw_store *store;
    sw_forwarder *forwarder;
    _Atomic int64_t clock_ns;

    pthread_mutex_t lock; /* held to take a message and to publish, so a manifest falls between two messages */
    sw_shard_progress progress;
    SW_VEC(sw_identity) spilled; /* that it has taken since the last manifest was made */
    sw_manifest published;
    sw_manifest pending; /* if it has a number: it may or may not be in the bucket */
    sw_buffer pending_bytes;
    size_t pending_spilled;
    bool superseded;

    /* The taking thread's own. */
    sw_seam widest_seam; /* the longest silence between two records since the last check; its offset is 0 if none */
    int64_t widest_silence_ns;
    bool is_end_checked; /* in this round */

    sw_periodic_job sweeping;
    sw_key_set doomed; /* the keys that the last sweep found unused */
};

static sw_status make_pending(sw_shard *shard, sw_error *error)
{
    sw_manifest *next = &shard->pending;
    SW_TRY(sw_store_seal(shard->store, error));
    *next = (sw_manifest){.number = shard->published.number + 1, .progress = shard->progress};
    sw_status status = sw_shard_describe(shard->store, shard->disk,
                                         sw_retention_longest(&shard->site->settings.store, sw_text("")), next, error);
    if (status == SW_OK)
        sw_manifest_write(next, &shard->pending_bytes);
    if (status == SW_OK && shard->pending_bytes.failed)
        status = SW_FAIL_MEMORY(error);
    if (status != SW_OK) {
        sw_manifest_free(next);
        sw_buffer_free(&shard->pending_bytes);
        next->number = 0;
    }
    shard->pending_spilled = shard->spilled.count;
    return status;
}

/* One that cannot be removed now goes by its age. */
static void remove_spilled(sw_shard *shard, size_t count)
{
    sw_identity *names = shard->spilled.items;
    for (size_t i = 0; i < count; i++)
        sw_bucket_remove(shard->site->bucket, sw_spill_key(names[i]).text, &(sw_error){0});
    shard->spilled.count -= count;
    if (count)
        memmove(names, names + count, shard->spilled.count * sizeof *names);
}

static sw_status publish_pending(sw_shard *shard, sw_error *error)
{
    sw_status status = sw_manifest_publish(shard->site->bucket, shard->number, shard->pending.number,
                                           sw_buffer_slice(&shard->pending_bytes), error);
    if (status == SW_ERR_CONFLICT) {
        shard->superseded = true;
        sw_shard_files_abandon(shard->disk);
    }
    SW_TRY(status);
    sw_manifest_free(&shard->published);
    shard->published = shard->pending;
    shard->pending = (sw_manifest){0};
    sw_buffer_free(&shard->pending_bytes);
    sw_shard_files_published(shard->disk, shard->published.number);
    remove_spilled(shard, shard->pending_spilled);
    return SW_OK;
}

static sw_status publish_locked(sw_shard *shard, sw_error *error)
{
    if (shard->superseded)
        return SW_FAIL(error, SW_ERR_CONFLICT, "another builder has taken shard %zu over", shard->number);
    if (shard->pending.number)
        SW_TRY(publish_pending(shard, error));
    SW_TRY(make_pending(shard, error));
    return publish_pending(shard, error);
}

sw_status sw_shard_publish(sw_shard *shard, sw_error *error)
{
    SW_BUDGET_FOR_BLOCK(budget, .class = SW_BUDGET_RESERVE);
    pthread_mutex_lock(&shard->lock);
    sw_status status = publish_locked(shard, error);
    pthread_mutex_unlock(&shard->lock);
    return status;
}

static sw_status publish_for_outbox(void *shard, sw_error *error)
{
    return sw_shard_publish(shard, error);
}

static bool add_objects(const sw_manifest *manifest, sw_key_set *names)
{
    for (size_t i = 0; i < manifest->files.count; i++) {
        if (sw_key_set_add(names, manifest->files.items[i].object) == SW_NO_KEY)
            return false;
    }
    return true;
}

static sw_status sweep(void *context, bool everything, sw_error *error)
{
    (void)everything;
    sw_shard *shard = context;
    sw_shard_needs needs = {.shard = shard->number, .stopping = &shard->sweeping.stopping};
    pthread_mutex_lock(&shard->lock);
    needs.manifest_number = shard->published.number;
    needs.complete_until_ns = SW_MIN(shard->published.progress.complete_until_ns, sw_clock_trusted());
    bool listed = add_objects(&shard->published, &needs.objects) && add_objects(&shard->pending, &needs.objects) &&
                  sw_shard_files_objects(shard->disk, &needs.objects);
    pthread_mutex_unlock(&shard->lock);
    sw_status status =
        listed ? sw_sweep_shard(shard->site->bucket, &needs, &shard->doomed, error) : SW_FAIL_MEMORY(error);
    sw_key_set_free(&needs.objects);
    return status == SW_OK && shard->number == 0 ? sw_sweep_shared(shard->site, needs.stopping, error) : status;
}

static sw_seam end_seam(const sw_shard *shard)
{
    return (sw_seam){shard->progress.next_offset, shard->progress.highest_written_ns};
}

static sw_status start(sw_shard *shard, sw_error *error)
{
    const sw_cluster_site *site = shard->site;
    uint64_t newest = 0;
    SW_TRY(sw_manifest_find_newest(site->bucket, shard->number, &newest, error));
    SW_TRY(sw_manifest_fetch(site->bucket, shard->number, newest, &shard->published, error));
    shard->progress = shard->published.progress;
    shard->clock_ns = shard->progress.clock_ns;
    if (!shard->progress.highest_written_ns && shard->progress.next_offset)
        shard->progress.highest_written_ns = shard->progress.last_written_ns + CLOCKS_APART_MAX;
    /* Anything may have happened while it had no builder. */
    shard->widest_seam = end_seam(shard);
    shard->widest_silence_ns = shard->widest_seam.offset ? INT64_MAX : 0;
    sw_trusted_clock_doubt_since(shard->progress.clock_ns);

    /* Before the store is opened, which may take longer than a live owner's interval between manifests. */
    shard->published.number++;
    sw_buffer claim = {0};
    sw_manifest_write(&shard->published, &claim);
    sw_status status =
        claim.failed ? SW_FAIL_MEMORY(error)
                     : sw_manifest_publish(site->bucket, shard->number, newest + 1, sw_buffer_slice(&claim), error);
    sw_buffer_free(&claim);
    SW_TRY(status);

    sw_shard_files_options disk = {shard->number, site->cache, FORWARD_DIRECTORY "/cursors", publish_for_outbox, shard};
    if (!(shard->disk = sw_shard_files_create(&disk, &shard->published)))
        return SW_FAIL_MEMORY(error);
    sw_store_options store = site->settings.store;
    store.directory = SW_SHARD_DIRECTORY;
    store.files = sw_shard_files_seam(shard->disk);
    store.cache_bytes_max /= site->shard_count;
    store.tenant_services_max = 0; /* what reaches a builder has been acknowledged */
    store.shard = (sw_store_shard){sw_shard_number_base(shard->number), &shard->clock_ns, site->blobs};
    SW_TRY(sw_store_open(&store, &shard->store, error));
    sw_forwarder_options forwarder = site->settings.kafka;
    forwarder.directory = FORWARD_DIRECTORY;
    forwarder.files = store.files;
    forwarder.siblings = site->shard_count - 1;
    SW_TRY(sw_forwarder_start(&forwarder, shard->store, &shard->forwarder, error));
    return sw_periodic_job_start(&shard->sweeping, error);
}

sw_status sw_shard_open(const sw_cluster_site *site, size_t number, sw_shard **opened, sw_error *error)
{
    sw_shard *shard = sw_alloc(1, sizeof *shard);
    if (!shard)
        return SW_FAIL_MEMORY(error);
    int64_t pause_ns = sw_sweep_interval_ns(&site->settings);
    *shard = (sw_shard){.site = site,
                        .number = number,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .sweeping = {.round = sweep,
                                     .name = "sweeping",
                                     .budget = SW_BUDGET_MAINTENANCE,
                                     .context = shard,
                                     .pause_ns = pause_ns,
                                     .pause_after_failure_ns = pause_ns,
                                     SW_PERIODIC_JOB_INITIALIZER}};
    sw_status status = start(shard, error);
    if (status == SW_OK)
        *opened = shard;
    else
        sw_shard_close(shard, false);
    return status;
}

void sw_shard_close(sw_shard *shard, bool publishes)
{
    sw_error error;
    sw_periodic_job_stop(&shard->sweeping);
    if (shard->disk && !publishes)
        sw_shard_files_abandon(shard->disk);
    sw_forwarder_stop(shard->forwarder);
    if (publishes && sw_shard_publish(shard, &error) != SW_OK)
        sw_log(SW_LOG_WARN, "shard %zu's newest uploads stay in Kafka for its next builder: %s", shard->number,
               error.detail);
    if (shard->store) {
        sw_shard_files_abandon(shard->disk);
        sw_store_close(shard->store, &error);
    }
    sw_shard_files_destroy(shard->disk);
    sw_manifest_free(&shard->published);
    sw_manifest_free(&shard->pending);
    sw_buffer_free(&shard->pending_bytes);
    SW_VEC_FREE(&shard->spilled);
    sw_key_set_free(&shard->doomed);
    sw_free(shard);
}

static sw_status find_dictionary(void *context, const sw_dictionary_name *name, sw_dictionary **found, sw_error *error)
{
    const sw_shard *shard = context;
    return sw_dictionary_cache_find(shard->site->dictionaries, shard->number, name, found, error);
}

static sw_status open_message(sw_shard *shard, sw_slice payload, sw_message *message, sw_identity *spilled,
                              sw_error *error)
{
    sw_dictionary_source dictionaries = {find_dictionary, shard};
    SW_TRY(sw_message_read(payload, &dictionaries, message, error));
    if (message->kind != SW_MESSAGE_REFERENCE)
        return SW_OK;
    *spilled = message->spilled;
    sw_message_free(message);
    sw_buffer bytes = {0};
    sw_path key = sw_spill_key(*spilled);
    sw_status status = sw_bucket_get(shard->site->bucket, key.text, &bytes, error);
    size_t given_size = status == SW_OK ? bytes.size : 0;
    if (status == SW_OK)
        status = sw_message_read(sw_buffer_slice(&bytes), &dictionaries, message, error);
    sw_buffer_free(&bytes);
    if (status != SW_ERR_NOT_FOUND && status != SW_ERR_CORRUPT)
        return status;
    SW_TRY(sw_bucket_confirm_loss(shard->site->bucket, key.text, given_size, error));
    return SW_ERR_CORRUPT;
}

static void advance_clock(sw_shard *shard, int64_t time_ns)
{
    int64_t trusted_ns = sw_clock_trusted();
    shard->clock_ns = shard->progress.clock_ns = SW_MAX(shard->progress.clock_ns, SW_MIN(time_ns, trusted_ns));
}

/* Whether a failure is the builder's and not the upload's, so that trying again may help. */
static bool may_pass(sw_status status)
{
    return status == SW_ERR_MEMORY || status == SW_ERR_BUSY || status == SW_ERR_IO;
}

static sw_status apply(sw_shard *shard, sw_message *message, sw_taken *taken, sw_error *error)
{
    if (!message->recording)
        return sw_store_sink(shard->store)
            ->delete_uploads(sw_store_sink(shard->store), message->tenant, message->service, message->uploads.items,
                             message->uploads.count, error);
    message->recording->repeatable = true; /* its sender cannot repeat it, but Kafka can */
    /* A gateway that starts with its clock behind has no record by which to know. */
    if (message->recording->arrival_ns < shard->clock_ns - SW_JUMP_TRUSTED_AFTER)
        message->recording->arrival_ns = shard->clock_ns;
    sw_upload_outcome outcome = sw_sink_apply_and_wait(sw_store_sink(shard->store), message->recording);
    *error = outcome.error;
    if (may_pass(outcome.status))
        return outcome.status;
    if (outcome.status != SW_OK) {
        sw_upload_outcome noted = sw_sink_apply_missed(sw_store_sink(shard->store), message->recording);
        if (may_pass(noted.status)) {
            *error = noted.error;
            return noted.status;
        }
    }
    advance_clock(shard, message->recording->arrival_ns);
    if (outcome.status != SW_OK) {
        *taken = SW_TAKEN_REFUSED;
        sw_error_locate(error, "an upload of %.*s is left out", SW_QUOTE(message->recording->service));
    } else if (outcome.duplicate) {
        *taken = SW_TAKEN_DUPLICATE;
    }
    return SW_OK;
}

static void note_loss(sw_shard *shard, int64_t offset, int64_t count, const char *cause)
{
    shard->progress.lost_messages += count;
    shard->progress.last_loss_ns = sw_clock_latest();
    sw_log(SW_LOG_ERROR, "shard %zu has lost %" PRId64 " uploads from offset %" PRId64 ": %s", shard->number, count,
           offset, cause);
}

static void skip_to(sw_shard *shard, int64_t offset)
{
    int64_t expected = shard->progress.next_offset;
    if (offset <= expected)
        return;
    if (offset > shard->progress.rewound_offset)
        note_loss(shard, expected, offset - expected,
                  "Kafka dropped them before they were built; lengthen the topic's retention");
    shard->progress.next_offset = offset;
}

void sw_shard_begins_at(sw_shard *shard, int64_t offset)
{
    pthread_mutex_lock(&shard->lock);
    skip_to(shard, offset);
    pthread_mutex_unlock(&shard->lock);
}

static void forget_seam(sw_shard *shard)
{
    shard->widest_seam = (sw_seam){0};
    shard->widest_silence_ns = 0;
}

/* A change of leader stops the partition for seconds, so it shows as the longest silence of its round. */
static void note_silence(sw_shard *shard, sw_kafka_record record)
{
    int64_t silence_ns = record.written_ns - shard->progress.highest_written_ns;
    if (silence_ns > shard->widest_silence_ns && shard->progress.next_offset) {
        shard->widest_seam = end_seam(shard);
        shard->widest_silence_ns = silence_ns;
    }
    shard->progress.highest_written_ns += SW_MAX(silence_ns, 0);
}

bool sw_shard_next_seam(sw_shard *shard, sw_seam *seam)
{
    *seam = shard->widest_seam.offset ? shard->widest_seam : end_seam(shard);
    bool was_checked = shard->is_end_checked;
    shard->is_end_checked = false;
    return seam->offset && !was_checked;
}

void sw_shard_seam_checked(sw_shard *shard, int64_t first_later)
{
    pthread_mutex_lock(&shard->lock);
    shard->is_end_checked = !shard->widest_seam.offset;
    int64_t offset = shard->is_end_checked ? shard->progress.next_offset : shard->widest_seam.offset;
    forget_seam(shard);
    if (first_later < offset) {
        note_loss(shard, first_later, offset - first_later,
                  "its partition lost its end, and they took offsets that had been read already");
        /* So that the same records are not found again. */
        shard->progress.highest_written_ns =
            SW_MAX(shard->progress.highest_written_ns, sw_clock_now() + CLOCKS_APART_MAX);
    }
    pthread_mutex_unlock(&shard->lock);
}

/* Passes over a message that comes again because its partition lost its end. Time tells those from the new ones that
 * took the lost offsets; close to the break, where clocks may disagree, identities do. */
static bool is_replayed(sw_shard *shard, sw_kafka_record record)
{
    sw_shard_progress *progress = &shard->progress;
    if (record.offset < progress->next_offset) {
        sw_log(SW_LOG_WARN,
               "shard %zu goes back from offset %" PRId64 " to %" PRId64 ": its partition has lost its end",
               shard->number, progress->next_offset, record.offset);
        progress->rewound_offset = SW_MAX(progress->rewound_offset, progress->next_offset);
        int64_t window_ns = shard->site->settings.store.retry_window_ns;
        int64_t margin_ns = SW_MIN(CLOCKS_APART_MAX, window_ns / 4);
        /* A partition that was idle has forgotten the identities of even its last messages. */
        progress->rewound_ns =
            SW_MAX(progress->last_written_ns - margin_ns, progress->clock_ns - window_ns + margin_ns);
        progress->next_offset = record.offset;
        forget_seam(shard);
    }
    note_silence(shard, record);
    skip_to(shard, record.offset);
    bool replayed = record.offset < progress->rewound_offset && record.written_ns < progress->rewound_ns;
    progress->next_offset += replayed;
    return replayed;
}

static sw_status take_locked(sw_shard *shard, sw_kafka_record record, sw_message *message, sw_status opened,
                             sw_taken *taken, sw_error *error)
{
    *taken = opened == SW_OK ? SW_TAKEN_STORED : SW_TAKEN_LOST;
    if (opened == SW_OK)
        SW_TRY(apply(shard, message, taken, error));
    else
        note_loss(shard, record.offset, 1, error->detail);
    shard->progress.next_offset = record.offset + 1;
    shard->progress.last_written_ns =
        SW_MIN(SW_MAX(shard->progress.last_written_ns, record.written_ns), sw_clock_now());
    return SW_OK;
}

sw_status sw_shard_take(sw_shard *shard, sw_kafka_record record, sw_taken *taken, sw_error *error)
{
    pthread_mutex_lock(&shard->lock);
    bool replayed = is_replayed(shard, record);
    pthread_mutex_unlock(&shard->lock);
    *taken = SW_TAKEN_DUPLICATE;
    if (replayed)
        return SW_OK;
    sw_message message;
    sw_identity spilled = {0};
    sw_status status = open_message(shard, record.bytes, &message, &spilled, error);
    if (status == SW_OK || status == SW_ERR_CORRUPT) {
        pthread_mutex_lock(&shard->lock);
        status = take_locked(shard, record, &message, status, taken, error);
        if (status == SW_OK && sw_identity_is_set(spilled))
            (void)SW_VEC_PUSH(&shard->spilled, spilled);
        pthread_mutex_unlock(&shard->lock);
    }
    sw_message_free(&message);
    return status;
}

sw_shard_progress sw_shard_get_progress(sw_shard *shard)
{
    pthread_mutex_lock(&shard->lock);
    sw_shard_progress progress = shard->progress;
    pthread_mutex_unlock(&shard->lock);
    return progress;
}

void sw_shard_caught_up(sw_shard *shard, int64_t time_ns)
{
    pthread_mutex_lock(&shard->lock);
    /* It goes back only with the clock, so that a moment in the future is not claimed for good. */
    shard->progress.complete_until_ns = SW_MIN(SW_MAX(shard->progress.complete_until_ns, time_ns), sw_clock_now());
    advance_clock(shard, time_ns);
    pthread_mutex_unlock(&shard->lock);
}

sw_forwarder_stats sw_shard_forwarder_stats(sw_shard *shard)
{
    return sw_forwarder_get_stats(shard->forwarder);
}
