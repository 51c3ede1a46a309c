#include "steering/order_files.h"

#include <inttypes.h>

#include "base/log.h"

#define PREFIX "order-"

/* Names sort as the orders were given. */
static sw_path name_of(const sw_order *order)
{
    return sw_path_make(PREFIX "%019" PRId64 "-%016" PRIx64, order->created_ns, order->id);
}

static sw_status load_one(sw_blobs *blobs, sw_blob_key key, sw_order_list *orders, sw_error *error)
{
    sw_buffer bytes = {0};
    sw_order order = {0};
    sw_slice selector;
    sw_status status = sw_blobs_get(blobs, key, &bytes, error);
    if (status == SW_OK)
        status = sw_order_read(sw_buffer_slice(&bytes), &order, &selector, error);
    if (status == SW_OK)
        status = sw_orders_add(orders, order, selector, error);
    sw_instances_free(&order.instances);
    sw_buffer_free(&bytes);
    if (status != SW_ERR_CORRUPT && status != SW_ERR_MALFORMED && status != SW_ERR_LIMIT)
        return status == SW_ERR_NOT_FOUND ? SW_OK : status;
    sw_log(SW_LOG_ERROR, "an order to clients is left out: %s", error->detail);
    return SW_OK;
}

static sw_status load_all(sw_blobs *blobs, sw_slice tenant, sw_blob_list *files, sw_order_list *orders, sw_error *error)
{
    SW_TRY(sw_blobs_list(blobs, tenant, SW_BLOBS_SETTINGS, PREFIX, files, error));
    for (size_t i = 0; i < files->count; i++)
        SW_TRY(load_one(blobs, (sw_blob_key){tenant, SW_BLOBS_SETTINGS, files->items[i].name}, orders, error));
    return SW_OK;
}

sw_status sw_order_files_load(sw_blobs *blobs, sw_slice tenant, sw_order_list *orders, sw_error *error)
{
    sw_blob_list files = {0};
    sw_status status = load_all(blobs, tenant, &files, orders, error);
    SW_VEC_FREE(&files);
    return status;
}

static sw_status save(sw_blobs *blobs, sw_slice tenant, const sw_order *order, sw_slice selector, sw_error *error)
{
    sw_buffer bytes = {0};
    sw_order_write(order, selector, &bytes);
    sw_status status = bytes.failed ? SW_FAIL_MEMORY(error)
                                    : sw_blobs_put(blobs, (sw_blob_key){tenant, SW_BLOBS_SETTINGS, name_of(order).text},
                                                   sw_buffer_slice(&bytes), error);
    sw_buffer_free(&bytes);
    return status;
}

/* Oldest first, and no further than a failure: an order must not outlast the one that undid it. */
static void remove_idle(sw_blobs *blobs, sw_slice tenant, const sw_blob_list *files, const sw_order_list *orders)
{
    size_t next = 0;
    for (size_t i = 0; i < files->count; i++) {
        const char *name = files->items[i].name;
        while (next < orders->count && strcmp(name_of(&orders->items[next]).text, name) < 0)
            next++;
        bool is_kept = next < orders->count && strcmp(name_of(&orders->items[next]).text, name) == 0;
        const sw_order *kept = is_kept ? &orders->items[next] : NULL;
        sw_error error;
        sw_status status = SW_OK;
        if (!kept)
            status = sw_blobs_remove(blobs, (sw_blob_key){tenant, SW_BLOBS_SETTINGS, name}, &error);
        else if (kept->is_cut_short)
            status = save(blobs, tenant, kept, sw_text(kept->selector_text), &error);
        if (status != SW_OK)
            return;
    }
}

sw_status sw_order_files_add(sw_blobs *blobs, sw_slice tenant, sw_order order, sw_slice selector, sw_order_list *orders,
                             sw_error *error)
{
    sw_blob_list files = {0};
    sw_status status = load_all(blobs, tenant, &files, orders, error);
    /* Another process's clock may be ahead. */
    if (orders->count)
        order.created_ns = SW_MAX(order.created_ns, orders->items[orders->count - 1].created_ns + 1);
    if (status == SW_OK)
        status = sw_orders_add(orders, order, selector, error);
    if (status == SW_OK)
        status = save(blobs, tenant, &order, selector, error);
    if (status == SW_OK)
        remove_idle(blobs, tenant, &files, orders);
    SW_VEC_FREE(&files);
    return status;
}
