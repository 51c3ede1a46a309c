/* One shard while a builder owns it: a store and a forwarder, on the disk that its newest manifest describes.
 * One thread calls these; the forwarder's may publish too.
 *
 * Nothing that it does counts until a manifest is published, and of two builders that follow the same manifest only one
 * can publish the next. So Kafka's choice of owner matters only for progress, never for the totals. */
#pragma once

#include "cluster/manifest.h"
#include "cluster/settings.h"

typedef struct sw_shard sw_shard;

/* Also publishes a manifest, which ends whatever an earlier owner is still doing. */
sw_status sw_shard_open(const sw_cluster_site *site, size_t number, sw_shard **opened, sw_error *error);

/* With `publishes`, it first forwards and publishes what it can. */
void sw_shard_close(sw_shard *shard, bool publishes);

/* How far it has come, published or not. */
sw_shard_progress sw_shard_get_progress(sw_shard *shard);

/* What became of a message. */
typedef enum {
    SW_TAKEN_STORED,
    SW_TAKEN_DUPLICATE,
    SW_TAKEN_REFUSED, /* a single process would have refused the upload */
    SW_TAKEN_LOST,
    SW_TAKEN_OUTCOMES,
} sw_taken;

typedef struct {
    int64_t offset;
    int64_t written_ns; /* as Kafka has it */
    sw_slice bytes;
} sw_kafka_record;

/* Takes the topic's next message. On failure nothing has changed, and it is to be given again. */
sw_status sw_shard_take(sw_shard *shard, sw_kafka_record record, sw_taken *taken, sw_error *error);

/* Kafka no longer has the messages before this offset. */
void sw_shard_begins_at(sw_shard *shard, int64_t offset);

/* A partition may lose its end and grow past the shard's offset again before it is next read, and offsets then show
 * nothing. But the records that took the lost offsets are later than any that the shard has read. A seam is a place
 * where that may have happened: every record that the shard read before `offset` was written by `written_ns`. */
typedef struct {
    int64_t offset;
    int64_t written_ns;
} sw_seam;

/* False once none is left to check in this round. Otherwise the second call is told the first offset that Kafka now
 * has with a later time, and counts the records from there to the seam as lost. */
bool sw_shard_next_seam(sw_shard *shard, sw_seam *seam);
void sw_shard_seam_checked(sw_shard *shard, int64_t first_later);

/* It has taken all that the topic held at this time. */
void sw_shard_caught_up(sw_shard *shard, int64_t time_ns);

/* Seals what it has taken, and publishes a manifest. After SW_ERR_CONFLICT it can only be closed. */
sw_status sw_shard_publish(sw_shard *shard, sw_error *error);

sw_forwarder_stats sw_shard_forwarder_stats(sw_shard *shard);
