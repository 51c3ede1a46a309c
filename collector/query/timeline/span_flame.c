/* A span's parent is the innermost one on its track, in its upload, that contains it. */
#include "query/timeline/span_flame.h"

#include "query/scan/intervals.h"
#include "query/timeline/timeline.h"

typedef struct {
    sw_range range;
    int64_t depth;
    int64_t self_ns;
    sw_slice name;
    sw_id track;
    /* While it is open. */
    sw_id stack;
    int64_t children_ns; /* in the query's range */
} call;

typedef struct {
    sw_profile *profile;
    sw_row_source source;
    SW_VEC(call) calls;
    SW_VEC(size_t) open; /* positions of calls, outermost first */
} builder;

static int compare_calls(const void *left, const void *right)
{
    const call *a = left;
    const call *b = right;
    if (a->track != b->track)
        return SW_ORDER(a->track, b->track);
    if (a->range.from_ns != b->range.from_ns)
        return SW_ORDER(a->range.from_ns, b->range.from_ns);
    if (a->range.until_ns != b->range.until_ns)
        return SW_ORDER(b->range.until_ns, a->range.until_ns);
    if (a->depth != b->depth)
        return SW_ORDER(a->depth, b->depth);
    /* Of two that last equally long, the caller has no time of its own. */
    return a->self_ns != b->self_ns ? SW_ORDER(a->self_ns, b->self_ns) : sw_slice_compare(a->name, b->name);
}

static bool gather_calls(builder *flame, const sw_visit *visit, const sw_rows *rows)
{
    sw_row_source *source = &flame->source;
    flame->calls.count = 0;
    for (size_t i = 0; i < rows->count; i++) {
        size_t row = sw_rows_at(rows, i);
        int64_t start_ns = sw_visit_time(visit, rows->table, row);
        sw_range range = {start_ns, start_ns + sw_or_zero(sw_table_number(rows->table, SW_DURATION, row))};
        if (!sw_range_length(sw_range_clip(range, visit->range)) || sw_row_source_is_asynchronous(source, row))
            continue;
        sw_id lane = sw_table_ref(rows->table, SW_SPAN_LANE, row);
        call found = {
            .range = range,
            .depth = sw_table_number(rows->table, SW_SPAN_DEPTH, row),
            .self_ns = sw_or_zero(sw_table_number(rows->table, SW_SPAN_SELF_WALL, row)),
            .name = sw_symbols_string(source->symbols, sw_table_ref(rows->table, SW_NAME, row)),
            .track = lane ? lane : sw_table_ref(rows->table, SW_TRACK, row),
        };
        /* Spans without a time cannot be told to nest. */
        bool added = sw_table_number(rows->table, SW_TIME, row) == SW_ABSENT || SW_VEC_PUSH(&flame->calls, found);
        if (!added)
            return false;
    }
    SW_VEC_SORT(&flame->calls, compare_calls);
    return true;
}

static call *innermost(const builder *flame)
{
    return flame->open.count ? &flame->calls.items[flame->open.items[flame->open.count - 1]] : NULL;
}

/* Adds the time of the open calls that do not contain `next`, or of all of them if it is NULL. */
static bool close_calls(builder *flame, const call *next, sw_range range)
{
    for (const call *last; (last = innermost(flame)); flame->open.count--) {
        if (next && next->track == last->track && next->range.until_ns <= last->range.until_ns)
            break;
        int64_t inside_ns = sw_range_length(sw_range_clip(last->range, range));
        bool is_whole = inside_ns == sw_range_length(last->range);
        int64_t self_ns = is_whole ? last->self_ns : SW_MIN(last->self_ns, SW_MAX(inside_ns - last->children_ns, 0));
        if (!sw_profile_add(flame->profile, last->stack, self_ns))
            return false;
    }
    return true;
}

static bool nest_calls(builder *flame, sw_range range)
{
    sw_interner *interner = &flame->profile->interner;
    for (size_t i = 0; i < flame->calls.count; i++) {
        call *next = &flame->calls.items[i];
        if (!close_calls(flame, next, range))
            return false;
        call *parent = innermost(flame);
        if (parent)
            parent->children_ns =
                sw_sum_clamp((sw_sum)parent->children_ns + sw_range_length(sw_range_clip(next->range, range)));
        sw_function function = {.name =
                                    sw_intern_string(interner, next->name.size ? next->name : sw_text("(unnamed)"))};
        sw_id frame =
            sw_intern_code_frame(interner, (sw_code_frame){.function = sw_intern_function(interner, function)});
        if (!frame || !SW_VEC_PUSH(&flame->open, i))
            return false;
        next->stack = sw_intern_stack(interner, parent ? parent->stack : 0, frame);
    }
    return close_calls(flame, NULL, range);
}

static sw_status add_upload(void *context, sw_visit *visit, sw_error *error)
{
    builder *flame = context;
    sw_timeline_cover(visit, SW_TABLE_SPANS);
    sw_rows rows;
    SW_TRY(sw_row_source_visit(&flame->source, &sw_span_aggregator, visit, SW_BIT(SW_TRACK), &rows, error));
    return gather_calls(flame, visit, &rows) && nest_calls(flame, visit->range) ? SW_OK : SW_FAIL_MEMORY(error);
}

sw_status sw_span_profile(sw_scan *scan, sw_profile *profile, sw_error *error)
{
    if (!sw_profile_init(profile, SW_DETAIL_FUNCTIONS))
        return SW_FAIL_MEMORY(error);
    builder flame = {.profile = profile};
    sw_status status =
        sw_scan_run(scan, &(sw_pass){.context = &flame, .whole_uploads = true, .upload = add_upload}, error);
    sw_row_source_free(&flame.source);
    SW_VEC_FREE(&flame.calls);
    SW_VEC_FREE(&flame.open);
    return status;
}
