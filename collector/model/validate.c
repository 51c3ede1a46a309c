#include "model/validate.h"

#include <inttypes.h>

typedef struct {
    size_t counts[SW_SYMBOL_KINDS];
    sw_symbol_kind kind; /* of the entry being checked */
    size_t id;
    sw_error *error;
} checker;

static inline bool refers_to(const checker *check, sw_symbol_kind kind, uint64_t id)
{
    if (id < check->counts[kind])
        return true;
    sw_error_set(check->error, "%s %zu refers to %s %" PRIu64 ", but there are only %zu",
                 sw_symbol_kind_name(check->kind), check->id, sw_symbol_kind_name(kind), id, check->counts[kind] - 1);
    return false;
}

static inline bool follows(const checker *check, sw_id earlier)
{
    if (earlier < check->id)
        return true;
    const char *name = sw_symbol_kind_name(check->kind);
    sw_error_set(check->error, "%s %zu continues %s %" PRIu32 ", which does not come before it", name, check->id, name,
                 earlier);
    return false;
}

static inline bool entry_is_valid(const checker *check, const sw_symbols *symbols)
{
    switch (check->kind) {
    case SW_SYMBOL_MODULE: {
        const sw_module *module = &symbols->modules.items[check->id];
        return refers_to(check, SW_SYMBOL_STRING, module->name) && refers_to(check, SW_SYMBOL_STRING, module->build_id);
    }
    case SW_SYMBOL_FUNCTION: {
        const sw_function *function = &symbols->functions.items[check->id];
        return refers_to(check, SW_SYMBOL_STRING, function->name) &&
               refers_to(check, SW_SYMBOL_STRING, function->system_name) &&
               refers_to(check, SW_SYMBOL_STRING, function->file);
    }
    case SW_SYMBOL_CODE_FRAME: {
        const sw_code_frame *frame = &symbols->code_frames.items[check->id];
        return refers_to(check, SW_SYMBOL_FUNCTION, frame->function) &&
               refers_to(check, SW_SYMBOL_MODULE, frame->module) && refers_to(check, SW_SYMBOL_STRING, frame->category);
    }
    case SW_SYMBOL_STACK: {
        const sw_stack *stack = &symbols->stacks.items[check->id];
        if (!stack->code_frame)
            sw_error_set(check->error, "stack %zu has no code frame", check->id);
        return stack->code_frame && follows(check, stack->parent) &&
               refers_to(check, SW_SYMBOL_CODE_FRAME, stack->code_frame);
    }
    case SW_SYMBOL_ATTRIBUTE: {
        const sw_attribute *attribute = &symbols->attributes.items[check->id];
        return follows(check, attribute->previous) && refers_to(check, SW_SYMBOL_STRING, attribute->key) &&
               refers_to(check, SW_SYMBOL_STRING, attribute->unit) &&
               (attribute->kind != SW_ATTRIBUTE_TEXT || refers_to(check, SW_SYMBOL_STRING, (uint64_t)attribute->value));
    }
    default:
        return true;
    }
}

sw_status sw_symbols_validate(const sw_symbols *symbols, const size_t *first, sw_error *error)
{
    checker check = {.error = error};
    for (sw_symbol_kind kind = 0; kind < SW_SYMBOL_KINDS; kind++)
        check.counts[kind] = sw_symbols_count(symbols, kind);
#pragma GCC unroll 8 /* so that each kind gets a tight loop of its own */
    for (sw_symbol_kind kind = SW_SYMBOL_MODULE; kind < SW_SYMBOL_KINDS; kind++) {
        check.kind = kind;
        for (check.id = first ? first[kind] : 1; check.id < check.counts[kind]; check.id++) {
            if (!entry_is_valid(&check, symbols))
                return SW_ERR_MALFORMED;
        }
    }
    return SW_OK;
}

sw_status sw_symbols_check_depth(const sw_symbols *symbols, sw_error *error)
{
    /* A chain is no longer than its table, so small tables need no look. */
    size_t stacks = symbols->stacks.count > SW_STACK_DEPTH_MAX ? symbols->stacks.count : 0;
    size_t attributes = symbols->attributes.count > SW_ATTRIBUTES_MAX ? symbols->attributes.count : 0;
    uint16_t *depths = sw_alloc(SW_MAX(stacks, attributes), sizeof *depths);
    if (!depths)
        return SW_FAIL_MEMORY(error);

    sw_status status = SW_OK;
    for (size_t id = 1; status == SW_OK && id < stacks; id++) {
        depths[id] = depths[symbols->stacks.items[id].parent] + 1;
        if (depths[id] > SW_STACK_DEPTH_MAX)
            status = SW_FAIL(error, SW_ERR_LIMIT, "stack %zu is past the depth limit of %d code frames", id,
                             SW_STACK_DEPTH_MAX);
    }
    for (size_t id = 1; status == SW_OK && id < attributes; id++) {
        depths[id] = depths[symbols->attributes.items[id].previous] + 1;
        if (depths[id] > SW_ATTRIBUTES_MAX)
            status = SW_FAIL(error, SW_ERR_LIMIT, "attribute %zu is past the limit of %d in one list", id,
                             SW_ATTRIBUTES_MAX);
    }
    sw_free(depths);
    return status;
}

sw_status sw_empty_records_check_count(size_t count, sw_error *error)
{
    if (count <= SW_EMPTY_RECORDS_MAX)
        return SW_OK;
    return SW_FAIL(error, SW_ERR_LIMIT, "it has more than the limit of %d records that are empty or nearly so",
                   SW_EMPTY_RECORDS_MAX);
}

static void count_empty_rows(const sw_table *table, sw_table_id id, size_t *count)
{
    const int64_t *columns[SW_COLUMNS_MAX];
    int64_t blanks[SW_COLUMNS_MAX];
    size_t column_count = 0;
    for (size_t column = 0; column < SW_COLUMNS_MAX; column++) {
        columns[column_count] = table->columns[column];
        blanks[column_count] = sw_column_blank(sw_column_describe(id, column));
        column_count += table->columns[column] != NULL;
    }
    for (size_t row = 0; row < table->rows && *count <= SW_EMPTY_RECORDS_MAX; row++) {
        size_t fields = 0;
        for (size_t i = 0; i < column_count && fields <= 1; i++)
            fields += columns[i][row] != blanks[i];
        *count += fields <= 1;
    }
}

sw_status sw_tables_check_empty_rows(const sw_table tables[SW_TABLES], sw_error *error)
{
    size_t rows = 0;
    for (sw_table_id id = 0; id < SW_TABLES; id++)
        rows += tables[id].rows;
    size_t count = 0;
    for (sw_table_id id = 0; rows > SW_EMPTY_RECORDS_MAX && id < SW_TABLES; id++)
        count_empty_rows(&tables[id], id, &count);
    return sw_empty_records_check_count(count, error);
}

sw_status sw_table_check_blank_rows(const sw_table *table, sw_table_id id, sw_error *error)
{
    if (table->rows <= SW_BLANK_ROWS_MAX)
        return SW_OK;
    for (size_t column = 0; column < SW_COLUMNS_MAX; column++) {
        if (table->columns[column])
            return SW_OK;
    }
    return SW_FAIL(error, SW_ERR_LIMIT, "its %s records are past the limit of %d with no field set", sw_table_name(id),
                   SW_BLANK_ROWS_MAX);
}

/* The values that a column allows besides its blank. False if it allows any. */
static bool column_range(const sw_column_info *info, const sw_bounds *bounds, int64_t *least, int64_t *most)
{
    *least = 0;
    switch (info->kind) {
    case SW_COLUMN_TIME:
        *least = -SW_OFFSET_MAX;
        *most = SW_OFFSET_MAX;
        return true;
    case SW_COLUMN_DURATION:
        *most = SW_OFFSET_MAX;
        return true;
    case SW_COLUMN_CODE:
        *most = (int64_t)info->target - 1;
        return true;
    case SW_COLUMN_SYMBOL:
        *most = (int64_t)bounds->symbols[info->target] - 1;
        return true;
    case SW_COLUMN_ROW:
        *most = (int64_t)bounds->rows[info->target];
        return true;
    default:
        return false;
    }
}

static sw_status refuse_cell(const sw_column_info *info, int64_t cell, int64_t most, sw_error *error)
{
    if (info->kind == SW_COLUMN_SYMBOL || info->kind == SW_COLUMN_ROW) {
        const char *target =
            info->kind == SW_COLUMN_ROW ? sw_table_name(info->target) : sw_symbol_kind_name(info->target);
        return SW_FAIL(error, SW_ERR_MALFORMED, "its %s refers to %s %" PRId64 ", but there are only %" PRId64,
                       info->name, target, cell, most);
    }
    return SW_FAIL(error, SW_ERR_MALFORMED, "its %s of %" PRId64 " is out of range", info->name, cell);
}

/* Without a branch, since blanks come and go in no order. */
static bool is_all_within(const int64_t *cells, size_t rows, int64_t least, int64_t most, int64_t blank)
{
    uint64_t outside = 0;
    for (size_t row = 0; row < rows; row++) {
        uint64_t cell = (uint64_t)(cells[row] == blank ? least : cells[row]);
        outside |= (cell - (uint64_t)least) | ((uint64_t)most - cell);
    }
    return outside >> 63 == 0;
}

sw_status sw_table_validate(const sw_table *table, sw_table_id id, const sw_bounds *bounds, sw_error *error)
{
    for (size_t column = 0; column < SW_COLUMNS_MAX; column++) {
        const int64_t *cells = table->columns[column];
        int64_t least = 0;
        int64_t most = 0;
        if (!cells || !column_range(sw_column_describe(id, column), bounds, &least, &most))
            continue;
        const sw_column_info *info = sw_column_describe(id, column);
        int64_t blank = sw_column_blank(info);
        if (id != SW_TABLE_TRACKS && is_all_within(cells, table->rows, least, most, blank))
            continue;
        for (size_t row = 0; row < table->rows; row++) {
            /* A track's parent comes before it, so that tracks form no cycle. */
            if (id == SW_TABLE_TRACKS && column == SW_TRACK)
                most = (int64_t)row;
            if ((cells[row] >= least && cells[row] <= most) || cells[row] == blank)
                continue;
            sw_status status = refuse_cell(info, cells[row], most, error);
            sw_error_locate(error, "%s %zu", sw_table_name(id), row + 1);
            return status;
        }
    }
    return SW_OK;
}
