#include "store/ledger.h"

#include "base/log.h"
#include "ledger.pb-c.h"
#include "store/state_files.h"
#include "store/stored_text.h"

#define LEDGER_MAGIC "SWLEDGER"

/* A change to the ledger, which takes effect once it is saved. */
typedef struct {
    sw_number_set deleted;
    const sw_upload *uploads;
    size_t upload_count;
    sw_key_set captures; /* whose states go */
    int64_t shed_file;   /* whose states go too; or 0 */
    int64_t lost_until_ns;
} change;

static sw_path key_of(const char *folder)
{
    return sw_path_make("%s/" SW_LEDGER_NAME, folder);
}

static bool goes(const sw_step_state *state, const void *context)
{
    const change *next = context;
    return (next->shed_file && state->file == next->shed_file) ||
           sw_key_set_find(&next->captures, sw_slice_of(&state->key, sizeof state->key)) != SW_NO_KEY;
}

/* Appends the list of the files that hold these states. */
static void encode_states(const sw_partition *partition, const sw_step_state_list *states, int64_t lost_until_ns,
                          sw_arena *arena, sw_buffer *out)
{
    size_t count = partition->state_files.count;
    Stackwell__Store__StateFile *files = sw_arena_alloc(arena, count + 1, sizeof *files);
    Stackwell__Store__Ledger ledger = STACKWELL__STORE__LEDGER__INIT;
    ledger.state_files = (Stackwell__Store__StateFile **)sw_arena_alloc(arena, count + 1, sizeof(void *));
    out->failed |= !files || !ledger.state_files;
    for (size_t i = 0; !out->failed && i < count; i++) {
        const sw_state_file *file = &partition->state_files.items[i];
        stackwell__store__state_file__init(&files[i]);
        files[i].number = file->number;
        files[i].live.len = file->count / 8 + 1;
        out->failed |= !(files[i].live.data = sw_arena_alloc(arena, files[i].live.len, 1));
        if (file->live_bytes)
            ledger.state_files[ledger.n_state_files++] = &files[i];
    }
    if (out->failed)
        return;
    for (size_t i = 0; i < states->count; i++) {
        const sw_step_state *state = states->items[i];
        uint8_t *live = files[sw_state_file_find(partition, state->file) - partition->state_files.items].live.data;
        live[state->position / 8] |= (uint8_t)(1U << state->position % 8);
    }
    ledger.number_base = partition->number_base;
    ledger.last_state_file = partition->last_state_file;
    ledger.states_lost_until_ns = lost_until_ns;
    if (sw_buffer_reserve(out, stackwell__store__ledger__get_packed_size(&ledger)))
        out->size += stackwell__store__ledger__pack(&ledger, out->data + out->size);
}

static sw_status put(sw_partition *partition, const sw_buffer *content, sw_error *error)
{
    sw_chunk_store *objects = partition->shared->objects;
    sw_buffer bytes = {0};
    sw_envelope_wrap(LEDGER_MAGIC, SW_FORMAT_VERSION, sw_buffer_slice(content), &bytes);
    sw_object_writer *writer = NULL;
    sw_status status = content->failed || bytes.failed
                           ? SW_FAIL_MEMORY(error)
                           : objects->begin(objects, key_of(partition->folder).text, &writer, error);
    if (status == SW_OK)
        status = objects->append(writer, sw_buffer_slice(&bytes), error);
    if (status == SW_OK)
        status = objects->commit(writer, error);
    else if (writer)
        objects->abandon(writer);
    if (status == SW_OK) {
        partition->ledger_bytes += bytes.size - partition->ledger_size;
        partition->ledger_size = bytes.size;
    }
    sw_buffer_free(&bytes);
    return status;
}

/* `content` has all that comes before the states. */
static sw_status put_with_states(sw_partition *partition, change *next, const sw_step_state_list *pinned,
                                 sw_buffer *content, sw_error *error)
{
    sw_step_state_list staying = {0};
    if (!SW_VEC_RESERVE(&staying, pinned->count))
        return SW_FAIL_MEMORY(error);
    for (size_t i = 0; i < pinned->count; i++) {
        sw_step_state *state = pinned->items[i];
        if (!goes(state, next))
            staying.items[staying.count++] = state;
        else if (next->shed_file)
            next->lost_until_ns = SW_MAX(next->lost_until_ns, state->expiry_ns);
    }
    sw_arena arena = {0};
    sw_status status = sw_state_files_write(partition, &staying, error);
    if (status == SW_OK) {
        encode_states(partition, &staying, next->lost_until_ns, &arena, content);
        status = put(partition, content, error);
    }
    sw_arena_free(&arena);
    SW_VEC_FREE(&staying);
    return status;
}

/* With the partition's lock. */
static void take_effect(sw_partition *partition, change *next)
{
    sw_number_set before = partition->deleted;
    partition->deleted = next->deleted;
    next->deleted = before;
    for (size_t i = 0; i < next->upload_count; i++)
        sw_identities_forget(&partition->identities, &next->uploads[i]);
    if (next->captures.keys.count > 0 || next->shed_file)
        sw_step_states_remove_if(&partition->states, goes, next);
    partition->states.lost_until_ns = next->lost_until_ns;
}

/* With the ledger's lock, which whoever changes the tombstones or the files of states holds. */
static sw_status save_change(sw_partition *partition, change *next, sw_error *error)
{
    sw_buffer content = {0};
    sw_step_state_list pinned = {0};
    sw_partition_lock(partition);
    int64_t sealed_number = partition->sealed_number;
    sw_buffer_put_sized(&content, partition->tenant);
    sw_buffer_put_sized(&content, partition->service);
    sw_buffer_put_varint(&content, (uint64_t)sealed_number);
    sw_buffer_put_varint(&content, (uint64_t)partition->visible_number);
    sw_number_set_write(&next->deleted, &content);
    next->lost_until_ns = partition->states.lost_until_ns;
    bool ready = sw_step_states_pin(&partition->states, &pinned);
    sw_partition_unlock(partition);

    sw_status status = ready ? put_with_states(partition, next, &pinned, &content, error) : SW_FAIL_MEMORY(error);
    sw_buffer_free(&content);

    sw_partition_lock(partition);
    sw_step_states_unpin(&pinned);
    if (status == SW_OK) {
        partition->ledger_outdated &= partition->sealed_number != sealed_number;
        partition->saved_sealed_number = sealed_number;
        take_effect(partition, next);
    }
    sw_partition_unlock(partition);
    if (status == SW_OK)
        sw_state_files_remove_unused(partition);
    return status;
}

static sw_status finish_change(sw_partition *partition, change *next, bool ready, sw_error *error)
{
    sw_status status = ready ? save_change(partition, next, error) : SW_FAIL_MEMORY(error);
    pthread_mutex_unlock(&partition->ledger_lock);
    SW_VEC_FREE(&next->deleted);
    sw_key_set_free(&next->captures);
    return status;
}

sw_status sw_ledger_save(sw_partition *partition, sw_error *error)
{
    return sw_ledger_delete(partition, NULL, 0, error);
}

sw_status sw_ledger_delete(sw_partition *partition, const sw_upload *uploads, size_t count, sw_error *error)
{
    change next = {.uploads = uploads, .upload_count = count};
    pthread_mutex_lock(&partition->ledger_lock);
    bool ready = sw_number_set_append(&next.deleted, partition->deleted.items, partition->deleted.count);
    for (size_t i = 0; ready && i < count; i++) {
        const sw_identity *capture = &uploads[i].capture;
        ready = SW_VEC_PUSH(&next.deleted, (sw_number_range){uploads[i].number, uploads[i].number}) &&
                (!sw_identity_is_set(*capture) ||
                 sw_key_set_add(&next.captures, sw_slice_of(capture, sizeof *capture)) != SW_NO_KEY);
    }
    sw_number_set_settle(&next.deleted);
    return finish_change(partition, &next, ready, error);
}

sw_status sw_ledger_forget_purged(sw_partition *partition, const sw_number_set *purged, sw_number_range span,
                                  sw_error *error)
{
    if (!sw_number_set_overlaps(purged, span.first, span.last))
        return SW_OK;
    change next = {0};
    pthread_mutex_lock(&partition->ledger_lock);
    bool ready = sw_number_set_subtract(&partition->deleted, purged, span, &next.deleted);
    return finish_change(partition, &next, ready, error);
}

sw_status sw_ledger_shed(sw_partition *partition, const char *reason, bool *shed, sw_error *error)
{
    static sw_log_limit limit;
    pthread_mutex_lock(&partition->ledger_lock);
    change next = {.shed_file = sw_state_files_oldest(partition)};
    *shed = next.shed_file != 0;
    if (!*shed) {
        pthread_mutex_unlock(&partition->ledger_lock);
        return SW_OK;
    }
    bool ready = sw_number_set_append(&next.deleted, partition->deleted.items, partition->deleted.count);
    SW_TRY(finish_change(partition, &next, ready, error));
    sw_log_limited(&limit, SW_LOG_WARN, "gave up the oldest baselines of %.*s under %s", SW_QUOTE(partition->service),
                   reason);
    return SW_OK;
}

sw_status sw_ledger_read(sw_chunk_store *objects, const char *folder, sw_buffer *bytes, sw_slice *tenant,
                         sw_slice *service, sw_cursor *rest, sw_error *error)
{
    sw_path key = key_of(folder);
    uint64_t size = 0;
    sw_slice content;
    SW_TRY(objects->size(objects, key.text, &size, error));
    SW_TRY(objects->read(objects, key.text, 0, size, bytes, error));
    SW_TRY(sw_envelope_unwrap(sw_buffer_slice(bytes), LEDGER_MAGIC, SW_FORMAT_VERSION, &content, error));
    *rest = sw_cursor_over(content);
    *tenant = sw_read_text(rest);
    *service = sw_read_text(rest);
    return rest->failed ? SW_FAIL(error, SW_ERR_CORRUPT, "it does not decode") : SW_OK;
}

static sw_status restore_files(const Stackwell__Store__Ledger *ledger, sw_partition *partition, sw_damage_list *damaged,
                               sw_error *error)
{
    for (size_t i = 0; i < ledger->n_state_files; i++) {
        const Stackwell__Store__StateFile *file = ledger->state_files[i];
        if (file->number <= (i ? ledger->state_files[i - 1]->number : 0) || file->number > ledger->last_state_file)
            return SW_FAIL(error, SW_ERR_CORRUPT, "it does not decode");
        sw_status status =
            sw_state_file_restore(partition, file->number, sw_slice_of(file->live.data, file->live.len), error);
        sw_path path = sw_path_make(SW_CHUNK_DIRECTORY "/%s", sw_state_file_key(partition, file->number).text);
        if (status == SW_ERR_CORRUPT) {
            status = sw_damage_note(damaged, path.text, error->detail, true) ? SW_OK : SW_FAIL_MEMORY(error);
            partition->ledger_outdated = true;
        }
        SW_TRY_AT(status, error, "%s", path.text);
    }
    return SW_OK;
}

static sw_status restore_states(sw_slice bytes, sw_partition *partition, sw_damage_list *damaged, sw_error *error)
{
    /* In the system's memory: a refusal by the budget would look like damage. */
    Stackwell__Store__Ledger *ledger = stackwell__store__ledger__unpack(NULL, bytes.size, bytes.data);
    sw_status status = SW_OK;
    if (ledger && (uint64_t)ledger->number_base <= (uint64_t)partition->sealed_number &&
        (uint64_t)ledger->last_state_file < SW_START_MAX) {
        partition->number_base = ledger->number_base;
        partition->last_state_file = ledger->last_state_file;
        partition->states.lost_until_ns = ledger->states_lost_until_ns;
        status = restore_files(ledger, partition, damaged, error);
    } else {
        status = SW_FAIL(error, SW_ERR_CORRUPT, "it does not decode");
    }
    stackwell__store__ledger__free_unpacked(ledger, NULL);
    return status;
}

static sw_status restore(sw_slice bytes, sw_cursor rest, sw_partition *partition, sw_damage_list *damaged,
                         sw_error *error)
{
    partition->ledger_bytes = partition->ledger_size = bytes.size;
    partition->sealed_number = (int64_t)sw_cursor_below(&rest, SW_START_MAX);
    partition->states_number = (int64_t)sw_cursor_below(&rest, SW_START_MAX);
    if (!sw_number_set_read(&rest, &partition->deleted))
        return SW_FAIL_MEMORY(error);
    if (sw_envelope_version(bytes) > 1 && !rest.failed)
        return restore_states(sw_slice_of(rest.next, sw_cursor_left(&rest)), partition, damaged, error);
    /* Version 1 holds the states themselves, which the next ledger moves to files. */
    for (; sw_cursor_left(&rest) > 0; partition->ledger_outdated = true) {
        if (!sw_step_states_read(&partition->states, &rest))
            return SW_FAIL_MEMORY(error);
    }
    return rest.failed ? SW_FAIL(error, SW_ERR_CORRUPT, "it does not decode") : SW_OK;
}

sw_status sw_ledger_restore(sw_slice bytes, sw_cursor rest, sw_partition *partition, sw_damage_list *damaged,
                            sw_error *error)
{
    SW_TRY(restore(bytes, rest, partition, damaged, error));
    partition->saved_sealed_number = partition->sealed_number;
    return SW_OK;
}

int64_t sw_ledger_peek_sealed_number(sw_slice start)
{
    sw_cursor in = sw_cursor_over(start);
    bool known = sw_slice_is(sw_cursor_bytes(&in, strlen(LEDGER_MAGIC)), LEDGER_MAGIC) &&
                 sw_cursor_fixed64(&in) <= SW_FORMAT_VERSION;
    sw_cursor_sized(&in); /* the tenant */
    sw_cursor_sized(&in);
    int64_t number = (int64_t)sw_cursor_below(&in, SW_START_MAX);
    return known && !in.failed ? number : INT64_MAX;
}
