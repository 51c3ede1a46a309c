/* Turns counters that run from process start into amounts, against the series' previous upload. */
#pragma once

#include "model/recording.h"

/* Gives a recording with cumulative types the step that subtracts its baseline. With `all_amounts`, every type that
 * is not a level is taken as cumulative. The recording's series must be settled. */
sw_status sw_cumulative_plan(sw_recording *recording, bool all_amounts, sw_error *error);

/* For a finished recording whose sender has not said how it counts. If it has a sw_cumulative_kind and no step, it gets
 * one that takes off what the series' last file has counted already, should that be from the same process. */
void sw_cumulative_plan_file(sw_recording *recording);

/* "heap", "mutex" or "block" if the finished recording has the form of such a profile of Go or gperftools, whose
 * counters run from process start; otherwise NULL. One that lasts some time holds differences already. */
const char *sw_cumulative_kind(const sw_recording *recording);

/* Tells which process the recording's amounts came from. `earlier` are the baselines that this function wrote for
 * recordings with the same sample types. `*continued` is the last of them whose counters have only grown into these,
 * or `count` if there is none. The recording is changed, and only good to be destroyed. */
sw_status sw_cumulative_trace(sw_recording *recording, const sw_buffer *earlier, size_t count, size_t *continued,
                              sw_buffer *baseline, sw_error *error);
