/* What a sender says about an upload besides its bytes. An empty slice means "not given". Nothing here is trusted. */
#pragma once

#include "model/labels.h"
#include "model/tables.h"

typedef struct {
    sw_slice tenant;
    int64_t arrival_ns;
    int64_t latest_ns; /* the latest that the arrival may really be, if the clock that gave it may be behind; or 0 */

    sw_slice service;
    const sw_label *labels; /* these and the service override the recording's own */
    size_t label_count;
    int64_t start_ns;    /* or SW_ABSENT */
    int64_t duration_ns; /* or SW_ABSENT */
    sw_slice idempotency_key;
    bool once;          /* it is a file, and the same bytes with the same options are the same recording */
    sw_slice file_name; /* only shown: it is no part of the recording's identity */

    sw_slice format;
    sw_slice profile;
    bool cumulative;
    bool sources; /* keep embedded source text */

    sw_slice type;  /* what a folded file counts */
    double rate_hz; /* and how often it sampled; or 0 */

    sw_slice contexts; /* the labels that Pyroscope's Java agent sends beside a JFR file, inflated */

    int64_t stack_after; /* the cursor of a page of a Field capture; or SW_ABSENT */

    /* These two are not the sender's. */
    size_t inflated_bytes_max;        /* set by sw_decode_read, for a format that is compressed inside */
    struct sw_local_code *local_code; /* set only by `push`: see formats/common/native_stacks.h */
} sw_upload_options;

static inline sw_upload_options sw_upload_options_default(sw_slice tenant, int64_t arrival_ns)
{
    return (sw_upload_options){.tenant = tenant,
                               .arrival_ns = arrival_ns,
                               .start_ns = SW_ABSENT,
                               .duration_ns = SW_ABSENT,
                               .stack_after = SW_ABSENT};
}
