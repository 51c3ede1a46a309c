/* Compares two windows in one metric, and opens a regression or a stutter if the later is worse. */
#pragma once

#include "watch/judge/effect.h"

typedef struct {
    sw_window base; /* of the candidate's own population for a step, and of another for a release */
    sw_window candidate;
    int64_t since_ns;
} sw_comparison;

/* The stretches of two releases that are compared last. */
sw_comparison sw_release_comparison(const sw_population *base, const sw_population *candidate);

/* It opens nothing that another case already explains. */
sw_status sw_judge_comparison(sw_judge *judge, const sw_comparison *comparison, sw_metric_id metric, sw_error *error);

/* Whether the site's level grew all through the window, though perhaps not yet for long enough to be called a leak. */
sw_status sw_site_is_growing(sw_judge *judge, sw_window window, sw_slice key, bool *is_growing, sw_error *error);
