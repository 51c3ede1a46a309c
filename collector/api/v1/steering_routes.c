/* /v1/orders and /v1/clients. */
#include "api/collector.h"
#include "api/route_table.h"
#include "api/v1/list_params.h"
#include "api/v1/query_json.h"
#include "base/clock.h"

#define RATE_MAX 1000
#define CAPTURE_DEFAULT (30 * SW_SECOND)
#define CAPTURE_MAX SW_DAY
#define DISABLE_MAX (3650 * SW_DAY)
#define SELECTOR_BYTES_MAX 4096
#define CLIENTS_LISTED_DEFAULT 1000
#define INSTANCES_SHOWN_MAX 50

static void put_number_or_null(sw_json_writer *json, const char *name, int64_t value, int64_t none)
{
    if (value == none)
        sw_json_put_null(json, name);
    else
        sw_json_put_integer(json, name, value);
}

static void put_text_or_null(sw_json_writer *json, const char *name, const char *text)
{
    if (*text)
        sw_json_put_text(json, name, text);
    else
        sw_json_put_null(json, name);
}

/* The clients that the request's selector lists, and the orders. */
typedef struct {
    sw_client_listing listing;
    sw_order_list orders;
    int64_t now_ns;
} fleet;

static sw_status read_fleet(const sw_request *request, bool sorted, fleet *read, sw_error *error)
{
    sw_client_query query = {request->tenant, NULL, request->now_ns, sorted, sw_request_check, request};
    SW_TRY_AT(sw_selector_parse(sw_request_parameter(request, "selector"), &query.selector, error), error,
              "parameter selector");
    sw_status status = sw_steering_list_clients(request->collector->steering, &query, &read->listing, error);
    sw_selector_free(query.selector);
    SW_TRY(status);
    SW_TRY(sw_steering_list_orders(request->collector->steering, request->tenant, &read->orders, error));
    read->now_ns = sw_orders_now();
    return SW_OK;
}

typedef sw_status fleet_handler(const sw_request *request, fleet *read, sw_json_writer *json, sw_error *error);

static sw_status answer(const sw_request *request, sw_response *response, bool sorted, fleet_handler *handle,
                        sw_error *error)
{
    fleet read = {0};
    sw_json_writer json;
    sw_json_begin(&json, &response->body);
    sw_json_open_object(&json, NULL);
    sw_status status = read_fleet(request, sorted, &read, error);
    if (status == SW_OK)
        status = handle(request, &read, &json, error);
    sw_json_close_object(&json);
    sw_json_end(&json);
    sw_client_listing_free(&read.listing);
    sw_orders_free(&read.orders);
    return status;
}

/* Clients. */

static const char *ordered_of(const fleet *read, const sw_listed_client *listed)
{
    if (!listed->client.takes_orders)
        return "";
    sw_standing standing = sw_orders_decide(&read->orders, listed->series, read->now_ns);
    if (!standing.enabled)
        return sw_order_action_names[SW_ORDER_DISABLE];
    return standing.capture_remaining_ns ? sw_order_action_names[SW_ORDER_CAPTURE] : "";
}

static void put_client(sw_json_writer *json, const fleet *read, const sw_listed_client *listed)
{
    const sw_client *client = &listed->client;
    sw_json_open_object(json, NULL);
    sw_labels_write(listed->series, "labels", json);
    put_text_or_null(json, "library", client->library);
    put_text_or_null(json, "state", client->state);
    put_number_or_null(json, "rate", client->rate, 0);
    put_number_or_null(json, "max_rate", client->rate_max, 0);
    sw_json_put_bool(json, "steering", client->takes_orders);
    put_text_or_null(json, "order", client->order);
    put_text_or_null(json, "ordered", ordered_of(read, listed));
    sw_json_put_integer(json, "last_seen_ns", client->last_seen_ns);
    sw_json_close_object(json);
}

static const char *const client_columns[] = {"service", "instance", "labels",    "library", "state",
                                             "rate",    "max_rate", "last_seen", NULL};

static sw_cell client_cell(const void *context, size_t row, size_t column)
{
    const sw_listed_client *listed = (const sw_listed_client *)context + row;
    const sw_client *client = &listed->client;
    sw_instance instance = sw_instance_of(listed->series);
    const sw_cell cells[] = {sw_cell_text(instance.service),
                             sw_cell_text(instance.name),
                             sw_cell_labels(listed->series),
                             sw_cell_text(sw_text(client->library)),
                             sw_cell_text(sw_text(*client->order ? "capturing" : client->state)),
                             sw_cell_integer(client->rate ? client->rate : SW_ABSENT),
                             sw_cell_integer(client->rate_max ? client->rate_max : SW_ABSENT),
                             sw_cell_integer(client->last_seen_ns)};
    return cells[column];
}

static sw_status write_clients(const sw_request *request, fleet *read, sw_json_writer *json, sw_error *error)
{
    const sw_listed_client *clients = read->listing.clients.items;
    sw_list_rows rows = {clients, read->listing.clients.count, client_columns, client_cell};
    sw_list_page page;
    sw_status status = sw_request_page(request, &rows, CLIENTS_LISTED_DEFAULT, &page, error);
    sw_json_put_integer(json, "count", page.total);
    sw_json_open_array(json, "clients");
    for (size_t i = 0; i < page.rows.count; i++)
        put_client(json, read, &clients[page.rows.items[i]]);
    sw_json_close_array(json);
    sw_list_page_free(&page);
    return status;
}

static sw_status get_clients(const sw_request *request, sw_response *response, sw_error *error)
{
    return answer(request, response, true, write_clients, error);
}

/* Orders. */

/* Every service is named, but only so many instances. */
static void put_instances(sw_json_writer *json, const sw_instances *instances)
{
    const sw_instance *items = instances->items.items;
    size_t count = instances->items.count;
    if (count == 0)
        return;
    sw_json_put_integer(json, "instance_count", count);
    sw_json_open_object(json, "instances");
    for (size_t first = 0, at = 0; first < count; first = at) {
        sw_json_put_name(json, items[first].service);
        sw_json_open_array(json, NULL);
        for (; at < count && sw_slice_equal(items[at].service, items[first].service); at++) {
            if (at < INSTANCES_SHOWN_MAX)
                sw_json_put_string(json, NULL, items[at].name);
        }
        sw_json_close_array(json);
    }
    sw_json_close_object(json);
}

/* Leaves the object open. */
static void open_order(sw_json_writer *json, const char *name, const sw_order *order, sw_slice selector)
{
    char id[SW_ORDER_ID_SIZE];
    sw_json_open_object(json, name);
    sw_json_put_text(json, "id", sw_order_id_format(order->id, id));
    sw_json_put_text(json, "action", sw_order_action_names[order->action]);
    sw_json_put_string(json, "selector", selector);
    put_instances(json, &order->instances);
    put_number_or_null(json, "rate", order->rate, 0);
    sw_json_put_integer(json, "created_ns", order->created_ns);
    put_number_or_null(json, "expires_ns", order->expires_ns, INT64_MAX);
}

/* Without `reach`, the captures that are over. */
static void put_orders(sw_json_writer *json, const char *name, const fleet *read, const sw_reach *reach)
{
    sw_json_open_array(json, name);
    for (size_t i = read->orders.count; i-- > 0;) {
        const sw_order *order = &read->orders.items[i];
        bool is_over = order->expires_ns <= read->now_ns;
        if (reach ? is_over : !is_over || order->action != SW_ORDER_CAPTURE)
            continue;
        open_order(json, NULL, order, sw_text(order->selector_text));
        if (reach) {
            put_number_or_null(json, "remaining_ns", order->expires_ns - read->now_ns, INT64_MAX - read->now_ns);
            sw_json_put_integer(json, "selected_clients", reach[i].selected);
            sw_json_put_integer(json, "clients", reach[i].following);
        }
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
}

static sw_status write_orders(const sw_request *request, fleet *read, sw_json_writer *json, sw_error *error)
{
    sw_reach reach[SW_ORDERS_MAX + SW_FINISHED_CAPTURES_MAX] = {0};
    for (size_t i = 0; i < read->listing.clients.count; i++) {
        if (read->listing.clients.items[i].client.takes_orders)
            sw_orders_add_reach(&read->orders, read->listing.clients.items[i].series, read->now_ns, reach);
        SW_TRY(sw_request_check(request, error));
    }
    put_orders(json, "orders", read, reach);
    put_orders(json, "finished", read, NULL);
    return SW_OK;
}

static sw_status get_orders(const sw_request *request, sw_response *response, sw_error *error)
{
    return answer(request, response, false, write_orders, error);
}

static sw_status read_order(const sw_request *request, sw_order *order, sw_error *error)
{
    *order = (sw_order){.id = sw_identity_random().low, .created_ns = sw_orders_now(), .expires_ns = INT64_MAX};
    sw_slice action = sw_request_parameter(request, "action");
    while (action.size && order->action < SW_ORDER_ACTIONS &&
           !sw_slice_is(action, sw_order_action_names[order->action]))
        order->action++;
    if (order->action == SW_ORDER_ACTIONS)
        return SW_FAIL(error, SW_ERR_MALFORMED, "parameter action: it is capture, stop, disable or enable");
    if (sw_request_parameter(request, "selector").size > SELECTOR_BYTES_MAX)
        return SW_FAIL(error, SW_ERR_LIMIT, "an order's selector is longer than the limit of %d bytes",
                       SELECTOR_BYTES_MAX);

    bool captures = order->action == SW_ORDER_CAPTURE;
    bool is_timed = sw_request_parameter(request, "for").size > 0;
    if (!captures && sw_request_parameter(request, "rate").size)
        return SW_FAIL(error, SW_ERR_MALFORMED, "parameter rate: only a capture has one");
    if (!captures && order->action != SW_ORDER_DISABLE && is_timed)
        return SW_FAIL(error, SW_ERR_MALFORMED, "parameter for: only a capture or a disable lasts for a time");
    order->rate = captures ? RATE_MAX : 0;
    int64_t duration_ns = CAPTURE_DEFAULT;
    SW_TRY(sw_request_integer(request, "rate", 1, RATE_MAX, &order->rate, error));
    SW_TRY(sw_request_duration(request, "for", &duration_ns, error));
    if (duration_ns == 0 || duration_ns > (captures ? CAPTURE_MAX : DISABLE_MAX))
        return SW_FAIL(error, SW_ERR_MALFORMED, "parameter for: it must be above 0, and at most %s",
                       captures ? "1d" : "10y");
    if (captures || is_timed)
        order->expires_ns = order->created_ns + duration_ns;
    return SW_OK;
}

/* The order that the parameter `like` names, if there is one. */
static sw_status find_model(const sw_request *request, const fleet *read, const sw_order **model, sw_error *error)
{
    sw_slice like = sw_request_parameter(request, "like");
    char id[SW_ORDER_ID_SIZE];
    for (size_t i = 0; i < read->orders.count; i++) {
        if (sw_slice_is(like, sw_order_id_format(read->orders.items[i].id, id)))
            *model = &read->orders.items[i];
    }
    if (like.size && (request->body->size || sw_request_parameter(request, "selector").size))
        return SW_FAIL(error, SW_ERR_MALFORMED, "parameter like: it takes the place of a selector and a body");
    return like.size && !*model ? SW_FAIL(error, SW_ERR_NOT_FOUND, "no order has the id \"%.*s\"", SW_QUOTE(like))
                                : SW_OK;
}

static sw_status give(const sw_request *request, const fleet *read, const sw_order *order, sw_slice selector,
                      sw_json_writer *json, sw_error *error)
{
    size_t reached = 0;
    size_t disabled = 0;
    for (size_t i = 0; i < read->listing.clients.count; i++) {
        const sw_listed_client *listed = &read->listing.clients.items[i];
        if (!listed->client.takes_orders || !sw_order_selects(order, listed->series))
            continue;
        bool is_off =
            order->action == SW_ORDER_CAPTURE && !sw_orders_decide(&read->orders, listed->series, read->now_ns).enabled;
        disabled += is_off;
        reached += !is_off;
        SW_TRY(sw_request_check(request, error));
    }
    SW_TRY(sw_steering_order(request->collector->steering, request->tenant, *order, selector, error));
    open_order(json, "order", order, selector);
    sw_json_close_object(json);
    sw_json_put_integer(json, "clients", reached);
    sw_json_put_integer(json, "disabled_clients", disabled);
    return SW_OK;
}

static sw_status write_given(const sw_request *request, fleet *read, sw_json_writer *json, sw_error *error)
{
    sw_order order;
    const sw_order *model = NULL;
    SW_TRY(read_order(request, &order, error));
    SW_TRY(find_model(request, read, &model, error));
    if (model) {
        order.instances = model->instances;
        order.selector = model->selector;
        return give(request, read, &order, sw_text(model->selector_text), json, error);
    }
    sw_status status =
        request->body->size ? sw_instances_parse(sw_buffer_slice(request->body), &order.instances, error) : SW_OK;
    if (status == SW_OK) /* the listing has applied the selector */
        status = give(request, read, &order, sw_request_parameter(request, "selector"), json, error);
    else
        sw_error_locate(error, "the body");
    sw_instances_free(&order.instances);
    return status;
}

static sw_status post_order(const sw_request *request, sw_response *response, sw_error *error)
{
    return answer(request, response, false, write_given, error);
}

static const sw_route routes[] = {
    {.method = "POST",
     .path = "/v1/orders",
     .parameters = "action selector like rate for",
     .handle = post_order,
     .takes_body = true},
    {.method = "GET", .path = "/v1/orders", .handle = get_orders},
    {.method = "GET", .path = "/v1/clients", .parameters = "selector " SW_LIST_PARAMETERS, .handle = get_clients},
};

const sw_route_group sw_steering_routes = {routes, SW_COUNT(routes)};
