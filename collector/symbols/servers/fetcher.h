/* Fetches what a symbol store finds missing from the operator's symbol servers, in the background.
 *
 * Every process of a cluster fetches what it meets, after a look at the shared store. Two may fetch one file at once,
 * and then store the same bytes. */
#pragma once

#include "symbols/servers/server_list.h"
#include "symbols/servers/wanted.h"

typedef struct sw_symbol_fetcher sw_symbol_fetcher;

/* Gives NULL if no server is listed. Call it before other threads use the store, which must outlive the fetcher. */
sw_status sw_symbol_fetcher_start(const sw_symbol_server_settings *settings, sw_symbol_store *symbols,
                                  sw_symbol_fetcher **fetcher, sw_error *error);
/* Call it once no other thread uses the store. Accepts NULL. */
void sw_symbol_fetcher_stop(sw_symbol_fetcher *self);

typedef struct {
    uint64_t requests[SW_FETCH_OUTCOMES];
    uint64_t bytes;
    uint64_t remembered;
    uint64_t dropped; /* for lack of room */
    uint64_t servers_down;
} sw_symbol_fetcher_stats;

sw_symbol_fetcher_stats sw_symbol_fetcher_get_stats(sw_symbol_fetcher *self);
