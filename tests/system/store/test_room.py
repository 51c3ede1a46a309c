"""The disk is shared fairly and fits the machine, retention has exceptions, and answers tell what was removed."""

import random
import signal
import subprocess
from pathlib import Path

import pytest

from access_tokens import make_token
from crash_reports import crash, dump, files_of, settle, submit
from harness import PATIENCE_SECONDS, Collector, Service, run_command, wait_for

MIB = 1 << 20
HOUR = 3600
START = 1_700_000_000


def noise(size):
    """Folded stacks with a total of 100, which take about half of `size` in a chunk."""
    return "".join(f"main;{random.randbytes(size // 200).hex()} 1\n" for _ in range(100))


def is_complete(service, **parameters):
    return service.query("/v1/top", type="samples", **parameters)["coverage"]["complete"]


def ingest_patiently(service, body, **options):
    def is_stored():
        status = service.upload(body, **options).status
        assert status in (200, 503)
        return status == 200

    wait_for(is_stored, "room for an upload", seconds=30)


def bytes_in(folder):
    """Files come and go meanwhile, which du complains of."""
    return int(subprocess.run(["du", "-sb", folder], capture_output=True, text=True).stdout.split()[0])


@pytest.fixture
def small_disk(tmp_path):
    """A collector, not yet started, on a file system of 8 MiB in a mount namespace of its own."""
    script = 'mount -t tmpfs -o size=8m small "$0" && echo mounted && exec cat'
    (tmp_path / "disk").mkdir()
    with subprocess.Popen(["unshare", "-rm", "sh", "-c", script, tmp_path / "disk"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as holder:
        if holder.stdout.readline() != "mounted\n":
            pytest.skip("this user may not mount; tests/unit/test_room.c has the same on a simulated disk")
        collector = Collector(tmp_path)
        collector.data = Path(f"/proc/{holder.pid}/root{tmp_path}/disk/data")
        yield collector
        if collector.process:
            collector.kill()


def test_a_small_file_system_takes_uploads_for_ever(small_disk):
    shop = Service(small_disk.start(), "shop")
    for number in range(120):
        ingest_patiently(shop, noise(200_000), time=START + number * 60)
    small_disk.restart()
    assert small_disk.get("/readyz").status == 200
    assert 40 * 100 <= shop.total() < 80 * 100
    assert not is_complete(shop) and is_complete(shop, from_=START + 90 * 60)
    assert shop.total(from_=START + 90 * 60) == 30 * 100


def test_another_program_that_fills_the_disk_costs_no_history(small_disk):
    shop = Service(small_disk.start(), "shop")
    for _ in range(20):
        ingest_patiently(shop, noise(200_000))
    filler = small_disk.data.parent / "filler"
    for _ in range(2):
        small_disk.restart()
        with filler.open("ab", buffering=0) as file, pytest.raises(OSError):
            while True:
                file.write(bytes(MIB))
        assert "No space left" in small_disk.get("/readyz").problem(503)
        assert shop.upload("main 1").status == 503
    assert shop.total() == 2000 and is_complete(shop)
    filler.unlink()
    wait_for(lambda: small_disk.get("/readyz").status == 200, "readiness")
    wait_for(lambda: small_disk.metrics()["stackwell_store_max_disk_bytes"] > 5 * MIB, "the cap to rise")
    shop.ingest("main 1")
    assert shop.total() == 2001 and is_complete(shop)


def test_room_is_taken_from_whoever_holds_the_most(start_collector, tmp_path):
    tokens = tmp_path / "tokens"
    quiet, noisy = (make_token(tokens, tenant, "upload,read") for tenant in ("quiet", "noisy"))
    collector = start_collector("--tokens", tokens, "--max-disk", "2MiB", "--head-size", "1")
    shop, batch = Service(collector, "shop"), Service(collector, "batch")
    reports = {}
    for collector.token in quiet, noisy:
        shop.ingest(noise(100_000))
        reports[collector.token] = submit(collector, dump(), product="shop")
    for second in range(60):
        submit(collector, dump(second=second), {"log": random.randbytes(50_000)}, product="game")
        batch.ingest(noise(100_000))
        settle(collector)
    wait_for(lambda: bytes_in(collector.data) <= 2 * MIB, "the cap")

    assert 0 < batch.total() < 6000 and not is_complete(batch)
    for collector.token in quiet, noisy:
        assert shop.total() == 100 and is_complete(shop)
        assert files_of(collector, crash(collector, reports[collector.token]))


def test_answers_tell_of_a_service_that_went_whole(start_collector, tmp_path):
    collector = start_collector("--retention-for", "default/brief=1s")
    brief, lasting = Service(collector, "brief"), Service(collector, "lasting")
    report = submit(collector, dump(), product="brief")
    settle(collector)
    kept_report = submit(collector, dump(second=1), product="lasting")
    for service in brief, lasting:
        for time in START, START + 1000 * HOUR:  # the second sender's clock is wrong
            service.ingest("main;work 7", time=time)
    wait_for(lambda: brief.total() == 0, "retention")
    collector.restart("--retention", "30d")
    run_command("backup", "--data", collector.data, "--to", tmp_path / "copy/data")
    copy = Collector(tmp_path / "copy").start()
    try:
        for each in collector, copy:
            assert not is_complete(Service(each, "brief"), from_=START, until=START + HOUR)
            assert not each.query("/v1/top", type="samples")["coverage"]["complete"]
            assert is_complete(Service(each, "brief"), from_=START + HOUR, until=START + 999 * HOUR)
    finally:
        copy.stop()
    assert lasting.total() == 14 and is_complete(lasting)
    assert {path.name for path in (collector.data / "files/default/reports").iterdir()} & {report, kept_report} == {
        kept_report}


@pytest.mark.parametrize("rule", ["shop", "=1d", "*=1d", "shop/=1d", "a b=1d", "shop/web-*=1d", "shop=soon"])
def test_a_wrong_rule_of_retention_is_refused(tmp_path, rule):
    result = run_command("serve", "--data", tmp_path, "--retention-for", rule, check=False)
    assert result.returncode == 2 and "--retention-for: " in result.stderr


def test_a_failed_last_seal_names_its_cause(collector):
    collector.ingest("main;work 7")
    (collector.data / "chunks").mkdir(exist_ok=True)
    (collector.data / "chunks").rmdir()
    (collector.data / "chunks").touch()
    process, collector.process = collector.process, None
    process.send_signal(signal.SIGTERM)
    assert process.wait(PATIENCE_SECONDS) == 1
    last_line = collector.log().splitlines()[-1]
    assert "stays in the journal" in last_line and "Not a directory" in last_line


def test_a_removed_snapshot_is_missed_for_as_long_as_it_held(start_collector):
    collector = start_collector()
    heap = Service(collector, "heap")
    for hour in range(4):
        heap.ingest("main 7", time=START + hour * HOUR, type="inuse_space")
    collector.restart("--retention", "1s")
    wait_for(lambda: not heap.recordings(), "retention")
    for from_, complete in (START + 4 * HOUR - 60, False), (START + 4 * HOUR, True):
        assert heap.query("/v1/top", type="inuse_space", from_=from_)["coverage"]["complete"] == complete
