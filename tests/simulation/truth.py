"""What the answers should be, worked out from what was sent by the rules of docs/reference/counting.md.

Times are whole Unix seconds. Nothing here is ever removed, and nothing is learnt from the collector."""

import bisect
import collections

MINUTE, HOUR, DAY = 60, 3600, 86400


def are_steady(one, other):
    return max(one, other) <= 3 * HOUR and max(one, other) < 2 * min(one, other)


def hold_at(times, at):
    """How long the snapshot at this position among a series' sorted times holds."""
    earlier, before, after, later = (times[each + 1] - times[each] if 0 <= each < len(times) - 1 else 0
                                     for each in range(at - 2, at + 2))
    if are_steady(after, before) or are_steady(after, later):
        return after
    return min(after or before or 15, max(5 * MINUTE, before if are_steady(before, earlier) else 0))


class Truth:
    """One service's."""

    def __init__(self):
        self.amounts = collections.defaultdict(list)  # by type: (time, function, value), sorted
        self.snapshot_times = collections.defaultdict(list)  # by instance, sorted
        self.snapshots = collections.Counter()  # by instance and time

    def add(self, type, time, values):
        for function, value in values.items():
            bisect.insort(self.amounts[type], (time, function, value))

    def add_snapshot(self, instance, time, value):
        if (instance, time) not in self.snapshots:
            bisect.insort(self.snapshot_times[instance], time)
        self.snapshots[instance, time] += value

    def sums(self, type, start, end):
        rows, sums = self.amounts[type], collections.Counter()
        for _, function, value in rows[bisect.bisect_left(rows, (start,)):bisect.bisect_left(rows, (end,))]:
            sums[function] += value
        return +sums

    def level(self, start, end):
        area, holds = 0, []
        for instance, times in self.snapshot_times.items():
            for at in range(max(bisect.bisect_left(times, start) - 1, 0), bisect.bisect_left(times, end)):
                first, last = max(times[at], start), min(times[at] + hold_at(times, at), end)
                if first < last:
                    area += self.snapshots[instance, times[at]] * (last - first)
                    holds.append((first, last))
        covered, reached = 0, start
        for first, last in sorted(holds):
            covered += max(last - max(first, reached), 0)
            reached = max(reached, last)
        return (2 * area + covered) // (2 * covered) if covered else 0
