#include "crash/grouping/groups.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/id_map.h"

typedef struct {
    sw_crash_groups *result;
    sw_key_set group_ids;
    SW_VEC(uint32_t) variant_groups; /* 1 + the group's number, or 0 if it is not known yet */
    sw_key_set instances;
    sw_id_map instances_seen; /* pairs of group and instance */
    sw_key_set release_keys;  /* these two are numbered like the tallies */
    sw_key_set point_keys;
    sw_crash_service *service; /* whose history is being read */
} builder;

static int compare_newest_first(const void *left, const void *right)
{
    const sw_listed_crash *a = left;
    const sw_listed_crash *b = right;
    if (a->time_ns != b->time_ns)
        return SW_ORDER(b->time_ns, a->time_ns);
    return memcmp(&a->id, &b->id, sizeof a->id);
}

static void free_listed(sw_listed_crash *crash)
{
    sw_buffer_free(&crash->labels);
    sw_buffer_free(&crash->message);
}

static void prune_listed(sw_crash_groups *result)
{
    SW_VEC_SORT(&result->listed, compare_newest_first);
    while (result->listed.count > result->spec.listed_max)
        free_listed(&result->listed.items[--result->listed.count]);
}

static bool add_to_list(sw_crash_groups *result, sw_listed_crash crash, sw_slice labels, sw_slice message)
{
    if (result->listed.count / 2 > result->spec.listed_max)
        prune_listed(result);
    if (!SW_VEC_RESERVE(&result->listed, 1))
        return false;
    sw_buffer_put(&crash.labels, labels);
    sw_buffer_put(&crash.message, message);
    result->listed.items[result->listed.count++] = crash;
    return !crash.labels.failed && !crash.message.failed;
}

static bool add_to_tally(sw_key_set *keys, sw_crash_tallies *tallies, uint32_t group, int64_t key)
{
    const int64_t pair[] = {group, key};
    size_t position = sw_key_set_add(keys, sw_slice_of(pair, sizeof pair));
    if (position == SW_NO_KEY || !SW_VEC_EXTEND(tallies, position + 1))
        return false;
    sw_crash_tally *tally = &tallies->items[position];
    *tally = (sw_crash_tally){group, key, tally->count + 1};
    return true;
}

/* The variant's group, or NULL if it has none and none is to be made. */
static sw_status find_group(builder *job, size_t variant, bool make, sw_crash_group **group, sw_error *error)
{
    sw_crash_groups *result = job->result;
    *group = NULL;
    if (!SW_VEC_EXTEND(&job->variant_groups, variant + 1))
        return SW_FAIL_MEMORY(error);
    uint32_t *known = &job->variant_groups.items[variant];
    if (!*known) {
        sw_identity id = result->classifier.variants.items[variant].signature.id;
        if (sw_identity_is_set(result->spec.only) && !sw_identity_equal(id, result->spec.only))
            return SW_OK;
        sw_slice key = sw_slice_of(&id, sizeof id);
        size_t number = make ? sw_key_set_add(&job->group_ids, key) : sw_key_set_find(&job->group_ids, key);
        if (number == SW_NO_KEY && !make)
            return SW_OK;
        if (number == SW_NO_KEY || !SW_VEC_EXTEND(&result->groups, number + 1))
            return SW_FAIL_MEMORY(error);
        result->groups.items[number].id = id;
        *known = (uint32_t)number + 1;
    }
    *group = &result->groups.items[*known - 1];
    return SW_OK;
}

/* False when memory runs out. */
static bool count_crash(builder *job, const sw_visit *visit, sw_crash_group *group, const sw_listed_crash *crash)
{
    sw_crash_groups *result = job->result;
    uint32_t number = (uint32_t)(group - result->groups.items);
    group->first_ns = group->count ? SW_MIN(group->first_ns, crash->time_ns) : crash->time_ns;
    group->count++;
    result->count++;
    group->unhandled += !crash->handled;
    result->unhandled += !crash->handled;

    /* Uploads come by service. */
    size_t count = result->services.count;
    if ((count == 0 || !sw_slice_equal(result->services.items[count - 1].name, visit->partition->service)) &&
        !SW_VEC_PUSH(&result->services, (sw_crash_service){.name = visit->partition->service}))
        return false;
    group->service = (uint32_t)result->services.count - 1;

    sw_releases *releases = &result->services.items[group->service].releases;
    uint32_t release = 0;
    if (!sw_releases_add(releases, visit->labels, &release) ||
        (release && !add_to_tally(&job->release_keys, &result->releases, number, release)))
        return false;
    if (release)
        releases->all.items[release - 1].is_selected = true;

    sw_slice name = sw_labels_find(visit->labels, sw_text(SW_INSTANCE_LABEL));
    if (name.size) {
        size_t instance = sw_key_set_add(&job->instances, name);
        size_t seen = sw_id_map_count(&job->instances_seen);
        if (instance == SW_NO_KEY || !sw_id_map_set(&job->instances_seen, (uint64_t)number << 32 | instance, 1))
            return false;
        group->instances += sw_id_map_count(&job->instances_seen) > seen;
    }
    int64_t step_ns = result->spec.step_ns;
    return !step_ns || add_to_tally(&job->point_keys, &result->points, number, sw_time_floor(crash->time_ns, step_ns));
}

static sw_status add_crash(builder *job, sw_visit *visit, const sw_table *crashes, size_t row, sw_error *error)
{
    sw_crash_groups *result = job->result;
    sw_listed_crash crash = {.id = {visit->upload->identity, row},
                             .time_ns = sw_visit_time(visit, crashes, row),
                             .handled = sw_table_ref(crashes, SW_CRASH_FLAGS, row) & SW_CRASH_HANDLED};
    if (result->spec.filter == (crash.handled ? SW_CRASHES_UNHANDLED : SW_CRASHES_HANDLED))
        return SW_OK;
    size_t variant = 0;
    sw_crash_group *group = NULL;
    SW_TRY(sw_crash_classify(&result->classifier, visit, crashes, row, &variant, error));
    SW_TRY(find_group(job, variant, true, &group, error));
    if (!group)
        return SW_OK;

    sw_slice message = sw_symbols_string(result->classifier.symbols, sw_table_ref(crashes, SW_CRASH_MESSAGE, row));
    sw_listed_crash *latest = &group->latest;
    if (group->count == 0 || compare_newest_first(&crash, latest) < 0) {
        group->variant = variant;
        latest->id = crash.id;
        latest->time_ns = crash.time_ns;
        sw_buffer_clear(&latest->message);
        sw_buffer_put(&latest->message, message);
    }
    if (latest->message.failed || !count_crash(job, visit, group, &crash) ||
        (result->spec.listed_max && !add_to_list(result, crash, visit->labels, message)))
        return SW_FAIL_MEMORY(error);
    if (result->points.count > SW_CRASH_POINTS_MAX)
        return SW_FAIL(error, SW_ERR_LIMIT, "parameter step: it gives more than %d points; use a longer one",
                       SW_CRASH_POINTS_MAX);
    return SW_OK;
}

static sw_status add_upload(void *context, sw_visit *visit, sw_error *error)
{
    sw_rows rows;
    SW_TRY(sw_visit_select(visit, SW_TABLE_CRASHES, SW_CLASSIFIER_COLUMNS | SW_BIT(SW_CRASH_FLAGS), &rows, error));
    for (size_t i = 0; i < rows.count; i++)
        SW_TRY(add_crash(context, visit, rows.table, sw_rows_at(&rows, i), error));
    return SW_OK;
}

static sw_status recall_upload(void *context, sw_visit *visit, sw_error *error)
{
    builder *job = context;
    sw_releases *releases = &job->service->releases;
    uint32_t release = 0;
    if (!sw_releases_add(releases, visit->labels, &release))
        return SW_FAIL_MEMORY(error);
    const sw_table *crashes = NULL;
    SW_TRY(sw_visit_read(visit, SW_TABLE_CRASHES, SW_CLASSIFIER_COLUMNS | SW_BIT(SW_TIME), &crashes, error));
    for (size_t row = 0; row < crashes->rows; row++) {
        size_t variant = 0;
        sw_crash_group *group = NULL;
        SW_TRY(sw_crash_classify(&job->result->classifier, visit, crashes, row, &variant, error));
        SW_TRY(find_group(job, variant, false, &group, error));
        if (!group)
            continue;
        group->first_ns = SW_MIN(group->first_ns, sw_visit_time(visit, crashes, row));
        if (release && release != group->first_release &&
            (!group->first_release || sw_releases_compare(releases, release, group->first_release) < 0))
            group->first_release = release;
    }
    return SW_OK;
}

/* When and in which release each group was first seen is a matter of all that its service has stored. */
static sw_status recall_service(builder *job, sw_crash_service *service, sw_scan *selected, sw_error *error)
{
    job->service = service;
    sw_selection selection = *sw_scan_selection(selected);
    selection.service = service->name;
    sw_scan *scan = NULL;
    SW_TRY(sw_scan_open(&selection, sw_scan_coverage(selected), &scan, error));
    sw_status status = sw_releases_survey(&service->releases, scan, true, error);
    sw_scan_close(scan);
    SW_TRY(status);

    selection.selector = NULL;
    selection.range = SW_ALL_TIME;
    SW_TRY(sw_scan_open(&selection, sw_scan_coverage(selected), &scan, error));
    sw_crash_classifier_rewind(&job->result->classifier);
    status = sw_releases_survey(&service->releases, scan, false, error);
    sw_pass pass = {.context = job, .tables = SW_BIT(SW_TABLE_CRASHES), .uncounted = true, .upload = recall_upload};
    if (status == SW_OK)
        status = sw_scan_run(scan, &pass, error);
    sw_scan_close(scan);
    service->newest_release = sw_releases_newest(&service->releases);
    return status;
}

static int compare_tallies(const void *left, const void *right)
{
    const sw_crash_tally *a = left;
    const sw_crash_tally *b = right;
    return a->group != b->group ? SW_ORDER(a->group, b->group) : SW_ORDER(a->key, b->key);
}

static int compare_releases(const void *left, const void *right, void *releases)
{
    return sw_releases_compare(releases, (uint32_t)((const sw_crash_tally *)right)->key,
                               (uint32_t)((const sw_crash_tally *)left)->key);
}

static int compare_groups(const void *left, const void *right, void *context)
{
    const sw_crash_group *a = left;
    const sw_crash_group *b = right;
    const int orders[] = {[SW_GROUPS_BY_COUNT] = SW_ORDER(b->count, a->count),
                          [SW_GROUPS_BY_LAST_SEEN] = SW_ORDER(b->latest.time_ns, a->latest.time_ns),
                          [SW_GROUPS_BY_FIRST_SEEN] = SW_ORDER(b->first_ns, a->first_ns)};
    int order = orders[*(const sw_crash_group_order *)context];
    order = order ? order : orders[SW_GROUPS_BY_LAST_SEEN];
    return order ? order : memcmp(&a->id, &b->id, sizeof a->id);
}

/* Takes the group's tallies, which are the next in a sorted list. */
static sw_crash_tally_run take_run(const sw_crash_tallies *tallies, size_t *next, size_t group)
{
    size_t first = *next;
    while (*next < tallies->count && tallies->items[*next].group == group)
        ++*next;
    return (sw_crash_tally_run){*next > first ? &tallies->items[first] : NULL, *next - first};
}

static void finish(sw_crash_groups *result)
{
    prune_listed(result);
    SW_VEC_SORT(&result->releases, compare_tallies);
    SW_VEC_SORT(&result->points, compare_tallies);
    for (size_t i = 0, next_release = 0, next_point = 0; i < result->groups.count; i++) {
        sw_crash_group *group = &result->groups.items[i];
        sw_crash_service *service = &result->services.items[group->service];
        group->is_new = group->first_release && group->first_release == service->newest_release;
        group->points = take_run(&result->points, &next_point, i);
        group->releases = take_run(&result->releases, &next_release, i);
        if (group->releases.count)
            qsort_r(group->releases.items, group->releases.count, sizeof(sw_crash_tally), compare_releases,
                    &service->releases);
    }
    if (result->groups.count)
        qsort_r(result->groups.items, result->groups.count, sizeof(sw_crash_group), compare_groups,
                &result->spec.order);
}

sw_status sw_crash_groups_query(sw_scan *scan, const sw_crash_groups_spec *spec, sw_crash_groups *groups,
                                sw_error *error)
{
    const sw_selection *selection = sw_scan_selection(scan);
    *groups = (sw_crash_groups){
        .spec = *spec,
        .classifier = {.walks = spec->walks, .resolver = {.symbols = selection->symbols, .tenant = selection->tenant}}};
    builder job = {.result = groups};
    sw_status status =
        sw_scan_run(scan, &(sw_pass){.context = &job, .tables = SW_BIT(SW_TABLE_CRASHES), .upload = add_upload}, error);
    for (size_t i = 0; status == SW_OK && i < groups->services.count; i++)
        status = recall_service(&job, &groups->services.items[i], scan, error);
    sw_key_set_free(&job.group_ids);
    SW_VEC_FREE(&job.variant_groups);
    sw_key_set_free(&job.instances);
    sw_id_map_free(&job.instances_seen);
    sw_key_set_free(&job.release_keys);
    sw_key_set_free(&job.point_keys);
    if (status == SW_OK)
        finish(groups);
    return status;
}

void sw_crash_groups_free(sw_crash_groups *groups)
{
    sw_crash_classifier_free(&groups->classifier);
    for (size_t i = 0; i < groups->groups.count; i++)
        free_listed(&groups->groups.items[i].latest);
    for (size_t i = 0; i < groups->listed.count; i++)
        free_listed(&groups->listed.items[i]);
    for (size_t i = 0; i < groups->services.count; i++)
        sw_releases_free(&groups->services.items[i].releases);
    SW_VEC_FREE(&groups->groups);
    SW_VEC_FREE(&groups->listed);
    SW_VEC_FREE(&groups->services);
    SW_VEC_FREE(&groups->releases);
    SW_VEC_FREE(&groups->points);
}
