"""The collector's own clock may be wrong."""

import time

import pytest

from crash_reports import crash, dump, files_of, settle, submit
from fake_clock import FakeClock
from harness import Service, wait_for
from orders import hear, order
from pprof_builder import pprof

EVER = {"from_": 0, "until": "2200-01-01"}


@pytest.fixture
def clock(tmp_path):
    return FakeClock(tmp_path)


def await_retention(collector):
    """Retention runs before compaction, which merges the two chunks of a new service."""
    name = f"probe-{time.monotonic_ns()}"
    merges = collector.metrics()["stackwell_store_compactions_total"]
    wait_for(lambda: collector.ingest("probe 1", name) and
             collector.metrics()["stackwell_store_compactions_total"] > merges + 1, "rounds of maintenance")


@pytest.mark.parametrize("when", ["running", "running, with the monotonic clock", "at a start",
                                  "at a start after a kill", "at a start with no record"])
def test_a_clock_that_is_ahead_for_a_moment_loses_nothing(start_collector, clock, when):
    if "monotonic" in when:
        del clock.env["FAKETIME_DONT_FAKE_MONOTONIC"]
    collector = start_collector("--head-size", "1", env=clock.env)
    shop = Service(collector, "shop")
    shop.ingest("main;work 7", key="first")
    report = submit(collector, dump(), product="shop")
    settle(collector)
    order(collector, action="capture", for_="30m", selector='{service_name="api"}')
    stray = collector.data / "chunks/stray"
    stray.write_text("of some worth")
    collector.restart()

    if "start" in when:
        collector.kill() if "kill" in when else collector.stop()
    if "no record" in when:
        (collector.data / "clock").unlink(missing_ok=True)
    clock.set("+40d")
    if "start" in when:
        collector.start()
    await_retention(collector)
    order(collector, action="capture", for_="1m", selector='{service_name="other"}')
    assert shop.ingest("main;work 7", key="first")["duplicate"]
    clock.set("+0")

    assert shop.total(**EVER) == 7 and stray.exists()
    assert files_of(collector, crash(collector, report))
    assert hear(collector, "api")["capture"]["remaining_ms"] > 60_000
    assert hear(collector, "other")["capture"]["remaining_ms"] <= 60_000


@pytest.mark.parametrize("at_start", [False, True])
def test_what_arrives_while_the_clock_is_behind_is_kept(start_collector, clock, at_start):
    collector = start_collector("--head-size", "1", env=clock.env)
    shop = Service(collector, "shop")
    if at_start:
        collector.stop()
    clock.set("-40d")
    if at_start:
        collector.start()
    shop.ingest("main;work 7")
    report = submit(collector, dump(), product="shop")
    settle(collector)
    clock.set("+0")
    await_retention(collector)
    assert shop.total(**EVER) == 7 and files_of(collector, crash(collector, report))


@pytest.mark.parametrize("followed", [True, False])
def test_an_upload_that_arrived_in_the_future_does_not_stop_retention(start_collector, clock, followed):
    collector = start_collector("--retention", "1s", env=clock.env)
    shop = Service(collector, "shop")
    clock.set("+1y")
    shop.ingest("main;early 1")
    clock.set("+0")
    wait_for(lambda: collector.metrics()["stackwell_store_seals_total"], "a seal")
    if followed:
        shop.ingest("main;work 7")
    wait_for(lambda: shop.total(**EVER) == 0, "retention", seconds=30)


def test_a_clock_that_is_behind_moves_no_sender_s_time(start_collector, clock):
    shop = Service(start_collector(env=clock.env), "shop")
    now = int(time.time())
    shop.ingest("before 1", time=now - 60)
    clock.set("-30d")
    shop.ingest(pprof([("main", 7)], time_ns=now * 10**9))
    clock.set("+0")
    assert shop.total(from_=now, until=now + 1) == 7
