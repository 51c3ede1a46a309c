"""gRPC, with a real client where that can send what is to be tested."""

import gzip
import urllib.parse

import pytest
import zstandard

from access_tokens import make_certificate, make_token
from grpc_client import EXPORT, connect, grpc
from harness import PATIENCE_SECONDS, Service
from http2_peer import GRPC, Peer, framed
from otlp_builder import START, request
from pprof_builder import field, pprof
from pyroscope_senders import push_series

StatusCode = grpc.StatusCode
QUERIER = "/querier.v1.QuerierService/"
PROTO = {"Content-Type": "application/proto"}


def call(channel, method, message, **options):
    return channel.unary_unary(method)(message, timeout=PATIENCE_SECONDS, **options)


def refusal(channel, method, message, **options):
    """Its code, its message and the details that OTLP's senders read."""
    with pytest.raises(grpc.RpcError) as raised:
        call(channel, method, message, **options)
    error = raised.value
    return error.code(), error.details(), dict(error.trailing_metadata()).get("grpc-status-details-bin")


def retry_info(code, message, seconds):
    info = field(1, "type.googleapis.com/google.rpc.RetryInfo") + field(2, field(1, field(1, seconds)))
    return field(1, code.value[0]) + field(2, message) + field(3, info)


def export(service, count):
    return request(service, [{"values": [count]}])


def padded(message, size):
    """With a field that no reader knows."""
    tries = (message + field(15, bytes(size - len(message) - room)) for room in range(2, 8))
    return next(made for made in tries if len(made) == size)


@pytest.fixture(scope="module")
def channel(module_collector):
    with connect(module_collector) as opened:
        yield opened


def test_exports_count_once_with_any_compression(channel, service):
    for count, compression in enumerate(grpc.Compression, 1):
        for _retry in range(2):
            assert call(channel, EXPORT, export(service, count), compression=compression) == b""
    with Peer(service.collector) as peer:
        reply = peer.call(EXPORT, framed(zstandard.compress(export(service, 10)), True),
                          {**GRPC, "grpc-encoding": "zstd"})
    assert (reply.headers["grpc-status"], reply.body) == ("0", framed(b""))
    assert call(channel, EXPORT, b"") == b""
    assert service.total() == 1 + 2 + 3 + 10


def test_more_calls_than_streams_and_a_message_larger_than_the_windows(channel, service):
    messages = [padded(export(service, 1000), 20 * 2**20), *(export(service, count) for count in range(1, 151))]
    calls = [channel.unary_unary(EXPORT).future(message, timeout=PATIENCE_SECONDS) for message in messages]
    assert {each.result() for each in calls} == {b""}
    assert service.total() == 1000 + sum(range(151))


def test_pyroscopes_services_answer_as_over_connect(channel, service):
    profile = pprof([(f"main;function_{number:0>60}", 1) for number in range(2000)], [("cpu", "nanoseconds")],
                    START * 10**9, 10**10, ("cpu", "nanoseconds", 1))
    pushed = push_series({"service_name": service.name, "__name__": "process_cpu"}, gzip.compress(profile))
    assert call(channel, "/push.v1.PusherService/Push", pushed) == b""
    selection = field(1, "process_cpu:cpu:nanoseconds:cpu:nanoseconds") + field(2, f'{{service_name="{service.name}"}}')
    for method, message, least in ("ProfileTypes", b"", 50), ("SelectMergeStacktraces", selection, 2**17):
        reply = call(channel, QUERIER + method, message)
        assert reply == service.collector.request("POST", QUERIER + method, message, PROTO).body and len(reply) > least


@pytest.mark.parametrize("method, message, code, words", [
    (EXPORT, b"\x0a\x7f", StatusCode.INVALID_ARGUMENT, ""),
    (QUERIER + "SelectMergeProfile", field(1, "é 100%"), StatusCode.INVALID_ARGUMENT, '"é 100%"'),
    (QUERIER + "SelectHeatmap", b"", StatusCode.UNIMPLEMENTED, "SelectHeatmap"),
    (QUERIER + "Series", bytes(2**20 + 1), StatusCode.RESOURCE_EXHAUSTED, "1 MiB"),
    ("/opentelemetry.proto.collector.trace.v1.TraceService/Export", b"", StatusCode.UNIMPLEMENTED, "TraceService"),
    ("/v1/ingest", b"f 1", StatusCode.UNIMPLEMENTED, "/v1/ingest")], ids=range(6))
def test_lasting_refusals_ask_for_no_retry(channel, method, message, code, words):
    found, detail, details = refusal(channel, method, message)
    assert (found, details) == (code, None) and words in detail


@pytest.mark.parametrize("headers, body, status, words", [
    ({"grpc-encoding": "snappy"}, framed(b"x", True), "12", '"snappy" is not supported; use gzip, zstd'),
    ({"grpc-encoding": "snappy"}, framed(b""), "0", ""),
    ({}, framed(b"x", True), "3", "names no codec"),
    ({}, b"\x02" + bytes(4), "3", "prefix"),
    ({}, b"", "3", "before its message was whole"),
    ({}, framed(b"abc")[:-1], "3", "before its message was whole"),
    ({}, 2 * framed(b""), "3", "one message"),
    ({"content-type": "application/grpc+json"}, framed(b"{}"), "12", "protobuf"),
    ({"grpc-timeout": "5x"}, framed(b""), "3", "grpc-timeout"),
    ({"grpc-timeout": "99999999H"}, framed(b""), "0", ""),
    ({"grpc-timeout": "1n"}, framed(b""), "4", "deadline")])
def test_the_frame_and_the_headers_are_checked(module_collector, headers, body, status, words):
    with Peer(module_collector) as peer:
        reply = peer.call(QUERIER + "ProfileTypes", body, {**GRPC, **headers}).headers
    assert (reply[":status"], reply["grpc-status"]) == ("200", status) and "zstd" in reply["grpc-accept-encoding"]
    assert words in urllib.parse.unquote(reply.get("grpc-message", ""))


def test_an_upload_is_stored_even_past_its_deadline(service):
    with Peer(service.collector) as peer:
        reply = peer.call(EXPORT, framed(export(service, 5)), {**GRPC, "grpc-timeout": "1n"})
    assert (reply.headers["grpc-status"], service.total()) == ("0", 5)


def test_a_caller_that_has_not_finished_hears_its_refusal(module_collector):
    with Peer(module_collector) as peer:
        streaming = peer.open("/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", GRPC)
        huge = peer.send(peer.open(EXPORT, GRPC), b"\x00\xff\xff\xff\xff", end=False)
        assert [peer.reply(each).headers["grpc-status"] for each in (streaming, huge)] == ["12", "8"]


def test_tokens_and_limits_over_tls(start_collector, tmp_path):
    certificate, key = make_certificate(tmp_path)
    tokens = {name: [("authorization", "Bearer " + make_token(tmp_path / "tokens", *name.split()))]
              for name in ("a upload", "a read", "b read")}
    collector = start_collector("--tls-cert", certificate, "--tls-key", key, "--tokens", tmp_path / "tokens",
                                "--max-body", 200_000, "--max-inflated", 300_000)
    message = export(Service(collector, "secret"), 1)
    with connect(collector, certificate) as channel:
        assert refusal(channel, EXPORT, message)[0] == StatusCode.UNAUTHENTICATED
        assert refusal(channel, EXPORT, message, metadata=tokens["a read"])[0] == StatusCode.PERMISSION_DENIED
        assert call(channel, EXPORT, padded(message, 200_000), metadata=tokens["a upload"]) == b""
        for size, compression in (200_001, None), (300_001, grpc.Compression.Gzip):
            code, _, details = refusal(channel, EXPORT, padded(message, size), metadata=tokens["a upload"],
                                       compression=compression)
            assert (code, details) == (StatusCode.RESOURCE_EXHAUSTED, None)
        assert [call(channel, QUERIER + "LabelValues", field(1, "service_name"), metadata=tokens[name])
                for name in ("a read", "b read")] == [field(1, "secret"), b""]


def test_passing_refusals_say_when_to_retry(start_collector):
    collector = start_collector("--tenant-upload-rate", 100, "--max-memory", "128MiB")
    service = Service(collector, "s")
    with connect(collector) as channel:
        call(channel, EXPORT, padded(export(service, 1), 100_000))
        code, message, details = refusal(channel, EXPORT, export(service, 2))
    assert code == StatusCode.RESOURCE_EXHAUSTED
    assert details in [retry_info(code, message, seconds) for seconds in range(2, 1100)]
    metrics = collector.metrics()
    assert metrics['stackwell_http_responses_total{code="429"}'] == 1 and service.total() == 1

    collector.restart("--max-memory", "128MiB", "--max-body", "64MiB")
    with collector.hold_memory(40 * 2**20), connect(collector) as channel:
        code, message, details = refusal(channel, EXPORT, export(service, 2))
    assert (code, details) == (StatusCode.UNAVAILABLE, retry_info(code, message, 1))
