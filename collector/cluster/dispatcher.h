/* Writes uploads and deletions to the topic. Any thread may call these. */
#pragma once

#include "cluster/dictionary_maker.h"
#include "cluster/settings.h"
#include "store/sink.h"

#define SW_SPILL_FOLDER "spilled/"

typedef struct sw_dispatcher sw_dispatcher;

sw_status sw_dispatcher_start(const sw_cluster_site *site, sw_dispatcher **started, sw_error *error);

/* What is still on its way is reported as failed. It may be NULL. */
void sw_dispatcher_stop(sw_dispatcher *dispatcher);

/* SW_OK means that every in-sync replica has it. Whether an upload is a repeat is not known here. */
sw_sink *sw_dispatcher_sink(sw_dispatcher *dispatcher);

/* Gives up its dictionaries for a while. */
void sw_dispatcher_make_room(sw_dispatcher *dispatcher);

typedef struct {
    uint64_t topic_bytes; /* of the messages that Kafka has confirmed */
    sw_dictionary_maker_stats dictionaries;
} sw_dispatcher_stats;

sw_dispatcher_stats sw_dispatcher_get_stats(sw_dispatcher *dispatcher);

/* Where a message lies that is too large for Kafka. */
sw_path sw_spill_key(sw_identity spilled);
