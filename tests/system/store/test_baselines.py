"""Baselines of cumulative counters: many of them, on disk, and from senders whose clocks are wrong."""

import time

import pytest

from harness import Service, run_command, wait_for
from pprof_builder import pprof

START = 1_700_000_000
HOUR = 3600


def reading(value, stacks=1):
    """Each stack has its own size, so that a baseline takes about 11 bytes for each."""
    return pprof([("main;grow", value, {"bytes": size + 1}) for size in range(stacks)], [("alloc_space", "bytes")])


def send(service, second, value, pod="pod", stacks=1):
    return service.ingest(reading(value, stacks), time=second, cumulative=True, labels={"instance": pod})


def answer(service):
    top = service.query("/v1/top", type="alloc_space", until=int(time.time()) + 24 * HOUR)
    return top["total"], top["coverage"]["complete"]


def files_of(collector):
    return {path.name: path.stat().st_size for path in collector.data.glob("chunks/*/states-*")}


@pytest.mark.parametrize("start", [START, int(time.time()) - 600], ids=["long ago", "just now"])
@pytest.mark.parametrize("skew", [8 * HOUR, -8 * HOUR])
def test_one_wrong_time_loses_nothing(service, start, skew):
    for number in range(30):
        send(service, start + 10 * number + (skew if number == 2 else 0), 1000 + 100 * number)
    assert answer(service) == (2900, True)


def test_a_restart_is_seen_after_a_time_that_is_yet_to_come(service):
    now = int(time.time())
    for second, value in [(now - 60, 1000), (now + 8 * HOUR, 1100), (now - 40, 20), (now - 30, 50)]:
        send(service, second, value)
    assert answer(service) == (150, True)


@pytest.mark.parametrize("readings, total", [
    ([(0, 100), (20, 170), (10, 130), (30, 200)], 100),
    ([(0, 100), (20, 20), (10, 130), (30, 50)], 50),  # the late one is from before a restart
])
def test_a_late_upload_never_counts_twice_and_shows_in_coverage(service, readings, total):
    for second, value in readings:
        send(service, START + second, value)
    assert answer(service) == (total, False)
    coverage = service.query("/v1/top", type="alloc_space")["coverage"]
    assert (coverage["baseline_uploads"], coverage["left_out_uploads"]) == (1, 1)


def test_baselines_leave_memory_and_are_written_by_increments(start_collector):
    collector = start_collector("--head-size", "256KiB")
    fleet = Service(collector, "fleet")
    for pod in range(100):
        send(fleet, START, 1000, f"pod-{pod}", 1000)
    wait_for(lambda: collector.metrics()["stackwell_store_head_bytes"] < 512 << 10, "the baselines to leave memory")
    collector.kill()
    collector.start().stop()
    before = files_of(collector)
    assert 10 ** 6 < sum(before.values()) < 1.3 * 10 ** 6
    assert [path.stat().st_size < 200 for path in collector.data.glob("chunks/*/ledger")] == [True]

    collector.start()
    send(fleet, START + 10, 1001, "pod-0", 1000)
    collector.restart()
    assert sum(size for name, size in files_of(collector).items() if name not in before) < 10 ** 5
    for pod in range(100):
        send(fleet, START + 20, 1002, f"pod-{pod}", 1000)
    assert answer(fleet) == (100 * 2 * 1000, True)
    collector.stop()
    assert sum(files_of(collector).values()) < 2.3 * 10 ** 6


def test_baselines_count_towards_the_disk_cap_and_their_loss_shows(start_collector):
    collector = start_collector("--max-disk", "512KiB", "--head-size", "64KiB")
    fleet, quiet = Service(collector, "fleet"), Service(collector, "quiet")
    send(quiet, START, 100)
    for pod in range(80):
        send(fleet, START, 1000, f"pod-{pod}", 1000)
    collector.restart()
    wait_for(lambda: "gave up the oldest baselines of fleet" in collector.log(), "room to be made")
    wait_for(lambda: collector.metrics()["stackwell_store_maintenance_due"] == 0, "maintenance to end")
    collector.stop()
    assert sum(files_of(collector).values()) < 512 << 10

    collector.start()
    send(quiet, START + 10, 130)
    assert answer(quiet) == (30, True)
    assert "lost to damage or for room" in send(fleet, START + 10, 1001, "pod-0", 1000)["warnings"][0]
    assert answer(fleet) == (0, False)


@pytest.mark.parametrize("offset", [3, -20], ids=["a state", "the index"])
def test_a_damaged_baseline_is_reported_and_set_anew(collector, offset):
    heap = Service(collector, "heap")
    send(heap, START, 100)
    collector.stop()
    [path] = collector.data.glob("chunks/*/states-*")
    content = bytearray(path.read_bytes())
    content[offset] ^= 1
    path.write_bytes(content)
    result = run_command("verify", "--data", collector.data, check=False)
    assert result.returncode == 1 and path.name in result.stdout + result.stderr

    collector.start()
    send(heap, START + 10, 130)
    send(heap, START + 20, 170)
    assert answer(heap) == (40, False)


def test_services_that_are_gone_are_freed(start_collector):
    collector = start_collector("--retention", "2s")
    for number in range(20):
        collector.ingest("main 1\n", f"job-{number}")
    wait_for(lambda: collector.metrics()["stackwell_store_partitions"] == 0, "the services to be freed")
    assert not any(collector.data.glob("chunks/*"))
    collector.restart("--retention", "1h")
    collector.ingest("main 7\n", "job-0")
    collector.kill()
    assert Service(collector.start(), "job-0").total() == 7
