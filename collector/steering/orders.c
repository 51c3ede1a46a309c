#include "steering/orders.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/trusted_clock.h"
#include "model/labels.h"
#include "model/limits.h"
#include "store/stored_text.h"

#define FORMAT_VERSION 1

const char *const sw_order_action_names[SW_ORDER_ACTIONS] = {"capture", "stop", "disable", "enable"};

int64_t sw_orders_now(void)
{
    sw_trusted_clock clock = sw_trusted_clock_read();
    return llabs(clock.jump_ns) > SW_JUMP_TRUSTED_AFTER ? clock.time_ns : sw_clock_now();
}

static bool is_about_capturing(const sw_order *order)
{
    return order->action == SW_ORDER_CAPTURE || order->action == SW_ORDER_STOP;
}

static void free_order(sw_order *order)
{
    sw_free(order->selector_text);
    sw_selector_free(order->selector);
}

static sw_status append(sw_order_list *orders, sw_order order, sw_slice selector, sw_error *error)
{
    order.selector = NULL;
    SW_TRY(sw_selector_parse(selector, &order.selector, error));
    order.selector_text = sw_alloc(selector.size + 1, 1);
    if (order.selector_text && SW_VEC_PUSH(orders, order)) {
        memcpy(order.selector_text, selector.data, selector.size);
        return SW_OK;
    }
    free_order(&order);
    return SW_FAIL_MEMORY(error);
}

/* Whether `newer` decides, for as long as `older` lasts, for every client that `older` selects. */
static bool supersedes(const sw_order *newer, const sw_order *older)
{
    return is_about_capturing(newer) == is_about_capturing(older) && newer->expires_ns >= older->expires_ns &&
           (sw_selector_count(newer->selector) == 0 || strcmp(newer->selector_text, older->selector_text) == 0);
}

static void drop_idle_orders(sw_order_list *orders)
{
    const sw_order newest = orders->items[orders->count - 1];
    int64_t unusual_until_ns[2] = {0}; /* how long the orders kept so far give a stop or an enable something to undo */
    int64_t trusted_ns = sw_clock_trusted();
    size_t kept = 0;
    for (size_t i = 0; i < orders->count; i++) {
        sw_order order = orders->items[i];
        int64_t *until_ns = &unusual_until_ns[is_about_capturing(&order)];
        if (order.action == SW_ORDER_STOP || order.action == SW_ORDER_ENABLE)
            order.expires_ns = SW_MIN(order.expires_ns, *until_ns);
        if (order.expires_ns <= SW_MIN(newest.created_ns, trusted_ns) ||
            (order.id != newest.id && supersedes(&newest, &order))) {
            free_order(&order);
            continue;
        }
        *until_ns = SW_MAX(*until_ns, order.expires_ns);
        orders->items[kept++] = order;
    }
    orders->count = kept;
}

sw_status sw_orders_add(sw_order_list *orders, sw_order order, sw_slice selector, sw_error *error)
{
    SW_TRY(append(orders, order, selector, error));
    drop_idle_orders(orders);
    if (orders->count <= SW_ORDERS_MAX)
        return SW_OK;
    free_order(&orders->items[--orders->count]);
    return SW_FAIL(error, SW_ERR_LIMIT,
                   "%d orders are in force, which is the limit; a stop and an enable with no selector clear them",
                   SW_ORDERS_MAX);
}

bool sw_selector_selects_series(sw_selector *selector, sw_slice series)
{
    bool matches = true;
    for (size_t i = 0; matches && i < sw_selector_count(selector); i++) {
        sw_slice value = sw_labels_find(series, sw_selector_name(selector, i));
        if (sw_selector_test(selector, i, value.size ? value : sw_text(""), &matches, &(sw_error){0}) != SW_OK)
            return false;
    }
    return matches;
}

sw_standing sw_orders_decide(const sw_order_list *orders, sw_slice series, int64_t now_ns)
{
    bool enabled = true;
    const sw_order *capture = NULL;
    for (size_t i = 0; i < orders->count; i++) {
        const sw_order *order = &orders->items[i];
        if (order->expires_ns <= now_ns || !sw_selector_selects_series(order->selector, series))
            continue;
        if (is_about_capturing(order))
            capture = order->action == SW_ORDER_CAPTURE ? order : NULL;
        else
            enabled = order->action == SW_ORDER_ENABLE;
    }
    if (!enabled || !capture)
        return (sw_standing){.enabled = enabled};
    return (sw_standing){true, capture->id, capture->rate, capture->expires_ns - now_ns};
}

const char *sw_order_id_format(uint64_t id, char out[SW_ORDER_ID_SIZE])
{
    snprintf(out, SW_ORDER_ID_SIZE, "%016" PRIx64, id);
    return out;
}

void sw_order_write(const sw_order *order, sw_slice selector, sw_buffer *out)
{
    sw_buffer_put_varint(out, FORMAT_VERSION);
    sw_buffer_put_fixed64(out, order->id);
    sw_buffer_put_varint(out, order->action);
    sw_buffer_put_signed(out, order->rate);
    sw_buffer_put_signed(out, order->created_ns);
    sw_buffer_put_signed(out, order->expires_ns);
    sw_buffer_put_sized(out, selector);
}

sw_status sw_order_read(sw_slice bytes, sw_order *order, sw_slice *selector, sw_error *error)
{
    sw_cursor in = sw_cursor_over(bytes);
    if (sw_cursor_varint(&in) > FORMAT_VERSION)
        return SW_FAIL(error, SW_ERR_UNSUPPORTED, "a stored order has a newer format than this release reads");
    *order = (sw_order){.id = sw_cursor_fixed64(&in)};
    order->action = (sw_order_action)sw_cursor_below(&in, SW_ORDER_ACTIONS);
    order->rate = sw_cursor_signed(&in);
    order->created_ns = sw_cursor_signed(&in);
    order->expires_ns = sw_cursor_signed(&in);
    *selector = sw_read_text(&in);
    bool is_sane =
        order->rate >= 0 && order->created_ns >= 0 && order->created_ns <= SW_START_MAX && order->expires_ns >= 0;
    return in.failed || !is_sane ? SW_FAIL(error, SW_ERR_CORRUPT, "a stored order does not decode") : SW_OK;
}

void sw_orders_free(sw_order_list *orders)
{
    for (size_t i = 0; i < orders->count; i++)
        free_order(&orders->items[i]);
    SW_VEC_FREE(orders);
}
