"""What one tenant may use, and that the others do not pay for it."""

import gzip
import http.client
import os
import random
import socket
import time

import pytest

from access_tokens import bearer, make_token
from crash_reports import envelope, event
from harness import wait_for
from native_builder import Batch


@pytest.fixture
def start_shared(start_collector, tmp_path):
    """Gives a collector, and the headers of two tenants."""
    def start(*flags):
        headers = [bearer(make_token(tmp_path / "tokens", tenant, "upload,read")) for tenant in ("noisy", "quiet")]
        return start_collector("--tokens", tmp_path / "tokens", *flags), *headers

    return start


def test_an_upload_larger_than_the_burst_is_accepted_in_time(start_shared):
    """The burst is ten seconds' worth."""
    collector, noisy, quiet = start_shared("--tenant-upload-rate", "100KiB")
    large = "main;work 1\n" * 110_000
    assert len(large) > 10 * 100 * 1024
    assert collector.upload(large, headers=noisy).status == 200

    while (reply := collector.upload(large, headers=noisy)).status == 200:
        pass
    assert "--tenant-upload-rate" in reply.problem(429)
    assert collector.upload(large, headers=quiet).status == 200
    assert collector.request("POST", "/api/1/envelope/", envelope(event()), noisy).status == 200
    time.sleep(int(reply.headers["Retry-After"]))
    assert collector.upload(large, headers=noisy).status == 200


def test_services_are_limited_also_after_a_restart(start_shared):
    collector, noisy, quiet = start_shared("--tenant-services", 2)
    for service in "ab":
        collector.ingest("f 1", service, headers=noisy)
    for _ in range(2):
        assert "--tenant-services" in collector.upload("f 1", "c", headers=noisy).problem(413)
        collector.ingest("f 1", "a", headers=noisy)
        collector.ingest("f 1", "c", headers=quiet)
        collector.restart()


def test_series_are_limited_but_not_attributes_or_crashes(start_shared):
    collector, noisy, quiet = start_shared("--tenant-series", 3)
    for instance in "abca":
        collector.ingest("f 1", labels={"instance": instance}, headers=noisy)
    assert "--tenant-series" in collector.upload("f 1", labels={"instance": "d"}, headers=noisy).problem(413)
    collector.ingest("f 1", labels={"instance": "d"}, headers=quiet)
    crashed = Batch("test", instance="d")
    crashed.message.crashes.add(time_ns=0, name=crashed.string("SIGSEGV"))
    collector.ingest(crashed, headers=noisy)
    assert collector.total(headers=noisy) == 4


def begin(collector, head, body=b""):
    sender = socket.create_connection(("127.0.0.1", collector.port))
    sender.sendall(head.encode() + body)
    return sender


def test_one_tenant_s_stalled_bodies_leave_memory_to_the_other(start_shared):
    collector, noisy, quiet = start_shared("--max-memory", "64MiB")
    head = (f"POST /v1/ingest?service=s HTTP/1.1\r\nAuthorization: {noisy['Authorization']}\r\n"
            "Content-Length: 3000000\r\n\r\n")
    stalled = [begin(collector, head, bytes(2_900_000)) for _ in range(30)]
    try:
        wait_for(lambda: collector.upload("f 1", headers=noisy).status == 503, "the tenant's share to fill")
        assert "a quarter of --max-memory" in collector.upload("f 1", headers=noisy).problem(503)
        collector.ingest("main;work 1\n" * 200_000, headers=quiet)
    finally:
        for sender in stalled:
            sender.close()


def test_with_memory_short_a_long_line_is_refused_before_it_waits(start_shared):
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:2])  # for the collector to have two workers
    try:
        collector, noisy, quiet = start_shared("--max-memory", "256MiB")
    finally:
        os.sched_setaffinity(0, cores)
    collector.token = quiet["Authorization"].split()[1]

    def head(tenant, size):
        return (f"POST /v1/ingest?service=s HTTP/1.1\r\nAuthorization: {tenant['Authorization']}\r\n"
                f"Content-Length: {size}\r\n\r\n")

    def finish(sender):
        reply = http.client.HTTPResponse(sender)
        reply.begin()
        return reply.status, reply.read()

    body = gzip.compress(b"main;work 1\n" * 50_000)
    senders = [begin(collector, head(noisy, len(body)), body[:-1]) for _ in range(100)]
    stalled = begin(collector, head(quiet, 160 << 20), bytes((160 << 20) - 1))
    try:
        wait_for(lambda: collector.metrics()["stackwell_memory_bytes"] > 160 << 20, "memory to be short")
        # All the bodies end at once, or fast workers could keep up with a slow sender and no line would form.
        with collector.suspended():
            for sender in senders:
                sender.sendall(body[-1:])
        replies = list(map(finish, senders))
        refusals = [detail for status, detail in replies if status == 503]
        assert refusals and all(b"the tenant has uploads waiting" in detail for detail in refusals)
        assert 16 <= len(replies) - len(refusals) == collector.total(headers=noisy) / 50_000
        collector.ingest("f 1", headers=noisy)
    finally:
        for sender in (stalled, *senders):
            sender.close()


def test_a_query_stops_when_its_client_leaves_and_starves_no_other_tenant(start_shared):
    collector, noisy, quiet = start_shared("--log-level", "debug", "--query-timeout", "0")
    collector.token = quiet["Authorization"].split()[1]
    letters = random.Random(1)
    batch = Batch("s").add_samples([("f", 1)] * 60_000)
    batch.message.samples[0].attributes.extend(
        batch.attributes({"id": "a" * 21 + letters.randbytes(4).hex()}) for _ in range(60_000))
    for key in range(4):
        batch.message.batch_id = bytes([key])
        collector.ingest(batch, None, headers=noisy)

    slow = "/v1/top?type=samples&selector=%7Bid%3D~%22(a%7Caa)%2B%5Bb-z%5D%7B9%7D%22%7D"
    askers = [begin(collector, f"GET {slow} HTTP/1.1\r\nAuthorization: {noisy['Authorization']}\r\n\r\n")
              for _ in range(max(12, 2 * os.cpu_count()))]
    wait_for(lambda: collector.metrics()["stackwell_queries_queued"] > 0, "the queries to wait")
    assert collector.total() == 0
    assert collector.total(headers=noisy, selector='{service_name="other"}') == 0  # nor the tenant's own cheap query
    assert collector.metrics()["stackwell_queries_queued"] > 0
    for asker in askers:
        asker.close()
    wait_for(lambda: collector.metrics()["stackwell_queries_queued"] == 0, "the queries to end")
    assert "the client left" in collector.log()


def test_idle_connections_make_way_for_newcomers(start_collector):
    collector = start_collector("--max-memory", "16MiB")
    idle = [begin(collector, "") for _ in range(250)]
    try:
        assert collector.upload("f 1").status == 200
        assert collector.metrics()["stackwell_http_slow_connections_total"] > 0
    finally:
        for connection in idle:
            connection.close()
