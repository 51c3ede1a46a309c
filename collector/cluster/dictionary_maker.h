/* A gateway's side of dictionaries: learns which symbols each service keeps sending, and writes them to the bucket on a
 * thread of its own. No upload waits for that, and none fails by it. Any thread may call these. */
#pragma once

#include "cluster/dictionary.h"
#include "cluster/settings.h"
#include "model/recording.h"

typedef struct sw_dictionary_maker sw_dictionary_maker;

sw_status sw_dictionary_maker_start(sw_bucket *bucket, sw_dictionary_maker **started, sw_error *error);
/* It may be NULL. */
void sw_dictionary_maker_stop(sw_dictionary_maker *maker);

/* Writes the recording's message as sw_message_write_recording does, with its service's dictionary if there is one.
 * Returns the time after which the message must not be acknowledged, since that dictionary may go; or INT64_MAX. */
int64_t sw_dictionary_maker_write(sw_dictionary_maker *maker, size_t shard, const sw_recording *recording,
                                  sw_buffer *out);

/* Soon frees all its memory, and takes none for long enough that a large request can be sent again. */
void sw_dictionary_maker_pause(sw_dictionary_maker *maker);

typedef struct {
    uint64_t uploads; /* whose messages refer to a dictionary */
    uint64_t bytes;   /* of memory */
} sw_dictionary_maker_stats;

sw_dictionary_maker_stats sw_dictionary_maker_get_stats(sw_dictionary_maker *maker);
