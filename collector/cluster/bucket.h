/* An S3 bucket, over libcurl. Any thread may call these, and each call blocks.
 *
 * Keys are made of letters, digits and "-_./". One that does not exist gives SW_ERR_NOT_FOUND, and a bucket that does
 * not answer gives SW_ERR_IO after a few tries. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/status.h"
#include "base/vec.h"

typedef struct sw_bucket sw_bucket;

typedef struct {
    const char *url; /* ENDPOINT/BUCKET, or ENDPOINT/BUCKET/PREFIX */
    const char *region;
    const char *access_key;
    const char *secret_key;
    const char *session_token; /* or NULL */
} sw_bucket_options;

/* Sends nothing. The options' strings outlive it. */
sw_status sw_bucket_open(const sw_bucket_options *options, sw_bucket **opened, sw_error *error);
void sw_bucket_close(sw_bucket *bucket);

/* These replace what `out` holds. A range that reaches past the end gives what there is. */
sw_status sw_bucket_get(sw_bucket *bucket, const char *key, sw_buffer *out, sw_error *error);
sw_status sw_bucket_get_range(sw_bucket *bucket, const char *key, uint64_t offset, uint64_t size, sw_buffer *out,
                              sw_error *error);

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
} sw_listing;

/* Appends, in byte order, the first `count_max` objects whose keys start with `prefix` and come after `after`, which
 * may be NULL. */
sw_status sw_bucket_list(sw_bucket *bucket, const char *prefix, const char *after, size_t count_max,
                         sw_listing *listing, sw_error *error);
void sw_listing_free(sw_listing *listing);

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
