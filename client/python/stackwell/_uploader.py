"""Keeps batches until the collector has them, within bounds. run() is the upload thread."""

from __future__ import annotations

import math
import random
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from ._batch import Counts
from ._spool import Spool, Spooled
from ._transport import Reply, Transport

QUEUE_BYTES_MAX = 2 * 2**20
BYTES_PER_ENTRY = 400
BACK_OFF_FIRST_SECONDS = 0.5
BACK_OFF_SECONDS_MAX = 30
# Well inside the hour for which the collector recognises a repeated batch.
AGE_SECONDS_MAX = 1800
# An internal error may be this batch's doing, and it must not hold up the others.
INTERNAL_ERRORS_MAX = 3
FAILURES_WHILE_STOPPING_MAX = 3
BACK_OFF_WHILE_STOPPING_SECONDS = 0.05


class Upload(NamedTuple):
    body: bytes
    counts: Counts = Counts()  # its records; none if it only asks for orders
    reported_drops: Counts = Counts()  # which must be reported again if it is lost
    expiry: float = math.inf
    file: Spooled | None = None

    def at_stake(self) -> Counts:
        return self.counts.plus(self.reported_drops)


class Uploader:
    def __init__(self, transport: Transport, spool: Spool | None, client_header: Callable[[], str],
                 on_reply: Callable[[bytes], None]) -> None:
        self._transport, self._spool, self._client_header, self._on_reply = transport, spool, client_header, on_reply
        self._random = random.Random()
        self.cpu_ns = 0

        # The condition guards the rest.
        self._changed = threading.Condition()
        self._queue: deque[Upload] = deque()
        self._queued_bytes = 0
        self._backlog = deque(spool.files() if spool else ())
        self._sending: Upload | None = None
        self._back_off_seconds = self._back_off_until = self._retry_after_until = 0.0
        self._internal_errors = self._failures_while_stopping = 0
        self._stop_deadline = math.inf
        self._ended = False
        self._unreported = Counts()
        self.delivered = self.lost = Counts()
        self.failed_uploads = self.lost_batches = 0
        self.problem = ""

    def take_unreported(self) -> Counts:
        with self._changed:
            unreported, self._unreported = self._unreported, Counts()
        return unreported

    def enqueue(self, body: bytes, counts: Counts = Counts(), reported_drops: Counts = Counts()) -> None:
        upload = Upload(body, counts, reported_drops, time.monotonic() + AGE_SECONDS_MAX)
        with self._changed:
            if not any(upload.at_stake()) and (self._queue or self._sending):
                return
            self._queue.append(upload)
            self._queued_bytes += len(body) + BYTES_PER_ENTRY
            if self._back_off_seconds or self._queued_bytes > QUEUE_BYTES_MAX:
                self._spill()
            while self._queued_bytes > QUEUE_BYTES_MAX and len(self._queue) > 1:
                self._lose(self._pop())
            self._changed.notify_all()

    def _pop(self) -> Upload:
        upload = self._queue.popleft()
        self._queued_bytes -= len(upload.body) + BYTES_PER_ENTRY
        return upload

    def _put_back(self, upload: Upload) -> None:
        if upload.file:
            if upload.file not in self._backlog:
                self._backlog.appendleft(upload.file)
        elif any(upload.at_stake()):
            self._queue.appendleft(upload)
            self._queued_bytes += len(upload.body) + BYTES_PER_ENTRY

    def _lose(self, upload: Upload) -> None:
        self.lost_batches += 1
        self.lost = self.lost.plus(upload.counts)
        self._unreported = self._unreported.plus(upload.at_stake())

    def _spill(self) -> None:
        """Moves the queue to the spool. What cannot be written stays in memory."""
        if not self._spool or not self._queue:
            return
        try:
            while self._queue and any(self._queue[0].at_stake()):
                evicted = self._spool.write(self._queue[0].body, self._queue[0].at_stake())
                self._pop()
                if any(evicted):
                    self._lose(Upload(b"", evicted))
        except OSError as error:
            self.problem = f"cannot write to the spool: {error}"
        self._backlog = deque(self._spool.files())

    def _take_next(self) -> Upload | None:
        """The live process's batches go first, because their replies carry its orders."""
        if self._queue:
            upload = self._pop()
            if time.monotonic() <= upload.expiry:
                return upload
            self._lose(upload)
        elif self._spool:
            file = self._backlog.popleft()
            if body := self._spool.read(file):
                return Upload(body, file.counts, file=file)
            if body is not None and self._spool.remove(file):
                self._lose(Upload(b"", file.counts))
        return None

    def _is_worth_retrying(self, status: int) -> bool:
        if status in (0, 408, 429, 502, 503, 504):
            return True
        self._internal_errors += 1
        return status >= 500 and self._internal_errors < INTERNAL_ERRORS_MAX

    def _plan_retry(self, reply: Reply) -> None:
        """The random parts keep a fleet that lost its collector from coming back in step."""
        now = time.monotonic()
        self._back_off_seconds = min(2 * self._back_off_seconds or BACK_OFF_FIRST_SECONDS, BACK_OFF_SECONDS_MAX)
        self._back_off_until = now + self._back_off_seconds * self._random.uniform(0.5, 1)
        self._retry_after_until = now + reply.retry_after_seconds * self._random.uniform(1, 1.25)
        if self._stop_deadline != math.inf:
            self._failures_while_stopping += 1
            self._back_off_until = now + BACK_OFF_WHILE_STOPPING_SECONDS

    def _settle(self, upload: Upload, reply: Reply) -> None:
        delivered = 200 <= reply.status < 300
        if not delivered:
            self.failed_uploads += 1
            self.problem = reply.describe()
            if self._is_worth_retrying(reply.status):
                self._plan_retry(reply)
                self._put_back(upload)
                self._spill()
                return
        self._back_off_seconds = self._internal_errors = 0
        present = not upload.file or self._spool and self._spool.remove(upload.file)
        if delivered:
            self.delivered = self.delivered.plus(upload.counts)
        elif present:
            self._lose(upload)

    def _wait_for_upload(self) -> Upload | None:
        """None when it is time to end."""
        while True:
            now, waiting = time.monotonic(), self._queue or self._backlog
            if self._stop_deadline != math.inf and (
                    not waiting or max(now, self._retry_after_until) >= self._stop_deadline
                    or self._failures_while_stopping >= FAILURES_WHILE_STOPPING_MAX):
                return None
            due = max(self._back_off_until, self._retry_after_until)
            if not waiting or now < due:
                self._changed.notify_all()
                self._changed.wait(due - now if waiting else None)
            elif upload := self._take_next():
                return upload

    def run(self) -> None:
        while True:
            with self._changed:
                upload = self._sending = self._wait_for_upload()
                if upload is None:
                    self._ended = True
                    self._changed.notify_all()
                    return
            own = not upload.file or upload.file.own
            reply = self._transport.send(upload.body, self._client_header() if own else None)
            if own and reply.status == 200:
                self._on_reply(reply.body)
            with self._changed:
                if self._sending is upload:
                    self._sending = None
                    self._settle(upload, reply)
                    self._changed.notify_all()
            self.cpu_ns = time.thread_time_ns()

    def flush(self, deadline: float, lost_batches: int) -> bool:
        """Whether all that was queued has been delivered, with no more than `lost_batches` lost since the start."""
        with self._changed:
            failed_uploads = self.failed_uploads
            newest = max((upload.expiry for upload in (*self._queue, self._sending) if upload and not upload.file),
                         default=0)

            def is_settled() -> bool:
                first = self._sending or (self._queue[0] if self._queue else None)
                return not self._backlog and (first is None or not first.file and first.expiry > newest)

            self._back_off_until = 0
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._ended or is_settled(), deadline - time.monotonic())
            if not is_settled() and not self._back_off_seconds and self.failed_uploads == failed_uploads:
                self.problem = "no answer from the collector in the time allowed"
            return is_settled() and not self._back_off_seconds and self.lost_batches == lost_batches

    def stop(self, deadline: float, lost_batches: int) -> bool:
        """What is not delivered by the deadline goes to the spool, or is lost."""
        with self._changed:
            self._stop_deadline = deadline
            delivered = self.flush(deadline, lost_batches)
            if self._sending:
                self._put_back(self._sending)
                self._sending = None
            self._spill()
            while self._queue:
                self._lose(self._pop())
            self._backlog.clear()
            self._changed.notify_all()
            return delivered
