/* Makes one recording from the samples of an OTLP profile that belong to one service. Failure is the request's. */
#pragma once

#include "formats/otlp/request.h"
#include "model/recording.h"

typedef struct {
    sw_slice bytes;
    sw_slice service; /* from an attribute of its own; or empty */
    size_t number;    /* in the profile, from 1 */
} sw_otlp_sample;

void sw_otlp_read_profile(sw_otlp_request *request, const sw_otlp_profile *profile, const sw_otlp_sample *samples,
                          size_t count, sw_recording *recording);

/* In types.c. The sample types as sent are added before the samples are read, and the others after. */
void sw_otlp_add_sent_types(sw_otlp_request *request, const sw_otlp_profile *profile, sw_recording *recording);
sw_status sw_otlp_add_usual_types(sw_recording *recording, sw_error *error);
