/* Encodes one column of int64 cells.
 *
 * Each cell is predicted, and what is left is divided by the column's common factor. That number becomes a one-byte
 * token, which gives its magnitude and leading bits, and its remaining bits go into a second stream. Tokens compress to
 * near their entropy; the remaining bits are mostly noise, and are not allowed to dilute them. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

/* The values are stored. */
typedef enum {
    SW_METHOD_CONSTANT, /* every cell is `factor` */
    SW_METHOD_MULTIPLE, /* each cell is `factor` times the other column's */
    SW_METHOD_PLAIN,
    SW_METHOD_DELTA, /* from the previous cell that is present */
    SW_METHOD_BELOW, /* how far it lies below the other column's */
    SW_METHODS,
} sw_column_method;

typedef struct {
    sw_column_method method;
    bool zigzag; /* some remainders are negative */
    uint8_t other;
    int64_t factor;
    size_t bit_bytes; /* the size of the stream of remaining bits */
} sw_column_plan;

static inline bool sw_column_has_tokens(const sw_column_plan *plan)
{
    return plan->method >= SW_METHOD_PLAIN;
}

static inline bool sw_column_needs_other(const sw_column_plan *plan)
{
    return plan->method == SW_METHOD_MULTIPLE || plan->method == SW_METHOD_BELOW;
}

/* Appends columns[column], of at least one row, and says how it did. Earlier columns that are not NULL may be used to
 * predict it; `near` names one to try, or is 0. `tokens` and `bits` may be the same buffer. */
sw_column_plan sw_column_encode(int64_t *const *columns, size_t column, size_t near, size_t rows, sw_buffer *tokens,
                                sw_buffer *bits);

/* `tokens` holds one for each row. False if the streams are damaged. */
bool sw_column_decode(const sw_column_plan *plan, const uint8_t *tokens, sw_slice bits, const int64_t *other,
                      size_t rows, int64_t *cells);

void sw_column_plan_write(const sw_column_plan *plan, sw_buffer *out);
sw_column_plan sw_column_plan_read(sw_cursor *in, size_t column);
