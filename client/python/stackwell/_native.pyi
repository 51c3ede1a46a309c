"""The extension whose source is in ../native."""

from collections.abc import Callable, Coroutine, Iterable, Iterator
from contextvars import ContextVar
from typing import Any, TypeVar

from ._batch import RequestKind, Thread
from ._inbox import Inbox
from ._scopes import Scope

_R = TypeVar("_R", bound=RequestBase)

class Tag:
    """Makes a scope visible to the sampler, while it is the value of `current`."""

    def __init__(self, scope: Scope, /) -> None: ...
    @property
    def scope(self) -> Scope: ...

current: ContextVar[Tag | None]

class RequestBase:
    """Calling it calls its first argument with the rest, and under WSGI it is also the response's body."""

    _source: dict[str, Any] | None
    _find_route: Callable[[Any], str | None]
    _body: Iterable[bytes] | None
    thread: Thread
    method: str
    route: str | None
    trace_id: str | None
    error: BaseException | None
    status: int

    @classmethod
    def begin(cls: type[_R], inbox: Inbox, source: dict[str, Any], find_route: Callable[[Any], str | None],
              thread: Thread, in_task: bool, /) -> _R: ...
    def __call__(self, *arguments: Any, **keywords: Any) -> Any: ...
    def __iter__(self) -> Iterator[bytes]: ...
    def close(self) -> None: ...
    def serve_wsgi(self, app: Callable[..., Iterable[bytes]], respond: Callable[..., Any], /) -> Iterable[bytes]: ...
    def end(self, escaped: BaseException | None, /) -> None: ...

def first_step(coroutine: Coroutine[Any, Any, Any], /) -> tuple[object] | None:
    """Runs it until it yields, and returns what; or to its end."""

def take_requests() -> dict[RequestKind, bytearray]:
    """Those that have finished: for each kind their count, and the numbers of as many as there was room for."""

def encode_requests(requests: bytearray, start_ns: int, shared_fields: bytes, in_task: bool, attributes: int,
                    with_trace: Callable[[str], int], /) -> tuple[bytes, int, int]:
    """One kind's spans as fields of a recording, how many those are, and the count of all.

    `with_trace` gives the attributes of a span that has that trace id.
    """

def start(rescue_command: bytes, rescue_preface: bytes, /) -> None:
    """Starts the sampling thread, suspended. Raises OSError."""

def stop() -> None:
    """Undoes all, and ends the process if a signal that would have done so was put off."""

def set_periods(period_ns: int, heap_bytes: int, /) -> None:
    """0 suspends."""

def take(settle: bool, scopes_by_tag: dict[int, Scope], /) -> tuple[bytes, int, int, int, int]:
    """The rows, how many were dropped, and the CPU of the process, of the sampler, and in rows that were rescued.

    Fills in the rows' scopes. To settle is to take one more sample first.
    """

def function_record(number: int, /) -> bytes: ...
def live_rows() -> bytes: ...
def heap_bytes() -> int:
    """In use, of the interpreter's own allocator and of malloc."""

def leave_thread(is_own: bool, /) -> None:
    """The calling thread is about to end, or is the library's."""

def set_collecting(collecting: bool, /) -> None: ...
def wait(timeout_ns: int, /) -> None:
    """For the recording thread: until wake(), or a signal that is to end the process."""

def wake() -> None: ...
def guard_signal(number: int, /) -> None: ...
def expect_stop() -> None: ...
def is_ending() -> bool: ...
def report_at_exit(host: str, port: str, request: bytes, gap_at: int, counted_ns: int, /) -> None:
    """Sends the request to that numeric address once the interpreter has shut down, unless start() comes first.

    The nine bytes at `gap_at` become a sample's value: how far the process's CPU clock is beyond `counted_ns`.
    """

def varints(values: Iterable[int], /) -> bytes: ...
