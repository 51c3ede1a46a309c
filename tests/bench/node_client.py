"""The CPU that the Node library's middleware adds to a trivial request, and the library's CPU with heap sampling on.

Async hooks stay on once used, so the middleware is measured with two servers. Both are profiled, and one has the
middleware. They answer in turns of 100 requests, so that a drift in the machine's speed moves both alike. The figure is
the ratio of the two processes' CPU, with their uploads. Heap sampling is measured as in script_clients.py.
"""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import script_clients
from expected import Failure
from measures import Benchmark
from report import Target
from servers import PATIENCE_SECONDS, Collector

ROOT = Path(__file__).resolve().parents[2]
SERVERS = {"express": "Express", "fastify": "Fastify", "http": "http"}
TARGETS = {
    **{f"node_{name}": Target(f"Node's middleware: CPU added to a trivial {title} request", "%", 5)
       for name, title in SERVERS.items()},
    "node_heap": Target("Node's heap sampling: CPU added, with the library's own", "%", 5),
}


def measure(benchmark: Benchmark) -> None:
    settings = benchmark.settings
    environment = {name: value for name, value in os.environ.items() if not name.startswith("STACKWELL_")}
    with tempfile.TemporaryDirectory(dir=settings.directory) as directory, \
            Collector(settings.binary, Path(directory), []) as collector:
        environment.update(STACKWELL_SERVER=f"http://{collector.host}:{collector.port}")

        def run(service: str, *command: object, **variables: str) -> bytes:
            return subprocess.check_output(list(map(str, command)), timeout=PATIENCE_SECONDS,
                                           env={**environment, "STACKWELL_SERVICE": service, **variables})

        for name in SERVERS:
            result = json.loads(run(name, "node", ROOT / "client/js/tests/trivial.js", ROOT / "build/js",
                                    ROOT / "build/interop/node-servers/node_modules", name, settings.seconds))
            stored, _ = collector.query("counters", {"from": 0, "selector": f'{{service_name="{name}"}}'})
            if (counted := sum(counter["total"] for counter in stored["counters"])) != result["sent"]:
                raise Failure(f"wrong answer: {name} counted {counted} of {result['sent']} requests")
            without_us, with_us = result["without_ns"] / 1000, result["with_ns"] / 1000
            benchmark.report.add(f"node_{name}", 100 * (with_us / without_us - 1),
                                 f"{with_us - without_us:.1f} µs on top of {without_us:.1f} µs, server included")
        result = json.loads(run("heap", *script_clients.COMMANDS["node"], settings.seconds,
                                min(settings.repeats, script_clients.ROUNDS_MAX), STACKWELL_HEAP="true"))
        benchmark.report.add("node_heap", *script_clients.summarise(result["alone"], result["profiled"]))
