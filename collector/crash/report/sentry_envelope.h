/* Splits a Sentry envelope: a JSON header line, then items, each a JSON header line and a payload. */
#pragma once

#include "crash/report/report.h"

/* A zeroed one is empty. It borrows the body. */
typedef struct {
    sw_crash_report report;    /* its event, minidump and attachments, if it has any */
    SW_VEC(sw_slice) profiles; /* the payloads of its profile and profile_chunk items */
    SW_VEC(sw_slice) sessions; /* those of its session and sessions items */
    sw_slice sent_at;          /* as the header spells it; or empty */
    sw_slice transaction;      /* the payload of that item, or empty */
    sw_slice stated_event_id;  /* as the header spells it; or empty */
} sw_envelope;

/* Items of other types are skipped. Only the headers' JSON is checked. Free the envelope whatever the result. */
sw_status sw_envelope_read(sw_slice body, sw_envelope *envelope, sw_error *error);

void sw_envelope_free(sw_envelope *envelope);
