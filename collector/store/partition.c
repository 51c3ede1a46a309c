#include "store/partition.h"

#include <ctype.h>

#include "store/segment_source.h"

#define FOLDER_NAME_PART_MAX 40

static void copy_readably(sw_slice name, char out[FOLDER_NAME_PART_MAX + 1])
{
    size_t size = SW_MIN(name.size, FOLDER_NAME_PART_MAX);
    for (size_t i = 0; i < size; i++)
        out[i] = (char)(name.data[i] < 0x80 && isalnum(name.data[i]) ? name.data[i] : '_');
    out[size] = '\0';
}

sw_path sw_partition_folder(sw_slice tenant, sw_slice service)
{
    char names[2][FOLDER_NAME_PART_MAX + 1];
    char hash[SW_IDENTITY_TEXT_SIZE];
    copy_readably(tenant, names[0]);
    copy_readably(service, names[1]);
    sw_identity_format(sw_identity_add(sw_identity_add((sw_identity){0}, tenant), service), hash);
    return sw_path_make("%s-%s-%s", names[0], names[1], hash);
}

static sw_slice place_text(uint8_t **next, sw_slice text)
{
    sw_slice placed = sw_slice_of(*next, text.size);
    if (text.size)
        memcpy(*next, text.data, text.size);
    *next += text.size + 1;
    return placed;
}

sw_partition *sw_partition_create(sw_shared *shared, sw_slice tenant, sw_slice service)
{
    sw_path folder = sw_partition_folder(tenant, service);
    sw_partition *partition = sw_alloc(1, sizeof *partition + tenant.size + service.size + strlen(folder.text) + 3);
    if (!partition)
        return NULL;
    uint8_t *names = (uint8_t *)(partition + 1);
    partition->tenant = place_text(&names, tenant);
    partition->service = place_text(&names, service);
    partition->folder = (const char *)place_text(&names, sw_text(folder.text)).data;
    partition->shared = shared;
    partition->waiting_end = &partition->waiting;
    partition->next_number = 1;
    pthread_mutex_init(&partition->lock, NULL);
    pthread_mutex_init(&partition->ledger_lock, NULL);
    return partition;
}

void sw_partition_number_from(sw_partition *partition, int64_t base)
{
    partition->number_base = base;
    partition->sealed_number = SW_MAX(partition->sealed_number, base);
    partition->durable_number = partition->visible_number = SW_MAX(partition->visible_number, partition->sealed_number);
    partition->next_number = partition->visible_number + 1;
}

void sw_partition_drop_head(sw_partition *partition)
{
    sw_head *head = partition->oldest_head;
    partition->oldest_head = head->newer;
    sw_head_note_sealed(head);
    if (head->is_deferred) {
        head->newer = partition->sealed_heads;
        partition->sealed_heads = head;
    } else {
        sw_head_release(head);
    }
}

/* Those that no view reads. None can be taken of them any more. */
static void free_sealed_heads(sw_partition *partition)
{
    for (sw_head **link = &partition->sealed_heads; *link;) {
        sw_head *head = *link;
        if (head->users > 1) {
            link = &head->newer;
        } else {
            *link = head->newer;
            sw_head_release(head);
        }
    }
}

sw_journal_mark sw_partition_needed_mark(sw_partition *partition)
{
    free_sealed_heads(partition);
    sw_journal_mark oldest = partition->oldest_head ? partition->oldest_head->journal_mark : UINT64_MAX;
    for (const sw_head *head = partition->sealed_heads; head; head = head->newer)
        oldest = SW_MIN(oldest, head->journal_mark);
    return partition->ledger_outdated ? 0 : oldest;
}

void sw_partition_destroy(sw_partition *partition)
{
    sw_partition_lock(partition);
    sw_partition_unlock(partition);
    while (partition->oldest_head)
        sw_partition_drop_head(partition);
    free_sealed_heads(partition);
    sw_chunk_list_release(&partition->shared_chunks);
    for (size_t i = 0; i < partition->chunks.count; i++)
        sw_chunk_release(partition->chunks.items[i]);
    SW_VEC_FREE(&partition->chunks);
    SW_VEC_FREE(&partition->deleted);
    sw_identities_free(&partition->identities);
    sw_step_states_free(&partition->states);
    SW_VEC_FREE(&partition->state_files);
    sw_damage_list_free(&partition->damaged);
    pthread_mutex_destroy(&partition->lock);
    pthread_mutex_destroy(&partition->ledger_lock);
    sw_free(partition);
}

static sw_waiting_upload *take_oldest_waiting(sw_partition *partition)
{
    sw_waiting_upload *oldest = partition->waiting;
    partition->waiting = oldest->next;
    if (!partition->waiting)
        partition->waiting_end = &partition->waiting;
    return oldest;
}

void sw_partition_lock(sw_partition *partition)
{
    pthread_mutex_lock(&partition->lock);
    while (partition->waiting && partition->waiting->durable) {
        sw_waiting_upload *done = take_oldest_waiting(partition);
        partition->visible_number = done->upload->header.number;
        memcpy(done->head->durable, done->symbol_counts, sizeof done->symbol_counts);
        sw_head_add(done->head, done->upload);
        if (done->state)
            sw_step_states_put(&partition->states, done->state);
        sw_free(done);
    }
}

static void publish(atomic_size_t *own, atomic_size_t *total, size_t bytes)
{
    size_t earlier = atomic_load_explicit(own, memory_order_relaxed);
    if (bytes == earlier)
        return;
    atomic_store_explicit(own, bytes, memory_order_relaxed);
    atomic_fetch_add_explicit(total, bytes - earlier, memory_order_relaxed);
}

void sw_partition_unlock(sw_partition *partition)
{
    size_t bytes = partition->states.resident_bytes;
    size_t body_bytes = 0;
    for (const sw_head *head = partition->oldest_head; head; head = head->newer) {
        bytes += sw_head_bytes(head);
        body_bytes += head->body_bytes;
    }
    publish(&partition->head_bytes, &partition->shared->head_bytes, bytes);
    publish(&partition->body_bytes, &partition->shared->body_bytes, body_bytes);
    pthread_mutex_unlock(&partition->lock);
}

void sw_partition_freeze_head(sw_partition *partition)
{
    if (partition->open_head)
        sw_interner_drop_indexes(&partition->open_head->interner);
    partition->open_head = NULL;
}

sw_head *sw_partition_add_head(sw_partition *partition, int64_t first_number, sw_journal_mark mark, bool is_deferred)
{
    sw_partition_freeze_head(partition);
    partition->journaled = true;
    sw_head **link = &partition->oldest_head;
    while (*link)
        link = &(*link)->newer;
    sw_head *head = partition->open_head = *link = sw_head_create(first_number, mark);
    if (head) {
        head->is_deferred = is_deferred;
        head->journal = (sw_journal_home){partition->shared->options.files, partition->shared->options.directory};
    }
    return head;
}

void sw_partition_drop_waiting(sw_partition *partition)
{
    while (partition->waiting) {
        sw_waiting_upload *failed = take_oldest_waiting(partition);
        sw_identities_forget(&partition->identities, &failed->upload->header);
        partition->next_number = SW_MIN(partition->next_number, failed->upload->header.number);
        /* Its symbols stay in the head, and the next record carries them again. */
        memcpy(failed->head->journaled, failed->head->durable, sizeof failed->head->durable);
        failed->head->waiting--;
        sw_step_state_destroy(failed->state);
        sw_free(failed);
    }
    /* A head's first number is its first upload's. */
    if (partition->open_head && partition->open_head->uploads.count == 0)
        partition->open_head->first_number = partition->next_number;
}

void sw_partition_replace_chunks(sw_partition *partition, size_t position, size_t count, sw_chunk *chunk)
{
    sw_chunk_list_release(&partition->shared_chunks);
    sw_chunk **place = partition->chunks.items + position;
    for (size_t i = 0; i < count; i++) {
        partition->chunk_bytes -= place[i]->size;
        sw_chunk_retire(place[i], &partition->retired_chunks);
        sw_chunk_release(place[i]);
    }
    size_t added = chunk != NULL;
    memmove((void *)(place + added), (void *)(place + count),
            (partition->chunks.count - position - count) * sizeof(sw_chunk *));
    partition->chunk_count = partition->chunks.count = partition->chunks.count - count + added;
    if (chunk) {
        *place = chunk;
        partition->chunk_bytes += chunk->size;
    }
}

size_t sw_partition_head_count(const sw_partition *partition)
{
    size_t count = 0;
    for (const sw_head *head = partition->oldest_head; head; head = head->newer)
        count++;
    return count;
}

typedef struct {
    sw_snapshot visible;
    sw_number_set deleted;
    sw_partition *partition; /* whose names and notes it borrows; NULL for a service that has none */
} whole_snapshot;

static bool add_segment(sw_snapshot *snapshot, sw_segment *segment)
{
    if (segment)
        snapshot->segments[snapshot->segment_count++] = segment;
    return segment != NULL;
}

/* A note about a folder in which nothing was readable has only that folder's name to say whose it is, and the name
 * gives away a tenant and a service. NULL if the note is certainly another tenant's. */
static const char *note_for_tenant(const char *note, sw_slice tenant)
{
    if (!sw_slice_starts_with(sw_text(note), SW_CHUNK_DIRECTORY "/"))
        return note;
    const char *folder = note + sizeof SW_CHUNK_DIRECTORY;
    char own[FOLDER_NAME_PART_MAX + 1];
    copy_readably(tenant, own);
    size_t size = strcspn(folder, "-/");
    if (folder[size] == '-' && !sw_slice_is(sw_slice_of(folder, size), own))
        return NULL;
    bool is_certain = folder[size] == '-' && size < FOLDER_NAME_PART_MAX && !strchr(own, '_');
    return is_certain ? note : SW_CHUNK_DIRECTORY ": a folder that may be this tenant's cannot be read";
}

static bool list_damage(sw_snapshot *snapshot, const sw_damage_list *own, const sw_damage_list *shared)
{
    const char **names = sw_alloc(own->count + shared->count, sizeof(const char *));
    snapshot->damaged = names;
    for (size_t i = 0; names && i < own->count + shared->count; i++) {
        const sw_damage *damage = i < own->count ? own->items[i] : shared->items[i - own->count];
        const char *note = i < own->count ? damage->note : note_for_tenant(damage->note, snapshot->tenant);
        if (note && !damage->ended)
            names[snapshot->damaged_count++] = note;
    }
    return names != NULL;
}

sw_snapshot *sw_partition_snapshot(sw_partition *partition, size_t first_chunk, size_t chunk_count, size_t head_count,
                                   const sw_damage_list *damaged)
{
    whole_snapshot *whole = sw_alloc(1, sizeof *whole);
    if (!whole)
        return NULL;
    if (partition->shared) {
        whole->partition = partition;
        partition->users++;
    }
    sw_snapshot *snapshot = &whole->visible;
    *snapshot = (sw_snapshot){.tenant = partition->tenant,
                              .service = partition->service,
                              .last_number = partition->visible_number,
                              .segments = sw_alloc(chunk_count + head_count, sizeof(sw_segment *))};
    bool fits = snapshot->segments && list_damage(snapshot, &partition->damaged, damaged) &&
                sw_number_set_append(&whole->deleted, partition->deleted.items, partition->deleted.count);
    for (size_t i = 0; fits && i < chunk_count; i++)
        fits = add_segment(snapshot, sw_segment_of_chunk(partition->chunks.items[first_chunk + i], &whole->deleted));
    for (sw_head *head = partition->oldest_head; fits && head_count > 0; head = head->newer, head_count--) {
        if (head->uploads.count > 0)
            fits = add_segment(snapshot, sw_segment_of_head(head, &whole->deleted));
    }
    if (fits)
        return snapshot;
    sw_snapshot_release(snapshot);
    return NULL;
}

const sw_number_set *sw_snapshot_deleted(const sw_snapshot *snapshot)
{
    return &((const whole_snapshot *)snapshot)->deleted;
}

void sw_snapshot_release(sw_snapshot *snapshot)
{
    if (!snapshot)
        return;
    for (size_t i = 0; i < snapshot->segment_count; i++)
        sw_segment_destroy(snapshot->segments[i]);
    sw_chunk_list_release(&snapshot->chunks);
    sw_free((void *)snapshot->segments);
    sw_free((void *)snapshot->damaged);
    whole_snapshot *whole = (whole_snapshot *)snapshot;
    SW_VEC_FREE(&whole->deleted);
    if (whole->partition)
        whole->partition->users--;
    sw_free(snapshot);
}
