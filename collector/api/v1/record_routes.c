#include "api/v1/record_routes.h"

#include "api/v1/list_params.h"
#include "api/v1/query_params.h"
#include "base/clock.h"
#include "query/timeline/records.h"

#define USUAL_LIMIT 100

static sw_status read_kinds(const sw_request *request, uint32_t *kinds, sw_error *error)
{
    sw_slice name;
    for (size_t at = 0; sw_request_next_parameter(request, "kind", &at, &name);) {
        size_t kind = 0;
        while (kind < SW_RECORD_KINDS && !sw_slice_is(name, sw_record_kind_names[kind]))
            kind++;
        if (kind == SW_RECORD_KINDS)
            return SW_FAIL(error, SW_ERR_MALFORMED,
                           "parameter kind: \"%.*s\" is not one of span, mark, pause, wait, render_frame",
                           SW_QUOTE(name));
        *kinds |= SW_BIT(kind);
    }
    return SW_OK;
}

/* What only one kind has leaves the others out. */
static sw_status read_spec(const sw_request *request, sw_records_spec *spec, sw_buffer *chain, sw_error *error)
{
    sw_slice name;
    for (size_t at = 0; sw_request_next_parameter(request, "chain", &at, &name);)
        sw_buffer_put_sized(chain, name);
    *spec = (sw_records_spec){.name = sw_request_parameter(request, "name"),
                              .waiter = sw_request_parameter(request, "waiter"),
                              .holder = sw_request_parameter(request, "holder"),
                              .root_holder = sw_request_parameter(request, "root_holder"),
                              .chain = sw_buffer_slice(chain),
                              .cause = sw_request_parameter(request, "cause")};
    SW_TRY(read_kinds(request, &spec->kinds, error));
    SW_TRY(sw_request_flag(request, "overlapping", &spec->overlapping, error));
    SW_TRY(sw_request_flag(request, "uncaused", &spec->uncaused, error));
    if (!spec->kinds)
        spec->kinds = SW_ALL_BITS;
    if (spec->waiter.size || spec->holder.size || spec->root_holder.size || spec->chain.size)
        spec->kinds &= SW_BIT(SW_RECORD_WAIT);
    if (spec->cause.size || spec->uncaused)
        spec->kinds &= SW_BIT(SW_RECORD_RENDER_FRAME);
    return chain->failed ? SW_FAIL_MEMORY(error)
                         : sw_request_listing(request, sw_record_columns, USUAL_LIMIT, &spec->listing, error);
}

static void write_wait(const sw_record *wait, sw_json_writer *json)
{
    sw_json_put_string(json, "waiter", wait->texts[SW_RECORD_WAITER]);
    sw_json_put_string(json, "holder", wait->texts[SW_RECORD_HOLDER]);
    sw_json_put_string(json, "holder_thread", wait->texts[SW_RECORD_HOLDER_THREAD]);
    sw_json_open_array(json, "holder_states");
    sw_holder_state state;
    for (sw_cursor states = sw_cursor_over(wait->texts[SW_RECORD_STATES]); sw_holder_state_next(&states, &state);) {
        sw_json_open_object(json, NULL);
        sw_json_put_string(json, "name", state.name);
        sw_json_put_bool(json, "kernel_function", state.in_kernel);
        sw_number_write(state.duration_ns, "duration_ns", json);
        sw_number_write(state.count, "count", json);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
}

static void write_record(const sw_record *record, sw_json_writer *json)
{
    char id[SW_IDENTITY_TEXT_SIZE];
    char time[SW_TIME_TEXT_SIZE];
    sw_json_open_object(json, NULL);
    sw_json_put_text(json, "kind", sw_record_kind_names[record->kind]);
    sw_json_put_string(json, "name", record->texts[SW_RECORD_NAME]);
    sw_json_put_text(json, "time", sw_time_format(record->time_ns, time));
    sw_number_write(record->duration_ns, "duration_ns", json);
    sw_json_put_string(json, "thread", record->texts[SW_RECORD_THREAD]);
    sw_json_put_string(json, "detail", record->texts[SW_RECORD_DETAIL]);
    sw_json_put_text(json, "recording", sw_identity_format(record->recording, id));
    sw_labels_write(record->texts[SW_RECORD_LABELS], "labels", json);
    if (record->kind == SW_RECORD_RENDER_FRAME)
        sw_number_write(record->budget_ns, "budget_ns", json);
    if (record->kind == SW_RECORD_WAIT)
        write_wait(record, json);
    sw_json_close_object(json);
}

static sw_status answer_records(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    sw_records_spec spec;
    sw_buffer chain = {0};
    sw_record_list list = {0};
    sw_status status = read_spec(request, &spec, &chain, error);
    if (status == SW_OK)
        status = sw_records_list(query->scan, &spec, &list, error);
    if (status == SW_OK) {
        sw_json_put_integer(json, "record_count", list.total);
        sw_json_open_array(json, "records");
        for (size_t i = spec.listing.offset; i < list.records.count; i++)
            write_record(&list.records.items[i], json);
        sw_json_close_array(json);
    }
    sw_record_list_free(&list);
    sw_buffer_free(&chain);
    return status;
}

SW_QUERY_ROUTE(records)

static const sw_route routes[] = {
    {.method = "GET",
     .path = "/v1/records",
     .parameters = SW_SELECTION_PARAMETERS " " SW_LIST_PARAMETERS
                                           " kind* overlapping name waiter holder root_holder chain* cause uncaused",
     .handle = get_records},
};

const sw_route_group sw_record_routes = {routes, SW_COUNT(routes)};
