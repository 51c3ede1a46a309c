#include "symbols/index_builder.h"

#include "base/utf8.h"
#include "model/limits.h"
#include "symbols/unwind_rules.h"

#define NAMELESS_CALL "(inlined)"

static uint32_t number_of(sw_index_builder *builder, sw_key_set *set, sw_slice key)
{
    size_t position = key.size ? sw_key_set_add(set, key) : SW_NO_KEY;
    builder->failed |= key.size && position == SW_NO_KEY;
    return position == SW_NO_KEY ? 0 : (uint32_t)position + 1;
}

uint32_t sw_index_builder_string(sw_index_builder *builder, sw_slice text)
{
    if (text.size > SW_NAME_BYTES_MAX || !sw_utf8_is_clean(text)) {
        if (!sw_buffer_reserve(&builder->scratch, SW_NAME_BYTES_MAX)) {
            builder->failed = true;
            return 0;
        }
        text = sw_slice_of(builder->scratch.data, sw_utf8_repair(text, builder->scratch.data, SW_NAME_BYTES_MAX));
    }
    return number_of(builder, &builder->strings, text);
}

/* 0 if the range is to be left out. */
static uint32_t end_of(uint64_t address, uint64_t size)
{
    return size && address < UINT32_MAX ? (uint32_t)(address + SW_MIN(size, UINT32_MAX - address)) : 0;
}

void sw_index_builder_scope(sw_index_builder *builder, uint64_t address, uint64_t size, sw_scope_note note)
{
    if (!note.name && note.level >= SW_LEVEL_INLINED)
        note.name = sw_index_builder_string(builder, sw_text(NAMELESS_CALL));
    sw_noted_scope scope = {(uint32_t)address, end_of(address, size), (uint32_t)builder->scopes.count,
                            size == SW_UNSIZED, note};
    if (scope.end && note.name && note.level < SW_LEVELS)
        builder->failed |= !SW_VEC_PUSH(&builder->scopes, scope);
}

static void note_range(sw_index_builder *builder, sw_noted_ranges *ranges, uint64_t address, uint64_t size,
                       uint32_t first, uint32_t second)
{
    sw_noted_range range = {(uint32_t)address, end_of(address, size), (uint32_t)ranges->count, {first, second}};
    if (range.end)
        builder->failed |= !SW_VEC_PUSH(ranges, range);
}

void sw_index_builder_line(sw_index_builder *builder, uint64_t address, uint64_t size, uint32_t file, uint32_t line)
{
    note_range(builder, &builder->lines, address, size, file, line);
}

void sw_index_builder_rules(sw_index_builder *builder, uint64_t address, uint64_t size, const sw_buffer *program)
{
    builder->failed |= program->failed;
    if (program->size <= SW_UNWIND_PROGRAM_BYTES_MAX)
        note_range(builder, &builder->rules, address, size,
                   number_of(builder, &builder->programs, sw_buffer_slice(program)), 0);
}

/* Addresses must not fall. A row at the last one's address replaces it. */
static bool put_row(sw_index_rows *rows, uint32_t address, uint32_t value)
{
    if (rows->count && rows->items[rows->count - 1].address == address)
        rows->count--;
    uint32_t before = rows->count ? rows->items[rows->count - 1].value : 0;
    return value == before || SW_VEC_PUSH(rows, (sw_index_row){address, value});
}

static int compare_ranges(const void *left, const void *right)
{
    const sw_noted_range *a = left;
    const sw_noted_range *b = right;
    return a->start != b->start ? SW_ORDER(a->start, b->start) : SW_ORDER(b->arrival, a->arrival);
}

static bool flatten_ranges(const sw_noted_ranges *sorted, size_t which, sw_index_rows *rows)
{
    for (size_t i = 0; i < sorted->count; i++) {
        const sw_noted_range *range = &sorted->items[i];
        bool gap_follows = i + 1 == sorted->count || range[1].start > range->end;
        if (!put_row(rows, range->start, range->values[which]) || (gap_follows && !put_row(rows, range->end, 0)))
            return false;
    }
    return true;
}

static int compare_scopes(const void *left, const void *right)
{
    const sw_noted_scope *a = left;
    const sw_noted_scope *b = right;
    if (a->start != b->start)
        return SW_ORDER(a->start, b->start);
    if (a->note.level != b->note.level)
        return SW_ORDER(a->note.level, b->note.level);
    return a->unsized != b->unsized ? SW_ORDER(b->unsized, a->unsized) : SW_ORDER(b->arrival, a->arrival);
}

/* Goes through the addresses at which a scope starts or ends, with the scope that is open at each level. */
typedef struct {
    sw_index_builder *builder;
    sw_key_set made; /* numbered as the index's scopes are */
    size_t height;   /* no level from here up is open */
    struct {
        const sw_noted_scope *scope;
        uint32_t parent; /* `number` is what it became under this parent, or 0 */
        uint32_t number;
    } open[SW_LEVELS];
} scope_sweep;

static void open_scope(scope_sweep *sweep, const sw_noted_scope *scope)
{
    const sw_noted_scope *symbol = sweep->open[SW_LEVEL_SYMBOL].scope;
    if (symbol && symbol->unsized && scope->note.level == SW_LEVEL_FUNCTION)
        sweep->open[SW_LEVEL_SYMBOL].scope = NULL;
    /* A label inside a symbol of known size does not end that symbol. */
    if (symbol && !symbol->unsized && scope->unsized && symbol->end > scope->start)
        return;
    sweep->open[scope->note.level].scope = scope;
    sweep->open[scope->note.level].number = 0;
    sweep->height = SW_MAX(sweep->height, (size_t)scope->note.level + 1);
}

/* Returns where the next of the scopes that stay open ends. */
static uint32_t close_scopes(scope_sweep *sweep, uint32_t address)
{
    uint32_t next = UINT32_MAX;
    size_t height = 0;
    for (size_t level = 0; level < sweep->height; level++) {
        const sw_noted_scope *scope = sweep->open[level].scope;
        if (scope && scope->end > address) {
            next = SW_MIN(next, scope->end);
            height = level + 1;
        } else {
            sweep->open[level].scope = NULL;
        }
    }
    sweep->height = height;
    return next;
}

static uint32_t innermost_scope(scope_sweep *sweep)
{
    sw_index_names *names = &sweep->builder->index->names;
    uint32_t parent = 0;
    for (size_t level = sweep->open[SW_LEVEL_FUNCTION].scope ? SW_LEVEL_FUNCTION : 0; level < sweep->height; level++) {
        if (!sweep->open[level].scope || (level >= SW_LEVEL_INLINED && !parent))
            continue;
        if (!sweep->open[level].number || sweep->open[level].parent != parent) {
            const sw_scope_note *note = &sweep->open[level].scope->note;
            sw_index_scope scope = {parent, note->name, note->call_file, note->call_line};
            uint32_t number = number_of(sweep->builder, &sweep->made, sw_slice_of(&scope, sizeof scope));
            if (number > names->scopes.count && !SW_VEC_PUSH(&names->scopes, scope))
                sweep->builder->failed = true;
            sweep->open[level].parent = parent;
            sweep->open[level].number = number;
        }
        parent = sweep->open[level].number;
    }
    return parent;
}

static void flatten_scopes(sw_index_builder *builder)
{
    SW_VEC_SORT(&builder->scopes, compare_scopes);
    scope_sweep sweep = {.builder = builder};
    const sw_noted_scope *scopes = builder->scopes.items;
    size_t next = 0;
    for (uint32_t address = 0; address < UINT32_MAX && !builder->failed;) {
        for (; next < builder->scopes.count && scopes[next].start == address; next++)
            open_scope(&sweep, &scopes[next]);
        uint32_t end = close_scopes(&sweep, address);
        uint32_t scope = innermost_scope(&sweep);
        builder->failed |= !put_row(&builder->index->names.scope_rows, address, scope);
        address = next < builder->scopes.count ? SW_MIN(end, scopes[next].start) : end;
    }
    sw_key_set_free(&sweep.made);
}

static bool copy_strings(const sw_key_set *set, sw_index_strings *strings)
{
    for (size_t i = 0; i < set->keys.count; i++) {
        sw_buffer_put(&strings->bytes, set->keys.items[i]);
        if (strings->bytes.size > UINT32_MAX || !SW_VEC_PUSH(&strings->ends, (uint32_t)strings->bytes.size))
            return false;
    }
    return !strings->bytes.failed;
}

static sw_names_detail detail_of(const sw_index_builder *builder)
{
    const sw_index_facts *facts = &builder->index->facts;
    if (!facts->functions)
        return SW_NAMES_NONE;
    if (facts->lines)
        return facts->inlined_calls ? SW_NAMES_INLINED : SW_NAMES_LINES;
    return builder->has_all_symbols ? SW_NAMES_FUNCTIONS : SW_NAMES_EXPORTS;
}

sw_status sw_index_builder_finish(sw_index_builder *builder, sw_error *error)
{
    sw_index *index = builder->index;
    flatten_scopes(builder);
    SW_VEC_FREE(&builder->scopes);
    SW_VEC_SORT(&builder->lines, compare_ranges);
    SW_VEC_SORT(&builder->rules, compare_ranges);
    if (builder->failed || !flatten_ranges(&builder->lines, 0, &index->names.file_rows) ||
        !flatten_ranges(&builder->lines, 1, &index->names.line_rows) ||
        !flatten_ranges(&builder->rules, 0, &index->unwinding.rows) ||
        !copy_strings(&builder->strings, &index->names.strings) ||
        !copy_strings(&builder->programs, &index->unwinding.programs))
        return SW_FAIL_MEMORY(error);
    sw_index_count(index);
    index->facts.detail = detail_of(builder);
    if (!index->facts.functions && !index->facts.unwind_rules)
        return SW_FAIL(error, SW_ERR_MALFORMED, "it holds neither function names nor unwind rules");
    return SW_OK;
}

sw_status sw_index_builder_finish_map(sw_index_builder *builder, sw_error *error)
{
    sw_index *index = builder->index;
    if (builder->failed || !copy_strings(&builder->strings, &index->names.strings))
        return SW_FAIL_MEMORY(error);
    builder->has_all_symbols = true;
    sw_index_count(index);
    index->facts.detail = index->facts.lines && !index->facts.functions ? SW_NAMES_LINES : detail_of(builder);
    return SW_OK;
}

void sw_index_builder_free(sw_index_builder *builder)
{
    sw_key_set_free(&builder->strings);
    sw_key_set_free(&builder->programs);
    SW_VEC_FREE(&builder->scopes);
    SW_VEC_FREE(&builder->lines);
    SW_VEC_FREE(&builder->rules);
    sw_buffer_free(&builder->scratch);
}
