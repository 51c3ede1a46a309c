/* Tells which of a page's samples are new to its capture.
 *
 * Samples carry no numbers. They form one list, of which a page holds a stretch. Where the sender says where that
 * stretch begins, a sample is known by its position; otherwise by a fingerprint of its content. The two ways can be
 * mixed. They differ only for samples that are equal in every field and lie on different pages: without positions,
 * those look like a repeat. */
#pragma once

#include "model/recording.h"

/* How many samples a capture may have while it is incomplete. Field's own limit is 12,000. */
#define SW_PAGED_SAMPLES_MAX 100000

typedef struct {
    const uint64_t *fingerprints; /* one for each row */
    int64_t first_position;       /* of the page in the capture, or SW_ABSENT */
    bool may_be_first;            /* it begins at 0, if it is also the first page of samples to arrive */
    int64_t total;                /* how many the whole capture has, or 0 if that is not known */
} sw_sample_page;

/* Sets `is_new` for each row. `previous` is NULL for the capture's first page. Fails with SW_ERR_CONFLICT if the page
 * contradicts earlier ones. Once the capture `is_complete`, its state shrinks to a few bytes. */
sw_status sw_paged_samples_join(const sw_table *samples, const sw_sample_page *page, sw_cursor *previous,
                                sw_buffer *next, bool *is_new, bool *is_complete, sw_error *error);
