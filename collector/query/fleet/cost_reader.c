#include "query/fleet/cost_reader.h"

#include "base/cursor.h"
#include "query/profile/call_tree.h"

int sw_cpu_time_find(const sw_layout *layout)
{
    int type = sw_layout_find(layout, sw_text("cpu"));
    return type >= 0 && layout->types[type].kind == SW_KIND_AMOUNT &&
                   sw_slice_is(layout->types[type].unit, "nanoseconds")
               ? type
               : -1;
}

static void put_function(sw_function_words words, sw_buffer *key)
{
    sw_buffer_put_sized(key, words.name);
    sw_buffer_put_sized(key, words.file);
    sw_buffer_put_varint(key, words.line);
    sw_buffer_put_varint(key, words.column);
}

sw_function_words sw_function_words_of(sw_slice key)
{
    sw_cursor at = sw_cursor_over(key);
    sw_function_words words = {.name = sw_cursor_sized(&at)};
    words.file = sw_cursor_sized(&at);
    words.line = (uint32_t)sw_cursor_varint(&at);
    words.column = (uint32_t)sw_cursor_varint(&at);
    return words;
}

/* Identifying code frames. Running out of memory shows in `reader->key.failed`. */

/* The position of the reader's key, which is cleared. */
static uint32_t take_key(sw_cost_reader *reader, sw_cost_table *table)
{
    size_t position = reader->key.failed ? SW_NO_KEY : sw_key_set_add(&table->keys, sw_buffer_slice(&reader->key));
    reader->key.failed |= position == SW_NO_KEY || !SW_VEC_EXTEND(&table->entries, position + 1);
    reader->key.size = 0;
    return reader->key.failed ? 0 : (uint32_t)position;
}

static bool is_wanted(sw_cost_reader *reader, sw_known_code code)
{
    const sw_code_filter *filter = reader->filter;
    if (filter->function.size)
        return sw_slice_equal(code.name, reader->wanted.name) &&
               (sw_slice_equal(code.file, reader->wanted.file) || (!filter->is_exact && !reader->wanted.file.size));
    return sw_list_search_finds(&reader->search, sw_cell_text(code.name)) ||
           sw_list_search_finds(&reader->search, sw_cell_text(code.file));
}

static sw_cost_place place_code(sw_cost_reader *reader, sw_known_code code, sw_function_words shown)
{
    const sw_code_filter *filter = reader->filter;
    sw_service_costs *costs = &reader->costs;
    reader->key.size = 0;
    sw_library_write_id(code.library, &reader->key);
    if ((filter->library.size && !sw_slice_equal(sw_buffer_slice(&reader->key), filter->library)) ||
        !is_wanted(reader, code))
        return (sw_cost_place){0};
    if (filter->function.size) {
        reader->key.size = 0;
        sw_buffer_put(&reader->key, filter->function);
    }
    sw_cost_place place = {.library = take_key(reader, &costs->libraries)};
    put_function(filter->function.size ? shown : (sw_function_words){.name = code.name, .file = code.file},
                 &reader->key);
    place.function = take_key(reader, &costs->functions);
    uint32_t *library = &costs->functions.entries.items[place.function].library;
    *library = sw_libraries_join(*library, code.library.kind == SW_LIBRARY_UNKNOWN ? 0 : place.library);
    return place;
}

static sw_cost_place place_frame(sw_cost_reader *reader, sw_id id)
{
    if (reader->by_frame.items[id])
        return reader->by_wording.items[reader->by_frame.items[id] - 1];
    const sw_symbols *symbols = reader->symbols;
    const sw_code_frame *frame = &symbols->code_frames.items[id];
    const sw_function *function = &symbols->functions.items[frame->function];
    sw_function_words shown = {.name = sw_code_frame_name(symbols, id, &reader->shown)};
    sw_code_words words = {.name = function->name || (frame->flags & SW_CODE_FRAME_CUT) ? shown.name : (sw_slice){0},
                           .file = sw_symbols_string(symbols, function->file),
                           .module = sw_symbols_string(symbols, symbols->modules.items[frame->module].name),
                           .is_local = function->flags & SW_FUNCTION_LOCAL_NAME};
    if (words.is_local)
        shown = (sw_function_words){shown.name, words.file, function->start_line, function->start_column};

    sw_buffer *key = &reader->key;
    key->size = 0;
    put_function((sw_function_words){words.name, words.file, shown.line, shown.column}, key);
    sw_buffer_put_byte(key, words.is_local);
    sw_buffer_put(key, words.module);
    size_t wording = key->failed ? SW_NO_KEY : sw_key_set_add(&reader->wordings, sw_buffer_slice(key));
    if (wording == reader->by_wording.count) {
        sw_name_pool pool = {0};
        sw_cost_place place = place_code(reader, sw_code_identify(words, &pool), shown);
        key->failed |= pool.failed || reader->shown.failed || !SW_VEC_PUSH(&reader->by_wording, place);
        sw_arena_free(&pool.arena);
    }
    key->failed |= wording == SW_NO_KEY;
    if (key->failed)
        return (sw_cost_place){0};
    reader->by_frame.items[id] = (uint32_t)wording + 1;
    return reader->by_wording.items[wording];
}

/* Adding up. */

static void enter(sw_cost_entry *entry, sw_sum self, sw_sum total)
{
    entry->cost.self += self;
    entry->cost.total += entry->open_calls++ ? 0 : total;
}

static void cover(sw_cost_reader *reader, sw_stack stack, sw_sum self, sw_sum total)
{
    const sw_symbols *symbols = reader->symbols;
    const sw_code_frame *frame = &symbols->code_frames.items[stack.code_frame];
    sw_id name = symbols->functions.items[frame->function].name;
    if (frame->flags & SW_CODE_FRAME_CUT)
        reader->coverage->truncated_value += stack.parent ? 0 : total;
    else if (!name)
        reader->coverage->unsymbolized_value += self;
    else if (!stack.parent && sw_slice_is(sw_symbols_string(symbols, name), SW_NOT_SAMPLED))
        reader->coverage->unsampled_value += total;
}

static void add_tree(sw_cost_reader *reader, const sw_call_node *nodes)
{
    const sw_stack *stacks = reader->symbols->stacks.items;
    sw_service_costs *costs = &reader->costs;
    costs->total += nodes[0].total;
    for (sw_id node = nodes[0].first_child; node && !reader->key.failed;) {
        sw_cost_place place = place_frame(reader, stacks[node].code_frame);
        enter(&costs->functions.entries.items[place.function], reader->sums.items[node], nodes[node].total);
        enter(&costs->libraries.entries.items[place.library], reader->sums.items[node], nodes[node].total);
        cover(reader, stacks[node], reader->sums.items[node], nodes[node].total);
        sw_id next = sw_call_tree_next(nodes, stacks, node);
        for (; node != stacks[next].parent; node = stacks[node].parent) {
            place = place_frame(reader, stacks[node].code_frame);
            costs->functions.entries.items[place.function].open_calls--;
            costs->libraries.entries.items[place.library].open_calls--;
        }
        node = next;
    }
}

static sw_status add_segment(void *context, sw_visit *visit, sw_error *error)
{
    (void)visit;
    sw_cost_reader *reader = context;
    const sw_symbols *symbols = reader->symbols;
    if (!symbols)
        return SW_OK;
    reader->by_frame.count = 0;
    sw_call_node *nodes = sw_call_tree_build(symbols->stacks.items, reader->sums.items, symbols->stacks.count);
    reader->key.failed |= !nodes || !SW_VEC_EXTEND(&reader->by_frame, symbols->code_frames.count);
    if (!reader->key.failed)
        add_tree(reader, nodes);
    sw_free(nodes);
    reader->symbols = NULL;
    return reader->key.failed ? SW_FAIL_MEMORY(error) : SW_OK;
}

static uint32_t columns_of(const sw_visit *visit)
{
    return SW_BIT(SW_SAMPLE_STACK) | SW_BIT(SW_SAMPLE_VALUES + sw_cpu_time_find(visit->layout));
}

static sw_status add_rows(sw_cost_reader *reader, sw_visit *visit, const sw_rows *rows, sw_error *error)
{
    const int64_t *values = rows->table->columns[SW_SAMPLE_VALUES + sw_cpu_time_find(visit->layout)];
    if (!rows->count || !values)
        return SW_OK;
    if (!reader->symbols) {
        const sw_symbols *symbols = NULL;
        SW_TRY(sw_visit_symbols(visit, SW_SYMBOLS_CODE, &symbols, error));
        reader->sums.count = 0;
        if (!SW_VEC_EXTEND(&reader->sums, symbols->stacks.count))
            return SW_FAIL_MEMORY(error);
        reader->symbols = symbols;
    }
    for (size_t i = 0; i < rows->count; i++) {
        size_t row = sw_rows_at(rows, i);
        reader->sums.items[sw_table_ref(rows->table, SW_SAMPLE_STACK, row)] += sw_or_zero(values[row]);
    }
    return SW_OK;
}

static void note_times(sw_cost_reader *reader, int64_t first_ns, int64_t last_ns, int64_t longest_ns)
{
    sw_service_costs *costs = &reader->costs;
    costs->times = (sw_range){SW_MIN(costs->times.from_ns, first_ns), SW_MAX(costs->times.until_ns, last_ns)};
    costs->longest_ns = SW_MAX(costs->longest_ns, longest_ns);
}

static sw_status add_upload(void *reader, sw_visit *visit, sw_error *error)
{
    sw_rows rows;
    SW_TRY(sw_visit_select(visit, SW_TABLE_SAMPLES, columns_of(visit), &rows, error));
    const sw_upload *upload = visit->upload;
    int64_t length_ns = upload->accrued_ns ? upload->accrued_ns : upload->duration_ns;
    if (visit->counts)
        note_times(reader, sw_upload_first_ns(upload), sw_upload_last_ns(upload),
                   upload->flags & SW_UPLOAD_TIMED_SAMPLES ? 0 : length_ns);
    return add_rows(reader, visit, &rows, error);
}

static sw_status add_rollup(void *reader, sw_visit *visit, size_t rollup, size_t position, sw_error *error)
{
    const sw_rollup_part *part = &visit->directory->rollups[rollup].parts[position];
    sw_rows rows = {.id = SW_TABLE_SAMPLES};
    SW_TRY(sw_visit_read_rollup(visit, rollup, position, SW_ROLLUP_LOW, columns_of(visit), &rows.table, error));
    rows.count = rows.table->rows;
    note_times(reader, part->first_ns, part->last_ns, part->longest_ns);
    return add_rows(reader, visit, &rows, error);
}

static bool has_cpu_time(void *context, const sw_layout *layout)
{
    (void)context;
    return sw_cpu_time_find(layout) >= 0;
}

static void forget_service(sw_cost_reader *reader)
{
    sw_key_set_free(&reader->costs.functions.keys);
    sw_key_set_free(&reader->costs.libraries.keys);
    sw_key_set_free(&reader->wordings);
    reader->costs.functions.entries.count = reader->costs.libraries.entries.count = reader->by_wording.count = 0;
    reader->costs.total = reader->costs.longest_ns = 0;
    reader->costs.times = (sw_range){INT64_MAX, INT64_MIN};
    reader->key.size = 0;
}

void sw_cost_reader_begin(sw_cost_reader *reader)
{
    const sw_code_filter *filter = reader->filter;
    sw_list_search_begin(&reader->search, filter->search);
    sw_code_words words = {.name = filter->function, .file = filter->file};
    /* A profile shows code that has no name by its module, in brackets. */
    if (words.name.size > 2 && words.name.data[0] == '[' && sw_slice_ends_with(words.name, "]"))
        words = (sw_code_words){.module = sw_slice_of(words.name.data + 1, words.name.size - 2)};
    reader->wanted = filter->is_exact ? (sw_known_code){.name = filter->function, .file = filter->file}
                                      : sw_code_identify(words, &reader->wanted_names);
    reader->key.failed = reader->wanted_names.failed;
}

sw_status sw_cost_reader_run(sw_cost_reader *reader, sw_scan *scan, sw_error *error)
{
    forget_service(reader);
    reader->coverage = sw_scan_coverage(scan);
    take_key(reader, &reader->costs.functions);
    take_key(reader, &reader->costs.libraries);
    sw_pass pass = {.context = reader,
                    .wants_layout = has_cpu_time,
                    .upload = add_upload,
                    .rollup = add_rollup,
                    .needs_stacks = true,
                    .end_segment = add_segment};
    return reader->key.failed ? SW_FAIL_MEMORY(error) : sw_scan_run(scan, &pass, error);
}

sw_status sw_cost_reader_end(sw_cost_reader *reader, sw_error *error)
{
    forget_service(reader);
    SW_VEC_FREE(&reader->costs.functions.entries);
    SW_VEC_FREE(&reader->costs.libraries.entries);
    SW_VEC_FREE(&reader->by_wording);
    SW_VEC_FREE(&reader->sums);
    SW_VEC_FREE(&reader->by_frame);
    sw_buffer_free(&reader->key);
    sw_buffer_free(&reader->shown);
    sw_arena_free(&reader->wanted_names.arena);
    return sw_list_search_end(&reader->search, error);
}
