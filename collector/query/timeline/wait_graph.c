#include "query/timeline/wait_graph.h"

#define ON_PATH UINT32_MAX

static int64_t cell(const sw_table *waits, size_t column, sw_id wait)
{
    return sw_or_zero(sw_table_number(waits, column, wait - 1));
}

/* Settles ties by what the waits are, and only then by where they stand in the table. */
static bool began_later(const sw_table *waits, sw_id a, sw_id b)
{
    static const size_t columns[] = {SW_TIME, SW_DURATION, SW_WAIT_ID};
    for (size_t i = 0; i < SW_COUNT(columns); i++) {
        if (cell(waits, columns[i], a) != cell(waits, columns[i], b))
            return cell(waits, columns[i], a) > cell(waits, columns[i], b);
    }
    return a > b;
}

/* Negative if they lie apart. */
static int64_t overlap_ns(const sw_table *waits, sw_id a, sw_id b)
{
    int64_t a_start = cell(waits, SW_TIME, a);
    int64_t b_start = cell(waits, SW_TIME, b);
    return SW_MIN(a_start + cell(waits, SW_DURATION, a), b_start + cell(waits, SW_DURATION, b)) -
           SW_MAX(a_start, b_start);
}

static void keep_longest_edges(sw_wait_links *links, const sw_table *waits, const sw_table *edges)
{
    for (size_t row = 0; row < edges->rows; row++) {
        sw_id wait = sw_table_ref(edges, SW_WAIT_EDGE_WAIT, row);
        sw_id other = sw_table_ref(edges, SW_WAIT_EDGE_HELD_UP_BY, row);
        if (!wait || !other || wait == other)
            continue;
        sw_id *kept = &links[wait - 1].held_up_by;
        int order = *kept ? SW_ORDER(overlap_ns(waits, wait, other), overlap_ns(waits, wait, *kept)) : 1;
        if (order > 0 || (order == 0 && began_later(waits, *kept, other)))
            *kept = other;
    }
}

/* Opens the cycle that `entry` lies on, gives all its waits their root, and returns that. */
static sw_id open_cycle(sw_wait_links *links, const sw_table *waits, sw_id entry)
{
    sw_id last = entry;
    for (sw_id wait = links[entry - 1].held_up_by; wait != entry; wait = links[wait - 1].held_up_by) {
        if (began_later(waits, wait, last))
            last = wait;
    }
    for (sw_id wait = last; links[wait - 1].root == ON_PATH; wait = links[wait - 1].held_up_by)
        links[wait - 1].root = last;
    links[last - 1].held_up_by = 0;
    return last;
}

static void find_root(sw_wait_links *links, const sw_table *waits, sw_id start)
{
    sw_id end = start;
    for (; !links[end - 1].root && links[end - 1].held_up_by; end = links[end - 1].held_up_by)
        links[end - 1].root = ON_PATH;
    if (!links[end - 1].root)
        links[end - 1].root = end;
    sw_id root = links[end - 1].root == ON_PATH ? open_cycle(links, waits, end) : links[end - 1].root;
    for (sw_id wait = start; links[wait - 1].root == ON_PATH; wait = links[wait - 1].held_up_by)
        links[wait - 1].root = root;
}

bool sw_wait_graph_build(sw_wait_graph *graph, const sw_table *waits, const sw_table *edges, const sw_table *states)
{
    graph->waits.count = 0;
    graph->next_states.count = 0;
    if (!SW_VEC_EXTEND(&graph->waits, waits->rows) || !SW_VEC_EXTEND(&graph->next_states, states->rows))
        return false;
    sw_wait_links *links = graph->waits.items;
    keep_longest_edges(links, waits, edges);
    for (size_t row = 0; row < waits->rows; row++)
        find_root(links, waits, (sw_id)row + 1);
    for (size_t row = 0; row < states->rows; row++) {
        sw_id wait = sw_table_ref(states, SW_HOLDER_STATE_WAIT, row);
        if (wait) {
            graph->next_states.items[row] = links[wait - 1].first_state;
            links[wait - 1].first_state = (sw_id)row + 1;
        }
    }
    return true;
}

size_t sw_wait_graph_chain(const sw_wait_graph *graph, size_t row, size_t rows[SW_CHAIN_MAX], bool *shortened)
{
    const sw_wait_links *links = graph->waits.items;
    size_t root = links[row].root - 1;
    size_t count = 0;
    for (; row != root && count < SW_CHAIN_MAX - 1; row = links[row].held_up_by - 1)
        rows[count++] = row;
    *shortened = row != root;
    rows[count++] = root;
    return count;
}

void sw_wait_graph_free(sw_wait_graph *graph)
{
    SW_VEC_FREE(&graph->waits);
    SW_VEC_FREE(&graph->next_states);
}
