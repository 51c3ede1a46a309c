#include "query/timeline/contention_flame.h"

#include "query/timeline/contention_stats.h"
#include "query/timeline/timeline.h"

/* A code frame between the holders and the waiter, so that a picture shows where one ends. */
#define WAITER_MARK "(blocked)"

typedef struct {
    sw_profile *profile;
    bool main_thread_only;
    sw_row_source source;
    /* For the segment: what a stack of the profile becomes when it calls one of the segment's stacks, or a name. */
    uint64_t segment_serial;
    SW_KEYED_TABLE(sw_id) with_stack;
    SW_KEYED_TABLE(sw_id) with_name;
    SW_VEC(sw_id) path;
} builder;

static sw_id named_code_frame(builder *flame, uint32_t name)
{
    sw_interner *interner = &flame->profile->interner;
    sw_function function = {.name = sw_intern_string(interner, sw_row_source_text(&flame->source, name))};
    return sw_intern_code_frame(interner, (sw_code_frame){.function = sw_intern_function(interner, function)});
}

static sw_id fail(builder *flame)
{
    flame->profile->interner.failed = true;
    return 0;
}

static sw_id call_name(builder *flame, sw_id parent, uint32_t name)
{
    sw_id *known = SW_KEYED_TABLE_AT(&flame->with_name, sw_keyed_table_pair(parent, name));
    if (known && !*known) {
        sw_id code_frame = named_code_frame(flame, name);
        *known = code_frame ? sw_intern_stack(&flame->profile->interner, parent, code_frame) : 0;
    }
    return known ? *known : fail(flame);
}

static sw_id call_text(builder *flame, sw_id parent, const char *text)
{
    return call_name(flame, parent, sw_row_source_intern(&flame->source, sw_text(text)));
}

static sw_id call_stack(builder *flame, sw_id parent, sw_id stack)
{
    sw_id *known = SW_KEYED_TABLE_AT(&flame->with_stack, sw_keyed_table_pair(parent, stack));
    if (!known || *known)
        return known ? *known : fail(flame);
    const sw_stack *stacks = flame->source.symbols->stacks.items;
    for (flame->path.count = 0; stack; stack = stacks[stack].parent) {
        if (!SW_VEC_PUSH(&flame->path, stacks[stack].code_frame))
            return fail(flame);
    }
    while (flame->path.count)
        parent =
            call_name(flame, parent, sw_row_source_code_frame(&flame->source, flame->path.items[--flame->path.count]));
    *known = parent;
    return parent;
}

static sw_id call_party(builder *flame, sw_id parent, size_t row, size_t method_column, size_t stack_column)
{
    const sw_table *waits = flame->source.tables[SW_TABLE_WAITS];
    sw_id stack = sw_table_ref(waits, stack_column, row);
    if (stack)
        return call_stack(flame, parent, stack);
    uint32_t method = sw_row_source_string(&flame->source, sw_table_ref(waits, method_column, row));
    return method ? call_name(flame, parent, method) : call_text(flame, parent, SW_UNKNOWN_PARTY);
}

static sw_id stack_of_wait(builder *flame, size_t row)
{
    size_t rows[SW_CHAIN_MAX];
    bool shortened;
    size_t count = sw_wait_graph_chain(&flame->source.waits, row, rows, &shortened);
    sw_id stack = 0;
    for (size_t i = count; i > 0; i--) {
        stack = call_party(flame, stack, rows[i - 1], SW_WAIT_HOLDER_METHOD, SW_WAIT_HOLDER_STACK);
        if (shortened && i == count)
            stack = call_text(flame, stack, SW_MORE_HOLDERS);
    }
    return call_party(flame, call_text(flame, stack, WAITER_MARK), row, SW_WAIT_WAITER_METHOD, SW_WAIT_WAITER_STACK);
}

static sw_status add_upload(void *context, sw_visit *visit, sw_error *error)
{
    builder *flame = context;
    sw_timeline_cover(visit, SW_TABLE_WAITS);
    sw_rows rows;
    SW_TRY(sw_row_source_visit(&flame->source, &sw_contention_aggregator, visit, 0, &rows, error));
    if (flame->segment_serial != visit->segment_serial) {
        flame->segment_serial = visit->segment_serial;
        SW_KEYED_TABLE_FREE(&flame->with_stack);
    }
    for (size_t i = 0; i < rows.count; i++) {
        size_t row = sw_rows_at(&rows, i);
        if (flame->main_thread_only && !sw_wait_is_on_main_thread(&flame->source, row))
            continue;
        int64_t blocked_ns = sw_or_zero(sw_table_number(rows.table, SW_DURATION, row));
        if (!sw_profile_add(flame->profile, stack_of_wait(flame, row), blocked_ns) || flame->source.failed)
            return SW_FAIL_MEMORY(error);
    }
    return SW_OK;
}

sw_status sw_contention_profile(sw_scan *scan, bool main_thread_only, sw_profile *profile, sw_error *error)
{
    if (!sw_profile_init(profile, SW_DETAIL_FUNCTIONS))
        return SW_FAIL_MEMORY(error);
    builder flame = {.profile = profile, .main_thread_only = main_thread_only};
    sw_status status = sw_scan_run(scan, &(sw_pass){.context = &flame, .upload = add_upload}, error);
    sw_row_source_free(&flame.source);
    SW_KEYED_TABLE_FREE(&flame.with_stack);
    SW_KEYED_TABLE_FREE(&flame.with_name);
    SW_VEC_FREE(&flame.path);
    return status;
}
