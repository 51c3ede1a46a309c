#include "store/ledger.h"
#include "store/stored_text.h"

#define LEDGER_MAGIC "SWLEDGER"
#define LEDGER_VERSION 1

static sw_path key_of(const char *folder)
{
    return sw_path_make("%s/" SW_LEDGER_NAME, folder);
}

static bool is_of_captures(const sw_step_state *state, const void *captures)
{
    return sw_key_set_find(captures, sw_slice_of(&state->capture, sizeof state->capture)) != SW_NO_KEY;
}

/* With the partition's lock. The states of `forgotten_captures` are left out. */
static void encode(const sw_partition *partition, const sw_number_set *deleted, const sw_key_set *forgotten_captures,
                   sw_buffer *out)
{
    sw_buffer_put_sized(out, partition->tenant);
    sw_buffer_put_sized(out, partition->service);
    sw_buffer_put_varint(out, (uint64_t)partition->sealed_number);
    sw_buffer_put_varint(out, (uint64_t)partition->visible_number);
    sw_number_set_write(deleted, out);
    for (const sw_step_state *state = NULL; (state = sw_step_states_next(&partition->states, state));) {
        if (!is_of_captures(state, forgotten_captures))
            sw_step_state_write(state, out);
    }
}

static sw_status put(const sw_partition *partition, const sw_buffer *content, sw_error *error)
{
    sw_chunk_store *objects = partition->shared->objects;
    sw_buffer bytes = {0};
    sw_envelope_wrap(LEDGER_MAGIC, LEDGER_VERSION, sw_buffer_slice(content), &bytes);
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
    sw_buffer_free(&bytes);
    return status;
}

/* A change to the tombstones, which takes effect once it is saved. */
typedef struct {
    sw_number_set deleted;
    sw_key_set captures;
    const sw_upload *uploads;
    size_t upload_count;
} change;

/* With the ledger's lock, which whoever changes the tombstones holds. */
static sw_status save_change(sw_partition *partition, change *next, sw_error *error)
{
    sw_buffer content = {0};
    sw_partition_lock(partition);
    encode(partition, &next->deleted, &next->captures, &content);
    int64_t sealed_number = partition->sealed_number;
    sw_partition_unlock(partition);
    sw_status status = put(partition, &content, error);
    sw_buffer_free(&content);
    if (status != SW_OK)
        return status;

    sw_partition_lock(partition);
    partition->ledger_outdated &= partition->sealed_number != sealed_number;
    sw_number_set before = partition->deleted;
    partition->deleted = next->deleted;
    next->deleted = before;
    for (size_t i = 0; i < next->upload_count; i++)
        sw_identities_forget(&partition->identities, &next->uploads[i]);
    if (next->captures.keys.count > 0)
        sw_step_states_remove_if(&partition->states, is_of_captures, &next->captures);
    sw_partition_unlock(partition);
    return SW_OK;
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

sw_status sw_ledger_read(sw_chunk_store *objects, const char *folder, sw_buffer *bytes, sw_slice *tenant,
                         sw_slice *service, sw_cursor *rest, sw_error *error)
{
    sw_path key = key_of(folder);
    uint64_t size = 0;
    sw_slice content;
    SW_TRY(objects->size(objects, key.text, &size, error));
    SW_TRY(objects->read(objects, key.text, 0, size, bytes, error));
    SW_TRY(sw_envelope_unwrap(sw_buffer_slice(bytes), LEDGER_MAGIC, LEDGER_VERSION, &content, error));
    *rest = sw_cursor_over(content);
    *tenant = sw_read_text(rest);
    *service = sw_read_text(rest);
    return rest->failed ? SW_FAIL(error, SW_ERR_CORRUPT, "it does not decode") : SW_OK;
}

sw_status sw_ledger_restore(sw_cursor rest, sw_partition *partition, sw_error *error)
{
    partition->sealed_number = (int64_t)sw_cursor_below(&rest, SW_START_MAX);
    partition->states_number = (int64_t)sw_cursor_below(&rest, SW_START_MAX);
    if (!sw_number_set_read(&rest, &partition->deleted))
        return SW_FAIL_MEMORY(error);
    while (sw_cursor_left(&rest) > 0) {
        sw_step_state *state = sw_step_states_prepare(&partition->states) ? sw_step_state_read(&rest) : NULL;
        if (!state)
            return SW_FAIL_MEMORY(error);
        sw_step_states_put(&partition->states, state);
    }
    return rest.failed ? SW_FAIL(error, SW_ERR_CORRUPT, "it does not decode") : SW_OK;
}

int64_t sw_ledger_peek_sealed_number(sw_slice start)
{
    sw_cursor in = sw_cursor_over(start);
    bool known = sw_slice_is(sw_cursor_bytes(&in, strlen(LEDGER_MAGIC)), LEDGER_MAGIC) &&
                 sw_cursor_fixed64(&in) <= LEDGER_VERSION;
    sw_cursor_sized(&in); /* the tenant */
    sw_cursor_sized(&in);
    int64_t number = (int64_t)sw_cursor_below(&in, SW_START_MAX);
    return known && !in.failed ? number : INT64_MAX;
}
