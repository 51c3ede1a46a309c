"""A real OpenTelemetry Collector forwards profiles over gRPC, with its exporter's defaults."""

import contextlib
import json
import os
import subprocess
import urllib.request
from pathlib import Path

import pytest

from harness import CORPUS, PATIENCE_SECONDS, ROOT, Service, environment, wait_for
from otlp_builder import OFF_CPU, request
from querier import DIRECT

pytestmark = pytest.mark.slow

PROGRAM = "build/interop/otel-collector/program"
PROTOBUF = "application/x-protobuf"


def exports(ending="pb"):
    """Bodies and their types. The Collector reads only the current release of the protocol. The corpus has one profile
    in both encodings, which the Collector makes the same, and so a retry: they are not sent together."""
    files = [(file.read_bytes(), PROTOBUF if ending == "pb" else "application/json")
             for file in sorted(CORPUS.glob(f"otlp/*-v1.10.{ending}"))]
    return files + [(request(Service(None, f"own-{count}"), [{"values": [count]}, {"stack": 2, "values": [7]}], **kind),
                     PROTOBUF) for count in range(1, 6) for kind in ({}, OFF_CPU)]


def post_all(port, ending="pb"):
    for body, content_type in exports(ending):
        export = urllib.request.Request(f"http://127.0.0.1:{port}/v1development/profiles", body,
                                        {"Content-Type": content_type})
        DIRECT.open(export, timeout=PATIENCE_SECONDS).close()


def totals(collector):
    """Each sample type's total, and the self values of its functions."""
    found = {}
    for kind in collector.query("/v1/types")["types"]:
        top = collector.query("/v1/top", type=kind["name"], limit=0)
        found[kind["name"]] = top["total"], sorted((each["name"], each["self"]) for each in top["functions"])
    return found


def listening_port(process):
    """The Collector does not say which port it was given."""
    assert process.poll() is None
    sockets = set()
    for link in Path(f"/proc/{process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            sockets.add(os.readlink(link))
    rows = (line.split() for line in Path(f"/proc/{process.pid}/net/tcp").read_text().splitlines()[1:])
    return next((int(row[1][-4:], 16) for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets), None)


@contextlib.contextmanager
def forwarding_to(collector, folder):
    """Gives the port that takes OTLP over HTTP."""
    subprocess.run(["make", "--silent", PROGRAM], cwd=ROOT, check=True)
    (folder / "config.yaml").write_text(json.dumps({
        "receivers": {"otlp": {"protocols": {"http": {"endpoint": "127.0.0.1:0"}}}},
        "exporters": {"otlp_grpc": {"endpoint": f"127.0.0.1:{collector.port}", "tls": {"insecure": True}}},
        "service": {"pipelines": {"profiles": {"receivers": ["otlp"], "exporters": ["otlp_grpc"]}}}}))
    command = [ROOT / PROGRAM, "--feature-gates=service.profilesSupport", "--config", folder / "config.yaml"]
    with subprocess.Popen(command, env=environment()) as process:
        try:
            yield wait_for(lambda: listening_port(process), "the Collector to listen")
        finally:
            process.kill()


def totals_over_http(collector, ending="pb"):
    post_all(collector.port, ending)
    found = totals(collector)
    assert found["samples"][0] >= 50 and found["off_cpu"][0] >= 50
    return found


def replies(collector, status):
    return collector.metrics().get(f'stackwell_http_responses_total{{code="{status}"}}', 0)


def wait_for_all(collector, ending="pb"):
    def taken():
        metrics = collector.metrics()
        return sum(metrics[f'stackwell_uploads_total{{outcome="{each}"}}'] for each in ("stored", "duplicate"))

    wait_for(lambda: taken() >= len(exports(ending)), "every export to be taken")


@pytest.mark.parametrize("ending", ["pb", "json"])
def test_totals_equal_those_over_http(start_collector, tmp_path, ending):
    collector = start_collector()
    with forwarding_to(collector, tmp_path) as port:
        post_all(port, ending)
        wait_for_all(collector, ending)
    assert totals(collector) == totals_over_http(start_collector(), ending)


def test_nothing_is_lost_or_doubled_through_overload_and_a_restart(start_collector, tmp_path):
    over_http = totals_over_http(start_collector())
    collector = start_collector("--max-memory", "128MiB")
    with forwarding_to(collector, tmp_path) as port:
        with collector.hold_memory(40 * 2**20):
            post_all(port)
            wait_for(lambda: replies(collector, 503) >= 10, "refusals for memory")
            collector.kill()
        collector.start("--max-memory", "1GiB", same_port=True)
        wait_for_all(collector)
        assert totals(collector) == over_http

        # All are sent again, to a collector that is at first away, and then holds the tenant to a rate.
        collector.stop()
        post_all(port)
        collector.start("--tenant-upload-rate", sum(len(body) for body, _ in exports()) // 200, same_port=True)
        wait_for_all(collector)
        assert replies(collector, 429) > 0
    assert totals(collector) == over_http
