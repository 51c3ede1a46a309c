"""Samples every thread's stack, from the recording thread. No signal or timer reaches the application.

A sample's wall time is the time since the one before. Its CPU time comes from the thread's own clock, and waits for a
sample that finds the thread running: otherwise a thread that works in bursts would have its CPU charged to its sleep.

The sampler needs the GIL. Python hands that over when its holder blocks, or else after the switch interval of 5 ms, so
work in shorter bursts would never be seen. The interval is therefore shortened, but only while the application's own
threads are not competing for the GIL, when it makes no difference to them.
"""

from __future__ import annotations

import os
import sys
import threading
import time
from collections import Counter

from . import _scopes
from ._batch import Batch, Samples, Thread
from ._stacks import StackReader, is_between_calls, read_calls, thread_idents

DEFAULT_SWITCH_SECONDS = 0.005
SHORT_SWITCH_SECONDS = 0.0004
PROBE_NS_MAX = 2_000_000
# A probe passes the GIL to and fro three times, so a stack that this many more have found running is probed no more.
VOTES_ENOUGH = 4
IDLE_SAMPLE_NS_MAX = 10**9


def _set_switch_interval(expected_seconds: float, seconds: float) -> bool:
    """Whether it is now `seconds`. An interval that the application has chosen is left alone."""
    present = sys.getswitchinterval()
    if abs(present - expected_seconds) < 2e-6:
        sys.setswitchinterval(seconds)
        return True
    return abs(present - seconds) < 2e-6


class _Watched:
    """One thread, during one batch."""

    def __init__(self, ident: int, thread: threading.Thread | None, batch: Batch) -> None:
        self.ident = ident
        native_id = thread.native_id if thread else None
        self.samples = batch.samples(_scopes.describe(thread) if thread and native_id else Thread(ident, "", False))
        # Linux's name for a thread's CPU clock. Unlike pthread_getcpuclockid, it is safe once the thread has ended.
        self.clock = ~native_id << 3 | 6 if native_id and sys.platform == "linux" else None
        self.native_id = native_id
        self.clock_ns: int | None = None
        self.uncharged_ns = 0
        self.running_row = -1
        self.idle = False

    def read_clock(self) -> int | None:
        try:
            return None if self.clock is None else time.clock_gettime_ns(self.clock)
        except OSError:
            return None

    def is_runnable(self) -> bool:
        """Running, or waiting only for a core. Without /proc, that is assumed."""
        try:
            descriptor = os.open(f"/proc/self/task/{self.native_id}/stat", os.O_RDONLY)
            try:
                return os.read(descriptor, 64).rpartition(b") ")[2].startswith(b"R")
            finally:
                os.close(descriptor)
        except OSError:
            return True

    def charge(self) -> None:
        """Gives the CPU used so far to the latest sample that found it running, or failing that to the latest."""
        if self.uncharged_ns and self.samples.cpu_ns:
            self.samples.cpu_ns[self.running_row] += self.uncharged_ns
            self.uncharged_ns = 0


class Sampler:
    def __init__(self, own_threads: set[int]) -> None:
        self._own_threads = own_threads
        self._watched: dict[int, _Watched] = {}
        self._clocks_ns: dict[int | None, int | None] = {}  # by clock, as the previous batch left them
        self._previous_ns = 0
        self._shortened = False

    def begin(self, batch: Batch) -> None:
        self._batch, self._stacks = batch, StackReader(batch)
        self._votes: Counter[int] = Counter()

    def end(self) -> None:
        """Completes the batch's samples."""
        self.restore_switch_interval()
        for watched in self._watched.values():
            watched.charge()
        if self._watched:
            self._clocks_ns = {watched.clock: watched.clock_ns for watched in self._watched.values()}
        self._watched = {}

    def suspend(self) -> None:
        """The time until the next sample will count for nothing."""
        self.end()
        self._previous_ns = 0

    def is_sampling(self) -> bool:
        return bool(self._previous_ns)

    def restore_switch_interval(self) -> None:
        if self._shortened:
            _set_switch_interval(SHORT_SWITCH_SECONDS, DEFAULT_SWITCH_SECONDS)
            self._shortened = False

    def _watch(self, idents: set[int], wall_ns: int) -> None:
        for ident in self._watched.keys() - idents:
            self._watched.pop(ident).charge()
            _scopes.forget_thread(ident)
        threads = {thread.ident: thread for thread in threading.enumerate()}
        for ident in idents - self._watched.keys():
            watched = self._watched[ident] = _Watched(ident, threads.get(ident), self._batch)
            clock_ns = watched.read_clock()
            if clock_ns is not None:
                watched.clock_ns = wall_ns and self._clocks_ns.pop(watched.clock, 0) or max(0, clock_ns - wall_ns)

    def sample(self) -> None:
        now_ns = time.monotonic_ns()
        wall_ns = now_ns - self._previous_ns if self._previous_ns else 0
        self._previous_ns = now_ns
        idents = thread_idents() - self._own_threads
        if idents != self._watched.keys():
            self._watch(idents, wall_ns)

        moved: dict[int, tuple[_Watched, int | None]] = {}
        for ident in idents if wall_ns else ():
            watched = self._watched[ident]
            cpu_ns = self._cpu_since(watched)
            if cpu_ns == 0 and watched.idle and watched.samples.wall_ns[-1] < IDLE_SAMPLE_NS_MAX:
                watched.samples.counts[-1] += 1
                watched.samples.wall_ns[-1] += wall_ns
            else:
                moved[ident] = watched, cpu_ns

        total_ns = most_ns = 0
        uncertain = []
        for (watched, cpu_ns), calls in zip(moved.values(), read_calls(moved) if moved else ()):
            watched.uncharged_ns += cpu_ns or 0
            if not calls:
                continue
            watched.idle = cpu_ns == 0
            scope = _scopes.scope_of_thread(watched.ident)
            self._add_row(watched.samples, now_ns, wall_ns, self._stacks.read(calls), scope)
            if watched.clock is not None:
                watched.samples.cpu_ns.append(0)
            if cpu_ns:
                total_ns, most_ns = total_ns + cpu_ns, max(most_ns, cpu_ns)
                if cpu_ns > 0.9 * wall_ns or is_between_calls(calls[0]):
                    self._found_running(watched)
                else:
                    uncertain.append(watched)

        if total_ns > 0.7 * wall_ns and total_ns - most_ns > 0.1 * wall_ns:
            self.restore_switch_interval()
        else:
            self._shortened = _set_switch_interval(DEFAULT_SWITCH_SECONDS, SHORT_SWITCH_SECONDS)
        # Among threads that compete for the GIL, one that has used CPU has most likely been stopped at its work.
        for watched in uncertain:
            if sys.getswitchinterval() > PROBE_NS_MAX / 1e9 or self._probe(watched):
                self._found_running(watched)

    def _cpu_since(self, watched: _Watched) -> int | None:
        earlier_ns, watched.clock_ns = watched.clock_ns, watched.read_clock()
        if earlier_ns is not None and watched.clock_ns is not None:
            return max(0, watched.clock_ns - earlier_ns)
        # Its ident has passed to a new thread, or it was still starting when it was first seen: look it up again.
        if watched.clock is not None or not watched.native_id and len(watched.samples.stacks) % 100 == 0:
            self._watched.pop(watched.ident).charge()
        return None

    def _add_row(self, samples: Samples, time_ns: int, wall_ns: int, stack: int, scope: _scopes.Scope | None) -> None:
        span = scope.span if scope else None
        attributes = () if scope is None else (*scope.labels, ("span_name", span.name)) if span else scope.labels
        self._batch.sample_rows += 1
        samples.times_ns.append(time_ns)
        samples.stacks.append(stack)
        samples.counts.append(1)
        samples.wall_ns.append(wall_ns)
        samples.span_ids.append(span.id if span else 0)
        samples.attributes.append(self._batch.attributes(attributes))

    @staticmethod
    def _found_running(watched: _Watched) -> None:
        watched.running_row = len(watched.samples.cpu_ns) - 1
        watched.charge()

    def _probe(self, watched: _Watched) -> bool:
        """Whether the thread goes on when the GIL is let go.

        One that was asleep may wake in just that moment, so a stack counts only while most of its probes agree.
        """
        stack, start_ns = watched.samples.stacks[-1], time.monotonic_ns()
        if self._votes[stack] >= VOTES_ENOUGH:
            return True
        runnable = watched.is_runnable()
        if not runnable or time.monotonic_ns() - start_ns <= PROBE_NS_MAX:
            self._votes[stack] += 1 if runnable else -1
        return runnable and self._votes[stack] > 0
