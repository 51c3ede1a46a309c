"""Reads the stacks of running threads, and of exceptions.

No Python code here ever holds another thread's frame object. If that thread ran meanwhile and its function returned,
the function's variables would live on, and files would be closed and destructors run late, on the sampler's thread. So
the objects are made, read and let go within one C call, during which the GIL cannot change hands.
"""

from __future__ import annotations

import dis
import gc
import opcode
import sys
from collections.abc import Iterable
from itertools import accumulate, chain, repeat, starmap, takewhile
from operator import attrgetter, truth
from types import CodeType
from typing import Any, TypeVar

from ._batch import CUT, Batch, Place

DEPTH_MAX = 1024
REMEMBERED_CODE_FRAMES_MAX = 100_000

T = TypeVar("T")

# What is read of a code frame: its code, the offset of its present instruction, and its globals.
Call = tuple[CodeType, int, dict[str, Any]]
_call_of = attrgetter("f_code", "f_lasti", "f_globals")

_NEVER_BLOCKING = {code for name, code in opcode.opmap.items() if "JUMP" in name or name == "RESUME"}

# Samples that land in the library's own callback stand for the collection that has just run.
_RENAMED = {"stackwell._hooks.on_collection": "(garbage collector)"}


def _gather(items: Iterable[T]) -> list[T]:
    """list(items), with no garbage collection meanwhile.

    Python 3.11 makes frame objects on demand, and may collect as it does so. A collection can let another thread run,
    which then deadlocks on the list of threads, or returns from the code frame being read. The collector is switched
    off and on again within one C call, so that no other thread can see it off, or change it in between.
    """
    if sys.version_info[:2] != (3, 11) or not gc.isenabled():
        return list(items)
    try:
        gathered: list[Any] = list(chain(starmap(gc.isenabled, [()]), iter(gc.disable, None), items,
                                         iter(gc.enable, None)))
    except BaseException:
        gc.enable()
        raise
    if not gathered.pop(0):
        gc.disable()
    return gathered


def thread_idents() -> set[int]:
    """Of the threads that are running Python code."""
    idents: Iterable[set[int]] = map(set, starmap(sys._current_frames, [()]))
    return _gather(idents)[0]


def _walk(innermost: Iterable[Any]) -> Iterable[Call]:
    """Lazily, from the one frame object that `innermost` gives."""
    steps: Iterable[Any] = chain(innermost, repeat("f_back", DEPTH_MAX))
    return map(_call_of, takewhile(truth, accumulate(steps, getattr)))


def read_calls(idents: Iterable[int]) -> list[list[Call]]:
    """Each thread's stack, innermost first, and one too long if it is to be cut. Empty for a thread that has ended."""
    innermost: dict[int, Any] = {}
    walks = [_walk(map(innermost.get, [ident])) for ident in idents]
    steps: Iterable[Any] = chain(map(innermost.update, starmap(sys._current_frames, [()])), map(list, walks),
                                 starmap(innermost.clear, [()]), starmap(walks.clear, [()]))
    return _gather(steps)[1:-2]


def is_between_calls(call: Call) -> bool:
    """Whether it stands where only a request for the GIL can have stopped it."""
    code, offset, _ = call
    return code.co_code[offset] in _NEVER_BLOCKING


def _line_of(code: CodeType, offset: int) -> int | None:
    line = None
    for start, next_line in dis.findlinestarts(code):
        if start > offset:
            break
        line = next_line
    return line


def place_of(code: CodeType, variables: dict[str, Any], line: int | None) -> Place:
    """`variables` are its globals."""
    name = getattr(code, "co_qualname", code.co_name).replace(".<locals>", "")
    module = variables.get("__name__")
    if isinstance(module, str):
        name = _RENAMED.get(f"{module}.{code.co_name}") or f"{module}.{name}"
    return Place(name, code.co_filename, max(0, code.co_firstlineno), max(0, line or 0))


def places_of(error: BaseException) -> list[Place]:
    """From the root."""
    places, entry = [], error.__traceback__
    while entry:
        places.append(place_of(entry.tb_frame.f_code, entry.tb_frame.f_globals, entry.tb_lineno))
        entry = entry.tb_next
    return places if len(places) <= DEPTH_MAX else [CUT, *places[-DEPTH_MAX:]]


class StackReader:
    """Gives stacks their numbers in one batch. A stack seen before costs no Python code for each code frame."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._stacks: dict[tuple[int, ...], int] = {}
        self._remembered = 0
        self._code_frames: dict[tuple[int, int], int] = {}
        # Code objects are slow to hash, so keys hold their ids, which stay theirs while they are kept here.
        self._codes: list[CodeType] = []

    def read(self, calls: list[Call]) -> int:
        codes, offsets, _ = zip(*calls)
        key = (*map(id, codes), *offsets)
        stack = self._stacks.get(key)
        if stack is None:
            numbers = list(starmap(self._code_frame, calls[:DEPTH_MAX]))
            if len(calls) > DEPTH_MAX:
                numbers.append(self._batch.code_frame(CUT))
            self._remembered += len(numbers)
            if self._remembered > REMEMBERED_CODE_FRAMES_MAX:
                self._stacks, self._remembered = {}, 0
            stack = self._stacks[key] = self._batch.stack(reversed(numbers))
        return stack

    def _code_frame(self, code: CodeType, offset: int, variables: dict[str, Any]) -> int:
        key = id(code), offset
        number = self._code_frames.get(key)
        if number is None:
            number = self._code_frames[key] = self._batch.code_frame(place_of(code, variables, _line_of(code, offset)))
            self._codes.append(code)
        return number
