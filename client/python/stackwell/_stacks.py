"""Names the calls in stacks: those that the extension copied, and those of exceptions and of suspended tasks."""

from __future__ import annotations

import bisect
import dis
import struct
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any

from ._batch import CUT, Batch, Place

DEPTH_MAX = 1024
REMEMBERED_BYTES_MAX = 2**21
REMEMBERED_PLACES_MAX = 20_000

_CALL = struct.Struct("=Q")
_PAIR = struct.Struct("=II")
_ENDIAN = "le" if sys.byteorder == "little" else "be"
_ENCODINGS = {1: "latin-1", 2: f"utf-16-{_ENDIAN}", 4: f"utf-32-{_ENDIAN}"}


def named(name: str) -> Place:
    """A place that is in no file."""
    return Place(name, "", 0, 0)


_SPECIAL_FUNCTIONS = {2**32 - 1: CUT, 2**32 - 2: named("(garbage collector)"), 2**32 - 3: named("(unnamed)")}


def _name(module: object, function: str) -> str:
    function = function.replace(".<locals>", "")
    return f"{module}.{function}" if module and isinstance(module, str) else function


def place_of(frame: FrameType, line: int | None) -> Place:
    code = frame.f_code
    return Place(_name(frame.f_globals.get("__name__"), getattr(code, "co_qualname", code.co_name)), code.co_filename,
                 max(0, code.co_firstlineno), max(0, line or 0))


def places_of(error: BaseException) -> list[Place]:
    """From the root."""
    places, entry = [], error.__traceback__
    while entry:
        places.append(place_of(entry.tb_frame, entry.tb_lineno))
        entry = entry.tb_next
    return places if len(places) <= DEPTH_MAX else [CUT, *places[-DEPTH_MAX:]]


def places_awaiting(awaitable: Any) -> list[Place]:
    """From a suspended coroutine to the innermost that it awaits."""
    places: list[Place] = []
    while len(places) < DEPTH_MAX:
        if frame := getattr(awaitable, "cr_frame", None):
            awaitable = awaitable.cr_await
        elif frame := getattr(awaitable, "gi_frame", None):
            awaitable = awaitable.gi_yieldfrom
        else:
            break
        places.append(place_of(frame, frame.f_lineno))
    return places


def _parts(record: bytes) -> Iterator[tuple[bytes, int]]:
    at = _PAIR.size
    while at < len(record):
        size, width = _PAIR.unpack_from(record, at)
        at += _PAIR.size + size
        yield record[at - size:at], width


def _code_with_lines(first_line: int, table: bytes) -> CodeType:
    """Never run: it lets the interpreter read the table, whose format differs with each version."""
    fields: dict[str, Any] = {"co_linetable": table}
    if sys.version_info < (3, 10):
        fields = {"co_lnotab": table, "co_code": bytes(sum(table[::2]) // 2 * 2 + 2)}
    return _parts.__code__.replace(co_firstlineno=first_line, **fields)


class _Function:
    """From a record of native/functions.c."""

    def __init__(self, record: bytes) -> None:
        _, first_line = _PAIR.unpack_from(record)
        *texts, (table, _) = _parts(record)
        module, name, file = (text.decode(_ENCODINGS[width], "replace") for text, width in texts)
        self._place = Place(_name(module, name), file, first_line, 0)
        self._starts = [(offset, max(0, line or 0))
                        for offset, line in (dis.findlinestarts(_code_with_lines(first_line, table)) if table else ())]

    def place_at(self, offset: int) -> Place:
        after = bisect.bisect(self._starts, (offset + 1, -1))
        return self._place._replace(line=self._starts[after - 1][1]) if after else self._place


class StackReader:
    """Gives the extension's stacks their numbers in a batch. A stack seen before costs nothing for each call."""

    def __init__(self, function_record: Callable[[int], bytes]) -> None:
        self._function_record = function_record
        self._functions: dict[int, _Function] = {}
        self._places: dict[int, Place] = {}

    def begin(self, batch: Batch) -> None:
        self._batch = batch
        self._stacks: dict[bytes, int] = {}
        self._remembered_bytes = 0
        self._code_frames: dict[int, int] = {}
        if len(self._places) > REMEMBERED_PLACES_MAX:
            self._functions, self._places = {}, {}

    def read(self, calls: bytes) -> int:
        stack = self._stacks.get(calls)
        if stack is None:
            self._remembered_bytes += len(calls)
            if self._remembered_bytes > REMEMBERED_BYTES_MAX:
                self._stacks, self._remembered_bytes = {}, 0
            known = self._code_frames.get
            numbers = [known(call) or self._code_frame(call) for call in memoryview(calls).cast("Q")[::-1]]
            stack = self._stacks[calls] = self._batch.stack(numbers)
        return stack

    def _code_frame(self, call: int) -> int:
        if call not in self._places:
            number, offset = _PAIR.unpack(_CALL.pack(call))
            if number not in self._functions and number not in _SPECIAL_FUNCTIONS:
                self._functions[number] = _Function(self._function_record(number))
            self._places[call] = _SPECIAL_FUNCTIONS.get(number) or self._functions[number].place_at(offset)
        code_frame = self._code_frames[call] = self._batch.code_frame(self._places[call])
        return code_frame
