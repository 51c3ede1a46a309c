/* /v1/orders and /v1/clients. */
#include "api/collector.h"
#include "api/route_table.h"
#include "api/v1/query_json.h"
#include "base/clock.h"

#define RATE_MAX 1000
#define CAPTURE_DEFAULT (30 * SW_SECOND)
#define CAPTURE_MAX SW_DAY
#define DISABLE_MAX (3650 * SW_DAY)
#define SELECTOR_BYTES_MAX 4096
#define CLIENTS_LISTED_DEFAULT 1000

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

static void put_order(sw_json_writer *json, const char *name, const sw_order *order, sw_slice selector)
{
    char id[SW_ORDER_ID_SIZE];
    sw_json_open_object(json, name);
    sw_json_put_text(json, "id", sw_order_id_format(order->id, id));
    sw_json_put_text(json, "action", sw_order_action_names[order->action]);
    sw_json_put_string(json, "selector", selector);
    put_number_or_null(json, "rate", order->rate, 0);
    sw_json_put_integer(json, "created_ns", order->created_ns);
    put_number_or_null(json, "expires_ns", order->expires_ns, INT64_MAX);
    sw_json_close_object(json);
}

static void put_client(sw_json_writer *json, sw_slice series, const sw_client *client)
{
    sw_json_open_object(json, NULL);
    sw_labels_write(series, "labels", json);
    put_text_or_null(json, "library", client->library);
    put_text_or_null(json, "state", client->state);
    put_number_or_null(json, "rate", client->rate, 0);
    put_number_or_null(json, "max_rate", client->rate_max, 0);
    sw_json_put_bool(json, "steering", client->takes_orders);
    put_text_or_null(json, "order", client->order);
    sw_json_put_integer(json, "last_seen_ns", client->last_seen_ns);
    sw_json_close_object(json);
}

static sw_status list_clients(const sw_request *request, bool sorted, sw_client_listing *listing, sw_error *error)
{
    sw_client_query query = {request->tenant, NULL, request->now_ns, sorted, sw_request_check, request};
    sw_status status = sw_selector_parse(sw_request_parameter(request, "selector"), &query.selector, error);
    if (status == SW_OK)
        status = sw_steering_list_clients(request->collector->steering, &query, listing, error);
    else
        sw_error_locate(error, "parameter selector");
    sw_selector_free(query.selector);
    return status;
}

static sw_status get_clients(const sw_request *request, sw_response *response, sw_error *error)
{
    int64_t limit = CLIENTS_LISTED_DEFAULT;
    SW_TRY(sw_request_integer(request, "limit", 0, INT32_MAX, &limit, error));
    sw_client_listing listing = {0};
    sw_status status = list_clients(request, true, &listing, error);
    sw_json_writer json;
    sw_json_begin(&json, &response->body);
    sw_json_open_object(&json, NULL);
    sw_json_put_integer(&json, "count", listing.clients.count);
    sw_json_open_array(&json, "clients");
    for (size_t i = 0; i < listing.clients.count && (limit == 0 || i < (size_t)limit); i++)
        put_client(&json, listing.clients.items[i].series, &listing.clients.items[i].client);
    sw_json_close_array(&json);
    sw_json_close_object(&json);
    sw_json_end(&json);
    sw_client_listing_free(&listing);
    return status;
}

static sw_status get_orders(const sw_request *request, sw_response *response, sw_error *error)
{
    sw_order_list orders = {0};
    sw_status status =
        sw_steering_list_orders(request->collector->steering, request->tenant, sw_orders_now(), &orders, error);
    sw_json_writer json;
    sw_json_begin(&json, &response->body);
    sw_json_open_object(&json, NULL);
    sw_json_open_array(&json, "orders");
    for (size_t i = orders.count; i-- > 0;)
        put_order(&json, NULL, &orders.items[i], sw_text(orders.items[i].selector_text));
    sw_json_close_array(&json);
    sw_json_close_object(&json);
    sw_json_end(&json);
    sw_orders_free(&orders);
    return status;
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

static sw_status post_order(const sw_request *request, sw_response *response, sw_error *error)
{
    sw_order order;
    SW_TRY(read_order(request, &order, error));
    sw_slice selector = sw_request_parameter(request, "selector");
    sw_client_listing listing = {0};
    sw_status status = list_clients(request, false, &listing, error);
    sw_client_listing_free(&listing);
    SW_TRY(status);
    SW_TRY(sw_steering_order(request->collector->steering, request->tenant, order, selector, error));

    sw_json_writer json;
    sw_json_begin(&json, &response->body);
    sw_json_open_object(&json, NULL);
    put_order(&json, "order", &order, selector);
    sw_json_put_integer(&json, "clients", listing.obeying);
    sw_json_close_object(&json);
    sw_json_end(&json);
    return SW_OK;
}

static const sw_route routes[] = {
    {.method = "POST", .path = "/v1/orders", .parameters = "action selector rate for", .handle = post_order},
    {.method = "GET", .path = "/v1/orders", .handle = get_orders},
    {.method = "GET", .path = "/v1/clients", .parameters = "selector limit", .handle = get_clients},
};

const sw_route_group sw_steering_routes = {routes, SW_COUNT(routes)};
