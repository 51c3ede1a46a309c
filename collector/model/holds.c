#include "model/holds.h"

#include "base/slice.h"

/* Two intervals in a row that are alike show a schedule. One long interval alone is as likely an outage. */
static bool are_steady(int64_t a_ns, int64_t b_ns)
{
    int64_t longer_ns = SW_MAX(a_ns, b_ns);
    return longer_ns <= SW_HOLD_MAX_NS && longer_ns < 2 * SW_MIN(a_ns, b_ns);
}

int64_t sw_hold_ns(sw_snapshot_intervals intervals)
{
    if (are_steady(intervals.after_ns, intervals.before_ns) || are_steady(intervals.after_ns, intervals.later_ns))
        return intervals.after_ns;
    int64_t longest_ns = SW_HOLD_USUAL_NS;
    if (are_steady(intervals.before_ns, intervals.earlier_ns))
        longest_ns = SW_MAX(longest_ns, intervals.before_ns);
    int64_t wanted_ns = intervals.after_ns ? intervals.after_ns : intervals.before_ns;
    return wanted_ns ? SW_MIN(wanted_ns, longest_ns) : SW_HOLD_ALONE_NS;
}
