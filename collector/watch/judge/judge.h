/* Judges one service: takes in the uploads that have come since the last pass, opens cases, and closes them.
 *
 * All times are the recordings' own, so history is judged as it would have been when it happened. Work that fails or is
 * put off stays due. docs/internals/watching.md has the method. */
#pragma once

#include "crash/triage/triage.h"
#include "watch/judge/metrics.h"
#include "watch/judge/state.h"

/* An instance may be this long in warming up. */
#define SW_WARM_UP_MAX (20 * SW_MINUTE)

/* What saves a service's next pass from reading its uploads again. Losing it costs only time. */
typedef struct sw_sketches sw_sketches;

typedef struct {
    sw_selection selection; /* with the tenant and the service */
    sw_triage *triage;      /* NULL leaves crashes out */
    sw_crash_walks *walks;
    sw_watched *service;
    sw_sketches **sketches; /* NULL at first */
    int64_t now_ns;
    /* How many more uploads may be read out of deferred heads with no cause for suspicion. Each new one adds a little.
     */
    double *deferred_reads;

    bool is_changed; /* set if the service's state needs saving */
} sw_judge;

/* `may_have_new` is false if the caller knows that nothing has been uploaded since the last call. */
sw_status sw_judge_service(sw_judge *judge, bool may_have_new, sw_error *error);

size_t sw_sketches_bytes(const sw_sketches *sketches);
void sw_sketches_free(sw_sketches *sketches);

/* The judges, each of which has a file. */
sw_status sw_judge_arrivals(sw_judge *judge, sw_error *error);
sw_status sw_judge_crashes(sw_judge *judge, sw_error *error);
sw_status sw_judge_leaks(sw_judge *judge, sw_error *error);
sw_status sw_judge_releases(sw_judge *judge, sw_error *error);
sw_status sw_judge_steps(sw_judge *judge, sw_error *error);
sw_status sw_judge_recoveries(sw_judge *judge, sw_error *error);
