"""Continuous profiling for Python, sent to a Stackwell collector.

    import stackwell

    stackwell.start(service="checkout")
    with stackwell.span("price"):
        ...

The library never prints, keeps a program alive, or waits without a deadline. What it cannot keep, it drops and counts.
Any thread may call it, and without a running profiler every call does nothing.
"""

from __future__ import annotations

import math
import os
import time
from collections.abc import Iterable, Mapping

from . import _inbox, _lifecycle, _scopes
from ._batch import GAUGE, MARK, Batch
from ._middleware import ASGIMiddleware, WSGIMiddleware
from ._profiler import VERSION, Status
from ._scopes import Scope

__version__ = VERSION
__all__ = ["ASGIMiddleware", "Scope", "Status", "WSGIMiddleware", "count", "flush", "gauge", "labels", "mark", "pause",
           "render_frame", "report_exception", "resume", "span", "start", "status", "stop"]

_TIMEOUT_SECONDS_MAX = 86400


def start(*, server: str | None = None, token: str | None = None, service: str | None = None,
          instance: str | None = None, labels: Mapping[str, object] | str | None = None, rate: int | None = None,
          max_rate: int | None = None, steering: bool | None = None, upload_interval: float | str | None = None,
          proxy: str | None = None, ca_file: str | os.PathLike[str] | None = None,
          spool_dir: str | os.PathLike[str] | None = None, spool_size: int | str | None = None,
          exceptions: bool | None = None, heap: bool | None = None, heap_period: int | str | None = None) -> bool:
    """Starts recording, without waiting for the collector, until stop() or the program's end.

    An option that is not given comes from STACKWELL_NAME in the environment. Returns False if an option is invalid, and
    status().problem then names it; or if this process has started a profiler already. One that it only inherited from
    its parent goes on, with the options given here in place of the parent's.
    """
    return _lifecycle.start({name: value for name, value in locals().items() if value is not None})


def _seconds(timeout: float) -> float:
    return min(timeout, _TIMEOUT_SECONDS_MAX) if timeout > 0 else 0


def flush(timeout: float = 10) -> bool:
    """Uploads what is recorded, and says whether the collector stored it in that many seconds. Retries go on."""
    profiler = _lifecycle.running
    return profiler is not None and profiler.flush(_seconds(timeout))


def stop(timeout: float = 2) -> bool:
    """Stops recording, and says whether the rest was delivered in that many seconds. The program's end calls this."""
    return _lifecycle.stop(_seconds(timeout))


def pause() -> None:
    """Records nothing but exceptions until resume(). Queries show the gap in their coverage."""
    if profiler := _lifecycle.running:
        profiler.set_paused(True)


def resume() -> None:
    if profiler := _lifecycle.running:
        profiler.set_paused(False)


def status() -> Status:
    """Of the running profiler, or else of the latest start() or stop()."""
    profiler = _lifecycle.running
    return profiler.status() if profiler else _lifecycle.final_status


def span(name: str, /, **attributes: object) -> Scope:
    """Times a `with` block or a decorated function. Samples taken inside carry its id and name."""
    return _scopes.SpanScope(name, attributes)


def labels(**values: object) -> Scope:
    """Adds these attributes to all that is recorded inside a `with` block or a decorated function."""
    return _scopes.Labels(values)


def render_frame(budget: float = 1 / 60, causes: Iterable[str] = ()) -> Scope:
    """Times the making of one render frame, against a budget in seconds. `causes` says why it ran."""
    return _scopes.RenderFrame(budget, causes)


def _is_number(value: object) -> bool:
    try:
        return math.isfinite(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return False


def count(name: str, amount: int = 1) -> None:
    """Adds to a counter."""
    if (inbox := _inbox.active) and _is_number(amount):
        inbox.count(_scopes.text_of(name), int(amount), _scopes.current_labels())


def gauge(name: str, level: float) -> None:
    """Records a reading."""
    if (inbox := _inbox.active) and _is_number(level):
        inbox.put(Batch.add_point, time.monotonic_ns(), None, GAUGE, _scopes.text_of(name), float(level),
                  _scopes.current_labels())


def mark(name: str, /, **attributes: object) -> None:
    """Records that something happened now."""
    if inbox := _inbox.active:
        inbox.put(Batch.add_point, time.monotonic_ns(), _scopes.this_thread(), MARK, _scopes.text_of(name), 0,
                  _scopes.attributes_of(attributes, _scopes.current_labels()))


def report_exception(error: BaseException) -> None:
    """Reports an exception that the program caught, as a handled crash."""
    if profiler := _lifecycle.running:
        profiler.report_exception(error, True, _scopes.current_labels())
