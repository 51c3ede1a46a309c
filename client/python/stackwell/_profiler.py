"""One running profiler: its recording thread, which fills batches, and its upload thread, which sends them."""

from __future__ import annotations

import _thread
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from . import _gauges, _hooks, _inbox, _native, _requests, _rescue
from ._batch import Attributes, Batch, Counts, identity
from ._options import Options
from ._sampler import Sampler
from ._scopes import current_labels
from ._spool import Spool
from ._steering import Plan, Steering
from ._transport import Transport, gzip
from ._uploader import Uploader

VERSION = "0.1.0"
LIBRARY = f"python/{VERSION}"

RECORDS_PER_SECOND_MAX = 10_000
EXCEPTIONS_PER_BATCH_MAX = 100
# Each round takes the GIL from the application. A busy one gets shorter rounds, so that none holds it for long.
ROUND_NS = 10**9
BUSY_ROUND_NS = 10**8
RECORDS_PER_ROUND_USUAL = 500
STOP_SECONDS = 2
# For the last batch to reach the queue, and so the spool, even with no time to send it.
STOP_GRACE_SECONDS = 0.5
# Holds the place of a value that native/exit.c fills in. It takes nine bytes.
UNKNOWN_NS = 2**60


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


class Profiler:
    """One at a time. The CPU that the process used before counts under `earlier_cpu`, a stack, if there is one."""

    def __init__(self, options: Options, earlier_cpu: tuple[str, ...] = ()) -> None:
        if _thread.start_new_thread.__module__ != "_thread":
            raise ValueError("sampling needs real threads, and gevent or eventlet has replaced them")
        self.options, self.process_id = options, os.getpid()
        self._steering = Steering(options)
        self._inbox = _inbox.Inbox()
        self._own_threads: set[int] = set()
        self._sampler = Sampler(self._own_threads, earlier_cpu)
        self._collections = _hooks.Collections()
        self._exceptions = _hooks.Exceptions(self._report_uncaught)
        self._transport = Transport(options, LIBRARY)
        self._uploader = Uploader(self._transport,
                                  Spool(options.spool_dir, options.spool_size) if options.spool_dir else None,
                                  self._client_header, self._on_reply)
        self._flushes: deque[threading.Event] = deque()
        self._state_lock = threading.RLock()
        self._last_queued = threading.Event()
        self.paused = self._stopping = self._stopped = self._discarded = False
        self._blind_since_ns = 0
        self._exceptions_in_batch = self._samples_recorded = self._overhead_ns = 0
        self._start_ns = time.monotonic_ns()

    def start(self, paused: bool) -> None:
        _native.start(*_rescue.prepare(self.options, LIBRARY))
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, range(1, signal.SIGSYS + 1))
        try:
            self._start_thread(self._uploader.run)
            self._start_thread(self._record)
        except RuntimeError:
            self._uploader.stop(0, 0)
            _native.stop()
            raise
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        self._collections.watch()
        if self.options.exceptions:
            self._exceptions.watch()
        self.set_paused(paused)

    def _start_thread(self, work: Callable[[], None]) -> None:
        """Unknown to `threading`, so that nothing joins it, waits for it at exit, or traces it."""
        def run() -> None:
            try:
                self._own_threads.add(threading.get_native_id())
                _native.leave_thread(True)
                signal.pthread_sigmask(signal.SIG_BLOCK, range(signal.SIGRTMIN, signal.SIGRTMAX + 1))
                work()
            except BaseException as error:
                self._uploader.problem = f"a thread of the library ended: {error!r}"

        _thread.start_new_thread(run, ())

    def wait_for_threads(self) -> None:
        """After stop(), until the kernel has let them go."""
        deadline = time.monotonic() + STOP_GRACE_SECONDS
        while time.monotonic() < deadline and any(os.path.exists(f"/proc/self/task/{id}") for id in self._own_threads):
            time.sleep(0.001)

    def _state(self) -> str:
        return "disabled" if not self._steering.plan().enabled else "paused" if self.paused else "recording"

    def _client_header(self) -> str:
        return self._steering.header(LIBRARY, self._state())

    def _apply_state(self) -> None:
        with self._state_lock:
            recording = self._state() == "recording" and not self._stopping
            _inbox.active = self._inbox if recording else None
            if not self._stopping:
                self._sampler.set_periods(10**9 // self._steering.plan().rate if recording else 0,
                                          self.options.heap_period if recording and self.options.heap else 0)
            now_ns = time.monotonic_ns()
            if self._blind_since_ns and (recording or self._stopping):
                self._inbox.put(Batch.add_blind_spot, self._blind_since_ns, now_ns - self._blind_since_ns)
            self._blind_since_ns = 0 if recording or self._stopping else self._blind_since_ns or now_ns
        _native.wake()

    def _on_reply(self, reply: bytes) -> None:
        with self._state_lock:
            earlier = self._steering.plan()
            self._steering.listen(reply)
            if self._steering.plan() != earlier and not self._stopping:
                self._apply_state()

    def set_paused(self, paused: bool) -> None:
        self.paused = paused
        self._apply_state()

    def _report_uncaught(self, error: BaseException) -> None:
        self.report_exception(error, False, current_labels(), threading.current_thread() is threading.main_thread())

    def report_exception(self, error: BaseException, handled: bool, labels: Attributes, fatal: bool = False) -> None:
        """Also while paused: a program that pauses the profiler still wants to hear how it died."""
        if not self._steering.plan().enabled:
            return
        try:
            self._exceptions_in_batch += 1
            # The exception that ends the program is never crowded out by those before it.
            if self._exceptions_in_batch <= EXCEPTIONS_PER_BATCH_MAX or fatal:
                self._inbox.put_regardless(Batch.add_crash, *_hooks.crash_of(error, handled, labels))
                return
        except Exception as failure:
            self._uploader.problem = f"cannot read an exception: {failure!r}"
        self._inbox.drop(Counts(other=1))

    def _record(self) -> None:
        last, start_ns = False, self._start_ns
        while not last:
            plan = self._steering.plan()
            batch = Batch(plan.rate, self.process_id, start_ns)
            flushes: list[threading.Event] = []
            try:
                self._fill(batch, plan)
                if self._discarded:
                    break
                if _native.is_ending():
                    self._take_samples(batch, settle=False)  # at once, or it would be taken for a hang
                    self._stop_recording()
                elif self._steering.plan() != plan:
                    self._apply_state()
                last = self._stopped
                flushes = [self._flushes.popleft() for _ in range(len(self._flushes))]
                start_ns = time.monotonic_ns()
                self._complete(batch)
                left = self._inbox.move_records(batch, self._inbox.waiting())
                while left and (last or flushes):
                    self._send(batch)
                    batch = Batch(plan.rate, self.process_id, start_ns)
                    left = self._inbox.move_records(batch, left)
                self._send(batch)
            except Exception as error:
                self._uploader.problem = f"a batch was lost: {error!r}"
                self._inbox.drop(batch.counts())
                last, start_ns = self._stopped, time.monotonic_ns()
                time.sleep(0.1)
            for flush in flushes:
                flush.set()
        self._last_queued.set()
        if _native.is_ending():
            self._uploader.stop(time.monotonic() + STOP_SECONDS - STOP_GRACE_SECONDS, 0)
            _native.stop()

    def _fill(self, batch: Batch, plan: Plan) -> None:
        """Until the batch is due, full or wanted, or the plan changes: one batch has one rate."""
        self._sampler.begin(batch)
        self._exceptions_in_batch = 0
        now_ns = moved_ns = counted_ns = time.monotonic_ns()
        end_ns, round_ns = now_ns + plan.upload_interval_ns, BUSY_ROUND_NS
        while not (self._stopped or self._flushes or _native.is_ending() or batch.is_full()):
            if now_ns >= end_ns or self._steering.plan() != plan:
                return
            if now_ns >= moved_ns + round_ns:
                records = self._inbox.waiting() + _requests.move_finished(batch, self._inbox)
                is_busy = records * ROUND_NS > RECORDS_PER_ROUND_USUAL * (now_ns - moved_ns)
                self._take_samples(batch, settle=False)
                self._inbox.move_records(batch, (now_ns - moved_ns) * RECORDS_PER_SECOND_MAX // 10**9)
                moved_ns, round_ns = now_ns, BUSY_ROUND_NS if is_busy else ROUND_NS
                if now_ns >= counted_ns + ROUND_NS:
                    self._move_counters(batch)
                    _requests.record_long_waits(plan.rate)
                    counted_ns = now_ns
            else:
                _native.wait(min(moved_ns + round_ns, end_ns) - now_ns)
            now_ns = time.monotonic_ns()

    def _take_samples(self, batch: Batch, settle: bool) -> None:
        batch.process_attributes = _gauges.role()
        if dropped := self._sampler.take(settle):
            self._inbox.drop(Counts(samples=dropped))

    def _own_cpu_ns(self) -> int:
        return time.thread_time_ns() + self._uploader.cpu_ns + self._sampler.cpu_ns

    def _complete(self, batch: Batch) -> None:
        is_recording = self._state() == "recording"
        if is_recording:
            _gauges.add_memory(batch)
        self._take_samples(batch, settle=True)
        self._sampler.end(self._own_cpu_ns(), with_live_heap=is_recording and self.options.heap)
        _requests.move_finished(batch, self._inbox)
        self._move_counters(batch)

    def _move_counters(self, batch: Batch) -> None:
        self._collections.report_brief(self._inbox)
        self._inbox.move_counters(batch)

    def _send(self, batch: Batch) -> None:
        counts = batch.counts()
        dropped = self._inbox.take_dropped().plus(self._uploader.take_unreported())
        if any(counts) or any(dropped) or batch.sample_rows:
            earlier_ns, self._overhead_ns = self._overhead_ns, self._own_cpu_ns()
            self._samples_recorded += counts.samples
            body = batch.encode(self.options, LIBRARY, dropped, self._overhead_ns - earlier_ns)
            self._uploader.enqueue(gzip(body), counts, dropped)
        elif not self._stopped:
            self._uploader.enqueue(gzip(identity(self.options)))

    def flush(self, timeout_seconds: float) -> bool:
        deadline, lost_batches = time.monotonic() + timeout_seconds, self._uploader.lost_batches
        queued = threading.Event()
        self._flushes.append(queued)
        _native.wake()
        return queued.wait(timeout_seconds) and self._uploader.flush(deadline, lost_batches)

    def _stop_recording(self) -> None:
        with self._state_lock:
            _requests.record_long_waits(self._steering.plan().rate)
            self._stopping = True
            self._apply_state()
            self._stopped = True
        _native.wake()

    def stop(self, timeout_seconds: float) -> bool:
        deadline, lost_batches = time.monotonic() + timeout_seconds, self._uploader.lost_batches
        _native.expect_stop()
        try:
            self._stop_recording()
            queued = self._last_queued.wait(timeout_seconds + STOP_GRACE_SECONDS)
            self.detach()
            return self._uploader.stop(deadline, lost_batches) and queued
        finally:
            _native.stop()

    def report_exit_later(self) -> None:
        """After a stop() that delivered all: has the extension send the CPU of the interpreter's shutdown."""
        if self._state() != "recording":
            return
        batch = Batch(self._steering.plan().rate, self.process_id, time.monotonic_ns())
        batch.process_attributes = _gauges.role()
        counted_ns = self._sampler.add_exit(batch, UNKNOWN_NS)
        body = batch.encode(self.options, LIBRARY, Counts(), 0)
        if spelled := self._transport.spell_out(body, self._client_header()):
            host, port, request = spelled
            _native.report_at_exit(host, port, request, request.rindex(_native.varints([2 * UNKNOWN_NS])), counted_ns)

    def discard_if_unused(self) -> bool:
        """Whether it has only just started, and has nothing but samples. Then stop() will send nothing."""
        self._discarded = (time.monotonic_ns() - self._start_ns < ROUND_NS and not self._overhead_ns
                           and self._inbox.is_empty())
        return self._discarded

    def detach(self) -> None:
        """Takes the library out of the interpreter. It takes no lock, since the child of a fork calls it too."""
        _inbox.active = None
        self._collections.unwatch()
        self._exceptions.unwatch()

    def status(self) -> Status:
        plan, uploader = self._steering.plan(), self._uploader
        return Status("stopped" if self._stopped else self._state(), plan.rate, plan.order, self._samples_recorded,
                      uploader.delivered.samples, uploader.lost.samples, uploader.failed_uploads, self._overhead_ns,
                      uploader.problem)
