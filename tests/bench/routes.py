"""Times every query that the month does not: at one size and at ten times it, on this build and on the release."""

import json
import time
import urllib.parse
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

from expected import Failure
from formats import Files, files_to_compare, upload
from measures import Benchmark, say
from questions import (START, Question, Range, Request, Timing, check_same, grafana, halves, milliseconds_of,
                       time_in_turn, v1)
from report import cpu_cell, growth_cell, table
from servers import Collector, wait_until

# Each is a service. A round sends it the largest file of its format that is not above the bound.
FORMATS = ["pprof", "kui", "gecko", "contention"]
FILE_BYTES_MAX = 2_000_000
SMALL_ROUNDS = 10
ROUND_SECONDS = 3600
CRASHES_A_ROUND = 10


def selector(service: str) -> str:
    return f'{{service_name="{service}"}}'


def lines_of(reply: bytes) -> list[bytes]:
    return sorted(reply.splitlines())


def speedscope_stacks(reply: bytes) -> list[tuple[list[str], int]]:
    content = json.loads(reply)
    names, profile = [frame["name"] for frame in content["shared"]["frames"]], content["profiles"][0]
    return sorted(([names[frame] for frame in stack], weight)
                  for stack, weight in zip(profile["samples"], profile["weights"]))


def pprof_samples(reply: bytes) -> list[tuple[int, Any]]:
    """Each sample's depth and values, from a profile in JSON. The tables may come in any order."""
    return sorted((len(sample.get("locationId", [])), sample["value"]) for sample in json.loads(reply)["sample"])


def pprof_as_folded(reader: Collector, reply: bytes) -> list[bytes]:
    """The file as a third collector reads it, in a service of its own."""
    service = f"export-{time.monotonic_ns()}"
    upload(reader, service, reply, START)
    kind = reader.query("types", {"from": 0, "selector": selector(service)})[0]["types"][0]["type"]
    return lines_of(reader.request(*v1("export", (0, START + ROUND_SECONDS), type=kind, selector=selector(service),
                                       format="folded"))[0])


def crash_event(number: int, seconds: int) -> bytes:
    frames = [{"function": f"step_{depth}_{number % (2 + depth)}", "filename": "app.py", "lineno": depth}
              for depth in range(30)]
    return json.dumps({"event_id": f"{number + 1:032x}", "timestamp": seconds, "release": "1.0", "server_name": "a",
                       "exception": {"values": [{"type": "ValueError", "stacktrace": {"frames": frames}}]}}).encode()


def fill(collector: Collector, files: Files, rounds: range) -> None:
    bodies = {name: max((body for body in files[name] if len(body) <= FILE_BYTES_MAX), key=len, default=files[name][0])
              for name in FORMATS}
    with collector:
        for number in rounds:
            seconds = START + number * ROUND_SECONDS
            for name, body in bodies.items():
                upload(collector, name, body, seconds)
            for crash in range(number * CRASHES_A_ROUND, (number + 1) * CRASHES_A_ROUND):
                collector.request("/api/1/store/?service=crashes", crash_event(crash, seconds + crash % 60))
        wait_until(lambda: collector.query("crashes/counts", {"from": 0})[0]["count"] == rounds.stop * CRASHES_A_ROUND,
                   "the crashes to be processed", 0.1)


def of_service(service: str, route: str, digest: Any = json.loads, label: str = "", **parameters: object) -> Question:
    return Question(label or f"/v1/{route}", lambda at: v1(route, at, selector=selector(service), **parameters), digest)


def profile_questions(release: Collector, reader: Collector) -> Iterator[Question]:
    def sides(at: Range) -> dict[str, Any]:
        return {side: {**chosen, **milliseconds_of(half)} for side, half in zip(("left", "right"), halves(at))}

    def render_diff(at: Range) -> Request:
        parameters = {f"{side}{name}": value for side, half in zip(("left", "right"), halves(at))
                      for name, value in [("Query", kind + selector("pprof")), ("From", half[0]), ("Until", half[1])]}
        return f"/pyroscope/render-diff?{urllib.parse.urlencode(parameters)}", None

    def diff_flame(at: Range) -> Request:
        base, candidate = halves(at)
        return v1("diff/flame", candidate, type=kind, selector=selector("pprof"), base_from=base[0], base_until=base[1])

    matchers = [selector("pprof")]
    series = json.loads(release.request(*grafana("Series", (0, 0), matchers=matchers))[0])["labelsSet"][0]["labels"]
    kind = next(label["value"] for label in series if label["name"] == "__profile_type__")
    chosen = {"profileTypeID": kind, "labelSelector": selector("pprof")}
    hottest = release.query("top", {"from": 0, "type": kind, "selector": selector("pprof")})[0]["functions"][0]["name"]
    ask = partial(of_service, "pprof", type=kind)
    yield from [ask("top"), ask("lines", function=hottest), Question("/v1/diff/flame", diff_flame),
                ask("export", lines_of, "/v1/export, folded", format="folded"),
                ask("export", speedscope_stacks, "/v1/export, speedscope", format="speedscope"),
                ask("export", partial(pprof_as_folded, reader), "/v1/export, pprof", format="pprof"),
                of_service("pprof", "types"), Question("/pyroscope/render-diff", render_diff),
                Question("Diff", lambda at: (grafana("Diff", at)[0], sides(at)))]
    calls: list[tuple[str, dict[str, Any]]] = [("ProfileTypes", {}), ("Series", {"matchers": matchers}),
                                               ("SelectMergeSpanProfile", {**chosen, "spanSelector": ["0" * 15 + "1"]})]
    for method, fields in calls:
        yield Question(method, partial(grafana, method, **fields))
    yield Question("SelectMergeProfile", partial(grafana, "SelectMergeProfile", **chosen), pprof_samples)
    yield Question("GetProfileStats", lambda at: (grafana("GetProfileStats", at)[0], {}))


def timeline_questions(release: Collector) -> Iterator[Question]:
    for route in "frames", "spans", "counters", "gauges", "marks", "recordings":
        yield of_service("kui", route)
    yield of_service("gecko", "pauses")
    yield of_service("gecko", "flame", label="/v1/flame of a cohort", type="samples", span_min="1ms")
    yield from (of_service("contention", route) for route in ("contention", "contention/flame"))
    first = release.query("recordings", {"from": 0, "selector": selector("contention")})[0]["recordings"][-1]["id"]
    yield of_service("contention", f"recordings/{first}", label="/v1/recordings/ID")
    yield of_service("contention", f"recordings/{first}/export", label="/v1/recordings/ID/export", format="chrome")


def crash_questions(release: Collector) -> Iterator[Question]:
    def of_crash(route: str, digest: Any = json.loads, query: str = "") -> Question:
        return Question(f"/v1/crashes/ID{route}", lambda _: (f"/v1/crashes/{crash}{route}{query}", None), digest)

    group = release.query("crashes", {"from": 0})[0]["groups"][0]["id"]
    crash = release.query(f"crashes/groups/{group}", {"from": 0})[0]["crashes"][0]["id"]
    yield from (of_service("crashes", route) for route in ("crashes", "crashes/counts"))
    yield of_service("crashes", f"crashes/groups/{group}", label="/v1/crashes/groups/ID")
    yield from [of_crash(""), of_crash("/attachment", bytes, "?number=1"), of_crash("/flame"), of_crash("/timeline")]


def time_all(benchmark: Benchmark, collectors: list[Collector], rounds: int) -> dict[str, list[Timing]]:
    """Each range covers all the data, and is new."""
    ranges = ((START - 60 - number, START + rounds * ROUND_SECONDS + number) for number in benchmark.query_numbers)
    with ExitStack() as stack:
        for collector in collectors:
            stack.enter_context(collector).settle()
        reader = stack.enter_context(benchmark.new_collector(benchmark.settings.release_binary))
        release = collectors[1]
        timings = {question.name: time_in_turn(list(collectors), question, ranges, benchmark.settings.repeats,
                                               lambda _, replies: check_same(question.name, *replies))
                   for question in [*profile_questions(release, reader), *timeline_questions(release),
                                    *crash_questions(release)]}
    return timings


def measure(benchmark: Benchmark) -> None:
    if not (files := files_to_compare(benchmark, "routes")):
        return
    if missing := set(FORMATS) - set(files):
        raise Failure(f"the routes need a file in the format {missing.pop()}, and --formats has none")
    small = max(round(SMALL_ROUNDS * benchmark.settings.scale), 1)
    collectors = [benchmark.new_collector(), benchmark.new_collector(benchmark.settings.release_binary)]
    sizes = []
    for rounds in range(small), range(small, 10 * small):
        say(f"Routes: {rounds.stop} uploads in each of {', '.join(FORMATS)}")
        for collector in collectors:
            fill(collector, files, rounds)
        sizes.append(time_all(benchmark, collectors, rounds.stop))
    lines = [["Route: CPU, this build / the release", f"{small} uploads", f"{10 * small} uploads", "Growth"]]
    for name in sizes[0]:
        few, many = ([timing.cpu_ns for timing in size[name]] for size in sizes)
        lines.append([name, *(cpu_cell(*pair) for pair in (few, many)), growth_cell(few, many)])
    benchmark.report.sections.append(table(lines))
