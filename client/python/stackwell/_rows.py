"""Turns the rows of native/sampler.c into a batch's samples.

A sample's wall time is the time since the one before. Its CPU time comes from the thread's own clock, and waits for a
sample that finds the thread running: otherwise a thread that works in bursts would have its CPU charged to its sleep.
What is left at the end goes to the latest such sample, or to a stack that says that there was none.
"""

from __future__ import annotations

import struct
import time
from collections.abc import Callable, Iterator, Mapping, Sequence, Set

from ._batch import ALLOCATION_TYPES, LIVE_HEAP_TYPES, TIME_TYPES, Batch, Samples, Thread, Types
from ._scopes import Scope
from ._stacks import StackReader, named

NOT_SAMPLED = "(not sampled)"
WAITING, RUNNING, ENDED, ALLOCATED = range(4)

_ROW = struct.Struct("=qqqQIIII")
_CALL_BYTES = 8


def parse(rows: bytes) -> Iterator[tuple[tuple[int, ...], bytes]]:
    """Each row's time, wall, CPU, tag, thread, count, kind and depth; and its calls."""
    at = 0
    while at < len(rows):
        fields = _ROW.unpack_from(rows, at)
        start, at = at + _ROW.size, at + _ROW.size + fields[-1] * _CALL_BYTES
        yield fields, rows[start:at]


class _Account:
    """Of one thread."""

    def __init__(self) -> None:
        self.track = self.total_ns = self.uncharged_ns = 0
        self.running: tuple[list[int], int] | None = None  # the column and the row of its latest such sample

    def charge(self) -> None:
        if self.running:
            column, row = self.running
            column[row] += self.uncharged_ns
            self.uncharged_ns = 0


class Rows:
    """For one batch."""

    def __init__(self, batch: Batch, stacks: StackReader, thread_of: Callable[[int], Thread]) -> None:
        stacks.begin(batch)
        self._batch, self._stacks, self._thread_of = batch, stacks, thread_of
        self._accounts: dict[int, _Account] = {}
        # Short threads that a sample found running stand for those that none did.
        self._seen_short: list[_Account] = []
        self._unseen_ns = 0
        self.cpu_ns = 0

    def add(self, rows: bytes, scopes: Mapping[int, Scope], own_threads: Set[int]) -> None:
        allocated: dict[tuple[int, int, bytes], list[int]] = {}
        for (time_ns, wall_ns, cpu_ns, tag, thread_id, count, kind, _), calls in parse(rows):
            if thread_id in own_threads:
                continue
            if kind == ALLOCATED:
                sums = allocated.setdefault((thread_id, tag, calls), [time_ns, 0, 0])
                sums[1] += wall_ns
                sums[2] += cpu_ns
                continue
            account = self._accounts.get(thread_id) or self._accounts.setdefault(thread_id, _Account())
            account.uncharged_ns += cpu_ns
            account.total_ns += cpu_ns
            self.cpu_ns += cpu_ns
            if kind == ENDED:
                self._close(self._accounts.pop(thread_id))
                continue
            account.track = account.track or self._batch.track(self._thread_of(thread_id))
            samples = self._add_sample(TIME_TYPES, account.track, time_ns, calls, (count, wall_ns, 0), scopes.get(tag))
            if kind == RUNNING:
                account.running = samples.values[-1], len(samples.stacks) - 1
                account.charge()
        for (thread_id, tag, calls), (time_ns, *values) in allocated.items():
            self._add_sample(ALLOCATION_TYPES, self._batch.track(self._thread_of(thread_id)), time_ns, calls, values,
                             scopes.get(tag))

    def _add_sample(self, types: Types, track: int, time_ns: int, calls: bytes, values: Sequence[int],
                    scope: Scope | None) -> Samples:
        return self._batch.add_sample(types, track, time_ns, self._stacks.read(calls), values,
                                      scope.sample_attributes() if scope else (), scope.span_id() if scope else 0)

    def _close(self, account: _Account) -> None:
        account.charge()
        self._unseen_ns += account.uncharged_ns
        if account.running and account.total_ns < 2 * 10**9 // self._batch.rate:
            self._seen_short.append(account)

    def add_cpu(self, names: tuple[str, ...], cpu_ns: int, track: int = 0) -> None:
        """That has no sample of its own."""
        if cpu_ns > 0:
            stack = self._batch.stack(self._batch.code_frame(named(name)) for name in names)
            self._batch.add_sample(TIME_TYPES, track, time.monotonic_ns(), stack, (0, 0, cpu_ns))

    def add_live_heap(self, rows: bytes) -> None:
        totals: dict[bytes, tuple[int, int]] = {}
        for (_, size, objects, *_), calls in parse(rows):
            earlier = totals.get(calls, (0, 0))
            totals[calls] = earlier[0] + size, earlier[1] + objects
        self._batch.offer(ALLOCATION_TYPES)
        self._batch.offer(LIVE_HEAP_TYPES)
        for calls, values in totals.items():
            self._add_sample(LIVE_HEAP_TYPES, 0, self._batch.start_ns, calls, values, None)

    def end(self) -> None:
        """Leaves all of `cpu_ns` in the batch."""
        for account in self._accounts.values():
            account.charge()
            self.add_cpu((NOT_SAMPLED, "(between samples)"), account.uncharged_ns, account.track)
        for left, account in zip(range(len(self._seen_short), 0, -1), self._seen_short):
            account.uncharged_ns = self._unseen_ns // left
            self._unseen_ns -= account.uncharged_ns
            account.charge()
        self.add_cpu((NOT_SAMPLED, "(short threads)"), self._unseen_ns)
