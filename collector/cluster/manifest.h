/* A manifest: all that one shard holds, as of one offset in its Kafka partition. docs/internals/cluster.md gives the
 * bytes.
 *
 * Manifests are numbered from 1, and each is written once, with If-None-Match. The newest is the truth. Their keys
 * count down, so that a listing of one key finds it. */
#pragma once

#include "cluster/object_cache.h"
#include "store/mirror.h"

/* A file of the shard's store. A small one is held here, and a larger one in an object. */
typedef struct {
    sw_slice path;
    sw_slice object; /* its name, or empty */
    sw_slice content;
} sw_manifest_file;

/* How far a shard has come. */
typedef struct {
    int64_t next_offset;
    int64_t complete_until_ns; /* it holds every upload that was acknowledged before this */
    int64_t clock_ns;          /* the same, or the latest arrival among its uploads if that is later */
    int64_t lost_messages;     /* that were gone from the topic, or unreadable */
    int64_t last_loss_ns;
    int64_t last_written_ns; /* the latest time that Kafka gave for any of its messages */
    /* After its partition lost its end and was read from the start again: below this offset, what was written before
     * this time has been taken already. */
    int64_t rewound_offset;
    int64_t rewound_ns;
    int64_t highest_written_ns; /* as `last_written_ns`, even if that is in the future; 0 if it is not known */
} sw_shard_progress;

/* A zeroed one is that of a new shard. */
typedef struct {
    uint64_t number;
    sw_shard_progress progress;
    SW_VEC(sw_manifest_file) files;        /* for the next builder */
    SW_VEC(sw_shard_partition) partitions; /* for queriers: each service's chunks, by their objects' names */
    sw_arena arena;                        /* what those point at */
} sw_manifest;

void sw_manifest_free(sw_manifest *manifest);

/* Into an empty buffer, which shows any failure. No two calls give the same bytes. */
void sw_manifest_write(const sw_manifest *manifest, sw_buffer *out);

/* Fills a zeroed manifest, which must be freed whatever the result. */
sw_status sw_manifest_read(sw_slice bytes, sw_manifest *manifest, sw_error *error);

/* With a number of 0: the prefix of all the shard's keys. */
sw_path sw_manifest_key(size_t shard, uint64_t number);

/* 0 if the shard has none. */
sw_status sw_manifest_find_newest(sw_bucket *bucket, size_t shard, uint64_t *number, sw_error *error);

/* As sw_manifest_read. Number 0 is the empty one. */
sw_status sw_manifest_fetch(sw_bucket *bucket, size_t shard, uint64_t number, sw_manifest *manifest, sw_error *error);

/* SW_ERR_CONFLICT if another builder has taken the number or gone past it. After any other failure the bytes may have
 * been stored, so the same ones must be published again before any others. */
sw_status sw_manifest_publish(sw_bucket *bucket, size_t shard, uint64_t number, sw_slice bytes, sw_error *error);
