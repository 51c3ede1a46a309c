#include "forward/outbox.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/log.h"
#include "store/data_directory.h"

#define VERSION SW_OUTBOX_VERSION
#define CURSORS_MAGIC "SWCURSOR"
#define BATCH_MAGIC "SWOUTBOX"
#define SEQUENCE_DIGITS 16

typedef struct {
    uint64_t sequence;
    sw_outbox_totals size;
} batch;

typedef struct {
    sw_slice tenant;
    sw_slice service;
    sw_outbox_cursor committed;
    sw_outbox_cursor staged; /* the same, unless a commit is due */
} partition;

typedef struct {
    SW_VEC(partition) all;
    sw_hash_index index; /* of positions plus one */
    sw_arena names;
} partition_table;

struct sw_outbox {
    const sw_files *files;
    char *directory;
    uint64_t bytes_max;

    /* The adding thread's. */
    uint64_t last_sequence;
    sw_buffer staged;
    bool commit_due;
    bool commit_failed;

    /* The taking thread's. */
    uint64_t refused_bytes;

    pthread_mutex_t lock; /* never held during I/O. The adding thread reads `partitions` without it */
    partition_table partitions;
    SW_VEC(batch) batches; /* oldest first, from `oldest` on */
    size_t oldest;
    sw_outbox_totals totals;
};

static sw_path cursors_path(const sw_outbox *outbox)
{
    return sw_path_make("%s/" SW_OUTBOX_CURSORS_NAME, outbox->directory);
}

static sw_path batch_path(const sw_outbox *outbox, uint64_t sequence, const char *suffix)
{
    return sw_path_make("%s/%0*" PRIx64 "%s", outbox->directory, SEQUENCE_DIGITS, sequence, suffix);
}

static sw_status remove_file(const sw_outbox *outbox, const char *path, sw_error *error)
{
    int code = outbox->files->remove(outbox->files, path);
    return sw_files_check(code == ENOENT ? 0 : code, "remove", path, error);
}

static uint32_t hash_names(sw_slice tenant, sw_slice service)
{
    return (uint32_t)sw_hash_pair(sw_hash_bytes(tenant), sw_hash_bytes(service));
}

/* The partition's slot, or the free one where it belongs. The index must have a capacity. */
static sw_slot *find_slot(const partition_table *table, sw_slice tenant, sw_slice service)
{
    sw_slot *slot = sw_hash_index_first(&table->index, hash_names(tenant, service));
    for (; slot->id; slot = sw_hash_index_next(&table->index, slot)) {
        const partition *known = &table->all.items[slot->id - 1];
        if (sw_slice_equal(known->tenant, tenant) && sw_slice_equal(known->service, service))
            break;
    }
    return slot;
}

/* NULL when memory runs out. */
static partition *find_or_add(partition_table *table, sw_slice tenant, sw_slice service)
{
    if (!sw_hash_index_reserve(&table->index))
        return NULL;
    sw_slot *slot = find_slot(table, tenant, service);
    if (!slot->id) {
        partition added = {.tenant = sw_arena_copy(&table->names, tenant),
                           .service = sw_arena_copy(&table->names, service)};
        if (!added.tenant.data || !added.service.data || !SW_VEC_PUSH(&table->all, added))
            return NULL;
        sw_hash_index_fill(&table->index, slot, hash_names(tenant, service), (uint32_t)table->all.count);
    }
    return &table->all.items[slot->id - 1];
}

/* NULL if it has no cursor. */
static const partition *find(const partition_table *table, sw_slice tenant, sw_slice service)
{
    uint32_t id = table->all.count ? find_slot(table, tenant, service)->id : 0;
    return id ? &table->all.items[id - 1] : NULL;
}

static void free_table(partition_table *table)
{
    SW_VEC_FREE(&table->all);
    sw_hash_index_free(&table->index);
    sw_arena_free(&table->names);
}

static sw_status save_cursors(const sw_outbox *outbox, uint64_t last_sequence, sw_error *error)
{
    sw_buffer content = {0};
    sw_buffer_put_varint(&content, last_sequence);
    for (size_t i = 0; i < outbox->partitions.all.count; i++) {
        const partition *saved = &outbox->partitions.all.items[i];
        sw_buffer_put_sized(&content, saved->tenant);
        sw_buffer_put_sized(&content, saved->service);
        sw_buffer_put_varint(&content, (uint64_t)saved->staged.number);
        sw_buffer_put_varint(&content, saved->staged.partial);
        sw_buffer_put_signed(&content, saved->staged.resume_ns);
    }
    sw_path path = cursors_path(outbox);
    sw_status status = content.failed ? SW_FAIL_MEMORY(error)
                                      : sw_files_save(outbox->files, path.text, CURSORS_MAGIC, VERSION,
                                                      sw_buffer_slice(&content), error);
    sw_buffer_free(&content);
    return status;
}

static sw_status parse_cursors(sw_outbox *outbox, sw_slice content, sw_error *error)
{
    sw_cursor in = sw_cursor_over(content);
    outbox->last_sequence = sw_cursor_below(&in, INT64_MAX);
    while (sw_cursor_left(&in)) {
        sw_slice tenant = sw_cursor_sized(&in);
        sw_slice service = sw_cursor_sized(&in);
        partition *loaded = find_or_add(&outbox->partitions, tenant, service);
        if (!loaded)
            return SW_FAIL_MEMORY(error);
        loaded->committed.number = (int64_t)sw_cursor_below(&in, INT64_MAX);
        loaded->committed.partial = sw_cursor_below(&in, 2);
        loaded->committed.resume_ns = sw_cursor_signed(&in);
        loaded->staged = loaded->committed;
    }
    return in.failed ? SW_FAIL(error, SW_ERR_CORRUPT, "%s/cursors does not decode", outbox->directory) : SW_OK;
}

static sw_status load_cursors(sw_outbox *outbox, sw_error *error)
{
    sw_buffer content = {0};
    sw_path path = cursors_path(outbox);
    sw_status status = sw_files_load(outbox->files, path.text, CURSORS_MAGIC, VERSION, &content, error);
    if (status == SW_OK)
        status = parse_cursors(outbox, sw_buffer_slice(&content), error);
    sw_buffer_free(&content);
    if (status == SW_ERR_CORRUPT)
        sw_error_locate(error, "what was sent to Kafka is unknown (remove the file to send all that is stored again, "
                               "under new ids)");
    return status == SW_ERR_NOT_FOUND ? SW_OK : status;
}

static sw_outbox_totals measure(sw_slice messages)
{
    sw_outbox_totals size = {.bytes = messages.size};
    sw_outbox_message message;
    for (sw_cursor at = sw_cursor_over(messages); sw_outbox_message_next(&at, &message);)
        size.messages++;
    return size;
}

/* Room must have been reserved. */
static void enqueue(sw_outbox *outbox, uint64_t sequence, sw_slice messages)
{
    sw_outbox_totals size = measure(messages);
    outbox->batches.items[outbox->batches.count++] = (batch){.sequence = sequence, .size = size};
    outbox->totals.messages += size.messages;
    outbox->totals.bytes += size.bytes;
}

static void dequeue(sw_outbox *outbox)
{
    pthread_mutex_lock(&outbox->lock);
    batch *items = outbox->batches.items;
    outbox->totals.messages -= items[outbox->oldest].size.messages;
    outbox->totals.bytes -= items[outbox->oldest].size.bytes;
    if (++outbox->oldest * 2 >= outbox->batches.count) {
        outbox->batches.count -= outbox->oldest;
        memmove(items, items + outbox->oldest, outbox->batches.count * sizeof *items);
        outbox->oldest = 0;
    }
    pthread_mutex_unlock(&outbox->lock);
}

/* SW_ERR_NOT_FOUND if its messages are lost, which has then been logged. */
static sw_status load_batch(const sw_outbox *outbox, uint64_t sequence, sw_buffer *messages, sw_error *error)
{
    sw_path path = batch_path(outbox, sequence, ".batch");
    sw_status status = sw_files_load(outbox->files, path.text, BATCH_MAGIC, VERSION, messages, error);
    if (status != SW_ERR_CORRUPT && status != SW_ERR_NOT_FOUND)
        return status;
    sw_log(SW_LOG_ERROR, "kafka: a batch of messages is lost, so Kafka's totals will fall short: %s", error->detail);
    /* If this fails, the next start reports the same loss again. */
    (void)outbox->files->rename(outbox->files, path.text, batch_path(outbox, sequence, ".damaged").text);
    sw_buffer_clear(messages);
    return SW_ERR_NOT_FOUND;
}

static sw_status recover_batch(sw_outbox *outbox, uint64_t sequence, sw_error *error)
{
    if (!SW_VEC_RESERVE(&outbox->batches, 1))
        return SW_FAIL_MEMORY(error);
    sw_buffer messages = {0};
    sw_status status = load_batch(outbox, sequence, &messages, error);
    if (status == SW_OK)
        enqueue(outbox, sequence, sw_buffer_slice(&messages));
    sw_buffer_free(&messages);
    return status == SW_ERR_NOT_FOUND ? SW_OK : status;
}

/* Names come in byte order: oldest first, and a batch before its refused messages. */
static sw_status recover_file(sw_outbox *outbox, const char *name, sw_error *error)
{
    sw_path path = sw_path_make("%s/%s", outbox->directory, name);
    if (sw_name_ends_with(name, SW_UNFINISHED_SUFFIX))
        return remove_file(outbox, path.text, error);
    if (strspn(name, "0123456789abcdef") != SEQUENCE_DIGITS)
        return SW_OK;
    bool refused = strcmp(name + SEQUENCE_DIGITS, ".refused") == 0;
    if (!refused && strcmp(name + SEQUENCE_DIGITS, ".batch") != 0)
        return SW_OK;

    uint64_t sequence = strtoull(name, NULL, 16);
    bool queued = outbox->batches.count && outbox->batches.items[outbox->batches.count - 1].sequence == sequence;
    if (queued || sequence > outbox->last_sequence)
        return remove_file(outbox, path.text, error);
    if (refused) {
        int code = outbox->files->rename(outbox->files, path.text, batch_path(outbox, sequence, ".batch").text);
        SW_TRY(sw_files_check(code, "rename", path.text, error));
    }
    return recover_batch(outbox, sequence, error);
}

static sw_status recover(sw_outbox *outbox, sw_error *error)
{
    const sw_files *files = outbox->files;
    SW_TRY(sw_files_make_directories(files, outbox->directory, error));
    SW_TRY(load_cursors(outbox, error));
    sw_key_set names = {0};
    sw_status status = sw_files_check(files->list(files, outbox->directory, &names), "list", outbox->directory, error);
    for (size_t i = 0; status == SW_OK && i < names.keys.count; i++)
        status = recover_file(outbox, (const char *)names.keys.items[i].data, error);
    sw_key_set_free(&names);
    SW_TRY(status);
    /* The previous process may have died before its last commit was durable, or have left a batch that was not
     * committed and whose sequence will be used again. Settle both before anything is sent. */
    return sw_files_check(files->sync_directory(files, outbox->directory), "sync", outbox->directory, error);
}

sw_status sw_outbox_open(const sw_files *files, const char *directory, uint64_t bytes_max, sw_outbox **outbox,
                         sw_error *error)
{
    sw_outbox *opened = sw_alloc(1, sizeof *opened);
    if (!opened)
        return SW_FAIL_MEMORY(error);
    *opened = (sw_outbox){.files = files,
                          .directory = sw_copy_text(directory),
                          .bytes_max = bytes_max,
                          .lock = PTHREAD_MUTEX_INITIALIZER};
    sw_status status = opened->directory ? recover(opened, error) : SW_FAIL_MEMORY(error);
    if (status == SW_OK)
        *outbox = opened;
    else
        sw_outbox_close(opened);
    return status;
}

void sw_outbox_close(sw_outbox *outbox)
{
    if (!outbox)
        return;
    SW_VEC_FREE(&outbox->batches);
    free_table(&outbox->partitions);
    sw_buffer_free(&outbox->staged);
    sw_free(outbox->directory);
    sw_free(outbox);
}

sw_outbox_cursor sw_outbox_get_cursor(sw_outbox *outbox, sw_slice tenant, sw_slice service)
{
    pthread_mutex_lock(&outbox->lock);
    const partition *known = find(&outbox->partitions, tenant, service);
    sw_outbox_cursor cursor = known ? known->committed : (sw_outbox_cursor){0};
    pthread_mutex_unlock(&outbox->lock);
    return cursor;
}

bool sw_outbox_partition(sw_outbox *outbox, size_t index, sw_slice *tenant, sw_slice *service)
{
    pthread_mutex_lock(&outbox->lock);
    bool found = index < outbox->partitions.all.count;
    if (found) {
        *tenant = outbox->partitions.all.items[index].tenant;
        *service = outbox->partitions.all.items[index].service;
    }
    pthread_mutex_unlock(&outbox->lock);
    return found;
}

bool sw_outbox_has_room(sw_outbox *outbox, size_t bytes)
{
    uint64_t used = sw_outbox_get_totals(outbox).bytes + outbox->staged.size;
    return used == 0 || used + bytes <= outbox->bytes_max;
}

sw_status sw_outbox_add(sw_outbox *outbox, sw_slice tenant, sw_slice service, sw_outbox_cursor cursor,
                        sw_slice messages, sw_error *error)
{
    assert(!outbox->commit_failed);
    pthread_mutex_lock(&outbox->lock);
    partition *moved = SW_VEC_RESERVE(&outbox->batches, 1) ? find_or_add(&outbox->partitions, tenant, service) : NULL;
    pthread_mutex_unlock(&outbox->lock);
    if (!moved || !sw_buffer_reserve(&outbox->staged, messages.size)) {
        outbox->staged.failed = false; /* what was staged before is whole */
        return SW_FAIL_MEMORY(error);
    }
    sw_buffer_put(&outbox->staged, messages);
    moved->staged = cursor;
    outbox->commit_due = true;
    return SW_OK;
}

sw_status sw_outbox_keep_cursors(sw_outbox *outbox, const sw_partition_list *partitions, sw_error *error)
{
    assert(!outbox->commit_due);
    partition_table other = {0};
    bool good = true;
    for (size_t i = 0; good && i < partitions->count; i++) {
        const partition *known = find(&outbox->partitions, partitions->items[i].tenant, partitions->items[i].service);
        partition *kept = known ? find_or_add(&other, known->tenant, known->service) : NULL;
        good = kept || !known;
        if (kept)
            kept->staged = kept->committed = known->committed;
    }
    if (good && other.all.count < outbox->partitions.all.count) {
        partition_table old = outbox->partitions;
        pthread_mutex_lock(&outbox->lock);
        outbox->partitions = other;
        pthread_mutex_unlock(&outbox->lock);
        other = old;
        outbox->commit_due = true;
    }
    free_table(&other);
    return good ? SW_OK : SW_FAIL_MEMORY(error);
}

bool sw_outbox_is_commit_due(const sw_outbox *outbox)
{
    return outbox->commit_due;
}

size_t sw_outbox_staged_bytes(const sw_outbox *outbox)
{
    return outbox->staged.size;
}

sw_status sw_outbox_commit(sw_outbox *outbox, sw_error *error)
{
    if (!outbox->commit_due)
        return SW_OK;
    outbox->commit_failed = true;
    sw_slice messages = sw_buffer_slice(&outbox->staged);
    uint64_t sequence = outbox->last_sequence + (messages.size > 0);
    if (messages.size) {
        sw_path path = batch_path(outbox, sequence, ".batch");
        SW_TRY(sw_files_save(outbox->files, path.text, BATCH_MAGIC, VERSION, messages, error));
    }
    SW_TRY(save_cursors(outbox, sequence, error));

    pthread_mutex_lock(&outbox->lock);
    if (messages.size)
        enqueue(outbox, sequence, messages);
    for (size_t i = 0; i < outbox->partitions.all.count; i++)
        outbox->partitions.all.items[i].committed = outbox->partitions.all.items[i].staged;
    pthread_mutex_unlock(&outbox->lock);
    outbox->last_sequence = sequence;
    outbox->commit_due = outbox->commit_failed = false;
    sw_buffer_free(&outbox->staged);
    return SW_OK;
}

/* 0 if there is none. */
static uint64_t oldest_sequence(sw_outbox *outbox)
{
    pthread_mutex_lock(&outbox->lock);
    uint64_t sequence = outbox->oldest < outbox->batches.count ? outbox->batches.items[outbox->oldest].sequence : 0;
    pthread_mutex_unlock(&outbox->lock);
    return sequence;
}

sw_status sw_outbox_take(sw_outbox *outbox, sw_buffer *messages, sw_error *error)
{
    for (uint64_t sequence = oldest_sequence(outbox); sequence; sequence = oldest_sequence(outbox)) {
        sw_status status = load_batch(outbox, sequence, messages, error);
        if (status != SW_ERR_NOT_FOUND)
            return status;
        dequeue(outbox);
    }
    return SW_FAIL(error, SW_ERR_NOT_FOUND, "the outbox is empty");
}

sw_status sw_outbox_finish(sw_outbox *outbox, sw_slice refused, sw_error *error)
{
    uint64_t sequence = oldest_sequence(outbox);
    assert(sequence);
    sw_path path = batch_path(outbox, sequence, ".refused");
    bool keep = refused.size && (!outbox->refused_bytes || outbox->refused_bytes + refused.size <= outbox->bytes_max);
    if (keep)
        SW_TRY(sw_files_save(outbox->files, path.text, BATCH_MAGIC, VERSION, refused, error));
    /* Not synced: a batch that comes back after a power loss is only sent again. */
    SW_TRY(remove_file(outbox, batch_path(outbox, sequence, ".batch").text, error));
    if (keep) {
        outbox->refused_bytes += refused.size;
        sw_log(SW_LOG_ERROR, "kafka: %" PRIu64 " refused messages are kept in %s, and will be sent at the next start",
               measure(refused).messages, path.text);
    } else if (refused.size) {
        sw_log(SW_LOG_ERROR,
               "kafka: %" PRIu64 " refused messages are dropped, so Kafka's totals will fall short: "
               "those already kept are as large as the outbox may be",
               measure(refused).messages);
    }
    dequeue(outbox);
    return SW_OK;
}

sw_outbox_totals sw_outbox_get_totals(sw_outbox *outbox)
{
    pthread_mutex_lock(&outbox->lock);
    sw_outbox_totals totals = outbox->totals;
    pthread_mutex_unlock(&outbox->lock);
    return totals;
}

/* NULL for a file that is not the outbox's. */
static const char *magic_of(const char *name)
{
    if (strcmp(name, SW_OUTBOX_CURSORS_NAME) == 0)
        return CURSORS_MAGIC;
    if (strcmp(name, SW_OUTBOX_EPOCHS_NAME) == 0)
        return SW_EPOCHS_MAGIC;
    bool numbered = strspn(name, "0123456789abcdef") == SEQUENCE_DIGITS;
    return numbered && !sw_name_ends_with(name, SW_UNFINISHED_SUFFIX) ? BATCH_MAGIC : NULL;
}

sw_status sw_outbox_verify(const sw_files *files, const char *data_directory,
                           void (*found)(void *context, const char *path, const char *problem), void *context,
                           uint64_t *problems, sw_error *error)
{
    sw_key_set names = {0};
    sw_status status =
        sw_files_list(files, sw_path_make("%s/" SW_OUTBOX_DIRECTORY, data_directory).text, &names, error);
    for (size_t i = 0; status == SW_OK && i < names.keys.count; i++) {
        const char *name = (const char *)names.keys.items[i].data;
        const char *magic = magic_of(name);
        if (!magic)
            continue;
        sw_path path = sw_path_make(SW_OUTBOX_DIRECTORY "/%s", name);
        sw_buffer bytes = {0};
        status = sw_files_read_all(files, sw_path_make("%s/%s", data_directory, path.text).text, &bytes, error);
        if (status == SW_OK)
            status = sw_envelope_unwrap(sw_buffer_slice(&bytes), magic, VERSION, &(sw_slice){0}, error);
        sw_buffer_free(&bytes);
        if (status == SW_ERR_CORRUPT || status == SW_ERR_IO) {
            found(context, path.text, error->detail);
            ++*problems;
            status = SW_OK;
        }
    }
    sw_key_set_free(&names);
    return status;
}
