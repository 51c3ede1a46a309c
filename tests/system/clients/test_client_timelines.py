"""libstackwell's instrumentation calls, from a program to the queries that answer for them."""

import contextlib

import pytest

from client_harness import RELEASE, SANITIZED, Endpoint, functions_of, host, record, running
from harness import wait_for

MEMORY_GAUGES = {"resident_bytes", "heap_bytes"}
MS = 10**6


def play(service, scenario, build=SANITIZED, **variables):
    record(service, host(scenario, build, "instrumented"), rate=1000, **variables)


def by_name(rows):
    return {row["name"]: row for row in rows}


def burners(service, **parameters):
    return {name for name in functions_of(service, **parameters)[1] if name.startswith("burn_")}


def test_spans_nest_and_share_out_their_costs(service):
    play(service, "spans", heap="true")
    reply = service.query("/v1/spans")
    spans = by_name(reply["spans"])
    assert {name: span["count"] for name, span in spans.items()} == {"request": 5, "handler": 5, "parse": 5, "query": 5}
    assert (reply["cut"], reply["max_depth"], reply["coverage"]["repairs"]) == (0, 2, 0)
    assert reply["self_wall_ns"] == spans["request"]["wall_ns"]
    assert reply["self_cpu_ns"] == spans["request"]["cpu_ns"]
    assert spans["handler"]["cpu_ns"] is None
    assert (spans["parse"]["cpu_ns"], spans["query"]["cpu_ns"]) == pytest.approx((100 * MS, 200 * MS), rel=0.1)
    assert spans["query"]["wall_ns"] > spans["query"]["cpu_ns"] + 20 * MS
    assert spans["request"]["allocated_bytes"] == spans["parse"]["self_allocated_bytes"] == 15000
    assert spans["request"]["self_allocated_bytes"] == 0
    assert burners(service, span="parse") == {"burn_in_parse"}


def test_labels_traces_and_span_ids_select_records(service):
    play(service, "spans")
    groups = service.query("/v1/spans", name="request", group_by="route")["groups"]
    assert {group["labels"]["route"]: group["count"] for group in groups} == {"/cart": 3, "/search": 2}
    assert service.query("/v1/counters", 'route="/cart"')["counters"][0]["total"] == 3
    assert service.total("cpu", matchers='route="/cart"') == pytest.approx(180 * MS, rel=0.2)
    for matcher in 'trace_id="0123456789abcdef00000000000000ff"', 'span_id="fedcba9800000001"':
        assert service.query("/v1/spans", matcher)["count"] == 4
        assert service.total("cpu", matchers=matcher) == pytest.approx(60 * MS, rel=0.3)

    timelines = [service.query(f"/v1/recordings/{header['id']}")["timeline"] for header in service.recordings()]
    spans = {span["id"]: span for timeline in timelines for span in timeline.get("spans", [])}
    parse = next(span for span in spans.values() if span["name"] == "parse")
    assert spans[parse["parent_id"]]["name"] == "handler"
    assert burners(service, matchers=f'span_id="{parse["id"]}"') == {"burn_in_parse"}


def test_misuse_is_harmless_and_shows(service):
    play(service, "misuse")
    reply = service.query("/v1/spans")
    assert {span["name"]: (span["count"], span["cut"]) for span in reply["spans"]} == {
        "outer": (1, 0), "forgotten": (1, 1), "(other)": (1, 0), "in a reused buffer 0": (1, 0),
        "in a reused buffer 1": (1, 0), "deep": (256, 255), "left by its thread": (1, 1), "open at the stop": (1, 1)}
    assert (reply["coverage"]["dropped_spans"], reply["coverage"]["repairs"]) == (44, 0)
    assert [mark["name"] for mark in service.query("/v1/marks", f'long="{"é" * 64}"')["marks"]] == ["é" * 127]
    assert {gauge["name"] for gauge in service.query("/v1/gauges")["gauges"]} == MEMORY_GAUGES
    assert service.query("/v1/frames")["unfinished"] == 1


def test_a_lane_carries_its_spans_and_labels_between_threads(service):
    # ASan cannot follow swapcontext.
    play(service, "lanes", RELEASE)
    spans = by_name(service.query("/v1/spans")["spans"])
    assert (spans["download"]["count"], spans["download"]["cut"]) == (2, 0)
    assert spans["download"]["cpu_ns"] == pytest.approx(120 * MS, rel=0.1)
    assert spans["schedule"]["self_cpu_ns"] == pytest.approx(80 * MS, rel=0.1)
    on_lane = service.query("/v1/spans", 'lane="downloader",file="atlas.png"', group_by="thread_id")
    assert [group["count"] for group in on_lane["groups"]] == [1, 1]
    assert burners(service, matchers='lane="downloader",file="atlas.png"') == {"burn_in_download"}
    assert burners(service, span="download") == {"burn_in_download"}
    assert burners(service, matchers='lane=""') == {"burn_in_scheduler"}


def test_a_planted_slow_render_frame_is_found_with_its_cause_and_its_code(service):
    play(service, "slow-render-frame")
    frames = service.query("/v1/frames")
    assert (frames["count"], frames["over_budget"], frames["with_gap"], frames["with_cpu"]) == (20, 1, 19, 20)
    assert {cause["name"]: (cause["count"], cause["over_budget"]) for cause in frames["causes"]} == {
        "vsync": (20, 1), "scroll": (19, 0), "resize": (1, 1)}
    assert burners(service, cohort="over_budget") == {"burn_in_slow_layout"}
    assert burners(service, cohort="within_budget") == {"burn_in_quick_layout"}


def test_minutes_in_the_background_make_no_slow_render_frame(service):
    play(service, "background", RELEASE)
    frames = service.query("/v1/frames")
    assert (frames["count"], frames["over_budget"], frames["unfinished"]) == (5, 1, 1)
    assert [cause["name"] for cause in frames["causes"] if cause["over_budget"]] == ["vsync", "stall"]
    assert 800 * MS <= frames["work_ns"] < 60_000 * MS <= frames["percentiles"]["gap"]["max_ns"]
    assert 60_000 * MS <= frames["coverage"]["paused_ns"] < 90_000 * MS
    spans = service.query("/v1/spans")
    assert (spans["count"], spans["cut"]) == (1, 1) and spans["wall_ns"] < 60_000 * MS


def test_a_pause_records_nothing_and_is_no_drop(service):
    play(service, "paused")
    assert burners(service) == {"burn_in_query"}
    assert service.query("/v1/counters")["counters"] == []
    coverage = service.query("/v1/top", type="cpu")["coverage"]
    assert coverage["paused_ns"] >= 299 * MS and coverage["dropped_samples"] < 50


def test_counters_are_exact_at_any_rate_beside_gauges_marks_and_pauses(service):
    play(service, "points")
    [counter] = service.query("/v1/counters")["counters"]
    assert (counter["name"], counter["total"]) == ("bytes", 3 * 400_000) and counter["count"] < 500
    [gauge] = [gauge for gauge in service.query("/v1/gauges")["gauges"] if gauge["name"] not in MEMORY_GAUGES]
    assert (gauge["count"], gauge["series_count"], gauge["min"], gauge["max"]) == (3, 1, 2, 4)
    assert [mark["name"] for mark in service.query("/v1/marks")["marks"]] == ["ready"]
    [pause] = service.query("/v1/pauses")["pauses"]
    assert (pause["name"], pause["count"]) == ("gc", 1) and pause["total_ns"] >= 20 * MS


def test_each_span_of_a_flood_arrives_or_is_counted(service):
    play(service, "flood", RELEASE)
    spans = service.query("/v1/spans")
    assert spans["count"] > 10_000
    assert spans["count"] + spans["coverage"]["dropped_spans"] == 100_000
    assert spans["coverage"]["overhead_ns"] > 0


def test_an_idle_program_says_who_it_is_and_what_memory_it_has():
    with contextlib.closing(Endpoint()) as endpoint:
        with running(host("idle", RELEASE, "instrumented"), endpoint.url, upload_interval="100ms", labels="zone=eu"):
            wait_for(lambda: len(endpoint.requests) >= 4, "four uploads")
            batches = endpoint.batches()
    assert {batches[-1].strings[point.name - 1].decode() for point in batches[-1].points} == MEMORY_GAUGES
    assert batches[-1].labels and batches[-1].ByteSize() < 600
    assert len({batch.batch_id for batch in batches}) == len(batches)
