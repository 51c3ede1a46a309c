"""Continuous profiling for Python, sent to a Stackwell collector.

    import stackwell

    stackwell.start(service="checkout")
    with stackwell.span("price"):
        ...

The library never prints, keeps a program alive, or waits without a deadline. What it cannot keep, it drops and counts.
Any thread may call it, and without a running profiler every call does nothing.
"""

from __future__ import annotations

import atexit
import math
import os
import sys
import threading
import time
from collections.abc import Iterable, Mapping

from . import _inbox, _scopes
from ._batch import GAUGE, MARK, Batch
from ._options import Options
from ._profiler import Profiler, Status
from ._scopes import Scope

__version__ = "0.1.0"
__all__ = ["Scope", "Status", "count", "flush", "gauge", "labels", "mark", "pause", "render_frame", "report_exception",
           "resume", "span", "start", "status", "stop"]

_TIMEOUT_SECONDS_MAX = 86400

_lock = threading.RLock()
_running: Profiler | None = None
_final_status = Status()


def start(*, server: str | None = None, token: str | None = None, service: str | None = None,
          instance: str | None = None, labels: Mapping[str, object] | str | None = None, rate: int | None = None,
          max_rate: int | None = None, steering: bool | None = None, upload_interval: float | str | None = None,
          proxy: str | None = None, ca_file: str | os.PathLike[str] | None = None,
          spool_dir: str | os.PathLike[str] | None = None, spool_size: int | str | None = None,
          exceptions: bool | None = None) -> bool:
    """Starts recording, without waiting for the collector, until stop() or the program's end.

    An option that is not given comes from STACKWELL_NAME in the environment. Returns False if an option is invalid, and
    status().problem then names it; or if this process already has a profiler.
    """
    given = dict(locals())
    global _running, _final_status
    with _lock:
        if _running:
            return False
        try:
            profiler = Profiler(Options(given), f"python/{__version__}")
            profiler.start()
        except (ValueError, OSError, RuntimeError) as error:
            _final_status = Status(problem=str(error))
            return False
        _running = profiler
    # A worker of multiprocessing ends without calling atexit's functions.
    if "multiprocessing.util" in sys.modules:
        sys.modules["multiprocessing.util"].Finalize(None, _stop_in_worker, exitpriority=0)
    return True


def _seconds(timeout: float) -> float:
    return min(timeout, _TIMEOUT_SECONDS_MAX) if timeout > 0 else 0


def flush(timeout: float = 10) -> bool:
    """Uploads what is recorded, and says whether the collector stored it in that many seconds. Retries go on."""
    profiler = _running
    return profiler is not None and profiler.flush(_seconds(timeout))


def stop(timeout: float = 2) -> bool:
    """Stops recording, and says whether the rest was delivered in that many seconds. The program's end calls this."""
    global _running, _final_status
    with _lock:
        profiler, _running = _running, None
        if profiler is None:
            return False
        delivered = profiler.stop(_seconds(timeout))
        _final_status = profiler.status()
        return delivered


def pause() -> None:
    """Records nothing but exceptions until resume(). Queries show the gap in their coverage."""
    if profiler := _running:
        profiler.set_paused(True)


def resume() -> None:
    if profiler := _running:
        profiler.set_paused(False)


def status() -> Status:
    """Of the running profiler, or else of the latest start() or stop()."""
    profiler = _running
    return profiler.status() if profiler else _final_status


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
    if profiler := _running:
        profiler.report_exception(error, handled=True)


def _stop_in_worker() -> None:
    if sys.modules["multiprocessing"].parent_process():
        stop()


def _stop_at_exit() -> None:
    try:
        stop()
    except KeyboardInterrupt:
        pass


def _forget_parent() -> None:
    """The child has none of the library's threads, and what is recorded so far is the parent's to send."""
    global _lock, _running, _final_status
    if _running:
        _running.detach()
    _scopes.forget_other_threads()
    _lock, _running, _final_status = threading.RLock(), None, Status()


atexit.register(_stop_at_exit)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent)
