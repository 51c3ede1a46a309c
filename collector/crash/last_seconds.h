/* What a crashed instance recorded just before its crash, as a profile or as a timeline. */
#pragma once

#include "base/clock.h"
#include "crash/lookup.h"
#include "query/profile/top.h"
#include "query/recording/load.h"

#define SW_LAST_SECONDS_USUAL_NS (10 * SW_SECOND)

typedef struct {
    sw_crash_id crash;
    int64_t last_ns;
    bool as_timeline;
    uint32_t tables; /* of a timeline */
    sw_slice type;   /* of a profile; if empty, the first of cpu, wall and samples that there is some of */
} sw_last_seconds_spec;

typedef struct {
    sw_crash_header crash;
    sw_loaded_recording timeline;
    sw_profile profile;
    sw_sample_type type;
    sw_top hot_functions;
} sw_last_seconds;

/* Looks for the crash in `within`. `result` and `coverage` start zeroed; free them whatever the result. */
sw_status sw_last_seconds_query(const sw_selection *within, const sw_last_seconds_spec *spec, sw_last_seconds *result,
                                sw_coverage *coverage, sw_error *error);
void sw_last_seconds_free(sw_last_seconds *result);
