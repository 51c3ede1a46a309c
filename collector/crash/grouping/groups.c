/* A service's answer is put together from its records and from up to three layers of sums (views.h). The inner two have
 * bounds on coarse grids, so a range that slides with the clock finds them again; only the thin outermost is read
 * afresh. A side of the range that lies beyond all the uploads has no bound. */
#include "crash/grouping/groups.h"

#include <stdlib.h>

#include "query/list/listing.h"
#include "query/profile/series_step.h"

#define LAYERS_MAX 3
/* A range is this many to twice as many steps of the coarsest grid, and each of those has so many of the next. */
#define COARSE_STEPS 16
#define FINE_STEPS 64
/* A chosen step leaves room for this many groups that crash in every step, which makes about 120 steps. */
#define BUSY_GROUPS 4000

/* One signature's crashes in one layer. */
typedef struct {
    uint32_t group; /* its position among the service's */
    const sw_signature_sum *sum;
    const sw_crash_sums *layer;
} part;

typedef SW_KEYED_TABLE(sw_crash_tally) tallies;

/* Of one service. */
typedef struct {
    sw_crash_groups *result;
    sw_crash_sums_spec sums;
    sw_coverage *coverage;
    size_t *point_count;
    uint32_t number;
    sw_crash_service *service;
    SW_VEC(sw_crash_group) groups;
    sw_id_map by_signature; /* 1 + the group's position */
    sw_crash_view *layers[LAYERS_MAX];
    size_t layer_count; /* these are locked */
    SW_VEC(part) parts;
    uint32_t *ranks; /* by release */
    uint32_t newest_release;
    tallies points;
    bool is_found; /* the search finds its name */
} builder;

static const sw_crash_variant no_variant;

/* The functions that give a bool give false when memory runs out. */

static bool describe(builder *job, sw_crash_group *group, const sw_crash_sums *sums, const sw_signature_sum *sum)
{
    sw_crash_variant *variant = sw_arena_alloc(&job->result->memory, 1, sizeof *variant);
    if (!variant)
        return false;
    *variant = sums->classifier.variants.items[sum->variant];
    group->variant = variant;
    group->latest = sum->latest;
    group->message = sw_arena_copy(&job->result->memory, sw_buffer_slice(&sum->message));
    return group->message.data != NULL;
}

/* The records. */

static void note_sighting(const builder *job, sw_crash_group *group, int64_t time_ns, sw_slice version)
{
    const sw_releases *releases = &job->service->releases;
    uint32_t release = sw_releases_find(releases, version);
    group->first_ns = SW_MIN(group->first_ns, time_ns);
    if (release && (!group->first_release || sw_release_compare(releases->all.items[release - 1],
                                                                releases->all.items[group->first_release - 1]) < 0))
        group->first_release = release;
}

/* `places` has, for each record that is a root or merged by hand, what stands for it in the result. */
typedef struct {
    uint32_t group; /* 1 + its position */
    sw_merged_group *merged;
} place;

static bool add_record(builder *job, const sw_reconciliation *kept, size_t position, place *places)
{
    sw_arena *memory = &job->result->memory;
    const sw_group_record *records = kept->service->groups.items;
    const sw_group_record *record = &records[position];
    place *root = &places[record->root];
    if (!root->group) {
        sw_crash_group made = {
            .id = records[record->root].id, .service = job->number, .first_ns = INT64_MAX, .variant = &no_variant};
        if (!sw_group_decision_copy(&records[record->root].decision, memory, &made.decision) ||
            !SW_VEC_PUSH(&job->groups, made))
            return false;
        root->group = (uint32_t)job->groups.count;
    }
    sw_crash_group *group = &job->groups.items[root->group - 1];
    uint32_t number = 0;
    if (!sw_releases_add(&job->service->releases, (sw_release){record->first_release, INT64_MAX}, &number))
        return false;
    note_sighting(job, group, record->first_ns, record->first_release);

    const sw_crash_sums *history = &kept->history->sums;
    const sw_signature_sum *sum = sw_crash_sums_find(history, record->signature);
    place *unit = &places[record->unit];
    if (record->unit != record->root && !unit->merged) {
        if (!(unit->merged = sw_arena_alloc(memory, 1, sizeof *unit->merged)))
            return false;
        *unit->merged = (sw_merged_group){.id = records[record->unit].id, .next = group->merged};
        group->merged = unit->merged;
    }
    if (sum && unit->merged)
        unit->merged->title = history->classifier.variants.items[sum->variant].title;
    bool is_latest = sum && (group->variant == &no_variant || sw_crash_moment_compare(sum->latest, group->latest) < 0);
    if (is_latest && sw_identity_is_set(job->result->spec.only) && !describe(job, group, history, sum))
        return false;
    return sw_id_map_set(&job->by_signature, record->signature.low, root->group);
}

static sw_status read_records(void *context, const sw_reconciliation *kept, sw_error *error)
{
    builder *job = context;
    sw_service_records *service = kept->service;
    sw_group_record *only = NULL;
    if (sw_identity_is_set(job->result->spec.only))
        SW_TRY(sw_triage_require(kept->records, job->result->spec.only, &service, &only, error));
    if (service != kept->service)
        return SW_OK;
    if (!SW_VEC_PUSH(&job->result->views, kept->history))
        return SW_FAIL_MEMORY(error);
    sw_crash_view_retain(kept->history);

    place *places = sw_alloc(service->groups.count, sizeof *places);
    bool fits = places != NULL;
    uint32_t number = 0;
    for (size_t i = 0; fits && i < kept->releases.all.count; i++)
        fits = sw_releases_add(&job->service->releases, kept->releases.all.items[i], &number);
    for (size_t i = 0; fits && i < service->groups.count; i++) {
        const sw_group_record *record = &service->groups.items[i];
        if (sw_identity_is_set(record->signature) && (!only || record->root == only->root))
            fits = add_record(job, kept, i, places);
    }
    sw_free(places);
    return fits ? SW_OK : SW_FAIL_MEMORY(error);
}

/* The layers. */

static sw_status open_layer(builder *job, const sw_crash_source *source, bool shared, sw_error *error)
{
    sw_crash_view *view = NULL;
    if (!SW_VEC_RESERVE(&job->result->views, 1))
        return SW_FAIL_MEMORY(error);
    SW_TRY(sw_crash_view_open(sw_triage_views(job->result->spec.triage), source, &job->sums, shared, &view, error));
    job->result->views.items[job->result->views.count++] = job->layers[job->layer_count++] = view;
    job->sums.inner = job->sums.outer;
    return SW_OK;
}

static void unlock_layers(builder *job)
{
    while (job->layer_count)
        sw_crash_view_unlock(job->layers[--job->layer_count]);
    job->sums.inner = (sw_range){0};
}

static sw_status open_layers(builder *job, const sw_crash_source *source, sw_error *error)
{
    sw_range range = source->plan.selection.range;
    sw_range span = source->extent.span;
    bool has_from = range.from_ns > span.from_ns;
    bool has_until = range.until_ns < span.until_ns;
    uint64_t length = (uint64_t)SW_MIN(range.until_ns, span.until_ns) - (uint64_t)SW_MAX(range.from_ns, span.from_ns);
    int64_t grid_ns = INT64_C(1) << (63 - __builtin_clzll(length / COARSE_STEPS | 1));
    bool is_whole = !has_from && !has_until;
    bool has_strayed = false;
    for (size_t i = 0; is_whole ? i < 1 : i < LAYERS_MAX - 1 && grid_ns >= SW_MILLISECOND; i++, grid_ns /= FINE_STEPS) {
        job->sums.range = job->sums.outer =
            (sw_range){has_from ? sw_time_floor(range.from_ns, grid_ns) + grid_ns : INT64_MIN,
                       has_until ? sw_time_floor(range.until_ns - 1, grid_ns) : INT64_MAX};
        SW_TRY(open_layer(job, source, true, error));
        /* Another query may have added an upload that came after this one's snapshot, and lies outside its range. */
        sw_range held = job->layers[i]->sums.span;
        has_strayed |= held.from_ns < held.until_ns && (held.from_ns < range.from_ns || held.until_ns > range.until_ns);
    }
    if (has_strayed)
        unlock_layers(job);
    else if (is_whole)
        return SW_OK;
    job->sums.range = range;
    job->sums.outer = SW_ALL_TIME;
    return open_layer(job, source, false, error);
}

static bool rank_releases(builder *job)
{
    sw_releases *releases = &job->service->releases;
    SW_VEC(uint32_t) selected = {0};
    bool fits = true;
    for (size_t layer = 0; layer < job->layer_count; layer++) {
        const sw_releases *own = &job->layers[layer]->sums.releases;
        uint32_t number = 0;
        for (size_t i = 0; fits && i < own->all.count; i++)
            fits = sw_releases_add(releases, own->all.items[i], &number) && SW_VEC_PUSH(&selected, number);
    }
    job->ranks = sw_alloc(releases->all.count + 1, sizeof *job->ranks);
    fits = fits && job->ranks && sw_releases_rank(releases->all.items, releases->all.count, job->ranks + 1);
    for (size_t i = 0; fits && i < selected.count; i++) {
        if (job->ranks[selected.items[i]] >= job->ranks[job->newest_release])
            job->newest_release = selected.items[i];
    }
    SW_VEC_FREE(&selected);
    return fits;
}

static bool add_part(builder *job, const sw_crash_sums *layer, const sw_signature_sum *sum)
{
    uint32_t number = sw_id_map_get(&job->by_signature, sum->id.low);
    if (!number && sw_identity_is_set(job->result->spec.only))
        return true;
    /* The records are of another instant than the layers. */
    if (!number) {
        sw_crash_group unknown = {.id = sum->id, .service = job->number, .first_ns = INT64_MAX};
        number = (uint32_t)job->groups.count + 1;
        if (!SW_VEC_PUSH(&job->groups, unknown) || !sw_id_map_set(&job->by_signature, sum->id.low, number))
            return false;
    }
    return SW_VEC_PUSH(&job->parts, (part){number - 1, sum, layer});
}

/* By group, and then from the latest crash. */
static int compare_parts(const void *left, const void *right)
{
    const part *a = left;
    const part *b = right;
    return a->group != b->group ? SW_ORDER(a->group, b->group)
                                : sw_crash_moment_compare(a->sum->latest, b->sum->latest);
}

/* Adding up. */

static const sw_keyed_table_index *names_of(const part *of, bool users)
{
    return users ? &of->sum->users : &of->sum->instances;
}

/* The largest set is only looked up in, so it costs nothing for its size. */
static bool count_distinct(const part *parts, size_t count, bool users, int64_t *distinct)
{
    const sw_keyed_table_index *largest = names_of(&parts[0], users);
    for (size_t i = 1; i < count; i++)
        largest = names_of(&parts[i], users)->keys.count > largest->keys.count ? names_of(&parts[i], users) : largest;
    sw_keyed_table_index others = {0};
    bool fits = true;
    for (size_t i = 0; i < count; i++) {
        const sw_keyed_table_index *names = names_of(&parts[i], users);
        for (size_t at = 0; fits && names != largest && at < names->keys.count; at++)
            fits = sw_keyed_table_probe(largest, names->keys.items[at]) ||
                   sw_keyed_table_find(&others, names->keys.items[at]);
    }
    *distinct = (int64_t)(largest->keys.count + others.keys.count);
    sw_keyed_table_index_free(&others);
    return fits;
}

static bool add_to_tally(tallies *all, int64_t key, int64_t count)
{
    sw_crash_tally *tally = SW_KEYED_TABLE_AT(all, (uint64_t)key);
    if (tally)
        *tally = (sw_crash_tally){key, tally->count + count};
    return tally != NULL;
}

/* By falling rank if there are ranks, and otherwise by rising key. */
static int compare_tallies(const void *left, const void *right, void *context)
{
    const uint32_t *ranks = context;
    int64_t a = ((const sw_crash_tally *)left)->key;
    int64_t b = ((const sw_crash_tally *)right)->key;
    return ranks ? SW_ORDER(ranks[b], ranks[a]) : SW_ORDER(a, b);
}

static bool take_run(builder *job, const tallies *all, uint32_t *ranks, sw_crash_tally_run *run)
{
    if (all->count == 0)
        return true;
    if (!(run->items = sw_arena_alloc(&job->result->memory, all->count, sizeof *run->items)))
        return false;
    run->count = all->count;
    memcpy(run->items, all->items, all->count * sizeof *run->items);
    qsort_r(run->items, run->count, sizeof *run->items, compare_tallies, ranks);
    return true;
}

static bool add_up(builder *job, sw_crash_group *group, const part *parts, size_t count)
{
    tallies releases = {0};
    tallies points = {0};
    bool fits = describe(job, group, parts[0].layer, parts[0].sum) &&
                count_distinct(parts, count, false, &group->instances) &&
                count_distinct(parts, count, true, &group->users);
    for (size_t i = 0; i < count; i++) {
        const sw_signature_sum *sum = parts[i].sum;
        group->count += sum->count;
        group->unhandled += sum->unhandled;
        for (size_t at = 0; fits && at < sum->releases.count; at++) {
            const sw_release_sum *tally = &sum->releases.items[at];
            if (!tally->release)
                continue;
            sw_slice version = parts[i].layer->releases.all.items[tally->release - 1].version;
            fits = add_to_tally(&releases, sw_releases_find(&job->service->releases, version), tally->count);
        }
        for (size_t at = 0; fits && at < sum->points.count; at++) {
            int64_t start_ns = (int64_t)sum->points.index.keys.items[at];
            fits = add_to_tally(&points, start_ns, sum->points.items[at]) &&
                   add_to_tally(&job->points, start_ns, sum->points.items[at]);
        }
    }
    fits =
        fits && take_run(job, &releases, job->ranks, &group->releases) && take_run(job, &points, NULL, &group->points);
    SW_KEYED_TABLE_FREE(&releases);
    SW_KEYED_TABLE_FREE(&points);
    return fits;
}

static sw_status add_group(builder *job, sw_crash_group *group, const part *parts, size_t count, sw_error *error)
{
    sw_crash_groups *result = job->result;
    const sw_crash_groups_spec *spec = &result->spec;
    bool is_found = job->is_found;
    for (size_t i = 0; i < count; i++) {
        is_found |= parts[i].sum->has_searched_text;
        group->first_ns = SW_MIN(group->first_ns, parts[i].sum->oldest.time_ns);
    }
    group->is_new = group->first_release && group->first_release == job->newest_release;
    if (!is_found || (spec->only_new && !group->is_new) ||
        (spec->has_new_since && group->first_ns < spec->new_since_ns))
        return SW_OK;
    sw_group_state state = sw_group_state_of(&group->decision);
    result->in_state[state]++;
    if (spec->has_state && state != spec->state)
        return SW_OK;
    if ((count && !add_up(job, group, parts, count)) || !SW_VEC_PUSH(&result->groups, *group))
        return SW_FAIL_MEMORY(error);
    job->service->count += group->count;
    result->count += group->count;
    result->unhandled += group->unhandled;
    return sw_crash_points_check(*job->point_count += group->points.count, error);
}

static sw_status add_groups(builder *job, sw_error *error)
{
    bool fits = rank_releases(job);
    for (size_t layer = 0; layer < job->layer_count; layer++) {
        const sw_crash_view *view = job->layers[layer];
        sw_coverage_add_losses(job->coverage, &view->coverage);
        fits = fits && sw_coverage_add_unreadable(job->coverage, &view->coverage.unreadable);
        for (size_t i = 0; fits && i < view->sums.signatures.count; i++)
            fits = add_part(job, &view->sums, &view->sums.signatures.items[i]);
    }
    if (!fits)
        return SW_FAIL_MEMORY(error);
    if (job->parts.count == 0 && job->groups.count && sw_identity_is_set(job->result->spec.only))
        return add_group(job, &job->groups.items[0], NULL, 0, error);
    SW_VEC_SORT(&job->parts, compare_parts);
    for (size_t first = 0, end = 0; first < job->parts.count; first = end) {
        const part *parts = &job->parts.items[first];
        while (end < job->parts.count && job->parts.items[end].group == parts->group)
            end++;
        SW_TRY(add_group(job, &job->groups.items[parts->group], parts, end - first, error));
    }
    return take_run(job, &job->points, NULL, &job->service->points) ? SW_OK : SW_FAIL_MEMORY(error);
}

static bool has_selected_crashes(const sw_crash_source *source)
{
    sw_range range = source->plan.selection.range;
    sw_range span = source->extent.crash_span;
    return SW_MAX(range.from_ns, span.from_ns) < SW_MIN(range.until_ns, span.until_ns);
}

/* `source` is NULL if the selection has no crashes of the service. */
static sw_status add_service(builder job, const sw_selection *selection, sw_slice name, const sw_crash_source *source,
                             sw_error *error)
{
    sw_crash_groups *result = job.result;
    sw_crash_service service = {.name = sw_arena_copy(&result->memory, name)};
    if (!service.name.data || !SW_VEC_PUSH(&result->services, service))
        return SW_FAIL_MEMORY(error);
    job.number = (uint32_t)result->services.count - 1;
    job.service = &result->services.items[job.number];
    sw_list_search search;
    sw_list_search_begin(&search, result->spec.search);
    job.is_found = sw_list_search_finds(&search, sw_cell_text(name));
    SW_TRY(sw_list_search_end(&search, error));
    sw_status status = sw_triage_read(result->spec.triage, selection, name, job.coverage, read_records, &job, error);
    if (status == SW_OK && source)
        status = open_layers(&job, source, error);
    if (status == SW_OK)
        status = add_groups(&job, error);
    unlock_layers(&job);
    if (status == SW_OK && source && sw_identity_is_set(result->spec.only))
        status = sw_crash_group_list(result, source, &job.by_signature, job.coverage, error);
    SW_VEC_FREE(&job.groups);
    sw_id_map_free(&job.by_signature);
    SW_VEC_FREE(&job.parts);
    sw_free(job.ranks);
    SW_KEYED_TABLE_FREE(&job.points);
    return status;
}

static sw_status add_services(const builder *job, const sw_scan_plan *plan, sw_slice only, sw_error *error)
{
    for (size_t i = 0; i < plan->partitions.count; i++) {
        sw_slice name = plan->partitions.items[i]->service;
        if (only.size && !sw_slice_equal(name, only))
            continue;
        sw_crash_source source;
        sw_status status = sw_crash_source_open(&source, plan, i, error);
        if (status == SW_OK && has_selected_crashes(&source))
            status = add_service(*job, &plan->selection, name, &source, error);
        sw_crash_source_free(&source);
        SW_TRY(status);
    }
    if (only.size && job->result->services.count == 0)
        SW_TRY(add_service(*job, &plan->selection, only, NULL, error));
    return only.size && job->result->groups.count == 0
               ? SW_FAIL(error, SW_ERR_NOT_FOUND, "the crash group is no longer kept")
               : SW_OK;
}

static int compare_counts(const void *left, const void *right)
{
    const sw_crash_service *a = *(const sw_crash_service *const *)left;
    const sw_crash_service *b = *(const sw_crash_service *const *)right;
    return a->count != b->count ? SW_ORDER(b->count, a->count) : sw_slice_compare(a->name, b->name);
}

static bool join_other_series(builder *job)
{
    sw_crash_groups *result = job->result;
    SW_VEC(sw_crash_service *) ranked = {0};
    tallies others = {0};
    bool fits = true;
    for (size_t i = 0; fits && i < result->services.count; i++)
        fits = SW_VEC_PUSH(&ranked, &result->services.items[i]);
    SW_VEC_SORT(&ranked, compare_counts);
    for (size_t i = result->spec.series_max; fits && i < ranked.count; i++) {
        sw_crash_tally_run *points = &ranked.items[i]->points;
        for (size_t at = 0; fits && at < points->count; at++)
            fits = add_to_tally(&others, points->items[at].key, points->items[at].count);
        points->count = 0;
    }
    fits = fits && take_run(job, &others, NULL, &result->other_points);
    SW_VEC_FREE(&ranked);
    SW_KEYED_TABLE_FREE(&others);
    return fits;
}

static int compare_groups(const void *left, const void *right, void *context)
{
    const sw_crash_groups *result = context;
    const sw_crash_group *a = result->spec.reverse ? right : left;
    const sw_crash_group *b = result->spec.reverse ? left : right;
    const int orders[] = {[SW_GROUPS_BY_COUNT] = SW_ORDER(b->count, a->count),
                          [SW_GROUPS_BY_LAST_SEEN] = SW_ORDER(b->latest.time_ns, a->latest.time_ns),
                          [SW_GROUPS_BY_FIRST_SEEN] = SW_ORDER(b->first_ns, a->first_ns),
                          [SW_GROUPS_BY_USERS] = SW_ORDER(b->users, a->users),
                          [SW_GROUPS_BY_INSTANCES] = SW_ORDER(b->instances, a->instances),
                          [SW_GROUPS_BY_TITLE] = 0,
                          [SW_GROUPS_BY_SERVICE] = SW_ORDER(a->service, b->service)};
    int order = result->spec.order == SW_GROUPS_BY_TITLE
                    ? sw_cell_compare(sw_cell_text(a->variant->title), sw_cell_text(b->variant->title), false)
                    : orders[result->spec.order];
    order = order ? order : orders[SW_GROUPS_BY_LAST_SEEN];
    return order ? order : memcmp(&a->id, &b->id, sizeof a->id);
}

sw_status sw_crash_groups_choose_step(sw_scan *scan, int64_t *step_ns, sw_error *error)
{
    const sw_scan_plan *plan = sw_scan_get_plan(scan);
    sw_range range = plan->selection.range;
    if (range.from_ns <= 0) {
        range.from_ns = range.until_ns;
        for (size_t i = 0; i < plan->partitions.count; i++) {
            sw_crash_source source;
            sw_status status = sw_crash_source_open(&source, plan, i, error);
            if (status == SW_OK && has_selected_crashes(&source))
                range.from_ns = SW_MIN(range.from_ns, source.extent.crash_span.from_ns);
            sw_crash_source_free(&source);
            SW_TRY(status);
        }
    }
    *step_ns = sw_series_choose_step(&(sw_series_survey){.extent = range}, BUSY_GROUPS);
    return SW_OK;
}

sw_status sw_crash_groups_query(sw_scan *scan, const sw_crash_groups_spec *spec, sw_crash_groups *groups,
                                sw_error *error)
{
    *groups = (sw_crash_groups){.spec = *spec};
    const sw_scan_plan *plan = sw_scan_get_plan(scan);
    sw_buffer search = {0};
    sw_buffer only = {0};
    size_t point_count = 0;
    sw_list_fold(spec->search, &search);
    builder job = {.result = groups,
                   .sums = {.filter = spec->filter, .search = sw_buffer_slice(&search), .step_ns = spec->step_ns},
                   .coverage = sw_scan_coverage(scan),
                   .point_count = &point_count};
    sw_status status = search.failed ? SW_FAIL_MEMORY(error) : SW_OK;
    if (status == SW_OK && sw_identity_is_set(spec->only))
        status = sw_triage_locate(spec->triage, &plan->selection, spec->only, &only, error);
    if (status == SW_OK)
        status = add_services(&job, plan, sw_buffer_slice(&only), error);
    if (status == SW_OK && spec->series_max && !join_other_series(&job))
        status = SW_FAIL_MEMORY(error);
    sw_triage_save(spec->triage, plan->selection.tenant);
    sw_buffer_free(&search);
    sw_buffer_free(&only);
    if (status == SW_OK && groups->groups.count)
        qsort_r(groups->groups.items, groups->groups.count, sizeof(sw_crash_group), compare_groups, groups);
    return status;
}

void sw_crash_groups_free(sw_crash_groups *groups)
{
    for (size_t i = 0; i < groups->listed.count; i++) {
        sw_buffer_free(&groups->listed.items[i].labels);
        sw_buffer_free(&groups->listed.items[i].message);
    }
    for (size_t i = 0; i < groups->services.count; i++)
        sw_releases_free(&groups->services.items[i].releases);
    for (size_t i = 0; i < groups->views.count; i++)
        sw_crash_view_release(groups->views.items[i]);
    SW_VEC_FREE(&groups->groups);
    SW_VEC_FREE(&groups->listed);
    SW_VEC_FREE(&groups->services);
    SW_VEC_FREE(&groups->views);
    sw_arena_free(&groups->memory);
}
