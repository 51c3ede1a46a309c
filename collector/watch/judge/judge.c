#include "watch/judge/judge.h"

/* History comes in any order, so judging waits for a lull in it, though not for ever. */
#define BACKFILL_LULL (2 * SW_SECOND)
#define POSTPONEMENT_MAX (10 * SW_MINUTE)
/* A service that sends nothing for this long has nothing wrong with it any more. */
#define SILENCE_MAX SW_DAY

static bool is_postponed(sw_judge *judge)
{
    sw_watched *service = judge->service;
    int64_t lull_ns = judge->now_ns - service->backfill_arrival_ns;
    if (lull_ns < BACKFILL_LULL && lull_ns > -SW_MINUTE &&
        (!service->postponed_ns || judge->now_ns - service->postponed_ns < POSTPONEMENT_MAX)) {
        service->postponed_ns = service->postponed_ns ? service->postponed_ns : judge->now_ns;
        return true;
    }
    service->postponed_ns = 0;
    return false;
}

sw_status sw_judge_service(sw_judge *judge, bool may_have_new, sw_error *error)
{
    /* A leak comes before the allocation that feeds it, and a case that is over before one that it would hide. */
    static sw_status (*const judges[])(sw_judge *, sw_error *) = {sw_judge_crashes, sw_judge_leaks, sw_judge_releases,
                                                                  sw_judge_steps, sw_judge_recoveries};
    sw_watched *service = judge->service;
    if (may_have_new)
        SW_TRY(sw_judge_arrivals(judge, error));
    if (is_postponed(judge))
        return SW_OK;

    /* One that fails does not keep the others from their work. */
    sw_status status = SW_OK;
    for (size_t i = 0; i < SW_COUNT(judges); i++) {
        sw_error own;
        sw_status judged = judges[i](judge, &own);
        if (judged != SW_OK) {
            status = judged;
            *error = own;
        }
    }
    if (judge->now_ns - service->arrival_ns > SILENCE_MAX) {
        for (size_t i = 0; i < service->n_cases; i++) {
            if (!service->cases[i]->over_ns)
                sw_case_close(service->cases[i], service->cases[i]->seen_ns);
        }
        sw_sketches_free(*judge->sketches);
        *judge->sketches = NULL;
    }
    return status;
}
