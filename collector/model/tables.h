/* Records. Each kind is a table of int64 columns, described in tables.c, so that one piece of code validates,
 * interns, encodes and decodes them all. Table, column, kind and flag numbers are stored: add, and never renumber.
 *
 * A cell that was never set is blank: 0 for a reference, kind or flags, and SW_ABSENT for a time or number. */
#pragma once

#include "base/absent.h"
#include "model/limits.h"
#include "model/symbols.h"

#define SW_COLUMNS_MAX 32

typedef enum {
    SW_TABLE_TRACKS,
    SW_TABLE_SAMPLES,
    SW_TABLE_SPANS,
    SW_TABLE_RENDER_FRAMES,
    SW_TABLE_PAUSES,
    SW_TABLE_WAITS,
    SW_TABLE_HOLDER_STATES,
    SW_TABLE_WAIT_EDGES,
    SW_TABLE_POINTS,
    SW_TABLE_CRASHES,
    SW_TABLE_CRASH_THREADS,
    SW_TABLE_CRASH_MODULES,
    SW_TABLE_BLIND_SPOTS, /* intervals in which the recorder itself was paused */
    SW_TABLE_SOURCES,
    SW_TABLES,
} sw_table_id;

/* A set of tables or columns. */
#define SW_BIT(number) (UINT32_C(1) << (number))
#define SW_ALL_BITS UINT32_MAX

/* Every table starts with these columns. A reference to a row, such as a track, counts from 1 within the recording. */
enum {
    SW_TIME,       /* after the recording's start; may be negative. Absent in an untimed record */
    SW_DURATION,   /* a span's inclusive wall time; absent in a render frame that never finished */
    SW_TRACK,      /* the thread it happened on; a track's parent; a wait's waiter */
    SW_ATTRIBUTES, /* a list */
    SW_NAME,       /* a string: a wait's lock, a crash's signal or exception, a source's file */
    SW_OWN_COLUMNS,
};

enum {
    SW_TRACK_KIND = SW_OWN_COLUMNS,
    SW_TRACK_PROCESS_ID,
    SW_TRACK_THREAD_ID,
    SW_TRACK_FLAGS
};
enum {
    SW_TRACK_IS_THREAD,
    SW_TRACK_IS_PROCESS,
    SW_TRACK_IS_LANE
};
enum {
    SW_TRACK_MAIN = 1
};

/* The value of the recording's sample type N is in column SW_SAMPLE_VALUES + N. */
enum {
    SW_SAMPLE_STACK = SW_OWN_COLUMNS,
    SW_SAMPLE_SPAN_ID,
    SW_SAMPLE_VALUES = 8
};

/* Ids are the producer's own: a parent may lie in another recording, or nowhere. Self values are always filled in
 * where the inclusive one is known. */
enum {
    SW_SPAN_LANE = SW_OWN_COLUMNS,
    SW_SPAN_ID,
    SW_SPAN_PARENT_ID,
    SW_SPAN_DEPTH,
    SW_SPAN_CPU,
    SW_SPAN_ALLOCATED,
    SW_SPAN_SELF_WALL,
    SW_SPAN_SELF_CPU,
    SW_SPAN_SELF_ALLOCATED,
    SW_SPAN_CATEGORY,
    SW_SPAN_FLAGS,
};
enum {
    SW_SPAN_CUT = 1
}; /* closed by force */

enum {
    SW_RENDER_FRAME_LANE = SW_OWN_COLUMNS,
    SW_RENDER_FRAME_ID,
    SW_RENDER_FRAME_WORK, /* what is held against the budget: over it means strictly more */
    SW_RENDER_FRAME_BUDGET,
    SW_RENDER_FRAME_GAP, /* since the previous one ended */
    SW_RENDER_FRAME_CPU,
    SW_RENDER_FRAME_ALLOCATED,
    SW_RENDER_FRAME_ALLOCATION_BUDGET,
    SW_RENDER_FRAME_RENDER, /* presenting it, after its end */
    SW_RENDER_FRAME_VSYNC_WAIT,
    SW_RENDER_FRAME_CAUSES,  /* a list whose keys are why it ran */
    SW_RENDER_FRAME_HOLDERS, /* a list whose keys are what was held, and whose texts are who held it */
    SW_RENDER_FRAME_FLAGS,
};
enum {
    SW_RENDER_FRAME_UNCHANGED = 1
};

enum {
    SW_WAIT_ID = SW_OWN_COLUMNS,
    SW_WAIT_WAITER_METHOD, /* the short name */
    SW_WAIT_WAITER_SIGNATURE,
    SW_WAIT_WAITER_SOURCE,
    SW_WAIT_WAITER_STACK,
    SW_WAIT_HOLDER_TRACK,
    SW_WAIT_HOLDER_METHOD,
    SW_WAIT_HOLDER_SIGNATURE,
    SW_WAIT_HOLDER_SOURCE,
    SW_WAIT_HOLDER_STACK,
    SW_WAIT_EARLIER_WAITERS,
    SW_WAIT_AWAKE, /* the duration without time that the device was suspended */
};

/* What a wait's holder did meanwhile: a name, a duration and a count. */
enum {
    SW_HOLDER_STATE_WAIT = SW_OWN_COLUMNS,
    SW_HOLDER_STATE_KIND,
    SW_HOLDER_STATE_COUNT
};
enum {
    SW_HOLDER_STATE_IS_SCHEDULER_STATE,
    SW_HOLDER_STATE_IS_KERNEL_FUNCTION
};

/* The holder of one wait's lock was itself stuck in another wait. Both are rows. Edges may form a cycle. */
enum {
    SW_WAIT_EDGE_WAIT = SW_OWN_COLUMNS,
    SW_WAIT_EDGE_HELD_UP_BY
};

enum {
    SW_POINT_KIND = SW_OWN_COLUMNS,
    SW_POINT_AMOUNT, /* a counter's increment; how many inputs */
    SW_POINT_LEVEL,  /* a gauge's reading, from sw_real_to_cell */
    SW_POINT_CATEGORY,
    SW_POINT_STACK,
};
enum {
    SW_POINT_IS_MARK,
    SW_POINT_IS_COUNTER,
    SW_POINT_IS_GAUGE,
    SW_POINT_IS_INPUT,
    SW_POINT_IS_NOTE,
    SW_POINT_IS_SESSION, /* of Sentry's, for release health: named by its status, with how many as its amount */
};

/* Addresses and sizes here are uint64 bit patterns. */
enum {
    SW_CRASH_ID = SW_OWN_COLUMNS,
    SW_CRASH_MESSAGE,
    SW_CRASH_CODE,
    SW_CRASH_ADDRESS,
    SW_CRASH_STACK,
    SW_CRASH_FLAGS,
};
enum {
    SW_CRASH_HANDLED = 1
};
enum {
    SW_CRASH_THREAD_CRASH = SW_OWN_COLUMNS,
    SW_CRASH_THREAD_STACK
};
enum {
    SW_CRASH_MODULE_CRASH = SW_OWN_COLUMNS,
    SW_CRASH_MODULE_MODULE,
    SW_CRASH_MODULE_ADDRESS,
    SW_CRASH_MODULE_SIZE
};

enum {
    SW_SOURCE_TEXT = SW_OWN_COLUMNS
};

typedef enum {
    SW_COLUMN_UNUSED,
    SW_COLUMN_TIME,
    SW_COLUMN_DURATION, /* never negative */
    SW_COLUMN_NUMBER,
    SW_COLUMN_REAL,
    SW_COLUMN_CODE,   /* a kind or flags, below `target` */
    SW_COLUMN_SYMBOL, /* `target` is an sw_symbol_kind */
    SW_COLUMN_ROW,    /* `target` is an sw_table_id */
} sw_column_kind;

typedef struct {
    const char *name; /* as messages and replies spell it */
    sw_column_kind kind;
    unsigned target;
    /* An earlier column that this one usually equals or is near, which compresses it; 0 for none. */
    unsigned near;
} sw_column_info;

/* "render frame", for messages. */
const char *sw_table_name(sw_table_id table);
const sw_column_info *sw_column_describe(sw_table_id table, size_t column);

static inline int64_t sw_column_blank(const sw_column_info *info)
{
    return info->kind >= SW_COLUMN_CODE ? 0 : SW_ABSENT;
}

/* A zeroed table is empty. */
typedef struct {
    size_t rows;
    size_t capacity;
    int64_t *columns[SW_COLUMNS_MAX]; /* NULL where every cell is blank */
} sw_table;

typedef struct {
    sw_table_id table;
    int64_t cells[SW_COLUMNS_MAX];
} sw_row;

sw_row sw_row_blank(sw_table_id table);
sw_row sw_table_get(const sw_table *table, sw_table_id id, size_t row);

/* These return false or NULL when memory runs out. */
bool sw_table_append(sw_table *table, const sw_row *row);
bool sw_table_set(sw_table *table, sw_table_id id, size_t column, size_t row, int64_t value);
bool sw_table_reserve(sw_table *table, size_t rows);
/* The column's cells, with room for `capacity` of them. A new column starts blank. */
int64_t *sw_table_column(sw_table *table, sw_table_id id, size_t column);

/* Removes the rows for which `keep` is false. References to rows are not adjusted. */
void sw_table_filter(sw_table *table, const bool *keep);

void sw_table_free(sw_table *table);

/* A time, duration, number or real: SW_ABSENT if blank. */
static inline int64_t sw_table_number(const sw_table *table, size_t column, size_t row)
{
    return table->columns[column] ? table->columns[column][row] : SW_ABSENT;
}

/* A reference, kind or flags: 0 if blank. */
static inline sw_id sw_table_ref(const sw_table *table, size_t column, size_t row)
{
    return table->columns[column] ? (sw_id)table->columns[column][row] : 0;
}
