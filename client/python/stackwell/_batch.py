"""One Recording of schema/recording.proto, whose field numbers these are. Only the recording thread uses it.

Table rows and records are encoded as they come. Samples wait in columns, because a later one may add to an earlier.
"""

from __future__ import annotations

import functools
import os
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Optional, Union

from ._native import encode_requests, varints
from ._options import Options
from ._wire import double, nested, numbers, packed, text, zigzag

Value = Union[str, int, float, bool]
Attributes = tuple[tuple[str, Value], ...]
Types = tuple[tuple[str, str], ...]

TIME_TYPES = ("samples", "count"), ("wall", "nanoseconds"), ("cpu", "nanoseconds")
ALLOCATION_TYPES = ("alloc_space", "bytes"), ("alloc_objects", "count")
LIVE_HEAP_TYPES = ("inuse_space", "bytes"), ("inuse_objects", "count")

MARK, COUNTER, GAUGE = range(3)
LANE = 2
TEXT_CHARACTERS_MAX = 4096
BYTES_MAX = 2**20
SAMPLE_BYTES = 24
TIME_UNIT_NS = 10_000


class Counts(NamedTuple):
    """How many records of each kind a batch holds, or were dropped."""

    samples: int = 0
    spans: int = 0
    other: int = 0

    def plus(self, more: Counts) -> Counts:
        return Counts(self.samples + more.samples, self.spans + more.spans, self.other + more.other)


class Thread(NamedTuple):
    id: int
    name: str
    main: bool


# The thread, method, route, status and error; and whether it ran in a task.
RequestKind = tuple[Thread, str, str, int, Optional[str], bool]


class Place(NamedTuple):
    """A line of a function."""

    function: str
    file: str
    start_line: int
    line: int


# Stands, at the root, for the callers that a stack cut short lacks.
CUT = Place("", "", 0, 0)


class Raised(NamedTuple):
    """An exception."""

    name: str
    message: str
    places: Sequence[Place]  # from the root


class Samples:
    """The samples of one track, whose values are of the same types."""

    def __init__(self, types: Types) -> None:
        self.times_ns: list[int] = []
        self.stacks: list[int] = []
        self.span_ids: list[int] = []
        self.attributes: list[int] = []
        self.values: list[list[int]] = [[] for _ in types]


def identity(options: Options) -> bytes:
    """The start of every batch. Alone, it is the empty batch with which a client asks for orders."""
    labels = (nested(204, text(1, name) + text(2, value)) for name, value in options.labels.items())
    return nested(201, os.urandom(16)) + text(202, options.service) + text(203, options.instance) + b"".join(labels)


class Batch:
    """Times are those of time.monotonic_ns(). Methods that return a number give a row of a table, from 1."""

    def __init__(self, rate: int, process_id: int, start_ns: int) -> None:
        self.rate, self.start_ns = rate, start_ns
        self.process_attributes: Attributes = ()  # which every sample gets
        self.sample_rows = 0
        self._process_id = process_id
        self._start_unix_ns = time.time_ns() - (time.monotonic_ns() - start_ns)
        self._body = bytearray()
        self._spans = self._other = 0
        self._strings: dict[str, int] = {}
        self._functions: dict[tuple[str, str, int], int] = {}
        self._code_frames: dict[Place, int] = {}
        self._stacks: dict[tuple[int, int], int] = {}
        self._attributes: dict[bytes, int] = {}
        self._attribute_lists: dict[Attributes, int] = {(): 0}
        self._tracks: dict[Thread | tuple[str, Thread], int] = {}
        self._samples: dict[Types, dict[int, Samples]] = {}

    def is_full(self) -> bool:
        return len(self._body) + SAMPLE_BYTES * (self.sample_rows + len(self._stacks)) >= BYTES_MAX

    def counts(self) -> Counts:
        timed = self._samples.get(TIME_TYPES, {}).values()
        return Counts(sum(sum(samples.values[0]) for samples in timed), self._spans, self._other)

    def _string(self, value: str) -> int:
        if value not in self._strings:
            self._strings[value] = len(self._strings) + 1
            self._body += text(210, value[:TEXT_CHARACTERS_MAX])
        return self._strings[value]

    def _function(self, place: Place) -> int:
        key = place.function, place.file, place.start_line
        if key not in self._functions:
            self._functions[key] = len(self._functions) + 1
            row = numbers((1, self._string(place.function)), (3, self._string(place.file)),
                          (4, place.start_line or None), (7, True))
            self._body += nested(212, row)
        return self._functions[key]

    def code_frame(self, place: Place) -> int:
        if place not in self._code_frames:
            self._code_frames[place] = len(self._code_frames) + 1
            row = numbers((7, True)) if place is CUT else numbers((1, self._function(place)), (2, place.line or None))
            self._body += nested(213, row)
        return self._code_frames[place]

    def stack(self, code_frames: Iterable[int]) -> int:
        """From the root."""
        stack, stacks = 0, self._stacks
        for code_frame in code_frames:
            stack = stacks.setdefault((stack, code_frame), len(stacks) + 1)
        return stack

    def _attribute_row(self, row: bytes) -> int:
        if row not in self._attributes:
            self._attributes[row] = len(self._attributes) + 1
            self._body += nested(215, row)
        return self._attributes[row]

    def _text_attribute(self, previous: int, key: str, value: str) -> int:
        return self._attribute_row(varints((1 << 3, previous, 2 << 3, self._string(key), 3 << 3, self._string(value))))

    def _attribute(self, previous: int, key: str, value: Value) -> int:
        if isinstance(value, str):
            return self._text_attribute(previous, key, value)
        row = numbers((1, previous or None), (2, self._string(key)))
        if isinstance(value, float):
            return self._attribute_row(row + double(5, value))
        return self._attribute_row(row + numbers((6, value) if isinstance(value, bool) else (4, zigzag(value))))

    def attributes(self, pairs: Attributes) -> int:
        # Only lists of text are remembered whole, since 1, 1.0 and True are equal as keys.
        last = self._attribute_lists.get(pairs)
        if last is None:
            last = 0
            for key, value in pairs:
                last = self._attribute(last, key, value)
            if all(isinstance(value, str) for _, value in pairs):
                self._attribute_lists[pairs] = last
        return last

    def track(self, thread: Thread) -> int:
        if thread not in self._tracks:
            row = numbers((2, self._string(thread.name)), (4, self._process_id), (5, thread.id),
                          (6, thread.main or None))
            self._tracks[thread] = len(self._tracks) + 1
            self._body += nested(216, row)
        return self._tracks[thread]

    def _task_lane(self, thread: Thread) -> int:
        return self._lane("asyncio", thread, (("asynchronous", True),))

    def _lane(self, name: str, thread: Thread, attributes: Attributes = ()) -> int:
        if (name, thread) not in self._tracks:
            row = numbers((1, LANE), (2, self._string(name)), (3, self.track(thread)),
                          (7, self.attributes(attributes) or None))
            self._tracks[name, thread] = len(self._tracks) + 1
            self._body += nested(216, row)
        return self._tracks[name, thread]

    def offer(self, types: Types) -> dict[int, Samples]:
        """A type that is offered and has no samples reads as 0."""
        return self._samples.setdefault(types, {})

    def add_sample(self, types: Types, track: int, time_ns: int, stack: int, values: Sequence[int],
                   attributes: Attributes = (), span_id: int = 0) -> Samples:
        """It is the last of the samples that are returned."""
        by_track = self.offer(types)
        samples = by_track.get(track) or by_track.setdefault(track, Samples(types))
        self.sample_rows += 1
        samples.times_ns.append(time_ns)
        samples.stacks.append(stack)
        samples.span_ids.append(span_id)
        samples.attributes.append(self.attributes(self.process_attributes + attributes))
        for column, value in zip(samples.values, values):
            column.append(value)
        return samples

    def add_wait(self, time_ns: int, thread: Thread, places: Sequence[Place], wall_ns: int, attributes: Attributes,
                 span_id: int) -> None:
        """Of a task that is suspended."""
        self.add_sample(TIME_TYPES, self._task_lane(thread), time_ns, self.stack(map(self.code_frame, places)),
                        (1, wall_ns, 0), attributes, span_id)

    def _add(self, field: int, time_ns: int, row: bytes) -> None:
        self._body += nested(field, numbers((1, zigzag(time_ns - self.start_ns))) + row)

    def _add_other(self, field: int, time_ns: int, row: bytes) -> None:
        self._other += 1
        self._add(field, time_ns, row)

    def add_span(self, time_ns: int, thread: Thread, name: str, attributes: Attributes, in_task: bool, span_id: int,
                 parent_id: int, depth: int, wall_ns: int, self_wall_ns: int, cpu_ns: int, self_cpu_ns: int) -> None:
        row = numbers((2, wall_ns), (3, self._string(name)), (4, self.track(thread)), (6, span_id),
                      (7, parent_id or None), (8, depth), (11, self_wall_ns), (16, self.attributes(attributes) or None))
        if in_task:
            row += numbers((5, self._task_lane(thread)))
        else:
            row += numbers((9, cpu_ns), (12, self_cpu_ns))
        self._spans += 1
        self._add(230, time_ns, row)

    def add_requests(self, kind: RequestKind, requests: bytearray) -> tuple[int, int]:
        """Spans, too many for add_span: what they share is encoded once. Returns how many were kept, and of all."""
        thread, method, route, status, error, in_task = kind
        pairs: Attributes = ("route", route), ("method", method), ("status", status), ("error", error or "")
        common = self.attributes(tuple(pair for pair in pairs if pair[1]))
        shared = numbers((3, self._string(f"{method} {route}")), (4, self.track(thread)), (8, 0),
                         (5, self._task_lane(thread) if in_task else None))
        spans, kept, count = encode_requests(requests, self.start_ns, shared, in_task, common,
                                             functools.partial(self._text_attribute, common, "trace_id"))
        self._body += spans
        self._spans += kept
        return kept, count

    def add_render_frame(self, time_ns: int, thread: Thread, duration_ns: int, budget_ns: int, gap_ns: int | None,
                         cpu_ns: int, causes: Sequence[str], attributes: Attributes) -> None:
        self._add_other(231, time_ns, numbers(
            (2, duration_ns), (3, self.track(thread)), (7, budget_ns or None), (8, gap_ns), (9, cpu_ns),
            (13, self.attributes(tuple((cause, True) for cause in causes)) or None),
            (15, self.attributes(attributes) or None)))

    def add_pause(self, time_ns: int, duration_ns: int, name: str, attributes: Attributes) -> None:
        self._add_other(232, time_ns, numbers((2, duration_ns), (4, self._string(name)),
                                              (5, self.attributes(attributes) or None)))

    def add_blind_spot(self, time_ns: int, duration_ns: int) -> None:
        self._add_other(236, time_ns, numbers((2, duration_ns)))

    def add_point(self, time_ns: int, thread: Thread | None, kind: int, name: str, value: float,
                  attributes: Attributes) -> None:
        row = numbers((2, kind), (3, self._string(name)), (4, self.track(thread) if thread else None),
                      (5, zigzag(int(value)) if kind == COUNTER else None), (10, self.attributes(attributes) or None))
        self._add_other(234, time_ns, row + double(6, value) if kind == GAUGE else row)

    def add_crash(self, time_ns: int, thread: Thread, chain: Sequence[Raised], handled: bool,
                  attributes: Attributes) -> None:
        """The chain is the exception, and then its causes."""
        error, *causes = chain
        row = numbers((2, int.from_bytes(os.urandom(8), "big") >> 1), (3, self._string(error.name)),
                      (4, self._string(error.message)), (10, handled), (11, self.attributes(attributes) or None))
        tracks = [self.track(thread), *(self._lane(f"{cause.name}: {cause.message}", thread) for cause in causes)]
        for raised, track in zip(chain, tracks):
            stack = self.stack(map(self.code_frame, raised.places))
            row += nested(7 if raised is error else 8, numbers((1, track), (2, stack)))
        self._add_other(235, time_ns, row)

    def _encode_samples(self, track: int, samples: Samples, first_type: int) -> bytes:
        times = [(time_ns - self.start_ns) // TIME_UNIT_NS for time_ns in samples.times_ns]
        row = numbers((1, track or None), (5, TIME_UNIT_NS)) + packed(2, samples.stacks)
        row += packed(4, [zigzag(later - earlier) for earlier, later in zip([0, *times], times)])
        for sample_type, values in enumerate(samples.values, first_type):
            row += nested(3, numbers((1, sample_type)) + packed(2, [2 * value for value in values]))
        for field, values in ((6, samples.attributes), (7, samples.span_ids)):
            if any(values):
                row += packed(field, values)
        return nested(223, row)

    def encode(self, options: Options, library: str, dropped: Counts, overhead_ns: int) -> bytes:
        parts = [identity(options),
                 numbers((205, self._start_unix_ns), (206, time.monotonic_ns() - self.start_ns),
                         (207, self.attributes((("library", library),)))),
                 nested(208, numbers(*enumerate((*dropped, overhead_ns), 1))),
                 bytes(self._body),
                 nested(214, packed(1, [stack - parent for (parent, _), stack in self._stacks.items()])
                        + packed(2, [code_frame for _, code_frame in self._stacks]))]
        # A query hears of dropped samples only from the batches that offer its type.
        if dropped.samples:
            self.offer(TIME_TYPES)
        if self._samples:
            parts.append(nested(222, text(1, "wall") + text(2, "nanoseconds") + numbers((3, 10**9 // self.rate))))
        first_type = 1
        for types, by_track in self._samples.items():
            parts += [nested(221, text(1, name) + text(2, unit)) for name, unit in types]
            parts += [self._encode_samples(track, samples, first_type) for track, samples in by_track.items()]
            first_type += len(types)
        return b"".join(parts)
