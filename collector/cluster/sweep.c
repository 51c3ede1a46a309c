#include "cluster/sweep.h"

#include "base/log.h"
#include "base/trusted_clock.h"
#include "cluster/dictionary.h"
#include "cluster/dispatcher.h"
#include "cluster/folder_usage.h"
#include "cluster/manifest.h"
#include "cluster/placement.h"
#include "cluster/shared_blobs.h"
#include "store/blobs/source.h"
#include "store/retention_rules.h"

/* Of one tenant's reports, in one sweep for room. */
#define EVICTIONS_MAX ((size_t)100000)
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
    if (sw_slice_starts_with(sw_text(key), SW_DICTIONARY_FOLDER))
        return sw_dictionary_is_spent(key, needs->complete_until_ns);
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

static sw_status consider(void *context, const sw_listed_object *object, sw_error *error)
{
    sweeper *self = context;
    if (self->needs ? !is_unused(self->needs, object->key) : !has_had_its_time(self, object))
        return SW_OK;
    if (!self->needs || sw_key_set_find(self->doomed, sw_text(object->key)) != SW_NO_KEY)
        return sw_bucket_remove(self->bucket, object->key, error);
    return sw_key_set_add(&self->unused, sw_text(object->key)) == SW_NO_KEY ? SW_FAIL_MEMORY(error) : SW_OK;
}

static sw_status sweep_folder(sweeper *self, const char *prefix, sw_error *error)
{
    return sw_bucket_walk(self->bucket, prefix, consider, self, self->stopping, error);
}

typedef struct {
    int64_t modified_ns;
    uint64_t bytes;
} aged_object;

typedef struct {
    sw_bucket *bucket;
    SW_VEC(aged_object) oldest;
    int64_t last_ns; /* those before this go, and of those at it as many as it takes */
    uint64_t bytes_at_last;
} eviction;

static int by_age(const void *first, const void *second)
{
    int64_t a = ((const aged_object *)first)->modified_ns;
    int64_t b = ((const aged_object *)second)->modified_ns;
    return (a > b) - (a < b);
}

static void keep_oldest(eviction *self)
{
    SW_VEC_SORT(&self->oldest, by_age);
    self->oldest.count = SW_MIN(self->oldest.count, EVICTIONS_MAX);
}

static sw_status note_age(void *context, const sw_listed_object *object, sw_error *error)
{
    eviction *self = context;
    if (self->oldest.count == 2 * EVICTIONS_MAX)
        keep_oldest(self);
    aged_object aged = {object->modified_ns, sw_counted_bytes(object->size)};
    return SW_VEC_PUSH(&self->oldest, aged) ? SW_OK : SW_FAIL_MEMORY(error);
}

static sw_status evict_if_old(void *context, const sw_listed_object *object, sw_error *error)
{
    eviction *self = context;
    if (object->modified_ns > self->last_ns || (object->modified_ns == self->last_ns && !self->bytes_at_last))
        return SW_OK;
    if (object->modified_ns == self->last_ns)
        self->bytes_at_last -= SW_MIN(self->bytes_at_last, sw_counted_bytes(object->size));
    return sw_bucket_remove(self->bucket, object->key, error);
}

/* Keys are not in order of age, so one walk finds the time before which enough lies, and another removes it. */
static sw_status evict_oldest(sw_bucket *bucket, const char *folder, uint64_t bytes, const atomic_bool *stopping,
                              sw_error *error)
{
    eviction self = {.bucket = bucket, .last_ns = INT64_MIN};
    sw_status status = sw_bucket_walk(bucket, folder, note_age, &self, stopping, error);
    keep_oldest(&self);
    for (size_t i = 0; i < self.oldest.count && bytes; i++) {
        aged_object next = self.oldest.items[i];
        self.bytes_at_last = next.bytes + (next.modified_ns == self.last_ns ? self.bytes_at_last : 0);
        self.last_ns = next.modified_ns;
        bytes -= SW_MIN(bytes, next.bytes);
    }
    SW_VEC_FREE(&self.oldest);
    return status == SW_OK ? sw_bucket_walk(bucket, folder, evict_if_old, &self, stopping, error) : status;
}

/* Room is taken from the tenants that hold the most. */
static sw_status cap_reports(const sw_cluster_site *site, const char *folder, const atomic_bool *stopping,
                             sw_error *error)
{
    uint64_t bytes_max = site->settings.store.disk_bytes_max;
    sw_folder_usage usage = {0};
    sw_status status = bytes_max ? sw_folder_usage_count(site->bucket, folder, stopping, &usage, error) : SW_OK;
    uint64_t level = usage.total_bytes > bytes_max ? sw_folder_usage_level(&usage, bytes_max) : UINT64_MAX;
    for (size_t i = 0; status == SW_OK && i < usage.bytes.count; i++) {
        const char *tenant = (const char *)usage.tenants.keys.items[i].data;
        if (usage.bytes.items[i] <= level || !sw_blob_name_is_valid(sw_text(tenant)))
            continue;
        sw_log(SW_LOG_INFO, "removing the oldest crash reports of the tenant %s, to stay within --max-disk", tenant);
        status = evict_oldest(site->bucket, sw_path_make("%s%s/", folder, tenant).text, usage.bytes.items[i] - level,
                              stopping, error);
    }
    sw_folder_usage_free(&usage);
    return status;
}

sw_status sw_sweep_shard(sw_bucket *bucket, const sw_shard_needs *needs, sw_key_set *doomed, sw_error *error)
{
    sweeper self = {.bucket = bucket, .stopping = needs->stopping, .needs = needs, .doomed = doomed};
    sw_status status = sweep_folder(&self, sw_manifest_key(needs->shard, 0).text, error);
    if (status == SW_OK)
        status = sweep_folder(&self, sw_path_make(SW_OBJECT_FOLDER "%zu/", needs->shard).text, error);
    if (status == SW_OK)
        status = sweep_folder(&self, sw_path_make(SW_DICTIONARY_FOLDER "%zu/", needs->shard).text, error);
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
    return cap_reports(site, reports.text, stopping, error);
}
