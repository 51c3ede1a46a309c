/* What gateways write to the topic of uploads. docs/cluster-formats.md gives the bytes. */
#pragma once

#include "store/upload.h"

/* The numbers are stored. */
typedef enum {
    SW_PARCEL_RECORDING = 0,
    SW_PARCEL_DELETION = 1,
    SW_PARCEL_REFERENCE = 2, /* to another parcel, which is too large for Kafka and lies in the bucket */
    SW_PARCEL_KINDS,
} sw_parcel_kind;

/* Each writes into an empty buffer, which shows any failure. The recording is finished, and its step has not run. */
void sw_parcel_write_recording(const sw_recording *recording, sw_buffer *out);
void sw_parcel_write_deletion(sw_slice tenant, sw_slice service, const sw_upload *uploads, size_t count,
                              sw_buffer *out);
void sw_parcel_write_reference(sw_identity spilled, sw_buffer *out);

typedef struct {
    sw_parcel_kind kind;
    sw_recording *recording; /* validated, and ready for the store */
    sw_slice tenant;         /* these three are a deletion's */
    sw_slice service;
    SW_VEC(sw_upload) uploads; /* with their numbers, identities and captures */
    sw_identity spilled;
    sw_buffer content; /* what the rest borrows */
} sw_parcel;

/* SW_ERR_CORRUPT if it is damaged, SW_ERR_UNSUPPORTED if a later release wrote it. Free it whatever the result. */
sw_status sw_parcel_read(sw_slice bytes, sw_parcel *parcel, sw_error *error);
void sw_parcel_free(sw_parcel *parcel);
