#include "steering/orders.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/trusted_clock.h"
#include "model/labels.h"
#include "model/limits.h"
#include "store/stored_text.h"

/* Version 2 adds instances, and is written only for an order that has some: older releases can read the others. */
#define FORMAT_VERSION 2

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
    sw_instances_free(&order->instances);
    sw_free(order->selector_text);
    sw_selector_free(order->selector);
}

static sw_status append(sw_order_list *orders, sw_order order, sw_slice selector, sw_error *error)
{
    const sw_instances borrowed = order.instances;
    order.instances = (sw_instances){0};
    order.selector = NULL;
    SW_TRY(sw_selector_parse(selector, &order.selector, error));
    order.selector_text = sw_alloc(selector.size + 1, 1);
    if (order.selector_text && sw_instances_copy(&borrowed, &order.instances, error) == SW_OK &&
        SW_VEC_PUSH(orders, order)) {
        memcpy(order.selector_text, selector.data, selector.size);
        return SW_OK;
    }
    free_order(&order);
    return SW_FAIL_MEMORY(error);
}

sw_status sw_orders_copy(const sw_order_list *from, sw_order_list *orders, sw_error *error)
{
    for (size_t i = 0; i < from->count; i++)
        SW_TRY(append(orders, from->items[i], sw_text(from->items[i].selector_text), error));
    return SW_OK;
}

static bool passes(sw_selector *selector, size_t matcher, sw_slice value)
{
    bool matches = false;
    return sw_selector_test(selector, matcher, value.size ? value : sw_text(""), &matches, &(sw_error){0}) == SW_OK &&
           matches;
}

/* Whether every client that the order selects is sure to pass the matcher. */
static bool implies(const sw_order *order, sw_selector *selector, size_t matcher)
{
    sw_identity wanted = sw_selector_identify(selector, matcher, (sw_identity){0});
    for (size_t i = 0; i < sw_selector_count(order->selector); i++) {
        if (sw_identity_equal(wanted, sw_selector_identify(order->selector, i, (sw_identity){0})))
            return true;
    }
    bool is_service = sw_slice_is(sw_selector_name(selector, matcher), SW_SERVICE_LABEL);
    bool holds = order->instances.items.count &&
                 (is_service || sw_slice_is(sw_selector_name(selector, matcher), SW_INSTANCE_LABEL));
    for (size_t i = 0; holds && i < order->instances.items.count; i++) {
        const sw_instance *instance = &order->instances.items.items[i];
        holds = passes(selector, matcher, is_service ? instance->service : instance->name);
    }
    return holds;
}

/* Whether `newer` is sure to decide, for as long as `older` lasts, for every client that `older` selects. */
static bool supersedes(const sw_order *newer, const sw_order *older)
{
    bool names_some = newer->instances.items.count > 0;
    bool covers = is_about_capturing(newer) == is_about_capturing(older) && newer->expires_ns >= older->expires_ns &&
                  (!names_some || older->instances.items.count);
    for (size_t i = 0; covers && names_some && i < older->instances.items.count; i++)
        covers = sw_instances_have(&newer->instances, older->instances.items.items[i]);
    for (size_t i = 0; covers && i < sw_selector_count(newer->selector); i++)
        covers = implies(older, newer->selector, i);
    return covers;
}

static void remove_at(sw_order_list *orders, size_t position)
{
    free_order(&orders->items[position]);
    memmove(orders->items + position, orders->items + position + 1, (--orders->count - position) * sizeof(sw_order));
}

/* Returns how many are left in force. */
static size_t drop_idle_orders(sw_order_list *orders)
{
    const sw_order newest = orders->items[orders->count - 1];
    int64_t unusual_until_ns[2] = {0}; /* how long the orders kept so far give a stop or an enable something to undo */
    int64_t now_ns = SW_MIN(newest.created_ns, sw_clock_trusted());
    size_t finished = 0;
    for (size_t i = 0; i < orders->count;) {
        sw_order *order = &orders->items[i];
        int64_t *until_ns = &unusual_until_ns[is_about_capturing(order)];
        if (order->action == SW_ORDER_STOP || order->action == SW_ORDER_ENABLE)
            order->expires_ns = SW_MIN(order->expires_ns, *until_ns);
        if (order->expires_ns > now_ns && (i + 1 == orders->count || !supersedes(&newest, order))) {
            *until_ns = SW_MAX(*until_ns, order->expires_ns);
            i++;
        } else if (order->action == SW_ORDER_CAPTURE) {
            order->is_cut_short |= order->expires_ns > now_ns;
            order->expires_ns = SW_MIN(order->expires_ns, now_ns);
            finished++;
            i++;
        } else {
            remove_at(orders, i);
        }
    }
    for (size_t i = 0; finished > SW_FINISHED_CAPTURES_MAX; i++) {
        for (; finished > SW_FINISHED_CAPTURES_MAX && orders->items[i].expires_ns <= now_ns; finished--)
            remove_at(orders, i);
    }
    return orders->count - finished;
}

sw_status sw_orders_add(sw_order_list *orders, sw_order order, sw_slice selector, sw_error *error)
{
    SW_TRY(append(orders, order, selector, error));
    if (drop_idle_orders(orders) <= SW_ORDERS_MAX)
        return SW_OK;
    remove_at(orders, orders->count - 1);
    return SW_FAIL(error, SW_ERR_LIMIT,
                   "%d orders are in force, which is the limit; a stop and an enable with no selector clear them",
                   SW_ORDERS_MAX);
}

sw_instance sw_instance_of(sw_slice series)
{
    return (sw_instance){sw_labels_find(series, sw_text(SW_SERVICE_LABEL)),
                         sw_labels_find(series, sw_text(SW_INSTANCE_LABEL))};
}

bool sw_selector_selects_series(sw_selector *selector, sw_slice series)
{
    bool matches = true;
    for (size_t i = 0; matches && i < sw_selector_count(selector); i++)
        matches = passes(selector, i, sw_labels_find(series, sw_selector_name(selector, i)));
    return matches;
}

bool sw_order_selects(const sw_order *order, sw_slice series)
{
    return (order->instances.items.count == 0 || sw_instances_have(&order->instances, sw_instance_of(series))) &&
           sw_selector_selects_series(order->selector, series);
}

/* The newest of each of the two sorts that select a client; or NULL. */
typedef struct {
    const sw_order *switching;
    const sw_order *capturing;
} deciders;

/* `reach` may be NULL. */
static deciders find_deciders(const sw_order_list *orders, sw_slice series, int64_t now_ns, sw_reach *reach)
{
    deciders found = {0};
    for (size_t i = 0; i < orders->count; i++) {
        const sw_order *order = &orders->items[i];
        if (order->expires_ns <= now_ns || !sw_order_selects(order, series))
            continue;
        *(is_about_capturing(order) ? &found.capturing : &found.switching) = order;
        if (reach)
            reach[i].selected++;
    }
    bool is_disabled = found.switching && found.switching->action == SW_ORDER_DISABLE;
    if (is_disabled && found.capturing && found.capturing->action == SW_ORDER_CAPTURE)
        found.capturing = NULL;
    return found;
}

sw_standing sw_orders_decide(const sw_order_list *orders, sw_slice series, int64_t now_ns)
{
    deciders found = find_deciders(orders, series, now_ns, NULL);
    const sw_order *capture = found.capturing;
    if (!capture || capture->action != SW_ORDER_CAPTURE)
        return (sw_standing){.enabled = !found.switching || found.switching->action == SW_ORDER_ENABLE};
    return (sw_standing){true, capture->id, capture->rate, capture->expires_ns - now_ns};
}

void sw_orders_add_reach(const sw_order_list *orders, sw_slice series, int64_t now_ns, sw_reach *reach)
{
    deciders found = find_deciders(orders, series, now_ns, reach);
    if (found.switching)
        reach[found.switching - orders->items].following++;
    if (found.capturing)
        reach[found.capturing - orders->items].following++;
}

const char *sw_order_id_format(uint64_t id, char out[SW_ORDER_ID_SIZE])
{
    snprintf(out, SW_ORDER_ID_SIZE, "%016" PRIx64, id);
    return out;
}

void sw_order_write(const sw_order *order, sw_slice selector, sw_buffer *out)
{
    sw_buffer_put_varint(out, order->instances.items.count ? FORMAT_VERSION : 1);
    sw_buffer_put_fixed64(out, order->id);
    sw_buffer_put_varint(out, order->action);
    sw_buffer_put_signed(out, order->rate);
    sw_buffer_put_signed(out, order->created_ns);
    sw_buffer_put_signed(out, order->expires_ns);
    sw_buffer_put_sized(out, selector);
    if (order->instances.items.count)
        sw_instances_write(&order->instances, out);
}

sw_status sw_order_read(sw_slice bytes, sw_order *order, sw_slice *selector, sw_error *error)
{
    sw_cursor in = sw_cursor_over(bytes);
    *order = (sw_order){0};
    uint64_t version = sw_cursor_varint(&in);
    if (version > FORMAT_VERSION)
        return SW_FAIL(error, SW_ERR_UNSUPPORTED, "a stored order has a newer format than this release reads");
    order->id = sw_cursor_fixed64(&in);
    order->action = (sw_order_action)sw_cursor_below(&in, SW_ORDER_ACTIONS);
    order->rate = sw_cursor_signed(&in);
    order->created_ns = sw_cursor_signed(&in);
    order->expires_ns = sw_cursor_signed(&in);
    *selector = sw_read_text(&in);
    if (version == FORMAT_VERSION)
        SW_TRY(sw_instances_read(&in, &order->instances, error));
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
