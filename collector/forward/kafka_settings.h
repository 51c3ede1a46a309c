/* The configuration and the log of a librdkafka client. Neither an error nor the log ever shows a property's value. */
#pragma once

#include <librdkafka/rdkafka.h>
#include <pthread.h>

#include "base/log.h"
#include "forward/forwarder.h"

/* A list of them ends in a zeroed one. */
typedef struct {
    const char *name;
    const char *value;
} sw_kafka_default;

typedef struct {
    sw_slice name; /* both end in a NUL */
    sw_slice value;
} sw_kafka_property;

/* It must not move, and is the `opaque` of its clients' callbacks. */
typedef struct {
    rd_kafka_conf_t *configuration; /* to which its owner may add callbacks */
    void *owner;
    SW_VEC(sw_kafka_property) properties;
    sw_arena texts;
    pthread_mutex_t log_lock; /* librdkafka logs from its own threads */
    sw_log_limit log_limit;
} sw_kafka_settings;

/* Uses the options' brokers, and their properties, which win over the defaults. Free it whatever the result. */
sw_status sw_kafka_settings_init(sw_kafka_settings *settings, const sw_forwarder_options *options,
                                 const sw_kafka_default *defaults, void *owner, sw_error *error);
/* After its clients are destroyed. It may be zeroed. */
void sw_kafka_settings_free(sw_kafka_settings *settings);

sw_status sw_kafka_settings_set(sw_kafka_settings *settings, const char *name, const char *value, sw_error *error);

sw_status sw_kafka_client_start(sw_kafka_settings *settings, rd_kafka_type_t type, rd_kafka_t **client,
                                sw_error *error);
/* In place of rd_kafka_destroy. */
void sw_kafka_client_stop(rd_kafka_t *client);

/* Any thread may call it. */
void sw_kafka_log(sw_kafka_settings *settings, sw_log_level level, const char *text);

sw_status sw_kafka_check_topic(const char *topic, sw_error *error);
