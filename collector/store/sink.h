/* Where uploads and deletions go: a local store, or a cluster's topic. Any thread may call these. */
#pragma once

#include "model/recording.h"
#include "store/upload.h"

#define SW_DEFAULT_TENANT "default"

typedef struct {
    sw_status status; /* SW_OK means durable, and visible to the next query */
    sw_error error;
    bool duplicate;
} sw_upload_outcome;

typedef void sw_upload_done(void *context, const sw_upload_outcome *outcome);

typedef struct sw_sink sw_sink;

struct sw_sink {
    /* Stores a finished recording. This uses up its symbols and tables, and may add warnings; the caller still destroys
     * it. With `more_coming`, it may wait a few milliseconds for other uploads to share its sync.
     *
     * `done` is called exactly once, on this thread or, perhaps before this call returns, on another. It must be quick,
     * and must not call the sink. The recording is no longer touched once it has been called. */
    void (*apply)(sw_sink *sink, sw_recording *recording, bool more_coming, sw_upload_done *done, void *context);

    /* Deletes these uploads, which come from a snapshot of the partition, with one durable tombstone. Their identities
     * and the state of their captures are forgotten, so that they can be sent again. */
    sw_status (*delete_uploads)(sw_sink *sink, sw_slice tenant, sw_slice service, const sw_upload *uploads,
                                size_t count, sw_error *error);

    /* Optional. Whether `apply` would take all these recordings of one upload: SW_ERR_LIMIT if their tenant would have
     * too many services, and for several, SW_ERR_CONFLICT if a key was used for other content. */
    sw_status (*admits)(sw_sink *sink, sw_recording *const *recordings, size_t count, sw_error *error);

    /* Optional. Whether uploads come faster than they are sealed, and should be held back. It never blocks. */
    bool (*is_behind)(const sw_sink *sink);

    bool knows_repeats; /* false in a cluster, where repeats are dropped later, and no outcome says `duplicate` */
};

/* `apply`, waiting for the outcome. */
sw_upload_outcome sw_sink_apply_and_wait(sw_sink *sink, sw_recording *recording);
