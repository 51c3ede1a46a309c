/* Sentry's sessions, stored as recordings, which makes them as durable, bounded and shared as any other.
 *
 * Each update of a session is a point at the session's start, named by its status. Nothing is merged on arrival: a
 * query joins the updates by their id (crash/health/health.h), so neither their order nor a repeat matters. */
#pragma once

#include "ingest/ingest.h"

#define SW_SESSIONS_FORMAT "sessions"

/* A point's attributes. One without an id stands for as many sessions as its amount. */
#define SW_SESSION_ID_KEY "session_id"
#define SW_SESSION_USER_KEY "user_id"

/* A session ends as the worst that any of its updates says. */
typedef enum {
    SW_SESSION_HEALTHY,
    SW_SESSION_ERRORED,
    SW_SESSION_ABNORMAL,
    SW_SESSION_CRASHED,
    SW_SESSION_STATUSES,
} sw_session_status;

extern const char *const sw_session_status_names[SW_SESSION_STATUSES];

/* One envelope's sessions, in a recording for each release and environment. Set `options` and zero the rest. */
typedef struct {
    sw_upload_options options;
    sw_key_set series;
    SW_VEC(sw_recording *) recordings;
    sw_identity content;
    size_t unreadable; /* items */
} sw_session_batch;

/* Adds a `session` or `sessions` item. One that cannot be read is no failure: it is counted, here and in the coverage.
 */
sw_status sw_session_batch_add(sw_session_batch *batch, sw_slice payload, sw_error *error);

/* Finishes the recordings. The same items with the same `sending` are a retry. */
sw_status sw_session_batch_finish(sw_session_batch *batch, sw_identity sending, sw_error *error);

void sw_session_batch_free(sw_session_batch *batch);
