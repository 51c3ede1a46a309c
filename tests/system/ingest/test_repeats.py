"""What counts once, however late or by whatever way it comes again, and what a refusal leaves behind."""

import time

import pytest

from harness import Service
from native_builder import Batch
from pprof_builder import pprof
from pyroscope_senders import PUSH_PATH, push_series

START = 1_700_000_000
SECOND = 10 ** 9


def test_an_upload_that_states_its_time_counts_once_after_the_retry_window(start_collector):
    collector = start_collector("--retry-window", "1ms")
    service = Service(collector, "late")

    def send_all():
        return [service.ingest("a 1\n", time=START)["duplicate"],
                service.ingest("b 10\n", time=now + 8 * 3600)["duplicate"],
                service.ingest("c 100\n", time=now, key="own")["duplicate"],
                service.ingest(Batch("late", START * SECOND, batch_id="7").add_samples([("d", 1000)]))["duplicate"]]

    now = int(time.time())
    assert send_all() == [False] * 4
    for _ in range(2):
        time.sleep(0.01)
        assert send_all() == [True] * 4
        collector.restart()
    assert service.total(until=now + 9 * 3600) == 1111

    # Past the window a key is free again, and what was deleted can be sent again.
    assert not service.ingest("other 1\n", time=now, key="own")["duplicate"]
    collector.request("DELETE", "/v1/recordings/" + service.ingest("a 1\n", time=START)["id"]).ok()
    assert not service.ingest("a 1\n", time=START)["duplicate"]


def test_a_file_that_is_pushed_again_is_recognised(start_collector, tmp_path):
    collector = start_collector("--retry-window", "1ms")
    path = tmp_path / "cpu.folded"
    path.write_text("main;work 5\n")
    assert "already stored" not in collector.command("push", path, "--service", "api").stdout
    for _ in range(2):
        assert "already stored" in collector.command("push", path, "--service", "api").stdout
        collector.restart()
    assert collector.total() == 5
    assert "already stored" not in collector.command("push", path, "--service", "api", "--label", "run=2").stdout

    # An agent's equal bodies are not one file.
    assert [collector.ingest(path, "api")["duplicate"] for _ in range(2)] == [False, False]
    assert collector.total() == 20


def test_androids_contention_metric_is_recognised(service, corpus):
    for expected in False, True:
        shown = service.collector.command("push", corpus / "contention/metric-2026-08.pb", "--service", service.name)
        assert ("already stored" in shown.stdout) == expected
    assert len(service.recordings()) == 1


def push(collector, *series, **headers):
    return collector.request("POST", PUSH_PATH, b"".join(series), {"Content-Type": "application/proto", **headers})


def series_of(service, value=1, **labels):
    return push_series({"service_name": service, **labels}, pprof([("main", value)]))


@pytest.mark.parametrize("limit", ["--tenant-services", "--tenant-series"])
def test_a_push_past_a_limit_stores_nothing_and_uses_up_nothing(start_collector, limit):
    collector = start_collector(limit, 1)
    assert push(collector, series_of("a"), series_of("b")).status == 413
    assert collector.query("/v1/recordings")["recordings"] == []
    assert push(collector, series_of("c"), series_of("c")).status == 200
    assert collector.total() == 2


def test_a_push_with_one_bad_profile_stores_nothing(collector):
    assert push(collector, series_of("a"), series_of("b", -1, __delta__="true")).status == 400
    assert collector.query("/v1/recordings")["recordings"] == []

    key = {"Idempotency-Key": "one"}
    assert push(collector, series_of("a"), series_of("b"), **key).status == 200
    assert push(collector, series_of("c"), series_of("b", 2), **key).status == 409
    assert collector.total() == 2
