/* The SASL user and password that all Kafka clients of this process share, and that may change while they run.
 * Any thread may call these. */
#pragma once

#include <librdkafka/rdkafka.h>
#include <stdbool.h>

#include "base/status.h"

/* Reads each from its file. Clients use them from their next sign-in on. After a failure the earlier ones stay. */
sw_status sw_kafka_login_load(const char *username_path, const char *password_path, sw_error *error);

/* Puts them, if there are any, into the configuration of a client that is about to be made. */
void sw_kafka_login_configure(rd_kafka_conf_t *configuration);

/* Keeps a client up to date, until it is removed. False if memory runs out. */
bool sw_kafka_login_add_client(rd_kafka_t *client);
void sw_kafka_login_remove_client(const rd_kafka_t *client);
