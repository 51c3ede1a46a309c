#include "http/steering.h"

#include "base/clock.h"
#include "base/log.h"
#include "http/collector.h"

#define ORDERS_NAME "orders"
#define CAPTURE_UPLOAD_INTERVAL_MS 1000

typedef struct {
    pthread_mutex_t lock;
    sw_key_set tenants;
    SW_VEC(sw_fleet *) fleets;
} steering;

static sw_fleet *find_fleet(steering *self, sw_slice tenant)
{
    pthread_mutex_lock(&self->lock);
    size_t number = SW_VEC_EXTEND(&self->fleets, self->tenants.keys.count + 1)
                        ? sw_key_set_add(&self->tenants, tenant)
                        : sw_key_set_find(&self->tenants, tenant);
    sw_fleet *fleet = number == SW_NO_KEY ? NULL : self->fleets.items[number];
    if (number != SW_NO_KEY && !fleet && (fleet = self->fleets.items[number] = sw_alloc(1, sizeof *fleet)))
        *fleet = (sw_fleet){.change_lock = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_mutex_unlock(&self->lock);
    return fleet;
}

sw_fleet *sw_steering_fleet(const sw_request *request)
{
    return find_fleet(sw_subsystem_state(request->collector, &sw_steering_subsystem), request->tenant);
}

/* Works on a copy, so that replies neither wait for the disk nor give out an order that it then refuses. */
static sw_status save_with(const sw_request *request, sw_fleet *fleet, sw_order order, sw_slice selector,
                           sw_order_list *next, sw_buffer *bytes, sw_error *error)
{
    sw_orders_write(&fleet->orders, bytes);
    SW_TRY(bytes->failed ? SW_FAIL_MEMORY(error) : sw_orders_read(sw_buffer_slice(bytes), next, error));
    SW_TRY(sw_orders_add(next, order, selector, error));
    sw_buffer_clear(bytes);
    sw_orders_write(next, bytes);
    sw_blob_key key = {request->tenant, SW_SHELF_SETTINGS, ORDERS_NAME};
    return bytes->failed ? SW_FAIL_MEMORY(error)
                         : sw_blobs_put(sw_store_blobs(request->store), key, sw_buffer_slice(bytes), error);
}

sw_status sw_steering_order(const sw_request *request, sw_order order, sw_slice selector, sw_error *error)
{
    sw_fleet *fleet = sw_steering_fleet(request);
    if (!fleet)
        return SW_FAIL_MEMORY(error);
    sw_order_list orders = {0};
    sw_buffer bytes = {0};
    pthread_mutex_lock(&fleet->change_lock);
    sw_status status = save_with(request, fleet, order, selector, &orders, &bytes, error);
    if (status == SW_OK) {
        pthread_mutex_lock(&fleet->lock);
        sw_order_list replaced = fleet->orders;
        fleet->orders = orders;
        pthread_mutex_unlock(&fleet->lock);
        orders = replaced;
    }
    pthread_mutex_unlock(&fleet->change_lock);
    sw_orders_free(&orders);
    sw_buffer_free(&bytes);
    return status;
}

static void put_standing(sw_json_writer *json, sw_standing standing, int64_t now_ns)
{
    sw_json_open_object(json, "steering");
    sw_json_put_bool(json, "enabled", standing.enabled);
    if (standing.capture) {
        char id[SW_ORDER_ID_SIZE];
        sw_json_open_object(json, "capture");
        sw_json_put_text(json, "id", sw_order_id_format(standing.capture->id, id));
        sw_json_put_integer(json, "rate", standing.capture->rate);
        sw_json_put_integer(json, "remaining_ms", (standing.capture->expires_ns - now_ns - 1) / SW_MILLISECOND + 1);
        sw_json_put_integer(json, "upload_interval_ms", CAPTURE_UPLOAD_INTERVAL_MS);
        sw_json_close_object(json);
    } else {
        sw_json_put_null(json, "capture");
    }
    sw_json_close_object(json);
}

void sw_steering_answer(const sw_request *request, sw_slice series, sw_json_writer *json)
{
    sw_slice header = sw_request_header(request, SW_CLIENT_HEADER);
    sw_fleet *fleet = header.size ? sw_steering_fleet(request) : NULL;
    if (!fleet)
        return;
    sw_client client = sw_client_parse(header);
    int64_t now_ns = sw_clock_now();
    pthread_mutex_lock(&fleet->lock);
    bool used_reserve = sw_memory_use_reserve(false);
    sw_clients_note(&fleet->clients, series, client, now_ns);
    sw_memory_use_reserve(used_reserve);
    if (client.takes_orders)
        put_standing(json, sw_orders_decide(&fleet->orders, series, now_ns), now_ns);
    pthread_mutex_unlock(&fleet->lock);
}

static void stop(void *state)
{
    steering *self = state;
    for (size_t i = 0; i < self->fleets.count; i++) {
        sw_fleet *fleet = self->fleets.items[i];
        if (fleet) {
            sw_orders_free(&fleet->orders);
            sw_clients_free(&fleet->clients);
        }
        sw_free(fleet);
    }
    SW_VEC_FREE(&self->fleets);
    sw_key_set_free(&self->tenants);
    sw_free(self);
}

static sw_status load_orders(steering *self, sw_blobs *blobs, sw_slice tenant, sw_error *error)
{
    sw_fleet *fleet = find_fleet(self, tenant);
    sw_buffer bytes = {0};
    sw_status status = fleet ? sw_blobs_get(blobs, (sw_blob_key){tenant, SW_SHELF_SETTINGS, ORDERS_NAME}, &bytes, error)
                             : SW_FAIL_MEMORY(error);
    if (status == SW_OK)
        status = sw_orders_read(sw_buffer_slice(&bytes), &fleet->orders, error);
    sw_buffer_free(&bytes);
    if (status == SW_ERR_CORRUPT)
        sw_log(SW_LOG_ERROR, "orders to clients are lost, so disabled ones record again: %s", error->detail);
    return status == SW_ERR_NOT_FOUND || status == SW_ERR_CORRUPT ? SW_OK : status;
}

static sw_status start(sw_collector *collector, void **state, sw_error *error)
{
    steering *self = *state = sw_alloc(1, sizeof *self);
    if (!self)
        return SW_FAIL_MEMORY(error);
    pthread_mutex_init(&self->lock, NULL);
    sw_blobs *blobs = sw_store_blobs(collector->store);
    sw_key_set tenants = {0};
    sw_status status = sw_blobs_list_tenants(blobs, SW_SHELF_SETTINGS, &tenants, error);
    for (size_t i = 0; status == SW_OK && i < tenants.keys.count; i++)
        status = load_orders(self, blobs, tenants.keys.items[i], error);
    sw_key_set_free(&tenants);
    if (status != SW_OK)
        stop(self);
    return status;
}

const sw_subsystem sw_steering_subsystem = {.start = start, .stop = stop};
