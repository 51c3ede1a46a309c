#include "formats/kui/nesting.h"

#include "base/id_map.h"

static bool same_track(const sw_table *spans, size_t a, size_t b)
{
    return sw_table_ref(spans, SW_TRACK, a) == sw_table_ref(spans, SW_TRACK, b);
}

/* From spans' ids to their rows, which count from 1. kui counts its ids up, so they nearly always fit an array. */
typedef struct {
    uint64_t least_id;
    sw_id *dense; /* for `dense_count` ids from the least on */
    size_t dense_count;
    sw_id_map others;
} rows_by_id;

static inline void look_up_parent(const sw_table *spans, const rows_by_id *rows, size_t row, sw_id *parents)
{
    int64_t parent_id = sw_table_number(spans, SW_SPAN_PARENT_ID, row);
    if (parent_id == SW_ABSENT)
        return;
    uint64_t at = (uint64_t)parent_id - rows->least_id;
    sw_id parent = 0;
    if (at < rows->dense_count)
        parent = rows->dense[at];
    else if (rows->others.items)
        parent = sw_id_map_get(&rows->others, (uint64_t)parent_id);
    if (parent && parent != row + 1 && same_track(spans, row, parent - 1))
        parents[row] = parent;
}

/* Parents count from 1. One closes after its children, so where an id was used again the next such span is meant. */
static bool find_parents(const sw_table *spans, sw_id *parents)
{
    const int64_t *ids = spans->columns[SW_SPAN_ID];
    rows_by_id rows = {.least_id = UINT64_MAX, .dense_count = 2 * spans->rows};
    for (size_t row = 0; row < spans->rows; row++)
        rows.least_id = SW_MIN(rows.least_id, (uint64_t)ids[row]);
    rows.dense = sw_alloc(rows.dense_count, sizeof *rows.dense);
    bool fits = rows.dense != NULL;
    for (size_t row = spans->rows; fits && row-- > 0;) {
        look_up_parent(spans, &rows, row, parents);
        uint64_t at = (uint64_t)ids[row] - rows.least_id;
        if (at < rows.dense_count)
            rows.dense[at] = (sw_id)row + 1;
        else
            fits = sw_id_map_set(&rows.others, (uint64_t)ids[row], (sw_id)row + 1);
    }
    for (size_t row = 0; fits && row < spans->rows; row++) {
        if (!parents[row])
            look_up_parent(spans, &rows, row, parents);
    }
    sw_free(rows.dense);
    sw_id_map_free(&rows.others);
    return fits;
}

/* Climbs from each span to one whose depth is known, then numbers the spans passed. A cycle is cut where it closes. */
static void set_depths(sw_recording *recording, sw_id *parents, int64_t *depths)
{
    const int64_t climbing = -1;
    for (size_t row = 0; row < recording->tables[SW_TABLE_SPANS].rows; row++) {
        int64_t steps = 0;
        sw_id at = (sw_id)row + 1;
        for (; at && depths[at - 1] == SW_ABSENT; at = parents[at - 1], steps++) {
            depths[at - 1] = climbing;
            if (parents[at - 1] && depths[parents[at - 1] - 1] == climbing) {
                SW_RECORDING_REPAIRED(recording, "spans that are their own ancestors were taken as roots");
                parents[at - 1] = 0;
            }
        }
        int64_t depth = at ? depths[at - 1] + steps : steps - 1;
        for (at = (sw_id)row + 1; steps > 0; at = parents[at - 1], steps--)
            depths[at - 1] = depth--;
    }
}

static void subtract_children(const sw_table *spans, const sw_id *parents, int64_t *self_wall, int64_t *self_cpu)
{
    const int64_t *starts = spans->columns[SW_TIME];
    const int64_t *durations = spans->columns[SW_DURATION];
    for (size_t row = 0; row < spans->rows; row++) {
        self_wall[row] = durations[row];
        self_cpu[row] = sw_table_number(spans, SW_SPAN_CPU, row);
    }
    for (size_t child = 0; child < spans->rows; child++) {
        if (!parents[child])
            continue;
        size_t parent = parents[child] - 1;
        int64_t end = SW_MIN(starts[child] + durations[child], starts[parent] + durations[parent]);
        int64_t inside = SW_MAX(end - SW_MAX(starts[child], starts[parent]), 0);
        self_wall[parent] = SW_MAX(self_wall[parent] - inside, 0);

        /* A child that outlasts its parent cannot have used more CPU inside it than the time that it spent there. */
        int64_t cpu = sw_or_zero(sw_table_number(spans, SW_SPAN_CPU, child));
        if (inside < durations[child])
            cpu = SW_MIN(cpu, inside);
        if (self_cpu[parent] != SW_ABSENT)
            self_cpu[parent] = SW_MAX(self_cpu[parent] - cpu, 0);
    }
}

void sw_kui_nest_spans(sw_recording *recording)
{
    sw_table *spans = &recording->tables[SW_TABLE_SPANS];
    if (spans->rows == 0)
        return;
    sw_id *parents = sw_alloc(spans->rows, sizeof *parents);
    int64_t *depths = sw_table_column(spans, SW_TABLE_SPANS, SW_SPAN_DEPTH);
    int64_t *self_wall = sw_table_column(spans, SW_TABLE_SPANS, SW_SPAN_SELF_WALL);
    int64_t *self_cpu = sw_table_column(spans, SW_TABLE_SPANS, SW_SPAN_SELF_CPU);
    if (parents && depths && self_wall && self_cpu && find_parents(spans, parents)) {
        set_depths(recording, parents, depths);
        subtract_children(spans, parents, self_wall, self_cpu);
    } else {
        sw_recording_fail(recording);
    }
    sw_free(parents);
}
