"""What `stackwell attach` costs. docs/internals/performance.md gives the method."""

import contextlib
import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from c_client import BUSY, PRELOAD, ask, middle_half_mean
from expected import Failure
from measures import Benchmark, say
from report import Target, milliseconds
from servers import Collector

TARGETS = {"attach_cpu": Target("Attach: CPU added at 100 Hz, with uploads", "%", 1)}


class Busy:
    """A process that does 10 ms of work each time that it is asked to."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self.process = process

    def work(self) -> int:
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(b"\n")
        return int(self.process.stdout.readline())

    def work_for(self, seconds: float) -> int:
        end, used_ns = time.monotonic() + seconds, 0
        while time.monotonic() < end:
            used_ns += self.work()
        return used_ns


@contextlib.contextmanager
def busy() -> Iterator[Busy]:
    with subprocess.Popen([BUSY], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        os.sched_setaffinity(process.pid, [max(os.sched_getaffinity(0))])
        yield Busy(process)


@contextlib.contextmanager
def attached(benchmark: Benchmark, collector: Collector, target: Busy, interval_seconds: float) -> Iterator[int]:
    command = [benchmark.settings.binary, "attach", "--library", PRELOAD["LD_PRELOAD"], "--service", "attached",
               "--server", f"http://{collector.host}:{collector.port}", "--pid", target.process.pid,
               "--upload-interval", f"{round(interval_seconds * 1000)}ms"]
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process.pid
        finally:
            process.terminate()
        errors = process.communicate()[1]
    if process.returncode:
        raise (PermissionError if "perf_event_open" in errors else Failure)(errors.strip())


def cpu_ns_of(process_id: int) -> int:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{process_id}/task").glob("*/schedstat"))


def measure_round(benchmark: Benchmark, collector: Collector, target: Busy, plain: Busy) -> tuple[int, int, int, float]:
    """The command's CPU up to its first upload and after it, the target's in that time, and how much that slows."""
    interval_seconds = max(benchmark.settings.seconds, 1)
    with attached(benchmark, collector, target, interval_seconds) as command:
        target.work_for(1.2 * interval_seconds)
        start_ns = cpu_ns_of(command)
        own_ns = target.work_for(interval_seconds)
        steady_ns = cpu_ns_of(command) - start_ns
        ratios = [target.work() / plain.work() - 1 for _ in range(round(50 * interval_seconds))]
    return start_ns, steady_ns, own_ns, middle_half_mean(ratios)


def measure(benchmark: Benchmark) -> None:
    """The two processes swap their parts, so that neither's layout in memory counts."""
    say("stackwell attach")
    with benchmark.new_collector() as collector, busy() as first, busy() as second:
        try:
            rounds = [measure_round(benchmark, collector, *pair) for pair in ((first, second), (second, first))]
        except PermissionError as refusal:
            say(str(refusal))
            return
        start_ns, steady_ns, own_ns, slowing = map(sum, zip(*rounds))
        functions = ask(collector, "attached", "top", type="cpu", limit=0)["functions"]
    if sum(function["total"] for function in functions if function["name"] == "main") < own_ns:
        raise Failure("the busy program's samples did not arrive")
    outside, inside = 100 * steady_ns / own_ns, max(100 * slowing / len(rounds), 0)
    benchmark.report.add("attach_cpu", outside + inside,
                         f"{outside:.2f}% in the command + {inside:.2f}% in the target;"
                         f" {milliseconds(start_ns / len(rounds))} up to the first upload")
