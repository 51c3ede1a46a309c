#include "api/pyroscope/querier_listings.h"

#include <ctype.h>

#include "base/clock.h"
#include "encoding/protobuf/wire.h"
#include "query/inventory/inventory.h"
#include "query/inventory/typed_series.h"

void sw_querier_put_labels(sw_slice packed, sw_buffer *message)
{
    sw_buffer pair = {0};
    sw_label label;
    for (sw_cursor at = sw_cursor_over(packed); sw_labels_next(&at, &label);) {
        sw_wire_put_bytes(&pair, 1, label.name);
        sw_wire_put_bytes(&pair, 2, label.value);
        sw_wire_put_message(message, 1, &pair);
    }
    sw_buffer_free(&pair);
}

static sw_status open_listing(const sw_request *request, sw_querier_call *call, sw_error *error)
{
    sw_range range;
    SW_TRY(sw_querier_call_range(call, &range, error));
    return sw_querier_call_open(call, request, range, error);
}

static int by_labels(const void *a, const void *b)
{
    return sw_labels_compare(*(const sw_slice *)a, *(const sw_slice *)b);
}

typedef void series_writer(const sw_querier_call *call, sw_slice labels, sw_buffer *item);

/* Writes one field for each distinct set of the named labels, in their order. */
static sw_status list_series(const sw_request *request, sw_querier_call *call, const sw_slices *names, unsigned field,
                             series_writer *write, sw_buffer *reply, sw_error *error)
{
    SW_TRY(open_listing(request, call, error));
    sw_key_set found = {0};
    sw_buffer item = {0};
    sw_status status = sw_typed_series_find(call->query.scan, &call->types, names->items, names->count, &found, error);
    SW_VEC_SORT(&found.keys, by_labels);
    for (size_t i = 0; status == SW_OK && i < found.keys.count; i++) {
        write(call, found.keys.items[i], &item);
        sw_wire_put_message(reply, field, &item);
    }
    sw_key_set_free(&found);
    sw_buffer_free(&item);
    return status;
}

static void write_type(const sw_querier_call *call, sw_slice labels, sw_buffer *item)
{
    (void)call;
    sw_slice text = sw_labels_find(labels, sw_text(SW_PROFILE_TYPE_LABEL));
    sw_profile_type id = {0};
    sw_profile_type_parse(text, &id);
    sw_wire_put_bytes(item, 1, text);
    sw_wire_put_bytes(item, 2, id.name);
    sw_wire_put_bytes(item, 4, id.sample_type);
    sw_wire_put_bytes(item, 5, id.sample_unit);
    sw_wire_put_bytes(item, 6, id.period_type);
    sw_wire_put_bytes(item, 7, id.period_unit);
}

sw_status sw_querier_profile_types(const sw_request *request, sw_querier_call *call, sw_buffer *reply, sw_error *error)
{
    sw_slice name = sw_text(SW_PROFILE_TYPE_LABEL);
    return list_series(request, call, &(sw_slices){.items = &name, .count = 1}, 1, write_type, reply, error);
}

static void write_series(const sw_querier_call *call, sw_slice labels, sw_buffer *item)
{
    (void)call;
    sw_querier_put_labels(labels, item);
}

sw_status sw_querier_series(const sw_request *request, sw_querier_call *call, sw_buffer *reply, sw_error *error)
{
    return list_series(request, call, &call->label_names, 2, write_series, reply, error);
}

static void write_value(const sw_querier_call *call, sw_slice labels, sw_buffer *item)
{
    sw_buffer_put(item, sw_labels_find(labels, call->label_name));
}

sw_status sw_querier_label_values(const sw_request *request, sw_querier_call *call, sw_buffer *reply, sw_error *error)
{
    if (call->label_name.size == 0)
        return SW_FAIL(error, SW_ERR_MALFORMED, "name is missing: it says whose values to list");
    if (sw_is_type_label(call->label_name))
        return list_series(request, call, &(sw_slices){.items = &call->label_name, .count = 1}, 1, write_value, reply,
                           error);
    SW_TRY(open_listing(request, call, error));
    sw_key_set values = {0};
    sw_status status = sw_inventory_values(call->query.scan, &call->types, call->label_name, &values, error);
    for (size_t i = 0; i < values.keys.count; i++)
        sw_wire_put_bytes(reply, 1, values.keys.items[i]);
    sw_key_set_free(&values);
    return status;
}

/* Drilldown groups by every name that it is given, so those with a value for each request or object are left out. They
 * can still be selected. */
static bool is_worth_grouping_by(sw_slice attribute)
{
    static const char *const too_fine[] = {"span_id", "profile_id", "trace_id", "bytes", "thread_id", "process_id"};
    for (size_t i = 0; i < SW_COUNT(too_fine); i++) {
        if (sw_slice_is(attribute, too_fine[i]))
            return false;
    }
    return true;
}

/* A client that does not say otherwise writes names into selectors without quotes. */
static bool can_use(const sw_request *request, sw_slice name)
{
    static const char capability[] = "allow-utf8-labelnames=true";
    sw_slice accept = sw_request_header(request, "Accept");
    size_t plain = 0;
    while (plain < name.size && (name.data[plain] == '_' || (plain ? isalnum : isalpha)(name.data[plain])))
        plain++;
    return plain == name.size || (accept.size && memmem(accept.data, accept.size, capability, strlen(capability)));
}

static bool merge_names(const sw_key_set *labels, const sw_key_set *attributes, sw_key_set *names)
{
    bool good = true;
    for (size_t i = 0; good && i < labels->keys.count; i++)
        good = sw_key_set_add(names, labels->keys.items[i]) != SW_NO_KEY;
    for (size_t i = 0; good && labels->keys.count && i < SW_TYPE_LABEL_COUNT; i++)
        good = sw_key_set_add(names, sw_text(sw_type_label_names[i])) != SW_NO_KEY;
    for (size_t i = 0; good && i < attributes->keys.count; i++) {
        sw_slice name = attributes->keys.items[i];
        good = !is_worth_grouping_by(name) || sw_key_set_add(names, name) != SW_NO_KEY;
    }
    return good;
}

sw_status sw_querier_label_names(const sw_request *request, sw_querier_call *call, sw_buffer *reply, sw_error *error)
{
    SW_TRY(open_listing(request, call, error));
    sw_key_set names = {0};
    sw_key_set labels = {0};
    sw_key_set attributes = {0};
    sw_status status = sw_inventory_names(call->query.scan, &call->types, &labels, &attributes, error);
    if (status == SW_OK && !merge_names(&labels, &attributes, &names))
        status = SW_FAIL_MEMORY(error);
    sw_inventory_sort(&names);
    for (size_t i = 0; i < names.keys.count; i++) {
        if (can_use(request, names.keys.items[i]))
            sw_wire_put_bytes(reply, 1, names.keys.items[i]);
    }
    sw_key_set_free(&names);
    sw_key_set_free(&labels);
    sw_key_set_free(&attributes);
    return status;
}

sw_status sw_querier_profile_stats(const sw_request *request, sw_querier_call *call, sw_buffer *reply, sw_error *error)
{
    sw_range starts;
    SW_TRY(open_listing(request, call, error));
    SW_TRY(sw_typed_series_extent(call->query.scan, &starts, error));
    if (starts.from_ns < starts.until_ns) {
        sw_wire_put_number(reply, 1, true);
        sw_wire_put_number(reply, 2, (uint64_t)(starts.from_ns / SW_MILLISECOND));
        sw_wire_put_number(reply, 3, (uint64_t)((starts.until_ns - 1) / SW_MILLISECOND));
    }
    return SW_OK;
}
