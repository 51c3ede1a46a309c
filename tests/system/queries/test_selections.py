"""What lets a chart, a table and a flame graph describe one selection: uploads that a range cuts through, one function
of several with a name, heat maps, and the lists of functions, changes and groups."""

import pytest

from harness import Service
from native_builder import Batch
from pprof_builder import pprof

START = 1_700_006_400
SECOND = 10**9
MS = 10**6


def upload(service, second, samples, seconds=10, **labels):
    batch = Batch(None, (START + second) * SECOND, seconds * SECOND)
    service.ingest(batch.add_samples(samples), labels=labels)


def during(first, last):
    return {"from": f"{START + first:.3f}", "until": f"{START + last:.3f}"}


def selves(reply):
    return {function["name"]: function["self"] for function in reply["functions"] if function["self"]}


@pytest.fixture
def shop(module_collector, request):
    return Service(module_collector, request.node.name.replace("[", "-").rstrip("]"))


def test_spread_counts_the_part_of_an_upload_that_the_chart_draws(shop):
    for second, name in (0, "before"), (10, "spike"), (20, "after"):
        upload(shop, second, [(f"main;{name}", 1000), ("main;rare", 1)])
    inside = {"type": "samples", **during(11, 19)}
    assert shop.query("/v1/top", **inside)["total"] == 0
    assert shop.query("/v1/series", **inside)["series"][0]["points"][0]["rate"] == pytest.approx(100.1)

    top = shop.query("/v1/top", spread="true", **inside)
    assert selves(top) == {"spike": 800, "rare": 1}
    assert (top["total"], top["spread_uploads"], top["coverage"]["uploads"]) == (801, 1, 1)
    assert shop.query("/v1/flame", spread="true", **inside)["total"] == 801
    assert shop.query("/v1/lines", function="spike", spread="true", **inside)["total"] == 800
    assert shop.query("/v1/types", spread="true", **during(11, 19))["count"] == 1
    assert selves(shop.query("/v1/top", type="samples", spread="true", **during(9, 23))) == \
        {"before": 100, "spike": 1000, "after": 300, "rare": 1}


def test_spread_leaves_timed_samples_whole_beside_untimed_ones(shop):
    batch = Batch(None, START * SECOND, 10 * SECOND).add_samples([("untimed", 100)])
    shop.ingest(batch.add_samples([("early", 7, SECOND), ("late", 9, 6 * SECOND)]))
    assert selves(shop.query("/v1/top", type="samples", spread="true", **during(5, 8))) == {"untimed": 30, "late": 9}
    assert selves(shop.query("/v1/top", type="samples", spread="true", **during(0, 2))) == {"untimed": 20, "early": 7}


def test_a_counter_is_spread_and_widened_to_over_the_time_before_it(shop):
    for second, count in (0, 0), (10, 100), (20, 1100), (30, 1200):
        shop.ingest(pprof([("grow", count + 1)], time_ns=(START + second) * SECOND), cumulative="true")
    assert shop.query("/v1/top", type="samples", spread="true", **during(11, 19))["total"] == 800
    diff = shop.query("/v1/diff", type="samples", widen="true", base_from=START, base_until=START + 11,
                      **during(11, 19))
    assert (diff["base"]["total"], diff["candidate"]["total"]) == (100, 1000)


def test_widening_takes_a_cut_upload_from_the_base(shop):
    for second in range(0, 60, 10):
        upload(shop, second, [("main;serve", 1000), ("main;burn", 2000 * (second == 50))])
    upload(shop, -3000, [("main;batch", 1)], seconds=3600, instance="hourly")
    diff = shop.query("/v1/diff", type="samples", widen="true", per="instance_second", base_from=START,
                      base_until=START + 51, **during(51, 59))
    assert diff["base"]["until"] == diff["candidate"]["from"] == "2023-11-15T00:00:50Z"
    assert (diff["base"]["total"], diff["candidate"]["total"]) == (5000, 3000)
    assert [(each["name"], each["spike"]) for each in diff["functions"][:2]] == [("burn", True), ("main", False)]


def test_a_place_chooses_one_of_the_functions_with_a_name(shop):
    batch = Batch(None, START * SECOND, SECOND)
    small, large = (batch.script_frame("map", "my app.js", line) for line in (1, 11))
    shop.ingest(batch.add_samples([(["a", small], 2), (["b", large], 14_596), (["c", "map"], 30)]))
    for function, total, count in [("map my app.js:1:0", 2, 1), ("map my app.js:11:0", 14_596, 1), ("map :0:0", 30, 1),
                                   ("map", 14_628, 3), ("map my app.js:1", 0, 0)]:
        asked = {"type": "samples", "function": function, **during(0, 1)}
        lines = shop.query("/v1/lines", **asked)
        assert (lines["total"], lines["function_count"], lines["name"]) == (total, count, "map" if count else None)
        assert shop.query("/v1/series", **asked)["series"][0]["total"] == total
        assert shop.query("/v1/flame", direction="callers", **asked)["nodes"][0]["total"] == total


def test_a_heat_map_has_the_cells_that_a_range_selects(shop):
    upload(shop, 0, [("tick", 1, second * SECOND + 250 * MS) for second in range(10)] + [("burst", 5, 3999 * MS)])
    heat = shop.query("/v1/heatmap", type="samples", **during(-3600, 3600))
    assert (heat["time"], heat["column_ns"], heat["cell_ns"]) == (START, SECOND, 20 * MS)
    assert (heat["timed"], heat["total"], heat["max"]) == (True, 15, 5)
    cells = {(x, y): value for x, column in enumerate(heat["columns"]) for y, value in enumerate(column) if value}
    assert cells == {**{(second, 12): 1 for second in range(10)}, (3, 49): 5}
    assert selves(shop.query("/v1/top", type="samples", **during(3.98, 4.24))) == {"burst": 5}

    upload(shop, 30 * 86400, [("tick", 1, 0)])
    upload(shop, 86400, [("untimed", 4)])
    month = shop.query("/v1/heatmap", type="samples", **during(0, 31 * 86400))
    assert (month["column_ns"], len(month["columns"]), sum(map(sum, month["columns"]))) == (6 * 3600 * SECOND, 121, 20)


def test_a_search_keeps_the_stacks_of_a_flame_graph_that_it_finds(shop):
    upload(shop, 0, [("main;hash;rehash", 1), ("main;serve;Hash;read", 20), ("main;serve;write", 300)])

    def totals(path="/v1/flame", **parameters):
        reply = shop.query(path, type="samples", **during(0, 10), **parameters)
        assert reply["total"] == 321
        return [(node["name"], node["total"]) for node in reply["nodes"]]

    assert totals(q="HASH", max_nodes=1) == totals("/v1/diff/flame", q="hash", max_nodes=1) == [("(all)", 21)]
    assert totals(q="/^re/", function="serve") == [("serve", 20), ("Hash", 20), ("read", 20)]
    assert totals(q="main", function="serve") == [("serve", 0)]
    assert totals(q="serv", function="serve", max_nodes=1) == [("serve", 320)]
    assert totals(q="write", direction="callers") == [("(all)", 300), ("write", 300), ("serve", 300), ("main", 300)]


def test_whether_a_series_is_timed_does_not_change_with_sealing(collector):
    batch = Batch("idle", START * SECOND, 10 * SECOND).add_samples([("main", 0, 0)], "cpu", "nanoseconds")
    collector.ingest(batch, None)
    for _ in range(2):
        assert collector.query("/v1/series", type="cpu", step="1h", **during(0, 3600))["timed"] is True
        collector.restart()


def test_samples_without_times_have_no_heat_map(shop):
    upload(shop, 0, [("main", 5)])
    heat = shop.query("/v1/heatmap", type="samples", **during(0, 10))
    assert (heat["timed"], heat["columns"]) == (False, [])
    assert shop.query("/v1/series", type="samples", **during(0, 10))["timed"] is False


@pytest.mark.parametrize("path, by_value", [("/v1/top", "self"), ("/v1/diff", "value")], ids=["top", "diff"])
def test_functions_are_searched_sorted_and_paged(shop, path, by_value):
    upload(shop, 0, [(f"Step{number}", number) for number in range(1, 121)] + [('say"\\x', 500)])

    def names(**listing):
        reply = shop.query(path, type="samples", **listing, **during(0, 10))
        return reply["function_count"], [function["name"] for function in reply["functions"]]

    assert names(sort=by_value, offset=1, limit=2) == (121, ["Step120", "Step119"])
    assert names(sort=by_value, reverse="true", limit=2) == (121, ["Step1", "Step2"])
    assert names(sort="function", q="step1", offset=1, limit=2) == (32, ["Step10", "Step11"])
    assert names(sort="function", q=r"/^step\d?7$/", limit=2) == (10, ["Step7", "Step17"])
    assert names(q=r'/"\\/') == (1, ['say"\\x'])
    assert names(q="/(/") == (0, [])
    assert names(offset=500) == (121, [])


def test_a_breakdown_lists_every_group(shop):
    samples = [("main", 10 * number, {"route": f"/page/{number}"}) for number in range(1, 13)] + [("gc", 70)]
    shop.ingest(pprof(samples, time_ns=START * SECOND, duration_ns=10 * SECOND))

    def groups(**asked):
        reply = shop.query("/v1/breakdown", type="samples", group_by="route", **{**during(0, 10), **asked})
        return reply["group_count"], [(group["labels"]["route"], group["total"]) for group in reply["groups"]]

    assert groups(limit=2) == (13, [("/page/12", 120), ("/page/11", 110)])
    assert groups(q="E/1", sort="name", limit=2) == (4, [("/page/1", 10), ("/page/10", 100)])
    assert groups(limit=1, spread="true", **during(2, 7)) == (13, [("/page/12", 60)])
    assert "group_by" in shop.collector.get("/v1/breakdown", type="samples").problem(400)
