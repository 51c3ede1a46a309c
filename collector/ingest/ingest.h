/* The one path of every upload, whatever brought it: decode it, admit its series, store it, and announce it.
 * Any thread may call these. */
#pragma once

#include "formats/decode.h"
#include "ingest/partial_uploads.h"
#include "ingest/series_limit.h"
#include "store/waiter.h"

typedef struct {
    sw_sink *sink;
    struct sw_symbol_store *symbols; /* optional: told of the builds that uploads need named */
    size_t inflated_bytes_max;
    bool keeps_secrets;                     /* crashes are not scrubbed */
    atomic_uint_least64_t unreadable_items; /* of Sentry's envelopes */
    sw_series_limit series;
    sw_partial_uploads partials;
    /* Told of each recording that is durable and no duplicate. */
    void (*announce)(void *context, const sw_recording *recording);
    void *announce_context;
} sw_ingest;

typedef struct sw_incoming sw_incoming;

/* Turns `body` into `decoded`. */
typedef sw_status sw_upload_decoder(const void *context, sw_incoming *upload, sw_error *error);

/* An upload on its way. A zeroed one is empty. */
struct sw_incoming {
    sw_upload_options options;
    SW_VEC(sw_label) labels; /* room for those of the options */
    sw_slice stated_time;
    const char *time_unit;     /* what that was read as, if not seconds */
    bool asks_for_orders;      /* it is from a client library, which sends empty ones for their replies */
    bool is_dry_run;           /* it is read, and not stored */
    sw_upload_decoder *decode; /* NULL for sw_decode_upload */
    const void *decode_context;
    sw_buffer body;

    sw_decoded decoded;
    bool duplicate;

    /* For ingest, while an upload's several recordings are being stored. */
    atomic_size_t open; /* those in flight, and one while more may follow */
    atomic_bool failed;
    atomic_bool any_new;
    sw_upload_outcome outcome; /* written by whoever set `failed` */
    sw_partial_uploads *partials;
    sw_partial_upload partial;
    sw_upload_done *done;
    void *done_context;
};

/* Decodes, admits and stores it, without waiting for the disk. The last three arguments are as for the sink's `apply`.
 * Several recordings are a duplicate only if all are. A refusal stores none. After a fault some may be stored, and a
 * retry finds those as duplicates. Since `done` must be quick, it is the caller that announces an upload which was
 * stored and is no duplicate. */
void sw_ingest_upload(sw_ingest *ingest, sw_incoming *upload, bool more_coming, sw_upload_done *done, void *context);
void sw_ingest_announce(sw_ingest *ingest, const sw_decoded *decoded);

/* For a recording that is already finished: admits it, waits until it is durable, and announces it. The caller still
 * destroys it. */
sw_status sw_ingest_recording(sw_ingest *ingest, sw_recording *recording, sw_error *error);

typedef struct {
    sw_recording *recording;
    sw_waiter waiter; /* has the outcome afterwards */
} sw_ingesting;

/* The same for several, which share a sync. Each succeeds or fails alone. */
void sw_ingest_recordings(sw_ingest *ingest, sw_ingesting *items, size_t count);

/* It may be freed again. */
void sw_incoming_free(sw_incoming *upload);

/* The id by which replies, events and /v1/recordings know it. */
static inline sw_identity sw_recording_id(const sw_recording *recording)
{
    return sw_identity_is_set(recording->capture) ? recording->capture : recording->identity;
}
