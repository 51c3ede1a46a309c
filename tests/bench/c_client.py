"""What libstackwell costs its host. docs/internals/performance.md gives the method of each measure."""

import json
import os
import resource
import subprocess
import tempfile
from pathlib import Path
from statistics import mean, median
from typing import Any

from expected import Failure, check_equal
from measures import Benchmark, say
from report import Target, mebibytes, milliseconds
from servers import PATIENCE_SECONDS, Collector

BUILD = Path(__file__).resolve().parents[2] / "build"
BUSY = BUILD / "tests/bench-busy"
PRELOAD = {"LD_PRELOAD": str(BUILD / "lib/libstackwell.so")}
BURSTS_PER_REPEAT = 10
REQUESTS_PER_SECOND = 50
UNSAMPLED_NS_MAX = 50_000_000

TARGETS = {
    "c_cpu": Target("C library: CPU added at 100 Hz, with uploads", "%", 0.2),
    "c_fork": Target("C library: CPU added with a fork for each request", "%", 5),
    "c_span": Target("C library: a span, against a clock read", "x", 4),
    "c_span_off": Target("C library: a span that is switched off", " ns"),
    "c_memory": Target("C library: memory added", " MiB", 11),
    "c_batch": Target("C library: a batch, against a gzipped pprof", "x", 1),
    "c_batch_plain": Target("C library: the same, for a program of few stacks", "x", 1),
}


def run(collector: Collector, service: str, command: list[object], **variables: str) -> str:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("STACKWELL_")}
    environment["STACKWELL_OFFER_SYMBOLS"] = "false"  # its process would outlive one measurement, into the next
    environment.update(variables, STACKWELL_SERVER=f"http://{collector.host}:{collector.port}",
                       STACKWELL_SERVICE=service)
    result = subprocess.run(list(map(str, command)), env=environment, capture_output=True, text=True,
                            timeout=PATIENCE_SECONDS)
    if result.returncode or result.stderr:
        raise Failure(f"{command[0]} ended with status {result.returncode}: {result.stderr}")
    return result.stdout


def ask(collector: Collector, service: str, route: str, **parameters: object) -> Any:
    return collector.query(route, {"selector": f'{{service_name="{service}"}}', "from": 0, **parameters})[0]


def middle_half_mean(values: list[float]) -> float:
    """Leaves out the slices that something else disturbed."""
    quarter = len(values) // 4
    return mean(sorted(values)[quarter:len(values) - quarter])


def measure_cpu_and_memory(benchmark: Benchmark, collector: Collector, interval_seconds: float) -> None:
    """The warm-up takes in the first upload, and the steady part three more."""
    alone = json.loads(run(collector, "alone", [BUSY, 0, interval_seconds / 10, 0]))
    command = [BUSY, 1.5 * interval_seconds, 3 * interval_seconds, 3 * interval_seconds]
    busy = json.loads(run(collector, "busy", command, **PRELOAD,
                          STACKWELL_UPLOAD_INTERVAL=f"{round(interval_seconds * 1000)}ms"))
    if ask(collector, "busy", "top", type="cpu")["total"] < busy["own_ns"] - UNSAMPLED_NS_MAX:
        raise Failure("the busy program's samples did not arrive")

    threads = 100 * busy["other_threads_ns"] / busy["own_ns"]
    signals = max(100 * middle_half_mean([sampled / plain - 1 for plain, sampled in busy["pairs"]] or [0]), 0)
    benchmark.report.add("c_cpu", threads + signals,
                         f"{threads:.2f}% in its threads + {signals:.2f}% in the sampled one;"
                         f" {milliseconds(busy['warm_up_ns'] - alone['warm_up_ns'])} up to the first upload")
    benchmark.report.add("c_memory", (busy["peak_bytes"] - alone["peak_bytes"]) / 2**20,
                         f"{mebibytes(busy['peak_bytes'])} - {mebibytes(alone['peak_bytes'])}")


def cpu_ns_of(collector: Collector, service: str, command: list[object]) -> float:
    """With all its descendants'."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run(collector, service, command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1e9 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def measure_forks(benchmark: Benchmark, collector: Collector, interval_seconds: float) -> None:
    """`stackwell run` counts too, apart from what it takes to start and to stop with no request to serve."""
    requests = round(REQUESTS_PER_SECOND * interval_seconds)
    rounds = []
    with tempfile.TemporaryDirectory() as spool:
        wrapper = [benchmark.settings.binary, "run", "--library", PRELOAD["LD_PRELOAD"], "--spool-dir", spool,
                   "--service"]
        for _ in range(benchmark.settings.repeats):
            fixed_ns = cpu_ns_of(collector, "idle", [*wrapper, "idle", "--", BUSY, 0])
            rounds.append((cpu_ns_of(collector, "plain", [BUSY, requests]),
                           cpu_ns_of(collector, "forks", [*wrapper, "forks", "--", BUSY, requests]) - fixed_ns))
    if ask(collector, "forks", "top", type="cpu")["total"] < 0.8 * sum(plain for plain, _ in rounds) - UNSAMPLED_NS_MAX:
        raise Failure("the children's samples did not arrive")
    plain_ns, added_ns = median(plain for plain, _ in rounds), median(sampled - plain for plain, sampled in rounds)
    benchmark.report.add("c_fork", max(100 * added_ns / plain_ns, 0),
                         f"{milliseconds(added_ns / requests)} on a request of {milliseconds(plain_ns / requests)}")


def measure_spans(benchmark: Benchmark, collector: Collector) -> None:
    bursts = BURSTS_PER_REPEAT * benchmark.settings.repeats
    timed = json.loads(run(collector, "spans", [BUILD / "tests/bench-spans", bursts]))
    spans = ask(collector, "spans", "spans")
    check_equal("the count of spans", spans["count"], bursts * timed["burst"])
    clock_ns, on_ns, off_ns = (median(column) / timed["burst"] for column in zip(*timed["times"]))
    benchmark.report.add("c_span", on_ns / clock_ns,
                         f"{on_ns:.1f} ns / {clock_ns:.1f} ns; then"
                         f" {spans['coverage']['overhead_ns'] / spans['count']:.0f} ns in the library's threads")
    benchmark.report.add("c_span_off", off_ns, "a load and a branch, and the loop around them")


def measure_batch(benchmark: Benchmark, collector: Collector, name: str, command: list[object],
                  **variables: str) -> None:
    """The program ends before the upload interval does, so it sends one batch."""
    before = collector.metrics()["stackwell_upload_bytes_total"]
    run(collector, name, command, **variables, STACKWELL_UPLOAD_INTERVAL="5m")
    batch_bytes = collector.metrics()["stackwell_upload_bytes_total"] - before
    pprof, _ = collector.request(f"/v1/export?type=cpu&from=0&selector=%7Bservice_name%3D%22{name}%22%7D")
    samples = ask(collector, name, "top", type="samples")["total"]
    benchmark.report.add(name, batch_bytes / len(pprof),
                         f"{batch_bytes:,.0f} / {len(pprof):,} bytes for {samples:,} samples")


def measure(benchmark: Benchmark) -> None:
    say("The C library")
    interval_seconds = max(benchmark.settings.seconds, 0.1)
    with benchmark.new_collector() as collector:
        measure_cpu_and_memory(benchmark, collector, interval_seconds)
        measure_forks(benchmark, collector, interval_seconds)
        measure_spans(benchmark, collector)
        measure_batch(benchmark, collector, "c_batch", [BUSY, 0, interval_seconds, 0], **PRELOAD)
        measure_batch(benchmark, collector, "c_batch_plain", [BUILD / "examples/workshop", interval_seconds])
