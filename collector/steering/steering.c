#include "steering/steering.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/periodic_job.h"
#include "base/registry.h"
#include "model/labels.h"
#include "steering/order_files.h"

/* One tenant's. */
typedef struct {
    pthread_mutex_t change_lock; /* held while an order is saved; taken before `lock` */
    pthread_mutex_t lock;
    sw_order_list orders;
    uint64_t orders_generation; /* under `change_lock`: that of the settings which they were read from */
    sw_client_table clients;    /* that this process has heard from */
    bool clients_changed;
} sw_fleet;

struct sw_steering {
    sw_registry fleets;
    sw_blobs *blobs;
    sw_periodic_job sharing; /* in a cluster: reads others' orders, and tells them of this process's clients */
    char process_name[SW_IDENTITY_TEXT_SIZE];
};

/* NULL when memory runs out. */
static sw_fleet *find_fleet(sw_steering *self, sw_slice tenant)
{
    static const sw_fleet initial = {.change_lock = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER};
    return sw_registry_find(&self->fleets, tenant, &initial, sizeof initial);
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

sw_status sw_steering_order(sw_steering *self, sw_slice tenant, sw_order order, sw_slice selector, sw_error *error)
{
    sw_fleet *fleet = find_fleet(self, tenant);
    if (!fleet)
        return SW_FAIL_MEMORY(error);
    sw_order_list orders = {0};
    pthread_mutex_lock(&fleet->change_lock);
    sw_status status = sw_order_files_add(self->blobs, tenant, order, selector, &orders, error);
    if (status == SW_OK)
        enforce(fleet, &orders);
    pthread_mutex_unlock(&fleet->change_lock);
    sw_orders_free(&orders);
    return status;
}

sw_status sw_steering_list_orders(sw_steering *self, sw_slice tenant, sw_order_list *orders, sw_error *error)
{
    sw_fleet *fleet = find_fleet(self, tenant);
    if (!fleet)
        return SW_FAIL_MEMORY(error);
    pthread_mutex_lock(&fleet->lock);
    sw_status status = sw_orders_copy(&fleet->orders, orders, error);
    pthread_mutex_unlock(&fleet->lock);
    return status;
}

static sw_status merge_others(sw_steering *self, sw_slice tenant, sw_client_table *clients, sw_error *error)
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

static int by_service_and_instance(const void *a, const void *b)
{
    sw_slice left = ((const sw_listed_client *)a)->series;
    sw_slice right = ((const sw_listed_client *)b)->series;
    static const char *const names[] = {SW_SERVICE_LABEL, SW_INSTANCE_LABEL};
    for (size_t i = 0; i < SW_COUNT(names); i++) {
        int order = sw_slice_compare(sw_labels_find(left, sw_text(names[i])), sw_labels_find(right, sw_text(names[i])));
        if (order)
            return order;
    }
    return sw_slice_compare(left, right);
}

sw_status sw_steering_list_clients(sw_steering *self, const sw_client_query *query, sw_client_listing *listing,
                                   sw_error *error)
{
    sw_fleet *fleet = find_fleet(self, query->tenant);
    sw_buffer own = {.failed = !fleet};
    if (fleet) {
        pthread_mutex_lock(&fleet->lock);
        sw_clients_write(&fleet->clients, query->now_ns, &own);
        pthread_mutex_unlock(&fleet->lock);
    }
    bool merged = !own.failed && sw_clients_merge(&listing->all, sw_buffer_slice(&own), query->now_ns);
    sw_buffer_free(&own);
    SW_TRY(merged ? merge_others(self, query->tenant, &listing->all, error) : SW_FAIL_MEMORY(error));

    for (size_t i = 0; i < listing->all.clients.count; i++) {
        sw_listed_client each = {listing->all.series.keys.items[i], listing->all.clients.items[i]};
        bool selected = sw_selector_selects_series(query->selector, each.series);
        if (selected && !SW_VEC_PUSH(&listing->clients, each))
            return SW_FAIL_MEMORY(error);
        SW_TRY(query->check(query->check_context, error));
    }
    if (query->sorted)
        SW_VEC_SORT(&listing->clients, by_service_and_instance);
    return SW_OK;
}

void sw_client_listing_free(sw_client_listing *listing)
{
    SW_VEC_FREE(&listing->clients);
    sw_clients_free(&listing->all);
}

bool sw_steering_check_in(sw_steering *self, sw_slice tenant, sw_slice series, sw_slice header, sw_standing *told)
{
    sw_fleet *fleet = find_fleet(self, tenant);
    if (!fleet)
        return false;
    sw_client client = sw_client_parse(header);
    int64_t now_ns = sw_clock_now();
    pthread_mutex_lock(&fleet->lock);
    {
        SW_BUDGET_FOR_BLOCK(budget, .class = SW_BUDGET_REQUEST); /* the list is not needed for the reply */
        sw_clients_note(&fleet->clients, series, client, now_ns);
    }
    fleet->clients_changed = true;
    if (client.takes_orders)
        *told = sw_orders_decide(&fleet->orders, series, sw_orders_now());
    pthread_mutex_unlock(&fleet->lock);
    return client.takes_orders;
}

static sw_status reload_orders(sw_steering *self, sw_slice tenant, sw_fleet *fleet, sw_error *error)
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

static sw_status tell_of_clients(sw_steering *self, sw_slice tenant, sw_fleet *fleet, sw_error *error)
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
    sw_steering *self = context;
    sw_key_set tenants = {0};
    sw_status status = sw_blobs_list_tenants(self->blobs, SW_BLOBS_SETTINGS, &tenants, error);
    pthread_mutex_lock(&self->fleets.lock);
    for (size_t i = 0; i < self->fleets.names.keys.count; i++)
        sw_key_set_add(&tenants, self->fleets.names.keys.items[i]);
    pthread_mutex_unlock(&self->fleets.lock);
    for (size_t i = 0; status == SW_OK && i < tenants.keys.count; i++) {
        sw_fleet *fleet = find_fleet(self, tenants.keys.items[i]);
        status = fleet ? reload_orders(self, tenants.keys.items[i], fleet, error) : SW_FAIL_MEMORY(error);
        if (status == SW_OK)
            status = tell_of_clients(self, tenants.keys.items[i], fleet, error);
    }
    sw_key_set_free(&tenants);
    return status;
}

sw_status sw_steering_start(sw_blobs *blobs, int64_t refresh_ns, sw_steering **steering, sw_error *error)
{
    sw_steering *self = *steering = sw_alloc(1, sizeof *self);
    if (!self)
        return SW_FAIL_MEMORY(error);
    *self = (sw_steering){.fleets.lock = PTHREAD_MUTEX_INITIALIZER,
                          .blobs = blobs,
                          .sharing = {.round = share,
                                      .name = "steering",
                                      .budget = SW_BUDGET_MAINTENANCE,
                                      .context = self,
                                      .pause_ns = refresh_ns,
                                      .pause_after_failure_ns = refresh_ns,
                                      SW_PERIODIC_JOB_INITIALIZER}};
    sw_identity_format(sw_identity_random(), self->process_name);
    SW_TRY(sw_periodic_job_run(&self->sharing, true, error));
    return refresh_ns ? sw_periodic_job_start(&self->sharing, error) : SW_OK;
}

static void release_fleet(void *item)
{
    sw_fleet *fleet = item;
    sw_orders_free(&fleet->orders);
    sw_clients_free(&fleet->clients);
}

void sw_steering_stop(sw_steering *self)
{
    if (!self)
        return;
    sw_periodic_job_stop(&self->sharing);
    sw_registry_free(&self->fleets, release_fleet);
    sw_free(self);
}
