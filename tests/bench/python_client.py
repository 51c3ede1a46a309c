"""The CPU that the Python library's middleware and heap sampling add, each on top of the running profiler.

One process does equal work without and with the feature, in short turns, and uploads after each. The figure is the
median ratio of the process's CPU between neighbouring turns, which a drift in the machine's speed does not move.
"""

import http.client
import json
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from statistics import median, quantiles

from expected import Failure
from measures import Benchmark
from report import Target
from servers import PATIENCE_SECONDS, Collector

ROOT = Path(__file__).resolve().parents[2]
PATH = "build/python/site", "build/interop/python-web/site", "client/python/tests"
REQUESTS_PER_TURN = 400
PAIRS_PER_REPEAT = 3
TARGETS = {
    "python_wsgi": Target("Python's middleware: CPU added to a trivial Flask request", "%", 5),
    "python_asgi": Target("Python's middleware: CPU added to a trivial FastAPI request", "%", 5),
    "python_heap": Target("Python's heap sampling: CPU added", "%", 5),
}
SERVERS = {
    "python_wsgi": "-m gunicorn --no-control-socket --log-level error --bind fd://{} trivial:wsgi",
    "python_asgi": "-m uvicorn --log-level error --lifespan off --fd {} trivial:asgi",
}

Pairs = list[tuple[int, int]]


def summarise(pairs: Pairs) -> tuple[float, str]:
    added = [100 * (on / off - 1) for off, on in pairs]
    low, _, high = quantiles(added)
    return median(added), f"{len(pairs)} pairs of turns, with quartiles of {low:.1f}% and {high:.1f}%"


def take_turns(address: tuple[str, int], count: int) -> Pairs:
    with closing(http.client.HTTPConnection(*address, timeout=PATIENCE_SECONDS)) as connection:
        def get(path: str) -> bytes:
            connection.request("GET", path)
            return connection.getresponse().read().strip(b'"')

        def turn(query: str) -> int:
            start_ns = int(get("/cpu"))
            if any(get(f"/items/{number}?{query}") != b"ok" for number in range(REQUESTS_PER_TURN)):
                raise Failure("wrong answer from the trivial application")
            return int(get("/cpu")) - start_ns

        return [(turn("no"), turn("on")) for _ in range(count)]


def serve(arguments: str, environment: dict[str, str], count: int) -> Pairs:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        with subprocess.Popen([sys.executable, *arguments.format(listener.fileno()).split()], env=environment,
                              pass_fds=[listener.fileno()]) as server:
            try:
                return take_turns(listener.getsockname(), count)
            finally:
                server.terminate()


def measure(benchmark: Benchmark) -> None:
    settings, count = benchmark.settings, PAIRS_PER_REPEAT * benchmark.settings.repeats
    environment = {name: value for name, value in os.environ.items() if not name.startswith("STACKWELL_")}
    with tempfile.TemporaryDirectory(dir=settings.directory) as directory, \
            Collector(settings.binary, Path(directory), []) as collector:
        environment.update(STACKWELL_SERVER=f"http://{collector.host}:{collector.port}", PYTHONDONTWRITEBYTECODE="1",
                           PYTHONPATH=":".join(str(ROOT / folder) for folder in PATH))
        for name, arguments in SERVERS.items():
            pairs = serve(arguments, {**environment, "STACKWELL_SERVICE": name}, count)
            stored, _ = collector.query("spans", {"from": 0, "selector": f'{{service_name="{name}"}}',
                                                  "asynchronous": str(name == "python_asgi").lower()})
            if stored["count"] != count * REQUESTS_PER_TURN:
                raise Failure(f"wrong answer: {stored['count']} spans of {count * REQUESTS_PER_TURN} requests")
            figure, basis = summarise(pairs)
            request_us = median(off for off, _ in pairs) / REQUESTS_PER_TURN / 1000
            benchmark.report.add(name, figure, f"{basis}; {request_us:.0f} µs a request without, server included")
        output = subprocess.check_output([sys.executable, "-m", "allocating", str(count)], env=environment,
                                         timeout=PATIENCE_SECONDS)
        benchmark.report.add("python_heap", *summarise(json.loads(output)))
