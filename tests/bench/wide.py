"""The wide load: what an upload costs among thousands of services that have no symbol in common."""

import shutil
import time
from pathlib import Path

from expected import Failure, check_equal
from loads import SECOND_NS, UPLOAD_INTERVAL_NS, Load
from measures import MAX_NODES, Benchmark, say
from report import Target, mebibytes, milliseconds, table
from servers import Collector, Pyroscope

FULL_SERVICES = 3000
FEW_SERVICES = 30
UPLOADS_EACH = 20
CONNECTIONS = 64
# For the release, which refuses the flame graph of 3,000 services at its default.
AMPLE_MEMORY = "4GiB"

TARGETS = {
    "wide_cpu": Target(f"Wide: CPU per upload, against the same uploads in {FEW_SERVICES} services", "x", 4, 2),
    "wide_peer": Target("Wide: CPU per upload, against Pyroscope", "x less", 4, 10, True),
    "wide_release": Target("Wide: CPU per upload, against the release", "x less"),
    "wide_flame": Target("Wide: a flame graph of all services, against the release", "x faster", 5, 20, True),
    "wide_functions": Target("Wide: the costliest functions of all services, against their flame graph", "x"),
}


class Run:
    def __init__(self, benchmark: Benchmark) -> None:
        self.benchmark = benchmark
        self.sources = len(benchmark.generator.fleet(1, 1).facts["services"])
        self.instances = self.copies(benchmark.settings.wide_services) * self.sources
        self.seconds = UPLOADS_EACH * UPLOAD_INTERVAL_NS // SECOND_NS
        self.from_seconds = int(time.time()) - self.seconds
        self.rows = [["Wide load", "Services", "CPU per upload", "Refusals", "Peak memory", "Flame graph of all",
                      "Costliest functions"]]
        self.functions_ns = 0.0

    def copies(self, services: int) -> int:
        return max(services // self.sources, 1)

    def load(self, services: int) -> Load:
        """However many services the instances belong to, they send the same samples."""
        generator = self.benchmark.generator
        load = Load(generator.program, "wide", UPLOADS_EACH * self.instances, self.instances,
                    self.from_seconds * SECOND_NS, self.copies(services), 0, *generator.files)
        load.from_seconds, load.until_seconds = self.from_seconds, self.from_seconds + self.seconds
        return load

    def check(self, collector: Collector, load: Load) -> None:
        for name, expected in load.expected.items():
            reply, _ = collector.query("series", {"type": "cpu", "selector": f'{{service_name=~"{name}-[0-9]+"}}',
                                                  "from": load.from_seconds, "until": load.until_seconds})
            check_equal(f"the total of {expected.what}", sum(line["total"] for line in reply["series"]), expected.total)

    def time_flame(self, collector: Collector, load: Load) -> float:
        """0 if the collector gives none, which the table then shows."""
        seconds = self.benchmark.fresh_range(load)
        try:
            reply, elapsed_ns = collector.query("flame", {"type": "cpu", "from": seconds[0], "until": seconds[1],
                                                          "max_nodes": MAX_NODES})
        except Failure as failure:
            say(f"  no flame graph: {failure}")
            return 0
        check_equal("the total and completeness of the wide load", (reply["total"], reply["coverage"]["complete"]),
                    (sum(expected.total for expected in load.expected.values()), True))
        return elapsed_ns

    def time_functions(self, collector: Collector, load: Load) -> float:
        seconds = self.benchmark.fresh_range(load)
        reply, elapsed_ns = collector.query("fleet/functions", {"from": seconds[0], "until": seconds[1]})
        check_equal("the total and completeness of the fleet's functions",
                    (reply["fleet"]["total"], reply["coverage"]["complete"]),
                    (sum(expected.total for expected in load.expected.values()), True))
        say(f"  {reply['function_count']:,} functions")
        return elapsed_ns

    def measure(self, name: str, binary: Path, load: Load, services: int,
                is_release: bool = False) -> tuple[float, float]:
        """The CPU per upload, and the time of a flame graph after a restart. Only the release may refuse uploads."""
        say(f"  {name}: {load.uploads:,} uploads in {services:,} services")
        with self.benchmark.new_collector(binary) as collector:
            sent = load.send(collector.host, collector.port, CONNECTIONS, insist=is_release)
            collector.settle()
            cpu_ns = collector.cpu_ns()
        cpu_ns, peak_bytes = (cpu_ns + collector.stop_cpu_ns) / load.uploads, collector.peak_bytes
        with collector:
            collector.settle()
            self.check(collector, load)
            flame_ns = self.time_flame(collector, load)
        functions = ""
        if not is_release:
            with collector:
                collector.settle()
                self.functions_ns = self.time_functions(collector, load)
            functions = milliseconds(self.functions_ns)
        note = ""
        if is_release and not flame_ns:
            note = f", with --max-memory {AMPLE_MEMORY}"
            collector.command += ["--max-memory", AMPLE_MEMORY]
            with collector:
                collector.settle()
                flame_ns = self.time_flame(collector, load)
        shutil.rmtree(collector.data)
        self.rows.append([name, f"{services:,}", milliseconds(cpu_ns), f"{sent.refusals:,}", mebibytes(peak_bytes),
                          milliseconds(flame_ns) + note if flame_ns else "refused", functions])
        return cpu_ns, flame_ns

    def measure_peer(self, peer: Pyroscope, load: Load) -> float:
        say(f"  Pyroscope: the same {load.uploads:,} uploads")
        before_ns = peer.cpu_ns()
        sent = load.send(peer.host, peer.port, self.benchmark.settings.connections)
        cpu_ns = (peer.settle(self.benchmark.settings.peer_quiet_seconds)[0] - before_ns) / load.uploads
        self.rows.append(["Pyroscope", f"{self.instances:,}", milliseconds(cpu_ns), f"{sent.refusals:,}", "", "", ""])
        return cpu_ns

    def add(self, target: str, above: float, below: float) -> None:
        """A time of 0 gives no figure."""
        if above and below:
            self.benchmark.report.add(target, above / below, f"{milliseconds(above)} / {milliseconds(below)}")


def measure(benchmark: Benchmark) -> None:
    settings, run = benchmark.settings, Run(benchmark)
    say(f"Wide load: {UPLOADS_EACH} uploads from each of {run.instances:,} instances")
    few = min(FEW_SERVICES, run.instances)
    few_ns, _ = run.measure("This build", settings.binary, run.load(few), few)
    load = run.load(run.instances)
    cpu_ns, flame_ns = run.measure("This build", settings.binary, load, run.instances)
    run.add("wide_cpu", cpu_ns, few_ns)
    run.add("wide_functions", run.functions_ns, flame_ns)
    if settings.release_binary and settings.release_binary.is_file():
        release = run.measure("The release", settings.release_binary, load, run.instances, is_release=True)
        run.add("wide_release", release[0], cpu_ns)
        run.add("wide_flame", release[1], flame_ns)
    if benchmark.peer:
        run.add("wide_peer", run.measure_peer(benchmark.peer, load), cpu_ns)
    benchmark.report.sections.append(table(run.rows))
