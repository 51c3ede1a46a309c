#include "model/tables.h"

_Static_assert(SW_SAMPLE_VALUES + SW_SAMPLE_TYPES_MAX == SW_COLUMNS_MAX, "sample values take the last columns");

/* clang-format off */
#define NUMBER(label, nearby) {.name = (label), .kind = SW_COLUMN_NUMBER, .near = (nearby)}
#define DURATION(label, nearby) {.name = (label), .kind = SW_COLUMN_DURATION, .near = (nearby)}
#define CODE(label, bound) {.name = (label), .kind = SW_COLUMN_CODE, .target = (bound)}
#define SYMBOL(label, symbol) {.name = (label), .kind = SW_COLUMN_SYMBOL, .target = (symbol)}
#define STRING(label) SYMBOL(label, SW_SYMBOL_STRING)
#define STACK(label) SYMBOL(label, SW_SYMBOL_STACK)
#define ROW(label, table) {.name = (label), .kind = SW_COLUMN_ROW, .target = (table)}
#define COMMON \
    [SW_TIME] = {.name = "time_ns", .kind = SW_COLUMN_TIME}, \
    [SW_DURATION] = DURATION("duration_ns", 0), \
    [SW_TRACK] = ROW("track", SW_TABLE_TRACKS), \
    [SW_ATTRIBUTES] = SYMBOL("attributes", SW_SYMBOL_ATTRIBUTE), \
    [SW_NAME] = STRING("name")

static const struct {
    const char *name;
    sw_column_info columns[SW_COLUMNS_MAX];
} descriptions[SW_TABLES] = {
    [SW_TABLE_TRACKS] = {"track", {COMMON,
        [SW_TRACK_KIND] = CODE("kind", SW_TRACK_IS_LANE + 1),
        [SW_TRACK_PROCESS_ID] = NUMBER("process_id", 0),
        [SW_TRACK_THREAD_ID] = NUMBER("thread_id", 0),
        [SW_TRACK_FLAGS] = CODE("flags", SW_TRACK_MAIN * 2)}},
    [SW_TABLE_SAMPLES] = {"sample", {COMMON,
        [SW_SAMPLE_STACK] = STACK("stack"),
        [SW_SAMPLE_SPAN_ID] = NUMBER("span_id", 0)}},
    [SW_TABLE_SPANS] = {"span", {COMMON,
        [SW_SPAN_LANE] = ROW("lane", SW_TABLE_TRACKS),
        [SW_SPAN_ID] = NUMBER("id", 0),
        [SW_SPAN_PARENT_ID] = NUMBER("parent_id", SW_SPAN_ID),
        [SW_SPAN_DEPTH] = NUMBER("depth", 0),
        [SW_SPAN_CPU] = DURATION("cpu_ns", SW_DURATION),
        [SW_SPAN_ALLOCATED] = NUMBER("allocated_bytes", 0),
        [SW_SPAN_SELF_WALL] = DURATION("self_wall_ns", SW_DURATION),
        [SW_SPAN_SELF_CPU] = DURATION("self_cpu_ns", SW_SPAN_CPU),
        [SW_SPAN_SELF_ALLOCATED] = NUMBER("self_allocated_bytes", SW_SPAN_ALLOCATED),
        [SW_SPAN_CATEGORY] = STRING("category"),
        [SW_SPAN_FLAGS] = CODE("flags", SW_SPAN_CUT * 2)}},
    [SW_TABLE_RENDER_FRAMES] = {"render frame", {COMMON,
        [SW_RENDER_FRAME_LANE] = ROW("lane", SW_TABLE_TRACKS),
        [SW_RENDER_FRAME_ID] = NUMBER("id", 0),
        [SW_RENDER_FRAME_WORK] = DURATION("work_ns", SW_DURATION),
        [SW_RENDER_FRAME_BUDGET] = DURATION("budget_ns", 0),
        [SW_RENDER_FRAME_GAP] = DURATION("gap_ns", 0),
        [SW_RENDER_FRAME_CPU] = DURATION("cpu_ns", SW_DURATION),
        [SW_RENDER_FRAME_ALLOCATED] = NUMBER("allocated_bytes", 0),
        [SW_RENDER_FRAME_ALLOCATION_BUDGET] = NUMBER("allocation_budget_bytes", 0),
        [SW_RENDER_FRAME_RENDER] = DURATION("render_ns", 0),
        [SW_RENDER_FRAME_VSYNC_WAIT] = DURATION("vsync_wait_ns", 0),
        [SW_RENDER_FRAME_CAUSES] = SYMBOL("causes", SW_SYMBOL_ATTRIBUTE),
        [SW_RENDER_FRAME_HOLDERS] = SYMBOL("holders", SW_SYMBOL_ATTRIBUTE),
        [SW_RENDER_FRAME_FLAGS] = CODE("flags", SW_RENDER_FRAME_UNCHANGED * 2)}},
    [SW_TABLE_PAUSES] = {"pause", {COMMON}},
    [SW_TABLE_WAITS] = {"wait", {COMMON,
        [SW_WAIT_ID] = NUMBER("id", 0),
        [SW_WAIT_WAITER_METHOD] = STRING("waiter_method"),
        [SW_WAIT_WAITER_SIGNATURE] = STRING("waiter_signature"),
        [SW_WAIT_WAITER_SOURCE] = STRING("waiter_source"),
        [SW_WAIT_WAITER_STACK] = STACK("waiter_stack"),
        [SW_WAIT_HOLDER_TRACK] = ROW("holder_track", SW_TABLE_TRACKS),
        [SW_WAIT_HOLDER_METHOD] = STRING("holder_method"),
        [SW_WAIT_HOLDER_SIGNATURE] = STRING("holder_signature"),
        [SW_WAIT_HOLDER_SOURCE] = STRING("holder_source"),
        [SW_WAIT_HOLDER_STACK] = STACK("holder_stack"),
        [SW_WAIT_EARLIER_WAITERS] = NUMBER("earlier_waiters", 0),
        [SW_WAIT_AWAKE] = DURATION("awake_ns", SW_DURATION)}},
    [SW_TABLE_HOLDER_STATES] = {"holder state", {COMMON,
        [SW_HOLDER_STATE_WAIT] = ROW("wait", SW_TABLE_WAITS),
        [SW_HOLDER_STATE_KIND] = CODE("kind", SW_HOLDER_STATE_IS_KERNEL_FUNCTION + 1),
        [SW_HOLDER_STATE_COUNT] = NUMBER("count", 0)}},
    [SW_TABLE_WAIT_EDGES] = {"wait edge", {COMMON,
        [SW_WAIT_EDGE_WAIT] = ROW("wait", SW_TABLE_WAITS),
        [SW_WAIT_EDGE_HELD_UP_BY] = ROW("held_up_by", SW_TABLE_WAITS)}},
    [SW_TABLE_POINTS] = {"point", {COMMON,
        [SW_POINT_KIND] = CODE("kind", SW_POINT_IS_SESSION + 1),
        [SW_POINT_AMOUNT] = NUMBER("amount", 0),
        [SW_POINT_LEVEL] = {.name = "level", .kind = SW_COLUMN_REAL},
        [SW_POINT_CATEGORY] = STRING("category"),
        [SW_POINT_STACK] = STACK("stack")}},
    [SW_TABLE_CRASHES] = {"crash", {COMMON,
        [SW_CRASH_ID] = NUMBER("id", 0),
        [SW_CRASH_MESSAGE] = STRING("message"),
        [SW_CRASH_CODE] = NUMBER("code", 0),
        [SW_CRASH_ADDRESS] = NUMBER("address", 0),
        [SW_CRASH_STACK] = STACK("stack"),
        [SW_CRASH_FLAGS] = CODE("flags", SW_CRASH_HANDLED * 2)}},
    [SW_TABLE_CRASH_THREADS] = {"crash thread", {COMMON,
        [SW_CRASH_THREAD_CRASH] = ROW("crash", SW_TABLE_CRASHES),
        [SW_CRASH_THREAD_STACK] = STACK("stack")}},
    [SW_TABLE_CRASH_MODULES] = {"crash module", {COMMON,
        [SW_CRASH_MODULE_CRASH] = ROW("crash", SW_TABLE_CRASHES),
        [SW_CRASH_MODULE_MODULE] = SYMBOL("module", SW_SYMBOL_MODULE),
        [SW_CRASH_MODULE_ADDRESS] = NUMBER("load_address", 0),
        [SW_CRASH_MODULE_SIZE] = NUMBER("size", 0)}},
    [SW_TABLE_BLIND_SPOTS] = {"blind spot", {COMMON}},
    [SW_TABLE_SOURCES] = {"source", {COMMON,
        [SW_SOURCE_TEXT] = STRING("text")}},
};

static const sw_column_info sample_value = NUMBER("value", 0);
/* clang-format on */

const char *sw_table_name(sw_table_id table)
{
    return descriptions[table].name;
}

const sw_column_info *sw_column_describe(sw_table_id table, size_t column)
{
    if (table == SW_TABLE_SAMPLES && column >= SW_SAMPLE_VALUES)
        return &sample_value;
    return &descriptions[table].columns[column];
}

/* What is needed for every row that a reader adds, worked out from the descriptions once. */
static struct {
    int64_t blanks[SW_COLUMNS_MAX];
    size_t width; /* the columns from here on are unused */
} shapes[SW_TABLES];

__attribute__((constructor)) static void find_shapes(void)
{
    for (sw_table_id table = 0; table < SW_TABLES; table++) {
        for (size_t column = 0; column < SW_COLUMNS_MAX; column++) {
            const sw_column_info *info = sw_column_describe(table, column);
            shapes[table].blanks[column] = sw_column_blank(info);
            if (info->kind != SW_COLUMN_UNUSED)
                shapes[table].width = column + 1;
        }
    }
}

static int64_t blank_of(sw_table_id table, size_t column)
{
    return shapes[table].blanks[column];
}

sw_row sw_row_blank(sw_table_id table)
{
    sw_row row;
    row.table = table;
#pragma GCC unroll 32 /* or it becomes a string instruction, which takes longer to start than this takes in all */
    for (size_t column = 0; column < SW_COLUMNS_MAX; column += 2)
        memcpy(&row.cells[column], &shapes[table].blanks[column], 2 * sizeof *row.cells);
    return row;
}

sw_row sw_table_get(const sw_table *table, sw_table_id id, size_t row)
{
    sw_row found;
    found.table = id;
    for (size_t column = 0; column < SW_COLUMNS_MAX; column++)
        found.cells[column] = table->columns[column] ? table->columns[column][row] : blank_of(id, column);
    return found;
}

bool sw_table_reserve(sw_table *table, size_t rows)
{
    if (rows <= table->capacity)
        return true;
    size_t capacity = SW_MAX(rows, table->capacity + table->capacity / 2 + 16);
    for (size_t column = 0; column < SW_COLUMNS_MAX; column++) {
        if (!table->columns[column])
            continue;
        int64_t *cells = sw_resize(table->columns[column], capacity, sizeof *cells);
        if (!cells)
            return false;
        table->columns[column] = cells;
    }
    table->capacity = capacity;
    return true;
}

int64_t *sw_table_column(sw_table *table, sw_table_id id, size_t column)
{
    if (!table->columns[column]) {
        int64_t *cells = table->columns[column] = sw_resize(NULL, table->capacity, sizeof *cells);
        int64_t blank = blank_of(id, column);
        for (size_t row = 0; cells && row < table->rows; row++)
            cells[row] = blank;
    }
    return table->columns[column];
}

bool sw_table_set(sw_table *table, sw_table_id id, size_t column, size_t row, int64_t value)
{
    if (!table->columns[column] && value == blank_of(id, column))
        return true;
    int64_t *cells = sw_table_column(table, id, column);
    if (cells)
        cells[row] = value;
    return cells != NULL;
}

bool sw_table_append(sw_table *table, const sw_row *row)
{
    const size_t at = table->rows;
    if (at == table->capacity && !sw_table_reserve(table, at + 1))
        return false;
    const int64_t *blanks = shapes[row->table].blanks;
    for (size_t column = 0, width = shapes[row->table].width; column < width; column++) {
        int64_t *cells = table->columns[column];
        if (cells)
            cells[at] = row->cells[column];
        else if (row->cells[column] != blanks[column] &&
                 !sw_table_set(table, row->table, column, at, row->cells[column]))
            return false;
    }
    table->rows++;
    return true;
}

void sw_table_filter(sw_table *table, const bool *keep)
{
    size_t kept = 0;
    while (kept < table->rows && keep[kept])
        kept++;
    for (size_t row = kept; row < table->rows; row++) {
        for (size_t column = 0; keep[row] && column < SW_COLUMNS_MAX; column++) {
            if (table->columns[column])
                table->columns[column][kept] = table->columns[column][row];
        }
        kept += keep[row];
    }
    table->rows = kept;
}

void sw_table_free(sw_table *table)
{
    for (size_t column = 0; column < SW_COLUMNS_MAX; column++)
        sw_free(table->columns[column]);
    *table = (sw_table){0};
}
