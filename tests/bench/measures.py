"""The measurements. docs/internals/performance.md gives the method of each."""

import itertools
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from statistics import mean, median

from expected import Expected, Failure, check_equal
from loads import Generator, Load, Sent
from report import Report, mebibytes, milliseconds
from servers import Collector, Pyroscope

MAX_NODES = 2048
TOP_LIMIT = 100
INFLATED_BODIES = 10_000
INFLATED_BODIES_MEANWHILE = 200
APPEND_BYTES = 4096
TIMELINE_INSTANCES = 20
OPEN_LOOP_CONNECTIONS = 64
# Small enough that a few seconds of uploads are sealed and compacted several times. Much smaller, and a service's
# symbols alone would fill the head, so that the run would measure overload.
STALL_FLAGS = ["--head-size", "4MiB"]
EVEN_INSTANCES = '{instance=~".*[02468]"}'
# For each route, the fields of its reply and the generator's name for each.
TIMELINE_FACTS = {"spans": {"count": "spans", "self_wall_ns": "self_wall_ns"},
                  "frames": {"count": "render_frames", "over_budget": "over_budget"}}


@dataclass
class Settings:
    binary: Path
    release_binary: Path | None
    release_rounds: int
    serve_flags: list[str]
    directory: Path
    instances: int
    uploads: int
    records: int
    connections: int
    repeats: int
    seconds: float
    peer_quiet_seconds: float
    scale: float
    formats: Path
    only_formats: list[str]
    wide_services: int
    dashboard_services: int
    only_views: list[str]
    month_days: int
    month_keep: Path | None


@dataclass
class FleetRun:
    """What the fleet load cost one server."""

    sent: Sent
    cpu_ns: float  # per upload
    idle_bytes: int
    peak_bytes: int
    flame_ns: dict[str, float]  # by service

    def lines(self) -> dict[str, str]:
        return {"CPU per upload": milliseconds(self.cpu_ns),
                "Uploads a second, at most": f"{self.sent.per_second:,.0f}",
                "Median acknowledgement at that rate": milliseconds(median(self.sent.latency_ns)),
                "Idle memory": mebibytes(self.idle_bytes),
                "Peak memory": mebibytes(self.peak_bytes),
                **{f"Flame graph of {service}": milliseconds(ns) for service, ns in self.flame_ns.items()}}


def say(text: str) -> None:
    print(f"{time.strftime('%H:%M:%S')} {text}", flush=True)


def p99(values: list[int]) -> float:
    return sorted(values)[len(values) * 99 // 100]


def selector_of(service: str) -> str:
    return f'{{service_name="{service}"}}'


def append_and_sync_ns(directory: Path, count: int) -> list[int]:
    times = []
    with tempfile.TemporaryFile(dir=directory, buffering=0) as file:
        for _ in range(count):
            record = os.urandom(APPEND_BYTES)
            start_ns = time.monotonic_ns()
            file.write(record)
            os.fdatasync(file)
            times.append(time.monotonic_ns() - start_ns)
    return times


def find_pprof() -> str | None:
    """The program behind `go tool pprof`, so that the go command's own start is not timed."""
    if not shutil.which("go"):
        return None
    return subprocess.run(["go", "tool", "-n", "pprof"], capture_output=True, text=True).stdout.strip() or None


def time_pprof(pprof: str, files: list[str], expected: Expected) -> float:
    start_ns = time.monotonic_ns()
    result = subprocess.run([pprof, "-symbolize=none", "-top", "-nodecount=1", "-sample_index=cpu", "-unit=ns", *files],
                            capture_output=True, text=True)
    elapsed_ns = time.monotonic_ns() - start_ns
    total = re.search(r"of (\d+)ns total", result.stdout)
    if not total:
        raise Failure(f"go tool pprof failed: {result.stderr}")
    check_equal(f"go tool pprof's total for {expected.what}", int(total[1]), expected.total)
    return elapsed_ns


class Benchmark:
    def __init__(self, settings: Settings, generator: Generator, peer: Pyroscope | None) -> None:
        self.settings = settings
        self.generator = generator
        self.peer = peer
        self.report = Report()
        self.query_numbers = itertools.count(1)

    def new_collector(self, binary: Path | None = None) -> Collector:
        directory = Path(tempfile.mkdtemp(dir=self.settings.directory))
        return Collector(binary or self.settings.binary, directory, self.settings.serve_flags)

    def store(self, load: Load, connections: int) -> Collector:
        """A stopped collector that holds the load."""
        with self.new_collector() as collector:
            load.send(collector.host, collector.port, connections)
            collector.settle()
        return collector

    def warm_median(self, timed: Callable[[], float], repeats: int = 0) -> float:
        timed()
        return median(timed() for _ in range(repeats or self.settings.repeats))

    def fresh_range(self, load: Load) -> tuple[int, int]:
        """Covers the load, and was never asked for before, so that no cache of results can answer."""
        return load.from_seconds, load.until_seconds + next(self.query_numbers)

    def time_flame(self, collector: Collector, selector: str, seconds: tuple[int, int], expected: Expected) -> float:
        reply, elapsed_ns = collector.query("flame", {"type": "cpu", "selector": selector, "from": seconds[0],
                                                      "until": seconds[1], "max_nodes": MAX_NODES})
        expected.check_flame(reply, MAX_NODES)
        return elapsed_ns

    def time_service(self, collector: Collector, load: Load, service: str) -> float:
        return self.time_flame(collector, selector_of(service), self.fresh_range(load), load.expected[service])

    def time_services(self, collector: Collector, load: Load) -> dict[str, float]:
        return {service: self.warm_median(lambda: self.time_service(collector, load, service))
                for service in load.expected}

    def time_timeline(self, collector: Collector, load: Load, route: str) -> float:
        reply, elapsed_ns = collector.query(route, {"from": 0, "until": self.fresh_range(load)[1]})
        for field, fact in TIMELINE_FACTS[route].items():
            check_equal(f"{field} in /v1/{route}", reply[field], load.facts[fact])
        return elapsed_ns

    def check_tops(self, collector: Collector, load: Load) -> None:
        for service, expected in load.expected.items():
            reply, _ = collector.query("top", {"type": "cpu", "selector": selector_of(service), "limit": TOP_LIMIT,
                                               "from": load.from_seconds, "until": load.until_seconds})
            expected.check_top(reply, TOP_LIMIT)

    def add_worst(self, name: str, above: dict[str, float], below: dict[str, float], more_is_better: bool) -> None:
        """Reports the ratio of two sets of times for the service where it is least favourable."""
        ratios = {service: above[service] / below[service] for service in above.keys() & below.keys()}
        bases = {service: f"{service}: {milliseconds(above[service])} / {milliseconds(below[service])}"
                 for service in ratios}
        say(f"  {name}: {'; '.join(sorted(bases.values()))}")
        worst = sorted(ratios, key=ratios.__getitem__)[0 if more_is_better else -1]
        self.report.add(name, ratios[worst], bases[worst])

    def real(self) -> None:
        load = self.generator.real()
        say(f"Real load: {load.uploads} files, {load.body_bytes // load.uploads:,} bytes each gzipped")
        collector = self.store(load, connections=1)
        size = collector.data_bytes()
        self.report.add("size", load.body_bytes / size, f"{load.body_bytes:,} / {size:,} bytes")
        with collector:
            self.check_tops(collector, load)
            ours = self.time_services(collector, load)
        if not (pprof := find_pprof()):
            say("  Go is not installed, so there is no comparison with go tool pprof")
            return
        theirs = {service: self.warm_median(partial(time_pprof, pprof, load.files(service), expected),
                                            min(self.settings.repeats, 3))
                  for service, expected in load.expected.items()}
        self.add_worst("flame_pprof", theirs, ours, more_is_better=True)

    def timeline(self) -> None:
        load = self.generator.timeline(TIMELINE_INSTANCES, self.settings.records)
        facts = load.facts
        say(f"Timeline load: {facts['spans']:,} spans, {facts['render_frames']:,} render frames and"
            f" {facts['samples']:,} samples in {load.uploads:,} batches, {load.body_bytes:,} bytes")
        collector = self.store(load, connections=4)
        size, records = collector.data_bytes(), facts["spans"] + facts["render_frames"] + facts["samples"]
        self.report.add("timeline", size / records, f"{size:,} bytes / {records:,} records")
        with collector:
            self.check_tops(collector, load)
            for route in TIMELINE_FACTS:
                say(f"  /v1/{route} over all of it: {milliseconds(self.time_timeline(collector, load, route))}")

    @cached_property
    def fleet_load(self) -> Load:
        say(f"Fleet load: making {self.settings.uploads:,} uploads from {self.settings.instances:,} instances")
        load = self.generator.fleet(self.settings.instances, self.settings.uploads)
        say(f"  {load.body_bytes // load.uploads:,} bytes each, {load.facts['plain_bytes'] // load.uploads:,} inflated")
        return load

    @cached_property
    def fleet_collector(self) -> Collector:
        return self.new_collector()

    @cached_property
    def fleet_run(self) -> FleetRun:
        """Leaves the load in `fleet_collector`, which is stopped."""
        load = self.fleet_load
        alone_ns = load.inflate_ns(INFLATED_BODIES)
        with self.fleet_collector as collector, ThreadPoolExecutor(1) as pool:
            idle_bytes = collector.memory_bytes("VmRSS")
            sending = pool.submit(load.send, collector.host, collector.port, self.settings.connections)
            # A core's speed changes with what the others are doing, so the baseline is taken all through the load.
            meanwhile_ns = [load.inflate_ns(INFLATED_BODIES_MEANWHILE)]
            while not wait([sending], timeout=1).done:
                meanwhile_ns.append(load.inflate_ns(INFLATED_BODIES_MEANWHILE))
            sent = sending.result()
            collector.settle()
            cpu_ns, (_, seals, compactions) = collector.cpu_ns(), collector.maintenance()
            self.check_tops(collector, load)
            flame_ns = self.time_services(collector, load)
        cpu_ns += collector.stop_cpu_ns
        run = FleetRun(sent, cpu_ns / load.uploads, idle_bytes, collector.peak_bytes, flame_ns)
        alone_ns = (alone_ns + load.inflate_ns(INFLATED_BODIES)) / 2

        say(f"  {sent.per_second:,.0f} uploads a second, {seals} seals, {compactions} compactions,"
            f" {collector.data_bytes():,} bytes stored")
        say(f"  CPU each: {milliseconds(run.cpu_ns)}, and the sender's {milliseconds(sent.cpu_ns / load.uploads)}")
        say(f"  flame graphs: {'; '.join(f'{service}: {milliseconds(ns)}' for service, ns in flame_ns.items())}")
        for name, inflate_ns in [("cpu", mean(meanwhile_ns)), ("cpu_alone", alone_ns)]:
            self.report.add(name, run.cpu_ns / inflate_ns, f"{milliseconds(run.cpu_ns)} / {milliseconds(inflate_ns)}")
        self.report.add("peak", run.peak_bytes / 2**20, f"{self.settings.connections} connections")
        with collector:
            collector.settle()
            restarted_bytes = collector.memory_bytes("VmRSS")
            self.check_tops(collector, load)
        self.report.add("idle", max(idle_bytes, restarted_bytes) / 2**20,
                        f"{mebibytes(idle_bytes)} empty, {mebibytes(restarted_bytes)} restarted on the fleet's data")
        return run

    def fleet(self) -> None:
        _ = self.fleet_run

    def time_in_turn(self, timed: Callable[[Collector, Load, str], float], fleets: list[tuple[Collector, Load]],
                     repeats: int) -> list[dict[str, float]]:
        """For each fleet, the median by service. The fleets take turns, so that a slow moment hits both."""
        services = set.intersection(*(set(load.expected) for _, load in fleets))
        times = {service: [[timed(*fleet, service) for fleet in fleets] for _ in range(repeats)]
                 for service in sorted(services)}
        return [{service: median(turn[index] for turn in turns) for service, turns in times.items()}
                for index in range(len(fleets))]

    def growth(self) -> None:
        def after_restart(collector: Collector, load: Load, service: str) -> float:
            with collector:
                return self.time_service(collector, load, service)

        self.fleet()
        small = self.generator.fleet(self.settings.instances // 10, self.settings.uploads // 10,
                                     self.fleet_load.from_seconds)
        say(f"Growth: a second fleet of {self.settings.instances // 10:,} instances, {small.uploads:,} uploads")
        fleets = [(self.fleet_collector, self.fleet_load), (self.store(small, self.settings.connections), small)]
        first, small_first = self.time_in_turn(after_restart, fleets, min(self.settings.repeats, 5))
        with fleets[0][0], fleets[1][0]:
            self.time_in_turn(self.time_service, fleets, 1)
            warm, small_warm = self.time_in_turn(self.time_service, fleets, self.settings.repeats)
        self.add_worst("growth_warm", warm, small_warm, more_is_better=False)
        self.add_worst("growth_first", first, small_first, more_is_better=False)

    def copy_of(self, stopped: Collector, *flags: str) -> Collector:
        collector = self.new_collector(stopped.binary)
        collector.command += flags
        shutil.copytree(stopped.data, collector.data)
        os.sync()
        return collector

    @cached_property
    def half_rate(self) -> int:
        return max(int(self.fleet_run.sent.per_second / 2), 1)

    @cached_property
    def later_load(self) -> Load:
        """What the same instances send next: enough for the set time at half the highest rate."""
        uploads = max(int(self.half_rate * self.settings.seconds), 1)
        return self.generator.fleet(self.settings.instances, uploads, self.fleet_load.until_seconds)

    def latency(self) -> None:
        load = self.later_load
        say(f"Latency: {load.uploads:,} more uploads at {self.half_rate:,} a second")
        with self.copy_of(self.fleet_collector) as collector:
            syncs = append_and_sync_ns(self.settings.directory, 20 * self.settings.repeats)
            sent = load.send(collector.host, collector.port, OPEN_LOOP_CONNECTIONS, self.half_rate)
            collector.settle()
            syncs += append_and_sync_ns(self.settings.directory, 20 * self.settings.repeats)
            self.check_tops(collector, load)
        middle_ns, sync_ns, cpu_ns = median(sent.latency_ns), median(syncs), self.fleet_run.cpu_ns
        self.report.add("latency", middle_ns / (sync_ns + cpu_ns),
                        f"{milliseconds(middle_ns)} / ({milliseconds(sync_ns)} + {milliseconds(cpu_ns)})"
                        f" at {self.half_rate:,}/s; p99 {milliseconds(p99(sent.latency_ns))}")

    def send_beside_heavy_query(self, collector: Collector, load: Load, rate: int,
                                earlier: Load) -> tuple[Sent, list[float]]:
        """Asks for half of the earlier load again and again meanwhile. Also gives the time of each answer."""
        parameters: dict[str, object] = {"type": "cpu", "selector": EVEN_INSTANCES, "max_nodes": MAX_NODES,
                                         "from": earlier.from_seconds, "until": earlier.until_seconds}
        with ThreadPoolExecutor(1) as pool:
            sending = pool.submit(load.send, collector.host, collector.port, OPEN_LOOP_CONNECTIONS, rate)
            answers = [collector.query("flame", parameters)]
            while not sending.done():
                answers.append(collector.query("flame", parameters))
        heavy = earlier.expected_of_even_instances()
        for reply, _ in answers:
            heavy.check_flame(reply, MAX_NODES)
        return sending.result(), [elapsed_ns for _, elapsed_ns in answers]

    def stall(self) -> None:
        load = self.later_load
        say(f"Stall: {load.uploads:,} more uploads at {self.half_rate:,} a second, beside a heavy query")
        with self.copy_of(self.fleet_collector, *STALL_FLAGS) as collector:
            sent, queries_ns = self.send_beside_heavy_query(collector, load, self.half_rate, self.fleet_load)
            _, seals, compactions = collector.maintenance()
            self.check_tops(collector, load)
        latency_ns = sent.latency_ns
        caveat = "" if seals and compactions else "TOO SHORT to see both kinds of maintenance, so raise --seconds: "
        self.report.add("stall", p99(latency_ns) / 1e6,
                        f"{caveat}median {milliseconds(median(latency_ns))}, most {milliseconds(max(latency_ns))};"
                        f" {seals} seals, {compactions} compactions, {len(queries_ns)} queries of"
                        f" {milliseconds(median(queries_ns))}")

    def run_peer(self, peer: Pyroscope, load: Load) -> FleetRun:
        def time_flame(service: str) -> float:
            total, elapsed_ns = peer.flame(service, *self.fresh_range(load), MAX_NODES)
            expected = load.expected[service]
            # It leaves out samples that have no stack.
            check_equal(f"Pyroscope's total for {service}", total, expected.total - expected.stacks[()])
            return elapsed_ns

        for service in load.expected:
            if peer.flame(service, *self.fresh_range(load), MAX_NODES)[0]:
                raise Failure(f"Pyroscope already holds profiles of {service}: start it with no data")
        idle_bytes, before_ns = peer.memory_bytes("VmRSS"), peer.cpu_ns()
        say(f"Pyroscope: sending the same {load.uploads:,} uploads")
        sent = load.send(peer.host, peer.port, self.settings.connections)
        say(f"  {sent.per_second:,.0f} uploads a second; waiting for its compaction")
        after_ns, jobs = peer.settle(self.settings.peer_quiet_seconds)
        say(f"  {jobs} compaction jobs done")
        flame_ns = {service: self.warm_median(lambda: time_flame(service), min(self.settings.repeats, 3))
                    for service in load.expected}
        return FleetRun(sent, (after_ns - before_ns) / load.uploads, idle_bytes, peer.memory_bytes("VmHWM"), flame_ns)

    def compare(self) -> None:
        if not self.peer:
            say("No comparison with Pyroscope: PEER_URL and PEER_PID are not set")
            return
        ours, theirs = self.fleet_run, self.run_peer(self.peer, self.fleet_load)
        self.report.add("cpu_peer", theirs.cpu_ns / ours.cpu_ns,
                        f"{milliseconds(theirs.cpu_ns)} / {milliseconds(ours.cpu_ns)}")
        self.add_worst("flame_peer", theirs.flame_ns, ours.flame_ns, more_is_better=True)
        for name, above, below in [("peak_peer", theirs.peak_bytes, ours.peak_bytes),
                                   ("idle_peer", theirs.idle_bytes, ours.idle_bytes)]:
            self.report.add(name, above / below, f"{mebibytes(above)} / {mebibytes(below)}")
        self.report.side_by_side = [[name, text, theirs.lines()[name]] for name, text in ours.lines().items()]
