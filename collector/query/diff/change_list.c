#include "query/diff/change_list.h"

#include "query/profile/name_search.h"
#include "query/profile/top.h"

enum {
    FINDING,
    NAME,
    BASE_VALUE,
    VALUE,
    CHANGE
};

const char *const sw_change_columns[] = {[FINDING] = "finding", [NAME] = "function", [BASE_VALUE] = "base_value",
                                         [VALUE] = "value",     [CHANGE] = "change", NULL};

static sw_slice name_of(const sw_diff *diff, size_t row)
{
    return sw_top_name(&diff->pair.profile, diff->blames.items[row].function->code_frame);
}

static sw_cell cell_of(const void *context, size_t row, size_t column)
{
    const sw_diff *diff = context;
    const sw_estimate *estimate = &diff->blames.items[row].estimate;
    switch (column) {
    case FINDING:
        return sw_cell_integer(-(int64_t)row);
    case NAME:
        return sw_cell_text(name_of(diff, row));
    case CHANGE:
        return sw_cell_real(sw_estimate_change(estimate));
    default:
        return sw_cell_real(estimate->values[column == VALUE ? SW_CANDIDATE : SW_BASE]);
    }
}

sw_status sw_changes_list(sw_diff *diff, const sw_listing *listing, sw_list_page *page, sw_error *error)
{
    *page = (sw_list_page){0};
    sw_name_search search;
    sw_name_search_begin(&search, listing->search);
    size_t kept = 0;
    for (size_t row = 0; row < diff->blames.count; row++) {
        if (sw_name_search_finds(&search, name_of(diff, row)))
            diff->blames.items[kept++] = diff->blames.items[row];
    }
    diff->blames.count = kept;
    SW_TRY(sw_name_search_end(&search, error));

    sw_listing unsearched = *listing;
    unsearched.search = (sw_slice){0};
    sw_list_rows rows = {.context = diff, .count = kept, .columns = sw_change_columns, .cell = cell_of};
    return sw_list_page_make(&rows, &unsearched, page, error);
}
