"""What watching thousands of services adds to the collector's CPU."""

import shutil
import time

from expected import check_equal
from loads import SECOND_NS, UPLOAD_INTERVAL_NS, Load
from measures import Benchmark, say
from report import Target, milliseconds
from servers import Collector, wait_until
from wide import CONNECTIONS

# Long enough for every service to be screened for steps.
MINUTES = 40
# The load is sent at once, and gets about as many passes as its minutes would.
INTERVAL_MS_PER_SERVICE = 3

TARGETS = {"watch_cpu": Target("Wide: CPU that watching adds", "%", 10, 5)}


def await_pass(collector: Collector) -> dict[str, float]:
    """The metrics once another pass has ended."""
    goal = collector.metrics()["stackwell_watch_passes_total"] + 1
    wait_until(lambda: collector.metrics()["stackwell_watch_passes_total"] >= goal, "a pass of watching", 0.5)
    return collector.metrics()


def finish_passes(collector: Collector) -> float:
    """The CPU that watching has taken, once it has seen all that was sent. A pass that meets full memory leaves
    services for the next, so only the last must be free of failures."""
    failures = await_pass(collector)["stackwell_watch_failures_total"]
    metrics = await_pass(collector)
    check_equal("the failures of the last pass", metrics["stackwell_watch_failures_total"] - failures, 0)
    return metrics["stackwell_watch_cpu_milliseconds_total"] * 1e6


def measure(benchmark: Benchmark) -> None:
    generator = benchmark.generator
    sources = len(generator.fleet(1, 1).facts["services"])
    copies = max(benchmark.settings.wide_services // sources, 1)
    services = copies * sources
    say(f"Watching: an upload a minute for {MINUTES} minutes from each of {services:,} services")
    load = Load(generator.program, "wide", MINUTES * services, services, (int(time.time()) - 60 * MINUTES) * SECOND_NS,
                copies, 60 * SECOND_NS - UPLOAD_INTERVAL_NS, *generator.files)
    collector = benchmark.new_collector()
    collector.command += ["--watch-interval", f"{max(INTERVAL_MS_PER_SERVICE * services, 100)}ms"]
    watching_ns = whole_ns = 0.0
    # Deferred heads are judged once they are sealed, which the stop does.
    for is_sending in True, False:
        with collector:
            if is_sending:
                # Unpaced, it outruns sealing once the journal is full, and is then told to wait.
                load.send(collector.host, collector.port, CONNECTIONS, insist=True)
            collector.settle()
            watching_ns += finish_passes(collector)
            whole_ns += collector.cpu_ns()
        whole_ns += collector.stop_cpu_ns
    shutil.rmtree(collector.data)
    rest_ns = whole_ns - watching_ns
    benchmark.report.add("watch_cpu", 100 * watching_ns / rest_ns,
                         f"{milliseconds(watching_ns)} / {milliseconds(rest_ns)}")
