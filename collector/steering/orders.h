/* One tenant's orders to its clients. The caller does the locking. A zeroed list is empty.
 *
 * Two things are ordered apart: whether a client records at all, and whether it records in detail. For each, the newest
 * order that selects the client decides. */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"
#include "query/scan/selector.h"
#include "steering/instances.h"

#define SW_ORDERS_MAX 64
/* Captures that are over stay in the list, beside those, so that their data can be found. */
#define SW_FINISHED_CAPTURES_MAX 20
#define SW_ORDER_ID_SIZE 17

/* The numbers are stored. */
typedef enum {
    SW_ORDER_CAPTURE = 0,
    SW_ORDER_STOP = 1,
    SW_ORDER_DISABLE = 2,
    SW_ORDER_ENABLE = 3,
    SW_ORDER_ACTIONS,
} sw_order_action;

extern const char *const sw_order_action_names[SW_ORDER_ACTIONS];

typedef struct {
    uint64_t id;
    sw_order_action action;
    int64_t rate; /* of a capture */
    int64_t created_ns;
    int64_t expires_ns;     /* INT64_MAX for never */
    sw_instances instances; /* unless it is empty, the order is only for these */
    bool is_cut_short;      /* a later order has ended this capture sooner than its file says */
    char *selector_text;
    sw_selector *selector;
} sw_order;

typedef SW_VEC(sw_order) sw_order_list; /* oldest first */

/* What a client should be doing. */
typedef struct {
    bool enabled;
    uint64_t capture_id;
    int64_t capture_rate;
    int64_t capture_remaining_ns; /* 0 without a capture */
} sw_standing;

/* Adds a copy of an order whose selector is given as text, and drops those that no longer decide anything, perhaps
 * itself. */
sw_status sw_orders_add(sw_order_list *orders, sw_order order, sw_slice selector, sw_error *error);

/* `series` is packed labels. */
sw_standing sw_orders_decide(const sw_order_list *orders, sw_slice series, int64_t now_ns);

/* Of the clients that take orders. */
typedef struct {
    size_t selected;
    size_t following; /* of those: no later order overrides it for them, and for a capture none disables them */
} sw_reach;

/* Adds one client to the reach of each order that has not expired. `reach` has an entry for every order. */
void sw_orders_add_reach(const sw_order_list *orders, sw_slice series, int64_t now_ns, sw_reach *reach);

/* Fills an empty list, which must be freed whatever the result. */
sw_status sw_orders_copy(const sw_order_list *from, sw_order_list *orders, sw_error *error);

sw_instance sw_instance_of(sw_slice series);

bool sw_order_selects(const sw_order *order, sw_slice series);

/* False too if a regular expression takes too long to decide. */
bool sw_selector_selects_series(sw_selector *selector, sw_slice series);

const char *sw_order_id_format(uint64_t id, char out[SW_ORDER_ID_SIZE]);

void sw_order_write(const sw_order *order, sw_slice selector, sw_buffer *out);
/* The selector borrows the bytes. Free the order's instances whatever the result. */
sw_status sw_order_read(sw_slice bytes, sw_order *order, sw_slice *selector, sw_error *error);

void sw_orders_free(sw_order_list *orders);

/* The time by which orders are given and expire. People read it, so it is the system's unless that is far from the
 * trusted one. */
int64_t sw_orders_now(void);
