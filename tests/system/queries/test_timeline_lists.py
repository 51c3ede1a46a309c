"""Pages of the timeline routes' lists, single records, and answers about one recording or a stretch of it."""

import gzip
import json

import pytest

import timeline_batches
from native_builder import Batch
from timeline_batches import MS, SECOND, START, START_NS


@pytest.fixture(scope="module")
def ids(module_collector):
    return timeline_batches.seed(module_collector)


@pytest.fixture
def ask(module_collector, ids):
    return lambda path, service, **more: module_collector.query(path, selector=f'{{service_name="{service}"}}', **more)


def column(rows, member="name"):
    return [row[member] for row in rows]


def self_ms(flame):
    return {node["name"]: node["self"] / MS for node in flame["nodes"] if node["self"]}


def test_search_order_and_pages_cover_every_holder(ask):
    usual = ask("/v1/contention", "locks")
    assert (usual["holder_count"], len(usual["holders"]), usual["lock_count"]) == (121, 100, 2)
    assert usual["other_threads_blocked_ns"] == usual["blocked_ns"] - 880 * MS
    assert column(ask("/v1/contention", "locks", sort="main_thread", limit=2)["holders"]) == ["hold120", "hold0"]
    found = ask("/v1/contention", "locks", list="root_holders", q="HOLD11", sort="name", reverse=True, offset=9)
    assert (found["root_holder_count"], column(found["root_holders"])) == (11, ["hold110", "hold11"])
    assert "holders" not in found
    assert column(ask("/v1/contention", "locks", list="holder_states", sort="count")["holder_states"]) == [
        "Running", "Sleeping"]


def test_a_wait_has_its_recording_and_its_holders_states(ask, ids):
    (wait,) = ask("/v1/records", "locks", holder="hold120")["records"]
    assert (wait["recording"], wait["duration_ns"], wait["thread"], wait["holder_thread"], wait["name"]) == (
        ids["locks"], 880 * MS, "main", "owner", "lock 0")
    assert [(state["name"], state["duration_ns"]) for state in wait["holder_states"]] == [
        ("Sleeping", 500 * MS), ("Running", 120 * MS)]
    assert ask("/v1/records", "locks", kind="wait", name="lock 1")["record_count"] == 60
    stretch = {"from_": START + 3.5, "until": START + 5}
    assert column(ask("/v1/records", "locks", **stretch)["records"], "holder") == ["hold4"]
    assert column(ask("/v1/records", "locks", **stretch, overlapping=True)["records"], "holder") == ["hold3", "hold4"]


def test_the_waits_of_a_chain_are_those_that_it_counts(collector):
    batch = Batch(start_ns=START_NS)
    for number, (waiter, holder, held_up_by) in enumerate([("a", "b", [2]), ("b", "c", []), ("a", "b", [])], 1):
        batch.message.waits.add(time_ns=0, duration_ns=number, id=number, held_up_by=held_up_by,
                                waiter={"method": batch.string(waiter)}, holder={"method": batch.string(holder)})
    collector.ingest(batch)
    for narrowing, durations in ({"chain": ["a", "b", "c"]}, [1]), ({"root_holder": "c"}, [2, 1]), \
            ({"waiter": "a"}, [3, 1]):
        assert column(collector.query("/v1/records", **narrowing)["records"], "duration_ns") == durations


def test_pages_of_many_records_join_up(collector):
    batch = Batch(start_ns=START_NS)
    durations = [number * 7919 % 2000 for number in range(2000)]
    for number, duration in enumerate(durations):
        batch.message.spans.add(time_ns=number, wall_ns=duration, name=batch.string("ab"[duration % 2]))
    collector.ingest(batch)
    for order, expected in ({}, range(1999, -1, -1)), ({"reverse": True}, range(2000)), ({"sort": "start"}, durations):
        page = collector.query("/v1/records", **order, offset=30, limit=5)
        assert (page["record_count"], column(page["records"], "duration_ns")) == (2000, list(expected[30:35]))
    page = collector.query("/v1/records", name="a", limit=2)
    assert (page["record_count"], column(page["records"], "duration_ns")) == (1000, [1998, 1996])
    assert "render_frame" in collector.get("/v1/records", kind="frames").problem(400)


def test_markers_are_searched_by_their_attributes(ask):
    found = ask("/v1/records", "browser", kind=["mark", "span"], q="/page/59", sort="name")["records"]
    assert [(mark["name"], mark["detail"]) for mark in found] == [
        ("Content event", "url=/page/59"), ("Parent event", "url=/page/59")]


def test_render_frames_without_a_cause_and_their_budget(ask):
    frames = ask("/v1/frames", "player", uncaused=True)
    assert [(cause["name"], cause["count"], cause["mean_work_ns"], cause["over_budget_share"])
            for cause in frames["causes"]] == [("", 3, 4 * MS, 0), ("seek", 1, 100 * MS, 1)]
    assert (frames["budget_ns"], frames["over_budget_share"], frames["sampled_over_budget"]) == (16 * MS, 0.25, 1)
    assert column(ask("/v1/frames", "player")["causes"]) == ["seek"]
    assert [ask("/v1/records", "player", **each)["record_count"] for each in ({"uncaused": True}, {"cause": "seek"})
            ] == [3, 1]


def test_there_is_no_one_budget_if_any_render_frame_has_another(collector):
    batch = Batch(start_ns=START_NS)
    for number in range(12):
        batch.message.render_frames.add(time_ns=number, duration_ns=number, budget_ns=16 if number else 8,
                                        attributes=batch.attributes({"screen": "tv" if number else "phone"}))
    collector.ingest(batch)
    reply = collector.query("/v1/frames", group_by="screen", list="groups", sort="count", reverse=True, limit=1)
    assert (reply["budget_ns"], reply["group_count"], column(reply["groups"], "budget_ns")) == (None, 2, [8])


def test_a_selector_chooses_one_recording_before_and_after_sealing(collector):
    sent = [collector.ingest(Batch(start_ns=START_NS + number * SECOND, duration_ns=SECOND)
                             .add_samples([("work", 1 << number % 40)], "cpu", "nanoseconds")
                             .add_samples([("heap", number)], "inuse_space", "bytes"))["id"] for number in range(80)]
    for _ in range(2):
        one = f'{{__recording__="{sent[5]}"}}'
        assert [collector.total(type, selector=one) for type in ("cpu", "inuse_space")] == [32, 5]
        assert collector.total("cpu", selector=f'{{__recording__=~"{sent[0]}|{sent[1]}"}}') == 3
        assert collector.total("cpu", selector=f'{{__recording__!="{sent[5]}"}}') == 2 * (2**40 - 1) - 32
        assert collector.query("/v1/series", type="cpu", selector=one)["series"][0]["total"] == 32
        assert column(collector.query("/v1/recordings", selector=one)["recordings"], "id") == [sent[5]]
        collector.restart()


@pytest.mark.parametrize("position, names",
                         [(0, ["early", "layout", "paint"]), (1, ["layout", "paint"]), (2, ["late"])])
def test_a_render_frame_that_crosses_two_uploads_is_whole_in_both(module_collector, ids, position, names):
    sent = ids["player"]
    reply = module_collector.get(f"/v1/recordings/{sent[position]}", neighbours=True).ok()
    assert sorted(column(reply["timeline"]["spans"])) == names
    assert len(reply["tracks"]) == 1
    assert [reply.get("previous"), reply["id"], reply.get("next")] == [None, *sent, None][position:position + 3]
    assert sorted(reply["sources"]) == sorted(sent[:2] if position < 2 else sent[2:])
    alone = module_collector.get(f"/v1/recordings/{sent[position]}").ok()
    assert (reply["types"], reply["counts"]) == (alone["types"], alone["counts"])


def test_recordings_of_the_same_time_are_not_joined(module_collector, ids):
    assert module_collector.get(f"/v1/recordings/{ids['browser']}", neighbours=True).ok()["sources"] == [ids["browser"]]


def test_a_flame_graph_of_spans_has_their_parts_in_the_range(ask):
    assert self_ms(ask("/v1/spans/flame", "page")) == {"outer": 375, "first": 250, "second": 375}
    stretch = ask("/v1/spans/flame", "page", from_=START + 0.25, until=START + 0.75)
    assert self_ms(stretch) == {"outer": 125, "first": 125, "second": 250}
    assert column(stretch["nodes"], "depth") == [0, 1, 2, 2]
    assert self_ms(ask("/v1/spans/flame", "page", from_=START + 0.625, until=START + 0.75)) == {"second": 125}
    assert [ask("/v1/spans", service)["sampled"] for service in ("page", "player")] == [0, 4]


def test_a_pause_that_processes_share_counts_once(module_collector, ids):
    assert module_collector.get(f"/v1/recordings/{ids['browser']}").ok()["coverage"]["paused_ns"] == 300 * MS


def test_what_a_reader_leaves_out_is_skipped_and_says_nothing_about_waits(collector):
    events = [{"ph": "X", "ts": 1, "dur": 1, "name": "whole", "pid": 1, "tid": 1}, {"ph": "X", "name": "no time"}]
    collector.ingest(json.dumps({"traceEvents": events}))
    coverage = collector.query("/v1/spans")["coverage"]
    assert (coverage["skipped_records"], coverage["dropped_other"]) == (1, 0)
    coverage = collector.query("/v1/contention")["coverage"]
    assert (coverage["complete"], coverage["uploads"]) == (True, 0)


def test_a_pprof_export_opens_at_the_chosen_type(module_collector, ids):
    def export(type):
        reply = module_collector.get(f"/v1/recordings/{ids['player'][0]}/export", format="pprof", type=type)
        return gzip.decompress(reply.body)

    # They differ only in default_sample_type, which is field 14: the key 0x70, and then a string's number.
    cpu, allocated = export("cpu"), export("alloc_space")
    assert [cpu[at - 1] for at in range(len(cpu)) if cpu[at] != allocated[at]] == [0x70]
