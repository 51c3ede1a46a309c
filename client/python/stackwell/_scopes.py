"""Spans, scoped labels and render frames: what a thread or task is doing, in a form that the sampler can see too."""

from __future__ import annotations

import functools
import inspect
import math
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar, cast

from . import _inbox
from ._batch import Attributes, Batch, Thread, Value
from ._inbox import Inbox
from ._native import Tag, current

ATTRIBUTES_MAX = 64

F = TypeVar("F", bound=Callable[..., Any])
S = TypeVar("S", bound="Scope")


def text_of(value: object) -> str:
    try:
        return str(value)
    except Exception:
        return f"<{type(value).__name__}>"


def attributes_of(given: Mapping[str, object], inherited: Attributes = ()) -> Attributes:
    if not given:
        return inherited
    merged = dict(inherited)
    for key, value in given.items():
        plain = type(value) in (str, int, bool) or type(value) is float and math.isfinite(value)
        merged[key] = cast(Value, value) if plain else text_of(value)
    return tuple(merged.items())[:ATTRIBUTES_MAX]


def current_labels() -> Attributes:
    tag = current.get()
    return tag.scope.labels if tag else ()


def describe(thread: threading.Thread) -> Thread:
    # After a fork, `threading` may still have the id that the main thread had in the parent.
    main = thread is threading.main_thread()
    return Thread(os.getpid() if main else thread.native_id or thread.ident or 0, thread.name, main)


def this_thread() -> Thread:
    return describe(threading.current_thread())


def _in_task() -> bool:
    asyncio: Any = sys.modules.get("asyncio")
    loop = asyncio._get_running_loop() if hasattr(asyncio, "current_task") else None
    return loop is not None and asyncio.current_task(loop) is not None


class Scope:
    """A context manager, for one `with` at a time; or a decorator of functions and coroutine functions."""

    span: Span | None = None
    _labels: Attributes = ()
    _request: Scope | None = None  # whose labels are asked for each time, since its route is learnt late
    _outer: Tag | None = None
    _open_in: Inbox | None = None  # while it is open, if it is being recorded
    _in_task = False
    _ident = 0

    @property
    def labels(self) -> Attributes:
        return attributes_of(dict(self._labels), self._request.labels) if self._request else self._labels

    def sample_attributes(self) -> Attributes:
        return (*self.labels, ("span_name", self.span.span_name())) if self.span else self.labels

    def span_id(self) -> int:
        return self.span.id if self.span else 0

    def _begin(self, inbox: Inbox) -> None:
        raise NotImplementedError

    def _end(self, inbox: Inbox, error: type[BaseException] | None) -> None:
        """Not called if the recording was paused or stopped meanwhile."""

    def _inherited(self) -> tuple[Attributes, Span | None, Scope | None]:
        return self._labels, self.span, self._request

    def _copy(self: S) -> S:
        copy = object.__new__(type(self))
        vars(copy).update(vars(self))
        return copy

    def __enter__(self: S) -> S:
        inbox = _inbox.active
        if inbox is None or self._open_in:
            return self
        outer = self._outer = current.get()
        self._labels, self.span, self._request = outer.scope._inherited() if outer else ((), None, None)
        self._open_in, self._in_task, self._ident = inbox, _in_task(), threading.get_ident()
        self._begin(inbox)
        current.set(Tag(self))
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        inbox, self._open_in = self._open_in, None
        if inbox is None:
            return
        if inbox is _inbox.active:
            self._end(inbox, error)
        # Generators may close their scopes in any order, and from another context.
        outer = self._outer
        while outer and not outer.scope._open_in and outer.scope._outer:
            outer = outer.scope._outer
        if outer and not outer.scope._open_in and not self._in_task:
            outer = None
        if (tag := current.get()) and tag.scope is self:
            current.set(outer)
            self._outer = None

    def __call__(self, function: F) -> F:
        @functools.wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Any:
            with self._copy():
                return function(*arguments, **keywords)

        @functools.wraps(function)
        async def call_and_await(*arguments: Any, **keywords: Any) -> Any:
            with self._copy():
                return await function(*arguments, **keywords)

        return cast(F, call_and_await if inspect.iscoroutinefunction(function) else call)


class Labels(Scope):
    def __init__(self, values: Mapping[str, object]) -> None:
        self._values = values

    def _begin(self, inbox: Inbox) -> None:
        self._labels = attributes_of(self._values, self._labels)


class Span:
    """What a span's children and samples need of it."""

    depth = children_wall_ns = children_cpu_ns = 0

    def __init__(self, name: str, span_id: int, depth: int, ident: int) -> None:
        self.name, self.id, self.depth, self.ident = name, span_id, depth, ident

    def span_name(self) -> str:
        return self.name


class SpanScope(Scope):
    def __init__(self, name: str, attributes: Mapping[str, object]) -> None:
        self._name, self._attributes = name, attributes

    def _begin(self, inbox: Inbox) -> None:
        parent = self._parent = self.span
        self.span = self._own = Span(text_of(self._name), next(inbox.span_ids), parent.depth + 1 if parent else 0,
                                     self._ident)
        self._start_cpu_ns = 0 if self._in_task else time.thread_time_ns()
        self._start_ns = time.monotonic_ns()

    def _end(self, inbox: Inbox, error: type[BaseException] | None) -> None:
        span, parent = self._own, self._parent
        wall_ns = time.monotonic_ns() - self._start_ns
        cpu_ns = 0 if self._in_task else max(0, time.thread_time_ns() - self._start_cpu_ns)
        if parent and parent.ident == span.ident:
            parent.children_wall_ns += wall_ns
            parent.children_cpu_ns += cpu_ns
        attributes = attributes_of(self._attributes, self.labels)
        if error and error is not GeneratorExit:
            attributes += (("error", error.__name__),)
        inbox.put(Batch.add_span, self._start_ns, this_thread(), span.name, attributes, self._in_task, span.id,
                  parent.id if parent else 0, span.depth, wall_ns, max(0, wall_ns - span.children_wall_ns), cpu_ns,
                  max(0, cpu_ns - span.children_cpu_ns))


class RenderFrame(Scope):
    def __init__(self, budget_seconds: float, causes: Iterable[str]) -> None:
        self._budget_ns = round(budget_seconds * 1e9) if 0 < budget_seconds < 1e6 else 0
        self._causes = [text_of(cause) for cause in ([causes] if isinstance(causes, str) else causes)][:ATTRIBUTES_MAX]

    def _begin(self, inbox: Inbox) -> None:
        self._start_cpu_ns = time.thread_time_ns()
        self._start_ns = time.monotonic_ns()

    def _end(self, inbox: Inbox, error: type[BaseException] | None) -> None:
        end_ns = time.monotonic_ns()
        previous_end_ns = inbox.render_frame_ends_ns.get(self._ident)
        inbox.render_frame_ends_ns[self._ident] = end_ns
        inbox.put(Batch.add_render_frame, self._start_ns, this_thread(), end_ns - self._start_ns, self._budget_ns,
                  max(0, self._start_ns - previous_end_ns) if previous_end_ns else None,
                  max(0, time.thread_time_ns() - self._start_cpu_ns), self._causes, self.labels)
