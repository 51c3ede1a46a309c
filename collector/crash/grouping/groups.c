#include "crash/grouping/groups.h"

#include "base/clock.h"

typedef struct {
    sw_key_set keys;
    sw_crash_tallies *tallies;
} tally_index;

typedef struct {
    sw_crash_groups *result;
    sw_key_set group_ids;
    SW_VEC(uint32_t) variant_groups; /* 1 + the group's number, or 0 if it is not known yet */
    sw_key_set instances;
    sw_keyed_table_index instances_seen; /* pairs of group and instance */
    tally_index releases;
    tally_index points;
    uint32_t history_service;
} builder;

/* What one upload's crashes share. */
typedef struct {
    uint32_t service;
    uint32_t release;
    size_t instance; /* or SW_NO_KEY */
} origin;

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
    while (result->listed.count > result->options.listed_max)
        free_listed(&result->listed.items[--result->listed.count]);
}

static bool add_to_list(sw_crash_groups *result, sw_listed_crash crash, sw_slice labels, sw_slice message)
{
    if (result->listed.count / 2 > result->options.listed_max)
        prune_listed(result);
    if (!SW_VEC_RESERVE(&result->listed, 1))
        return false;
    sw_buffer_put(&crash.labels, labels);
    sw_buffer_put(&crash.message, message);
    result->listed.items[result->listed.count++] = crash;
    return !crash.labels.failed && !crash.message.failed;
}

static bool add_to_tally(tally_index *index, uint32_t group, int64_t key)
{
    const int64_t pair[] = {group, key};
    size_t position = sw_key_set_add(&index->keys, sw_slice_of(pair, sizeof pair));
    if (position == SW_NO_KEY || !SW_VEC_EXTEND(index->tallies, position + 1))
        return false;
    sw_crash_tally *tally = &index->tallies->items[position];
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
        if (sw_identity_is_set(result->options.only) && !sw_identity_equal(id, result->options.only))
            return SW_OK;
        sw_slice key = sw_slice_of(&id, sizeof id);
        size_t number = make ? sw_key_set_add(&job->group_ids, key) : sw_key_set_find(&job->group_ids, key);
        if (number == SW_NO_KEY && !make)
            return SW_OK;
        if (number == SW_NO_KEY || !SW_VEC_EXTEND(&result->groups, number + 1))
            return SW_FAIL_MEMORY(error);
        result->groups.items[number].id = id;
        result->groups.items[number].number = (uint32_t)number;
        *known = (uint32_t)number + 1;
    }
    *group = &result->groups.items[*known - 1];
    return SW_OK;
}

/* Uploads come by service. */
static bool find_origin(builder *job, const sw_visit *visit, origin *from)
{
    sw_crash_groups *result = job->result;
    size_t count = result->services.count;
    if ((count == 0 || !sw_slice_equal(result->services.items[count - 1].name, visit->partition->service)) &&
        !SW_VEC_PUSH(&result->services, (sw_crash_service){.name = visit->partition->service}))
        return false;
    from->service = (uint32_t)result->services.count - 1;
    sw_releases *releases = &result->services.items[from->service].releases;
    if (!sw_releases_add(releases, visit->labels, &from->release))
        return false;
    if (from->release)
        releases->all.items[from->release - 1].is_selected = true;
    sw_slice instance = sw_labels_find(visit->labels, sw_text(SW_INSTANCE_LABEL));
    from->instance = instance.size ? sw_key_set_add(&job->instances, instance) : SW_NO_KEY;
    return instance.size == 0 || from->instance != SW_NO_KEY;
}

static bool count_crash(builder *job, sw_crash_group *group, const origin *from, const sw_listed_crash *crash)
{
    sw_crash_groups *result = job->result;
    group->service = from->service;
    group->first_ns = group->count ? SW_MIN(group->first_ns, crash->time_ns) : crash->time_ns;
    group->count++;
    result->count++;
    group->unhandled += !crash->handled;
    result->unhandled += !crash->handled;
    size_t seen = job->instances_seen.keys.count;
    if (from->instance != SW_NO_KEY &&
        !sw_keyed_table_find(&job->instances_seen, sw_keyed_table_pair(group->number, (uint32_t)from->instance)))
        return false;
    group->instances += job->instances_seen.keys.count > seen;
    int64_t step_ns = result->options.step_ns;
    return (!from->release || add_to_tally(&job->releases, group->number, from->release)) &&
           (!step_ns || add_to_tally(&job->points, group->number, sw_time_floor(crash->time_ns, step_ns)));
}

static sw_status add_crash(builder *job, sw_visit *visit, const sw_table *crashes, size_t row, sw_error *error)
{
    sw_crash_groups *result = job->result;
    sw_listed_crash crash = {.id = {visit->upload->identity, row},
                             .time_ns = sw_visit_time(visit, crashes, row),
                             .handled = sw_table_ref(crashes, SW_CRASH_FLAGS, row) & SW_CRASH_HANDLED};
    if (result->options.filter == (crash.handled ? SW_CRASHES_UNHANDLED : SW_CRASHES_HANDLED))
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
    origin from;
    if (latest->message.failed || !find_origin(job, visit, &from) || !count_crash(job, group, &from, &crash) ||
        (result->options.listed_max && !add_to_list(result, crash, visit->labels, message)))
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
    sw_releases *releases = &job->result->services.items[job->history_service].releases;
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
static sw_status recall_service(builder *job, sw_scan *selected, sw_error *error)
{
    sw_crash_service *service = &job->result->services.items[job->history_service];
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
    return status;
}

static int compare_tallies(const void *left, const void *right)
{
    const sw_crash_tally *a = left;
    const sw_crash_tally *b = right;
    return a->group != b->group ? SW_ORDER(a->group, b->group) : SW_ORDER(a->key, b->key);
}

static sw_status finish(sw_crash_groups *result, sw_error *error)
{
    uint32_t *newest = sw_alloc(result->services.count, sizeof *newest);
    if (!newest)
        return SW_FAIL_MEMORY(error);
    for (size_t i = 0; i < result->services.count; i++)
        newest[i] = sw_releases_newest(&result->services.items[i].releases);
    for (size_t i = 0; i < result->groups.count; i++) {
        sw_crash_group *group = &result->groups.items[i];
        group->is_new = group->first_release && group->first_release == newest[group->service];
    }
    sw_free(newest);
    prune_listed(result);
    SW_VEC_SORT(&result->releases, compare_tallies);
    SW_VEC_SORT(&result->points, compare_tallies);
    return SW_OK;
}

sw_status sw_crash_groups_build(sw_scan *scan, const sw_crash_group_options *options, sw_crash_groups *groups,
                                sw_error *error)
{
    const sw_selection *selection = sw_scan_selection(scan);
    *groups =
        (sw_crash_groups){.options = *options,
                          .classifier = {.walks = options->walks,
                                         .resolver = {.symbols = selection->symbols, .tenant = selection->tenant}}};
    builder job = {.result = groups, .releases.tallies = &groups->releases, .points.tallies = &groups->points};
    sw_status status =
        sw_scan_run(scan, &(sw_pass){.context = &job, .tables = SW_BIT(SW_TABLE_CRASHES), .upload = add_upload}, error);
    for (; status == SW_OK && job.history_service < groups->services.count; job.history_service++)
        status = recall_service(&job, scan, error);
    sw_key_set_free(&job.group_ids);
    SW_VEC_FREE(&job.variant_groups);
    sw_key_set_free(&job.instances);
    sw_keyed_table_index_free(&job.instances_seen);
    sw_key_set_free(&job.releases.keys);
    sw_key_set_free(&job.points.keys);
    return status == SW_OK ? finish(groups, error) : status;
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
