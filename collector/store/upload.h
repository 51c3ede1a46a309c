/* What is stored about an upload besides its records. */
#pragma once

#include "model/recording.h"

enum {
    SW_UPLOAD_REPEATABLE = 1,    /* a retry has the same identity */
    SW_UPLOAD_TIMED_SAMPLES = 2, /* some of its samples have a time of their own */
    SW_UPLOAD_FILE_NAME = 4,     /* its attributes name a file, so a list must read them */
};

/* Every field is 64 bits wide, so that headers are stored as columns like any other rows. */
typedef struct {
    int64_t number; /* by arrival, within its partition */
    sw_identity identity;
    sw_identity capture; /* set if it is one page of several */
    uint64_t content_hash;
    int64_t arrival_ms;
    int64_t series; /* positions in the segment's directory */
    int64_t layout;
    int64_t start_ns; /* Unix time */
    int64_t duration_ns;
    /* How far its records reach before its start and past its end: neither is negative. */
    int64_t lead_ns;
    int64_t tail_ns;
    int64_t accrued_ns; /* if not 0, its amounts came from cumulative counters, over this long before its start */
    int64_t period;
    int64_t attributes; /* a list in the segment's symbols */
    int64_t tables;     /* SW_BIT of each table that has rows */
    int64_t flags;
    sw_losses losses;
} sw_upload;

/* The id that replies and /v1/recordings use: the pages of one capture share it. */
static inline sw_identity sw_upload_recording_id(const sw_upload *upload)
{
    return sw_identity_is_set(upload->capture) ? upload->capture : upload->identity;
}

/* The first and last instants that anything in the upload touches, both included. */
static inline int64_t sw_upload_first_ns(const sw_upload *upload)
{
    return upload->start_ns - SW_MAX(upload->lead_ns, upload->accrued_ns);
}

static inline int64_t sw_upload_last_ns(const sw_upload *upload)
{
    return upload->start_ns + upload->duration_ns + upload->tail_ns;
}
