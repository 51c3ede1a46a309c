"""The Connect querier service, with the requests that Grafana and Profiles Drilldown make."""

import gzip
import json

import pytest

from pprof_builder import field, packed
from querier import CPU, IN_USE, SAMPLES, SPAN_ID, call, points_of, send_fleet, stacks_of

START = 1_700_000_007
START_MS = START * 1000
RANGE = {"start": START_MS, "end": START_MS + 30_000}
SERVICE = "/querier.v1.QuerierService/"
JSON = {"Content-Type": "application/json"}
API = '{service_name="api",}'


@pytest.fixture(scope="module")
def fleet(module_collector):
    send_fleet(module_collector.url, START)
    return module_collector


def flame(fleet, method="SelectMergeStacktraces", **request):
    return call(fleet.url, method, **{"profileTypeID": SAMPLES, "label_selector": API, **RANGE, **request})


def test_what_there_is_to_select(fleet):
    assert [each["ID"] for each in call(fleet.url, "ProfileTypes")["profileTypes"]] == [IN_USE, CPU, SAMPLES]
    assert call(fleet.url, "ProfileTypes", start="1000", end=4000) == {"profileTypes": []}
    assert call(fleet.url, "GetProfileStats") == {
        "dataIngested": True, "oldestProfileTime": str(START_MS), "newestProfileTime": str(START_MS + 15_000)}
    series = call(fleet.url, "Series", label_names=["service_name", "__profile_type__"], **RANGE)["labelsSet"]
    assert [[label["value"] for label in each["labels"]] for each in series] == [
        [IN_USE, "api"], [CPU, "api"], [CPU, "db"], [SAMPLES, "api"], [SAMPLES, "db"]]

    names = call(fleet.url, "LabelNames", matchers=[API])["names"]
    assert [name for name in names if not name.startswith("__")] == ["pyroscope_spy", "route", "service_name", "zone"]
    assert call(fleet.url, "LabelValues", name="zone", matchers=[API])["names"] == ["eu", "us"]
    assert call(fleet.url, "LabelValues", name="zone",
                matchers=[API, f'{{__profile_type__="{IN_USE}"}}'])["names"] == ["eu"]
    assert call(fleet.url, "LabelValues", name="__name__", matchers=['{__unit__!="bytes"}'])["names"] == ["process_cpu"]


def test_dotted_names_are_listed_only_for_a_client_that_can_quote_them(collector):
    assert call(collector.url, "GetProfileStats") == {}
    collector.ingest("a 1\n", labels={"k8s.pod": "one"})
    for accept, listed in ("*/*", False), ("*/*; allow-utf8-labelnames=true", True):
        reply = collector.request("POST", SERVICE + "LabelNames", "{}", {**JSON, "Accept": accept})
        assert ("k8s.pod" in reply.ok()["names"]) == listed


def test_a_flame_graph_in_protobuf(fleet):
    request = field(1, SAMPLES) + field(2, '{zone="eu"}') + field(3, START_MS) + field(4, START_MS)
    reply = fleet.request("POST", SERVICE + "SelectMergeStacktraces", gzip.compress(request),
                          {"Content-Type": "application/proto", "Content-Encoding": "gzip"})
    levels = [0, 6, 0, 0], [0, 4, 1, 1, 0, 2, 2, 3], [1, 3, 3, 2]
    assert reply.headers["Content-Type"] == "application/proto"
    assert reply.body == field(1, b"".join(field(1, name) for name in ["total", "a", "b", "c"]) +
                               b"".join(field(2, packed(1, level)) for level in levels) + field(3, 6) + field(4, 3))


@pytest.mark.parametrize("request_, stacks", [
    ({}, {"a;b": 7, "a": 2, "c": 4, "d;e": 4}),
    ({"maxNodes": 2}, {"a;b": 7, "a": 2, "other": 8}),
    ({"label_selector": '{route="/pay",__name__="process_cpu"}'}, {"a;b": 1}),
    ({"stackTraceSelector": {"call_site": [{"name": "a"}]}}, {"a;b": 7, "a": 2}),
    ({"method": "SelectMergeSpanProfile", "spanSelector": [SPAN_ID.upper()]}, {"a;b": 6}),
    ({"profileTypeID": IN_USE}, {"a;grow": 1000})])
def test_flame_graphs(fleet, request_, stacks):
    assert stacks_of(flame(fleet, **request_)["flamegraph"]) == stacks


def test_no_data_is_no_flame_graph(fleet):
    assert flame(fleet, start=1000, end=4000) == flame(fleet, label_selector='{__name__="memory"}') == {}


def test_each_point_covers_the_step_that_ends_at_it(fleet):
    def points(**request):
        return points_of(flame(fleet, "SelectSeries", **{"step": 10, **request}))

    assert points() == {(): [(START_MS, 11), (START_MS + 20_000, 6)]}
    assert points(start=START_MS - 1) == {(): [(START_MS + 9999, 11), (START_MS + 19_999, 6)]}
    assert points(groupBy=["zone"]) == {("eu",): [(START_MS, 6), (START_MS + 20_000, 6)], ("us",): [(START_MS, 5)]}
    assert list(points(groupBy=["zone"], limit=1)) == [("eu",)]
    assert points(aggregation="TIME_SERIES_AGGREGATION_TYPE_AVERAGE")[()][0] == (START_MS, 5.5)
    assert points(profileTypeID=IN_USE, step=30) == {(): [(START_MS, 1000), (START_MS + 30_000, 1000)]}


def test_the_merged_profile_in_json(fleet):
    profile = flame(fleet, "SelectMergeProfile", stackTraceSelector={"call_site": [{"name": "d"}]})
    names = {each["id"]: profile["stringTable"][int(each.get("name", 0))] for each in profile["function"]}
    locations = {each["id"]: names[each["line"][0]["functionId"]] for each in profile["location"]}
    assert [([locations[each] for each in sample["locationId"]], sample["value"]) for sample in profile["sample"]] == [
        (["e", "d"], ["4"])]
    assert len(flame(fleet, format="PROFILE_FORMAT_PPROF")["pprof"]["profile"]["sample"]) == 4


def test_both_forms_of_a_diff(fleet):
    sides = {name: {"profileTypeID": SAMPLES, "labelSelector": f'{{zone="{zone}"}}', **RANGE}
             for name, zone in [("left", "eu"), ("right", "us")]}
    graph = call(fleet.url, "Diff", **sides)["flamegraph"]
    assert (graph["leftTicks"], graph["rightTicks"], graph["total"]) == ("12", "5", "17")
    rendered = fleet.get("/pyroscope/render-diff", **{
        name + part: value for name, side in sides.items() for part, value in
        [("Query", SAMPLES + side["labelSelector"]), ("From", side["start"]), ("Until", side["end"])]}).ok()
    assert (rendered["metadata"]["format"], rendered["leftTicks"], rendered["flamebearer"]["numTicks"]) == ("double",
                                                                                                            12, 17)
    for each in graph, rendered["flamebearer"]:
        assert [stacks_of(each, side, 2) for side in (0, 1)] == [{"a;b": 6, "a": 2, "c": 4}, {"a;b": 1, "d;e": 4}]


def test_render_has_a_flame_graph_and_timelines(fleet):
    def render(**parameters):
        return fleet.get("/pyroscope/render", **{"query": SAMPLES + API, "from": START, "until": START + 30,
                                                 **parameters})

    def timeline(*samples):
        return {"startTime": START - START % 15, "durationDelta": 15, "samples": list(samples)}

    reply = render(groupBy="route", format="json").ok()
    assert stacks_of(reply["flamebearer"]) == {"a;b": 7, "a": 2, "c": 4, "d;e": 4}
    assert (reply["flamebearer"]["numTicks"], reply["metadata"]["format"]) == (17, "single")
    assert reply["timeline"] == timeline(11, 6, 0)
    assert reply["groups"] == {"*": timeline(10, 6, 0), "/pay": timeline(1, 0, 0)}
    assert stacks_of(render(maxNodes=2).ok()["flamebearer"]) == {"a;b": 7, "a": 2, "other": 8}
    assert render(aggregation="avg").ok()["timeline"] == timeline(6, 6, 0)
    assert render(query=IN_USE).ok()["timeline"]["samples"][:2] == [1000, 1000]
    assert sum(render(**{"from": 0, "until": "now"}).ok()["timeline"]["samples"]) == 17
    nothing = render(query=SAMPLES + '{zone="none"}').ok()
    assert (nothing["flamebearer"]["numTicks"], nothing["timeline"]) == (0, timeline(0, 0, 0))
    for name, value in ("query", None), ("format", "dot"), ("aggregation", "max"):
        refusal = render(**{name: value})
        assert refusal.status == 400 and name in refusal.json()["message"]


def test_side_services(fleet):
    assert fleet.request("POST", "/settings.v1.SettingsService/Get", "{}", JSON).ok() == {}
    flags = fleet.request("POST", "/capabilities.v1.FeatureFlagsService/GetFeatureFlags", "{}", JSON).ok()
    assert flags == {"featureFlags": [{"name": "utf8LabelNames", "enabled": True}]}


@pytest.mark.parametrize("method, body, content_type, status, code, words", [
    ("SelectHeatmap", {}, "json", 501, "unimplemented", "SelectHeatmap"),
    ("SelectMergeStacktraces", {"profileTypeID": "cpu"}, "json", 400, "invalid_argument", "name:sample_type"),
    ("SelectMergeStacktraces", {"profileTypeID": CPU, "labelSelector": "{a"}, "json", 400, "invalid_argument",
     "selector"),
    ("SelectSeries", {"profileTypeID": CPU, "step": "NaN"}, "json", 400, "invalid_argument", "step"),
    ("Series", {"start": 2, "end": 1}, "json", 400, "invalid_argument", "after"),
    ("Series", {"matchers": 5}, "json", 400, "invalid_argument", "matchers"),
    ("Series", b"\x0a\x05ab", "proto", 400, "invalid_argument", "protobuf"),
    ("Series", b"", "grpc", 415, "unimplemented", "gRPC")])
def test_errors_are_connects(fleet, method, body, content_type, status, code, words):
    reply = fleet.request("POST", SERVICE + method, json.dumps(body) if isinstance(body, dict) else body,
                          {"Content-Type": f"application/{content_type}"})
    assert (reply.status, reply.json()["code"]) == (status, code)
    assert words in reply.json()["message"]
