"""Reads the stacks of running threads, and of exceptions."""

from __future__ import annotations

import gc
import opcode
import sys
from collections.abc import Iterable
from itertools import accumulate, chain, repeat, starmap, takewhile
from operator import attrgetter, truth
from types import CodeType, FrameType
from typing import Any, TypeVar

from ._batch import CUT, Batch, Place

DEPTH_MAX = 1024
REMEMBERED_CODE_FRAMES_MAX = 100_000

T = TypeVar("T")

_code_of = attrgetter("f_code")
_instruction_of = attrgetter("f_lasti")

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


def innermost_code_frames() -> dict[int, FrameType]:
    """By each thread's ident."""
    return _gather(starmap(sys._current_frames, [()]))[0]


def is_between_calls(code_frame: FrameType) -> bool:
    """Whether it stands where only a request for the GIL can have stopped it."""
    return code_frame.f_code.co_code[code_frame.f_lasti] in _NEVER_BLOCKING


def place_of(code_frame: FrameType, line: int | None) -> Place:
    code = code_frame.f_code
    name = getattr(code, "co_qualname", code.co_name).replace(".<locals>", "")
    module = code_frame.f_globals.get("__name__")
    if isinstance(module, str):
        name = _RENAMED.get(f"{module}.{code.co_name}") or f"{module}.{name}"
    return Place(name, code.co_filename, max(0, code.co_firstlineno), max(0, line or 0))


def places_of(error: BaseException) -> list[Place]:
    """From the root."""
    places, entry = [], error.__traceback__
    while entry:
        places.append(place_of(entry.tb_frame, entry.tb_lineno))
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

    def read(self, innermost: FrameType) -> int:
        callers: Iterable[Any] = accumulate(repeat("f_back", DEPTH_MAX), getattr, initial=innermost)
        code_frames: list[FrameType] = _gather(takewhile(truth, callers))
        key = (*map(id, map(_code_of, code_frames)), *map(_instruction_of, code_frames))
        stack = self._stacks.get(key)
        if stack is None:
            numbers = [self._code_frame(code_frame) for code_frame in code_frames[:DEPTH_MAX]]
            if len(code_frames) > DEPTH_MAX:
                numbers.append(self._batch.code_frame(CUT))
            self._remembered += len(numbers)
            if self._remembered > REMEMBERED_CODE_FRAMES_MAX:
                self._stacks, self._remembered = {}, 0
            stack = self._stacks[key] = self._batch.stack(reversed(numbers))
        return stack

    def _code_frame(self, code_frame: FrameType) -> int:
        key = id(code_frame.f_code), code_frame.f_lasti
        number = self._code_frames.get(key)
        if number is None:
            number = self._code_frames[key] = self._batch.code_frame(place_of(code_frame, code_frame.f_lineno))
            self._codes.append(code_frame.f_code)
        return number
