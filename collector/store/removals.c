#include "store/removals.h"

#include "housekeeping.pb-c.h"
#include "store/data_directory.h"

#define MAGIC "SWREMOVE"

typedef Stackwell__Housekeeping__Removal stored_removal;
typedef Stackwell__Housekeeping__Removals stored_removals;

static int by_start(const void *a, const void *b)
{
    return SW_ORDER(((const sw_removed_span *)a)->first_ns, ((const sw_removed_span *)b)->first_ns);
}

/* From the span before the one at `at`. */
static uint64_t gap_before(const sw_removed_spans *spans, size_t at)
{
    int64_t end_ns = spans->items[at - 1].last_ns;
    return spans->items[at].first_ns <= end_ns ? 0 : (uint64_t)spans->items[at].first_ns - (uint64_t)end_ns;
}

void sw_removed_spans_add(sw_removed_spans *spans, sw_removed_span added)
{
    sw_removed_span *items = spans->items;
    items[spans->count++] = added;
    sw_sort(items, spans->count, sizeof *items, by_start);
    while (spans->count > 1) {
        size_t closest = 1;
        for (size_t at = 2; at < spans->count; at++)
            closest = gap_before(spans, at) < gap_before(spans, closest) ? at : closest;
        if (gap_before(spans, closest) > 0 && spans->count <= SW_REMOVED_SPANS_MAX)
            return;
        items[closest - 1].last_ns = SW_MAX(items[closest - 1].last_ns, items[closest].last_ns);
        memmove(items + closest, items + closest + 1, (--spans->count - closest) * sizeof *items);
    }
}

void sw_removed_table_free(sw_removed_table *table)
{
    sw_key_set_free(&table->names);
    SW_VEC_FREE(&table->spans);
}

static bool add_spans(sw_removed_table *table, sw_slice name, const sw_removed_span *spans, size_t count)
{
    if (count == 0)
        return true;
    size_t at =
        SW_VEC_EXTEND(&table->spans, table->names.keys.count + 1) ? sw_key_set_add(&table->names, name) : SW_NO_KEY;
    for (size_t i = 0; at != SW_NO_KEY && i < count; i++)
        sw_removed_spans_add(&table->spans.items[at], spans[i]);
    return at != SW_NO_KEY;
}

/* TENANT/ of a name. */
static sw_slice tenant_part(sw_slice name)
{
    const uint8_t *slash = memchr(name.data, '/', name.size);
    return sw_slice_of(name.data, slash ? (size_t)(slash - name.data) + 1 : name.size);
}

typedef struct {
    int64_t last_ns;
    size_t at;
} ending;

static int by_end(const void *a, const void *b)
{
    return SW_ORDER(((const ending *)a)->last_ns, ((const ending *)b)->last_ns);
}

/* Keeps the names of only the later half. Without the memory for that, the table stays as it is. */
static void fold_if_large(sw_removed_table *table)
{
    size_t count = table->names.keys.count;
    ending *order = count > SW_REMOVED_SERVICES_MAX ? sw_alloc(count, sizeof *order) : NULL;
    if (!order)
        return;
    for (size_t at = 0; at < count; at++)
        order[at] = (ending){table->spans.items[at].items[table->spans.items[at].count - 1].last_ns, at};
    sw_sort(order, count, sizeof *order, by_end);
    sw_removed_table folded = {0};
    bool fits = true;
    for (size_t i = 0; fits && i < count; i++) {
        sw_slice name = table->names.keys.items[order[i].at];
        const sw_removed_spans *spans = &table->spans.items[order[i].at];
        fits = add_spans(&folded, i < count / 2 ? tenant_part(name) : name, spans->items, spans->count);
    }
    sw_free(order);
    sw_removed_table_free(fits ? table : &folded);
    if (fits)
        *table = folded;
}

bool sw_removals_note(sw_removals *removals, sw_slice tenant, sw_slice service, const sw_removed_spans *spans)
{
    sw_buffer name = {0};
    sw_buffer_printf(&name, "%.*s/", (int)tenant.size, tenant.data);
    sw_buffer_put(&name, service);
    pthread_mutex_lock(&removals->lock);
    bool noted = !name.failed && add_spans(&removals->table, sw_buffer_slice(&name), spans->items, spans->count);
    fold_if_large(&removals->table);
    removals->unsaved = true;
    pthread_mutex_unlock(&removals->lock);
    sw_buffer_free(&name);
    return noted;
}

bool sw_removals_find(sw_removals *removals, sw_slice tenant, int64_t from_ns, int64_t until_ns,
                      sw_removed_table *found)
{
    bool fits = true;
    pthread_mutex_lock(&removals->lock);
    for (size_t at = 0; fits && at < removals->table.names.keys.count; at++) {
        sw_slice name = removals->table.names.keys.items[at];
        if (tenant_part(name).size != tenant.size + 1 || !sw_slice_equal(sw_slice_of(name.data, tenant.size), tenant))
            continue;
        const sw_removed_spans *spans = &removals->table.spans.items[at];
        for (size_t i = 0; fits && i < spans->count; i++) {
            if (spans->items[i].first_ns < until_ns && spans->items[i].last_ns >= from_ns)
                fits = add_spans(found, sw_slice_after(name, tenant.size + 1), &spans->items[i], 1);
        }
    }
    pthread_mutex_unlock(&removals->lock);
    return fits;
}

static sw_status merge_service(sw_removed_table *table, const stored_removal *stored, sw_error *error)
{
    for (size_t i = 0; i + 1 < stored->n_bounds_ns; i += 2) {
        sw_removed_span span = {stored->bounds_ns[i], stored->bounds_ns[i + 1]};
        if (span.first_ns > span.last_ns || span.last_ns == INT64_MAX || stored->name.len == 0)
            return SW_FAIL(error, SW_ERR_CORRUPT, "it does not decode");
        if (!add_spans(table, sw_slice_of(stored->name.data, stored->name.len), &span, 1))
            return SW_FAIL_MEMORY(error);
    }
    return SW_OK;
}

sw_status sw_removals_merge(sw_removals *removals, sw_slice file, sw_error *error)
{
    sw_slice content;
    SW_TRY(sw_envelope_unwrap(file, MAGIC, SW_FORMAT_VERSION, &content, error));
    stored_removals *stored = stackwell__housekeeping__removals__unpack(NULL, content.size, content.data);
    if (!stored)
        return SW_FAIL(error, SW_ERR_CORRUPT, "it does not decode");
    sw_status status = SW_OK;
    pthread_mutex_lock(&removals->lock);
    for (size_t i = 0; status == SW_OK && i < stored->n_services; i++)
        status = merge_service(&removals->table, stored->services[i], error);
    fold_if_large(&removals->table);
    pthread_mutex_unlock(&removals->lock);
    stackwell__housekeeping__removals__free_unpacked(stored, NULL);
    return status;
}

static sw_path path_in(const char *directory)
{
    return sw_path_make("%s/" SW_REMOVALS_NAME, directory);
}

sw_status sw_removals_load(sw_removals *removals, const sw_files *files, const char *directory, sw_error *error)
{
    sw_buffer file = {0};
    sw_status status = sw_files_read_all(files, path_in(directory).text, &file, error);
    if (status == SW_OK)
        status = sw_removals_merge(removals, sw_buffer_slice(&file), error);
    sw_buffer_free(&file);
    return status == SW_ERR_NOT_FOUND ? SW_OK : status;
}

/* Packed messages that follow one another read as one, so each service is packed alone. */
static void encode(const sw_removed_table *table, sw_buffer *out)
{
    for (size_t at = 0; at < table->names.keys.count; at++) {
        const sw_removed_spans *spans = &table->spans.items[at];
        int64_t bounds_ns[2 * SW_COUNT(spans->items)];
        memcpy(bounds_ns, spans->items, sizeof bounds_ns);
        stored_removal service = STACKWELL__HOUSEKEEPING__REMOVAL__INIT;
        service.name =
            (ProtobufCBinaryData){table->names.keys.items[at].size, (uint8_t *)table->names.keys.items[at].data};
        service.n_bounds_ns = 2 * spans->count;
        service.bounds_ns = bounds_ns;
        stored_removals one = STACKWELL__HOUSEKEEPING__REMOVALS__INIT;
        one.n_services = 1;
        one.services = (stored_removal *[]){&service};
        if (sw_buffer_reserve(out, stackwell__housekeeping__removals__get_packed_size(&one)))
            out->size += stackwell__housekeeping__removals__pack(&one, out->data + out->size);
    }
}

sw_status sw_removals_save(sw_removals *removals, const sw_files *files, const char *directory, sw_error *error)
{
    sw_buffer content = {0};
    pthread_mutex_lock(&removals->lock);
    bool due = removals->unsaved;
    removals->unsaved = false;
    if (due)
        encode(&removals->table, &content);
    pthread_mutex_unlock(&removals->lock);
    if (!due)
        return SW_OK;
    sw_status status = content.failed ? SW_FAIL_MEMORY(error)
                                      : sw_files_save(files, path_in(directory).text, MAGIC, SW_FORMAT_VERSION,
                                                      sw_buffer_slice(&content), error);
    sw_buffer_free(&content);
    pthread_mutex_lock(&removals->lock);
    removals->unsaved |= status != SW_OK;
    pthread_mutex_unlock(&removals->lock);
    return status;
}
