#include "query/timeline/contention_stats.h"

#include <stddef.h>

static const size_t lists[] = {
    offsetof(sw_contention_stats, holders),          offsetof(sw_contention_stats, waiters),
    offsetof(sw_contention_stats, root_holders),     offsetof(sw_contention_stats, locks),
    offsetof(sw_contention_stats, chains),           offsetof(sw_contention_stats, holder_states),
    offsetof(sw_contention_stats, kernel_functions),
};

static sw_shares *list_at(const void *stats, size_t list)
{
    return (sw_shares *)((const char *)stats + lists[list]);
}

static uint32_t party_name(sw_row_source *source, size_t row, size_t method_column, size_t stack_column)
{
    const sw_table *waits = source->tables[SW_TABLE_WAITS];
    uint32_t name = sw_row_source_string(source, sw_table_ref(waits, method_column, row));
    sw_id stack = sw_table_ref(waits, stack_column, row);
    if (!name && stack)
        name = sw_row_source_code_frame(source, source->symbols->stacks.items[stack].code_frame);
    return name ? name : sw_row_source_intern(source, sw_text(SW_UNKNOWN_PARTY));
}

uint32_t sw_wait_holder(sw_row_source *source, size_t row)
{
    return party_name(source, row, SW_WAIT_HOLDER_METHOD, SW_WAIT_HOLDER_STACK);
}

uint32_t sw_wait_waiter(sw_row_source *source, size_t row)
{
    return party_name(source, row, SW_WAIT_WAITER_METHOD, SW_WAIT_WAITER_STACK);
}

uint32_t sw_wait_chain(sw_row_source *source, size_t row)
{
    uint32_t waiter = sw_wait_waiter(source, row);
    size_t rows[SW_CHAIN_MAX];
    uint32_t holders[SW_CHAIN_MAX];
    bool shortened;
    size_t count = sw_wait_graph_chain(&source->waits, row, rows, &shortened);
    for (size_t i = 0; i < count; i++)
        holders[i] = sw_wait_holder(source, rows[i]);

    sw_buffer *packed = &source->scratch;
    sw_buffer_clear(packed);
    sw_buffer_put_sized(packed, sw_row_source_text(source, waiter));
    for (size_t i = 0; i < count; i++) {
        if (shortened && i == count - 1)
            sw_buffer_put_sized(packed, sw_text(SW_MORE_HOLDERS));
        sw_buffer_put_sized(packed, sw_row_source_text(source, holders[i]));
    }
    source->failed |= packed->failed;
    return sw_row_source_intern(source, sw_buffer_slice(packed));
}

static bool add_share(sw_shares *shares, const sw_row_source *source, uint32_t name, int64_t all, int64_t notable)
{
    sw_share *share = sw_row_source_share(source, shares, name, 0);
    if (share) {
        sw_measure_add(&share->all, all);
        sw_measure_add(&share->notable, notable);
    }
    return share != NULL;
}

static bool add_holder_states(sw_contention_stats *stats, sw_row_source *source, sw_id first)
{
    const sw_table *states = source->tables[SW_TABLE_HOLDER_STATES];
    for (sw_id state = first; state; state = source->waits.next_states.items[state - 1]) {
        size_t row = state - 1;
        bool in_kernel = sw_table_ref(states, SW_HOLDER_STATE_KIND, row) == SW_HOLDER_STATE_IS_KERNEL_FUNCTION;
        if (!add_share(in_kernel ? &stats->kernel_functions : &stats->holder_states, source,
                       sw_row_source_string(source, sw_table_ref(states, SW_NAME, row)),
                       sw_table_number(states, SW_DURATION, row), sw_table_number(states, SW_HOLDER_STATE_COUNT, row)))
            return false;
    }
    return true;
}

static bool add_details(sw_contention_stats *stats, sw_row_source *source, size_t row, int64_t blocked_ns,
                        int64_t main_ns)
{
    const sw_wait_links *links = &source->waits.waits.items[row];
    uint32_t lock = sw_row_source_string(source, sw_table_ref(source->tables[SW_TABLE_WAITS], SW_NAME, row));
    return add_share(&stats->waiters, source, sw_wait_waiter(source, row), blocked_ns, main_ns) &&
           add_share(&stats->holders, source, sw_wait_holder(source, row), blocked_ns, main_ns) &&
           add_share(&stats->root_holders, source, sw_wait_holder(source, links->root - 1), blocked_ns, main_ns) &&
           (!lock || add_share(&stats->locks, source, lock, blocked_ns, main_ns)) &&
           (!links->held_up_by || add_share(&stats->chains, source, sw_wait_chain(source, row), blocked_ns, main_ns)) &&
           add_holder_states(stats, source, links->first_state);
}

static bool add(void *context, sw_row_source *source, const uint32_t *rows, size_t count)
{
    sw_contention_stats *stats = context;
    const sw_table *waits = source->tables[SW_TABLE_WAITS];
    for (size_t i = 0; i < count; i++) {
        size_t row = rows[i];
        int64_t duration_ns = sw_table_number(waits, SW_DURATION, row);
        int64_t main_ns = sw_wait_is_on_main_thread(source, row) ? sw_or_zero(duration_ns) : SW_ABSENT;
        int64_t earlier = sw_table_number(waits, SW_WAIT_EARLIER_WAITERS, row);
        stats->max_earlier_waiters = stats->count ? SW_MAX(stats->max_earlier_waiters, earlier) : earlier;
        stats->count++;
        stats->chained += source->waits.waits.items[row].held_up_by != 0;
        sw_measure_add(&stats->main_thread, main_ns);
        if (!sw_histogram_add_measured(&stats->blocked, duration_ns) ||
            !(source->totals_only || add_details(stats, source, row, sw_or_zero(duration_ns), main_ns)))
            return false;
    }
    return !source->failed;
}

static bool merge(void *target, const void *other)
{
    sw_contention_stats *into = target;
    const sw_contention_stats *from = other;
    if (from->count && (!into->count || from->max_earlier_waiters > into->max_earlier_waiters))
        into->max_earlier_waiters = from->max_earlier_waiters;
    into->count += from->count;
    into->chained += from->chained;
    sw_measure_merge(&into->main_thread, &from->main_thread);
    for (size_t i = 0; i < SW_COUNT(lists); i++) {
        if (!sw_shares_merge(list_at(into, i), list_at(from, i)))
            return false;
    }
    return sw_histogram_merge(&into->blocked, &from->blocked);
}

static bool finish(void *context)
{
    sw_contention_stats *stats = context;
    if (stats->count == 0)
        stats->max_earlier_waiters = SW_ABSENT;
    for (size_t i = 0; i < SW_COUNT(lists); i++)
        sw_shares_rank_by_sum(list_at(stats, i));
    return true;
}

static void release(void *context)
{
    sw_contention_stats *stats = context;
    sw_histogram_free(&stats->blocked);
    for (size_t i = 0; i < SW_COUNT(lists); i++)
        SW_KEYED_TABLE_FREE(list_at(stats, i));
}

static sw_sum weight(const void *stats)
{
    return ((const sw_contention_stats *)stats)->blocked.sum;
}

const sw_aggregator sw_contention_aggregator = {
    .table = SW_TABLE_WAITS,
    .columns = SW_BIT(SW_TIME) | SW_BIT(SW_DURATION) | SW_BIT(SW_TRACK) | SW_BIT(SW_NAME) | SW_BIT(SW_WAIT_ID) |
               SW_BIT(SW_WAIT_WAITER_METHOD) | SW_BIT(SW_WAIT_WAITER_STACK) | SW_BIT(SW_WAIT_HOLDER_METHOD) |
               SW_BIT(SW_WAIT_HOLDER_STACK) | SW_BIT(SW_WAIT_EARLIER_WAITERS),
    .other_tables = SW_BIT(SW_TABLE_TRACKS) | SW_BIT(SW_TABLE_WAIT_EDGES) | SW_BIT(SW_TABLE_HOLDER_STATES),
    .stats_size = sizeof(sw_contention_stats),
    .add = add,
    .merge = merge,
    .finish = finish,
    .release = release,
    .weight = weight,
};
