"""Holds this build against the released one, which `make bench` builds from the history.

A machine's speed drifts, so the two builds take turns at everything and only neighbouring figures are divided. A load
is a function in LOADS: it hands `Builds.compare` what to do to one build, and gets a row for each figure that returns.
"""

import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from statistics import median

from loads import Load
from measures import OPEN_LOOP_CONNECTIONS, STALL_FLAGS, TIMELINE_INSTANCES, Benchmark, p99, say
from report import Comparison, mebibytes, milliseconds
from servers import Collector

# Of the standard loads' size and duration, for each round.
SHARE = 0.2

# Each by its name, with the way to print it. Less is always better.
Figures = dict[str, tuple[float, Callable[[float], str]]]


def byte_count(size: float) -> str:
    return f"{size:,.0f} bytes"


class Builds:
    """The two builds, numbered 0 for this one and 1 for the release."""

    def __init__(self, benchmark: Benchmark) -> None:
        self.benchmark = benchmark
        self.settings = settings = benchmark.settings
        self.binaries = [settings.binary, settings.release_binary]
        self.stores: dict[tuple[str, int], Collector] = {}
        self.rates: list[float] = []

    def compare(self, load: Load, measure: Callable[[int], Figures], rounds: int = 0) -> None:
        """Measures both builds in each round. They go first in turn, so that the order favours neither."""
        rows: dict[str, Comparison] = {}
        for number in range(rounds or self.settings.release_rounds):
            figures = {build: measure(build) for build in ((1, 0) if number % 2 else (0, 1))}
            for name, (ours, show) in figures[0].items():
                row = rows.setdefault(name, Comparison(f"{load.kind.capitalize()}: {name}", show))
                row.pairs.append((ours, figures[1][name][0]))
        self.benchmark.report.against_release += rows.values()

    def ingest(self, load: Load, connections: int, build: int) -> Figures:
        """Sends the load to an empty collector, and keeps that one, stopped, for the queries."""
        if earlier := self.stores.get((load.kind, build)):
            shutil.rmtree(earlier.data)
        with self.benchmark.new_collector(self.binaries[build]) as collector:
            idle_bytes = collector.memory_bytes("VmRSS")
            sent = load.send(collector.host, collector.port, connections)
            collector.settle()
            cpu_ns = collector.cpu_ns()
            self.benchmark.check_tops(collector, load)
        self.stores[load.kind, build] = collector
        if load.kind == "fleet":
            self.rates.append(sent.per_second)
        return {"CPU per upload": ((cpu_ns + collector.stop_cpu_ns) / load.uploads, milliseconds),
                "time per upload, at the highest rate": (sent.wall_ns / load.uploads, milliseconds),
                "memory when empty": (idle_bytes, mebibytes),
                "peak memory": (collector.peak_bytes, mebibytes),
                "data directory": (collector.data_bytes(), byte_count)}

    def compare_ingest(self, load: Load, connections: int) -> None:
        say(f"  {load.kind}: {load.uploads:,} uploads to each build, {self.settings.release_rounds} times")
        self.compare(load, partial(self.ingest, load, connections))

    def compare_queries(self, load: Load, queries: dict[str, Callable[[Collector], float]]) -> None:
        """Each query gives its time. Both collectors run meanwhile, on what `compare_ingest` left."""
        with ExitStack() as stack:
            collectors = [stack.enter_context(self.stores[load.kind, build]) for build in (0, 1)]
            for collector in collectors:
                collector.settle()
            for name, query in queries.items():
                for collector in collectors:
                    query(collector)
                self.compare(load, lambda build: {name: (query(collectors[build]), milliseconds)},
                             self.settings.repeats)

    def flames(self, load: Load) -> dict[str, Callable[[Collector], float]]:
        return {f"flame graph of {service}": partial(self.benchmark.time_service, load=load, service=service)
                for service in load.expected}

    @cached_property
    def fleet_load(self) -> Load:
        instances = self.settings.instances
        uploads = max(round(SHARE * self.settings.uploads / instances), 1) * instances
        return self.benchmark.generator.fleet(instances, uploads)

    @contextmanager
    def copy_of_fleet(self, build: int, *flags: str) -> Iterator[Collector]:
        with self.benchmark.copy_of(self.stores["fleet", build], *flags) as collector:
            yield collector
        shutil.rmtree(collector.data)


def real(builds: Builds) -> None:
    load = builds.benchmark.generator.real()
    builds.compare_ingest(load, connections=1)
    builds.compare_queries(load, builds.flames(load))


def timeline(builds: Builds) -> None:
    load = builds.benchmark.generator.timeline(TIMELINE_INSTANCES, max(round(SHARE * builds.settings.records), 1))
    builds.compare_ingest(load, connections=4)
    builds.compare_queries(load, {f"/v1/{route}": partial(builds.benchmark.time_timeline, load=load, route=route)
                                  for route in ("spans", "frames")})


def fleet(builds: Builds) -> None:
    load = builds.fleet_load

    def restart(build: int) -> Figures:
        with builds.stores["fleet", build] as collector:
            collector.settle()
            restarted_bytes = collector.memory_bytes("VmRSS")
            first_ns = sum(query(collector) for query in builds.flames(load).values())
        return {"memory after a restart": (restarted_bytes, mebibytes),
                "first flame graphs after a restart": (first_ns, milliseconds)}

    builds.compare_ingest(load, builds.settings.connections)
    builds.compare_queries(load, builds.flames(load))
    builds.compare(load, restart)


def steady_uploads(builds: Builds) -> None:
    """Follows `fleet`. Both builds get the same rate: half of the lowest that either reached there."""
    benchmark, earlier, rate = builds.benchmark, builds.fleet_load, max(int(min(builds.rates) / 2), 1)
    load = benchmark.generator.fleet(builds.settings.instances, max(int(rate * SHARE * builds.settings.seconds), 1),
                                     earlier.until_seconds)

    def measure(build: int) -> Figures:
        with builds.copy_of_fleet(build) as collector:
            calm = load.send(collector.host, collector.port, OPEN_LOOP_CONNECTIONS, rate)
            benchmark.check_tops(collector, load)
        with builds.copy_of_fleet(build, *STALL_FLAGS) as collector:
            stalled, queries_ns = benchmark.send_beside_heavy_query(collector, load, rate, earlier)
            benchmark.check_tops(collector, load)
        return {"median acknowledgement": (median(calm.latency_ns), milliseconds),
                "p99 acknowledgement beside a heavy query": (p99(stalled.latency_ns), milliseconds),
                "the heavy query": (median(queries_ns), milliseconds)}

    say(f"  fleet: {load.uploads:,} more uploads at {rate:,} a second, alone and beside a heavy query")
    builds.compare(load, measure)


LOADS = [real, timeline, fleet, steady_uploads]


def measure(benchmark: Benchmark) -> None:
    binary = benchmark.settings.release_binary
    if not binary or not binary.is_file():
        say(f"No comparison with the release: {f'{binary} is missing' if binary else '--release-binary is not set'}")
        return
    say(f"Release: this build against {binary}")
    builds = Builds(benchmark)
    for load in LOADS:
        load(builds)
