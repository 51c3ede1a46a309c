/* Self and total for each distinct code frame of a profile: for each function, at SW_DETAIL_FUNCTIONS. */
#pragma once

#include "query/list/listing.h"
#include "query/profile/profile.h"

/* Sums are in the unit of the answer. A stack counts once in `total`, however often it passes through. */
typedef struct {
    sw_sum self;
    sw_sum total;
    sw_slice name;    /* borrowed from the profile */
    sw_id code_frame; /* in the profile */
} sw_top_entry;

typedef SW_VEC(sw_top_entry) sw_top;

typedef enum {
    SW_TOP_BY_SELF,
    SW_TOP_BY_TOTAL,
    SW_TOP_BY_NAME,
} sw_top_order;

/* Negative if `a` comes first in a listing whose order is a sw_top_order. */
static inline int sw_top_compare(const sw_top_entry *a, const sw_top_entry *b, const sw_listing *listing)
{
    if (listing->order == SW_TOP_BY_NAME)
        return sw_cell_compare(sw_cell_text(a->name), sw_cell_text(b->name), listing->reverse);
    int order = listing->order == SW_TOP_BY_SELF ? SW_ORDER(b->self, a->self) : SW_ORDER(b->total, a->total);
    return listing->reverse ? -order : order;
}

static inline sw_slice sw_top_name(const sw_profile *profile, sw_id code_frame)
{
    const sw_symbols *symbols = &profile->interner.symbols;
    return sw_symbols_string(symbols, symbols->functions.items[symbols->code_frames.items[code_frame].function].name);
}

/* Fills an empty list: largest first, ties by name in byte order. Entries whose sums are both 0 are left out. */
sw_status sw_top_build(const sw_profile *profile, sw_top_order order, sw_top *top, sw_error *error);

/* The same with a listing's order and search (query/profile/name_search.h). It is not cut to the page. */
sw_status sw_top_list(const sw_profile *profile, const sw_listing *listing, sw_top *top, sw_error *error);

/* Adds the `self` and `total` of each class of code frames to its entry, not yet divided by the profile's divisor.
 * `classes` gives each code frame's; if it is NULL, each is its own. False when memory runs out. */
bool sw_top_add_up(const sw_profile *profile, const uint32_t *classes, size_t class_count, sw_top_entry *entries);
