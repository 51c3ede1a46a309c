/* The credentials that sign requests to the bucket, kept fresh by a thread of their own.
 *
 * They come from the one source that the operator named. There is no chain of sources, so AWS's variables alone make
 * the collector contact nothing. */
#pragma once

#include "cluster/bucket.h"

typedef struct {
    char access_key[256];
    char secret_key[256];
    char session_token[8192]; /* or empty */
    int64_t expires_ns;       /* or 0 */
} sw_credentials;

typedef struct sw_credential_provider sw_credential_provider;

/* Fails unless the source gives credentials now. The options outlive it. */
sw_status sw_credential_provider_start(const sw_bucket_options *options, const sw_bucket_address *address,
                                       sw_credential_provider **started, sw_error *error);
void sw_credential_provider_stop(sw_credential_provider *provider);

/* The newest that the source gave. It never waits for the source. */
void sw_credential_provider_get(sw_credential_provider *provider, sw_credentials *out);

/* Says that the bucket refused them, so that they are renewed within a second. False if they never change. */
bool sw_credential_provider_refused(sw_credential_provider *provider);
