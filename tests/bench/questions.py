"""Queries that are timed on this build and on the release in turn, whose answers must agree."""

import json
import time
import urllib.parse
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from expected import Failure
from servers import Server

# A query is repeated until it has taken this long, so that the release's slowest do not decide a run's length.
PATIENCE_NS = 10**9
START = 1_772_409_600  # of the loads with a fixed date: 2 March 2026, UTC
CPU_TYPE = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"

Range = tuple[int, int]  # in Unix seconds
Request = tuple[str, dict[str, Any] | None]  # a path, and the body if it is a POST


def v1(route: str, seconds: Range, **parameters: object) -> Request:
    return f"/v1/{route}?{urllib.parse.urlencode({'from': seconds[0], 'until': seconds[1], **parameters})}", None


def milliseconds_of(seconds: Range) -> dict[str, int]:
    return {"start": seconds[0] * 1000, "end": seconds[1] * 1000}


def grafana(method: str, seconds: Range, **fields: object) -> Request:
    return f"/querier.v1.QuerierService/{method}", {**milliseconds_of(seconds), **fields}


def halves(seconds: Range) -> tuple[Range, Range]:
    middle = sum(seconds) // 2
    return (seconds[0], middle), (middle, seconds[1])


@dataclass(frozen=True)
class Question:
    name: str
    request: Callable[[Range], Request]
    # The part of a reply that both builds must agree on.
    digest: Callable[[bytes], Any] = json.loads


@dataclass
class Answer:
    content: Any
    cpu_ns: float
    wall_ns: float


@dataclass
class Timing:
    answers: list[Answer] = field(default_factory=list)

    @property
    def cpu_ns(self) -> float:
        return median(answer.cpu_ns for answer in self.answers)

    @property
    def wall_ns(self) -> float:
        return median(answer.wall_ns for answer in self.answers)


def ask(server: Server, question: Question, seconds: Range) -> Answer:
    before_ns = server.exact_cpu_ns()
    reply, wall_ns = server.request(*question.request((seconds[0] + server.shift_seconds,
                                                       seconds[1] + server.shift_seconds)))
    time.sleep(0.002)  # The kernel books a thread's time when it sleeps.
    cpu_ns = server.exact_cpu_ns() - before_ns
    return Answer(question.digest(reply), cpu_ns, wall_ns)


class Excerpt(dict[str, Any]):
    """Entries of a longer list, by name. Two builds may choose different ones, and must agree on those they share."""


def differences(ours: Any, theirs: Any, path: str) -> Iterator[str]:
    """A reply may have gained members since the release, its `coverage` has changed, and `arrival` is its own."""
    if isinstance(ours, Excerpt):
        theirs = {name: entry for name, entry in theirs.items() if name in ours}
    if isinstance(ours, dict) and isinstance(theirs, dict):
        for name in theirs.keys() - {"coverage", "arrival"}:
            yield from differences(ours.get(name), theirs[name], f"{path}.{name}")
    elif isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        for index, (one, other) in enumerate(zip(ours, theirs)):
            if one != other:
                yield from differences(one, other, f"{path}[{index}]")
    elif isinstance(ours, float) and isinstance(theirs, float | int):
        if abs(ours - theirs) > 1e-6 * max(abs(ours), abs(theirs)) + 1e-12:
            yield f"{path} is {ours}, and should be {theirs}"
    elif ours != theirs:
        yield f"{path} is {str(ours)[:200]}, and should be {str(theirs)[:200]}"


def check_same(what: str, ours: Any, theirs: Any) -> None:
    for difference in differences(ours, theirs, "the reply"):
        raise Failure(f"wrong answer: for {what}, {difference}")


def time_in_turn(servers: list[Server], question: Question, ranges: Iterator[Range], repeats: int,
                 check: Callable[[Range, list[Any]], None]) -> list[Timing]:
    """Each turn takes a new range. The first server is warmed up beforehand, and the others by the first turn, which
    counts only if it is the only one."""
    timings = [Timing() for _ in servers]
    ask(servers[0], question, next(ranges))
    spent_ns = 0.0
    while len(timings[0].answers) <= repeats and spent_ns < PATIENCE_NS:
        seconds = next(ranges)
        order = -1 if len(timings[0].answers) % 2 else 1  # They go first in turn, so that the order favours neither.
        answers = [ask(server, question, seconds) for server in servers[::order]][::order]
        check(seconds, [answer.content for answer in answers])
        for timing, answer in zip(timings, answers):
            timing.answers.append(Answer(None, answer.cpu_ns, answer.wall_ns))
            spent_ns += answer.wall_ns
    return [Timing(timing.answers[1:] or timing.answers) for timing in timings]
