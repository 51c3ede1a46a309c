"""The releases that ran in a range."""

from harness import Service
from pprof_builder import pprof

START = 1_700_000_000
SECOND = 10**9


def run(service, version, at, instance="a", **labels):
    body = pprof([("main;work", SECOND)], [("cpu", "nanoseconds")], (START + at) * SECOND, 10 * SECOND)
    service.ingest(body, labels={"instance": instance, **labels, **({"version": version} if version else {})})


def listed(reply):
    return [(row["version"], row["first_ns"] // SECOND - START, row["last_ns"] // SECOND - START, row["instances"],
             row["previous"]) for row in reply["releases"]]


def test_releases_come_newest_first_with_their_whole_lives(collector):
    shop, web = Service(collector, "shop"), Service(collector, "web")
    for at in range(0, 1000, 10):
        run(shop, "1.9.0", at, "ab"[at // 10 % 2], env="live")
    run(shop, "1.10.0", 2000, env="live")
    run(shop, "1.10.0-rc1", 3000, env="test")
    run(shop, None, 3000)
    shop.ingest(pprof([("main", 1)], time_ns=START * SECOND), labels={"version": "1.9.0"})
    run(web, "f3a9c1e", 0)
    run(web, "a71b02d", 100)
    for _ in range(2):
        assert listed(shop.query("/v1/releases")) == [
            ("1.10.0", 2000, 2010, 1, "1.10.0-rc1"), ("1.10.0-rc1", 3000, 3010, 1, "1.9.0"),
            ("1.9.0", 0, 1000, 2, None)]
        assert listed(shop.query("/v1/releases", from_=START + 500, until=START + 505)) == [("1.9.0", 0, 1000, 1, None)]
        assert listed(shop.query("/v1/releases", 'env="live"', from_=START + 1500)) == \
            [("1.10.0", 2000, 2010, 1, "1.9.0")]
        page = collector.query("/v1/releases", offset=2, limit=2)
        assert page["release_count"] == 5
        assert listed(page) == [("1.9.0", 0, 1000, 2, None), ("a71b02d", 100, 110, 1, "f3a9c1e")]
        assert collector.query("/v1/releases", offset=9)["releases"] == []
        collector.restart()
