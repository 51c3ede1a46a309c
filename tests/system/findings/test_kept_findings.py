"""Listing, muting and deleting findings, and the figures for Prometheus."""

import json

import pytest

from crash_reports import event, send
from finding_reports import HOUR_NS, NOW_NS, finding, id_of, listed, report, set_muted
from harness import Collector, Service, run_command, wait_for
from native_builder import Batch, pb


def causes(collector, **parameters):
    return [int(each["id"], 16) for each in listed(collector, **parameters)]


def test_they_are_ranked_selected_muted_and_backed_up(collector, tmp_path):
    collector.ingest("main 1", "api")
    report(collector, finding(1, cores=0.5), finding(2, "leak", "web", bytes=8 << 30, title="a\x1b[2Jb"),
           finding(3, cores=9, age_hours=50, is_over=True), finding(4, "new_crash", count=1, function=""))
    assert causes(collector) == [2, 1, 4, 3]
    assert causes(collector, limit=1) == [2]
    assert causes(collector, state="over") == causes(collector, until="now-1d") == [3]
    assert causes(collector, from_="now-1d", selector='{service_name="api",version="1.5"}') == [1, 4]
    assert [each["function"] for each in listed(collector, state="open")] == ["validateCart", "validateCart", None]

    assert set_muted(collector, 2).ok()["state"] == "muted"
    assert id_of(9) in set_muted(collector, 9).problem(404)
    # A repeat does not open what is over, and news does not unmute.
    report(collector, finding(3, cores=9, age_hours=50), finding(2, "leak", "web", seen_ns=NOW_NS + 1, title="a\x1bb"))
    assert collector.get("/v1/findings").ok()["states"] == {"open": 2, "over": 1, "muted": 1}

    assert collector.command("findings", "--state", "muted").stdout.splitlines()[1:] == [
        "  a\\x1bb", f"  {collector.url}/?view=compare&from=1&until=2", "", "2 open, 1 over, 1 muted"]
    assert "muted  regression in api" in collector.command("findings", "mute", id_of(1)).stdout
    assert json.loads(collector.command("findings", "unmute", id_of(2), "--json").stdout)["state"] == "open"
    assert collector.command("findings", "mute", check=False).returncode == 2

    restored = Collector(tmp_path)
    run_command("backup", "--data", collector.data, "--to", restored.data)
    try:
        assert listed(restored.start()) == listed(collector)
    finally:
        restored.stop()


def test_past_the_limit_those_that_are_over_go_and_then_the_cheapest(collector):
    report(collector, finding(9000, cores=1e6, is_over=True), *(finding(n, cores=n) for n in range(1, 5002)))
    assert causes(collector, limit=0) == list(range(5001, 1, -1))


def test_one_that_is_not_judged_ends_and_one_that_is_over_expires(collector):
    def states():
        return {int(each["id"], 16): each["state"] for each in listed(collector)}

    report(collector, finding(1), finding(2, is_over=True))
    report(collector, days_later=6)
    assert states() == {1: "open", 2: "over"}
    report(collector, days_later=31)
    assert states() == {1: "over"}


def test_deleting_a_service_leaves_no_text_of_its_findings(collector):
    for service in "api", "web":
        collector.ingest("main 1", service)
    private = {"title": "private-title", "function": "private-function", "link": "/?private-link"}
    report(collector, finding(1, **private), finding(2, service="web"))

    def is_on_disk():
        return any(b"private-" in path.read_bytes() for path in collector.data.rglob("*") if path.is_file())

    assert is_on_disk()
    collector.request("DELETE", "/v1/recordings", selector='{service_name="api"}').ok()
    assert causes(collector) == [2] and not is_on_disk()
    report(collector, finding(1, **private, is_over=True, seen_ns=NOW_NS + HOUR_NS))
    assert causes(collector) == [2] and not is_on_disk()


@pytest.mark.parametrize("matcher, states",
                         [("", []), (',version="2"', ["open"]), (',environment="test"', ["open", "over"])],
                         ids=["service", "release", "label that the finding lacks"])
def test_the_judges_keep_no_text_of_deleted_crashes_either(start_collector, matcher, states):
    collector = start_collector("--watch-interval", "200ms")
    shop = Service(collector, "shop")
    send(shop, event(timestamp=NOW_NS / 1e9, release="1")).ok()
    send(shop, event("PrivateError", stack="main;PrivateCall", timestamp=NOW_NS / 1e9, release="2",
                     environment="test")).ok()
    wait_for(lambda: len(listed(collector)) == 2, "the findings")
    assert "PrivateError" in str(listed(collector))
    collector.request("DELETE", "/v1/recordings", selector='{service_name="shop"' + matcher + "}").ok()
    passes = collector.metrics()["stackwell_watch_passes_total"]
    wait_for(lambda: collector.metrics()["stackwell_watch_passes_total"] >= passes + 3, "two whole passes")
    assert [each["state"] for each in listed(collector)] == states
    collector.stop()
    documents = list(collector.data.glob("files/*/settings/*"))
    assert documents and [path.name for path in documents if b"Private" in path.read_bytes()] == []


def test_each_service_has_its_figures(start_collector):
    collector = start_collector("--metrics-function", "api=parse", "--metrics-function", "*=parse")
    start = 1_700_000_007
    for instance in "ab":
        batch = Batch("api", start * 10**9, 300 * 10**9, instance=instance)
        batch.add_samples([("main;parse;read", 30 * 10**9), ("main", 120 * 10**9)], "cpu", "nanoseconds")
        collector.ingest(batch, None)
        batch = Batch("api", start * 10**9, 0, instance=instance)
        batch.add_samples([("main", 1000)], "inuse_space", "bytes")
        collector.ingest(batch, None)
    batch = Batch('a"\\b', start * 10**9, 10**9)
    for duration_ns in 1, 1, 9:
        batch.message.render_frames.add(time_ns=0, duration_ns=duration_ns, budget_ns=5)
    batch.message.crashes.add(time_ns=0, name=batch.string("SIGSEGV"))
    for name in "process.rss_bytes", "grss":
        batch.message.points.add(time_ns=0, kind=pb.Point.KIND_GAUGE, name=batch.string(name), level=70)
    collector.ingest(batch, None)
    report(collector, finding(1), finding(2), finding(3, is_over=True))

    def samples(**parameters):
        lines = collector.get("/v1/metrics", **parameters).body.decode().splitlines()
        return {line.removeprefix("stackwell_") for line in lines if line[0] != "#"}

    always = {'service_open_findings{service_name="api",kind="regression"} 2', "services_complete 1"}
    assert samples() == always
    assert samples(until=start + 300) == always | {
        'service_cpu_cores{service_name="api"} 1',
        'function_cpu_cores{service_name="api",function="parse"} 0.2',
        'service_memory_bytes{service_name="api",source="inuse_space"} 2000',
        r'service_memory_bytes{service_name="a\"\\b",source="process.rss_bytes"} 70',
        r'service_render_frames{service_name="a\"\\b"} 3',
        r'service_slow_render_frames{service_name="a\"\\b"} 1',
        r'service_crashes{service_name="a\"\\b"} 1'}


def test_the_list_is_searched_sorted_and_paged(collector):
    report(collector, *(finding(number, service=f"api-{number}", cores=number, age_hours=number)
                        for number in range(1, 12)), finding(12, "leak", "web", is_over=True, function="Remember"))

    def page(**parameters):
        reply = collector.get("/v1/findings", **parameters).ok()
        return reply["finding_count"], [int(each["id"], 16) for each in reply["findings"]]

    assert page(offset=9) == (12, [2, 1, 12])
    assert page(sort="since", state="open", limit=2) == (11, [1, 2])
    assert page(sort="service", reverse=True, limit=3) == (12, [12, 11, 10])
    assert page(q="api-1") == (3, [11, 10, 1])
    assert page(q="remember") == page(q="leak") == (1, [12])
