"""One request to a web application: a span, the labels of its samples, and the time that its task spends suspended.

native/request.c has what runs for every request. Here is what runs only when a sample, an inner scope or an error asks.
"""

from __future__ import annotations

import contextlib
import random
import sys
import threading
import types
from collections.abc import Callable, Coroutine, Generator
from time import monotonic_ns
from typing import Any

from . import _inbox, _native
from ._batch import Attributes, Batch, Counts
from ._scopes import Scope, Span, this_thread
from ._stacks import named, places_awaiting

UNMATCHED = "(unmatched)"
WAITING = named("(waiting)")
KEY = "stackwell.request"  # in the environ or scope, while a middleware has it


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.thread = this_thread()


per_thread = _PerThread()


class Request(_native.RequestBase, Scope, Span):
    suspended: tuple[Coroutine[Any, Any, Any], list[int]] | None = None
    _reported = 0  # the id of an exception

    def _adopt(self, outer: _native.Tag) -> None:
        """An earlier request may still be in the context, which a server copies from one to the next."""
        earlier = outer.scope._inherited()[2]
        if not earlier:
            self._outer, self._labels = outer, outer.scope.labels
        elif isinstance(earlier, Request) and earlier._body is not None:
            earlier.end(None)  # its response was never closed, as happens with test clients

    def _ask_opentelemetry(self) -> object:
        """Returns the variable that holds its context, if that is known."""
        if not self.trace_id and (trace := sys.modules.get("opentelemetry.trace")):
            if number := trace.get_current_span().get_span_context().trace_id:
                self.trace_id = f"{number:032x}"
        runtime = getattr(sys.modules.get("opentelemetry.context"), "_RUNTIME_CONTEXT", None)
        return getattr(runtime, "_current_context", None)

    def _fail(self, escaped: BaseException | None) -> str | None:
        """As a 500 starts, since Starlette then clears the traceback, and at the end. Returns the span's `error`."""
        error = escaped or self.error
        if isinstance(error, Exception) and id(error) != self._reported:
            self._reported = id(error)
            self.status = self.status or 500
            with contextlib.suppress(Exception):
                self._ask_opentelemetry()
            self.report(error)
        return type(error).__name__ if error else None

    def report(self, error: Exception) -> None:
        raise NotImplementedError

    def known_route(self) -> str | None:
        """Any thread may ask, at any time."""
        try:
            return self.route or self._find_route(self._source)
        except Exception:
            return self.route

    @property
    def labels(self) -> Attributes:
        pairs = ("route", self.known_route()), ("trace_id", self.trace_id)
        return (*self._labels, *((name, value) for name, value in pairs if value))

    def sample_attributes(self) -> Attributes:
        return *self.labels, ("span_name", self.span_name())

    def span_name(self) -> str:
        return f"{self.method} {self.known_route() or UNMATCHED}"

    def span_id(self) -> int:
        return self.id

    def _inherited(self) -> tuple[Attributes, Span | None, Scope | None]:
        with contextlib.suppress(Exception):
            if self._open_in:
                self._ask_opentelemetry()
        return (), self, self


def move_finished(batch: Batch, inbox: _inbox.Inbox) -> int:
    """Returns how many there were. All are counted, also those whose spans found no room."""
    total = 0
    for kind, group in _native.take_requests().items():
        kept, count = batch.add_requests(kind, group)
        inbox.count("requests", count, (("route", kind[2]),))
        inbox.drop(Counts(spans=count - kept))
        total += count
    return total


class _Waits:
    """Reading a task's stack is dear, so short waits are sampled: each stands for as many as were passed over."""

    def __init__(self) -> None:
        self.suspended: set[Request] = set()
        self._random = random.Random()
        self._rate, self._recorded, self._period_ns = 100, 0, 10**7

    def record(self, request: Request) -> None:
        """Its wait so far. Its own thread calls this as it resumes, and the recording thread while it has not."""
        coroutine, since = request.suspended or (None, [])
        try:
            since_ns = since.pop()
        except IndexError:
            return
        now_ns = monotonic_ns()
        since.append(now_ns)
        period_ns, inbox = self._period_ns, _inbox.active
        if not inbox or now_ns - since_ns < period_ns * self._random.random():
            return
        self._recorded += 1
        if self._recorded % self._rate == 0:
            self._period_ns *= 2
        places = places_awaiting(coroutine)
        if places and not _is_handed_to_thread(places[-1].function):
            inbox.put(Batch.add_wait, now_ns, request.thread, [*places, WAITING], max(period_ns, now_ns - since_ns),
                      request.sample_attributes(), request.id)

    def record_all(self, rate: int) -> None:
        """About once a second."""
        if self._recorded < rate // 2:
            self._period_ns //= 2 if self._recorded else 16
        self._rate, self._recorded, self._period_ns = rate, 0, max(self._period_ns, 10**9 // rate)
        for request in self.suspended.copy():
            self.record(request)


def _is_handed_to_thread(function: str) -> bool:
    """Whether a task that waits there has a thread working for it, whose samples show that time already."""
    return function.endswith((".run_sync_in_worker_thread", ".to_thread")) or function.startswith("asgiref.sync.")


_waits = _Waits()


def record_long_waits(rate: int) -> None:
    _waits.record_all(rate)


def forget_parent() -> None:
    """For the child of a fork."""
    vars(per_thread)["thread"] = this_thread()
    _native.take_requests()
    _waits.suspended.clear()


@types.coroutine
def watch_waits(request: Request, coroutine: Coroutine[Any, Any, Any], awaited: object) -> Generator[Any, Any, None]:
    """Awaits the rest of a coroutine that has yielded `awaited`, and times each of its suspensions."""
    while True:
        request.suspended = coroutine, [monotonic_ns()]
        _waits.suspended.add(request)
        step: Callable[[Any], object] = coroutine.send
        try:
            value = yield awaited
        except GeneratorExit:
            coroutine.close()
            raise
        except BaseException as error:
            step, value = coroutine.throw, error
        finally:
            _waits.suspended.discard(request)
            _waits.record(request)
            request.suspended = None
        try:
            awaited = step(value)
        except StopIteration:
            return
        finally:
            del value
