#include "steering/steering.h"

#include "api/collector.h"
#include "base/clock.h"
#include "base/periodic_job.h"
#include "steering/order_files.h"

#define CAPTURE_UPLOAD_INTERVAL_MS 1000

typedef struct {
    pthread_mutex_t lock;
    sw_key_set tenants;
    SW_VEC(sw_fleet *) fleets;

    sw_blobs *blobs;
    sw_periodic_job sharing; /* in a cluster: reads others' orders, and tells them of this process's clients */
    char process_name[SW_IDENTITY_TEXT_SIZE];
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

/* Leaves the earlier ones in `orders`. */
static void enforce(sw_fleet *fleet, sw_order_list *orders)
{
    pthread_mutex_lock(&fleet->lock);
    sw_order_list replaced = fleet->orders;
    fleet->orders = *orders;
    pthread_mutex_unlock(&fleet->lock);
    *orders = replaced;
}

sw_status sw_steering_order(const sw_request *request, sw_order order, sw_slice selector, sw_error *error)
{
    sw_fleet *fleet = sw_steering_fleet(request);
    if (!fleet)
        return SW_FAIL_MEMORY(error);
    sw_order_list orders = {0};
    pthread_mutex_lock(&fleet->change_lock);
    sw_status status =
        sw_order_files_add(sw_source_blobs(request->source), request->tenant, order, selector, &orders, error);
    if (status == SW_OK)
        enforce(fleet, &orders);
    pthread_mutex_unlock(&fleet->change_lock);
    sw_orders_free(&orders);
    return status;
}

static sw_status merge_others(steering *self, sw_slice tenant, sw_client_table *clients, sw_error *error)
{
    sw_blob_list files = {0};
    sw_buffer bytes = {0};
    sw_status status = sw_blobs_list(self->blobs, tenant, SW_BLOBS_CLIENTS, "", &files, error);
    for (size_t i = 0; status == SW_OK && i < files.count; i++) {
        status = sw_blobs_get(self->blobs, (sw_blob_key){tenant, SW_BLOBS_CLIENTS, files.items[i].name}, &bytes, error);
        if (status == SW_OK && !sw_clients_merge(clients, sw_buffer_slice(&bytes), sw_clock_now()))
            status = SW_FAIL_MEMORY(error);
        status = status == SW_ERR_NOT_FOUND ? SW_OK : status;
    }
    sw_buffer_free(&bytes);
    SW_VEC_FREE(&files);
    return status;
}

sw_status sw_steering_clients(const sw_request *request, sw_client_table *clients, sw_error *error)
{
    sw_fleet *fleet = sw_steering_fleet(request);
    sw_buffer own = {.failed = !fleet};
    if (fleet) {
        pthread_mutex_lock(&fleet->lock);
        sw_clients_write(&fleet->clients, request->now_ns, &own);
        pthread_mutex_unlock(&fleet->lock);
    }
    bool merged = !own.failed && sw_clients_merge(clients, sw_buffer_slice(&own), request->now_ns);
    sw_buffer_free(&own);
    return merged ? merge_others(sw_subsystem_state(request->collector, &sw_steering_subsystem), request->tenant,
                                 clients, error)
                  : SW_FAIL_MEMORY(error);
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
    {
        SW_BUDGET_FOR_BLOCK(budget, .class = SW_BUDGET_REQUEST); /* the list is not needed for the reply */
        sw_clients_note(&fleet->clients, series, client, now_ns);
    }
    fleet->clients_changed = true;
    if (client.takes_orders)
        put_standing(json, sw_orders_decide(&fleet->orders, series, now_ns), now_ns);
    pthread_mutex_unlock(&fleet->lock);
}

static void stop(void *state)
{
    steering *self = state;
    sw_periodic_job_stop(&self->sharing);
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

static sw_status reload_orders(steering *self, sw_slice tenant, sw_fleet *fleet, sw_error *error)
{
    sw_order_list orders = {0};
    sw_status status = SW_OK;
    pthread_mutex_lock(&fleet->change_lock);
    uint64_t generation = sw_blobs_generation(self->blobs, tenant, SW_BLOBS_SETTINGS);
    if (generation != fleet->orders_generation &&
        (status = sw_order_files_load(self->blobs, tenant, &orders, error)) == SW_OK) {
        enforce(fleet, &orders);
        fleet->orders_generation = generation;
    }
    pthread_mutex_unlock(&fleet->change_lock);
    sw_orders_free(&orders);
    return status;
}

static sw_status tell_of_clients(steering *self, sw_slice tenant, sw_fleet *fleet, sw_error *error)
{
    sw_buffer bytes = {0};
    pthread_mutex_lock(&fleet->lock);
    if (fleet->clients_changed)
        sw_clients_write(&fleet->clients, sw_clock_now(), &bytes);
    fleet->clients_changed = false;
    pthread_mutex_unlock(&fleet->lock);
    sw_status status = bytes.size == 0 || bytes.failed
                           ? SW_OK
                           : sw_blobs_put(self->blobs, (sw_blob_key){tenant, SW_BLOBS_CLIENTS, self->process_name},
                                          sw_buffer_slice(&bytes), error);
    sw_buffer_free(&bytes);
    return status;
}

static sw_status share(void *context, bool everything, sw_error *error)
{
    (void)everything;
    steering *self = context;
    sw_key_set tenants = {0};
    sw_status status = sw_blobs_list_tenants(self->blobs, SW_BLOBS_SETTINGS, &tenants, error);
    pthread_mutex_lock(&self->lock);
    for (size_t i = 0; i < self->tenants.keys.count; i++)
        sw_key_set_add(&tenants, self->tenants.keys.items[i]);
    pthread_mutex_unlock(&self->lock);
    for (size_t i = 0; status == SW_OK && i < tenants.keys.count; i++) {
        sw_fleet *fleet = find_fleet(self, tenants.keys.items[i]);
        status = fleet ? reload_orders(self, tenants.keys.items[i], fleet, error) : SW_FAIL_MEMORY(error);
        if (status == SW_OK)
            status = tell_of_clients(self, tenants.keys.items[i], fleet, error);
    }
    sw_key_set_free(&tenants);
    return status;
}

static sw_status start(sw_collector *collector, void **state, sw_error *error)
{
    steering *self = *state = sw_alloc(1, sizeof *self);
    if (!self)
        return SW_FAIL_MEMORY(error);
    int64_t pause_ns = collector->cluster ? sw_refresh_interval_ns(sw_cluster_get_settings(collector->cluster)) : 0;
    *self = (steering){.lock = PTHREAD_MUTEX_INITIALIZER,
                       .blobs = sw_source_blobs(collector->source),
                       .sharing = {.round = share,
                                   .name = "steering",
                                   .budget = SW_BUDGET_MAINTENANCE,
                                   .context = self,
                                   .pause_ns = pause_ns,
                                   .pause_after_failure_ns = pause_ns,
                                   SW_PERIODIC_JOB_INITIALIZER}};
    sw_identity_format(sw_identity_random(), self->process_name);
    sw_status status = sw_periodic_job_run(&self->sharing, true, error);
    if (status == SW_OK && collector->cluster)
        status = sw_periodic_job_start(&self->sharing, error);
    if (status != SW_OK)
        stop(self);
    return status;
}

const sw_subsystem sw_steering_subsystem = {.start = start, .stop = stop};
