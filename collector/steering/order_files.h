/* Orders among a tenant's settings. Each is a file of its own, so that the processes of a cluster can add them at once,
 * and all come to the same list. */
#pragma once

#include "steering/orders.h"
#include "store/blobs/blobs.h"

/* Fills an empty list, which must be freed whatever the result. A damaged order is logged and left out. */
sw_status sw_order_files_load(sw_blobs *blobs, sw_slice tenant, sw_order_list *orders, sw_error *error);

/* The same, after adding an order to the files. It also removes those that decide nothing any more. */
sw_status sw_order_files_add(sw_blobs *blobs, sw_slice tenant, sw_order order, sw_slice selector, sw_order_list *orders,
                             sw_error *error);
