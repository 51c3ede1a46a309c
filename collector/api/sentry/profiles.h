/* Stores the profiles of a Sentry envelope. They share a route with crashes, which is admitted under any load, so they
 * are shed here: the reply then tells the SDK to hold back profiles, and nothing else. */
#pragma once

#include "crash/report/sentry_envelope.h"
#include "http/route.h"

/* A zeroed one is empty. */
typedef struct {
    SW_VEC(sw_recording *) recordings;
    bool shed;
} sw_sentry_profiles;

/* The envelope's report has its service and labels, which the profiles share. This stores nothing. */
sw_status sw_sentry_profiles_read(const sw_request *request, const sw_envelope *envelope, sw_sentry_profiles *profiles,
                                  sw_error *error);

/* If they were shed, or are now, this says so in the response. */
sw_status sw_sentry_profiles_store(const sw_request *request, const sw_envelope *envelope, sw_sentry_profiles *profiles,
                                   sw_response *response, sw_error *error);

void sw_sentry_profiles_free(sw_sentry_profiles *profiles);
