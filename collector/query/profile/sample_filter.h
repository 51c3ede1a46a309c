/* A further condition on samples, besides the selection: what a cohort is made of. */
#pragma once

#include "query/scan/scan.h"

typedef struct {
    void *context;
    uint32_t columns; /* of the samples, that `keep` reads (SW_BIT). SW_TIME is always there */

    /* Called for each upload before its samples are read; it may read any other table. `*any` starts true: clear it if
     * no sample of the upload can be kept. */
    sw_status (*begin_upload)(void *context, sw_visit *visit, bool *any, sw_error *error);

    /* Called once for each selected sample that has a `value` of the query's type. */
    bool (*keep)(void *context, const sw_visit *visit, const sw_table *samples, size_t row, int64_t value);

    /* In place of `keep`, for a filter that looks only at stacks and so can be given rollups: by stack or call path,
     * whichever the rows hold, whether it is kept. `begin_upload` brings that up to date, and looks only at the
     * segment. */
    const bool *(*kept_stacks)(void *context);
} sw_sample_filter;
