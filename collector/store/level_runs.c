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

void sw_level_run_measure(sw_level_run *run)
{
    run->gapless_hold_ns = 0;
    int64_t longest_ns = 0;
    for (size_t i = SW_RUN_EDGE; i + SW_RUN_EDGE < run->count; i++) {
        if (sw_level_run_hold(run, i) != interval_at(run, i))
            return;
        longest_ns = SW_MAX(longest_ns, interval_at(run, i));
    }
    run->gapless_hold_ns = longest_ns;
}

const sw_level_run *sw_level_runs_find(const sw_level_run *runs, size_t run_count, const sw_upload *upload)
{
    size_t series = (size_t)upload->series;
    size_t layout = (size_t)upload->layout;
    SW_SEARCH(at, 0, run_count, runs[at].series != series ? runs[at].series < series : runs[at].layout < layout);
    return at < run_count && runs[at].series == series && runs[at].layout == layout ? &runs[at] : NULL;
}

size_t sw_level_run_seek(const sw_level_run *run, int64_t time_ns)
{
    if (time_ns <= run->starts_ns[0])
        return 0;
    if (time_ns > run->starts_ns[run->count - 1])
        return run->count;
    SW_SEARCH(at, 0, run->count, run->starts_ns[at] < time_ns);
    return at;
}

int64_t sw_level_runs_hold(const sw_level_run *runs, size_t run_count, const sw_upload *upload)
{
    const sw_level_run *run = sw_level_runs_find(runs, run_count, upload);
    size_t position = run ? sw_level_run_seek(run, upload->start_ns) : 0;
    return run && position < run->count ? sw_level_run_hold(run, position) : 0;
}
