/* Searches, sorts and pages rows that are in memory, in the one way that all lists share. */
#pragma once

#include "base/absent.h"
#include "base/buffer.h"
#include "base/status.h"
#include "base/vec.h"

/* What a caller asks of a list. */
typedef struct {
    sw_slice search; /* a piece of text, in any case; empty for all rows */
    size_t order;    /* the position of a column */
    bool reverse;
    size_t offset;
    size_t limit;
} sw_listing;

/* A row's value in a column. Numbers run from the largest, and text from A, in any case and with "pod-9" before
 * "pod-10". Missing values come last in both directions. */
typedef struct {
    enum {
        SW_CELL_MISSING,
        SW_CELL_NUMBER,
        SW_CELL_TEXT,
        SW_CELL_LABELS,
    } kind;
    long double number; /* holds any int64_t */
    sw_slice text;
} sw_cell;

sw_cell sw_cell_integer(int64_t number); /* SW_ABSENT is missing */
sw_cell sw_cell_real(double number);     /* NAN is missing */
sw_cell sw_cell_text(sw_slice text);     /* empty is missing. It is borrowed until the page is made */
sw_cell sw_cell_labels(sw_slice packed); /* searched by value, or as "name=value" */

typedef struct {
    const void *context;
    size_t count;
    /* Their names end with NULL, and the first is the usual order. A search looks at all that hold text or labels. */
    const char *const *columns;
    sw_cell (*cell)(const void *context, size_t row, size_t column);
} sw_list_rows;

/* A zeroed one is empty. */
typedef struct {
    size_t total;        /* of the rows that the search finds */
    SW_VEC(size_t) rows; /* their positions, from `offset` on and at most `limit` */
} sw_list_page;

/* Rows that are equal in the column keep their order, so give them in one that does not change between requests. Free
 * the page whatever the result. */
sw_status sw_list_page_make(const sw_list_rows *rows, const sw_listing *listing, sw_list_page *page, sw_error *error);
void sw_list_page_free(sw_list_page *page);

/* The parts, for lists that are too long to hold. */

int sw_cell_compare(sw_cell a, sw_cell b, bool reverse);

typedef struct {
    sw_buffer wanted;
    sw_buffer folded;
    sw_buffer pair;
    bool failed; /* memory ran out, so a row may have been missed */
} sw_list_search;

void sw_list_search_begin(sw_list_search *search, sw_slice text);
/* An empty search finds every cell. */
bool sw_list_search_finds(sw_list_search *search, sw_cell cell);
/* Frees it, and fails if it had failed. */
sw_status sw_list_search_end(sw_list_search *search, sw_error *error);

/* Replaces what `out` holds with UTF-8 text in lower case, as a search compares it. */
void sw_list_fold(sw_slice text, sw_buffer *out);
