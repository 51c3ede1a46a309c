"""What the fleet load costs a cluster, against the single process. docs/internals/performance.md gives the method."""

import os
import re
import secrets
import socket
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from expected import Failure
from measures import Benchmark, say
from report import Target, milliseconds
from servers import Collector, wait_until

DEPLOY = Path(__file__).resolve().parents[2] / "deploy"
SHARDS = 4

TARGETS = {
    "cluster_cpu": Target("Cluster: CPU per upload in all roles, against the single process", "x", 2.5),
    "cluster_gateway": Target("Cluster: a gateway's CPU per upload", " ms"),
    "cluster_builder": Target("Cluster: a builder's CPU per upload", " ms"),
    "cluster_querier": Target("Cluster: a querier's CPU per upload", " ms"),
    "cluster_kafka_bytes": Target("Cluster: bytes in Kafka per upload", " kB", 7),
    "cluster_upload_requests": Target("Cluster: S3 requests per 1,000 uploads", ""),
    "cluster_cold_requests": Target("Cluster: S3 requests per query, with no cache", ""),
    "cluster_warm_requests": Target("Cluster: S3 requests per query, with the cache", ""),
}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def running(command: list[object], port: int, log: Path, environment: dict[str, str]) -> Iterator[None]:
    with log.open("w") as output:
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output, env=os.environ | environment)

    def listens() -> bool:
        if process.poll() is not None:
            raise Failure(f"{command[0]} did not start:\n{log.read_text()}")
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_until(listens, f"{command[0]} to start", 0.2)
        yield
    finally:
        process.kill()
        process.wait()


@contextmanager
def kafka_and_s3(directory: Path) -> Iterator[Callable[[str], list[str]]]:
    """Gives the options of a cluster on them, by its name."""
    directory.mkdir()
    kafka_port, s3_port, secret = free_port(), free_port(), secrets.token_hex(12)
    with (running([DEPLOY / "s3/server.sh", directory / "s3", s3_port], s3_port, directory / "s3.log",
                  {"STACKWELL_S3_ACCESS_KEY": "bench", "STACKWELL_S3_SECRET_KEY": secret}),
          running([DEPLOY / "kafka/broker.sh", "--data", directory / "kafka", "--port", kafka_port], kafka_port,
                  directory / "kafka.log", {})):
        yield lambda name: ["--kafka-brokers", f"127.0.0.1:{kafka_port}", "--upload-topic", f"{name}.uploads",
                            "--bucket", f"http://127.0.0.1:{s3_port}/stackwell/{name}", "--s3-access-key", "bench",
                            "--s3-secret-key", secret]


def requests_of(*nodes: Collector) -> Counter[str]:
    counts: Counter[str] = Counter()
    for node in nodes:
        found = re.findall(r'bucket_requests_total\{operation="(\w+)"\} (\d+)', node.request("/metrics")[0].decode())
        counts.update({operation: int(count) for operation, count in found})
    return counts


def catch_up(querier: Collector) -> None:
    now_ns = time.time_ns()

    def is_fresh() -> bool:
        if "stackwell_cluster_delay_seconds" not in querier.metrics():
            return False
        reply, _ = querier.query("pauses", {"selector": '{service_name="none"}'})
        return bool(reply["coverage"]["complete_until_ns"] >= now_ns)

    wait_until(is_fresh, "the querier to catch up", 0.5)


def measure_uploads(benchmark: Benchmark, nodes: dict[str, Collector], topic_folder: Path) -> None:
    load, report = benchmark.fleet_load, benchmark.report
    catch_up(nodes["querier"])
    cpu_before = {role: node.cpu_ns() for role, node in nodes.items()}
    requests_before, began = requests_of(*nodes.values()), time.monotonic()
    sent = load.send(nodes["gateway"].host, nodes["gateway"].port, benchmark.settings.connections)
    catch_up(nodes["querier"])
    cpu_ns = {role: (node.cpu_ns() - cpu_before[role]) / load.uploads for role, node in nodes.items()}
    requests, seconds = requests_of(*nodes.values()) - requests_before, time.monotonic() - began

    for role, each_ns in cpu_ns.items():
        report.add(f"cluster_{role}", each_ns / 1e6, f"at {sent.per_second:,.0f} uploads a second")
    single_ns = benchmark.fleet_run.cpu_ns
    report.add("cluster_cpu", sum(cpu_ns.values()) / single_ns,
               f"{milliseconds(sum(cpu_ns.values()))} / {milliseconds(single_ns)}")
    topic_bytes = sum(path.stat().st_size for path in topic_folder.glob("stackwell.uploads-*/*.log"))
    report.add("cluster_kafka_bytes", topic_bytes / load.uploads / 1000,
               f"{load.body_bytes // load.uploads:,} bytes as sent")
    report.add("cluster_upload_requests", 1000 * requests.total() / load.uploads,
               f"{', '.join(f'{count} {name}' for name, count in sorted(requests.items()))} in {seconds:.0f} s")


def measure_queries(benchmark: Benchmark, querier: Collector, name: str) -> None:
    """Counts only reads of chunks: following manifests takes the same requests with or without queries."""
    load = benchmark.fleet_load
    catch_up(querier)
    benchmark.check_tops(querier, load)
    before = querier.metrics()["stackwell_bucket_chunk_reads_total"]
    times = [benchmark.time_service(querier, load, service) for service in load.expected]
    reads = querier.metrics()["stackwell_bucket_chunk_reads_total"] - before
    benchmark.report.add(name, reads / len(times), f"a service's flame graph, in {milliseconds(max(times))} at most")


def measure(benchmark: Benchmark) -> None:
    say(f"Cluster: a gateway, a builder and a querier, against {milliseconds(benchmark.fleet_run.cpu_ns)} an upload")
    directory = benchmark.settings.directory / "cluster"
    with ExitStack() as stack:
        flags = [*stack.enter_context(kafka_and_s3(directory))("stackwell"), "--shards", str(SHARDS),
                 "--aggregate-window", "1d", *benchmark.settings.serve_flags]

        def start(role: str, name: str, *more: str) -> Collector:
            (directory / name).mkdir()
            return stack.enter_context(Collector(benchmark.settings.binary, directory / name,
                                                 ["--role", role, *flags, *more]))

        nodes = {role: start(role, role) for role in ("gateway", "builder", "querier")}
        measure_uploads(benchmark, nodes, directory / "kafka/log")
        measure_queries(benchmark, nodes["querier"], "cluster_warm_requests")
        measure_queries(benchmark, start("querier", "uncached", "--cache-size", "0"), "cluster_cold_requests")
