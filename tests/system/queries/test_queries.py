"""The parameters, replies and refusals of the routes in docs/reference/queries.md."""

import json
import time

import pytest

from native_builder import Batch, pb
from pprof_builder import pprof

T = 1700000400
SECOND = 10**9
ROUTES = ["top", "flame", "lines?function=f", "series", "export"]


def of(service, more=""):
    return f'{{service_name="{service}",{more}}}'


@pytest.fixture(scope="module")
def collector(start_module_collector):
    collector = start_module_collector()
    collector.ingest("main;a 1\n", "shop", labels={"zone": "eu-1"}, time=T)
    collector.ingest("main;b 10\n", "shop", labels={"zone": "us-1"}, time=T + 60)
    collector.ingest(pprof([("main;a", 100, {"zone": "eu-2", "bytes": 64}), ("main", 1000)]), "shop", time=T + 120)

    batch = Batch(start_ns=T * SECOND)
    process = batch.track("browser", kind=pb.Track.KIND_PROCESS, process_id=40)
    thread = batch.track("ui", parent=process, thread_id=41)
    batch.add_samples([("a", 1)], track=thread)
    batch.add_samples([("a", 10)], track=batch.track("fibre", kind=pb.Track.KIND_LANE, parent=thread))
    batch.add_samples([("b", 100)], track=batch.track("io", parent=process, thread_id=42))
    collector.ingest(batch, "app")
    return collector


@pytest.mark.parametrize("matchers, total", [
    ("", 1111), ('zone="eu-1"', 1), ('zone="eu-2"', 100), ('zone=~"eu.*"', 101), ('zone!~"eu.*"', 1010),
    ('zone=""', 1000), ('zone!=""', 111), ('zone=~"eu"', 0), ('bytes="64"', 100), ('nothing="x"', 0),
    ('nothing!="x"', 1111), ('zone=~".+", zone!="us-1", bytes=""', 1)])
def test_a_matcher_applies_to_the_label_or_else_to_the_attribute(collector, matchers, total):
    assert collector.total(selector=of("shop", matchers)) == total


@pytest.mark.parametrize("matchers, total", [
    ('thread_name="ui"', 11), ('thread_id="42"', 100), ('process_name="browser"', 111), ('process_id="40"', 111),
    ('lane="fibre"', 10), ('lane=""', 101)])
def test_tracks_can_be_selected(collector, matchers, total):
    assert collector.total(selector=of("app", matchers)) == total


def test_c1_names_that_differ_only_in_punctuation_are_selected_apart(collector):
    names = ["a-b", "a.b", "a_b", "a b", "a,b", "a/b"]
    for value, name in enumerate(names, 1):
        collector.ingest(f"f {value}\n", "c1", labels={name: "x"})
    for value, name in enumerate(names, 1):
        assert collector.total(selector=of("c1", f'"{name}"="x"')) == value
        [labelled] = [each for each in collector.query("/v1/series", type="samples", selector=of("c1"),
                                                       group_by=f'"{name}"')["series"] if each["labels"]]
        assert (labelled["labels"], labelled["total"]) == ({name: "x"}, value)
    assert collector.total(selector=of("c1", 'a.b="x"')) == 2
    assert collector.query("/v1/labels/a%20b/values")["values"] == ["x"]
    assert collector.query("/v1/labels/a%2Fb/values")["values"] == ["x"]


def test_series_group_by_labels_and_attributes_and_follow_a_function_across_services(collector):
    def series(**parameters):
        reply = collector.query("/v1/series", type="samples", selector='{service_name=~"shop|app"}', step="1m",
                                **parameters)
        return [(each["labels"], {point["time"] - T: point["value"] for point in each["points"]})
                for each in reply["series"]]

    assert series() == [({}, {0: 112, 60: 10, 120: 1100})]
    assert series(group_by="zone") == [({}, {0: 111, 120: 1000}), ({"zone": "eu-2"}, {120: 100}),
                                       ({"zone": "us-1"}, {60: 10}), ({"zone": "eu-1"}, {0: 1})]
    assert series(group_by="service_name, thread_name", limit=2) == [
        ({"service_name": "shop"}, {0: 1, 60: 10, 120: 1100}), ({"service_name": "app", "thread_name": "io"}, {0: 100})]
    assert series(function="a", group_by="service_name") == [({"service_name": "shop"}, {0: 1, 60: 0, 120: 100}),
                                                             ({"service_name": "app"}, {0: 11})]


def test_a_step_is_chosen_from_the_data_and_too_many_points_are_refused(collector):
    for at in range(0, 50, 10):
        collector.ingest(pprof([("f", 1)], time_ns=(T + at) * SECOND, duration_ns=10 * SECOND + 5000), "steps")
    assert collector.query("/v1/series", type="samples", selector=of("steps"))["step_ns"] == 10 * SECOND
    collector.ingest(pprof([("f", 1)], time_ns=T * SECOND, duration_ns=86400 * SECOND), "steps")
    assert collector.query("/v1/series", type="samples", selector=of("steps"))["step_ns"] == 300 * SECOND
    reply = collector.get("/v1/series", type="samples", selector=of("steps"), from_=0, step="1ms")
    assert "longer step" in reply.problem(413)


def test_labels_and_values_follow_the_selection(collector):
    names = collector.query("/v1/labels", selector=of("shop"))
    assert (names["labels"], names["attributes"]) == (["service_name", "zone"], ["bytes", "zone"])
    assert collector.query("/v1/labels", selector=of("shop"), until=T + 1)["attributes"] == []
    assert collector.query("/v1/labels", selector=of("app"))["attributes"] == [
        "lane", "process_id", "process_name", "thread_id", "thread_name"]
    assert collector.query("/v1/labels/zone/values")["values"] == ["eu-1", "eu-2", "us-1"]
    assert collector.query("/v1/labels/zone/values", selector='{bytes="64"}')["values"] == ["eu-2"]
    assert collector.query("/v1/labels/service_name/values", selector='{zone=~"eu.*"}')["values"] == ["shop"]


def test_an_ambiguous_type_lists_choices_that_work(collector):
    def send(value, unit, kind=pb.SampleType.KIND_BY_NAME, **parameters):
        collector.ingest(Batch(start_ns=T * SECOND).add_samples([("f", value)], "delay", unit, kind), "types",
                         **parameters)

    send(1, "nanoseconds")
    send(10, "nanoseconds", profile="mutex")
    assert collector.total("delay", selector=of("types")) == 11
    send(100, "nanoseconds", profile="block", labels={"odd": "yes"})
    send(1000, "cycles", profile="block", labels={"odd": "yes"})
    send(10000, "cycles", pb.SampleType.KIND_LEVEL, profile="block", labels={"odd": "yes"})

    expected = {":delay:nanoseconds": 1, "mutex:delay:nanoseconds": 10, "block:delay:nanoseconds": 100,
                "block:delay:cycles:amount": 1000, "block:delay:cycles:level": 10000}
    for route in ROUTES:
        detail = collector.get(f"/v1/{route}", type="delay", selector=of("types"), from_=0).problem(400)
        assert set(detail.split("one of: ")[1].split(", ")) == set(expected)
    listed = collector.query("/v1/types", selector=of("types"))["types"]
    assert {each["type"]: collector.total(each["type"], selector=of("types")) for each in listed} == expected
    assert collector.total("delay", selector=of("types", 'odd=""')) == 11


def test_a_type_has_one_spelling(collector):
    assert collector.total("sample", selector=of("shop")) == 1111
    assert collector.query("/v1/types", selector=of("shop"))["types"] == [
        {"type": "samples", "name": "samples", "unit": "count", "kind": "amount", "profile": "", "uploads": 3}]


def test_an_empty_selection_is_zeros(collector):
    nothing = {"type": "cpu", "selector": of("nobody")}
    top = collector.query("/v1/top", **nothing)
    assert (top["total"], top["unit"], top["functions"], top["coverage"]["uploads"]) == (0, "nanoseconds", [], 0)
    assert [node["total"] for node in collector.query("/v1/flame", root="main", **nothing)["nodes"]] == [0]
    assert collector.query("/v1/series", **nothing)["series"] == []
    assert collector.query("/v1/lines", function="f", **nothing)["lines"] == []
    assert collector.get("/v1/export", format="folded", **nothing).body == b""
    assert collector.ingest(collector.get("/v1/export", **nothing).body, "empty")["format"] == "pprof"


def test_the_range_is_the_last_hour_unless_given(collector):
    for value, age in [(1, 600), (10, 7200), (100, -3000)]:
        collector.ingest(f"f {value}\n", "recent", time=int(time.time()) - age)
    totals = [collector.get("/v1/top", type="samples", selector=of("recent"), **range).ok()["total"]
              for range in [{}, {"from_": "now-3h"}, {"until": "now+1d"}]]
    assert totals == [1, 11, 101]


@pytest.mark.parametrize("route, parameters, words", [
    *[(route, {"type": None, "selector": of("shop")}, "type is missing, as in type=cpu; the selection has samples")
      for route in ROUTES],
    ("top", {"selector": "{zone=eu}"}, "parameter selector: at character 7: expected a value in quotes"),
    ("top", {"from_": "yesterday"}, "parameter from"),
    ("top", {"from_": T + 1, "until": T}, "is after until"),
    ("top", {"limit": -1}, "parameter limit"),
    ("top", {"sort": "name"}, '"name" is not one of self, total'),
    ("flame", {"max_nodes": "many"}, "parameter max_nodes"),
    ("lines", {}, "parameter function is missing"),
    ("series", {"step": "0"}, "parameter step"),
    ("series", {"group_by": '"zone'}, "parameter group_by"),
    ("series", {"measure": "self"}, "needs a function"),
    ("export", {"format": "svg"}, '"svg" is not one of pprof, folded, speedscope')])
def test_a_bad_parameter_is_named(collector, route, parameters, words):
    assert words in collector.get(f"/v1/{route}", **{"type": "samples", "from_": 0, **parameters}).problem(400)


def test_lines(collector):
    batch = Batch()
    first, second, other = (batch.code_frame("f", "f.c", 3), batch.code_frame("f", "f.c", 9),
                            batch.code_frame("f", "other.c", 1))
    collector.ingest(batch.add_samples([([first], 1), ([first, "g", second], 10), ([second, second, "g"], 100),
                                        ([other], 1000)]), "lines")
    selection = {"type": "samples", "selector": of("lines")}
    reply = collector.query("/v1/lines", function="f", file="f.c", **selection)
    assert (reply["self"], reply["total"]) == (11, 111)
    assert reply["lines"] == [{"file": "f.c", "line": 3, "self": 1, "total": 11},
                              {"file": "f.c", "line": 9, "self": 10, "total": 110}]
    assert collector.query("/v1/top", **selection)["functions"][0] == {"name": "f", "self": 1011, "total": 1111}
    assert collector.query("/v1/top", granularity="lines", **selection)["functions"][0] == {
        "name": "f", "file": "other.c", "line": 1, "self": 1000, "total": 1000}


def test_script_functions_and_addresses(collector):
    batch = Batch()

    def script(name, line):
        batch.message.functions.add(name=batch.string(name), file=batch.string("app.js"), start_line=line,
                                    start_column=2, local_name=True, script=True)
        batch.message.code_frames.add(function=len(batch.message.functions))
        return len(batch.message.code_frames)

    def address(offset):
        batch.message.code_frames.add(module=1, offset=offset)
        return len(batch.message.code_frames)

    batch.message.modules.add(name=batch.string("/lib/libxul.so"))
    draw, first, second = script("draw", 1), script("(anonymous)", 5), script("(anonymous)", 8)
    collector.ingest(batch.add_samples([([draw, first, address(0x10)], 1), ([draw, second], 10),
                                        ([address(0x20)], 100)]), "script")
    selection = {"type": "samples", "selector": of("script")}

    functions = collector.query("/v1/top", **selection)["functions"]
    assert [(each["name"], each.get("line"), each["self"]) for each in functions] == [
        ("[libxul.so]", None, 101), ("(anonymous)", 8, 10), ("(anonymous)", 5, 0), ("draw", 1, 0)]
    scripts = collector.query("/v1/top", leaf="script", **selection)
    assert (scripts["total"], scripts["functions"]) == (
        111, [{"name": "draw", "file": "app.js", "line": 1, "column": 2, "self": 11, "total": 11}])
    assert collector.query("/v1/top", granularity="addresses", **selection)["functions"][0] == {
        "name": "[libxul.so]", "module": "/lib/libxul.so", "offset": "0x20", "self": 100, "total": 100}
    zoomed = [collector.query("/v1/flame", root=["draw", name], **selection)["nodes"][0]["total"]
              for name in ["(anonymous)", "(anonymous) app.js:8:2"]]
    assert zoomed == [11, 10]


def test_c14_every_export_of_awkward_names_parses_with_the_same_totals(collector):
    names = ["</script>", "=1+1", "a;b", "two\nlines", "cr\rlf", "ends in 5", '"\\', "\u2028"]
    collector.ingest(pprof([(["main", name], 10**i) for i, name in enumerate(names)] + [([], 3)]), "c14")
    selection = {"type": "samples", "selector": of("c14"), "from_": 0}
    top = collector.query("/v1/top", **selection)
    assert [each["name"] for each in top["functions"]] == [*reversed(names), "main"]

    for format in ["pprof", "folded"]:
        collector.ingest(collector.get("/v1/export", format=format, **selection).body, f"c14-{format}")
        again = collector.query("/v1/top", type="samples", selector=of(f"c14-{format}"))
        assert again["total"] == top["total"] == 11111114
        assert [each["self"] for each in again["functions"]] == [each["self"] for each in top["functions"]]
        assert format == "folded" or again["functions"] == top["functions"]

    speedscope = json.loads(collector.get("/v1/export", format="speedscope", **selection).body)
    assert sum(speedscope["profiles"][0]["weights"]) == top["total"]
    assert {frame["name"] for frame in speedscope["shared"]["frames"]} >= set(names)


def test_exports_keep_negative_values(collector):
    collector.ingest(pprof([("a", 5), ("a;b", -7), ("c", 2), ("c", -2)]), "signed")
    selection = {"type": "samples", "selector": of("signed"), "from_": 0}
    assert collector.get("/v1/export", format="folded", **selection).body == b"a 5\na;b -7\n"
    collector.ingest(collector.get("/v1/export", **selection).body, "signed-again")
    assert collector.total(selector=of("signed-again")) == -2
