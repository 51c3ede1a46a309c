"""Where the application's threads leave records for the recording thread.

These calls may come from a signal handler or the garbage collector, so they take no lock that their own thread could
be holding without being able to take it again.
"""

from __future__ import annotations

import itertools
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from ._batch import COUNTER, Attributes, Batch, Counts

RECORDS_MAX = 20_000
COUNTERS_MAX = 2000

# A method of Batch, and its arguments.
Record = tuple[Callable[..., None], tuple[Any, ...]]

_ONE_OF_ITS_KIND: dict[object, Counts] = {Batch.add_span: Counts(spans=1), Batch.add_wait: Counts(samples=1)}


class Inbox:
    def __init__(self) -> None:
        self.span_ids = itertools.count(int.from_bytes(os.urandom(6), "big") + 1)
        self.render_frame_ends_ns: dict[int, int] = {}
        self._records: deque[Record] = deque()
        self._lock = threading.RLock()
        self._counters: dict[tuple[str, Attributes], list[int]] = {}
        self._dropped = Counts()

    def put(self, add: Callable[..., None], *arguments: Any) -> None:
        if len(self._records) < RECORDS_MAX:
            self._records.append((add, arguments))
        else:
            self.drop(_ONE_OF_ITS_KIND.get(add, Counts(other=1)))

    def put_regardless(self, add: Callable[..., None], *arguments: Any) -> None:
        """For a caller that has its own limit."""
        self._records.append((add, arguments))

    def count(self, name: str, amount: int, attributes: Attributes) -> None:
        with self._lock:
            counter = self._counters.get((name, attributes))
            if counter:
                counter[1] += amount
            elif len(self._counters) < COUNTERS_MAX:
                self._counters[name, attributes] = [time.monotonic_ns(), amount]
            else:
                self.drop(Counts(other=1))

    def drop(self, counts: Counts) -> None:
        with self._lock:
            self._dropped = self._dropped.plus(counts)

    def take_dropped(self) -> Counts:
        with self._lock:
            dropped, self._dropped = self._dropped, Counts()
        return dropped

    def is_empty(self) -> bool:
        """Of all that the application recorded."""
        return not self._counters and all(add is Batch.add_pause for add, _ in self._records.copy())

    def waiting(self) -> int:
        return len(self._records)

    def move_records(self, batch: Batch, limit: int) -> int:
        """Returns how many of that number are left because the batch is full."""
        left = min(limit, len(self._records))
        while left and not batch.is_full():
            add, arguments = self._records.popleft()
            add(batch, *arguments)
            left -= 1
        return left

    def move_counters(self, batch: Batch) -> None:
        with self._lock:
            counters, self._counters = self._counters, {}
        for (name, attributes), (time_ns, amount) in counters.items():
            batch.add_point(time_ns, None, COUNTER, name, amount, attributes)


# The inbox of the running profiler, while it records: None when there is none, or it is paused or disabled.
active: Inbox | None = None
