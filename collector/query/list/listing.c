#include "query/list/listing.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <unicase.h>
#include <unistr.h>

#include "model/labels.h"

#define CHARACTER_BYTES_MAX 4

sw_cell sw_cell_integer(int64_t number)
{
    return (sw_cell){.kind = number == SW_ABSENT ? SW_CELL_MISSING : SW_CELL_NUMBER, .number = (long double)number};
}

sw_cell sw_cell_real(double number)
{
    return (sw_cell){.kind = isnan(number) ? SW_CELL_MISSING : SW_CELL_NUMBER, .number = number};
}

sw_cell sw_cell_text(sw_slice text)
{
    return (sw_cell){.kind = text.size ? SW_CELL_TEXT : SW_CELL_MISSING, .text = text};
}

sw_cell sw_cell_labels(sw_slice packed)
{
    return (sw_cell){.kind = SW_CELL_LABELS, .text = packed};
}

/* Order. */

/* Takes the digits at the start, and gives them without leading zeros. */
static sw_slice take_number(sw_slice *text)
{
    while (text->size && text->data[0] == '0')
        *text = sw_slice_after(*text, 1);
    sw_slice digits = sw_slice_of(text->data, 0);
    while (digits.size < text->size && isdigit(text->data[digits.size]))
        digits.size++;
    *text = sw_slice_after(*text, digits.size);
    return digits;
}

static int compare_naturally(sw_slice a, sw_slice b)
{
    int order = 0;
    while (order == 0 && a.size && b.size) {
        if (isdigit(a.data[0]) && isdigit(b.data[0])) {
            sw_slice left = take_number(&a);
            sw_slice right = take_number(&b);
            order = left.size != right.size ? SW_ORDER(left.size, right.size) : sw_slice_compare(left, right);
        } else {
            order = tolower(a.data[0]) - tolower(b.data[0]);
            a = sw_slice_after(a, 1);
            b = sw_slice_after(b, 1);
        }
    }
    return order ? order : SW_ORDER(a.size, b.size);
}

int sw_cell_compare(sw_cell a, sw_cell b, bool reverse)
{
    if (a.kind == SW_CELL_MISSING || b.kind == SW_CELL_MISSING)
        return SW_ORDER(a.kind == SW_CELL_MISSING, b.kind == SW_CELL_MISSING);
    int order = a.kind == SW_CELL_NUMBER ? SW_ORDER(b.number, a.number) : compare_naturally(a.text, b.text);
    return reverse ? SW_ORDER(0, order) : order;
}

/* Search. */

void sw_list_fold(sw_slice text, sw_buffer *out)
{
    sw_buffer_clear(out);
    while (text.size && sw_buffer_reserve(out, CHARACTER_BYTES_MAX)) {
        ucs4_t character = 0;
        text = sw_slice_after(text, (size_t)u8_mbtouc(&character, text.data, text.size));
        out->size += (size_t)u8_uctomb(out->data + out->size, uc_tolower(character), CHARACTER_BYTES_MAX);
    }
}

void sw_list_search_begin(sw_list_search *search, sw_slice text)
{
    *search = (sw_list_search){0};
    sw_list_fold(text, &search->wanted);
    search->failed = search->wanted.failed;
}

static bool finds_in_text(sw_list_search *search, sw_slice text)
{
    sw_list_fold(text, &search->folded);
    search->failed |= search->folded.failed;
    return search->folded.size &&
           memmem(search->folded.data, search->folded.size, search->wanted.data, search->wanted.size);
}

static bool finds_in_labels(sw_list_search *search, sw_slice packed)
{
    bool has_name = memchr(search->wanted.data, '=', search->wanted.size) != NULL;
    sw_label label;
    for (sw_cursor labels = sw_cursor_over(packed); sw_labels_next(&labels, &label);) {
        sw_buffer_clear(&search->pair);
        sw_buffer_put(&search->pair, label.name);
        sw_buffer_put_byte(&search->pair, '=');
        sw_buffer_put(&search->pair, label.value);
        search->failed |= search->pair.failed;
        if (finds_in_text(search, has_name ? sw_buffer_slice(&search->pair) : label.value))
            return true;
    }
    return false;
}

bool sw_list_search_finds(sw_list_search *search, sw_cell cell)
{
    return search->wanted.size == 0 || (cell.kind == SW_CELL_TEXT && finds_in_text(search, cell.text)) ||
           (cell.kind == SW_CELL_LABELS && finds_in_labels(search, cell.text));
}

sw_status sw_list_search_end(sw_list_search *search, sw_error *error)
{
    sw_buffer_free(&search->wanted);
    sw_buffer_free(&search->folded);
    sw_buffer_free(&search->pair);
    return search->failed ? SW_FAIL_MEMORY(error) : SW_OK;
}

/* Pages. */

typedef struct {
    const sw_list_rows *rows;
    const sw_listing *listing;
} ordering;

static int compare_rows(const void *left, const void *right, void *context)
{
    const ordering *by = context;
    size_t a = *(const size_t *)left;
    size_t b = *(const size_t *)right;
    int order = sw_cell_compare(by->rows->cell(by->rows->context, a, by->listing->order),
                                by->rows->cell(by->rows->context, b, by->listing->order), by->listing->reverse);
    return order ? order : SW_ORDER(a, b);
}

static bool finds_row(sw_list_search *search, const sw_list_rows *rows, size_t row)
{
    for (size_t column = 0; rows->columns[column]; column++) {
        if (sw_list_search_finds(search, rows->cell(rows->context, row, column)))
            return true;
    }
    return false;
}

sw_status sw_list_page_make(const sw_list_rows *rows, const sw_listing *listing, sw_list_page *page, sw_error *error)
{
    *page = (sw_list_page){0};
    if (!SW_VEC_RESERVE(&page->rows, rows->count))
        return SW_FAIL_MEMORY(error);
    sw_list_search search;
    sw_list_search_begin(&search, listing->search);
    for (size_t row = 0; row < rows->count; row++) {
        if (finds_row(&search, rows, row))
            page->rows.items[page->total++] = row;
    }
    SW_TRY(sw_list_search_end(&search, error));
    if (listing->offset >= page->total)
        return SW_OK;
    qsort_r(page->rows.items, page->total, sizeof(size_t), compare_rows, &(ordering){rows, listing});
    page->rows.count = SW_MIN(page->total - listing->offset, listing->limit);
    memmove(page->rows.items, page->rows.items + listing->offset, page->rows.count * sizeof(size_t));
    return SW_OK;
}

void sw_list_page_free(sw_list_page *page)
{
    SW_VEC_FREE(&page->rows);
}
