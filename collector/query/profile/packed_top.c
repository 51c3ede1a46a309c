#include <stdlib.h>

#include "query/profile/frame_key.h"
#include "query/profile/name_search.h"
#include "query/profile/packed_views.h"

/* Entries beyond the limit that are gathered before the list is sorted and cut again. */
#define SLACK_MIN 1024

bool sw_packed_top_add(sw_packed_stacks *packed, const sw_profile *part)
{
    const sw_symbols *symbols = &part->interner.symbols;
    sw_top_entry *entries = sw_alloc(symbols->code_frames.count, sizeof *entries);
    bool good = entries && sw_top_add_up(part, NULL, symbols->code_frames.count, entries) &&
                sw_packed_add_entries(packed, symbols, entries);
    sw_free(entries);
    return good;
}

/* Until the end, an entry's `name` is its frame's key. */
static int by_rank(const void *a, const void *b, void *context)
{
    const sw_listing *listing = context;
    const sw_top_entry *left = a;
    const sw_top_entry *right = b;
    int order = listing->order != SW_TOP_BY_NAME
                    ? sw_top_compare(left, right, listing)
                    : sw_top_compare(&(sw_top_entry){.name = sw_frame_key_name(left->name)},
                                     &(sw_top_entry){.name = sw_frame_key_name(right->name)}, listing);
    return order ? order : sw_slice_compare(left->name, right->name);
}

static void keep_first(sw_top *top, const sw_listing *listing, size_t limit)
{
    if (top->count)
        qsort_r(top->items, top->count, sizeof *top->items, by_rank, (void *)listing);
    top->count = SW_MIN(top->count, limit);
}

sw_status sw_packed_top_build(const sw_packed_stacks *packed, sw_profile *profile, const sw_listing *listing,
                              sw_top *top, size_t *count, sw_error *error)
{
    size_t limit = listing->offset + SW_MIN(listing->limit, SIZE_MAX - listing->offset);
    sw_name_search search;
    sw_name_search_begin(&search, listing->search);
    sw_packed_reader reader;
    bool good = sw_packed_read(packed, &reader);
    bool was_cut = false;
    *count = 0;
    for (sw_packed_node node; good && sw_packed_next(&reader, &node);) {
        sw_top_entry entry = {.self = sw_profile_scale(profile, node.self),
                              .total = sw_profile_scale(profile, node.total),
                              .name = node.key};
        if ((!entry.self && !entry.total) ||
            (listing->search.size && !sw_name_search_finds(&search, sw_frame_key_name(node.key))))
            continue;
        ++*count;
        if (was_cut && by_rank(&entry, &top->items[limit - 1], (void *)listing) > 0)
            continue;
        good = SW_VEC_PUSH(top, entry);
        if (top->count / 2 > SW_MAX(limit, SLACK_MIN)) {
            keep_first(top, listing, limit);
            was_cut = true;
        }
    }
    sw_packed_reader_free(&reader);
    keep_first(top, listing, limit);
    SW_TRY(sw_name_search_end(&search, error));

    for (size_t i = 0; good && i < top->count; i++) {
        top->items[i].code_frame = sw_frame_key_intern(top->items[i].name, &profile->interner);
        top->items[i].name = sw_top_name(profile, top->items[i].code_frame);
    }
    return good && !profile->interner.failed ? SW_OK : SW_FAIL_MEMORY(error);
}
