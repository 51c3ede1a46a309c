/* A collector that a command talks to, over one connection that is kept open. */
#pragma once

#include <curl/curl.h>

#include "base/buffer.h"
#include "cli/options.h"

typedef struct {
    const char *server;
    const char *token;
    const char *ca_file;
} sw_remote_settings;

/* Rows for a table of options whose settings `type` has a member `remote`. */
/* clang-format off */
#define SW_REMOTE_OPTIONS(type) \
    {"server", SW_OPTION_TEXT, offsetof(type, remote.server), "URL", "http://127.0.0.1:4040", "the collector"}, \
    {"token", SW_OPTION_TEXT, offsetof(type, remote.token), "TOKEN", NULL, "sent as a bearer token"}, \
    {"ca-file", SW_OPTION_TEXT, offsetof(type, remote.ca_file), "FILE", NULL, \
     "the certificates that vouch for an https server (default the system's)"}
/* clang-format on */

typedef struct {
    CURL *curl;
    sw_buffer address;       /* the server's URL, without a last slash */
    sw_buffer shown_address; /* the same without a user name or password; a C string */
    int64_t patience_ns;     /* how long one call goes on retrying */
    bool reached;            /* it has taken a connection at least once */
    bool gave_up;            /* the last call ran out of patience */
    sw_buffer reply;         /* the last call's body */
} sw_remote;

/* It must be closed whatever the result. */
sw_status sw_remote_open(sw_remote *remote, const sw_remote_settings *settings, sw_error *error);
void sw_remote_close(sw_remote *remote);

/* Whether the last reply was a file that lacks something: one whose query's coverage was not complete. */
bool sw_remote_is_incomplete(const sw_remote *remote);

/* Appends percent-encoded text to a path, such as one of its segments. */
void sw_target_put(sw_buffer *target, const char *text);
/* Appends a query parameter, unless the value is NULL. */
void sw_target_add(sw_buffer *target, const char *name, const char *value);

/* What the headers say of a body that is a file. */
typedef struct {
    const char *path; /* "-" for standard input */
    const char *key;  /* the Idempotency-Key, or NULL */
} sw_remote_file;

/* These succeed only on a 200, and otherwise give the collector's own words. `target` is a path and query. They retry
 * when the connection fails or the collector asks for it; `file` may be NULL. A 404 is
 * SW_ERR_NOT_FOUND, and a 409 SW_ERR_CONFLICT. */
sw_status sw_remote_get(sw_remote *remote, sw_buffer *target, sw_error *error);
sw_status sw_remote_delete(sw_remote *remote, sw_buffer *target, sw_error *error);
sw_status sw_remote_post(sw_remote *remote, sw_buffer *target, sw_slice body, const sw_remote_file *file,
                         sw_error *error);

/* A GET that only helps to explain the last reply, which it leaves in place. False on any failure. The caller frees
 * `reply` either way. */
bool sw_remote_ask_aside(sw_remote *remote, sw_buffer *target, sw_buffer *reply);
