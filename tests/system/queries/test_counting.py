"""The rules in docs/reference/counting.md, and the situations in which other profilers break them."""

import gzip

import pytest

from native_builder import Batch
from pprof_builder import pprof

T = 1700000400  # a multiple of ten minutes
SECOND = 10**9
MB = 10**6


@pytest.fixture(scope="module")
def shared(start_module_collector):
    return start_module_collector()


class Service:
    """One test's own service in the shared collector. Times are seconds after T."""

    def __init__(self, collector, name):
        self.collector = collector
        self.name = name

    def send(self, samples, at=0, seconds=0, type=("samples", "count"), **options):
        body = pprof(samples, [type], time_ns=(T + at) * SECOND, duration_ns=seconds * SECOND)
        return self.collector.ingest(body, self.name, **options)

    def snapshot(self, value, at, instance="only", labels=None, **options):
        samples = [("main", value)] if isinstance(value, int) else value
        self.send(samples, at, type=("inuse_space", "bytes"), labels={"instance": instance, **(labels or {})},
                  **options)

    def query(self, route, start=-86400, end=86400, where="", **parameters):
        return self.collector.query(f"/v1/{route}", selector=f'{{service_name="{self.name}",{where}}}',
                                    from_=T + start, until=T + end, **parameters)

    def level(self, *range, **parameters):
        return self.query("top", *range, type="inuse_space", **parameters)["total"]

    def points(self, *range, field="value", **parameters):
        [series] = self.query("series", *range, **parameters)["series"]
        return {point["time"] - T: point[field] for point in series["points"]}


@pytest.fixture
def service(shared, request):
    return Service(shared, request.node.name)


def test_a_range_holds_its_start_and_not_its_end(service):
    service.send([("untimed", 1)], at=10, seconds=10)
    timed = Batch(start_ns=(T + 10) * SECOND).add_samples([("early", 10, -SECOND), ("late", 100, 5 * SECOND)])
    service.collector.ingest(timed, service.name)
    ranges = {(0, 9): 0, (9, 10): 10, (10, 11): 1, (11, 15): 0, (15, 16): 100, (0, 20): 111, (10, 10): 0}
    assert {each: service.query("top", *each, type="samples")["total"] for each in ranges} == ranges


def test_either_end_of_a_range_may_be_left_out(service):
    service.send([("old", 1)], at=-3601)
    service.send([("recent", 10)], at=-3600)
    selector = f'{{service_name="{service.name}"}}'
    assert service.collector.total(selector=selector, from_=None, until=T) == 10
    assert service.collector.total(selector=selector, from_="now+1m") == 0


def test_c8_instances_that_report_at_different_intervals_add_up(service):
    for instance, interval in [("often", 10), ("seldom", 60)]:
        for at in range(0, 600, interval):
            service.snapshot(100 * MB, at, instance)
    for window in [(0, 600), (5, 6), (61, 119), (130, 135), (595, 600), (-500, 5000)]:
        assert service.level(*window) == 200 * MB
    for step in [1, 7, 10, 60, 600]:
        assert set(service.points(type="inuse_space", step=step).values()) == {200 * MB}
    grouped = service.query("series", type="inuse_space", group_by="instance")["series"]
    assert [(each["labels"], each["total"]) for each in grouped] == [({"instance": "often"}, 100 * MB),
                                                                     ({"instance": "seldom"}, 100 * MB)]


def test_c8_instances_that_follow_one_another_do_not_add_up(service):
    for at in range(0, 600, 10):
        service.snapshot(100 * MB, at, f"pod-{at // 60}")
    assert service.level() == 100 * MB
    assert set(service.points(type="inuse_space", step=45).values()) == {100 * MB}


def test_c8_one_busy_core_is_one_core_at_every_step(service):
    for at in range(3, 303, 10):
        service.send([("spin", 10 * SECOND)], at, seconds=10, type=("cpu", "nanoseconds"))
    for step in ["250ms", "1s", "7s", "10s", "1m", "1h", None]:
        rates = service.points(8, 298, type="cpu", step=step, field="rate")
        assert list(rates.values()) == pytest.approx([SECOND] * len(rates), rel=1e-12)
        assert sum(service.points(8, 298, type="cpu", step=step).values()) == 290 * SECOND


def test_a_counters_rate_is_spread_over_the_time_in_which_it_grew(service):
    for at, value in [(0, 1000), (60, 1600), (120, 2800)]:
        service.send([("main", value)], at, type=("alloc_space", "bytes"), cumulative=True)
    assert service.points(0, 120, type="alloc_space", step=30, field="rate") == {0: 10, 30: 10, 60: 20, 90: 20}
    assert service.points(0, 120, type="alloc_space", step=30) == {0: 0, 30: 0, 60: 600, 90: 0}


def test_a_counter_keeps_its_baseline_when_go_names_another_file_for_a_function(service):
    for at, file, value in [(0, "inlined.go", 100), (60, "own.go", 130)]:
        batch = Batch(start_ns=(T + at) * SECOND)
        code_frame = batch.code_frame("f", file, 45)
        batch.message.code_frames[code_frame - 1].offset = 0x1234
        service.collector.ingest(batch.add_samples([([code_frame], value)]), service.name, cumulative=True)
    assert service.query("top", type="samples")["total"] == 30


@pytest.mark.parametrize("mutex, block, grown", [
    ([100, 110, 130], [5000, 5001, 5003], 33),
    ([100, 110, 130], [None, None, None], 30),
    ([None, None, None], [100, 110, 130], 30),
    ([None, 10, 30], [None, None, 3], 33),
    ([100, 150, 20], [7, 8, 9], 72),
])
def test_gos_mutex_and_block_profiles_keep_baselines_of_their_own(service, mutex, block, grown):
    for scrape, readings in enumerate(zip(block, mutex)):
        for order, (stack, value) in enumerate(zip(["main;runtime.chanrecv1", "main;sync.(*Mutex).Unlock"], readings)):
            body = pprof([(stack, [1, value])] if value else [], [("contentions", "count"), ("delay", "nanoseconds")],
                         time_ns=(T + 10 * scrape) * SECOND + order * 10**6)
            service.collector.ingest(body, service.name, cumulative=True)
    assert service.query("top", type="delay")["total"] == grown


@pytest.mark.parametrize("clock, unit", [("cpu", "count"), ("wall", "samples")])
def test_counts_under_the_name_of_a_clock_are_samples(service, clock, unit):
    body = pprof([("main", 3)], [(clock, unit)], time_ns=T * SECOND, period=(clock, "milliseconds", 10))
    service.collector.ingest(body, service.name)
    replies = [service.query("top", type=name) for name in ["samples", clock]]
    assert [(reply["total"], reply["unit"]) for reply in replies] == [(3, "count"), (30 * 10**6, "nanoseconds")]


def test_a_snapshot_holds_until_its_successor_and_five_minutes_at_most(service):
    service.snapshot(10, 0)
    assert [service.level(at, at + 1) for at in [-1, 0, 14, 15]] == [0, 10, 10, 0]
    service.snapshot(40, 20)
    assert [service.level(at, at + 1) for at in [19, 20, 39, 40]] == [10, 40, 40, 0]
    assert service.level(10, 40) == 30
    service.snapshot(70, 50000)
    assert [service.level(at, at + 1) for at in [40, 319, 320, 50299, 50300]] == [40, 40, 0, 70, 0]


@pytest.mark.parametrize("interval", [600, 3600])
def test_a_steady_series_holds_until_its_next_report(service, interval):
    for turn in range(6):
        service.snapshot(100 * MB, turn * interval + turn % 2 * 7, "slow")
    end = 5 * interval
    for at in range(0, end + 1, 300):
        service.snapshot(10 * MB, at, "quick")
    for window in (0, end), (interval - 60, interval - 30), (end - 290, end):
        assert service.level(*window) == 110 * MB
    assert set(service.points(0, end, type="inuse_space", step=300).values()) == {110 * MB}
    assert [service.level(at, at + 1) for at in [6 * interval + 13, 6 * interval + 14]] == [100 * MB, 0]


def test_an_outage_of_a_steady_series_stays_a_gap(service):
    for at in 0, 600, 1200, 9000, 9600, 10200:
        service.snapshot(10, at)
    assert [service.level(at, at + 1) for at in [599, 1799, 1800, 8999, 9599]] == [10, 10, 0, 0, 10]


def test_steady_instances_that_follow_one_another_do_not_add_up(service):
    for turn in range(12):
        service.snapshot(100 * MB, turn * 600, f"pod-{turn // 3}")
    assert set(service.points(0, 7200, type="inuse_space", step=600).values()) == {100 * MB}


@pytest.mark.parametrize("unsampled, complete", [(5, True), (6, False)])
def test_what_was_not_sampled_has_its_share_in_the_coverage(service, unsampled, complete):
    service.send([("main", 90 - unsampled), ("main;(not sampled)", 10), ("(not sampled)", 1),
                  ("(not sampled);(thread pool)", unsampled - 1)])
    coverage = service.query("top", type="samples")["coverage"]
    assert (coverage["unsampled_value"], coverage["complete"]) == (unsampled, complete)
    selector = f'{{service_name="{service.name}"}}'
    exported = service.collector.get("/v1/export", selector=selector, type="samples", from_=0)
    assert exported.headers["Stackwell-Complete"] == str(complete).lower()


def test_uploads_with_one_time_are_one_snapshot_and_an_empty_one_counts(service):
    service.snapshot(10, 0)
    service.snapshot(20, 0)
    service.snapshot([], 10)
    assert service.level() == 15
    assert service.points(type="inuse_space", step=10) == {0: 30, 10: 0}


def test_a_matcher_on_attributes_leaves_every_snapshot_in_place(service):
    for at, instance, route in [(0, "a", "/cart"), (10, "a", "/pay"), (20, "b", "/pay"), (30, "b", "/pay")]:
        service.snapshot([("main", 100, {"route": route})], at, instance)
    assert service.level(where='route="/cart"') == 25
    grouped = service.query("series", type="inuse_space", group_by="route")["series"]
    assert [(each["labels"]["route"], each["total"]) for each in grouped] == [("/pay", 75), ("/cart", 25)]


def test_a_series_without_a_label_does_not_dilute_those_selected_by_it(service):
    for at in range(0, 100, 10):
        service.snapshot(7, at, "unlabelled")
    service.snapshot(100, 0, "labelled", {"zone": "eu"})
    assert service.level(where='zone="eu"') == 100


def test_c9_recursion_counts_once(service):
    service.send([("f;g;f;h", 7)])
    assert service.query("top", type="samples")["functions"] == [
        {"name": "h", "self": 7, "total": 7}, {"name": "f", "self": 0, "total": 7},
        {"name": "g", "self": 0, "total": 7}]
    assert service.points(type="samples", function="f") == {0: 7}
    assert service.points(type="samples", function="f", measure="self") == {0: 0}
    assert service.points(type="samples", function="h", measure="self") == {0: 7}
    lines = service.query("lines", type="samples", function="f")
    assert (lines["self"], lines["total"], [each["total"] for each in lines["lines"]]) == (0, 7, [7])


def test_c10_a_leaf_with_many_tiny_callers_ranks_first_and_the_drawing_says_what_it_cut(service):
    tiny = [(f"main;group{i % 200};caller{i};leaf", 3) for i in range(20000)]
    service.send(tiny + [(f"main;big{i}", 14000) for i in range(10)])
    top = service.query("top", type="samples", limit=1)
    assert (top["total"], top["functions"]) == (200000, [{"name": "leaf", "self": 60000, "total": 60000}])

    flame = service.query("flame", type="samples", max_nodes=100)
    nodes = flame["nodes"]
    assert len(nodes) == 100 and nodes[0]["total"] == flame["total"] == 200000
    assert flame["cut"] == {"nodes": 2 + 10 + 200 + 40000 - 100, "value": 60000}
    for position, node in enumerate(nodes):
        callees = sum(each["total"] for each in nodes if each["parent"] == position)
        assert node["self"] + callees + node["cut_value"] == node["total"]
    assert "leaf" not in {node["name"] for node in nodes}

    zoomed = service.query("flame", type="samples", max_nodes=100, root=["main", "group199"])["nodes"]
    assert (zoomed[0]["name"], zoomed[0]["total"], len(zoomed)) == ("group199", 300, 100)
    closer = service.query("flame", type="samples", max_nodes=100, root=["main", "group199", "caller199"])
    assert [node["name"] for node in closer["nodes"]] == ["caller199", "leaf"]
    assert closer["cut"] == {"nodes": 0, "value": 0}


def test_c11_totals_pass_64_bits(collector):
    service = Service(collector, "big")
    day = 10000 * 86400 * SECOND
    for i in range(30):
        service.send([("main;work", day - 1), ("main", 1)], i * 60, seconds=60, type=("cpu", "nanoseconds"))
    assert 30 * day > 2**64

    for _ in range(2):
        top = service.query("top", type="cpu")
        assert top["total"] == 30 * day
        assert top["functions"][0] == {"name": "work", "self": 30 * day - 30, "total": 30 * day - 30}
        assert service.query("flame", type="cpu")["nodes"][1]["total"] == 30 * day
        assert sum(service.points(type="cpu", step="1d").values()) == 30 * day
        folded = collector.get("/v1/export", type="cpu", format="folded", from_=0).body.decode()
        values = [int(line.split()[1]) for line in folded.splitlines()]
        assert sum(values) == 30 * day and max(values) < 2**63
        collector.restart()

    exported = collector.get("/v1/export", type="cpu", format="pprof", from_=0).body
    assert b"microseconds" in gzip.decompress(exported)
    collector.ingest(exported, "again")
    assert collector.total("cpu", selector='{service_name="again"}') == 30 * day


def test_c12_a_span_id_on_every_sample_makes_no_series(collector):
    service = Service(collector, "traced")
    count = 20000
    service.send([("main;work", 1 + (i == 77), {"span_id": f"{i:016x}"}) for i in range(count)])
    span_ids = [(i + 1) * 0x9E3779B97F4A7C15 % 2**64 for i in range(count)]
    assert span_ids[5] > 2**63
    batch = Batch(start_ns=T * SECOND).add_samples([("main;native", 1 + 4 * (i == 5)) for i in range(count)])
    batch.message.samples[0].span_ids.extend(span_ids)
    collector.ingest(batch, service.name)
    # A series of its own for each would cost several hundred bytes.
    assert collector.metrics()["stackwell_store_head_bytes"] < 2 * count * 100

    for _ in range(2):
        names = service.query("labels")
        assert (names["labels"], names["attributes"]) == (["service_name"], ["span_id"])
        assert service.points(type="samples") == {0: 2 * count + 5}
        assert service.query("top", type="samples", where=f'span_id="{77:016x}"')["total"] == 2
        assert service.query("top", type="samples", where=f'span_id="{span_ids[5]}"')["total"] == 5
        values = service.query("labels/span_id/values", limit=3)
        assert (values["count"], len(values["values"])) == (2 * count, 3)
        assert "10000 groups" in collector.get("/v1/series", type="samples", group_by="span_id", from_=0).problem(413)
        collector.restart()


def test_coverage_adds_up_what_is_missing(service):
    batch = Batch(start_ns=T * SECOND)
    batch.message.code_frames.add(cut=True)
    batch.message.code_frames.add(offset=0x1000)
    batch.message.coverage.dropped_samples = 3
    service.collector.ingest(batch.add_samples([([1, "deep"], 10), (["main", 2], 200), ("main", 4000)]), service.name)
    service.send([([b"bad\xff"], 1)])
    assert service.query("top", type="samples")["coverage"] == {
        "complete": False, "uploads": 2, "dropped_samples": 3, "dropped_spans": 0, "dropped_other": 0, "paused_ns": 0,
        "overhead_ns": 0, "repairs": 1, "truncated_value": 10, "unsymbolized_value": 200, "unreadable": [],
        "unsampled_value": 0, "skipped_records": 0, "left_out_uploads": 0, "baseline_uploads": 0, "pending_crashes": 0,
        "failed_crashes": 0}


def test_an_unreadable_chunk_is_named_and_the_rest_is_served(collector):
    collector.ingest("a 1\n", "one")
    collector.stop()
    [chunk] = collector.data.rglob("*.chunk")
    collector.start().ingest("b 10\n", "one")
    collector.stop()
    intact = chunk.read_bytes()

    for position in [len(intact) // 4, len(intact) // 2, len(intact) - 1]:
        chunk.write_bytes(intact[:position] + bytes([intact[position] ^ 1]) + intact[position + 1:])
        top = collector.start().query("/v1/top", type="samples")
        # The damage may lie in a part that this query does not read.
        if top["total"] != 11:
            assert top["total"] == 10 and not top["coverage"]["complete"]
            [name] = top["coverage"]["unreadable"]
            assert chunk.name in name
            assert chunk.name in collector.get("/v1/export", type="samples", from_=0).problem(500)
            assert collector.get("/v1/export", type="samples", format="folded", from_=0, partial=True).body == b"b 10\n"
            return
        collector.stop()
    pytest.fail("no damage was noticed")
