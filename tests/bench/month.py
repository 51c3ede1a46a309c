"""Times queries over the month load: against the release, over ten times the history, and against Pyroscope."""

import json
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from expected import Failure, check_equal
from measures import MAX_NODES, Benchmark, say
from month_load import DAY, DAY_MINUTES, INSTANCES, ZONES, Month, sent_total
from questions import (CPU_TYPE, Excerpt, Question, Range, Request, Timing, ask, check_same, grafana, halves,
                       time_in_turn, v1)
from report import Target, cpu_cell, growth_cell, milliseconds, table
from servers import Collector, Pyroscope

FULL_DAYS = 30
SHORT_DAYS = 3
POINTS = 72
HEAP_TYPE = "memory:inuse_space:bytes:space:bytes"
SERVICE = '{service_name="month"}'
# Pyroscope need not be ten times slower than an answer that comes as fast as this.
INSTANT_NS = 2e6

TARGETS = {
    "month_label": Target("Month: a label's flame graph, against the release", "x less CPU", 4, 10, True),
    "month_series": Target("Month: series, against the release", "x less CPU", 4, 10, True),
    "month_function": Target("Month: a function's series, against the release", "x less CPU", 4, 10, True),
    "month_heap": Target("Month: heap queries, against the release", "x less CPU", 4, 10, True),
    "month_instance": Target("Month: one instance's flame graph, against the release", "x less CPU", 3, 10, True),
    "month_verdict": Target("Month: a verdict, against the release", "x less CPU", 15, 50, True),
    "month_listing": Target("Month: label listings, against the release", "x less CPU", 15, 50, True),
    "month_growth": Target("Month: those but one instance's, over ten times the history", "x the CPU", 4, 2),
    "month_peer": Target("Month: queries of 2 ms or more, against Pyroscope", "x faster", 10, 20, True),
    "month_cores": Target("Month: a query that reads rows, on two cores against one", "x faster", 1.7, None, True),
    "month_disk": Target("Month: data directory, against the release", "x", 1.3, 1),
}


@dataclass(frozen=True)
class Row:
    question: Question
    target: str | None
    # Whose CPU time the reply's total is, and how to find that.
    instances: range | None = None
    total: Callable[[Any], int] = lambda reply: int(reply["total"])

    @property
    def is_grafanas(self) -> bool:
        return self.question.request((0, 1))[1] is not None

    def check_total(self, whose: str, reply: Any, cpu_ns: list[int], seconds: Range) -> None:
        if self.instances:
            check_equal(f"{whose} total for {self.question.name}", self.total(reply),
                        sent_total(cpu_ns, seconds, self.instances))


def step_of(seconds: Range) -> int:
    """An hour for three days."""
    return max((seconds[1] - seconds[0]) // POINTS, 1)


def flames(name: str, target: str | None, kind: str, matcher: str, instances: range | None) -> list[Row]:
    selector = SERVICE.replace("}", matcher + "}")
    return [Row(Question(name, lambda at: v1("flame", at, type=kind, selector=selector, max_nodes=MAX_NODES)),
                target, instances),
            Row(Question(f"{name}, Grafana", lambda at: grafana(
                "SelectMergeStacktraces", at, profileTypeID=kind, labelSelector=selector, maxNodes=MAX_NODES)),
                target, instances, lambda reply: int(reply["flamegraph"].get("total", 0)))]


def series(name: str, target: str, kind: str, ours: dict[str, object], theirs: dict[str, object],
           instances: range | None = None) -> list[Row]:
    return [Row(Question(name, lambda at: v1("series", at, type=kind, selector=SERVICE, step=f"{step_of(at)}s",
                                             **ours)),
                target, instances, lambda reply: sum(line["total"] for line in reply["series"])),
            Row(Question(f"{name}, Grafana", lambda at: grafana(
                "SelectSeries", at, profileTypeID=kind, labelSelector=SERVICE, step=step_of(at), **theirs)), target)]


def listings(name: str, route: str, method: str, fields: dict[str, object]) -> list[Row]:
    return [Row(Question(name, lambda at: v1(route, at, selector=SERVICE)), "month_listing"),
            Row(Question(f"{name}, Grafana", lambda at: grafana(method, at, matchers=[SERVICE], **fields)),
                "month_listing")]


def verdict(seconds: Range) -> Request:
    base, candidate = halves(seconds)
    return v1("diff", candidate, type="cpu", selector=SERVICE, base_from=base[0], base_until=base[1])


def verdict_digest(reply: bytes) -> Any:
    """What was measured. Margins are estimates, and so is the word: nothing changes in the month, so a false alarm of
    either build would make the two differ."""
    content = json.loads(reply)
    sides = [{name: content[side][name] for name in ("total", "uploads", "instances", "seconds")}
             for side in ("base", "candidate")]
    return [*sides, Excerpt({entry["name"]: [entry[name] for name in ("base_self", "self", "base_total", "total")]
                             for entry in content["functions"]})]


def rows_of(call_site: list[str]) -> list[Row]:
    everyone = range(INSTANCES)
    site: dict[str, object] = {"stackTraceSelector": {"callSite": [{"name": name} for name in call_site]}}
    return [*flames("The service's flame graph", None, CPU_TYPE, "", everyone),
            *flames("A zone's flame graph", "month_label", CPU_TYPE, ',zone="zone-1"', range(1, INSTANCES, ZONES)),
            *flames("An instance's flame graph", "month_instance", CPU_TYPE, ',instance="node-7"', range(7, 8)),
            *series("The service's series", "month_series", CPU_TYPE, {}, {}, everyone),
            *series("Series by instance", "month_series", CPU_TYPE, {"group_by": "instance"},
                    {"groupBy": ["instance"]}, everyone),
            *series("A function's series", "month_function", CPU_TYPE, {"function": call_site[-1]}, site),
            *flames("The heap's flame graph", "month_heap", HEAP_TYPE, "", None),
            *series("The heap's series", "month_heap", HEAP_TYPE, {}, {}),
            Row(Question("A verdict", verdict, verdict_digest), "month_verdict", everyone,
                lambda found: int(found[0]["total"] + found[1]["total"])),
            *listings("Label names", "labels", "LabelNames", {}),
            *listings("Label values", "labels/pod/values", "LabelValues", {"name": "pod"})]


# An attribute chooses among an upload's samples, so no rollup can answer.
READS_ROWS = Question("A flame graph by an attribute", lambda at: v1(
    "flame", at, type="alloc_space", selector='{service_name="month",bytes!="64"}', max_nodes=MAX_NODES))


class Run:
    def __init__(self, benchmark: Benchmark, release_binary: Path) -> None:
        self.benchmark = benchmark
        self.report = benchmark.report
        self.month = month = Month(benchmark)
        self.ours, self.release = month.stores({"ours": benchmark.settings.binary, "release": release_binary})
        self.spans = sorted({month.days * DAY // 10, min(month.days, SHORT_DAYS) * DAY, month.days * DAY})

    def ranges(self, span: int) -> Iterator[Range]:
        """Each is new, and ends like a dashboard's at an odd moment, in the month's last half hour."""
        for number in self.benchmark.query_numbers:
            until = self.month.end - 1 - 7 * number % 1800
            yield until - span - number // 1800, until

    def note(self, target: str, above: float, below: float, what: str) -> None:
        """Keeps a target's least favourable ratio."""
        ratio, known = above / below, self.report.figures.get(target)
        if not known or (ratio < known[0]) == TARGETS[target].more_is_better:
            self.report.add(target, ratio, f"{what}: {milliseconds(above)} / {milliseconds(below)}")

    def call_site(self) -> list[str]:
        """The widest path of three calls."""
        nodes = self.release.query("flame", {"type": "cpu", "from": self.month.end - 3600,
                                             "until": self.month.end})[0]["nodes"]
        node = max((node for node in nodes if node["depth"] <= 3), key=lambda node: (node["depth"], node["total"]))
        path = []
        while node["parent"] is not None:
            path.append(node["name"])
            node = nodes[node["parent"]]
        return path[::-1]

    def time_row(self, row: Row, span: int) -> list[Timing]:
        def check(seconds: Range, replies: list[Any]) -> None:
            check_same(f"{row.question.name} over {seconds}", *replies)
            row.check_total("the", replies[0], self.month.cpu_ns, seconds)

        return time_in_turn([self.ours, self.release], row.question, self.ranges(span),
                            self.benchmark.settings.repeats, check)

    def against_release(self, rows: list[Row]) -> None:
        lines = [["Month: CPU, this build / the release", *(f"{span / DAY:g} days" for span in self.spans), "Growth"]]
        for row in rows:
            name, cells = row.question.name, []
            times = {span: [timing.cpu_ns for timing in self.time_row(row, span)] for span in self.spans}
            for span, (ours, theirs) in times.items():
                cells.append(cpu_cell(ours, theirs))
                if row.target and span >= min(self.month.days, SHORT_DAYS) * DAY:
                    self.note(row.target, theirs, ours, f"{name}, {span / DAY:g} days")
            short, long = times[self.spans[0]], times[self.spans[-1]]
            if row.target not in (None, "month_instance"):
                self.note("month_growth", long[0], short[0], name)
            lines.append([name, *cells, growth_cell(short, long)])
            say(f"  {'; '.join(lines[-1])}")
        self.report.sections.append(table(lines))

    def against_peer(self, peer: Pyroscope, rows: list[Row]) -> None:
        """Pyroscope takes uploads slowly, so it gets only the days of the shortest range. It finds data by the
        time of its arrival, so they are dated to end now."""
        span, settings = max(self.spans[0], DAY), self.benchmark.settings
        say(f"  Pyroscope: sending the last {span / DAY:g} days")
        peer.shift_seconds = int(time.time()) // 60 * 60 - self.month.end
        first_day = self.month.days + -span // DAY
        cpu_ns = [0] * (first_day * DAY_MINUTES * INSTANCES)
        for day in range(first_day, self.month.days):
            cpu_ns += self.month.send_day(day, [peer], settings.connections)
        peer.settle(settings.peer_quiet_seconds)
        lines = [[f"Month: time over {span / DAY:g} days", "Stackwell", "Pyroscope", "Ratio", "CPU"]]
        answers: dict[str, Any] = {}
        for row in (row for row in rows if row.is_grafanas):
            # A server that ignores part of a question, such as a call site, has not answered it.
            answer = ask(peer, row.question, (self.month.end - span, self.month.end - 1)).content
            if same := next((name for name, earlier in answers.items() if earlier == answer), None):
                lines.append([row.question.name, "", f"answers as for: {same}", "", ""])
                continue
            answers[row.question.name] = answer

            def check(seconds: Range, replies: list[Any], row: Row = row) -> None:
                check_same(row.question.name, replies[0], ask(self.release, row.question, seconds).content)
                row.check_total("Pyroscope's", replies[1], cpu_ns, seconds)
                if not any(replies[1].values()):
                    raise Failure(f"Pyroscope has nothing for {row.question.name}")

            ranges = ((self.month.end - span, until) for _, until in self.ranges(span))
            ours, theirs = time_in_turn([self.ours, peer], row.question, ranges, settings.repeats, check)
            lines.append([row.question.name, milliseconds(ours.wall_ns), milliseconds(theirs.wall_ns),
                          f"{theirs.wall_ns / ours.wall_ns:.1f}x", cpu_cell(ours.cpu_ns, theirs.cpu_ns)])
            if ours.wall_ns >= INSTANT_NS:
                self.note("month_peer", theirs.wall_ns, ours.wall_ns, row.question.name)
        self.report.sections.append(table(lines))

    def on_cores(self, cores: list[int]) -> float:
        """The time of a collector that has had only those cores from its start."""
        def check(seconds: Range, replies: list[Any]) -> None:
            check_same(READS_ROWS.name, replies[0], ask(self.release, READS_ROWS, seconds).content)

        pinned = Collector(self.ours.binary, self.ours.data.parent, [])
        pinned.command = ["taskset", "--cpu-list", ",".join(map(str, cores)), *self.ours.command]
        with pinned:
            pinned.settle()
            return time_in_turn([pinned], READS_ROWS, self.ranges(min(self.month.days, SHORT_DAYS) * DAY),
                                self.benchmark.settings.repeats, check)[0].wall_ns

    def measure_disk(self) -> None:
        sizes = [collector.data_bytes() for collector in (self.ours, self.release)]
        chunks = [len(list(collector.data.rglob("*.chunk"))) for collector in (self.ours, self.release)]
        self.report.add("month_disk", sizes[0] / sizes[1],
                        f"{sizes[0]:,} / {sizes[1]:,} bytes, in {chunks[0]} and {chunks[1]} chunks")


def measure(benchmark: Benchmark) -> None:
    settings = benchmark.settings
    if not settings.release_binary or not settings.release_binary.is_file():
        say("No month load: its answers are checked against the release's, which is missing")
        return
    say(f"Month load: {settings.month_days} days of {INSTANCES} instances, to this build and the release")
    run = Run(benchmark, settings.release_binary)
    with run.release:
        rows = rows_of(run.call_site())
        with run.ours:
            run.ours.settle()
            run.against_release(rows)
            if benchmark.peer:
                run.against_peer(benchmark.peer, rows)
        if len(cores := sorted(os.sched_getaffinity(0))) > 1:
            run.note("month_cores", run.on_cores(cores[:1]), run.on_cores(cores[:2]), READS_ROWS.name)
    run.measure_disk()
    if (settings.month_days, run.month.minutes) != (FULL_DAYS, DAY_MINUTES):
        benchmark.report.sections.append(f"Not the standard month: it has {settings.month_days} days, with uploads in"
                                         f" {run.month.minutes:,} minutes of each.")
