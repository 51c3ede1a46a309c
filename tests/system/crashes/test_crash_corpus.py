"""Requests that real reporters made, and real minidumps, against what Breakpad's own stack walker found in them."""

import hashlib
import json

import pytest

from crash_reports import crash, files_of, functions_of, groups_of, settle, submit
from harness import Service


@pytest.fixture(scope="module")
def folder(corpus):
    return corpus / "crash"


@pytest.fixture(scope="module")
def expected(folder):
    return json.loads((folder / "expected.json").read_text())["files"]


def replay(collector, folder, name, service=None):
    recorded = json.loads((folder / f"{name}.request.json").read_text())
    body = (folder / f"{name}.body").read_bytes()
    headers = {key: value for key, value in recorded["headers"].items() if key not in ["Host", "Transfer-Encoding"]}
    chunks = (body[at:at + 4096] for at in range(0, len(body), 4096))
    reply = collector.request("POST", f"{recorded['path']}?{recorded['query']}",
                              chunks if "Transfer-Encoding" in recorded["headers"] else body, headers, service=service)
    assert reply.status == 200, reply.body
    return reply


def upload_symbols(collector, folder):
    for path in folder.glob("symbols/**/*.sym"):
        collector.request("POST", "/v1/symbols", path.read_bytes()).ok()


def assert_walked(details, wanted):
    assert (details["name"], details["address"]) == (wanted["signal"], wanted["address"])
    frames = details["threads"][0]["code_frames"]
    # What lies past the program's entry point is in no module.
    known = [frame for frame in wanted["frames"] if frame["module"]]
    assert len(frames) >= len(known)
    for found, frame in zip(frames, known):
        assert (found["module"], found["function"]) == (frame["module"], frame["function"])
        assert (found["file"], found["line"]) == (frame.get("file"), frame.get("line"))
        assert ("inline" if found["inlined"] else found["trust"]) == frame["found_by"]


@pytest.mark.parametrize("symbols_first", [True, False])
def test_every_dump_gives_its_signal_and_code_frames(collector, folder, expected, symbols_first):
    if symbols_first:
        upload_symbols(collector, folder)
    ids = {path.name: submit(collector, path.read_bytes(), prod=path.name) for path in folder.glob("*.dmp")}
    settle(collector)
    upload_symbols(collector, folder)
    assert len(ids) == len([name for name in expected if name.endswith(".dmp")])
    for name, crash_id in ids.items():
        details = crash(collector, crash_id)
        assert_walked(details, expected[name])
        assert len(details["modules"]) == expected[name]["modules"]
        [group] = groups_of(Service(collector, name), 1)
        assert group["id"] == details["group"]["id"]
        own = next(frame for frame in expected[name]["frames"] if not frame["module"].startswith("libc"))
        assert (group["function"], group["line"]) == (own["function"], own.get("line"))


def test_dumps_from_the_wild(collector, corpus):
    def walked(name):
        details = crash(collector, submit(collector, (corpus / "wild" / name).read_bytes()))
        return details["name"], details["threads"][0]["code_frames"]

    collector.request("POST", "/v1/symbols", (corpus / "wild/sentry_example.sym").read_bytes()).ok()
    assert walked("tiny-exe-fastfail.dmp")[0] == "FAST_FAIL_FATAL_APP_EXIT"
    assert [f"{frame['module']}+{frame['offset']}" for frame in walked("thread_name_list.dmp")[1]] == [
        "allocer32.exe+0x15fd", "kernel32.dll+0x20419", "ntdll.dll+0x666dd", "ntdll.dll+0x666ad"]
    assert [(frame["function"], frame["line"]) for frame in walked("macos-no-fp.dmp")[1][1:3]] == [
        ("trigger_crash", 373), ("main", 975)]


def test_breakpad_and_crashpad_uploads_meet_in_one_group(collector, folder, expected):
    for name in ["upload-breakpad", "upload-crashpad"]:
        details = crash(collector, replay(collector, folder, name).body.decode())
        assert details["annotations"].items() >= expected[name]["annotations"].items()
        files = files_of(collector, details).values()
        assert sorted(map(len, files)) == sorted(expected[name]["file_part_bytes"].values())
        assert (folder / expected[name]["minidump_same_as"]).read_bytes() in files
    upload_symbols(collector, folder)
    [group] = groups_of(Service(collector, "Till"), 2)
    assert (group["title"], group["releases"]) == ("SIGSEGV in take_one", [{"version": "1.4.2", "count": 2}])


def assert_event(service, item, attachments):
    [group] = groups_of(service, 1)
    details = crash(service.collector, group["latest_crash"])
    assert (details["labels"]["version"], details["labels"]["environment"]) == (item["release"], item["environment"])
    assert details["annotations"].items() >= item["tags"].items()
    thrown = item["exceptions"][-1]
    assert (details["name"], details["message"]) == (thrown["type"] or "Message", thrown["value"])
    assert details["handled"] == thrown["handled"]
    for thread, exception in zip(details["threads"], reversed(item["exceptions"])):
        assert len(thread["code_frames"]) == exception["frames"]
        names = [frame.get("function") for frame in exception["innermost_frames"][:3]]
        assert functions_of(thread)[:3] == ["(anonymous)" if name == "?" else name for name in names]
    files = files_of(service.collector, details)
    for attachment in attachments:
        assert hashlib.sha256(files[attachment["filename"]]).hexdigest() == attachment["sha256"]
        if "minidump" in attachment:
            assert_walked(details, attachment["minidump"])


def test_every_envelope_replays_and_counts_once(collector, folder, expected):
    upload_symbols(collector, folder)
    names = [name for name in expected if name.startswith("sentry-")]
    assert len(names) == len(list(folder.glob("sentry-*.body")))
    for name in names:
        service, items = Service(collector, name), expected[name]["items"]
        replies = [replay(collector, folder, name, service=name).json() for _ in range(2)]
        for item in items:
            if item["type"] == "event":
                assert replies == 2 * [{"id": item["event_id"].replace("-", "")}]
                assert_event(service, item, [other for other in items if other["type"] == "attachment"])
            elif item["type"].startswith("profile"):
                assert service.total() == item["samples"]
                assert service.self_values().items() >= {top["function"]: top["flat"] for top in item["top3"]}.items()
        if not any(item["type"] == "event" for item in items):
            assert groups_of(service, 0) == []
