#include "formats/perfetto/scheduler.h"

/* As Perfetto spells them. */
static const char *const state_names[SW_THREAD_STATES] = {"Running", "R", "R+", "S", "D", "Other"};

typedef struct {
    int64_t start_ns;
    uint32_t tid;
    sw_thread_state state;
    sw_id function;
} period;

typedef struct {
    int64_t start_ns;
    int64_t end_ns;
    uint32_t tid;
    sw_id wait;
} hold;

typedef SW_VEC(period) periods;
typedef SW_VEC(hold) holds;

sw_thread_state sw_thread_state_of(uint64_t bits)
{
    if (bits & 3)
        return bits & 2 ? SW_THREAD_UNINTERRUPTIBLE : SW_THREAD_SLEEPING;
    /* Which high bit means "preempted" depends on the kernel's version. */
    return bits & 0xFF ? SW_THREAD_OTHER : bits ? SW_THREAD_PREEMPTED : SW_THREAD_RUNNABLE;
}

static int compare_changes(const void *left, const void *right)
{
    const sw_thread_change *a = left;
    const sw_thread_change *b = right;
    if (a->tid != b->tid)
        return SW_ORDER(a->tid, b->tid);
    return a->time_ns != b->time_ns ? SW_ORDER(a->time_ns, b->time_ns) : SW_ORDER(b->state, a->state);
}

static int compare_holds(const void *left, const void *right)
{
    const hold *a = left;
    const hold *b = right;
    if (a->tid != b->tid)
        return SW_ORDER(a->tid, b->tid);
    return a->start_ns != b->start_ns ? SW_ORDER(a->start_ns, b->start_ns) : SW_ORDER(a->wait, b->wait);
}

/* Sorts both lists, and keeps only the changes of holders. */
static void find_holds(sw_perfetto *in, sw_thread_changes *changes, holds *found)
{
    const sw_table *waits = &in->trace.recording->tables[SW_TABLE_WAITS];
    sw_keyed_table_index holders = {0};
    for (size_t row = 0; row < waits->rows; row++) {
        hold next = {.start_ns = sw_table_number(waits, SW_TIME, row),
                     .tid = sw_tasks_id(&in->tasks, sw_table_ref(waits, SW_WAIT_HOLDER_TRACK, row), SW_TRACK_THREAD_ID),
                     .wait = (sw_id)row + 1};
        next.end_ns = next.start_ns + sw_table_number(waits, SW_DURATION, row);
        if (next.tid)
            sw_perfetto_allocated(in, SW_VEC_PUSH(found, next) && sw_keyed_table_find(&holders, next.tid));
    }
    size_t kept = 0;
    for (size_t i = 0; i < changes->count; i++) {
        if (sw_keyed_table_probe(&holders, changes->items[i].tid))
            changes->items[kept++] = changes->items[i];
    }
    changes->count = kept;
    sw_keyed_table_index_free(&holders);
    SW_VEC_SORT(changes, compare_changes);
    SW_VEC_SORT(found, compare_holds);
}

static void find_periods(sw_perfetto *in, const sw_thread_changes *changes, periods *found)
{
    size_t blocked = SIZE_MAX; /* the last uninterruptible period */
    for (size_t i = 0; i < changes->count; i++) {
        sw_thread_change change = changes->items[i];
        const period *last = found->count ? &found->items[found->count - 1] : NULL;
        if (change.state >= SW_THREAD_BLOCKED_IN) {
            if (blocked < found->count && found->items[blocked].tid == change.tid)
                found->items[blocked].function = change.state - SW_THREAD_BLOCKED_IN;
            continue;
        }
        if (change.state == SW_THREAD_WOKEN && last && last->tid == change.tid && last->state <= SW_THREAD_PREEMPTED)
            continue;
        if (change.state == SW_THREAD_UNINTERRUPTIBLE)
            blocked = found->count;
        period next = {.start_ns = change.time_ns,
                       .tid = change.tid,
                       .state = change.state == SW_THREAD_WOKEN ? SW_THREAD_RUNNABLE : (sw_thread_state)change.state};
        sw_perfetto_allocated(in, SW_VEC_PUSH(found, next));
    }
}

/* `rows` finds the row that a wait already has for this name. */
static void charge(sw_perfetto *in, sw_id_map *rows, sw_id wait, int kind, sw_id name, int64_t duration_ns)
{
    sw_trace *trace = &in->trace;
    uint64_t key = sw_keyed_table_pair(wait * 2 + (uint32_t)kind, name);
    sw_id row = sw_id_map_get(rows, key);
    if (!row) {
        sw_row state = sw_row_blank(SW_TABLE_HOLDER_STATES);
        state.cells[SW_NAME] = name;
        state.cells[SW_HOLDER_STATE_WAIT] = wait;
        state.cells[SW_HOLDER_STATE_KIND] = kind;
        row = sw_recording_add(trace->recording, &state);
        sw_perfetto_allocated(in, sw_id_map_set(rows, key, row));
    }
    sw_trace_set(trace, SW_TABLE_HOLDER_STATES, row, SW_DURATION,
                 sw_or_zero(sw_trace_get(trace, SW_TABLE_HOLDER_STATES, row, SW_DURATION)) + duration_ns);
    sw_trace_set(trace, SW_TABLE_HOLDER_STATES, row, SW_HOLDER_STATE_COUNT,
                 sw_or_zero(sw_trace_get(trace, SW_TABLE_HOLDER_STATES, row, SW_HOLDER_STATE_COUNT)) + 1);
}

/* Both lists are by thread and time, so one walk covers them. */
static void charge_holds(sw_perfetto *in, const holds *held, const periods *all)
{
    sw_id_map rows = {0};
    size_t at = 0;
    int64_t charged_until_ns = SW_ABSENT;
    for (size_t i = 0; i < held->count; i++) {
        const hold *each = &held->items[i];
        if (i > 0 && each[-1].tid != each->tid)
            charged_until_ns = SW_ABSENT;
        int64_t from_ns = SW_MAX(each->start_ns, charged_until_ns);
        charged_until_ns = SW_MAX(each->end_ns, charged_until_ns);
        for (; at < all->count && all->items[at].tid <= each->tid; at++) {
            const period *now = &all->items[at];
            int64_t until_ns = at + 1 < all->count && now[1].tid == now->tid ? now[1].start_ns : INT64_MAX;
            if (now->tid < each->tid)
                continue;
            int64_t duration_ns = SW_MIN(until_ns, each->end_ns) - SW_MAX(now->start_ns, from_ns);
            if (duration_ns > 0)
                charge(in, &rows, each->wait, SW_HOLDER_STATE_IS_SCHEDULER_STATE,
                       sw_trace_word(&in->trace, state_names[now->state]), duration_ns);
            if (duration_ns > 0 && now->function)
                charge(in, &rows, each->wait, SW_HOLDER_STATE_IS_KERNEL_FUNCTION, now->function, duration_ns);
            if (until_ns > each->end_ns)
                break;
        }
    }
    sw_id_map_free(&rows);
}

void sw_scheduler_finish(sw_perfetto *in, sw_thread_changes *changes)
{
    holds held = {0};
    periods all = {0};
    if (!sw_trace_failed(&in->trace)) {
        find_holds(in, changes, &held);
        find_periods(in, changes, &all);
        charge_holds(in, &held, &all);
    }
    SW_VEC_FREE(&held);
    SW_VEC_FREE(&all);
    SW_VEC_FREE(changes);
}
