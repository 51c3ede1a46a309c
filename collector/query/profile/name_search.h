/* Finds functions by a piece of their name in any case, or by "/a regular expression/". An expression that is not
 * valid may be half typed, and is taken as plain text. */
#pragma once

#include "query/list/listing.h"
#include "query/scan/selector.h"

typedef struct {
    sw_list_search plain;
    sw_selector *pattern; /* or NULL */
    sw_status status;     /* of the first test that failed, after which nothing is found */
    sw_error failure;
} sw_name_search;

/* Empty text finds every name. */
void sw_name_search_begin(sw_name_search *search, sw_slice text);
bool sw_name_search_finds(sw_name_search *search, sw_slice name);
/* Frees it, and fails if a test had failed. */
sw_status sw_name_search_end(sw_name_search *search, sw_error *error);
