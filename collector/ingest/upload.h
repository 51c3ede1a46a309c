/* The way of one upload, whatever protocol brought it:
 *
 *   the connection's thread   sw_incoming_begin, then sw_incoming_receive for each piece of the body
 *   an upload worker          sw_incoming_store decodes it and hands it to the store
 *   the journal's thread      calls `done`, after a sync that it shares with other uploads
 *   the connection's thread   sw_incoming_answer
 */
#pragma once

#include "formats/decode.h"
#include "http/route.h"

typedef struct sw_incoming {
    /* Set by the protocol. */
    sw_upload_options options;
    SW_VEC(sw_label) labels;
    const char *time_unit; /* what the stated time was read as, if not seconds */
    /* Optional: turns `body` into `decoded`, in place of sw_decode_upload. */
    sw_status (*decode)(const sw_request *request, struct sw_incoming *upload, sw_error *error);

    int64_t body_size; /* as declared; negative if unknown */
    bool urgent;       /* its body may use the memory that other requests may not */
    sw_buffer body;
    sw_decoded decoded;
    bool duplicate;
} sw_incoming;

typedef struct sw_upload_protocol {
    /* Reads the parameters, before any of the body has come. */
    sw_status (*prepare)(const sw_request *request, sw_incoming *upload, sw_error *error);
    /* Writes the reply to an upload that was stored. */
    void (*answer)(const sw_request *request, const sw_incoming *upload, sw_response *response);
} sw_upload_protocol;

/* `protocol` is NULL for a route that only wants the body. `upload` is zeroed, and must be freed whatever the result.
 */
sw_status sw_incoming_begin(sw_incoming *upload, const sw_upload_protocol *protocol, const sw_request *request,
                            int64_t body_size, sw_error *error);

sw_status sw_incoming_receive(sw_incoming *upload, const sw_request *request, sw_slice bytes, sw_error *error);

/* `done` is called exactly once, as by sw_store_apply. After that call this function touches neither argument. */
void sw_incoming_store(sw_incoming *upload, const sw_request *request, sw_upload_done *done, void *context);

/* After an outcome of SW_OK: announces the recording, and writes the reply. */
void sw_incoming_answer(const sw_incoming *upload, const sw_upload_protocol *protocol, const sw_request *request,
                        sw_response *response);

/* For a route of another kind, or a subsystem: stores a finished recording, waits until it is durable, and announces it
 * to streams. The caller still destroys the recording. `duplicate` may be NULL. */
sw_status sw_collector_store(struct sw_collector *collector, sw_recording *recording, bool *duplicate, sw_error *error);

/* It may be freed again. */
void sw_incoming_free(sw_incoming *upload);

/* The id by which replies, events and /v1/recordings know it. */
static inline sw_identity sw_recording_id(const sw_recording *recording)
{
    return sw_identity_is_set(recording->capture) ? recording->capture : recording->identity;
}
