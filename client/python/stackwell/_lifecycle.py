"""The process's one profiler: how it starts, how it passes to children, and each way in which a process ends."""

from __future__ import annotations

import atexit
import contextlib
import multiprocessing
import os
import re
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Mapping
from typing import Any

from . import _native, _requests
from ._options import Options
from ._patches import Patches
from ._profiler import STOP_SECONDS, Profiler, Status
from ._sampler import PROFILER, START_UP, on_thread_end

ENDING_SIGNALS = signal.SIGHUP, signal.SIGINT, signal.SIGTERM

running: Profiler | None = None
final_status = Status()
was_ever_started = False

_lock = threading.RLock()
_patches = Patches()
_inherited = False  # whether the running profiler came from the parent, and start() has not been called here
_heritage: _Heritage | None = None

# Python 3.12 warns of a fork in a process with threads. The library's leave nothing locked that the child needs.
_FORK_FILTER = "ignore", re.compile(r"This process \(pid=\d+\) is multi-threaded"), DeprecationWarning, None, 0


class _Heritage:
    """What a child goes on with. multiprocessing pickles it for a worker that it spawns, where that starts it."""

    def __init__(self, given: dict[str, Any]) -> None:
        self.given = given

    def __reduce__(self) -> tuple[Any, ...]:
        return _go_on_in_spawned_worker, (self.given,)


def _multiprocessing_settings() -> dict[str, object]:
    """Which each Process copies from the one that makes it."""
    return getattr(multiprocessing.current_process(), "_config", {})


def _launch(given: Mapping[str, Any], earlier_cpu: tuple[str, ...] = (), paused: bool = False) -> bool:
    global running, final_status, was_ever_started, _heritage
    was_ever_started = True
    try:
        profiler = Profiler(Options(given), () if paused else earlier_cpu)
        profiler.start(paused)
    except (ValueError, OSError, RuntimeError) as error:
        final_status = Status(problem=str(error))
        return False
    running = profiler
    _heritage = _multiprocessing_settings()["stackwell"] = _Heritage(profiler.options.for_child())
    _patches.wrap(os, "_exit", _exit)
    for name in "execv", "execve":
        _patches.wrap(os, name, _exec)
    if os.execve not in os.supports_fd and getattr(os.execve, "__wrapped__", None) in os.supports_fd:
        os.supports_fd.add(os.execve)
    for name in "unshare", "setns":
        _patches.wrap(os, name, _call_without_threads)
    _patches.wrap(sys.modules["_signal"], "signal", _set_signal_handler)
    _patches.wrap(threading.Thread, "_delete", _end_thread)
    for number in ENDING_SIGNALS:
        _native.guard_signal(number)
    return True


def _own_options() -> dict[str, Any]:
    return {**running.options.for_child(), "instance": running.options.instance} if running else {}


def start(given: Mapping[str, Any]) -> bool:
    global _inherited, final_status
    with _lock:
        if not running:
            return _launch(given)
        if not _inherited:
            return False
        present = _own_options()
        try:
            labels = {**present["labels"], **Options(given).labels}
            given = {**present, **given, "labels": labels}
            is_same = vars(Options(given)) == vars(Options(present))
        except ValueError as error:
            running.discard_if_unused()
            stop(STOP_SECONDS)
            final_status = Status(problem=str(error))
            return False
        _inherited = False
        if is_same:
            return True
        is_discarded = running.discard_if_unused()
        _halt(STOP_SECONDS)
        return _launch(given, PROFILER if is_discarded else ())


def start_for_whole_program() -> bool:
    """Before the program has run. Its own start() may still change the options."""
    global _inherited
    with _lock:
        _inherited = _launch({}, START_UP)
        return _inherited


def _halt(timeout_seconds: float) -> bool:
    global running, final_status
    profiler, running = running, None
    # A child that C code forked, and did not tell Python of, has none of the library's threads.
    if profiler is None or profiler.process_id != os.getpid():
        return False
    delivered = profiler.stop(timeout_seconds)
    final_status = profiler.status()
    return delivered


def stop(timeout_seconds: float) -> bool:
    global _inherited
    with _lock:
        _inherited = False
        _multiprocessing_settings().pop("stackwell", None)
        delivered = _halt(timeout_seconds)
        _patches.undo()
        _set_fork_filter(False)
        return delivered


def _stop_at_exit() -> None:
    with contextlib.suppress(KeyboardInterrupt):
        profiler = running
        if stop(STOP_SECONDS) and profiler:
            profiler.report_exit_later()


def _exit(original: Callable[[int], None], status: int) -> None:
    try:
        stop(STOP_SECONDS)
    finally:
        original(status)


def _call_without_threads(original: Callable[..., object], *arguments: Any, **keywords: Any) -> object:
    with _lock:
        profiler, given = running, _own_options()
        if profiler:
            _halt(STOP_SECONDS)
            profiler.wait_for_threads()
        try:
            return original(*arguments, **keywords)
        finally:
            if profiler:
                _launch(given, paused=profiler.paused)


def _exec(original: Callable[..., object], path: Any, *arguments: Any, **keywords: Any) -> object:
    """os.execvp tries each folder of PATH."""
    if os.path.exists(path):
        return _call_without_threads(original, path, *arguments, **keywords)
    return original(path, *arguments, **keywords)


def _set_signal_handler(original: Callable[[int, object], object], number: int, handler: object) -> object:
    """A server that has stopped gracefully, such as uvicorn, restores the default action and signals itself."""
    earlier = original(number, handler)
    if running and number in ENDING_SIGNALS:
        _native.guard_signal(number)
    return earlier


def _end_thread(original: Callable[[threading.Thread], None], thread: threading.Thread) -> None:
    on_thread_end(thread)
    original(thread)


def _go_on(given: dict[str, Any], earlier_cpu: tuple[str, ...], paused: bool = False) -> None:
    global _inherited
    _inherited = _launch({**given, "instance": f"{given['instance']}:{os.getpid()}"}, earlier_cpu, paused)


def _go_on_in_spawned_worker(given: dict[str, Any]) -> _Heritage:
    if not running:
        _go_on(given, START_UP)
    return _Heritage(given)


def _set_fork_filter(wanted: bool) -> None:
    """Not through filterwarnings(), which would make warnings that were shown once show again."""
    filters: Any = warnings.filters
    with contextlib.suppress(ValueError):
        filters.remove(_FORK_FILTER)
    if wanted:
        filters.insert(0, _FORK_FILTER)


def _before_fork() -> None:
    if running and sys.version_info >= (3, 12):
        _set_fork_filter(threading.active_count() == 1)


def _after_fork_in_child() -> None:
    """The child has none of the library's threads, and what is recorded so far is the parent's to send."""
    global _lock, running, final_status
    parent = running
    _lock, running, final_status = threading.RLock(), None, Status()
    _requests.forget_parent()
    if parent and _heritage:
        parent.detach()
        # subprocess runs a preexec_fn here, and then another program.
        caller = sys._getframe().f_back
        if not caller or caller.f_globals.get("__name__") != "subprocess":
            _go_on(_heritage.given, PROFILER, parent.paused)


atexit.register(_stop_at_exit)
os.register_at_fork(before=_before_fork, after_in_child=_after_fork_in_child)
