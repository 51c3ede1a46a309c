/* Records follow from the stored crashes wherever they can, so any process comes to the same ones, and whatever a
 * deleted or regrouped crash had put there goes with it. Only what retention has removed is taken on trust.
 *
 * A record follows its anchor. If symbols or rules give that crash another signature, the record takes it; if another
 * record has that one, their groups become one. Any signature that is left without a record is a new group, which is
 * how a group splits. So the crashes of a later build without symbols do not hide in a group that once had none. */
#include "crash/triage/reconcile.h"

#include <stdlib.h>

#include "base/trusted_clock.h"

typedef SW_KEYED_TABLE(sw_identity) found_anchors; /* their signatures, if they were found */

static uint64_t anchor_of(sw_crash_id id)
{
    return sw_identity_add_number(id.upload, (int64_t)id.row).low | 1;
}

static void touch(sw_reconciliation *job, const sw_group_record *group)
{
    job->records->is_changed |= group->is_kept;
}

static const sw_signature_sum *sum_of(const sw_reconciliation *job, const sw_group_record *group)
{
    return sw_crash_sums_find(&job->history->sums, group->signature);
}

/* Whether what was stored before `noted_ns`, and is not in the history, is known to be gone. */
static bool can_judge(const sw_reconciliation *job, int64_t noted_ns)
{
    return !job->history->is_spoilt && noted_ns < job->complete_ns;
}

/* Whether crashes of that time may have gone for age, for room or by damage, and not by deletion. */
static sw_status was_removed(const sw_reconciliation *job, int64_t from_ns, int64_t until_ns, bool *removed,
                             sw_error *error)
{
    sw_scan_plan plan = {.selection = job->source->plan.selection};
    sw_coverage coverage = {0};
    SW_TRY(sw_scan_plan_cover_removals(&plan, (sw_range){from_ns, until_ns}, &coverage, error));
    *removed = coverage.removed_until_ns || job->source->snapshot->damaged_count;
    return SW_OK;
}

static bool has_outlived(int64_t gone_ns)
{
    return gone_ns && gone_ns < sw_clock_trusted() - SW_GROUP_LIFETIME;
}

/* A release that has not been seen counts as seen at `otherwise_ns`. */
static sw_release release_of(const sw_reconciliation *job, sw_slice version, int64_t otherwise_ns)
{
    uint32_t number = sw_releases_find(&job->releases, version);
    return number ? job->releases.all.items[number - 1] : (sw_release){version, otherwise_ns};
}

static sw_slice version_of(const sw_reconciliation *job, const sw_release_sum *tally)
{
    return tally->release ? job->history->sums.releases.all.items[tally->release - 1].version : (sw_slice){0};
}

/* Either may be empty. */
static sw_slice earlier_release(const sw_reconciliation *job, sw_slice a, sw_slice b)
{
    return !b.size || (a.size && sw_release_compare(release_of(job, a, 0), release_of(job, b, 0)) <= 0) ? a : b;
}

/* Releases. */

static sw_status review_release(sw_reconciliation *job, sw_release_record *release, bool *stays, sw_error *error)
{
    bool is_stored = sw_releases_find(&job->history->sums.releases, release->version);
    *stays = !has_outlived(release->gone_ns);
    if (is_stored == !release->gone_ns || (!is_stored && !can_judge(job, release->noted_ns)))
        return SW_OK;
    job->records->is_changed = true;
    release->gone_ns = is_stored ? 0 : sw_clock_latest();
    release->noted_ns = sw_clock_now();
    *stays = true;
    return is_stored ? SW_OK : was_removed(job, INT64_MIN, INT64_MAX, stays, error);
}

static sw_status follow_releases(sw_reconciliation *job, sw_error *error)
{
    sw_service_records *service = job->service;
    const sw_releases *stored = &job->history->sums.releases;
    bool is_full = service->releases.count >= SW_SERVICE_RELEASES_MAX;
    size_t kept = 0;
    uint32_t number = 0;
    for (size_t i = 0; i < service->releases.count; i++) {
        sw_release_record release = service->releases.items[i];
        bool stays = false;
        SW_TRY(review_release(job, &release, &stays, error));
        if (is_full && release.gone_ns)
            stays = is_full = false;
        job->records->is_changed |= !stays;
        if (stays && !sw_releases_add(&job->releases, (sw_release){release.version, release.first_seen_ns}, &number))
            return SW_FAIL_MEMORY(error);
        if (stays)
            service->releases.items[kept++] = release;
    }
    service->releases.count = kept;

    for (size_t i = 0; i < stored->all.count; i++) {
        size_t known = job->releases.all.count;
        sw_release_record release = {.first_seen_ns = stored->all.items[i].first_seen_ns};
        if (!sw_releases_add(&job->releases, stored->all.items[i], &number))
            return SW_FAIL_MEMORY(error);
        if (number <= known || service->releases.count >= SW_SERVICE_RELEASES_MAX ||
            !job->history->sums.signatures.count)
            continue;
        release.noted_ns = sw_clock_now();
        if (!sw_tenant_records_set_text(job->records, &release.version, stored->all.items[i].version) ||
            !SW_VEC_PUSH(&service->releases, release))
            return SW_FAIL_MEMORY(error);
        job->records->is_changed = true;
    }
    return SW_OK;
}

/* Anchors. */

static bool is_adrift(const sw_reconciliation *job, const sw_group_record *group)
{
    const sw_signature_sum *sum = sum_of(job, group);
    return group->anchor && (!sum || anchor_of(sum->oldest.id) != group->anchor);
}

typedef struct {
    sw_crash_classifier *classifier;
    found_anchors *anchors;
} anchor_search;

static sw_status search_upload(void *context, sw_visit *visit, sw_error *error)
{
    const anchor_search *search = context;
    const sw_table *crashes = NULL;
    SW_TRY(sw_visit_read(visit, SW_TABLE_CRASHES, SW_CLASSIFIER_COLUMNS | SW_BIT(SW_TIME), &crashes, error));
    for (size_t row = 0; row < crashes->rows; row++) {
        uint32_t number =
            sw_keyed_table_probe(&search->anchors->index, anchor_of((sw_crash_id){visit->upload->identity, row}));
        size_t variant = 0;
        if (!number)
            continue;
        SW_TRY(sw_crash_classify(search->classifier, visit, crashes, row, &variant, error));
        search->anchors->items[number - 1] = search->classifier->variants.items[variant].signature.id;
    }
    return SW_OK;
}

static sw_status find_anchors(sw_reconciliation *job, found_anchors *anchors, sw_error *error)
{
    sw_range range = {INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < job->service->groups.count; i++) {
        const sw_group_record *group = &job->service->groups.items[i];
        if (!is_adrift(job, group) || job->history->is_spoilt)
            continue;
        const sw_identity *signature = SW_KEYED_TABLE_AT(anchors, group->anchor);
        if (!signature)
            return SW_FAIL_MEMORY(error);
        range = (sw_range){SW_MIN(range.from_ns, group->anchor_ns), SW_MAX(range.until_ns, group->anchor_ns + 1)};
    }
    if (anchors->count == 0)
        return SW_OK;
    sw_crash_view *history = job->history;
    anchor_search search = {&history->sums.classifier, anchors};
    sw_pass pass = {.context = &search,
                    .tables = SW_BIT(SW_TABLE_CRASHES),
                    .range = &range,
                    .uncounted = true,
                    .upload = search_upload};
    sw_scan *scan = NULL;
    sw_crash_classifier_rewind(search.classifier);
    SW_TRY(sw_scan_open_cursor(&job->source->plan, &history->coverage, &scan, error));
    sw_status status = sw_scan_run(scan, &pass, error);
    sw_scan_close(scan);
    history->is_spoilt |= status != SW_OK || history->coverage.unreadable.keys.count > 0;
    return status;
}

/* It then stands for no crash. */
static void vacate(sw_group_record *group)
{
    *group = (sw_group_record){.id = group->id,
                               .merged_into = group->merged_into,
                               .is_merged_by_hand = group->is_merged_by_hand,
                               .former_ids = group->former_ids,
                               .decision = group->decision,
                               .is_kept = group->is_kept,
                               .root = group->root,
                               .unit = group->unit};
}

static sw_status lose_anchor(sw_reconciliation *job, sw_group_record *group, sw_error *error)
{
    bool has_expired = false;
    SW_TRY(was_removed(job, group->anchor_ns, group->anchor_ns + 1, &has_expired, error));
    if (!has_expired && group->anchor_ns == group->first_ns) {
        sw_identity signature = sum_of(job, group) ? group->signature : (sw_identity){0};
        vacate(group);
        group->signature = signature;
    }
    group->has_expired_crashes |= has_expired;
    return SW_OK;
}

/* The crashes of `moved` are now those of `holder`. The group that was triaged last, or else the older, gives its id.
 */
static bool absorb(sw_reconciliation *job, sw_group_record *moved, sw_group_record *holder)
{
    sw_group_record *groups = job->service->groups.items;
    sw_group_record *winner = &groups[moved->root];
    sw_group_record *loser = &groups[holder->root];
    int order = SW_ORDER(winner->decision.decided_ns, loser->decision.decided_ns);
    if (order ? order < 0 : holder->first_ns <= moved->first_ns) {
        loser = winner;
        winner = &groups[holder->root];
    }
    if (winner != loser) {
        loser->merged_into = winner->id;
        winner->decision.note = winner->decision.note.size ? winner->decision.note : loser->decision.note;
    } else if (moved->unit != holder->unit) {
        groups[moved->unit == moved->root ? holder->unit : moved->unit].is_merged_by_hand = false;
    }
    if (moved->has_expired_crashes) {
        holder->has_expired_crashes = true;
        holder->first_ns = SW_MIN(holder->first_ns, moved->first_ns);
        holder->first_release = earlier_release(job, holder->first_release, moved->first_release);
    }
    moved->is_kept = holder->is_kept = moved->is_kept || holder->is_kept;
    vacate(moved);
    return sw_service_records_link(job->service);
}

/* Leaves in `holders` the record of each signature. Those whose anchors it has dealt with have none afterwards. */
static sw_status follow_anchors(sw_reconciliation *job, const found_anchors *anchors, sw_id_map *holders,
                                sw_error *error)
{
    sw_group_record *groups = job->service->groups.items;
    /* Those that stay come first, since they hold the signatures to which others move. */
    for (int moving = 0; moving < 2; moving++) {
        for (size_t i = 0; i < job->service->groups.count; i++) {
            sw_group_record *group = &groups[i];
            uint32_t number = job->history->is_spoilt ? 0 : sw_keyed_table_probe(&anchors->index, group->anchor);
            sw_identity found = number ? anchors->items[number - 1] : (sw_identity){0};
            if (moving != (sw_identity_is_set(found) && !sw_identity_equal(found, group->signature)))
                continue;
            bool is_lost = number && !sw_identity_is_set(found) && can_judge(job, group->noted_ns);
            if (is_lost)
                SW_TRY(lose_anchor(job, group, error));
            if (is_lost || sw_identity_is_set(found)) {
                group->signature = moving ? found : group->signature;
                group->anchor = 0;
                touch(job, group);
            }
            if (!sw_identity_is_set(group->signature))
                continue;
            uint32_t holder = sw_id_map_get(holders, group->signature.low);
            if (!holder ? !sw_id_map_set(holders, group->signature.low, (uint32_t)i + 1)
                        : holder != i + 1 && !absorb(job, group, &groups[holder - 1]))
                return SW_FAIL_MEMORY(error);
        }
    }
    return SW_OK;
}

/* New groups, and sightings. */

static int by_falling_count(const void *left, const void *right, void *sums)
{
    const sw_signature_sum *a = sw_crash_sums_find(sums, ((const sw_group_record *)left)->signature);
    const sw_signature_sum *b = sw_crash_sums_find(sums, ((const sw_group_record *)right)->signature);
    return a->count != b->count ? SW_ORDER(b->count, a->count) : SW_ORDER(a->id.low, b->id.low);
}

/* The largest come first, so that they get the room, and any former id that several share. */
static bool add_groups(sw_reconciliation *job, const sw_id_map *holders)
{
    sw_service_records *service = job->service;
    sw_crash_sums *sums = &job->history->sums;
    size_t known = service->groups.count;
    for (size_t i = 0; i < sums->signatures.count; i++) {
        sw_identity signature = sums->signatures.items[i].id;
        if (!sw_id_map_get(holders, signature.low) &&
            !SW_VEC_PUSH(&service->groups, (sw_group_record){.id = signature, .signature = signature}))
            return false;
    }
    if (service->groups.count == known)
        return true;
    qsort_r(service->groups.items + known, service->groups.count - known, sizeof(sw_group_record), by_falling_count,
            sums);

    /* A group that has moved on keeps the id that came from its first signature. */
    sw_keyed_table_index ids = {0};
    bool fits = true;
    for (size_t i = 0; fits && i < service->groups.count; i++) {
        sw_group_record *group = &service->groups.items[i];
        while (i >= known && sw_keyed_table_probe(&ids, group->id.low))
            group->id = sw_identity_add_number(group->id, 1);
        fits = sw_keyed_table_find(&ids, group->id.low);
    }
    sw_keyed_table_index_free(&ids);
    return fits && sw_service_records_link(service);
}

static bool learn_former_ids(sw_reconciliation *job, sw_group_record *group, const sw_signature_sum *sum)
{
    sw_identity ids[SW_FORMER_IDS_MAX];
    size_t known = SW_MIN(group->former_ids.size / sizeof *ids, SW_FORMER_IDS_MAX);
    size_t count = known;
    if (known)
        memcpy(ids, group->former_ids.data, known * sizeof *ids);
    for (size_t i = 0; i < sum->former_ids.count && count < SW_FORMER_IDS_MAX; i++) {
        if (!memmem(ids, known * sizeof *ids, &sum->former_ids.items[i], sizeof *ids))
            ids[count++] = sum->former_ids.items[i];
    }
    if (count == known)
        return true;
    touch(job, group);
    return sw_tenant_records_set_text(job->records, &group->former_ids, sw_slice_of(ids, count * sizeof *ids));
}

static sw_status follow_sightings(sw_reconciliation *job, sw_group_record *group, sw_error *error)
{
    const sw_signature_sum *sum = sum_of(job, group);
    if (is_adrift(job, group) || !sw_identity_is_set(group->signature) || (!sum && group->gone_ns))
        return SW_OK;
    if (!group->anchor) {
        group->anchor = sum ? anchor_of(sum->oldest.id) : 0;
        group->anchor_ns = sum ? sum->oldest.time_ns : 0;
        group->noted_ns = sw_clock_now();
        group->gone_ns = sum ? 0 : sw_clock_latest();
        touch(job, group);
    }
    if (!sum)
        return SW_OK;

    int64_t first_ns = sum->oldest.time_ns;
    sw_slice release = {0};
    for (size_t i = 0; i < sum->releases.count; i++)
        release = earlier_release(job, release, version_of(job, &sum->releases.items[i]));
    /* Retention goes by arrival, so the first release's crashes may expire before the oldest crash does. */
    bool has_lost_release = !sw_slice_equal(earlier_release(job, release, group->first_release), release);
    if (has_lost_release && !group->has_expired_crashes && can_judge(job, group->noted_ns))
        SW_TRY(was_removed(job, group->first_ns, INT64_MAX, &group->has_expired_crashes, error));
    if (group->has_expired_crashes)
        first_ns = SW_MIN(first_ns, group->first_ns);
    if (has_lost_release && (group->has_expired_crashes || job->history->is_spoilt))
        release = group->first_release;
    if (first_ns != group->first_ns || !sw_slice_equal(release, group->first_release))
        touch(job, group);
    group->first_ns = first_ns;
    return sw_tenant_records_set_text(job->records, &group->first_release, release) && learn_former_ids(job, group, sum)
               ? SW_OK
               : SW_FAIL_MEMORY(error);
}

/* Whole groups. */

typedef struct {
    int64_t returned_ns; /* the latest crash that opens it again; or 0 */
    bool is_alive;
    bool is_kept;
} tree;

/* A report that comes late, and is older than one which was already there, says nothing about the fix. */
static int64_t find_return(const sw_reconciliation *job, const sw_group_decision *decision, const sw_signature_sum *sum)
{
    int64_t returned_ns = 0;
    for (size_t i = 0; sum && decision->state == SW_GROUP_RESOLVED && i < sum->releases.count; i++) {
        const sw_release_sum *tally = &sum->releases.items[i];
        if (tally->newest_arrival_ms <= decision->decided_ns / SW_MILLISECOND)
            continue;
        if (!decision->resolved_in.size ||
            (tally->release && sw_release_compare(release_of(job, version_of(job, tally), 0),
                                                  release_of(job, decision->resolved_in, decision->decided_ns)) >= 0))
            returned_ns = SW_MAX(returned_ns, SW_MAX(tally->newest_ns, 1));
    }
    return returned_ns;
}

typedef struct {
    int64_t time_ns;
    bool is_found;
} time_search;

static sw_status search_for_time(void *context, sw_visit *visit, sw_error *error)
{
    time_search *search = context;
    const sw_table *crashes = NULL;
    SW_TRY(sw_visit_read(visit, SW_TABLE_CRASHES, SW_BIT(SW_TIME), &crashes, error));
    for (size_t row = 0; row < crashes->rows; row++)
        search->is_found |= sw_crash_time_by_arrival(visit, sw_visit_time(visit, crashes, row)) == search->time_ns;
    if (search->is_found)
        sw_scan_stop(visit->scan);
    return SW_OK;
}

/* What cannot be read may have one. */
static sw_status has_crash_at(const sw_reconciliation *job, int64_t time_ns, bool *has_one, sw_error *error)
{
    time_search search = {.time_ns = time_ns};
    sw_pass pass = {.context = &search,
                    .tables = SW_BIT(SW_TABLE_CRASHES),
                    .range = &(sw_range){time_ns, INT64_MAX},
                    .uncounted = true,
                    .upload = search_for_time};
    sw_coverage coverage = {0};
    sw_scan *scan = NULL;
    SW_TRY(sw_scan_open_cursor(&job->source->plan, &coverage, &scan, error));
    sw_status status = sw_scan_run(scan, &pass, error);
    *has_one = search.is_found || coverage.unreadable.keys.count;
    sw_scan_close(scan);
    sw_coverage_free(&coverage);
    return status;
}

/* A return stands while its crash is stored, or if that has expired. Otherwise the latest takes its place. */
static sw_status follow_return(sw_reconciliation *job, sw_group_record *root, int64_t latest_ns, sw_error *error)
{
    int64_t known_ns = root->decision.returned_ns;
    sw_identity lineage = job->source->extent.lineage;
    if (latest_ns == known_ns || (known_ns && !can_judge(job, root->decision.return_noted_ns)) ||
        (known_ns && latest_ns > known_ns && sw_identity_equal(root->return_lineage, lineage)))
        return SW_OK;
    bool stands = false;
    if (known_ns)
        SW_TRY(was_removed(job, known_ns, INT64_MAX, &stands, error));
    if (known_ns && !stands && latest_ns > known_ns)
        SW_TRY(has_crash_at(job, known_ns, &stands, error));
    root->return_lineage = lineage;
    if (!stands) {
        root->decision.returned_ns = latest_ns;
        root->decision.return_noted_ns = sw_clock_now();
        touch(job, root);
    }
    return SW_OK;
}

static sw_status review_trees(sw_reconciliation *job, tree *trees, sw_error *error)
{
    sw_service_records *service = job->service;
    sw_group_record *groups = service->groups.items;
    size_t in_service = sw_service_records_kept(service);
    bool wants_room = in_service < service->groups.count;
    size_t in_tenant = wants_room ? sw_tenant_records_kept(job->records) : 0;
    bool is_full = wants_room && (in_service >= SW_SERVICE_GROUPS_MAX || in_tenant >= SW_TENANT_GROUPS_MAX);
    for (size_t i = 0; i < service->groups.count; i++) {
        const sw_group_decision *decision = &groups[groups[i].root].decision;
        tree *whole = &trees[groups[i].root];
        bool gives_way = groups[i].gone_ns && is_full && !decision->decided_ns && !decision->note.size;
        whole->is_alive |= sw_identity_is_set(groups[i].signature) && !has_outlived(groups[i].gone_ns) && !gives_way;
        whole->is_kept |= groups[i].is_kept;
        int64_t returned_ns = find_return(job, decision, sum_of(job, &groups[i]));
        whole->returned_ns = SW_MAX(whole->returned_ns, returned_ns);
    }
    size_t alive = 0;
    for (size_t i = 0; i < service->groups.count; i++) {
        sw_group_record group = groups[i];
        tree *whole = &trees[group.root];
        if (!whole->is_alive) {
            touch(job, &group);
            continue;
        }
        if (!group.is_kept &&
            (whole->is_kept || (in_service < SW_SERVICE_GROUPS_MAX && in_tenant < SW_TENANT_GROUPS_MAX))) {
            job->records->is_changed = group.is_kept = true;
            in_service++;
            in_tenant++;
        }
        if (group.root == i)
            SW_TRY(follow_return(job, &group, whole->returned_ns, error));
        groups[alive++] = group;
    }
    bool has_shrunk = alive < service->groups.count;
    service->groups.count = alive;
    return !has_shrunk || sw_service_records_link(service) ? SW_OK : SW_FAIL_MEMORY(error);
}

sw_status sw_records_reconcile(sw_reconciliation *job, sw_error *error)
{
    SW_TRY(follow_releases(job, error));
    found_anchors anchors = {0};
    sw_id_map holders = {0};
    sw_status status = find_anchors(job, &anchors, error);
    if (status == SW_OK)
        status = follow_anchors(job, &anchors, &holders, error);
    if (status == SW_OK && !add_groups(job, &holders))
        status = SW_FAIL_MEMORY(error);
    SW_KEYED_TABLE_FREE(&anchors);
    sw_id_map_free(&holders);
    SW_TRY(status);

    for (size_t i = 0; i < job->service->groups.count; i++)
        SW_TRY(follow_sightings(job, &job->service->groups.items[i], error));
    tree *trees = sw_alloc(job->service->groups.count, sizeof *trees);
    status = trees ? review_trees(job, trees, error) : SW_FAIL_MEMORY(error);
    sw_free(trees);
    return status;
}
