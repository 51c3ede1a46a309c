"""One running profiler: its recording thread, which fills batches, and its upload thread, which sends them."""

from __future__ import annotations

import _thread
import contextlib
import random
import signal
import threading
import time
import zlib
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from . import _hooks, _inbox
from ._batch import Batch, Counts, identity
from ._options import Options
from ._sampler import Sampler
from ._spool import Spool
from ._steering import Plan, Steering
from ._transport import Transport
from ._uploader import Uploader

# Of one core, at 100 Hz. With many threads, deep stacks or slow wake-ups, samples are spaced out to stay within it.
# The thread that hands over the GIL spends up to as much again, which no clock here shows.
SAMPLING_SHARE_MAX = 0.006
SAMPLE_COST_STEP_NS = 1_000_000
RECORDS_PER_SECOND_MAX = 10_000
EXCEPTIONS_PER_BATCH_MAX = 100
HOUSEKEEPING_NS = 10**9
# For the last batch to reach the queue, and so the spool, even with no time to send it.
STOP_GRACE_SECONDS = 0.5


class Status(NamedTuple):
    """The counts are totals since the start."""

    state: str = "stopped"  # or recording, paused (by the application), disabled (by an order)
    rate: int = 0
    order: str = ""  # the capture being followed
    samples_recorded: int = 0
    samples_delivered: int = 0
    samples_dropped: int = 0
    failed_uploads: int = 0
    overhead_ns: int = 0
    problem: str = ""  # why the latest start, upload or flush that failed did so


def _gzip(plain: bytes) -> bytes:
    compressor = zlib.compressobj(wbits=31)
    return compressor.compress(plain) + compressor.flush()


class Profiler:
    def __init__(self, options: Options, library: str) -> None:
        if _thread.start_new_thread.__module__ != "_thread":
            raise ValueError("sampling needs real threads, and gevent or eventlet has replaced them")
        self._options, self._library = options, library
        self._steering = Steering(options)
        self._inbox = _inbox.Inbox()
        self._own_threads: set[int] = set()
        self._sampler = Sampler(self._own_threads)
        self._collections = _hooks.Collections()
        self._exceptions = _hooks.Exceptions(lambda error: self.report_exception(error, handled=False))
        self._uploader = Uploader(Transport(options, library),
                                  Spool(options.spool_dir, options.spool_size) if options.spool_dir else None,
                                  lambda: self._steering.header(library, self._state()), self._on_reply)
        self._random = random.Random()
        self._alarm = threading.Lock()  # released to wake the recording thread
        self._flushes: deque[threading.Event] = deque()
        self._state_lock = threading.RLock()
        self._last_queued = threading.Event()
        self._paused = self._stopping = self._stopped = False
        self._blind_since_ns = 0
        self._exceptions_in_batch = self._samples_recorded = self._overhead_ns = 0
        self._sample_cost_ns = 0.0

    def start(self) -> None:
        try:
            self._start_thread(self._uploader.run)
            self._start_thread(self._record)
        except RuntimeError:
            self._uploader.stop(0, 0)
            raise
        self._collections.watch()
        if self._options.exceptions:
            self._exceptions.watch()
        self._apply_state()

    def _start_thread(self, work: Callable[[], None]) -> None:
        """Unknown to `threading`, so that nothing joins it, waits for it at exit, or traces it."""
        def run() -> None:
            try:
                if hasattr(signal, "pthread_sigmask"):
                    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
                work()
            except BaseException as error:
                self._uploader.problem = f"a thread of the library ended: {error!r}"

        self._own_threads.add(_thread.start_new_thread(run, ()))

    def _state(self) -> str:
        return "disabled" if not self._steering.plan().enabled else "paused" if self._paused else "recording"

    def _wake(self) -> None:
        with contextlib.suppress(RuntimeError):
            self._alarm.release()

    def _apply_state(self) -> None:
        with self._state_lock:
            recording = self._state() == "recording" and not self._stopping
            _inbox.active = self._inbox if recording else None
            now_ns = time.monotonic_ns()
            if self._blind_since_ns and (recording or self._stopping):
                self._inbox.put(Batch.add_blind_spot, self._blind_since_ns, now_ns - self._blind_since_ns)
            self._blind_since_ns = 0 if recording or self._stopping else self._blind_since_ns or now_ns
        self._wake()

    def _on_reply(self, reply: bytes) -> None:
        with self._state_lock:
            earlier = self._steering.plan()
            self._steering.listen(reply)
            if self._steering.plan() != earlier and not self._stopping:
                self._apply_state()

    def set_paused(self, paused: bool) -> None:
        self._paused = paused
        self._apply_state()

    def report_exception(self, error: BaseException, handled: bool) -> None:
        """Also while paused: a program that pauses the profiler still wants to hear how it died."""
        if not self._steering.plan().enabled:
            return
        try:
            self._exceptions_in_batch += 1
            # The exception that ends the program is never crowded out by those before it.
            if (self._exceptions_in_batch <= EXCEPTIONS_PER_BATCH_MAX
                    or not handled and threading.current_thread() is threading.main_thread()):
                self._inbox.put_regardless(Batch.add_crash, *_hooks.crash_of(error, handled))
                return
        except Exception as failure:
            self._uploader.problem = f"cannot read an exception: {failure!r}"
        self._inbox.drop(Counts(other=1))

    def _record(self) -> None:
        last = False
        while not last:
            plan = self._steering.plan()
            batch = Batch(plan.rate)
            flushes: list[threading.Event] = []
            try:
                self._fill(batch, plan)
                last = self._stopped
                flushes = [self._flushes.popleft() for _ in range(len(self._flushes))]
                self._sampler.end()
                self._move_counters(batch)
                left = self._inbox.move_records(batch, self._inbox.waiting())
                while left and (last or flushes):
                    self._send(batch)
                    batch = Batch(plan.rate)
                    left = self._inbox.move_records(batch, left)
                self._send(batch)
            except Exception as error:
                self._uploader.problem = f"a batch was lost: {error!r}"
                self._inbox.drop(batch.counts())
                self._sampler.suspend()
                last = self._stopped
                time.sleep(0.1)
            for flush in flushes:
                flush.set()
        self._last_queued.set()

    def _sample(self, rate: int, start_ns: int) -> int:
        """Returns the time until the next. It varies, so as not to fall in step with the application's own timers.

        `start_ns` is the thread's CPU time before it slept: waking and getting the GIL are much of a sample's cost.
        """
        self._sampler.sample()
        # A collection of the application's garbage may fall on this thread, and says nothing of the next sample.
        cost_ns = min(time.thread_time_ns() - start_ns, 2 * self._sample_cost_ns + SAMPLE_COST_STEP_NS)
        self._sample_cost_ns += (cost_ns - self._sample_cost_ns) / 16
        period_ns = max(10**9, self._sample_cost_ns * 100 / SAMPLING_SHARE_MAX) / rate
        return int(period_ns * (0.75 + self._random.random() / 2))

    def _fill(self, batch: Batch, plan: Plan) -> None:
        """Until the batch is due, full or wanted, or the plan changes: one batch has one rate."""
        self._sampler.begin(batch)
        self._exceptions_in_batch = 0
        now_ns = moved_ns = sample_ns = batch.start_ns
        end_ns, housekeeping_ns = now_ns + plan.upload_interval_ns, now_ns + HOUSEKEEPING_NS
        cpu_ns = time.thread_time_ns()
        while now_ns < end_ns and not (self._stopped or self._flushes) and self._steering.plan() == plan:
            if _inbox.active is not self._inbox:
                self._sampler.suspend()
                sample_ns = now_ns + HOUSEKEEPING_NS
            elif now_ns >= sample_ns or not self._sampler.is_sampling():
                period_ns = self._sample(plan.rate, cpu_ns)
                sample_ns = max(sample_ns + period_ns, now_ns) if sample_ns <= now_ns else now_ns + period_ns
            if now_ns - moved_ns >= HOUSEKEEPING_NS // 10:
                self._inbox.move_records(batch, (now_ns - moved_ns) * RECORDS_PER_SECOND_MAX // 10**9)
                moved_ns = now_ns
                if now_ns >= housekeeping_ns:
                    self._move_counters(batch)
                    housekeeping_ns = now_ns + HOUSEKEEPING_NS
                if batch.is_full():
                    return
            cpu_ns = time.thread_time_ns()
            self._alarm.acquire(timeout=max(1, min(sample_ns, end_ns) - time.monotonic_ns()) / 1e9)
            now_ns = time.monotonic_ns()

    def _move_counters(self, batch: Batch) -> None:
        self._collections.report_brief(self._inbox)
        self._inbox.move_counters(batch)

    def _send(self, batch: Batch) -> None:
        counts = batch.counts()
        dropped = self._inbox.take_dropped().plus(self._uploader.take_unreported())
        if any(counts) or any(dropped):
            earlier_ns, self._overhead_ns = self._overhead_ns, time.thread_time_ns() + self._uploader.cpu_ns
            self._samples_recorded += counts.samples
            body = batch.encode(self._options, self._library, dropped, self._overhead_ns - earlier_ns)
            self._uploader.enqueue(_gzip(body), counts, dropped)
        elif not self._stopped:
            self._uploader.enqueue(_gzip(identity(self._options)))

    def flush(self, timeout_seconds: float) -> bool:
        deadline, lost_batches = time.monotonic() + timeout_seconds, self._uploader.lost_batches
        queued = threading.Event()
        self._flushes.append(queued)
        self._wake()
        return queued.wait(timeout_seconds) and self._uploader.flush(deadline, lost_batches)

    def stop(self, timeout_seconds: float) -> bool:
        deadline, lost_batches = time.monotonic() + timeout_seconds, self._uploader.lost_batches
        with self._state_lock:
            self._stopping = True
            self._apply_state()
            self._stopped = True
        self._wake()
        queued = self._last_queued.wait(timeout_seconds + STOP_GRACE_SECONDS)
        self.detach()
        return self._uploader.stop(deadline, lost_batches) and queued

    def detach(self) -> None:
        """Takes the library out of the interpreter. It takes no lock, since the child of a fork calls it too."""
        _inbox.active = None
        self._collections.unwatch()
        self._exceptions.unwatch()
        self._sampler.restore_switch_interval()

    def status(self) -> Status:
        plan, uploader = self._steering.plan(), self._uploader
        return Status("stopped" if self._stopped else self._state(), plan.rate, plan.order, self._samples_recorded,
                      uploader.delivered.samples, uploader.lost.samples, uploader.failed_uploads, self._overhead_ns,
                      uploader.problem)
