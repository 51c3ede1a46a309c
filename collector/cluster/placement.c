#include "cluster/placement.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/id_map.h"
#include "base/quantity.h"
#include "cluster/dictionary.h"

#define REMEMBERED_MAX 1000000

typedef struct {
    size_t width;
    int64_t begins_ns;
} spread;

struct sw_placement {
    const sw_cluster_site *site;
    sw_key_set services; /* those that are spread, of any tenant */
    spread *spreads;

    pthread_mutex_t lock;
    sw_id_map shards; /* by instance, from 1. Forgotten each day, so that each placement is then written again */
    int64_t forget_due_ns;
};

/* Proposes a number under a key, and gives whichever was proposed first. */
static sw_status agree(sw_bucket *bucket, const char *key, int64_t most, int64_t *number, bool renews, sw_error *error)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, *number);
    sw_buffer stored = {0};
    sw_status status = sw_bucket_settle(bucket, key, sw_text(text), &stored, error);
    if (status == SW_OK && sw_parse_integer(sw_buffer_slice(&stored), 0, most, number, error) != SW_OK)
        status = SW_FAIL(error, SW_ERR_IO, "%s in the bucket is damaged; remove it", key);
    if (status == SW_OK && renews)
        status = sw_bucket_put(bucket, key, sw_buffer_slice(&stored), error);
    sw_buffer_free(&stored);
    return status;
}

static sw_status learn_beginning(const sw_cluster_site *site, sw_slice service, spread *rule, sw_error *error)
{
    char hash[SW_IDENTITY_TEXT_SIZE];
    sw_path key = sw_path_make("spreads/%s", sw_identity_format(sw_service_identity(service, sw_text("")), hash));
    int64_t begins_ns = sw_clock_now() + site->settings.spread_after_ns;
    SW_TRY(agree(site->bucket, key.text, INT64_MAX, &begins_ns, false, error));
    rule->begins_ns = begins_ns;
    return SW_OK;
}

static sw_status add_spread(sw_placement *placement, const char *text, sw_error *error)
{
    const sw_cluster_site *site = placement->site;
    const char *equals = strrchr(text, '=');
    int64_t width = 0;
    if (!equals || equals == text ||
        sw_parse_integer(sw_text(equals + 1), 1, (int64_t)site->shard_count, &width, error) != SW_OK)
        return SW_FAIL(error, SW_ERR_MALFORMED, "--spread takes SERVICE=SHARDS, with 1 to %zu shards, not \"%.120s\"",
                       site->shard_count, text);
    sw_slice service = sw_slice_of(text, (size_t)(equals - text));
    size_t number = sw_key_set_add(&placement->services, service);
    if (number == SW_NO_KEY)
        return SW_FAIL_MEMORY(error);
    placement->spreads[number].width = (size_t)width;
    return learn_beginning(site, service, &placement->spreads[number], error);
}

sw_status sw_placement_create(const sw_cluster_site *site, sw_placement **created, sw_error *error)
{
    sw_placement *placement = sw_alloc(1, sizeof *placement);
    if (!placement)
        return SW_FAIL_MEMORY(error);
    *placement = (sw_placement){.site = site,
                                .spreads = sw_alloc(site->settings.spread_count, sizeof(spread)),
                                .lock = PTHREAD_MUTEX_INITIALIZER};
    sw_status status = placement->spreads ? SW_OK : SW_FAIL_MEMORY(error);
    for (size_t i = 0; status == SW_OK && i < site->settings.spread_count; i++)
        status = add_spread(placement, site->settings.spreads[i], error);
    if (status == SW_OK)
        *created = placement;
    else
        sw_placement_destroy(placement);
    return status;
}

void sw_placement_destroy(sw_placement *placement)
{
    if (!placement)
        return;
    sw_key_set_free(&placement->services);
    sw_id_map_free(&placement->shards);
    sw_free(placement->spreads);
    sw_free(placement);
}

static uint32_t recall(sw_placement *placement, uint64_t instance)
{
    pthread_mutex_lock(&placement->lock);
    if (sw_clock_monotonic() >= placement->forget_due_ns || sw_id_map_count(&placement->shards) >= REMEMBERED_MAX) {
        sw_id_map_free(&placement->shards);
        placement->forget_due_ns = sw_clock_monotonic() + SW_DAY;
    }
    uint32_t found = sw_id_map_get(&placement->shards, instance);
    pthread_mutex_unlock(&placement->lock);
    return found;
}

sw_status sw_placement_find(sw_placement *placement, const sw_recording *recording, size_t *shard, sw_error *error)
{
    const sw_cluster_site *site = placement->site;
    sw_identity service = sw_service_identity(recording->tenant, recording->service);
    *shard = service.low % site->shard_count;
    size_t number = sw_key_set_find(&placement->services, recording->service);
    if (number == SW_NO_KEY)
        return SW_OK;

    /* Without an instance label, the other labels are what tells one sender from another. */
    sw_slice name = sw_labels_find(recording->series, sw_text(SW_INSTANCE_LABEL));
    sw_identity instance = sw_identity_add(service, name.size ? name : recording->series);
    uint32_t known = recall(placement, instance.low);
    if (known) {
        *shard = known - 1;
        return SW_OK;
    }
    const spread *rule = &placement->spreads[number];
    size_t step = sw_clock_now() < rule->begins_ns ? 0 : instance.high % rule->width;
    int64_t chosen = (int64_t)((*shard + step) % site->shard_count);
    char hash[SW_IDENTITY_TEXT_SIZE];
    sw_path key = sw_path_make(SW_PLACEMENT_FOLDER "%s", sw_identity_format(instance, hash));
    SW_TRY(agree(site->bucket, key.text, (int64_t)site->shard_count - 1, &chosen, true, error));
    *shard = (size_t)chosen;
    pthread_mutex_lock(&placement->lock);
    sw_id_map_set(&placement->shards, instance.low, (uint32_t)chosen + 1);
    pthread_mutex_unlock(&placement->lock);
    return SW_OK;
}
