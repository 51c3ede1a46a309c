"""Sentry's envelope and store routes."""

import gzip
import hashlib
import http.client
import json
import random
import signal
import socket
import uuid
import zlib

import pytest
import zstandard

from crash_reports import NOW, brotli_stored, crash, envelope, event, files_of, functions_of, groups_of, send, settle
from harness import ROOT, Service, wait_for


def only_crash(service):
    [group] = groups_of(service, 1)
    return crash(service.collector, group["latest_crash"])


ENCODINGS = [("gzip", gzip.compress), ("deflate", zlib.compress), ("deflate", lambda plain: zlib.compress(plain)[2:-4]),
             ("br", brotli_stored), ("zstd", zstandard.compress), ("identity", bytes)]


@pytest.mark.parametrize("encoding, compress", ENCODINGS)
def test_each_encoding_on_both_routes(service, encoding, compress):
    def post(route, body):
        return service.collector.request("POST", f"/api/{service.name}/{route}/", iter([body]),
                                         {"Content-Encoding": encoding})

    for route, wrap in [("envelope", envelope), ("store", lambda sent: json.dumps(sent).encode())]:
        sent = event(extra={"padding": 30000 * " "})
        post(route, compress(wrap(sent))[:-9]).problem(400)
        assert post(route, compress(wrap(sent))).ok() == {"id": sent["event_id"]}
    assert len(groups_of(service, 2)) == 1


def test_an_event_becomes_a_crash(service):
    sent = event(release="shop@2.0", environment="test", server_name="web-1", tags=[["zone", "eu"], ["retry", 2]],
                 timestamp="2026-01-02T03:04:05.5", level="error",
                 threads={"values": [{"id": 4, "name": "main", "current": True},
                                     {"id": "5", "stacktrace": {"frames": [{"function": "wait"}]}}]})
    sent["exception"]["values"][0]["mechanism"] = {"handled": False}
    sent["exception"]["values"].insert(0, event("OSError", "no disk", "open;write")["exception"]["values"][0])
    log = b"one\n\x00two\n"
    send(service, ({"type": "session"}, {}), sent, ({"type": "attachment", "filename": "../app.log"}, log)).ok()

    details = only_crash(service)
    assert details["labels"] == {"service_name": service.name, "version": "shop@2.0", "environment": "test",
                                 "instance": "web-1"}
    assert (details["name"], details["message"], details["handled"]) == ("TypeError", "bad", False)
    assert details["time_ns"] == 1767323045_500_000_000
    assert details["annotations"].items() >= {"zone": "eu", "retry": "2", "event_id": sent["event_id"]}.items()
    assert [(thread["name"], thread["cause"], functions_of(thread)) for thread in details["threads"]] == [
        ("main", False, ["parse", "load", "main"]), ("OSError: no disk", True, ["write", "open"]),
        (None, False, ["wait"])]
    assert files_of(service.collector, details) == {"event.json": json.dumps(sent).encode(), "../app.log": log}
    assert [service.query("/v1/crashes", f'zone="{zone}"')["count"] for zone in ["eu", "us"]] == [1, 0]


def test_addresses_count_from_their_module(service):
    image = {"type": "elf", "code_file": "/opt/app", "image_addr": "0x5000", "image_size": 4096, "code_id": "AB" * 20}
    frames = [{"instruction_addr": "0x9999"}, {"instruction_addr": "0x5010", "trust": "context"}]
    send(service, event("SIGSEGV", stack=frames, platform="native", debug_meta={"images": [image]})).ok()
    details = only_crash(service)
    assert [(frame["module"], frame["offset"], frame["trust"]) for frame in details["threads"][0]["code_frames"]] == \
        [("app", "0x10", "context"), (None, "0x9999", None)]
    assert details["modules"] == [{"name": "/opt/app", "build_id": "ab" * 20, "load_address": "0x5000", "size": 4096,
                                   "has_symbols": False, "on_stack": True}]


def test_values_of_any_kind_cost_no_crash(service):
    odd = [None, 7, "x", [], [7, None, {}], {"values": 7},
           {"values": [{"stacktrace": {"frames": [7, {"lineno": -1}]}}]}]
    names = ["timestamp", "exception", "threads", "tags", "message", "release", "fingerprint", "debug_meta", "contexts"]
    for value in odd:
        send(service, {"event_id": uuid.uuid4().hex, **{name: value for name in names}}).ok()
    groups_of(service, len(odd))


def test_an_event_counts_once(collector):
    service, sent = Service(collector, "7"), event()
    spelled = str(uuid.UUID(sent["event_id"])).upper()
    for header in [{}, {"event_id": spelled, "sent_at": "later"}]:
        assert send(service, sent, **header).ok() == {"id": sent["event_id"]}
    collector.restart()
    send(service, sent).ok()
    assert sent["event_id"] in send(service, {**sent, "level": "fatal"}).problem(409)
    send(service, ({"type": "attachment", "filename": "late.txt"}, b"late"), event_id=spelled).ok()
    assert files_of(collector, only_crash(service))["late.txt"] == b"late"


def test_the_url_names_the_service(module_collector):
    for path, name in [("/api/11/envelope/?service=asked", "asked"), ("/service/shop/api/11/envelope", "shop"),
                       ("/behind/a/proxy/api/11/envelope/", "11")]:
        module_collector.request("POST", path, envelope(event())).ok()
        groups_of(Service(module_collector, name), 1)


def test_line_ends_make_no_difference(service):
    body = b"\xef\xbb\xbf" + envelope(event(), ({"type": "attachment", "filename": "a"}, b"text"))
    service.collector.request("POST", f"/api/{service.name}/envelope/", body.replace(b"\n", b"\r\n") + b"\r\n\n").ok()
    assert files_of(service.collector, only_crash(service))["a"] == b"text"


@pytest.mark.parametrize("body, cause", [
    (b"", "the body is empty"),
    (b"event\n", "the envelope's header"),
    (b'{}\n{"type":"event","length":99}\n{}', "item 1, at byte 3: its length is 99, but 2 bytes are left"),
    (b'{}\n{"type":"event","length":1}\n{}', "no line end follows"),
    (b'{}\n{"type":"event"}\n{"message":', "the event"),
    (b'{}\n{"type":"event"}\n[]', "not a JSON object"),
    (envelope(event()) + b"\n[]\n", "item 2"),
    (envelope(({"type": "attachment"}, b"x")), "neither an event nor an event_id"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_bad_envelope_stores_nothing(service, body, cause):
    assert cause in service.collector.request("POST", f"/api/{service.name}/envelope/", body).problem(400)
    settle(service.collector)
    assert service.recordings() == []


ANDROID_CHUNK = ({"type": "profile_chunk", "platform": "android"},
                 {"version": "2", "platform": "android", "chunk_id": "b" * 32, "sampled_profile": "AAAA"})


def test_an_unreadable_item_costs_no_other_and_is_counted(collector):
    service = Service(collector, "1")
    chunk = ({"type": "profile_chunk"}, {"chunk_id": "c", "profile": profile([{"timestamp": NOW}])})
    session = ({"type": "session"}, {"sid": "1", "started": NOW})
    broken_event = ({"type": "event"}, b'{"message":')
    for _ in range(2):
        send(service, ANDROID_CHUNK).ok()
    send(service, ANDROID_CHUNK, event(), chunk, ({"type": "sessions"}, b"[")).ok()
    for _ in range(2):
        send(service, broken_event, session).ok()
    send(service, broken_event).problem(400)
    send(service, broken_event, event()).ok()

    groups_of(service, 2)
    top, health = service.query("/v1/top", type="samples"), service.query("/v1/releases/health")
    assert (top["total"], top["coverage"]["left_out_uploads"], top["coverage"]["complete"]) == (1, 2, False)
    assert (health["releases"][0]["sessions"], health["coverage"]["skipped_records"]) == (1, 1)
    assert collector.metrics()["stackwell_envelope_items_unreadable_total"] == 8
    coverage = service.query("/v1/crashes")["coverage"]
    assert (coverage["failed_crashes"], coverage["complete"]) == (2, False)
    assert Service(collector, "other").query("/v1/crashes")["coverage"]["complete"]


def test_a_crash_without_an_instance_has_no_last_seconds(service):
    service.ingest("main;elsewhere 5", time=NOW - 2)
    chunk = {"profiler_id": "mine", "profile": profile([{"timestamp": NOW - 1}])}
    send(service, ({"type": "profile_chunk"}, chunk)).ok()
    send(service, event("Alone")).ok()
    send(service, event("Profiled", contexts={"profile": {"profiler_id": "mine"}})).ok()
    totals = {group["name"]: service.collector.get(f"/v1/crashes/{group['latest_crash']}/flame", type="samples")
              .ok()["total"] for group in groups_of(service, 2)}
    assert totals == {"Alone": 0, "Profiled": 1}


def test_a_browser_is_told_which_option_lets_it_in(start_collector):
    collector = start_collector("--cors-origin", "https://shop.example")

    def post(origin):
        return collector.request("POST", "/api/1/envelope/", envelope(event()),
                                 {"Origin": origin, "Sec-Fetch-Site": "cross-site"})

    assert "--cors-origin" in post("https://other.example").problem(403)
    assert post("https://shop.example").headers["Access-Control-Allow-Origin"] == "https://shop.example"
    assert "--cors-origin" in (ROOT / "docs/guides/crashes.md").read_text()
    groups_of(Service(collector, "1"), 1)


def test_limits_on_what_is_inflated(start_collector):
    collector = start_collector("--max-inflated", "64KiB")
    body = envelope(event(extra=100_000 * " "))
    for encoding, compress in ENCODINGS[:2]:
        reply = collector.request("POST", "/api/1/envelope/", compress(body), {"Content-Encoding": encoding})
        assert "--max-inflated" in reply.problem(413)
    assert "lz4" in collector.request("POST", "/api/1/envelope/", body, {"Content-Encoding": "lz4"}).problem(415)


def profile(times):
    return {"frames": [{"function": "hash", "abs_path": "/app/a.js"}, {"function": "main"}], "stacks": [[0, 1], [1]],
            "samples": [{"stack_id": number // 2, "thread_id": "9", **time} for number, time in enumerate(times)],
            "thread_metadata": {"9": {"name": "worker"}}}


def test_a_profile_becomes_samples(service):
    item = {"version": "1", "event_id": "a" * 32, "timestamp": NOW, "release": "1.0",
            "profile": profile({"elapsed_since_start_ns": time} for time in ["0", 9_000_000, "21000000"])}
    for _ in range(2):
        send(service, ({"type": "transaction"}, {"server_name": "web-1"}), ({"type": "profile"}, item)).ok()
    matchers = 'instance="web-1",version="1.0",thread_name="worker"'
    assert service.self_values(matchers=matchers) == {"hash": 2, "main": 1}
    assert service.self_values("wall", from_=NOW, until=NOW + 1) == {"hash": 21_000_000, "main": 10_000_000}


def test_a_continuous_profile_is_an_event_s_last_seconds(service):
    for profiler in ["mine", "another"]:
        item = {"version": "2", "chunk_id": profiler, "profiler_id": profiler,
                "profile": profile({"timestamp": NOW - 1 + number / 100} for number in range(3))}
        send(service, ({"type": "profile_chunk"}, item)).ok()
    send(service, event(server_name="web.1", contexts={"profile": {"profiler_id": "mine"}})).ok()
    flame = service.collector.get(f"/v1/crashes/{only_crash(service)['id']}/flame", type="samples").ok()
    assert (service.total(), flame["total"], flame["functions"][0]["name"]) == (6, 3, "hash")


def test_profiles_are_shed_before_crashes(start_collector):
    collector = start_collector("--max-memory", "16MiB")
    service = Service(collector, "1")
    item = ({"type": "profile_chunk"}, {"profile": profile([{"timestamp": NOW}])})
    item[1]["profile"]["samples"] *= 40_000
    with collector.hold_memory(9 << 20):
        replies = [send(service, item), send(service, event(), item)]
        assert [reply.status for reply in replies] == [429, 200]
        assert all(":profile;profile_chunk" in reply.headers["X-Sentry-Rate-Limits"] for reply in replies)
        groups_of(service, 1)
        top = service.query("/v1/top", type="samples")
        assert (top["total"], top["coverage"]["left_out_uploads"], top["coverage"]["complete"]) == (0, 1, False)
    wait_for(lambda: send(service, item).status == 200, "room for the profile")
    assert service.total() == 40_000


def test_a_profile_that_can_never_fit_is_not_told_to_retry(start_collector):
    service = Service(start_collector("--max-memory", "16MiB"), "1")
    item = ({"type": "profile_chunk"}, {"profile": profile([{"timestamp": NOW}])})
    item[1]["profile"]["samples"] *= 135_000
    assert "--max-memory" in send(service, item).problem(413)


def test_reports_are_taken_while_the_collector_stops(collector):
    service = Service(collector, "1")
    with socket.create_connection(("127.0.0.1", collector.port)) as open_upload:
        open_upload.sendall(b"POST /v1/ingest HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n")
        wait_for(lambda: collector.metrics()["stackwell_http_open_requests"] == 2, "the upload to begin")
        collector.process.send_signal(signal.SIGTERM)
        wait_for(lambda: collector.get("/readyz").status == 503, "the collector to begin stopping")
        send(service, event()).ok()
    collector.restart()
    groups_of(service, 1)


def test_a_report_that_cannot_be_stored_gets_no_reply_so_that_its_sdk_keeps_it(start_collector):
    service = Service(start_collector("--max-memory", "32MiB"), "1")
    items = event(), ({"type": "attachment", "filename": "noise"}, random.Random(1).randbytes(9 << 20))
    with service.collector.hold_memory(15 << 20), pytest.raises(http.client.RemoteDisconnected):
        send(service, *items)
    assert service.collector.metrics()['stackwell_uploads_total{outcome="try_again"}'] == 1
    assert "503 not enough memory" in service.collector.log()


def test_the_dsn_s_key_is_the_token(start_collector, tmp_path):
    (tmp_path / "tokens").write_text("".join(
        f"sha256:{hashlib.sha256(name.encode()).hexdigest()} {name} upload,read\n" for name in ["ours", "theirs"]))
    collector = start_collector("--tokens", tmp_path / "tokens", "--tenant-services", 1)

    def post(project=1, headers=None, **parameters):
        return collector.request("POST", f"/api/{project}/envelope/", envelope(event()), headers, **parameters)

    post(sentry_key="wrong").problem(401)
    post(sentry_key="ours").ok()
    post(headers={"X-Sentry-Auth": "Sentry sentry_version=7, sentry_key=ours"}).ok()
    collector.token = "ours"
    [group] = groups_of(Service(collector, "1"), 2)
    assert "--tenant-services" in post(project=2).problem(413)
    collector.token = "theirs"
    assert collector.query("/v1/crashes")["groups"] == []
    for route in ["", "/attachment", "/flame", "/timeline"]:
        collector.get(f"/v1/crashes/{group['latest_crash']}{route}").problem(404)
