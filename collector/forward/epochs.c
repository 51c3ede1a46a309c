#include "forward/epochs.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/log.h"
#include "base/search.h"
#include "epochs.pb-c.h"
#include "store/data_directory.h"

typedef Stackwell__Stored__Epochs stored_epochs;
typedef Stackwell__Stored__Epochs__End stored_end;

static int by_position(const void *a, const void *b)
{
    const sw_epoch_end *left = a;
    const sw_epoch_end *right = b;
    int order = sw_slice_compare(left->tenant, right->tenant);
    order = order ? order : sw_slice_compare(left->service, right->service);
    return order ? order : SW_ORDER(left->last_number, right->last_number);
}

sw_epoch_end sw_epochs_find(const sw_epochs *epochs, sw_slice tenant, sw_slice service, int64_t number)
{
    const sw_epoch_end *ends = epochs->ends.items;
    const sw_epoch_end wanted = {.tenant = tenant, .service = service, .last_number = number};
    SW_SEARCH(at, 0, epochs->ends.count, by_position(&ends[at], &wanted) < 0);
    if (at < epochs->ends.count && sw_slice_equal(ends[at].tenant, tenant) && sw_slice_equal(ends[at].service, service))
        return ends[at];
    return (sw_epoch_end){tenant, service, INT64_MAX, epochs->current};
}

static bool add_end(sw_epochs *epochs, sw_epoch_end end)
{
    end.tenant = sw_arena_copy(&epochs->memory, end.tenant);
    end.service = sw_arena_copy(&epochs->memory, end.service);
    return end.tenant.data && end.service.data && SW_VEC_PUSH(&epochs->ends, end);
}

static void sort_ends(sw_epochs *epochs)
{
    if (epochs->ends.count)
        qsort(epochs->ends.items, epochs->ends.count, sizeof *epochs->ends.items, by_position);
}

static sw_status parse(sw_slice content, sw_epochs *epochs, sw_error *error)
{
    stored_epochs *stored = stackwell__stored__epochs__unpack(NULL, content.size, content.data);
    if (!stored)
        return SW_FAIL(error, SW_ERR_CORRUPT, "the epochs do not decode");
    epochs->current = stored->current;
    bool good = true;
    for (size_t i = 0; good && i < stored->n_ends; i++) {
        const stored_end *end = stored->ends[i];
        good = add_end(epochs,
                       (sw_epoch_end){sw_slice_of(end->tenant.data, end->tenant.len),
                                      sw_slice_of(end->service.data, end->service.len), end->last_number, end->epoch});
    }
    stackwell__stored__epochs__free_unpacked(stored, NULL);
    sort_ends(epochs);
    return good ? SW_OK : SW_FAIL_MEMORY(error);
}

/* Leaves `previous` as it is if there is nothing to read. */
static sw_status load(const sw_epochs *epochs, sw_epochs *previous, sw_error *error)
{
    sw_buffer content = {0};
    sw_status status = sw_files_load(epochs->files, epochs->path, SW_EPOCHS_MAGIC, SW_OUTBOX_VERSION, &content, error);
    if (status == SW_OK)
        status = parse(sw_buffer_slice(&content), previous, error);
    sw_buffer_free(&content);
    if (status == SW_ERR_CORRUPT)
        sw_log(SW_LOG_WARN, "kafka: if this is a restored backup, consumers cannot tell what it sends again: %s",
               error->detail);
    return status == SW_ERR_NOT_FOUND || status == SW_ERR_CORRUPT ? SW_OK : status;
}

/* Notes the epochs of the partition's uploads after `number`. */
static bool end_backlog(sw_epochs *epochs, const sw_epochs *previous, const sw_partition_info *partition,
                        int64_t number)
{
    while (number < partition->last_number) {
        sw_epoch_end end = sw_epochs_find(previous, partition->tenant, partition->service, number + 1);
        number = end.last_number = SW_MIN(end.last_number, partition->last_number);
        if (!add_end(epochs, end))
            return false;
    }
    return true;
}

sw_status sw_epochs_begin(sw_epochs *epochs, const sw_files *files, const char *directory, sw_source *source,
                          sw_outbox *outbox, sw_error *error)
{
    *epochs = (sw_epochs){.current = sw_identity_random().low, .files = files};
    sw_path path = sw_path_make("%s/" SW_OUTBOX_EPOCHS_NAME, directory);
    epochs->path = (const char *)sw_arena_copy(&epochs->memory, sw_text(path.text)).data;
    sw_epochs previous = {.current = epochs->current};
    sw_partition_list partitions = {0};
    sw_status status = epochs->path ? load(epochs, &previous, error) : SW_FAIL_MEMORY(error);
    if (status == SW_OK)
        status = sw_source_list(source, sw_text(""), &partitions, error);
    for (size_t i = 0; status == SW_OK && i < partitions.count; i++) {
        const sw_partition_info *partition = &partitions.items[i];
        int64_t done = sw_outbox_get_cursor(outbox, partition->tenant, partition->service).number;
        if (!end_backlog(epochs, &previous, partition, done))
            status = SW_FAIL_MEMORY(error);
    }
    sort_ends(epochs);
    SW_VEC_FREE(&partitions);
    sw_epochs_free(&previous);
    return status;
}

/* `ends` and `list` have room for all the ends. */
static void pack(const sw_epochs *epochs, stored_end *ends, stored_end **list, sw_buffer *out)
{
    stored_epochs stored = STACKWELL__STORED__EPOCHS__INIT;
    stored.current = epochs->current;
    stored.ends = list;
    stored.n_ends = epochs->ends.count;
    for (size_t i = 0; i < stored.n_ends; i++) {
        const sw_epoch_end *end = &epochs->ends.items[i];
        list[i] = &ends[i];
        stackwell__stored__epochs__end__init(&ends[i]);
        ends[i].tenant = (ProtobufCBinaryData){end->tenant.size, (uint8_t *)end->tenant.data};
        ends[i].service = (ProtobufCBinaryData){end->service.size, (uint8_t *)end->service.data};
        ends[i].last_number = end->last_number;
        ends[i].epoch = end->epoch;
    }
    if (sw_buffer_reserve(out, stackwell__stored__epochs__get_packed_size(&stored)))
        out->size += stackwell__stored__epochs__pack(&stored, out->data + out->size);
}

sw_status sw_epochs_save(sw_epochs *epochs, sw_error *error)
{
    if (epochs->saved)
        return SW_OK;
    stored_end *ends = sw_alloc(epochs->ends.count + 1, sizeof *ends);
    stored_end **list = (stored_end **)sw_alloc(epochs->ends.count + 1, sizeof(stored_end *));
    sw_buffer content = {.failed = !ends || !list};
    if (ends && list)
        pack(epochs, ends, list, &content);
    sw_status status = content.failed ? SW_FAIL_MEMORY(error)
                                      : sw_files_save(epochs->files, epochs->path, SW_EPOCHS_MAGIC, SW_OUTBOX_VERSION,
                                                      sw_buffer_slice(&content), error);
    epochs->saved = status == SW_OK;
    sw_buffer_free(&content);
    sw_free((void *)list);
    sw_free(ends);
    return status;
}

void sw_epochs_free(sw_epochs *epochs)
{
    SW_VEC_FREE(&epochs->ends);
    sw_arena_free(&epochs->memory);
}
