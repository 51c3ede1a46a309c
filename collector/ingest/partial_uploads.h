/* Lets the retry of an upload with several recordings complete it once, after a fault stored only some of them.
 *
 * Recordings with a key or a time are recognised anyway. The others count each time that they are sent, so they get
 * identities from a random seed, and the seed of an upload that failed is kept for the next one with equal content.
 * Any thread may call these. A zeroed table is empty. */
#pragma once

#include <pthread.h>

#include "formats/decode.h"

#define SW_PARTIAL_UPLOADS_MAX 1024

typedef struct {
    sw_identity content; /* unset if all its recordings are recognised anyway */
    sw_identity seed;
} sw_partial_upload;

typedef struct {
    pthread_mutex_t lock;
    sw_partial_upload failed[SW_PARTIAL_UPLOADS_MAX]; /* a ring */
    size_t next;
} sw_partial_uploads;

/* Makes all the upload's recordings repeatable, and returns what to remember if it fails. */
sw_partial_upload sw_partial_uploads_identify(sw_partial_uploads *self, sw_decoded *decoded);

void sw_partial_uploads_remember(sw_partial_uploads *self, sw_partial_upload upload);
