/* The durable queue between aggregation and Kafka, and each partition's cursor.
 *
 *     cursors              every cursor, and the sequence number of the last committed batch
 *     epochs               see forward/epochs.h
 *     SEQUENCE.batch       messages that wait to be delivered: each is a key and a value, with their sizes in front
 *     SEQUENCE.refused     those of a batch that the broker refused for good; queued again at the next start
 *     SEQUENCE.damaged     a batch that failed its checksum; left until retention removes it
 *
 * All are written by sw_files_save. A commit syncs the batch, then replaces `cursors`, which is the instant at which
 * both take effect: a batch past the sequence in `cursors` was never sent, and is removed at the next start.
 *
 * One thread may add and commit while another takes and finishes. Any thread may read cursors and totals. */
#pragma once

#include "base/cursor.h"
#include "base/files.h"
#include "store/source.h"

#define SW_EPOCHS_MAGIC "SWEPOCHS"

typedef struct sw_outbox sw_outbox;

/* How far a partition has been aggregated. */
typedef struct {
    int64_t number; /* uploads up to this one are done, */
    /* and, while a very long upload is sent in parts, so are the next one's records before `resume_ns`. */
    int64_t resume_ns;
    bool partial;
} sw_outbox_cursor;

typedef struct {
    sw_slice key;
    sw_slice value;
} sw_outbox_message;

static inline void sw_outbox_message_put(sw_buffer *messages, sw_outbox_message message)
{
    sw_buffer_put_sized(messages, message.key);
    sw_buffer_put_sized(messages, message.value);
}

/* Steps through what sw_outbox_message_put wrote. */
static inline bool sw_outbox_message_next(sw_cursor *at, sw_outbox_message *message)
{
    if (sw_cursor_left(at) == 0)
        return false;
    message->key = sw_cursor_sized(at);
    message->value = sw_cursor_sized(at);
    return !at->failed;
}

/* Creates the directory if need be. Fails if the cursors are damaged, since no guess at them would be exact. */
sw_status sw_outbox_open(const sw_files *files, const char *directory, uint64_t bytes_max, sw_outbox **outbox,
                         sw_error *error);
void sw_outbox_close(sw_outbox *outbox);

/* The committed cursor; zeroed for a partition that has none. */
sw_outbox_cursor sw_outbox_get_cursor(sw_outbox *outbox, sw_slice tenant, sw_slice service);

/* Steps through the partitions that have a cursor, from `index` 0. The names last until cursors are dropped. */
bool sw_outbox_partition(sw_outbox *outbox, size_t index, sw_slice *tenant, sw_slice *service);

/* Whether `bytes` more stay within the bound. An empty outbox has room for anything. */
bool sw_outbox_has_room(sw_outbox *outbox, size_t bytes);

/* Stages messages, and the cursor that they bring the partition to: both or neither. Not after a failed commit. */
sw_status sw_outbox_add(sw_outbox *outbox, sw_slice tenant, sw_slice service, sw_outbox_cursor cursor,
                        sw_slice messages, sw_error *error);

/* Drops the cursors of all other partitions than these: at once, and on disk with the next commit. For the adding
 * thread, when no commit is due. */
sw_status sw_outbox_keep_cursors(sw_outbox *outbox, const sw_partition_list *partitions, sw_error *error);

bool sw_outbox_is_commit_due(const sw_outbox *outbox);
size_t sw_outbox_staged_bytes(const sw_outbox *outbox);

/* Makes what was staged durable. A commit that failed may yet have reached the disk, so it must be repeated until it
 * succeeds before anything more is added. */
sw_status sw_outbox_commit(sw_outbox *outbox, sw_error *error);

/* Reads the oldest batch into an empty buffer; SW_ERR_NOT_FOUND if there is none. A damaged batch is logged, set aside
 * and passed over. */
sw_status sw_outbox_take(sw_outbox *outbox, sw_buffer *messages, sw_error *error);

/* Removes the batch last taken, of which all but the `refused` messages were delivered. May be repeated on failure. */
sw_status sw_outbox_finish(sw_outbox *outbox, sw_slice refused, sw_error *error);

typedef struct {
    uint64_t messages;
    uint64_t bytes;
} sw_outbox_totals;

/* Of what is committed and not finished. */
sw_outbox_totals sw_outbox_get_totals(sw_outbox *outbox);

/* As sw_store_verify, for the outbox of a data directory. Adds to `*problems`. */
sw_status sw_outbox_verify(const sw_files *files, const char *data_directory,
                           void (*found)(void *context, const char *path, const char *problem), void *context,
                           uint64_t *problems, sw_error *error);
