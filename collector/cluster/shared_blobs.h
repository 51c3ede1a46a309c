/* Blobs that a whole cluster shares, as files/KIND/TENANT/NAME in the bucket.
 *
 * Symbols and settings are asked about all the time and seldom change, so each process keeps a list of them. Whoever
 * changes one also rewrites a small object, which the others watch. The other kinds are asked of the bucket. */
#pragma once

#include "cluster/bucket.h"
#include "store/blobs/blobs.h"

/* The prefix of the keys of all blobs of one kind. */
sw_path sw_shared_blobs_folder(sw_blob_kind kind);

sw_status sw_shared_blobs_open(sw_bucket *bucket, sw_blobs **opened, sw_error *error);
void sw_shared_blobs_close(sw_blobs *blobs);

/* Learns what other processes have changed. */
sw_status sw_shared_blobs_refresh(sw_blobs *blobs, sw_error *error);
