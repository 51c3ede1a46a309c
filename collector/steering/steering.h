/* Orders to client libraries, which ride on the replies to their uploads. docs/steering.md has the protocol.
 * Any thread may call these. */
#pragma once

#include <pthread.h>

#include "api/subsystem.h"
#include "encoding/json/writer.h"
#include "http/route.h"
#include "steering/clients.h"

extern const sw_subsystem sw_steering_subsystem;

/* One tenant's. It lasts as long as the server. */
typedef struct {
    pthread_mutex_t change_lock; /* held while an order is saved; taken before `lock` */
    pthread_mutex_t lock;
    sw_order_list orders;
    uint64_t orders_generation; /* under `change_lock`: that of the settings which they were read from */
    sw_client_table clients;    /* that this process has heard from */
    bool clients_changed;
} sw_fleet;

/* NULL when memory runs out. */
sw_fleet *sw_steering_fleet(const sw_request *request);

/* The order is durable, and in force, once this returns SW_OK. */
sw_status sw_steering_order(const sw_request *request, sw_order order, sw_slice selector, sw_error *error);

/* Fills an empty table with the tenant's clients that any process has heard from lately. Free it whatever the result.
 */
sw_status sw_steering_clients(const sw_request *request, sw_client_table *clients, sw_error *error);

/* If the upload came from a client library, notes the client and writes the reply's member "steering". */
void sw_steering_answer(const sw_request *request, sw_slice series, sw_json_writer *json);
