#include "store/state_files.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/search.h"

#define NAME_PREFIX "states-"
#define MAGIC "SWSTATES"
#define WORD_BYTES 8
#define FILE_BYTES_MAX ((uint64_t)16 << 20)
#define WRITE_BYTES ((size_t)256 << 10)

static sw_path name_of(int64_t number)
{
    return sw_path_make(NAME_PREFIX "%012" PRId64, number);
}

int64_t sw_state_file_parse_name(const char *name)
{
    if (!sw_slice_starts_with(sw_text(name), NAME_PREFIX))
        return 0;
    int64_t number = strtoll(name + strlen(NAME_PREFIX), NULL, 10);
    return number > 0 && number < SW_START_MAX && strcmp(name, name_of(number).text) == 0 ? number : 0;
}

sw_path sw_state_file_key(const sw_partition *partition, int64_t number)
{
    return sw_path_make("%s/%s", partition->folder, name_of(number).text);
}

static size_t seek(const sw_partition *partition, int64_t number)
{
    SW_SEARCH(at, 0, partition->state_files.count, partition->state_files.items[at].number < number);
    return at;
}

sw_state_file *sw_state_file_find(const sw_partition *partition, int64_t number)
{
    size_t at = seek(partition, number);
    sw_state_file *files = partition->state_files.items;
    return at < partition->state_files.count && files[at].number == number ? &files[at] : NULL;
}

/* There must be room for it. */
static sw_state_file *add_file(sw_partition *partition, sw_state_file file)
{
    size_t at = seek(partition, file.number);
    sw_state_file *place = partition->state_files.items + at;
    memmove(place + 1, place, (partition->state_files.count++ - at) * sizeof *place);
    *place = file;
    partition->ledger_bytes += file.size;
    partition->last_state_file = SW_MAX(partition->last_state_file, file.number);
    return place;
}

/* What a state takes in its file, with its entry in the index. */
static uint64_t stored_size(const sw_step_state *state)
{
    return state->size + (size_t)5 * WORD_BYTES;
}

static void count_live(sw_state_file *file, const sw_step_state *state)
{
    file->live_bytes += stored_size(state);
    file->last_expiry_ns = SW_MAX(file->last_expiry_ns, state->expiry_ns);
}

/* With its checksum after it. */
static sw_status read_stored(const sw_partition *partition, const sw_step_state *state, sw_buffer *out, sw_error *error)
{
    sw_chunk_store *objects = partition->shared->objects;
    sw_status status = objects->read(objects, sw_state_file_key(partition, state->file).text, state->offset,
                                     state->size + WORD_BYTES, out, error);
    return status == SW_ERR_NOT_FOUND ? SW_ERR_CORRUPT : status;
}

sw_status sw_state_file_read(const sw_partition *partition, const sw_step_state *state, sw_buffer *out, sw_error *error)
{
    SW_TRY(read_stored(partition, state, out, error));
    sw_cursor checksum = sw_cursor_over(sw_slice_after(sw_buffer_slice(out), state->size));
    out->size = state->size;
    if (sw_cursor_fixed64(&checksum) != sw_checksum(sw_buffer_slice(out)))
        return SW_FAIL(error, SW_ERR_CORRUPT, "a state's checksum does not match");
    return SW_OK;
}

/* `index` borrows from `bytes`. `*states_end` is where it begins in the file. */
static sw_status read_index(const sw_partition *partition, const sw_state_file *file, sw_buffer *bytes, sw_slice *index,
                            uint64_t *states_end, sw_error *error)
{
    sw_chunk_store *objects = partition->shared->objects;
    sw_path key = sw_state_file_key(partition, file->number);
    if (file->size < WORD_BYTES)
        return SW_FAIL(error, SW_ERR_CORRUPT, "it is missing or cut short");
    SW_TRY(objects->read(objects, key.text, file->size - WORD_BYTES, WORD_BYTES, bytes, error));
    sw_cursor in = sw_cursor_over(sw_buffer_slice(bytes));
    uint64_t size = sw_cursor_fixed64(&in);
    if (size > file->size - WORD_BYTES)
        return SW_FAIL(error, SW_ERR_CORRUPT, "it does not end in an index");
    *states_end = file->size - WORD_BYTES - size;
    SW_TRY(objects->read(objects, key.text, *states_end, size, bytes, error));
    return sw_envelope_unwrap(sw_buffer_slice(bytes), MAGIC, SW_FORMAT_VERSION, index, error);
}

static sw_status restore_states(sw_partition *partition, sw_state_file *file, sw_slice index, uint64_t states_end,
                                sw_slice live, sw_error *error)
{
    uint64_t offset = 0;
    for (sw_cursor in = sw_cursor_over(index); sw_cursor_left(&in); file->count++) {
        sw_step_state found = {.file = file->number, .offset = offset, .position = file->count};
        found.key.high = sw_cursor_fixed64(&in);
        found.key.low = sw_cursor_fixed64(&in);
        found.expiry_ns = (int64_t)sw_cursor_fixed64(&in);
        found.size = sw_cursor_fixed64(&in);
        if (in.failed || found.size > states_end || (offset += found.size + WORD_BYTES) > states_end)
            return SW_FAIL(error, SW_ERR_CORRUPT, "its index does not decode");
        if (found.position / 8 >= live.size || !(live.data[found.position / 8] >> found.position % 8 & 1))
            continue;
        sw_step_state *state = sw_step_states_prepare(&partition->states) ? sw_alloc(1, sizeof *state) : NULL;
        if (!state)
            return SW_FAIL_MEMORY(error);
        *state = found;
        count_live(file, state);
        sw_step_states_put(&partition->states, state);
    }
    return SW_OK;
}

sw_status sw_state_file_restore(sw_partition *partition, int64_t number, sw_slice live, sw_error *error)
{
    sw_chunk_store *objects = partition->shared->objects;
    uint64_t size = 0;
    sw_status status = objects->size(objects, sw_state_file_key(partition, number).text, &size, error);
    SW_TRY(status == SW_ERR_NOT_FOUND ? SW_OK : status);
    if (!SW_VEC_RESERVE(&partition->state_files, 1))
        return SW_FAIL_MEMORY(error);
    sw_state_file *file = add_file(partition, (sw_state_file){.number = number, .size = size});
    if (live.size == 0)
        return SW_OK;
    sw_buffer bytes = {0};
    sw_slice index = {0};
    uint64_t states_end = 0;
    status = read_index(partition, file, &bytes, &index, &states_end, error);
    if (status == SW_OK)
        status = restore_states(partition, file, index, states_end, live, error);
    sw_buffer_free(&bytes);
    return status;
}

static uint64_t file_bytes_max(const sw_partition *partition)
{
    uint64_t disk_bytes = partition->shared->options.disk_bytes_max;
    return SW_MIN(FILE_BYTES_MAX, disk_bytes ? disk_bytes / 16 : UINT64_MAX);
}

/* Returns the size of those that are resident. */
static uint64_t measure_files(sw_partition *partition, const sw_step_state_list *states)
{
    uint64_t resident = 0;
    for (size_t i = 0; i < partition->state_files.count; i++) {
        partition->state_files.items[i].live_bytes = 0;
        partition->state_files.items[i].last_expiry_ns = 0;
    }
    for (size_t i = 0; i < states->count; i++) {
        if (states->items[i]->file)
            count_live(sw_state_file_find(partition, states->items[i]->file), states->items[i]);
        else
            resident += stored_size(states->items[i]);
    }
    return resident;
}

/* The newest files join the new one while each is no larger than it, which keeps their number logarithmic. So do those
 * that are mostly replaced, a file's worth at a time. */
static void choose_files_to_empty(sw_partition *partition, uint64_t moved)
{
    uint64_t most = file_bytes_max(partition);
    uint64_t salvaged = 0;
    bool merging = true;
    for (size_t i = partition->state_files.count; i-- > 0;) {
        sw_state_file *file = &partition->state_files.items[i];
        merging &= file->live_bytes == 0 || (file->live_bytes <= moved && moved + file->live_bytes <= most);
        file->emptying = merging || (file->live_bytes < file->size / 2 && salvaged < most);
        if (file->emptying)
            *(merging ? &moved : &salvaged) += file->live_bytes;
    }
}

/* One file on its way out. */
typedef struct {
    sw_object_writer *object;
    sw_step_state_list states;
    sw_buffer pending;
    sw_buffer scratch;
    uint64_t size; /* without what is pending */
} writer;

static sw_status flush(const sw_partition *partition, writer *out, sw_error *error)
{
    if (out->pending.failed)
        return SW_FAIL_MEMORY(error);
    SW_TRY(partition->shared->objects->append(out->object, sw_buffer_slice(&out->pending), error));
    out->size += out->pending.size;
    sw_buffer_clear(&out->pending);
    return SW_OK;
}

static sw_status add_state(const sw_partition *partition, writer *out, sw_step_state *state, sw_error *error)
{
    /* One that cannot be read stays where it is, and keeps its file. */
    if (!state->bytes && read_stored(partition, state, &out->scratch, error) != SW_OK)
        return SW_OK;
    sw_slice bytes = state->bytes ? sw_slice_of(state->bytes, state->size) : sw_buffer_slice(&out->scratch);
    sw_buffer_put(&out->pending, bytes);
    if (state->bytes)
        sw_buffer_put_fixed64(&out->pending, sw_checksum(bytes));
    if (!SW_VEC_PUSH(&out->states, state))
        return SW_FAIL_MEMORY(error);
    return out->pending.size >= WRITE_BYTES ? flush(partition, out, error) : SW_OK;
}

static sw_status add_index(const sw_partition *partition, writer *out, sw_error *error)
{
    sw_buffer index = {0};
    sw_buffer envelope = {0};
    for (size_t i = 0; i < out->states.count; i++) {
        const sw_step_state *state = out->states.items[i];
        const uint64_t words[] = {state->key.high, state->key.low, (uint64_t)state->expiry_ns, state->size};
        for (size_t word = 0; word < SW_COUNT(words); word++)
            sw_buffer_put_fixed64(&index, words[word]);
    }
    sw_envelope_wrap(MAGIC, SW_FORMAT_VERSION, sw_buffer_slice(&index), &envelope);
    sw_buffer_put(&out->pending, sw_buffer_slice(&envelope));
    sw_buffer_put_fixed64(&out->pending, envelope.size);
    out->pending.failed |= index.failed || envelope.failed;
    sw_buffer_free(&index);
    sw_buffer_free(&envelope);
    return flush(partition, out, error);
}

/* Takes states from `*next` on, until the file is full. */
static sw_status fill(const sw_partition *partition, writer *out, const sw_step_state_list *moving, size_t *next,
                      sw_error *error)
{
    do {
        SW_TRY(add_state(partition, out, moving->items[(*next)++], error));
    } while (*next < moving->count && out->size + out->pending.size < file_bytes_max(partition));
    return add_index(partition, out, error);
}

static void move_states(sw_partition *partition, const writer *out, int64_t number)
{
    uint64_t offset = 0;
    sw_partition_lock(partition);
    for (size_t i = 0; i < out->states.count; i++) {
        sw_step_states_place(&partition->states, out->states.items[i], number, (uint32_t)i, offset);
        offset += out->states.items[i]->size + WORD_BYTES;
    }
    sw_partition_unlock(partition);
}

static sw_status write_file(sw_partition *partition, const sw_step_state_list *moving, size_t *next, sw_error *error)
{
    sw_chunk_store *objects = partition->shared->objects;
    int64_t number = partition->last_state_file + 1;
    writer out = {0};
    if (!SW_VEC_RESERVE(&partition->state_files, 1))
        return SW_FAIL_MEMORY(error);
    SW_TRY(objects->begin(objects, sw_state_file_key(partition, number).text, &out.object, error));
    sw_status status = fill(partition, &out, moving, next, error);
    if (status == SW_OK) {
        status = objects->commit(out.object, error);
        /* Even a commit that failed may have left it there, to be removed as unused. */
        add_file(partition, (sw_state_file){.number = number, .size = out.size, .count = (uint32_t)out.states.count});
    } else {
        objects->abandon(out.object);
    }
    if (status == SW_OK)
        move_states(partition, &out, number);
    SW_VEC_FREE(&out.states);
    sw_buffer_free(&out.pending);
    sw_buffer_free(&out.scratch);
    return status;
}

static int by_expiry(const void *a, const void *b)
{
    return SW_ORDER((*(sw_step_state *const *)a)->expiry_ns, (*(sw_step_state *const *)b)->expiry_ns);
}

sw_status sw_state_files_write(sw_partition *partition, const sw_step_state_list *states, sw_error *error)
{
    choose_files_to_empty(partition, measure_files(partition, states));
    sw_step_state_list moving = {0};
    sw_status status = SW_OK;
    for (size_t i = 0; status == SW_OK && i < states->count; i++) {
        sw_step_state *state = states->items[i];
        if ((!state->file || sw_state_file_find(partition, state->file)->emptying) && !SW_VEC_PUSH(&moving, state))
            status = SW_FAIL_MEMORY(error);
    }
    SW_VEC_SORT(&moving, by_expiry);
    for (size_t next = 0; status == SW_OK && next < moving.count;)
        status = write_file(partition, &moving, &next, error);
    SW_VEC_FREE(&moving);
    measure_files(partition, states);
    return status;
}

void sw_state_files_remove_unused(sw_partition *partition)
{
    sw_chunk_store *objects = partition->shared->objects;
    size_t kept = 0;
    for (size_t i = 0; i < partition->state_files.count; i++) {
        sw_state_file file = partition->state_files.items[i];
        sw_error error;
        if (file.live_bytes) {
            partition->state_files.items[kept++] = file;
            continue;
        }
        /* It is an orphan otherwise. */
        sw_status status = objects->remove(objects, sw_state_file_key(partition, file.number).text, &error);
        if (status != SW_OK && status != SW_ERR_NOT_FOUND)
            sw_log(SW_LOG_WARN, "%s", error.detail);
        partition->ledger_bytes -= file.size;
    }
    partition->state_files.count = kept;
}

int64_t sw_state_files_oldest(const sw_partition *partition)
{
    const sw_state_file *oldest = NULL;
    for (size_t i = 0; i < partition->state_files.count; i++) {
        const sw_state_file *file = &partition->state_files.items[i];
        if (file->live_bytes && (!oldest || file->last_expiry_ns < oldest->last_expiry_ns))
            oldest = file;
    }
    return oldest ? oldest->number : 0;
}
