"""Fetches the extension's rows, and makes each batch's CPU add up to what the kernel charged to the process."""

from __future__ import annotations

import threading
import time
from collections import deque

from . import _native
from ._batch import Batch, Thread
from ._rows import NOT_SAMPLED, Rows
from ._scopes import Scope, describe
from ._stacks import StackReader

PROFILER = ("(profiler)",)
START_UP = NOT_SAMPLED, "(start-up)"
NATIVE_THREADS = NOT_SAMPLED, "(native threads)"
PROCESS_EXIT = NOT_SAMPLED, "(process exit)"

# The clocks are not all read at one instant, so a smaller remainder is no sign of native threads.
REMAINDER_NS_MIN = 10**6

_ended: deque[Thread] = deque(maxlen=4096)


def on_thread_end(thread: threading.Thread) -> None:
    """Called by that thread."""
    _ended.append(describe(thread))
    _native.leave_thread(False)


class Sampler:
    def __init__(self, own_threads: set[int], earlier_cpu: tuple[str, ...]) -> None:
        self._own_threads, self._earlier_cpu = own_threads, earlier_cpu
        self._stacks = StackReader(_native.function_record)
        self._threads: dict[int, Thread] = {}
        self._earlier_ns = self._process_ns = self._accounted_ns = self._own_ns = 0
        # By the process's CPU clock: the time spent suspended, and when the present suspension began.
        self._suspended: tuple[int, int | None] = 0, 0
        self.cpu_ns = 0  # of the sampling thread

    def set_periods(self, period_ns: int, heap_bytes: int) -> None:
        """Any thread may call this, but one at a time."""
        _native.set_periods(period_ns, heap_bytes)
        total_ns, since_ns = self._suspended
        if period_ns and since_ns is not None:
            now_ns = time.process_time_ns()
            if since_ns == 0 and self._earlier_cpu:
                self._earlier_ns = now_ns
            self._suspended = total_ns + now_ns - since_ns, None
        elif not period_ns and since_ns is None:
            self._suspended = total_ns, time.process_time_ns()

    def begin(self, batch: Batch) -> None:
        self._rows = Rows(batch, self._stacks, self._thread_of)
        self._threads = {}

    def _thread_of(self, thread_id: int) -> Thread:
        if thread_id not in self._threads:
            self._threads = {thread.id: thread for thread in (*map(describe, threading.enumerate()), *_ended.copy())}
        return self._threads.get(thread_id) or Thread(thread_id, "", False)

    def take(self, settle: bool) -> int:
        """Returns how many samples were dropped."""
        scopes: dict[int, Scope] = {}
        ended = len(_ended)
        rows, dropped, self._process_ns, self.cpu_ns, rescued_ns = _native.take(settle, scopes)
        self._accounted_ns += rescued_ns
        self._rows.add(rows, scopes, self._own_threads)
        for _ in range(ended):
            _ended.popleft()
        return dropped

    def end(self, own_ns: int, with_live_heap: bool) -> None:
        """After a take that settles. `own_ns` is all that the library's threads have used."""
        rows = self._rows
        rows.end()
        self._accounted_ns += rows.cpu_ns
        suspended_ns, since_ns = self._suspended
        owed_ns = max(0, (self._process_ns if since_ns is None else since_ns) - suspended_ns - self._accounted_ns)
        self._accounted_ns += owed_ns
        native_ns, self._own_ns = owed_ns - (own_ns - self._own_ns), own_ns
        native_ns = native_ns if native_ns >= REMAINDER_NS_MIN else 0
        rows.add_cpu(NATIVE_THREADS, native_ns)
        rows.add_cpu(PROFILER, owed_ns - native_ns)
        earlier_ns, self._earlier_ns = self._earlier_ns, 0
        rows.add_cpu(self._earlier_cpu, earlier_ns)
        if with_live_heap:
            rows.add_live_heap(_native.live_rows())

    def add_exit(self, batch: Batch, cpu_ns: int) -> int:
        """After the last batch has ended. Returns the process's CPU clock as that one read it."""
        self.begin(batch)
        self._rows.add_cpu(PROCESS_EXIT, cpu_ns)
        return self._process_ns
