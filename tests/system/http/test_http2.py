"""The port that both transports share, and HTTP/2's own limits."""

import contextlib
import json
import signal
import socket
import ssl
import subprocess

import pytest
from h2.errors import ErrorCodes

from access_tokens import make_certificate
from grpc_client import EXPORT
from harness import PATIENCE_SECONDS, Service, environment, wait_for
from http2_peer import GRPC, Peer, framed
from otlp_builder import request


def curl(*arguments):
    command = ["curl", "--silent", "--show-error", "--write-out", "\n%{http_version} %{http_code}", *arguments]
    body, _, ending = subprocess.check_output(command, env=environment(), text=True).rpartition("\n")
    return body, ending


def test_any_route_answers_over_http2(service):
    url = service.collector.url
    upload = f"{url}/v1/ingest?service={service.name}&&label=zone%3Da+b"
    assert curl("--http2-prior-knowledge", "--data-binary", "main;f 3", upload)[1] == "2 200"
    assert service.total(matchers='zone="a b"') == 3
    body, ending = curl("--http2-prior-knowledge", f"{url}/v1/nothing")
    assert (json.loads(body)["status"], ending) == (404, "2 404")
    assert curl("--http2-prior-knowledge", "--head", f"{url}/healthz")[1] == "2 200"
    assert curl("--http2-prior-knowledge", "--header", "Host: rebound.example", f"{url}/v1/labels")[1] == "2 403"
    with Peer(service.collector) as peer:
        events = peer.open("/v1/recordings/stream", method="GET")
        peer.wait(lambda: b"listening" in peer.streams[events].body)
        stored = json.loads(peer.call(f"/v1/ingest?service={service.name}", b"g 1", {}).body)["id"]
        peer.wait(lambda: stored.encode() in peer.streams[events].body)


def trickle(connection, data):
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for at in range(len(data)):
        connection.sendall(data[at:at + 1])


def test_a_preface_may_come_in_pieces(module_collector):
    with Peer(module_collector) as peer:
        preface = peer.h2.data_to_send()
        peer.socket.sendall(preface[:1])
        module_collector.get("/healthz")
        trickle(peer.socket, preface[1:])
        assert peer.call(EXPORT, framed(b"")).headers["grpc-status"] == "0"


def test_tls_is_http2_for_a_client_that_offers_nothing_else(start_collector, tmp_path):
    certificate, key = make_certificate(tmp_path)
    collector = start_collector("--tls-cert", certificate, "--tls-key", key)

    def negotiate(*protocols):
        """The hello is sent in two records, a byte at a time."""
        context = ssl.create_default_context(cafile=certificate)
        context.set_alpn_protocols(protocols)
        incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        tls = context.wrap_bio(incoming, outgoing, server_hostname="127.0.0.1")
        with pytest.raises(ssl.SSLWantReadError):
            tls.do_handshake()
        hello = outgoing.read()
        with socket.create_connection(("127.0.0.1", collector.port), PATIENCE_SECONDS) as plain:
            for part in hello[5:100], hello[100:]:
                trickle(plain, hello[:3] + len(part).to_bytes(2, "big") + part)
            while received := plain.recv(2**16):
                incoming.write(received)
                with contextlib.suppress(ssl.SSLWantReadError):
                    tls.do_handshake()
                    return tls.selected_alpn_protocol()
                plain.sendall(outgoing.read())

    assert [negotiate("h2"), negotiate("other", "h2"), negotiate("h2", "http/1.1")] == ["h2", "h2", "http/1.1"]
    assert curl("--cacert", certificate, f"https://127.0.0.1:{collector.port}/healthz")[1] == "1.1 200"


def test_heads_and_streams_are_limited_and_the_connection_goes_on(module_collector):
    with Peer(module_collector) as peer:
        heads = [{f"x-{number}": "a" * 1000 for number in range(count)} for count in (29, 33, 140)]
        replies = [peer.reply(peer.open("/healthz", head, "GET")) for head in heads]
        assert [each.headers.get(":status", each.reset) for each in replies] == [
            "200", "431", ErrorCodes.ENHANCE_YOUR_CALM]
        assert peer.reply(peer.open("/healthz", method="GET")).headers[":status"] == "200"
    with Peer(module_collector) as peer:
        *taken, refused = [peer.open(EXPORT, GRPC) for _ in range(101)]
        assert peer.reply(refused).reset == ErrorCodes.REFUSED_STREAM
        for number in taken:
            peer.send(number, framed(b""))
        assert {peer.reply(number).headers["grpc-status"] for number in taken} == {"0"}
    wait_for(lambda: module_collector.metrics()["stackwell_http_open_requests"] == 1, "the requests to end")


@pytest.mark.parametrize("kind", ["pings", "resets", "settings", "empty data"])
def test_a_flood_ends_its_connection(module_collector, kind):
    before = module_collector.metrics()["stackwell_http_floods_total"]
    with Peer(module_collector) as peer:
        number = peer.open(EXPORT, GRPC)
        for _ in range(1 if kind != "resets" else 900):
            peer.h2.reset_stream(peer.open(EXPORT, GRPC))
        frame = {"pings": b"\0\0\x08\x06" + bytes(13), "settings": b"\0\0\0\x04" + bytes(5), "resets": b"",
                 "empty data": bytes(5) + number.to_bytes(4, "big")}[kind]
        peer.socket.sendall(peer.h2.data_to_send() + 2500 * frame)
        peer.heeds_only_goaway = True
        peer.wait(lambda: peer.is_closed)
    assert peer.goaway[0] == ErrorCodes.ENHANCE_YOUR_CALM
    assert module_collector.metrics()["stackwell_http_floods_total"] == before + 1


def test_calls_that_are_reset_or_cut_off_while_they_are_worked_on_end_cleanly(collector):
    service = Service(collector, "s")
    for cuts_off in False, True:
        with Peer(collector) as peer:
            for count in range(1, 21):
                number = peer.send(peer.open(EXPORT, GRPC), framed(request(service, [{"values": [count]}])))
                if not cuts_off:
                    peer.h2.reset_stream(number)
            peer.synchronise()
        wait_for(lambda: collector.metrics()["stackwell_http_open_requests"] == 1, "the requests to end")
        assert service.total() == sum(range(21))
    wait_for(lambda: collector.metrics()["stackwell_http_connections"] == 1, "the connections to end")


def test_slow_senders_slow_readers_and_silent_peers_are_dropped(start_collector):
    collector = start_collector("--idle-timeout", "1s")
    silent = socket.create_connection(("127.0.0.1", collector.port), PATIENCE_SECONDS)
    with silent, Peer(collector) as peer:
        peer.h2.update_settings({4: 0})  # the window of each stream
        sender = peer.send(peer.open(EXPORT, GRPC), framed(bytes(100))[:50], end=False)
        reader = peer.open("/healthz", method="GET")
        peer.wait(lambda: peer.is_closed)
        assert [peer.streams[each].reset for each in (sender, reader)] == 2 * [ErrorCodes.CANCEL]
        assert (peer.goaway, silent.recv(1)) == ((ErrorCodes.NO_ERROR, reader), b"")
    assert collector.metrics()["stackwell_http_slow_connections_total"] == 2


def test_a_stop_says_goaway_and_finishes_the_open_call(collector):
    service = Service(collector, "s")
    body = framed(request(service, [{"values": [7]}]))
    with Peer(collector) as busy, Peer(collector) as idle:
        number = busy.send(busy.open(EXPORT, GRPC), body[:9], end=False)
        busy.synchronise()
        idle.synchronise()
        collector.process.send_signal(signal.SIGTERM)
        busy.wait(lambda: busy.goaway)
        assert busy.goaway == (ErrorCodes.NO_ERROR, number)
        with Peer(collector) as late:
            assert late.call(EXPORT, body).headers["grpc-status"] == "14"
        assert busy.reply(busy.send(number, body[9:])).headers["grpc-status"] == "0"
        idle.wait(lambda: idle.is_closed)
        assert idle.goaway == (ErrorCodes.NO_ERROR, 0)
    assert collector.process.wait(PATIENCE_SECONDS) == 0
    assert collector.restart().total() == 7


def test_a_burst_past_the_limit_on_connections_waits_its_turn(start_collector):
    """This memory has room for under 400."""
    collector = start_collector("--max-memory", "32MiB")
    with contextlib.ExitStack() as stack:
        with collector.suspended():
            burst = [stack.enter_context(socket.create_connection(("127.0.0.1", collector.port), PATIENCE_SECONDS))
                     for _ in range(500)]
            for connection in burst:
                connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n")
        assert {connection.recv(12) for connection in burst} == {b"HTTP/1.1 200"}
    wait_for(lambda: collector.metrics()["stackwell_http_connections"] == 1, "the connections to end")
