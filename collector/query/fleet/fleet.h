/* Which functions and libraries cost the most CPU time across services, and which services run them. */
#pragma once

#include "query/fleet/service_costs.h"
#include "query/list/listing.h"

typedef enum {
    SW_FLEET_FUNCTIONS,
    SW_FLEET_LIBRARIES,
    SW_FLEET_SERVICES, /* that run the filter's function or library */
    SW_FLEET_LISTS,
} sw_fleet_list;

/* The orders of each list, as in sw_list_rows. */
extern const char *const *const sw_fleet_columns[SW_FLEET_LISTS];

typedef struct {
    sw_fleet_list list;
    sw_code_filter filter; /* without its search, which is the listing's */
    sw_listing listing;
} sw_fleet_spec;

typedef struct {
    sw_cost cost;
    sw_function_words function; /* for a service, the costliest form in which it has the filter's function */
    sw_slice library;           /* an id; empty for a function that is in several */
    sw_slice service;
    sw_sum service_total;
    size_t services;
} sw_fleet_row;

/* A zeroed one is empty. It borrows from the scan. */
typedef struct {
    SW_VEC(sw_fleet_row) rows; /* the page */
    size_t row_count;          /* of all pages */
    sw_cost chosen;            /* for services: the sum of all of them, whatever the search */
    sw_fleet_totals totals;
    sw_key_set libraries;
    sw_arena text;
} sw_fleet;

/* Free it whatever the result. */
sw_status sw_fleet_query(sw_scan *scan, const sw_fleet_spec *spec, sw_fleet *fleet, sw_error *error);
void sw_fleet_free(sw_fleet *fleet);
