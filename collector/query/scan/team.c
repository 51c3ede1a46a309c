#include "query/scan/team.h"

#include <assert.h>
#include <pthread.h>

#include "base/clock.h"
#include "query/scan/state.h"

/* A guest has to merge the segment's stacks for itself, which the last block does not repay. */
#define GUEST_BLOCKS_MIN 2

typedef struct {
    sw_scan *scan;
    sw_coverage coverage;
    sw_status status;
    sw_error error;
} member;

typedef struct sw_team {
    const sw_scan_plan *plan;
    sw_shared_work *work;
    void *context;
    sw_help help;

    /* Only the leader's. */
    bool has_help;
    int64_t began_ns;
    int64_t next_call_ns;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool failed;
    sw_plan_place next[SW_SHARED_PASSES_MAX];
    size_t segments_taken;
    size_t member_count;
    member members[SW_SEATS_MAX]; /* the leader first */
} sw_team;

static void lock(sw_team *team)
{
    if (team)
        pthread_mutex_lock(&team->lock);
}

static void unlock(sw_team *team)
{
    if (team)
        pthread_mutex_unlock(&team->lock);
}

static void announce_and_unlock(sw_team *team)
{
    if (team)
        pthread_cond_broadcast(&team->changed);
    unlock(team);
}

/* Moves on to the first segment from here that may touch the range. */
static bool seek(const sw_scan_plan *plan, sw_range range, sw_plan_place *place)
{
    for (; place->partition < plan->partitions.count; *place = (sw_plan_place){place->partition + 1, 0}) {
        if (sw_snapshot_seek(plan->partitions.items[place->partition], range.from_ns, range.until_ns, &place->segment))
            return true;
    }
    return false;
}

static bool is_leader(const sw_scan *scan)
{
    return !scan->seat.team || scan == scan->seat.team->members[0].scan;
}

/* Whether a cursor should take no more work that others can do. */
static bool should_rest(const sw_scan *scan)
{
    const sw_team *team = scan->seat.team;
    return team && (team->failed || (!is_leader(scan) && sw_workers_want_helper_back(team->plan->selection.workers)));
}

/* Calls for helpers once the pace so far says that much work is left. Until they come the leader is alone, so it needs
 * no lock. */
static void consider_help(const sw_scan *scan)
{
    const sw_seat *seat = &scan->seat;
    sw_team *team = seat->team;
    if (!team || !is_leader(scan) || team->has_help)
        return;
    int64_t now_ns = sw_clock_monotonic();
    if (now_ns < team->next_call_ns)
        return;
    const sw_selection *selection = &team->plan->selection;
    team->next_call_ns = now_ns + (now_ns - team->began_ns) / 2;

    double left = seat->role == SW_SEAT_HOST && seat->block_count
                      ? (double)(seat->block_count - seat->next_block) / (double)seat->block_count
                      : 0;
    double done = (double)team->segments_taken - left;
    sw_range range = scan->pass->range ? *scan->pass->range : selection->range;
    for (sw_plan_place place = team->next[seat->passes - 1]; seek(team->plan, range, &place); place.segment++)
        left++;
    /* With nothing done there is no pace to go by. */
    if (selection->alone_ns &&
        (done == 0 || (double)(now_ns - team->began_ns) * left < (double)selection->alone_ns * done))
        return;
    team->has_help = sw_workers_lend(selection->workers, &team->help, SW_SEATS_MAX - 1);
}

void sw_seat_begin_pass(sw_scan *scan)
{
    sw_seat *seat = &scan->seat;
    lock(seat->team);
    seat->next = (sw_plan_place){0};
    seat->passes++;
    assert(!seat->team || seat->passes <= SW_SHARED_PASSES_MAX);
    unlock(seat->team);
}

static size_t blocks_left(const sw_seat *seat)
{
    return seat->role == SW_SEAT_HOST ? seat->block_count - seat->next_block : 0;
}

/* Waits for hosts that are still opening, since they may have blocks to offer. */
static bool join_a_host(sw_scan *scan)
{
    sw_seat *seat = &scan->seat;
    sw_team *team = seat->team;
    while (!should_rest(scan)) {
        sw_scan *best = scan;
        bool any_opening = false;
        for (size_t i = 0; i < team->member_count; i++) {
            sw_scan *other = team->members[i].scan;
            if (other->seat.passes != seat->passes)
                continue;
            any_opening |= other->seat.role == SW_SEAT_OPENING;
            best = blocks_left(&other->seat) > blocks_left(&best->seat) ? other : best;
        }
        if (blocks_left(&best->seat) >= GUEST_BLOCKS_MIN) {
            best->seat.guests++;
            seat->role = SW_SEAT_GUEST;
            seat->host = best;
            seat->place = best->seat.place;
            return true;
        }
        if (!any_opening)
            break;
        pthread_cond_wait(&team->changed, &team->lock);
    }
    return false;
}

bool sw_seat_take_segment(sw_scan *scan, sw_range range)
{
    sw_seat *seat = &scan->seat;
    sw_team *team = seat->team;
    consider_help(scan);
    lock(team);
    sw_plan_place *next = team ? &team->next[seat->passes - 1] : &seat->next;
    bool taken = !should_rest(scan) && seek(scan->plan, range, next);
    if (taken) {
        seat->role = SW_SEAT_OPENING;
        seat->place = *next;
        next->segment++;
    }
    if (team) {
        team->segments_taken += taken;
        taken = taken || join_a_host(scan);
    }
    unlock(team);
    return taken;
}

void sw_seat_offer_blocks(sw_scan *scan, size_t block_count)
{
    sw_seat *seat = &scan->seat;
    lock(seat->team);
    seat->role = SW_SEAT_HOST;
    seat->next_block = 0;
    seat->block_count = block_count;
    announce_and_unlock(seat->team);
}

bool sw_seat_take_block(sw_scan *scan, size_t *block)
{
    sw_team *team = scan->seat.team;
    consider_help(scan);
    lock(team);
    sw_seat *host = scan->seat.host ? &scan->seat.host->seat : &scan->seat;
    /* A host finishes its segment, since nobody else is bound to. */
    bool taken = blocks_left(host) && !(team && team->failed) && !(scan->seat.host && should_rest(scan));
    if (taken)
        *block = host->next_block++;
    unlock(team);
    return taken;
}

void sw_seat_leave_segment(sw_scan *scan)
{
    sw_seat *seat = &scan->seat;
    lock(seat->team);
    seat->role = SW_SEAT_IDLE;
    if (seat->host)
        seat->host->seat.guests--;
    seat->host = NULL;
    while (seat->guests)
        pthread_cond_wait(&seat->team->changed, &seat->team->lock);
    announce_and_unlock(seat->team);
}

static void work_as(sw_team *team, member *self)
{
    self->status = team->work(team->context, (size_t)(self - team->members), self->scan, &self->error);
    lock(team);
    team->failed |= self->status != SW_OK;
    announce_and_unlock(team);
}

/* A helper that has no memory for a cursor leaves the work to the others. */
static void help(void *context)
{
    sw_team *team = context;
    lock(team);
    member *self = &team->members[team->member_count];
    bool is_seated = sw_scan_open_cursor(team->plan, &self->coverage, &self->scan, &self->error) == SW_OK;
    if (is_seated) {
        self->scan->seat.team = team;
        team->member_count++;
    }
    unlock(team);
    if (is_seated)
        work_as(team, self);
}

static int by_text(const void *a, const void *b)
{
    return sw_slice_compare(*(const sw_slice *)a, *(const sw_slice *)b);
}

/* The names go in order, so that it does not show who found them. */
static bool merge_unreadable(const sw_team *team, sw_key_set *into)
{
    SW_VEC(sw_slice) names = {0};
    bool fits = true;
    for (size_t i = 0; i < team->member_count; i++) {
        const sw_key_set *own = &team->members[i].coverage.unreadable;
        for (size_t j = 0; fits && j < own->keys.count; j++)
            fits = SW_VEC_PUSH(&names, own->keys.items[j]);
    }
    SW_VEC_SORT(&names, by_text);
    for (size_t i = 0; fits && i < names.count; i++)
        fits = sw_key_set_add(into, names.items[i]) != SW_NO_KEY;
    SW_VEC_FREE(&names);
    return fits;
}

static sw_status merge_members(const sw_team *team, sw_scan *leader, sw_error *error)
{
    for (size_t i = 0; i < team->member_count; i++) {
        const member *own = &team->members[i];
        if (own->status != SW_OK) {
            *error = own->error;
            return own->status;
        }
    }
    if (!merge_unreadable(team, &leader->coverage->unreadable))
        return SW_FAIL_MEMORY(error);
    for (size_t i = 0; i < team->member_count; i++) {
        sw_coverage_add_losses(leader->coverage, &team->members[i].coverage);
        leader->rollups_used += i ? team->members[i].scan->rollups_used : 0;
    }
    return SW_OK;
}

sw_status sw_scan_share(sw_scan *scan, sw_shared_work *work, void *context, sw_error *error)
{
    const sw_selection *selection = &scan->plan->selection;
    int64_t now_ns = sw_clock_monotonic();
    sw_team team = {.plan = scan->plan,
                    .work = work,
                    .context = context,
                    .help = {.run = help, .context = &team},
                    .began_ns = now_ns,
                    .next_call_ns = selection->workers ? now_ns + selection->alone_ns / 8 : INT64_MAX,
                    .lock = PTHREAD_MUTEX_INITIALIZER,
                    .changed = PTHREAD_COND_INITIALIZER,
                    .member_count = 1,
                    .members = {{.scan = scan}}};
    sw_coverage *coverage = scan->coverage;
    scan->coverage = &team.members[0].coverage;
    scan->seat = (sw_seat){.team = &team};
    work_as(&team, &team.members[0]);
    if (team.has_help)
        sw_workers_recall(selection->workers, &team.help);
    scan->seat = (sw_seat){0};
    scan->coverage = coverage;

    sw_status status = merge_members(&team, scan, error);
    for (size_t i = 0; i < team.member_count; i++) {
        sw_coverage_free(&team.members[i].coverage);
        sw_scan_close(i ? team.members[i].scan : NULL);
    }
    pthread_cond_destroy(&team.changed);
    pthread_mutex_destroy(&team.lock);
    return status;
}
