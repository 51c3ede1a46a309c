/* Blobs that a whole cluster shares, as files/KIND/TENANT/NAME in the bucket.
 *
 * Symbols and settings are asked about all the time and seldom change, so each process keeps a list of them. Whoever
 * changes one also rewrites a small object, which the others watch. The other kinds are asked of the bucket. */
#pragma once

#include "cluster/bucket.h"
#include "store/blobs/blobs.h"

/* The prefix of the keys of all blobs of one kind. */
sw_path sw_shared_blobs_folder(sw_blob_kind kind);

/* Symbols, the inbox and pieces are limited as in a directory, by what this process last saw and has added since. */
sw_status sw_shared_blobs_open(sw_bucket *bucket, uint64_t disk_bytes_max, sw_blobs **opened, sw_error *error);
void sw_shared_blobs_close(sw_blobs *blobs);

/* Learns what other processes have changed. */
sw_status sw_shared_blobs_refresh(sw_blobs *blobs, sw_error *error);

/* Learns how much waits in the inbox and among the pieces, while this process adds to them. One thread calls it. */
sw_status sw_shared_blobs_recount(sw_blobs *blobs, const atomic_bool *stopping, sw_error *error);
