/* The XML in the replies of S3 and STS. */
#pragma once

#include "cluster/bucket.h"

/* Appends the objects of one page, without the first `hidden_bytes` of each key. `token` becomes what asks for the
 * next page, or empty after the last. A page may be empty and yet not the last. */
sw_status sw_bucket_read_page(sw_slice xml, size_t hidden_bytes, sw_bucket_listing *listing, sw_buffer *token,
                              sw_error *error);

/* Puts in each of the empty `texts` that of the last element with its name. False unless the document is whole, and
 * its outermost element is `root`. */
bool sw_bucket_read_elements(sw_slice xml, const char *root, const char *const *names, sw_buffer *texts, size_t count);

/* Each is empty if the reply does not say. */
typedef struct {
    char code[64]; /* such as "NoSuchKey" */
    char endpoint[256];
    char region[64];
} sw_bucket_refusal;

/* `root` is "Error" for S3. False if the bytes are anything else. */
bool sw_bucket_read_refusal(sw_slice xml, const char *root, sw_bucket_refusal *refusal);

/* What the enabled rules of a lifecycle configuration do under a prefix. */
typedef struct {
    bool expires_old_versions;   /* all of them */
    bool expires_delete_markers; /* all of them */
    bool expires_objects;        /* any that are current */
} sw_lifecycle;

bool sw_bucket_read_lifecycle(sw_slice xml, const char *prefix, sw_lifecycle *lifecycle);
