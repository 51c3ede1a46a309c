/* Orders to client libraries, which ride on the replies to their uploads. docs/reference/steering.md has the protocol.
 * Any thread may call these. */
#pragma once

#include "steering/clients.h"
#include "store/blobs/blobs.h"

typedef struct sw_steering sw_steering;

/* In a cluster, it reads others' orders and tells them of its clients every `refresh_ns`; alone, that is 0. It must be
 * stopped whatever the result. Stopping takes NULL. */
sw_status sw_steering_start(sw_blobs *blobs, int64_t refresh_ns, sw_steering **steering, sw_error *error);
void sw_steering_stop(sw_steering *self);

/* The order is durable, and in force, once this returns SW_OK. */
sw_status sw_steering_order(sw_steering *self, sw_slice tenant, sw_order order, sw_slice selector, sw_error *error);

/* Copies the orders, of which some may have expired, to an empty list. Free it whatever the result. */
sw_status sw_steering_list_orders(sw_steering *self, sw_slice tenant, sw_order_list *orders, sw_error *error);

typedef struct {
    sw_slice tenant;
    sw_selector *selector;
    int64_t now_ns;
    bool sorted;                                              /* by service and instance */
    sw_status (*check)(const void *context, sw_error *error); /* its failure ends the query */
    const void *check_context;
} sw_client_query;

typedef struct {
    sw_slice series;
    sw_client client;
} sw_listed_client;

typedef struct {
    SW_VEC(sw_listed_client) clients;
    sw_client_table all; /* holds their labels */
} sw_client_listing;

/* Fills a zeroed listing with the clients that any process has heard from lately. Free it whatever the result. */
sw_status sw_steering_list_clients(sw_steering *self, const sw_client_query *query, sw_client_listing *listing,
                                   sw_error *error);
void sw_client_listing_free(sw_client_listing *listing);

/* Notes a client that has uploaded to `series` with this header. False if it is to be told nothing. */
bool sw_steering_check_in(sw_steering *self, sw_slice tenant, sw_slice series, sw_slice header, sw_standing *told);
