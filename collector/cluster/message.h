/* What gateways write to the topic of uploads. docs/internals/cluster.md gives the bytes. */
#pragma once

#include "cluster/message_symbols.h"
#include "store/upload.h"

/* The numbers are stored. */
typedef enum {
    SW_MESSAGE_RECORDING = 0,
    SW_MESSAGE_DELETION = 1,
    SW_MESSAGE_REFERENCE = 2, /* to another message, which is too large for Kafka and lies in the bucket */
    SW_MESSAGE_KINDS,
} sw_message_kind;

/* Each writes into an empty buffer, which shows any failure. The recording is finished, and its step has not run.
 * `match` is of its symbols, or NULL. */
void sw_message_write_recording(const sw_recording *recording, const sw_symbol_match *match, sw_buffer *out);
void sw_message_write_deletion(sw_slice tenant, sw_slice service, const sw_upload *uploads, size_t count,
                               sw_buffer *out);
void sw_message_write_reference(sw_identity spilled, sw_buffer *out);

typedef struct {
    sw_message_kind kind;
    sw_recording *recording; /* validated, and ready for the store */
    sw_slice tenant;         /* these three are a deletion's */
    sw_slice service;
    SW_VEC(sw_upload) uploads; /* with their numbers, identities and captures */
    sw_identity spilled;
    sw_buffer content; /* the rest borrows from these two */
    sw_dictionary *dictionary;
} sw_message;

/* Gives the dictionary that a message names, retained. */
typedef struct {
    sw_status (*find)(void *context, const sw_dictionary_name *name, sw_dictionary **found, sw_error *error);
    void *context;
} sw_dictionary_source;

/* SW_ERR_CORRUPT if it is damaged, SW_ERR_UNSUPPORTED if a later release wrote it; or what the source fails with.
 * Without a source, one that names a dictionary is damaged. Free it whatever the result. */
sw_status sw_message_read(sw_slice bytes, const sw_dictionary_source *source, sw_message *message, sw_error *error);
void sw_message_free(sw_message *message);
