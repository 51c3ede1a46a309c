"""How fast a builder with many shards catches up after an outage. docs/internals/performance.md gives the method."""

import time
from pathlib import Path

from cluster import catch_up, kafka_and_s3
from loads import Generator, Load
from measures import Benchmark, say
from report import Target, milliseconds
from servers import Collector, wait_until

SHARDS = 64
POLL_SECONDS = 0.1

TARGETS = {
    "backlog": Target("Cluster: a backlog's rate with 64 shards, against what the builder's CPU allows", "%", 70,
                      more_is_better=True),
    "backlog_one": Target("Cluster: the same, where all of it is one service's", "%", 70, more_is_better=True),
}


def taken(builder: Collector) -> float:
    return builder.metrics()["stackwell_builder_messages_total"]


def drain(benchmark: Benchmark, name: str, builder: Collector, load: Load) -> None:
    """From the first upload that it takes, since joining the group takes the same time for any backlog."""
    wait_until(lambda: taken(builder), "the builder to begin", POLL_SECONDS)
    began_ns, cpu_before_ns, uploads = time.monotonic_ns(), builder.exact_cpu_ns(), load.uploads - taken(builder)
    wait_until(lambda: taken(builder) >= load.uploads, "the backlog to drain", POLL_SECONDS)
    wall_ns, cpu_ns = time.monotonic_ns() - began_ns, builder.exact_cpu_ns() - cpu_before_ns
    benchmark.report.add(name, 100 * cpu_ns / wall_ns, f"{uploads * 1e9 / wall_ns:,.0f} uploads a second, at "
                         f"{milliseconds(cpu_ns / max(uploads, 1))} of CPU each")


def catch_up_with(benchmark: Benchmark, name: str, load: Load, directory: Path, flags: list[str]) -> None:
    def node(role: str) -> Collector:
        (directory / role).mkdir(parents=True)
        return Collector(benchmark.settings.binary, directory / role, ["--role", role, *flags])

    with node("gateway") as gateway:
        load.send(gateway.host, gateway.port, benchmark.settings.connections)
    with node("builder") as builder:
        drain(benchmark, name, builder, load)
        with node("querier") as querier:
            catch_up(querier)
            benchmark.check_tops(querier, load)


def measure(benchmark: Benchmark) -> None:
    settings, fleet = benchmark.settings, benchmark.generator
    one = Generator(fleet.program, Path(fleet.files[0].partition("=")[2]).parent)
    rounds = max(settings.uploads // settings.instances // 2, 1)
    loads = {"backlog": benchmark.fleet_load, "backlog_one": one.fleet(settings.instances, rounds * settings.instances)}
    say(f"Backlog: a builder with {SHARDS} shards starts after the last upload")
    directory = settings.directory / "backlog"
    with kafka_and_s3(directory) as options_of:
        for name, load in loads.items():
            catch_up_with(benchmark, name, load, directory / name,
                          [*options_of(name), "--shards", str(SHARDS), *settings.serve_flags])
