"""Events share packs, and each is still durable, counted once, downloadable and deletable."""

import json
import random
import shutil
import struct
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import zstandard

from crash_reports import dump, event, groups_of, send, settle, submit
from harness import Service, run_command, wait_for


def send_all(service, events):
    with ThreadPoolExecutor(16) as pool:
        assert set(pool.map(lambda each: send(service, each).status, events)) == {200}


def packs_of(collector):
    return sorted(collector.data.glob("files/*/reports/pack-*"))


def content_of(pack):
    """Past the blob's header and the ids."""
    data = pack.read_bytes()[40:]
    frame = data[16 * (struct.unpack_from("<Q", data)[0] + 1):]
    return zstandard.decompress(frame)


def downloads(service):
    replies = [service.collector.get(f"/v1/crashes/{each['id']}/attachment") for each in service.recordings()]
    return {json.loads(reply.body)["event_id"]: json.loads(reply.body) for reply in replies}


def by_id(events):
    return {each["event_id"]: each for each in events}


def test_a_storm_is_whole_or_marked_and_takes_little_disk(collector):
    shop, events = Service(collector, "shop"), [event(user={"id": str(number)}) for number in range(600)]
    send_all(shop, events + events[::10])
    answer = shop.query("/v1/crashes")
    assert answer["count"] + answer["coverage"]["pending_crashes"] >= 600
    assert answer["count"] == 600 or not answer["coverage"]["complete"]
    collector.kill()
    send_all(Service(collector.start(), "shop"), events[::20])
    groups_of(shop, 600)
    assert send(shop, {**events[0], "level": "fatal"}).status == 409
    collector.stop()
    kept = list(collector.data.glob("files/*/reports/*"))
    assert len(kept) <= 3 and sum(path.stat().st_size for path in kept) < 600 * 150
    assert run_command("verify", "--data", collector.data).returncode == 0


def test_deletion_takes_a_reports_bytes_out_of_its_pack(collector):
    shop = Service(collector, "shop")
    events = [event(user={"id": name}, extra={"note": f"written by {name}"}) for name in 10 * ["ada", "bob"]]
    send_all(shop, events)
    groups_of(shop, 20)
    [pack] = packs_of(collector)
    assert content_of(pack).count(b"written by ada") == 10
    arrival = pack.read_bytes()[16:24]

    assert collector.request("DELETE", "/v1/recordings", selector='{user_id="ada"}').ok()["deleted"] == 10
    assert b"written by ada" not in content_of(pack) and pack.read_bytes()[16:24] == arrival
    send(shop, events[0]).ok()
    groups_of(shop, 11)
    collector.restart()
    assert downloads(shop) == by_id([events[0], *events[1::2]])
    collector.request("DELETE", "/v1/recordings", selector='{service_name="shop"}').ok()
    assert packs_of(collector) == []


def test_packs_left_in_the_inbox_count_once_or_as_failed(start_collector):
    """One collector was killed before it had stored the crashes, and one just after. The third's disk is bad."""
    before, after, damaged = start_collector(), start_collector("--retry-window", "1ms"), start_collector()
    events = [event(), event(), event(timestamp=None)]
    send_all(Service(after, "shop"), events)
    settle(after)
    [pack] = packs_of(after)
    for collector in before, after, damaged:
        collector.stop()
        waiting = collector.data / "files/default/inbox" / f"pack-{32 * 'a'}"
        waiting.parent.mkdir(parents=True, exist_ok=True)
        waiting.write_bytes(pack.read_bytes()[:-1 if collector is damaged else None])
        settle(collector.start())
    for collector in before, after:
        groups_of(Service(collector, "shop"), 3)
        assert downloads(Service(collector, "shop")) == by_id(events) and len(packs_of(collector)) == 1
    assert damaged.query("/v1/crashes")["coverage"]["failed_crashes"] == 3


def test_a_quiet_service_does_not_wait_behind_a_backlog(start_collector):
    """Its report is the last to arrive. The order of storing shows in the recordings' arrivals."""
    source, collector = start_collector(), start_collector()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda second: submit(source, dump(second=-second), prod="noisy"), range(80)))
    send(Service(source, "quiet"), event()).ok()
    settle(source)
    collector.stop()
    shutil.copytree(source.data / "files/default/reports", collector.data / "files/default/inbox")
    settle(collector.start())
    quiet, noisy = [max(datetime.fromisoformat(each["arrival"]) for each in Service(collector, name).recordings())
                    for name in ("quiet", "noisy")]
    assert quiet < noisy


def test_packs_go_by_retention_and_survive_a_backup(start_collector, tmp_path):
    collector, chance = start_collector("--retention", "1d", "--retention-for", "default/brief=1s"), random.Random(1)
    events = [event(), event(extra={"large": chance.randbytes(150_000).hex()}), event()]
    send_all(Service(collector, "shop"), events)
    settle(collector)
    [kept] = packs_of(collector)
    send(Service(collector, "brief"), event()).ok()
    settle(collector)
    wait_for(lambda: packs_of(collector) == [kept], "the brief service's pack to expire")

    assert run_command("backup", "--data", collector.data, "--to", tmp_path / "copy").returncode == 0
    collector.stop()
    shutil.rmtree(collector.data)
    shutil.copytree(tmp_path / "copy", collector.data)
    assert downloads(Service(collector.start(), "shop")) == by_id(events)
