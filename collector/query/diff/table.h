/* What a comparison observed, in the form that noise is estimated from.
 *
 * A row is one quantity, such as a function's self value. It is added up twice: by stretch of time, and by instance.
 * The two sides share those cells wherever they ran at the same time or on the same instance, so that what they have in
 * common cancels. */
#pragma once

#include "query/profile/profile_pair.h"

typedef enum {
    SW_BY_TIME,
    SW_BY_INSTANCE,
    SW_CUTS
} sw_cut;

/* Each side's uploads are cut into at most this many stretches. More instances than this share cells. */
#define SW_DIFF_STRETCHES_MAX 32
#define SW_DIFF_INSTANCE_CELLS_MAX 48

enum {
    SW_ROW_TOTAL, /* a level counts times the seconds for which it holds, here and in functions' rows */
    SW_ROW_SECONDS,
    SW_ROW_UPLOADS,
    SW_ROW_COUNTER,
    SW_ROW_FUNCTIONS, /* the first of theirs */
};

typedef struct {
    size_t cell_counts[SW_CUTS];
    size_t row_count;
    double *cells;
    size_t instances[SW_SIDES];
    bool is_level;
    size_t undated_uploads; /* that state no duration */
} sw_diff_table;

/* For sw_free on `cells`. False when memory runs out. */
static inline bool sw_diff_table_allocate(sw_diff_table *table)
{
    size_t row_size = SW_SIDES * (table->cell_counts[SW_BY_TIME] + table->cell_counts[SW_BY_INSTANCE]);
    table->cells = sw_alloc(table->row_count * row_size, sizeof *table->cells);
    return table->cells != NULL;
}

/* `cell_counts[cut]` sums; those by time are in its order. */
static inline double *sw_diff_cells(const sw_diff_table *table, size_t row, sw_cut cut, size_t side)
{
    size_t side_size = table->cell_counts[SW_BY_TIME] + table->cell_counts[SW_BY_INSTANCE];
    return table->cells + (row * SW_SIDES + side) * side_size +
           (cut == SW_BY_TIME ? 0 : table->cell_counts[SW_BY_TIME]);
}

static inline double sw_diff_row_sum(const sw_diff_table *table, size_t row, size_t side)
{
    const double *cells = sw_diff_cells(table, row, SW_BY_TIME, side);
    double sum = 0;
    for (size_t i = 0; i < table->cell_counts[SW_BY_TIME]; i++)
        sum += cells[i];
    return sum;
}
