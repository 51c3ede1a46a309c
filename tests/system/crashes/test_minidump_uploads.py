"""Minidumps as Breakpad, Crashpad, Electron and Sentry upload them: kept first, processed once, and walked again."""

import bz2
import gzip
import json
import lzma
import shutil
import threading
import uuid

import pytest
import zstandard

from crash_reports import (FORM, NOW, SYMBOLS, crash, dump, envelope, event, files_of, form, functions_of, groups_of,
                           send, settle, submit)
from harness import Service, wait_for


def kept_files(collector):
    return [path for path in collector.data.glob("**/reports/**/*") if path.is_file()]


def test_crashpad_s_gzipped_and_chunked_form(service):
    body = gzip.compress(form(dump(), {"app.log": b"line\r\n"}, guid="g-1", region="eu"))
    replies = [service.collector.request("POST", "/submit", iter([body[:99], body[99:]]),
                                         {**FORM, "Content-Encoding": "gzip"}, product=service.name, version="1.4")
               for _ in range(2)]
    assert [(reply.status, reply.headers["Content-Type"]) for reply in replies] == 2 * [(200, "text/plain")]
    [group] = groups_of(service, 1)
    assert replies[0].body == replies[1].body == group["latest_crash"].encode()
    details = crash(service.collector, group["latest_crash"])
    assert (details["name"], details["address"], details["time_ns"]) == ("SIGSEGV", "0x18", NOW * 10**9)
    assert details["labels"] == {"service_name": service.name, "version": "1.4", "instance": "g-1"}
    assert (details["annotations"]["region"], details["unreadable"]) == ("eu", None)
    assert files_of(service.collector, details) == {"app.log": b"line\r\n", "app.dmp": dump()}
    assert service.collector.get(f"/v1/crashes/{details['id']}/attachment").body == dump()


def test_who_names_the_service_and_the_release(module_collector):
    def labels(path, **annotations):
        reply = module_collector.request("POST", path, form(dump(), **annotations), FORM)
        return crash(module_collector, reply.body.decode().removeprefix("CrashID=bp-").strip())["labels"]

    electron = {"prod": "Electron", "ver": "30.0.0", "_productName": "Notes", "_version": "2.0"}
    assert labels("/submit", **electron) == {"service_name": "Notes", "version": "2.0"}
    assert labels("/submit?service=asked&label=zone=eu", **electron) == \
        {"service_name": "asked", "version": "2.0", "zone": "eu"}
    assert labels("/submit", ProductName="Browser", Version="9") == {"service_name": "Browser", "version": "9"}
    assert labels("/api/5/minidump/", prod="Till") == {"service_name": "Till"}
    assert labels("/api/5/minidump/", **{"sentry[release]": "3.1"}) == {"service_name": "5", "version": "3.1"}
    assert labels("/submit") == {"service_name": "unknown"}


def test_sentry_s_ways_to_send_a_dump_meet_in_one_group(service):
    def post(body, headers=None):
        reply = service.collector.request("POST", f"/api/{service.name}/minidump/", body, headers)
        assert reply.status == 200, reply.body
        return uuid.UUID(reply.body.decode()).hex

    compressions = [bytes, gzip.compress, zstandard.compress, lzma.compress, bz2.compress]
    for second, compress in enumerate(compressions):
        bare = post(compress(dump(second=second)), {"Content-Type": "application/octet-stream"})
        in_form = post(form(compress(dump(second=second)), guid="g"), FORM)
        for crash_id in [bare, in_form]:
            files = files_of(service.collector, crash(service.collector, crash_id))
            assert list(files.values()) == [dump(second=second)]
    assert post(form(dump(), sentry=json.dumps({"event_id": 32 * "a", "release": "1.0"})), FORM) == 32 * "a"
    packed = b"\x82\xa8event_id\xd9\x20" + 32 * b"b" + b"\xa7release\xa32.0"
    assert post(form(dump(), {"__sentry-event": packed}), FORM) == 32 * "b"
    post(form(dump(), sentry="{damaged"), FORM)
    send(service, {"release": "3.0", "level": "fatal"},
         ({"type": "attachment", "attachment_type": "event.minidump"}, dump())).ok()
    [group] = groups_of(service, 2 * len(compressions) + 4)
    assert [release["version"] for release in group["releases"]] == ["3.0", "2.0", "1.0"]


def test_push_takes_a_dump(service, tmp_path):
    (tmp_path / "app.dmp").write_bytes(dump())
    arguments = [tmp_path, "--service", service.name, "--label", "version=7"]
    assert "minidump  http" in service.collector.command("push", *arguments).stdout
    assert "minidump, already stored" in service.collector.command("push", *arguments).stdout
    assert groups_of(service, 1)[0]["first_release"] == "7"


def test_symbols_regroup_crashes_without_counting_them_again(collector):
    service = Service(collector, "app")
    ids = [submit(collector, dump(caller, second), prod="app") for second, caller in enumerate([0x210, 0x220, 0x310])]
    before = groups_of(service, 3)
    assert [(group["title"], group["needs_symbols"]) for group in before] == [("SIGSEGV in app", True)]
    assert [module["has_symbols"] for module in crash(collector, ids[0])["modules"]] == [False]
    collector.restart()

    collector.request("POST", "/v1/symbols", SYMBOLS).ok()
    submit(collector, dump(0x230, 9), prod="app")
    after = groups_of(service, 4)
    assert [(group["signature"], group["count"], group["line"]) for group in after] == \
        [(["parse", "load"], 3, 12), (["parse", "draw"], 1, 12)]
    details = crash(collector, ids[2])
    assert functions_of(details["threads"][0]) == ["parse", "draw"]
    assert [frame["trust"] for frame in details["threads"][0]["code_frames"]] == ["context", "cfi"]
    assert (details["group"]["id"], details["modules"][0]["has_symbols"]) == (after[1]["id"], True)

    # The new walks were saved, and do not need the dumps any more.
    collector.stop()
    next(path for path in kept_files(collector) if ids[2] in path.name).unlink()
    assert groups_of(Service(collector.start(), "app"), 4) == after
    collector.request("DELETE", f"/v1/symbols/{40 * '1'}").ok()
    assert [(group["id"], group["count"]) for group in groups_of(service, 4)] == [(before[0]["id"], 4)]


def test_a_damaged_dump_is_kept_and_harms_nothing(service):
    whole = dump()
    damaged = [b"", b"not a dump", whole[:20], whole[:len(whole) // 2], whole[:-1], gzip.compress(whole)[:-12],
               whole[:12] + b"\xff\xff\xff\x7f" + whole[16:]]
    for content in damaged:
        details = crash(service.collector, submit(service.collector, content, prod=service.name, ver="1.0"))
        assert details["name"] == "Unreadable minidump" and details["labels"]["version"] == "1.0"
        assert len(details["unreadable"]) > 20 and details["unreadable"][:20] in details["group"]["title"]
        assert files_of(service.collector, details) == {"app.dmp": content}
    submit(service.collector, whole, prod=service.name)
    groups = groups_of(service, len(damaged) + 1)
    assert [(group["title"], group["count"]) for group in groups if not group["unreadable"]] == [("SIGSEGV in app", 1)]


def test_an_event_outlives_its_damaged_dump(service):
    send(service, event(), ({"type": "attachment", "attachment_type": "event.minidump"}, dump()[:40])).ok()
    details = crash(service.collector, groups_of(service, 1)[0]["latest_crash"])
    assert details["group"]["title"] == "TypeError in parse" and details["unreadable"]


@pytest.mark.parametrize("body, headers, cause", [
    (form(dump())[:-30], FORM, "cut short"),
    (form(None, ver="1"), FORM, "upload_file_minidump"),
    (gzip.compress(form(dump()))[:-20], FORM, "gzip"),
    (envelope(event()), {}, "neither a multipart form nor a minidump"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_bad_form_stores_nothing(service, body, headers, cause):
    assert cause in service.collector.request("POST", "/submit", body, headers, service=service.name).problem(400)
    settle(service.collector)
    assert service.recordings() == []


def test_files_go_with_their_recording(collector):
    first, _ = [submit(collector, dump(second=second), prod="app") for second in range(2)]
    settle(collector)
    collector.request("DELETE", f"/v1/recordings/{first}").ok()
    collector.get(f"/v1/crashes/{first}/attachment").problem(404)
    assert len(kept_files(collector)) == 1
    assert submit(collector, dump(), prod="app") == first
    groups_of(Service(collector, "app"), 2)
    collector.request("DELETE", "/v1/recordings", selector='{service_name="app"}').ok()
    assert kept_files(collector) == []


def test_what_was_acknowledged_counts_once_after_a_kill(collector):
    acknowledged = []

    def report(first):
        for second in range(first, 400, 4):
            try:
                acknowledged.append(submit(collector, dump(second=second), prod="app"))
            except (OSError, AssertionError, ValueError):
                return

    senders = [threading.Thread(target=report, args=[first]) for first in range(4)]
    for sender in senders:
        sender.start()
    wait_for(lambda: len(acknowledged) >= 30, "some reports")
    collector.kill()
    for sender in senders:
        sender.join()
    settle(collector.start())
    [group] = collector.query("/v1/crashes")["groups"]
    stored = [each["id"] for each in collector.query(f"/v1/crashes/groups/{group['id']}", limit=0)["crashes"]]
    assert len(stored) == len(set(stored)) == len(kept_files(collector)) and set(stored) >= set(acknowledged)


def test_a_report_left_in_the_inbox_counts_once(start_collector):
    """One collector was killed before it had stored the crash, and the other just after."""
    before, after = start_collector(), start_collector("--retry-window", "1ms")
    crash(after, submit(after, dump(), prod="app"))
    before.stop()
    after.stop()
    [kept] = kept_files(after)
    for collector in [before, after]:
        waiting = collector.data / str(kept.relative_to(after.data)).replace("reports", "inbox")
        waiting.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(kept, waiting)
    for collector in [before, after]:
        settle(collector.start())
        groups_of(Service(collector, "app"), 1)


@pytest.mark.parametrize("uptime", [1, 1200, 1_000_000])
def test_a_crash_from_a_device_without_a_clock_counts_at_its_arrival(service, uptime):
    submit(service.collector, dump(second=uptime - NOW), prod=service.name)
    send(service, event(timestamp=uptime)).ok()
    assert [group["first_seen_ns"] > NOW * 10**9 for group in groups_of(service, 2)] == [True, True]


def test_a_dump_in_too_large_an_xz_window_is_kept_and_names_the_limit(module_collector):
    packed = lzma.compress(dump(), filters=[{"id": lzma.FILTER_LZMA2, "dict_size": 96 << 20, "mf": lzma.MF_HC3}])
    assert "limit of 72 MiB" in crash(module_collector, submit(module_collector, packed))["unreadable"]
