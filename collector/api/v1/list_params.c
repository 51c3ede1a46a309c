#include "api/v1/list_params.h"

#include "api/v1/query_params.h"

sw_status sw_request_listing(const sw_request *request, const char *const *columns, size_t usual_limit,
                             sw_listing *listing, sw_error *error)
{
    *listing = (sw_listing){.search = sw_request_parameter(request, "q")};
    int64_t offset = 0;
    SW_TRY(sw_query_choice(request, "sort", columns, &listing->order, error));
    SW_TRY(sw_request_flag(request, "reverse", &listing->reverse, error));
    SW_TRY(sw_request_integer(request, "offset", 0, INT64_MAX, &offset, error));
    listing->offset = (size_t)offset;
    return sw_query_limit(request, usual_limit, &listing->limit, error);
}

sw_status sw_request_page(const sw_request *request, const sw_list_rows *rows, size_t usual_limit, sw_list_page *page,
                          sw_error *error)
{
    *page = (sw_list_page){0};
    sw_listing listing;
    SW_TRY(sw_request_listing(request, rows->columns, usual_limit, &listing, error));
    return sw_list_page_make(rows, &listing, page, error);
}
