"""What the interpreter tells the library: garbage collections and uncaught exceptions."""

from __future__ import annotations

import contextlib
import gc
import sys
import threading
import time
from collections.abc import Callable
from types import TracebackType
from typing import Any

from . import _inbox, _native
from ._batch import TEXT_CHARACTERS_MAX, Attributes, Batch, Raised
from ._scopes import text_of, this_thread
from ._stacks import places_of

# Young collections may run thousands of times a second, so the brief ones are only added up.
BRIEF_COLLECTION_NS = 500_000
CAUSES_MAX = 8


class Collections:
    def __init__(self) -> None:
        self._brief_ns = self._reported_ns = 0
        start_ns = 0

        def on_collection(phase: str, facts: dict[str, int]) -> None:
            nonlocal start_ns
            _native.set_collecting(phase == "start")
            if phase == "start":
                start_ns = time.monotonic_ns()
            elif start_ns and (inbox := _inbox.active):
                duration_ns = time.monotonic_ns() - start_ns
                if duration_ns < BRIEF_COLLECTION_NS and facts["generation"] < 2:
                    self._brief_ns += duration_ns
                else:
                    try:
                        inbox.put(Batch.add_pause, start_ns, duration_ns, "gc", (("generation", facts["generation"]),))
                    except RecursionError:
                        pass

        self._callback = on_collection

    def watch(self) -> None:
        gc.callbacks.append(self._callback)

    def unwatch(self) -> None:
        with contextlib.suppress(ValueError):
            gc.callbacks.remove(self._callback)
        _native.set_collecting(False)

    def report_brief(self, inbox: _inbox.Inbox) -> None:
        earlier_ns, self._reported_ns = self._reported_ns, self._brief_ns
        if self._reported_ns > earlier_ns:
            inbox.count("gc.brief_ns", self._reported_ns - earlier_ns, ())


def _raised(error: BaseException) -> Raised:
    module, name = type(error).__module__, type(error).__qualname__
    return Raised(name if module in ("builtins", "__main__") else f"{module}.{name}",
                  text_of(error)[:TEXT_CHARACTERS_MAX], places_of(error))


def crash_of(error: BaseException, handled: bool, labels: Attributes) -> tuple[Any, ...]:
    """The arguments of Batch.add_crash."""
    chain = [error]
    while len(chain) <= CAUSES_MAX:
        last = chain[-1]
        cause = last.__cause__ if last.__suppress_context__ else last.__context__
        if cause is None or any(cause is seen for seen in chain):
            break
        chain.append(cause)
    attributes = (*labels, ("runtime", f"python {sys.version.split()[0]}"))
    return time.monotonic_ns(), this_thread(), [_raised(link) for link in chain], handled, attributes


class Exceptions:
    """Stands before the hooks that were there, and always calls them."""

    def __init__(self, report: Callable[[BaseException], None]) -> None:
        self._report: Callable[[BaseException], None] | None = report
        self._earlier, self._earlier_in_thread = sys.excepthook, threading.excepthook

    def watch(self) -> None:
        sys.excepthook, threading.excepthook = self._on_exception, self._on_exception_in_thread

    def unwatch(self) -> None:
        """A hook that was set later stays, and may go on calling these."""
        self._report = None
        if sys.excepthook == self._on_exception:
            sys.excepthook = self._earlier
        if threading.excepthook == self._on_exception_in_thread:
            threading.excepthook = self._earlier_in_thread

    def _notice(self, error: BaseException | None) -> None:
        if self._report and error is not None and not isinstance(error, (KeyboardInterrupt, SystemExit)):
            self._report(error)

    def _on_exception(self, kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        self._notice(error)
        self._earlier(kind, error, traceback)

    def _on_exception_in_thread(self, arguments: threading.ExceptHookArgs) -> None:
        self._notice(arguments.exc_value)
        self._earlier_in_thread(arguments)
