/* The client libraries that one tenant has heard from lately. The caller does the locking. A zeroed table is empty. */
#pragma once

#include "base/key_set.h"
#include "steering/orders.h"

#define SW_CLIENTS_MAX 250000

typedef struct {
    /* As its header says. A text that is missing or unfit is empty, and such a number 0. */
    char library[32];
    char state[12];
    char order[SW_ORDER_ID_SIZE];
    bool takes_orders;
    int32_t rate;
    int32_t rate_max;

    int64_t last_seen_ns;
    int64_t listed_until_ns;
} sw_client;

typedef struct {
    sw_key_set series; /* packed labels */
    SW_VEC(sw_client) clients;
    int64_t sweep_due_ns;
} sw_client_table;

/* Reads "library=c/0.1.0; state=recording; rate=100". What it does not know, it skips. */
sw_client sw_client_parse(sw_slice header);

/* A client that finds no room is not listed, and gets its orders all the same. */
void sw_clients_note(sw_client_table *table, sw_slice series, sw_client client, int64_t now_ns);

/* Appends those that are listed now, for another process to read. */
void sw_clients_write(const sw_client_table *table, int64_t now_ns, sw_buffer *out);

/* Adds what sw_clients_write wrote. Of two reports of one client, the later counts. False when memory runs out. */
bool sw_clients_merge(sw_client_table *table, sw_slice bytes, int64_t now_ns);

void sw_clients_free(sw_client_table *table);
