"""The browsers' formats through /v1/ingest, with files that the tests make."""

import json
import random
import re
from pathlib import Path

import pytest

import harness
from browser_files import SMALL, START_MS, gecko_thread, large_gecko, table


@pytest.fixture(scope="module")
def shared_collector(start_module_collector):
    return start_module_collector()


def reordered(value, arrange):
    if isinstance(value, dict):
        return {key: reordered(value[key], arrange) for key in arrange(list(value))}
    return [reordered(item, arrange) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("format", SMALL)
def test_the_way_a_file_was_saved_makes_no_difference(shared_collector, format):
    value = SMALL[format]
    chance = random.Random(1)
    saved = [json.dumps(value, separators=(",", ":"), ensure_ascii=False),
             json.dumps(value, indent="\t"),
             "\ufeff" + json.dumps(value),
             "\r\n" + json.dumps(value, indent=2).replace("\n", "\r\n").replace("/", "\\/") + "\r\n\r\n",
             json.dumps(reordered(value, reversed)),
             *(json.dumps(reordered(value, lambda keys: chance.sample(keys, len(keys)))) for _ in range(3))]
    results = []
    for number, text in enumerate(saved):
        reply = shared_collector.ingest(text, service=f"{format}-{number}", time=START_MS // 1000)
        recording = shared_collector.get(f"/v1/recordings/{reply['id']}").ok()
        assert (reply["format"], reply["warnings"]) == (format, [])
        results.append({key: recording[key] for key in ["types", "duration_ns", "attributes", "tracks", "timeline"]})
    assert results[0]["types"][0]["total"] > 0
    assert all(result == results[0] for result in results)


@pytest.mark.parametrize("format", SMALL)
def test_a_file_that_is_cut_short_is_refused(shared_collector, format):
    text = json.dumps(SMALL[format], indent=1)[:-20]
    detail = shared_collector.upload(text, service="cut").problem(400)
    assert f"line {len(text.splitlines())}" in detail and "cut short" in detail
    assert shared_collector.query("/v1/recordings", selector='{service_name="cut"}')["recordings"] == []


@pytest.mark.parametrize("value, seems", [
    ({"name": "app", "version": "1.0.0"}, 'a JSON object with the keys "name", "version"'),
    ({"snapshot": {"meta": {}}, "nodes": [1, 2], "edges": [], "samples": []}, 'the keys "snapshot", "nodes"'),
    ({"meta": {"version": 2}, "data": []}, 'the keys "meta", "data"'),
    ([{"id": 1}], 'a JSON array that starts with an object with the keys "id"'),
    ({**SMALL["gecko"], "meta": {"version": 3}}, "a Gecko profile of version 3"),
])
def test_other_json_is_refused_with_what_it_seemed_to_be(shared_collector, value, seems):
    assert seems in shared_collector.upload(json.dumps(value)).problem(415)


def event(phase, name, time_us, **members):
    return {"ph": phase, "name": name, "ts": time_us, "pid": 1, "tid": 1, **members}


def test_a_trace_is_dated_by_the_start_of_tracing_and_not_by_its_oldest_event(service):
    service.ingest(json.dumps({"metadata": {"startTime": "2024-01-01T12:00:00.000Z"}, "traceEvents": [
        event("R", "navigationStart", 1000 * 10**6), event("I", "TracingStartedInBrowser", 1300 * 10**6),
        event("X", "task", 1301 * 10**6, dur=5)]}))
    assert service.recordings()[0]["start"] == "2024-01-01T11:55:00Z"
    assert service.query("/v1/spans", from_="2024-01-01T12:00:01Z", until="2024-01-01T12:00:02Z")["count"] == 1


@pytest.mark.parametrize("clock_us", [10**12, START_MS * 1000], ids=["since boot", "since 1970"])
def test_a_mark_without_a_time_does_not_stretch_a_trace(service, clock_us):
    reply = service.ingest(json.dumps([event("I", "mark", 0), event("X", "task", clock_us, dur=5)]))
    assert "a ts of 0" in reply["warnings"][0]
    assert service.recordings()[0]["duration_ns"] == 5000
    assert service.query("/v1/marks")["count"] == 1


def test_a_long_trace_may_begin_at_zero(service):
    events = [event("I", "mark", 0), event("X", "compile", 0, dur=10**9), event("X", "link", 10**9, dur=5)]
    assert service.ingest(json.dumps(events))["warnings"] == []
    assert service.recordings()[0]["duration_ns"] == 10**12 + 5000


def test_a_trace_whose_arguments_were_stripped_is_read(service):
    names = [("M", "thread_name"), ("M", "process_name"), ("P", "Profile"), ("P", "ProfileChunk"), ("I", "CpuProfile")]
    events = [event(phase, name, 1, args=args) for phase, name in names
              for args in ("__stripped__", {"name": "__stripped__", "data": "__stripped__"})]
    service.ingest(json.dumps([*events, event("X", "task", 1, dur=5, args="__stripped__")]))
    assert service.query("/v1/spans")["self_wall_ns"] == 5000


def test_operations_in_flight_are_counted_apart_from_slices(service):
    service.ingest(json.dumps([event("X", "task", 0, dur=10), event("X", "outlasting", 5, dur=10),
                               event("b", "fetch", 1, cat="net", id=1), event("e", "fetch", 901, cat="net", id=1)]))
    spans = service.query("/v1/spans", group_by="lane", step="1s")
    assert (spans["count"], spans["wall_ns"], spans["asynchronous_count"]) == (2, 20_000, 1)
    assert sorted(group["labels"].get("lane", "") for group in spans["groups"]) == ["", "overlapping"]
    operations = service.query("/v1/spans", asynchronous=True)
    assert [(span["name"], span["wall_ns"]) for span in operations["spans"]] == [("fetch", 900_000)]
    assert service.query("/v1/top", type="samples", span="fetch")["cohort"]["spans"] == 1


def test_a_run_of_equal_event_delays_takes_few_rows_and_counts_in_full(service):
    delays_ms = [0] * 500 + [7, 8] + [2] * 498
    samples = table("stack time eventDelay", [[0, time_ms, delay] for time_ms, delay in enumerate(delays_ms)])
    profile = {**SMALL["gecko"], "threads": [{**gecko_thread(0, 0, functions=1), "samples": samples}]}
    reply = service.ingest(json.dumps(profile))
    [gauge] = service.query("/v1/gauges")["gauges"]
    assert (gauge["count"], gauge["mean"], gauge["min"], gauge["max"]) == (1000, sum(delays_ms) * 1000, 0, 8 * 10**6)
    assert service.collector.get(f"/v1/recordings/{reply['id']}").ok()["counts"]["points"] == 28


@pytest.mark.parametrize("samples, markers", [(20_000, 0), (0, 10_000)], ids=["samples", "markers"])
def test_a_large_gecko_profile_needs_under_four_times_its_size(start_collector, monkeypatch, samples, markers):
    # The sanitizers' own memory would swamp the figure.
    monkeypatch.setattr(harness, "BINARY", harness.ROOT / "build/bin/stackwell")
    collector = start_collector()
    body, threads = large_gecko(100_000_000, samples, markers)
    collector.ingest(body)
    peak_kib = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{collector.process.pid}/status").read_text())[1]
    assert int(peak_kib) * 1024 < 4 * len(body)
    assert collector.total("samples") == threads * samples
    spans = collector.query("/v1/spans")
    assert spans["count"] + spans["asynchronous_count"] + collector.query("/v1/marks")["count"] == threads * markers
