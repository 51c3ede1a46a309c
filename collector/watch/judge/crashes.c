/* Crash groups that are new, that came back after they were resolved, or that are far above their usual rate. */
#include <math.h>

#include "crash/grouping/groups.h"
#include "watch/judge/wording.h"

#define STEP (10 * SW_MINUTE)
/* The usual rate is that of the day before, with the same hour of it. A younger group than an hour has none. */
#define USUAL_LENGTH (25 * SW_HOUR)
#define USUAL_LENGTH_MIN SW_HOUR
#define STRIDE (7 * SW_DAY)

/* A spike has at least so many crashes in a step, so many times the mean, and so many times the most of any step. */
#define SPIKE_COUNT_MIN 10
#define SPIKE_MEAN_MULTIPLE 4
#define SPIKE_PEAK_MULTIPLE 2
#define SPIKE_DEVIATIONS 6
#define SPIKE_CALM (3 * STEP)

/* A group is news until it has been quiet for the first, or known for the second. */
#define QUIET SW_DAY
#define NEWS_LIFETIME (7 * SW_DAY)

typedef struct {
    sw_judge *judge;
    sw_range due;
    sw_range read;
    int64_t clock_ns; /* the service's data reaches this far */
    sw_crash_groups groups;
} review;

static sw_slice key_of(const sw_crash_group *group)
{
    return sw_slice_of(&group->id, sizeof group->id);
}

static sw_status open_case(review *job, const sw_crash_group *group, sw_finding_kind kind, int64_t since_ns,
                           double count, double usual, sw_error *error)
{
    sw_draft draft;
    sw_population release = SW__WATCH__POPULATION__INIT;
    if (kind == SW_KIND_NEW_CRASH && group->first_release)
        release.version = (char *)job->groups.services.items[group->service]
                              .releases.all.items[group->first_release - 1]
                              .version.data;
    sw_draft_begin(&draft, job->judge, kind, &release);
    draft.item.since_ns = draft.item.seen_ns = since_ns;
    draft.item.count = count;
    draft.item.decided_ns = group->decision.decided_ns;
    draft.item.excess = (count + usual) / 2;
    draft.item.key = (ProtobufCBinaryData){sizeof group->id, (uint8_t *)&group->id};
    if (group->variant->signature.part_count)
        sw_buffer_put(&draft.function, group->variant->signature.top.function);
    if (kind == SW_KIND_CRASH_SPIKE) {
        sw_buffer_printf(&draft.title, " crashed %.0f times in 10 minutes, where ", count);
        sw_put_number(&draft.title, usual);
        sw_buffer_printf(&draft.title, " is usual: ");
    } else {
        sw_buffer_printf(&draft.title,
                         kind == SW_KIND_NEW_CRASH ? " has a new crash: " : " has a resolved crash again: ");
    }
    sw_draft_quote(&draft, group->variant->title);

    char id[SW_IDENTITY_TEXT_SIZE];
    release.version = "";
    sw_draft_link(&draft, "view", sw_text("crashes"));
    sw_draft_link(&draft, "crash_group", sw_text(sw_identity_format(group->id, id)));
    sw_draft_link_selector(&draft, "selector", job->judge, &release, true);
    sw_draft_link_range(
        &draft, "", (sw_range){since_ns - (kind == SW_KIND_CRASH_SPIKE ? USUAL_LENGTH : SW_HOUR), since_ns + QUIET});
    /* A group returns once for each time that it is resolved. */
    int64_t number = kind == SW_KIND_NEW_CRASH     ? 0
                     : kind == SW_KIND_CRASH_SPIKE ? since_ns
                                                   : group->decision.decided_ns;
    return sw_draft_open(&draft, job->judge, key_of(group), number, error);
}

static void follow_spike(const review *job, sw_case *item, const sw_crash_group *group)
{
    for (size_t i = 0; i < group->points.count; i++) {
        const sw_crash_tally *point = &group->points.items[i];
        if (point->key >= item->since_ns && point->key <= item->seen_ns + SPIKE_CALM &&
            (double)point->count >= item->excess / 2) {
            sw_case_confirm(item, SW_MIN(point->key + STEP, group->latest.time_ns));
            item->count = fmax(item->count, (double)point->count);
        }
    }
    if (SW_MIN(job->clock_ns, job->read.until_ns) > item->seen_ns + SPIKE_CALM + STEP)
        sw_case_close(item, item->seen_ns);
}

static void follow_news(const review *job, sw_case *item, const sw_crash_group *group)
{
    double count = 0;
    for (size_t i = 0; i < group->points.count; i++)
        count += group->points.items[i].key + STEP > item->since_ns ? (double)group->points.items[i].count : 0;
    item->is_reported &= count <= item->count;
    item->count = fmax(item->count, count);
    sw_case_confirm(item, SW_MIN(group->latest.time_ns, item->since_ns + NEWS_LIFETIME));
    int64_t over_ns = SW_MIN(item->seen_ns + QUIET, item->since_ns + NEWS_LIFETIME);
    /* A return takes over from whatever was open before the group was resolved. */
    if (group->decision.returned_ns &&
        (item->kind == SW_KIND_NEW_CRASH || item->decided_ns != group->decision.decided_ns))
        sw_case_close(item, item->seen_ns);
    else if (SW_MIN(job->clock_ns, job->read.until_ns) > over_ns)
        sw_case_close(item, over_ns);
}

static bool was_merged(const review *job, const sw_case *item)
{
    for (size_t i = 0; i < job->groups.groups.count; i++) {
        for (const sw_merged_group *other = job->groups.groups.items[i].merged; other; other = other->next) {
            if (sw_slice_equal(sw_slice_of(&other->id, sizeof other->id), sw_case_key(item)))
                return true;
        }
    }
    return false;
}

/* Leaves none of the crash's own words. If memory runs out, the case stays open for the next pass. */
static void close_deleted(sw_case *item)
{
    sw_case blank = *item;
    blank.title = "A crash whose reports have been deleted";
    blank.function = "";
    sw_case *copy = sw_state_copy(&blank);
    if (!copy)
        return;
    blank = *copy;
    *copy = *item;
    *item = blank;
    sw_state_free(copy);
    sw_case_close(item, item->seen_ns);
}

static void follow(const review *job, sw_case *item)
{
    if (item->kind < SW_KIND_NEW_CRASH || item->over_ns || item->since_ns >= job->read.until_ns ||
        item->seen_ns < job->read.from_ns)
        return;
    const sw_crash_group *group = NULL;
    for (size_t i = 0; !group && i < job->groups.groups.count; i++)
        group = sw_slice_equal(key_of(&job->groups.groups.items[i]), sw_case_key(item)) ? &job->groups.groups.items[i]
                                                                                        : NULL;
    if (!group && !was_merged(job, item))
        close_deleted(item);
    else if (!group || sw_group_state_of(&group->decision) != SW_GROUP_OPEN)
        sw_case_close(item, item->seen_ns);
    else
        (item->kind == SW_KIND_CRASH_SPIKE ? follow_spike : follow_news)(job, item, group);
}

static bool is_spiking(const review *job, const sw_crash_group *group, int64_t time_ns)
{
    const sw_watched *service = job->judge->service;
    for (size_t i = 0; i < service->n_cases; i++) {
        sw_case *item = service->cases[i];
        if (item->kind != SW_KIND_CRASH_SPIKE || !sw_slice_equal(sw_case_key(item), key_of(group)))
            continue;
        follow(job, item);
        if (time_ns >= item->since_ns - SPIKE_CALM && time_ns <= item->seen_ns + SPIKE_CALM)
            return true;
    }
    return false;
}

static sw_status find_spikes(review *job, const sw_crash_group *group, sw_error *error)
{
    const sw_crash_tally *points = group->points.items;
    int64_t known_ns = SW_MAX(group->first_ns, group->decision.returned_ns);
    for (size_t at = 0; at < group->points.count; at++) {
        /* The step before may hold the start of the same spike, so it is no part of the usual. */
        sw_range usual = {SW_MAX(points[at].key - USUAL_LENGTH, sw_time_floor(known_ns, STEP)), points[at].key - STEP};
        double count = (double)points[at].count;
        if (count < SPIKE_COUNT_MIN || points[at].key + STEP <= job->due.from_ns ||
            sw_range_length(usual) + STEP < USUAL_LENGTH_MIN)
            continue;
        double mean = 0;
        double peak = 0;
        for (size_t i = at; i-- > 0 && points[i].key >= usual.from_ns;) {
            if (points[i].key >= usual.until_ns)
                continue;
            mean += (double)points[i].count * STEP / (double)sw_range_length(usual);
            peak = fmax(peak, (double)points[i].count);
        }
        if (count >= fmax(SPIKE_MEAN_MULTIPLE * mean, SPIKE_PEAK_MULTIPLE * peak) &&
            count >= mean + SPIKE_DEVIATIONS * sqrt(mean + 1) && !is_spiking(job, group, points[at].key))
            SW_TRY(open_case(job, group, SW_KIND_CRASH_SPIKE, points[at].key, count, mean, error));
    }
    return SW_OK;
}

static sw_status judge_groups(review *job, sw_error *error)
{
    sw_watched *service = job->judge->service;
    for (size_t i = 0; i < job->groups.groups.count; i++)
        job->clock_ns = SW_MAX(job->clock_ns, job->groups.groups.items[i].latest.time_ns);
    for (size_t i = 0; i < job->groups.groups.count; i++) {
        const sw_crash_group *group = &job->groups.groups.items[i];
        int64_t returned_ns = group->decision.returned_ns;
        if (!group->count || !group->variant || sw_group_state_of(&group->decision) != SW_GROUP_OPEN)
            continue;
        if (returned_ns ? sw_range_holds(job->read, returned_ns) : sw_range_holds(job->due, group->first_ns))
            SW_TRY(open_case(job, group, returned_ns ? SW_KIND_CRASH_RETURNED : SW_KIND_NEW_CRASH,
                             returned_ns ? returned_ns : group->first_ns, 0, 0, error));
        SW_TRY(find_spikes(job, group, error));
    }
    for (size_t i = 0; i < service->n_cases; i++)
        follow(job, service->cases[i]);
    return SW_OK;
}

static sw_status review_range(sw_judge *judge, sw_range due, sw_range read, sw_error *error)
{
    review job = {.judge = judge, .due = due, .read = read};
    for (size_t i = 0; i < judge->service->n_populations; i++)
        job.clock_ns = SW_MAX(job.clock_ns, judge->service->populations[i]->last_ns);
    /* For a service that sends only crashes, and sends them as they happen, silence is data too. */
    if (judge->service->backfill_arrival_ns < judge->service->arrival_ns)
        job.clock_ns = SW_MAX(job.clock_ns, judge->now_ns);
    sw_population_scan scan;
    sw_status status = sw_population_scan_open(&scan, judge, NULL, read, error);
    sw_crash_groups_spec spec = {.triage = judge->triage, .walks = judge->walks, .step_ns = STEP};
    if (status == SW_OK)
        status = sw_crash_groups_query(scan.scan, &spec, &job.groups, error);
    /* A group that could not be read is not gone. */
    if (status == SW_OK && (job.groups.groups.count || !scan.coverage.unreadable.keys.count))
        status = judge_groups(&job, error);
    sw_crash_groups_free(&job.groups);
    sw_population_scan_close(&scan);
    return status == SW_ERR_LIMIT ? SW_OK : status;
}

/* In whole hours, so that the sums that triage keeps serve the next pass too. */
static sw_range around(sw_range range)
{
    return (sw_range){sw_time_floor(range.from_ns - USUAL_LENGTH, SW_HOUR),
                      sw_time_floor(range.until_ns + QUIET + 2 * SW_HOUR, SW_HOUR)};
}

sw_status sw_judge_crashes(sw_judge *judge, sw_error *error)
{
    sw_watched *service = judge->service;
    sw_range due;
    while (judge->triage && sw_due_first(SW_DUE(service, due_crashes), &due)) {
        due.until_ns = SW_MIN(due.until_ns, due.from_ns + STRIDE);
        SW_TRY(review_range(judge, due, around(due), error));
        sw_due_settle(SW_DUE(service, due_crashes), due.until_ns);
        judge->is_changed = true;
    }
    /* Someone may have resolved a group, with no upload to tell of it. */
    sw_range open = {INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < service->n_cases; i++) {
        const sw_case *item = service->cases[i];
        if (item->kind >= SW_KIND_NEW_CRASH && !item->over_ns)
            open = (sw_range){SW_MIN(open.from_ns, item->since_ns), SW_MAX(open.until_ns, item->seen_ns)};
    }
    return judge->triage && open.from_ns <= open.until_ns
               ? review_range(judge, (sw_range){INT64_MAX, INT64_MAX}, around(open), error)
               : SW_OK;
}
