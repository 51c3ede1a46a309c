#include "cluster/sweep.h"

#include "base/trusted_clock.h"
#include "cluster/dispatcher.h"
#include "cluster/manifest.h"
#include "cluster/placement.h"
#include "cluster/shared_blobs.h"
#include "store/retention_rules.h"

#define PAGE_OBJECTS 1000
/* A spilled message is needed for as long as Kafka may hold the reference to it. */
#define SPILL_LIFETIME (30 * SW_DAY)

typedef struct {
    sw_bucket *bucket;
    const atomic_bool *stopping;
    const sw_shard_needs *needs; /* or NULL, to remove at once what has had its time */
    const char *folder;
    int64_t lifetime_ns;
    const sw_store_options *retention; /* in place of that, for a folder of tenants' folders */
    const sw_key_set *doomed;
    sw_key_set unused;
} sweeper;

static bool is_unused(const sw_shard_needs *needs, const char *key)
{
    if (!sw_slice_starts_with(sw_text(key), SW_OBJECT_FOLDER))
        return strcmp(key, sw_manifest_key(needs->shard, needs->manifest_number).text) > 0;
    const char *name = key + strlen(SW_OBJECT_FOLDER);
    uint64_t written_after = 0;
    return sw_object_name_parse(name, &written_after, &(uint64_t){0}) && written_after < needs->manifest_number &&
           sw_key_set_find(&needs->objects, sw_text(name)) == SW_NO_KEY;
}

static bool has_had_its_time(const sweeper *self, const sw_listed_object *object)
{
    const char *tenant = object->key + strlen(self->folder);
    int64_t lifetime_ns = self->retention
                              ? sw_retention_longest(self->retention, sw_slice_of(tenant, strcspn(tenant, "/")))
                              : self->lifetime_ns;
    return lifetime_ns && object->modified_ns < sw_clock_trusted() - lifetime_ns;
}

static sw_status consider(sweeper *self, const sw_listed_object *object, sw_error *error)
{
    if (self->needs ? !is_unused(self->needs, object->key) : !has_had_its_time(self, object))
        return SW_OK;
    if (!self->needs || sw_key_set_find(self->doomed, sw_text(object->key)) != SW_NO_KEY)
        return sw_bucket_remove(self->bucket, object->key, error);
    return sw_key_set_add(&self->unused, sw_text(object->key)) == SW_NO_KEY ? SW_FAIL_MEMORY(error) : SW_OK;
}

static sw_status sweep_folder(sweeper *self, const char *prefix, sw_error *error)
{
    sw_path after = {0};
    sw_status status = SW_OK;
    for (size_t count = PAGE_OBJECTS; status == SW_OK && count == PAGE_OBJECTS && !*self->stopping;) {
        sw_listing page = {0};
        status = sw_bucket_list(self->bucket, prefix, after.text[0] ? after.text : NULL, PAGE_OBJECTS, &page, error);
        count = page.objects.count;
        for (size_t i = 0; status == SW_OK && i < count && !*self->stopping; i++)
            status = consider(self, &page.objects.items[i], error);
        if (count)
            after = sw_path_make("%s", page.objects.items[count - 1].key);
        sw_listing_free(&page);
    }
    return status;
}

sw_status sw_sweep_shard(sw_bucket *bucket, const sw_shard_needs *needs, sw_key_set *doomed, sw_error *error)
{
    sweeper self = {.bucket = bucket, .stopping = needs->stopping, .needs = needs, .doomed = doomed};
    sw_status status = sweep_folder(&self, sw_manifest_key(needs->shard, 0).text, error);
    if (status == SW_OK)
        status = sweep_folder(&self, sw_path_make(SW_OBJECT_FOLDER "%zu/", needs->shard).text, error);
    sw_key_set_free(doomed);
    *doomed = self.unused;
    return status;
}

sw_status sw_sweep_shared(const sw_cluster_site *site, const atomic_bool *stopping, sw_error *error)
{
    sw_path reports = sw_shared_blobs_folder(SW_BLOBS_REPORTS);
    sw_path clients = sw_shared_blobs_folder(SW_BLOBS_CLIENTS);
    sw_path pieces = sw_shared_blobs_folder(SW_BLOBS_PIECES);
    sweeper kinds[] = {{.folder = reports.text, .retention = &site->settings.store},
                       {.folder = clients.text, .lifetime_ns = SW_HOUR},
                       {.folder = pieces.text, .lifetime_ns = SW_HOUR},
                       {.folder = SW_SPILL_FOLDER, .lifetime_ns = SPILL_LIFETIME},
                       {.folder = SW_PLACEMENT_FOLDER, .lifetime_ns = SW_PLACEMENT_LIFETIME}};
    bool reports_expire = site->settings.store.retention_ns || site->settings.store.retention_rule_count;
    for (size_t i = !reports_expire; i < SW_COUNT(kinds); i++) {
        kinds[i].bucket = site->bucket;
        kinds[i].stopping = stopping;
        SW_TRY(sweep_folder(&kinds[i], kinds[i].folder, error));
    }
    return SW_OK;
}
