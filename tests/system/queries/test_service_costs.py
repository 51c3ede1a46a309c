"""One service's verdicts, routes and growth of memory."""

import pytest

import released_service
from harness import Service
from native_builder import Batch, pb
from pprof_builder import pprof
from released_service import MIB, SECOND

START = 1_700_000_040
LAST = 'version="1.11.0"'


@pytest.fixture
def shop(collector):
    released_service.send(collector, "shop", START)
    return Service(collector, "shop")


def test_each_release_has_the_verdict_that_a_comparison_gives(shop):
    releases = shop.query("/v1/releases", verdicts=True)["releases"]
    assert [(each["version"], each.get("comparison", {}).get("verdict")) for each in releases] == \
        [("1.11.0", "regressed"), ("1.10.0", "unchanged"), ("1.9.0", None)]
    found = releases[0]["comparison"]
    assert (found["type"], found["counter"]) == ("cpu", "requests") and "sign" in found["reason"]
    assert found["regression"] == pytest.approx(0.5, rel=0.05)
    times = {prefix + end: found[side][end + "_ns"] // SECOND
             for side, prefix in [("base", "base_"), ("candidate", "")] for end in ("from", "until")}
    diff = shop.collector.get("/v1/diff", type="cpu", counter="requests", selector=f"{{{LAST}}}",
                              base_selector='{version="1.10.0"}', **times).ok()
    assert (diff["reason"], diff["regression"]) == (found["reason"], found["regression"])
    shop.collector.get("/v1/releases", verdicts=True, limit=21).problem(400)


def test_a_release_of_one_long_upload_is_compared_and_one_without_time_is_not(service):
    for version, type in enumerate(["samples", "samples", "alloc_objects"], 1):
        service.ingest(pprof([("main", 5)], [(type, "count")], (START + 4000 * version) * SECOND, 3600 * SECOND),
                       labels={"version": str(version)})
    releases = service.query("/v1/releases", verdicts=True)["releases"]
    assert [each.get("comparison", {}).get("type") for each in releases] == [None, "samples", None]


def test_requests_without_a_route_are_not_charged_the_background_work(collector):
    batch = Batch("web", START * SECOND, 10 * SECOND)
    for sample in ("collect", 10), ("pay", 90):
        batch.add_samples([sample], "cpu", "nanoseconds")
    batch.message.samples[-1].attributes.append(batch.attributes({"route": "/pay"}))
    batch.message.points.add(time_ns=0, kind=pb.Point.KIND_COUNTER, name=batch.string("requests"), amount=5)
    collector.ingest(batch, None)
    reply = collector.query("/v1/routes")
    assert [(row["requests"], row["cpu_per_request"]) for row in (reply, *reply["routes"])] == [
        (5, 20), (0, None), (5, None)]


def test_routes_have_their_cpu_time_and_requests(shop):
    for _ in range(2):
        reply = shop.query("/v1/routes", LAST, sort="cpu_per_request")
        assert [(row["route"], row["cpu"], row["requests"], row["cpu_per_request"]) for row in reply["routes"]] == [
            ("/pay/<id>", 216 * SECOND, 1440, 150e6), ("/cart", 144 * SECOND, 14400, 10e6),
            (None, 72 * SECOND, 0, None)]
        assert (reply["counter"], reply["cpu"], reply["requests"]) == ("requests", 432 * SECOND, 15840)
        assert (reply["coverage"]["uploads"], reply["measured"]["cut"]) == (24, False)
        shop.collector.restart()
    assert shop.query("/v1/routes", q="PAY")["route_count"] == 1

    shop.ingest(pprof([("main", SECOND)], [("cpu", "nanoseconds")], (START + 86400) * SECOND, SECOND))
    reply = shop.query("/v1/routes")
    assert (reply["measured"]["cut"], reply["cpu"], reply["counter"], reply["routes"]) == (True, SECOND, None, [])


def test_growth_is_that_of_the_instances_that_still_run(shop):
    reply = shop.query("/v1/growth")
    assert [(site["name"], site["bytes"], site["steady"]) for site in reply["sites"]] == [("remember", 11 * MIB, True)]
    assert reply["sites"][0]["bytes_per_hour"] == pytest.approx(60 * MIB)
    assert (reply["instances"], reply["examined"]) == (2, 2)
    assert [site["name"] for site in shop.query("/v1/growth", 'version="1.9.0"')["sites"]] == ["old_leak"]
    few = shop.query("/v1/growth", until=START + 180)
    assert (few["snapshots"], few["examined"], few["sites"]) == (6, 0, [])
