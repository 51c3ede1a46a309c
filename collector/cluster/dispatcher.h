/* Writes uploads and deletions to the topic. Any thread may call these. */
#pragma once

#include "cluster/settings.h"

#define SW_SPILL_FOLDER "spilled/"

typedef struct sw_dispatcher sw_dispatcher;

sw_status sw_dispatcher_start(const sw_cluster_site *site, sw_dispatcher **started, sw_error *error);

/* What is still on its way is reported as failed. It may be NULL. */
void sw_dispatcher_stop(sw_dispatcher *dispatcher);

/* As sw_store_apply. SW_OK means that every in-sync replica has it. Whether it is a repeat is not known here. */
void sw_dispatcher_send(sw_dispatcher *dispatcher, const sw_recording *recording, sw_upload_done *done, void *context);

/* As sw_store_delete, and waits for the broker. */
sw_status sw_dispatcher_delete(sw_dispatcher *dispatcher, sw_slice tenant, sw_slice service, const sw_upload *uploads,
                               size_t count, sw_error *error);

/* Where a parcel lies that is too large for Kafka. */
sw_path sw_spill_key(sw_identity spilled);
