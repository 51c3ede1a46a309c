#include "cluster/service_census.h"

#include <pthread.h>

#include "base/clock.h"
#include "cluster/manifest.h"
#include "store/admission.h"

#define RECOUNT_INTERVAL (5 * SW_MINUTE)

typedef struct {
    sw_key_set services;
    SW_VEC(int64_t) admitted_ns; /* of each; 0 for one that a manifest has */
} tenant_services;

typedef struct {
    sw_key_set names;
    SW_VEC(tenant_services) tenants;
} service_list;

struct sw_service_census {
    const sw_cluster_site *site;
    pthread_mutex_t lock;
    service_list known;
    _Atomic int64_t recount_due_ns; /* monotonic */
};

static void free_list(service_list *list)
{
    for (size_t i = 0; i < list->tenants.count; i++) {
        sw_key_set_free(&list->tenants.items[i].services);
        SW_VEC_FREE(&list->tenants.items[i].admitted_ns);
    }
    SW_VEC_FREE(&list->tenants);
    sw_key_set_free(&list->names);
}

/* NULL when memory runs out. */
static tenant_services *tenant_of(service_list *list, sw_slice name)
{
    size_t number = SW_VEC_RESERVE(&list->tenants, 1) ? sw_key_set_add(&list->names, name) : SW_NO_KEY;
    if (number == list->tenants.count)
        list->tenants.items[list->tenants.count++] = (tenant_services){0};
    return number == SW_NO_KEY ? NULL : &list->tenants.items[number];
}

/* One that is there already stays as it is. */
static bool add_service(service_list *list, sw_slice tenant_name, sw_slice service, int64_t admitted_ns)
{
    tenant_services *tenant = tenant_of(list, tenant_name);
    if (!tenant || !SW_VEC_RESERVE(&tenant->admitted_ns, 1))
        return false;
    size_t number = sw_key_set_add(&tenant->services, service);
    if (number == tenant->admitted_ns.count)
        tenant->admitted_ns.items[tenant->admitted_ns.count++] = admitted_ns;
    return number != SW_NO_KEY;
}

static sw_status admit_locked(sw_service_census *self, sw_recording *const *recordings, size_t count, sw_key_set *added,
                              sw_error *error)
{
    const tenant_services *tenant = tenant_of(&self->known, recordings[0]->tenant);
    if (!tenant)
        return SW_FAIL_MEMORY(error);
    for (size_t i = 0; i < count; i++) {
        if (sw_key_set_find(&tenant->services, recordings[i]->service) == SW_NO_KEY &&
            sw_key_set_add(added, recordings[i]->service) == SW_NO_KEY)
            return SW_FAIL_MEMORY(error);
    }
    if (added->keys.count == 0)
        return SW_OK;
    self->recount_due_ns = 0;
    SW_TRY(sw_check_service_count(tenant->services.keys.count, added->keys.count,
                                  self->site->settings.store.tenant_services_max, error));
    for (size_t i = 0; i < added->keys.count; i++) {
        if (!add_service(&self->known, recordings[0]->tenant, added->keys.items[i], sw_clock_now()))
            return SW_FAIL_MEMORY(error);
    }
    return SW_OK;
}

sw_status sw_service_census_admits(sw_service_census *census, sw_recording *const *recordings, size_t count,
                                   sw_error *error)
{
    if (census->site->settings.store.tenant_services_max == 0)
        return SW_OK;
    sw_key_set added = {0};
    pthread_mutex_lock(&census->lock);
    sw_status status = admit_locked(census, recordings, count, &added, error);
    pthread_mutex_unlock(&census->lock);
    sw_key_set_free(&added);
    return status;
}

static sw_status add_shard(sw_bucket *bucket, size_t shard, service_list *list, int64_t *complete_until_ns,
                           sw_error *error)
{
    uint64_t number = 0;
    SW_TRY(sw_manifest_find_newest(bucket, shard, &number, error));
    sw_manifest manifest = {0};
    sw_status status = sw_manifest_fetch(bucket, shard, number, &manifest, error);
    for (size_t i = 0; status == SW_OK && i < manifest.partitions.count; i++) {
        const sw_shard_partition *partition = &manifest.partitions.items[i];
        if (partition->chunk_count && !add_service(list, partition->tenant, partition->service, 0))
            status = SW_FAIL_MEMORY(error);
    }
    *complete_until_ns = SW_MIN(*complete_until_ns, manifest.progress.complete_until_ns);
    sw_manifest_free(&manifest);
    return status;
}

static bool keep_admitted(const service_list *known, int64_t since_ns, service_list *into)
{
    for (size_t number = 0; number < known->tenants.count; number++) {
        const tenant_services *tenant = &known->tenants.items[number];
        for (size_t i = 0; i < tenant->admitted_ns.count; i++) {
            int64_t admitted_ns = tenant->admitted_ns.items[i];
            if (admitted_ns > SW_MAX(since_ns, 0) &&
                !add_service(into, known->names.keys.items[number], tenant->services.keys.items[i], admitted_ns))
                return false;
        }
    }
    return true;
}

sw_status sw_service_census_refresh(sw_service_census *census, sw_error *error)
{
    const sw_cluster_site *site = census->site;
    if (site->settings.store.tenant_services_max == 0 || sw_clock_monotonic() < census->recount_due_ns)
        return SW_OK;
    census->recount_due_ns = sw_clock_monotonic() + RECOUNT_INTERVAL;
    service_list fresh = {0};
    int64_t complete_until_ns = INT64_MAX;
    sw_status status = SW_OK;
    for (size_t shard = 0; status == SW_OK && shard < site->shard_count; shard++)
        status = add_shard(site->bucket, shard, &fresh, &complete_until_ns, error);
    pthread_mutex_lock(&census->lock);
    /* An upload is acknowledged a little after it was admitted. */
    if (status == SW_OK && !keep_admitted(&census->known, complete_until_ns - site->settings.delay_ns, &fresh))
        status = SW_FAIL_MEMORY(error);
    service_list unused = status == SW_OK ? census->known : fresh;
    if (status == SW_OK)
        census->known = fresh;
    else
        census->recount_due_ns = 0;
    pthread_mutex_unlock(&census->lock);
    free_list(&unused);
    return status;
}

sw_service_census *sw_service_census_create(const sw_cluster_site *site)
{
    sw_service_census *census = sw_alloc(1, sizeof *census);
    if (census)
        *census = (sw_service_census){.site = site, .lock = PTHREAD_MUTEX_INITIALIZER};
    return census;
}

void sw_service_census_destroy(sw_service_census *census)
{
    if (census)
        free_list(&census->known);
    sw_free(census);
}
