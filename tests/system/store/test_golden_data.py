"""Data that an earlier build wrote keeps opening, and data of a later one is refused untouched."""

import json
import re
import shutil
import struct

import pytest
import xxhash

from chunk_reader import Chunk, Cursor
from crash_reports import crash, files_of, functions_of, groups_of
from golden_data import MILLISECOND, absent_broker, counter_reading
from harness import ROOT, Collector, Service, run_command, wait_for

FOREVER = ["--retention", "0"]


@pytest.fixture(params=["format-1", "format-2"])
def golden(tmp_path, request):
    """A collector, not started, with a copy of the directory."""
    collector = Collector(tmp_path)
    shutil.copytree(ROOT / "tests/golden" / request.param, collector.data)
    yield collector
    if collector.process:
        collector.stop()


def fixed64(number):
    return struct.pack("<Q", number)


def with_checksum(content):
    return content + fixed64(xxhash.xxh3_64_intdigest(content))


def with_footer(content, change):
    """Changes the envelope that comes before a file's last 8 bytes, which give its size."""
    start = len(content) - 8 - struct.unpack("<Q", content[-8:])[0]
    return content[:start] + change(content[start:-8]) + content[-8:]


def renew_baseline(data):
    """A baseline lasts a day, so its expiry alone is moved past any today."""
    for path in data.glob("chunks/default-heap-*/states-*"):
        content = path.read_bytes()
        path.write_bytes(with_footer(content, lambda index: with_checksum(index[:32] + fixed64(2**62) + index[40:-8])))
        return
    [path] = data.glob("chunks/default-heap-*/ledger")
    content = path.read_bytes()[:-8]
    ledger = Cursor(content[16:])
    assert (ledger.sized(), ledger.sized()) == (b"default", b"heap")
    assert [ledger.varint() for _ in range(3)] == [2, 2, 0]
    key, expiry = ledger.take(32), ledger.take(8)
    path.write_bytes(with_checksum(content.replace(key + expiry, key + fixed64(2**62))))


def assert_answers(collector):
    shop, app = Service(collector, "shop"), Service(collector, "app")
    assert shop.self_values("cpu", matchers='zone="zürich"') == {"draw": 60, "größe": 24}
    assert shop.query("/v1/top", type="cpu")["coverage"]["unreadable"] == []
    spans = shop.query("/v1/spans", 'screen="cart"')
    assert [(each["name"], each["count"]) for each in spans["spans"]] == [("draw", 2)]
    assert shop.query("/v1/frames")["count"] == 2
    assert shop.query("/v1/pauses")["total_ns"] == 6 * MILLISECOND
    assert shop.query("/v1/contention")["count"] == 4
    assert [(each["name"], each["total"]) for each in shop.query("/v1/counters")["counters"]] == [("orders", 14)]
    assert [(each["name"], each["mean"]) for each in shop.query("/v1/gauges")["gauges"]] == [("queue", 2.5)]
    assert [group["count"] for group in groups_of(shop, 2)] == [2]
    assert Service(collector, "notes").self_values() == {"kept": 1}

    groups_of(app, 2)
    for recording in app.recordings():
        details = crash(collector, recording["id"])
        assert functions_of(details["threads"][0]) == ["parse", "load"]
        assert files_of(collector, details)["log.txt"] == b"last words"
    [order] = collector.get("/v1/orders").ok()["orders"]
    assert (order["action"], order["selector"]) == ("disable", '{zone="mars"}')


@pytest.mark.parametrize("golden, contents", [
    ("format-1", "services: 4, chunks: 4, journal records: 1, uploads: 6, rows: 42"),
    ("format-2", "services: 5, chunks: 5, journal records: 1, uploads: 7, rows: 43"),
], indirect=["golden"])
def test_it_verifies(golden, contents):
    assert f"{contents}\nNo problems" in run_command("verify", "--data", golden.data).stdout


@pytest.mark.parametrize("golden", ["format-2"], indirect=True)
def test_its_packed_report_source_map_and_triage_are_kept(golden):
    [group] = groups_of(Service(golden.start(*FOREVER), "till"), 1)
    assert (group["state"], group["resolved_in"], group["note"]) == ("resolved", "1.1", "mended")
    assert functions_of(crash(golden, group["latest_crash"])["threads"][0]) == ["price"]
    assert json.loads(golden.get(f"/v1/crashes/{group['latest_crash']}/attachment").body)["release"] == "1.0"


def test_it_gives_the_stated_answers_before_and_after_it_is_rewritten(golden):
    renew_baseline(golden.data)
    heap = Service(golden.start(*FOREVER), "heap")
    assert heap.total("alloc_space") == 30
    golden.ingest(counter_reading(2, 175), None)
    for _ in range(2):
        assert_answers(golden)
        assert heap.total("alloc_space") == 75
        golden.restart()


@pytest.mark.parametrize("golden", ["format-1"], indirect=True)
def test_older_chunks_gain_rollups_in_the_background(golden):
    def have_rollups():
        try:
            return all(Chunk(path.read_bytes()).ladders for path in golden.data.glob("chunks/*/*.chunk"))
        except FileNotFoundError:
            return False

    assert not have_rollups()
    golden.start(*FOREVER)
    wait_for(have_rollups, "the rewriting")
    assert_answers(golden)


@pytest.mark.parametrize("golden", ["format-1"], indirect=True)
def test_a_backup_keeps_the_older_version_and_a_start_raises_it(golden, tmp_path):
    run_command("backup", "--data", golden.data, "--to", tmp_path / "copy")
    golden.start(*FOREVER).stop()
    assert (tmp_path / "copy/format").read_bytes()[8:16] == fixed64(1)
    assert (golden.data / "format").read_bytes()[8:16] == fixed64(2)


@pytest.mark.parametrize("golden, messages", [("format-1", 10), ("format-2", 12)], indirect=["golden"])
def test_its_outbox_and_cursors_are_taken_up(golden, messages):
    shutil.rmtree(golden.data / "files/default/inbox")
    with absent_broker() as kafka:
        metrics = golden.start(*FOREVER, *kafka, "--kafka-outbox-size", "1").metrics()
        assert metrics["stackwell_kafka_outbox_messages"] == messages
        assert metrics["stackwell_kafka_uploads_waiting"] == 3
        golden.kill()


def test_an_outbox_that_nothing_sends_is_removed_loudly(golden):
    golden.start(*FOREVER, "--max-disk", "1KiB")
    wait_for(lambda: ".batch" in golden.log(), "the removal")
    line = next(line for line in golden.log().splitlines() if ".batch" in line)
    assert " error " in line and "--max-disk, BEFORE Kafka was sent" in line


def newer_envelope(content):
    return with_checksum(content[:8] + fixed64(99) + content[16:-8])


def newer_chunk(content):
    return with_footer(content, newer_envelope)


def newer_blob(content):
    return newer_envelope(content[:40]) + content[40:]


def newer_journal(content):
    record = fixed64(99) + content[33:41]
    chain = struct.pack("<4Q", 1, 0, *divmod(xxhash.xxh3_128_intdigest(record), 2**64))
    return content[:16] + fixed64(xxhash.xxh3_128_intdigest(chain) % 2**64) + content[24:25] + record + content[41:]


@pytest.mark.parametrize("golden", ["format-2"], indirect=True)
@pytest.mark.parametrize("pattern, make_newer", [
    ("numbers", newer_envelope),
    ("chunks/*/states-*", newer_chunk),
    ("format", newer_envelope),
    ("journal/000000000001.log", newer_journal),
    ("chunks/*/*.chunk", newer_chunk),
    ("chunks/*/ledger", newer_envelope),
    ("files/default/inbox/*", newer_blob),
    ("files/default/reports/*", newer_blob),
    ("files/default/symbols/*", newer_blob),
    ("files/default/settings/*", newer_blob),
    ("forward/cursors", newer_envelope),
    ("forward/*.batch", newer_envelope),
    ("damage/note", newer_envelope),
])
def test_a_newer_file_is_refused_and_nothing_is_touched(golden, pattern, make_newer):
    def everything():
        return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes())
                for path in [golden.data, *golden.data.rglob("*")]}

    (golden.data / "damage").mkdir()
    (golden.data / "damage/note").write_bytes(with_checksum(b"SWDAMAGE" + fixed64(1) + b"journal: lost"))
    path = max(golden.data.glob(pattern))
    path.write_bytes(make_newer(path.read_bytes()))
    # What a start would otherwise clear away.
    for folder in min(golden.data.glob("chunks/*")), golden.data / "files/default/inbox", golden.data / "forward":
        (folder / "left.tmp").write_bytes(b"over")
    before = everything()
    for command in ["serve", "--listen", "127.0.0.1:0"], ["verify"]:
        result = run_command(*command, "--data", golden.data, check=False)
        assert result.returncode == 1 and str(path.relative_to(golden.data)) in result.stderr
        assert re.search("has format version 99, and this release reads up to [12]; use a newer one", result.stderr)
    assert everything() == before
