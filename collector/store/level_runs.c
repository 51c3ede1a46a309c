/* The own holds of a segment's snapshots of levels (segment.h). */
#include "base/search.h"
#include "model/holds.h"
#include "store/segment.h"

/* From the start at a position to the next, or 0 if either is missing. A position before the first has wrapped. */
static int64_t interval_at(const sw_level_run *run, size_t at)
{
    return at < run->count - 1 ? run->starts_ns[at + 1] - run->starts_ns[at] : 0;
}

int64_t sw_level_run_hold(const sw_level_run *run, size_t position)
{
    return sw_hold_ns((sw_snapshot_intervals){interval_at(run, position - 2), interval_at(run, position - 1),
                                              interval_at(run, position), interval_at(run, position + 1)});
}

int64_t sw_level_runs_hold(const sw_level_run *runs, size_t run_count, const sw_upload *upload)
{
    size_t series = (size_t)upload->series;
    size_t layout = (size_t)upload->layout;
    SW_SEARCH(at, 0, run_count, runs[at].series != series ? runs[at].series < series : runs[at].layout < layout);
    if (at == run_count || runs[at].series != series || runs[at].layout != layout)
        return 0;
    SW_SEARCH(position, 0, runs[at].count, runs[at].starts_ns[position] < upload->start_ns);
    return position < runs[at].count ? sw_level_run_hold(&runs[at], position) : 0;
}
