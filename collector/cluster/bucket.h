/* An S3 bucket, over libcurl. Any thread may call these, and each call blocks.
 *
 * Keys are made of letters, digits and "-_./". One that does not exist gives SW_ERR_NOT_FOUND, and a bucket that does
 * not answer gives SW_ERR_IO after a few tries; one that asks for patience, after some seconds. Each SW_ERR_IO is also
 * logged here, within a limit, since some callers can only go on without the answer. No redirect is followed. */
#pragma once

#include <stdatomic.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/status.h"
#include "base/vec.h"
#include "cluster/bucket_address.h"

typedef struct sw_bucket sw_bucket;

typedef struct {
    const char *url; /* ENDPOINT/BUCKET, or ENDPOINT/BUCKET/PREFIX */
    const char *region;
    const char *access_key;
    const char *secret_key;
    const char *session_token; /* or NULL */
    const char *credentials;   /* "keys" for those three, or another source of credentials.c */
    const char *addressing;    /* "path" or "virtual" */
} sw_bucket_options;

/* Gets credentials, and sends nothing to the bucket. The options' strings outlive it. */
sw_status sw_bucket_open(const sw_bucket_options *options, sw_bucket **opened, sw_error *error);
void sw_bucket_close(sw_bucket *bucket);

/* These replace what `out` holds. A range that reaches past the end gives what there is. */
sw_status sw_bucket_get(sw_bucket *bucket, const char *key, sw_buffer *out, sw_error *error);
sw_status sw_bucket_get_range(sw_bucket *bucket, const char *key, uint64_t offset, uint64_t size, sw_buffer *out,
                              sw_error *error);

/* The XML of a setting of the whole bucket, such as "lifecycle". Its failure is the caller's to log. */
sw_status sw_bucket_get_setting(sw_bucket *bucket, const char *name, sw_buffer *out, sw_error *error);

/* What stands before every key: nothing, or text that ends in a slash. */
const char *sw_bucket_prefix(const sw_bucket *bucket);

sw_status sw_bucket_put(sw_bucket *bucket, const char *key, sw_slice content, sw_error *error);

/* SW_ERR_CONFLICT if the key exists, which may be from an earlier try of this same call. */
sw_status sw_bucket_put_new(sw_bucket *bucket, const char *key, sw_slice content, sw_error *error);

/* Stores `content` unless the key exists, and gives in `stored` whichever it then holds. */
sw_status sw_bucket_settle(sw_bucket *bucket, const char *key, sw_slice content, sw_buffer *stored, sw_error *error);

/* Sends the first `size` bytes of an open file. */
sw_status sw_bucket_put_file(sw_bucket *bucket, const char *key, int file, uint64_t size, sw_error *error);

/* Succeeds for a key that does not exist too. */
sw_status sw_bucket_remove(sw_bucket *bucket, const char *key, sw_error *error);

typedef struct {
    const char *key;
    uint64_t size;
    int64_t modified_ns;
} sw_listed_object;

/* A zeroed one is empty. */
typedef struct {
    SW_VEC(sw_listed_object) objects;
    sw_arena keys;
} sw_bucket_listing;

/* Appends, in byte order, the first `count_max` objects whose keys start with `prefix`. */
sw_status sw_bucket_list(sw_bucket *bucket, const char *prefix, size_t count_max, sw_bucket_listing *listing,
                         sw_error *error);
void sw_bucket_listing_free(sw_bucket_listing *listing);

/* Ask this before giving up an object that came damaged, in `given_size` bytes, or not at all: a proxy may have put a
 * page of its own in the object's place, or a cache may remember that it was absent. SW_OK if a listing agrees. */
sw_status sw_bucket_confirm_loss(sw_bucket *bucket, const char *key, size_t given_size, sw_error *error);

/* Visits all of them, holding a page at a time. It ends early, with SW_OK, once `stopping` is set. */
typedef sw_status sw_object_visitor(void *context, const sw_listed_object *object, sw_error *error);
sw_status sw_bucket_walk(sw_bucket *bucket, const char *prefix, sw_object_visitor *visit, void *context,
                         const atomic_bool *stopping, sw_error *error);

typedef enum {
    SW_BUCKET_GET,
    SW_BUCKET_PUT,
    SW_BUCKET_LIST,
    SW_BUCKET_DELETE,
    SW_BUCKET_OPERATIONS,
} sw_bucket_operation;

typedef struct {
    uint64_t requests[SW_BUCKET_OPERATIONS];
    uint64_t failures;
    uint64_t sent_bytes;
    uint64_t received_bytes;
} sw_bucket_stats;

sw_bucket_stats sw_bucket_get_stats(sw_bucket *bucket);
