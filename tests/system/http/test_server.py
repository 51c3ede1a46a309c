"""The HTTP server itself: limits, slow and odd clients, health, metrics, events and stopping."""

import gzip
import http.client
import json
import random
import re
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import PATIENCE_SECONDS, wait_for
from native_builder import Batch


def open_socket(collector, data):
    connection = socket.create_connection(("127.0.0.1", collector.port), PATIENCE_SECONDS)
    connection.sendall(data)
    return connection


def upload_head(*headers):
    return "\r\n".join(["POST /v1/ingest?service=test HTTP/1.1", "Host: test", *headers, "", ""]).encode()


def read_to_end(connection):
    with connection, connection.makefile("rb") as stream:
        return stream.read()


def test_requests_that_arrive_together_are_answered_with_no_other_traffic(start_collector):
    """libmicrohttpd takes 128 events at a time, and most machines have two threads for it."""
    collector = start_collector("--idle-timeout", "10m")
    connections = [http.client.HTTPConnection("127.0.0.1", collector.port, PATIENCE_SECONDS) for _ in range(256)]

    def ask():
        for connection in connections:
            connection.request("GET", "/healthz")

    def statuses():
        replies = [connection.getresponse() for connection in connections]
        return {reply.status for reply in replies if reply.read()}

    ask()
    assert statuses() == {200}
    with collector.suspended():
        ask()
    assert statuses() == {200}
    for connection in connections:
        connection.close()


@pytest.fixture(scope="module")
def strict(start_module_collector):
    return start_module_collector("--max-body", "64KiB", "--max-inflated", "1MiB")


def test_limits_on_size_hold_to_the_byte(strict):
    def folded(size):
        return b"f 1".ljust(size, b"\n")

    assert "--max-body" in strict.upload(folded(65537), "size").problem(413)
    assert "--max-body" in strict.upload(folded(4 << 20), "size").problem(413)
    assert "--max-body" in strict.upload(iter([folded(40000)] * 4), "size").problem(413)
    assert "--max-inflated" in strict.upload(gzip.compress(folded(2**20 + 1)), "size").problem(413)
    for body in folded(65536), iter([b"f ", b"1"]), gzip.compress(folded(2**20)):
        strict.ingest(body, "size")
    assert strict.total(selector='{service_name="size"}') == 3


@pytest.mark.parametrize("headers, status", [
    (["Content-Length: 3", "Content-Length: 4"], b"400"),
    (["Content-Length: 3", "Transfer-Encoding: chunked"], b"400"),
    (["Content-Length: 70000", "Expect: 100-continue"], b"413"),
    (["Content-Length: 99999999999"], b"413"),
])
def test_some_refusals_come_before_the_body_and_close(strict, headers, status):
    assert read_to_end(open_socket(strict, upload_head(*headers))).startswith(b"HTTP/1.1 " + status)
    assert strict.total(selector='{service_name="test"}') == 0


def test_a_body_that_stalls_is_cut_off_and_not_stored(start_collector):
    collector = start_collector("--request-timeout", "2s")
    assert read_to_end(open_socket(collector, upload_head("Content-Length: 100") + b"f 1\n")) == b""
    wait_for(lambda: collector.metrics()['stackwell_uploads_total{outcome="abandoned"}'] == 1, "the upload's end")
    assert collector.total() == 0


def test_what_can_never_fit_in_memory_is_not_told_to_retry(start_collector):
    collector = start_collector("--max-memory", "16MiB")
    assert "--max-memory" in collector.upload(b"\n" * (13 << 20)).problem(413)
    assert "--max-memory" in collector.upload(gzip.compress(b"\n" * (40 << 20), 1)).problem(413)
    noise = random.Random(1).randbytes(7 << 20)
    assert "--max-memory" in collector.upload(gzip.compress(noise, 0)).problem(413)

    hoarder = open_socket(collector, upload_head(f"Content-Length: {8 << 20}") + noise)
    wait_for(lambda: collector.metrics()["stackwell_memory_bytes"] > len(noise), "the body to be held")
    body = b"f 1\n# ".ljust(6 << 20, b"x")
    reply = collector.upload(body)
    assert "--max-memory" in reply.problem(503) and reply.headers["Retry-After"] == "1"
    assert collector.get("/healthz").status == 200
    hoarder.sendall(bytes(1 << 20))
    assert hoarder.recv(12) == b"HTTP/1.1 415"
    hoarder.close()
    collector.ingest(body)
    assert collector.total() == 1


def test_heads_are_sealed_to_make_room_for_a_large_upload(start_collector):
    collector = start_collector("--max-memory", "64MiB")
    services = 0
    while collector.metrics()["stackwell_store_head_bytes"] < 13 << 20:
        services += 1
        collector.ingest("".join(f"main;f{number} 1\n" for number in range(2000)), f"s{services}")
    body = gzip.compress(b"f 1\n# ".ljust(35 << 20, b"x"))
    assert "--max-memory" in collector.upload(body).problem(503)
    wait_for(lambda: collector.upload(body).status == 200, "room for the upload")
    assert collector.total() == services * 2000 + 1


def test_a_query_past_its_time_is_refused_while_uploads_go_on(start_collector):
    collector = start_collector("--query-timeout", "1ns")
    assert "--query-timeout" in collector.get("/v1/top", type="cpu").problem(503)
    collector.ingest("f 1")


def test_hundreds_of_kept_connections_upload_at_once(service):
    connections = [service.collector.connect() for _ in range(300)]
    for _ in range(2):
        for connection in connections:
            connection.request("POST", f"/v1/ingest?service={service.name}", b"f 1")
        for connection in connections:
            response = connection.getresponse()
            assert (response.status, response.will_close, json.load(response)["duplicate"]) == (200, False, False)
    for connection in connections:
        connection.close()
    assert service.total() == 600


def test_paths_and_methods(service):
    collector = service.collector
    assert "/v2/top" in collector.get("/v2/top").problem(404)
    wrong_method = collector.get("/v1/ingest")
    assert wrong_method.problem(405) and wrong_method.headers["Allow"] == "POST"
    assert [collector.request("HEAD", path).status for path in ("/healthz", "/readyz", "/")] == [200] * 3
    service.ingest("f 1", labels={"a/b+c": "x"})
    assert service.query("/v1/labels/a%2Fb+c/values")["values"] == ["x"]
    assert "UTF-8" in collector.get("/v1/top?type=%ff").problem(400)
    assert collector.get("/", recording="<script>").body == collector.get("/").body


def test_metrics_count_outcomes_and_the_log_has_one_line_for_each_refusal(collector):
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda number: collector.ingest("f 1", key=f"key{number % 40}"), range(64)))
    collector.upload("", "two\nlines").problem(400)
    metrics = collector.metrics()
    outcomes = {name: metrics[f'stackwell_uploads_total{{outcome="{name}"}}']
                for name in ("stored", "duplicate", "refused")}
    assert outcomes == {"stored": 40, "duplicate": 24, "refused": 1}
    assert metrics['stackwell_upload_duration_seconds_bucket{le="+Inf"}'] == 65
    assert collector.total() == 40
    lines = collector.log().splitlines()
    assert all(re.match(r"\S+Z (info|warn) ", line) for line in lines)
    assert [line.split(" ", 1)[1] for line in lines if "POST" in line] == [
        "warn POST /v1/ingest for two\\x0alines: 400 the body is empty"]


def test_the_stream_announces_new_matching_recordings_and_ends_at_shutdown(collector):
    assert collector.get("/v1/recordings/stream", selector="{").problem(400)
    connection = collector.connect()
    connection.request("GET", "/v1/recordings/stream?selector=%7Bzone%3D~%22eu.*%22%7D")
    stream = connection.getresponse()
    assert stream.headers["Content-Type"] == "text/event-stream"

    labels = {"zone": "eu", "note": "x\n\nevent: forged"}
    ids = [collector.ingest("f 1", labels=labels, time=time, duration="2s")["id"] for time in (1700000000, 1700000000)]
    collector.ingest("f 1", labels={"zone": "us"})
    ids.append(collector.ingest("f 1", labels={"zone": "eu-2"})["id"])
    collector.stop()
    blocks = [block for block in stream.read().decode().split("\n\n") if block and not block.startswith(":")]
    connection.close()
    events = [json.loads(block.removeprefix("event: recording\ndata: ")) for block in blocks]
    assert [event["id"] for event in events] == ids[1:]
    assert events[0] == {"id": ids[0], "labels": {**labels, "service_name": "test"}, "format": "folded",
                         "start": "2023-11-14T22:13:20Z", "duration_ns": 2 * 10**9}


def test_a_slow_reader_of_the_stream_is_told_what_it_missed(service):
    connection = service.collector.connect()
    connection.connect()
    connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
    connection.request("GET", "/v1/recordings/stream")
    stream = connection.getresponse()
    # Each event is over 700 kB once escaped, so together they outgrow the kernel's buffers as well as the queue.
    labels = {f"label{number}": "\1" * 2000 for number in range(60)}
    uploads = 40
    for _ in range(uploads):
        service.ingest(Batch(labels=labels))
    received = dropped = 0
    while received + dropped < uploads:
        line = stream.readline()
        assert line, "the stream ended early"
        received += line == b"event: recording\n"
        if line == b"event: dropped\n":
            dropped += json.loads(stream.readline().removeprefix(b"data: "))["count"]
    connection.close()
    assert received + dropped == uploads and received > 0 and dropped > 0


def test_sigterm_finishes_an_open_upload_and_refuses_new_ones(collector):
    open_upload = open_socket(collector, upload_head("Content-Length: 4") + b"f ")
    wait_for(lambda: collector.metrics()["stackwell_http_open_requests"] == 2, "the upload to begin")
    collector.process.send_signal(signal.SIGTERM)
    wait_for(lambda: collector.get("/readyz").status == 503, "the collector to begin stopping")
    assert "stopping" in collector.upload("f 1").problem(503)
    open_upload.sendall(b"42")
    response = http.client.HTTPResponse(open_upload)
    response.begin()
    assert (response.status, response.headers["Connection"]) == (200, "close")
    open_upload.close()
    collector.restart()
    assert collector.total() == 42
