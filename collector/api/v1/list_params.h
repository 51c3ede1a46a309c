/* The parameters that all lists take. */
#pragma once

#include "http/route.h"
#include "query/list/listing.h"

/* For a route's `parameters`. */
#define SW_LIST_PARAMETERS "q sort reverse offset limit"

/* `columns` are the values of `sort`, as in sw_list_rows. A limit of 0 gives SIZE_MAX. */
sw_status sw_request_listing(const sw_request *request, const char *const *columns, size_t usual_limit,
                             sw_listing *listing, sw_error *error);

/* Reads them, and makes the page. Free it whatever the result. */
sw_status sw_request_page(const sw_request *request, const sw_list_rows *rows, size_t usual_limit, sw_list_page *page,
                          sw_error *error);
