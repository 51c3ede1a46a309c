"""Perfetto's own traces: the project's small ones, and real ones against what Perfetto's trace processor says."""

import json
import zlib

import pytest
from harness import run_command
from perfetto_builder import (BEGIN, CLEARED, COUNTER, END, INSTANT, NEEDS_STATE, atrace, event, message, monitor_wait,
                              snapshot, stacks, thread_track, trace)
from pprof_builder import varint

MAIN = thread_track(1, 10, 10, "main")
ONE_SLICE = [MAIN, event(100, BEGIN, "a"), event(300, END)]
APP = {2: {1: {1: 10, 3: ["com.shop", "--flag"]}, 2: [{1: 11, 3: 10, 2: "db"}, {1: 12, 3: 10, 2: "disk"}]}}


def read(service, *packets):
    reply = service.ingest(trace(*packets))
    assert reply["format"] == "perfetto"
    return reply


def by_name(rows, member):
    return {row["name"]: row[member] for row in rows}


def spans(service, member="wall_ns", **parameters):
    return by_name(service.query("/v1/spans", limit=0, **parameters)["spans"], member)


def selfs(service, type="samples"):
    functions = service.query("/v1/top", type=type, limit=1000)["functions"]
    return {name: value for name, value in by_name(functions, "self").items() if value}


def recording(service):
    [header] = service.query("/v1/recordings")["recordings"]
    return service.collector.get(f"/v1/recordings/{header['id']}").ok()


def attributes(owner):
    return {entry["key"]: entry["value"] for entry in owner.get("attributes", [])}


def coverage(service):
    return service.query("/v1/spans")["coverage"]


def test_slices_nest_in_any_order_and_descriptors_may_come_late(service):
    reply = read(service, event(900, END), event(200, BEGIN, "inner"), event(500, END), event(100, BEGIN, "outer"),
                 event(150, BEGIN, "load", track=2), event(950, END, track=2), event(160, INSTANT, "tap"),
                 {60: {1: 2, 5: 1, 2: "network"}}, MAIN)
    assert reply["warnings"] == [] and coverage(service)["complete"]
    assert spans(service, "self_wall_ns", matchers='thread_name="main"') == {"outer": 500, "inner": 300}
    assert spans(service, asynchronous="true", matchers='lane="network"') == {"load": 800}
    assert by_name(service.query("/v1/marks")["marks"], "count") == {"tap": 1}


@pytest.mark.parametrize("part, words", [({47: 7}, "flows"), ({6: {8: 7}}, "flows"), ({56: 1}, "call stacks"),
                                         ({26: {1: "cache"}}, "message types"), ({1040: {1: 2}}, "message types")])
def test_an_event_is_kept_without_the_parts_that_are_not_read_and_those_are_counted(service, part, words):
    [warning] = read(service, MAIN, event(100, BEGIN, "a", more=part), event(300, END, more=part))["warnings"]
    assert words in warning and spans(service) == {"a": 200} and coverage(service)["repairs"] == 2


def test_a_slice_on_the_global_track_may_end_on_another_thread(service):
    read(service, MAIN, event(100, BEGIN, "a", track=0),
         {10: 2, **thread_track(2, 10, 11, "worker")}, {10: 2, **event(300, END, track=0)}, event(900, INSTANT, "b"))
    assert spans(service, asynchronous="true") == {"a": 200}


def test_tracks_stand_for_threads_where_there_are_none(service):
    read(service, {60: {1: 1, 2: "stage"}}, event(100, BEGIN, "a"), event(300, END))
    assert spans(service) == {"a": 200}


def test_interning_defaults_and_incremental_clocks_belong_to_their_sequence(service):
    def start(sequence, name, microseconds):
        return {10: sequence, 13: CLEARED, 59: {58: 64, 11: {11: sequence, 31: 100 + sequence}},
                12: {2: {1: 1 << 40, 2: name}}, **snapshot((3, 1000 * microseconds), (64, microseconds, 1, 1000))}

    def step(sequence, microseconds, kind, cpu):
        return {10: sequence, 13: NEEDS_STATE, 8: microseconds, 11: {9: kind, 10: 1 << 40, 12: cpu}}

    date = 1_700_000_000 * 10**9
    read(service, snapshot((6, 5_000_000), (3, 1_000_000), (1, date)), MAIN, thread_track(2, 10, 11, "worker"),
         *({60: {1: 100 + track, 5: track, 8: {1: 1, 4: 1000, 5: 1}}} for track in (1, 2)),
         start(1, "first", 1000), start(2, "second", 2000), step(1, 0, BEGIN, 50), step(2, 5, BEGIN, 9),
         {8: 7, **MAIN}, step(1, 3, END, 4), step(2, 20, END, 6),
         start(1, "third", 3000), step(1, 1, BEGIN, 60), step(1, 30, END, 8))
    assert spans(service) == {"first": 10_000, "second": 20_000, "third": 30_000}
    assert spans(service, "cpu_ns") == {"first": 4000, "second": 6000, "third": 8000}
    stored = recording(service)
    assert (stored["start"][:19], attributes(stored)["clock_start_ns"]) == ("2023-11-14T22:13:20", 5_000_000)


def test_a_clock_follows_its_latest_snapshot_across_a_suspend(service):
    read(service, MAIN, {58: 3, **event(150, BEGIN, "a")}, {58: 3, **event(250, END)},
         snapshot((6, 100), (3, 100)), snapshot((6, 1200), (3, 200)))
    assert spans(service) == {"a": 1100}


def test_lost_state_cuts_open_slices_and_skips_what_relies_on_it(service):
    read(service, {13: CLEARED, 42: 1, **MAIN}, event(100, BEGIN, "open"), event(140, INSTANT, "last"),
         {42: 1, 13: NEEDS_STATE, **event(500, BEGIN, "unknown")},
         {13: CLEARED, **event(600, BEGIN, "later")}, event(700, END), event(800, END),
         {35: {1: [{3: 4}, {18: 2}]}}, {7: {1: {1: 1}}})
    assert (spans(service), spans(service, "cut")) == ({"open": 40, "later": 100}, {"open": 1, "later": 0})
    lost = coverage(service)
    assert (lost["dropped_other"], lost["skipped_records"], lost["complete"]) == (7, 2, False)


def test_a_trace_that_is_cut_short_gives_what_it_holds(service):
    reply = service.ingest(trace(*ONE_SLICE, event(400, BEGIN, "b"), event(450, INSTANT, "c"), event(500, END))[:-3])
    assert "cut short" in reply["warnings"][0]
    assert (spans(service), coverage(service)["skipped_records"]) == ({"a": 200, "b": 50}, 1)
    assert "whole packet" in service.upload(b"\x0a\x20\x50", format="perfetto").problem(400)


def test_compressed_packets(service):
    rest = trace(*ONE_SLICE[2:])
    zstd = b"\x28\xb5\x2f\xfd\x20" + bytes([len(rest)]) + (len(rest) << 3 | 1).to_bytes(3, "little") + rest
    service.ingest(message({1: [{50: zlib.compress(trace(*ONE_SLICE[:2]))}, {50: b"\xff" * 9}, {133: zstd}]}))
    assert (spans(service), coverage(service)["skipped_records"]) == ({"a": 200}, 1)


def test_compressed_packets_share_the_limit_on_inflated_size(start_collector):
    block = {50: zlib.compress(trace({36: b"x" * 400_000}))}
    collector = start_collector("--max-body", "512KiB", "--max-inflated", "1MiB")
    collector.ingest(trace(block))
    assert "inflate to more than" in collector.upload(trace(*[block] * 4)).problem(413)


def test_legacy_events(service):
    def legacy(step, phase, name, more=None, arguments=None):
        return {11: {1: step, 22: "cat", 23: name, 4: arguments, 6: {2: ord(phase), **(more or {})}}}

    read(service, {13: CLEARED, 44: {1: 10, 2: 11, 5: "old", 6: 1000}}, legacy(1, "B", "outer"),
         legacy(2, "X", "MinorGC", {3: 5, 4: 4}), legacy(10, "E", None), legacy(1, "b", "x", {6: 7}),
         legacy(1, "b", "y", {6: 7}), legacy(2, "e", "x", {6: 7}), legacy(4, "e", "y", {6: 7}),
         legacy(1, "C", "heap", arguments={10: "used", 4: 12}))
    assert spans(service, "self_wall_ns", matchers='thread_name="old"') == {"outer": 7000, "MinorGC": 5000}
    assert spans(service, asynchronous="true") == {"x": 3000, "y": 6000}
    assert service.query("/v1/pauses")["count"] == 1
    assert by_name(service.query("/v1/gauges")["gauges"], "max") == {"heap.used": 12}


def test_arguments_and_counters(service):
    arguments = [{10: "n", 4: -3}, {10: "d", 11: [{10: "on", 2: 1}, {10: "list", 12: [{5: 0.5}, {6: "text"}]}]},
                 {10: "json", 9: '{"a":{"b":1}}'}, {10: "old", 8: {1: 1, 2: "k", 3: {8: "v"}}}, {10: "p", 7: 255}]
    read(service, MAIN, event(1, BEGIN, "a", more={4: arguments}), event(2, END, more={4: {10: "result", 6: "ok"}}),
         {60: {1: 5, 2: "queue", 8: {4: 10, 5: 1}}}, {60: {1: 6, 2: "load", 8: {}}},
         event(3, COUNTER, track=5, more={30: 4}), event(4, COUNTER, track=5, more={30: 3}),
         event(5, COUNTER, track=6, more={44: 0.25}))
    assert attributes(recording(service)["timeline"]["spans"][0]) == {
        "n": -3, "d.on": True, "d.list.0": 0.5, "d.list.1": "text", "json.a.b": 1, "old.k": "v", "p": "0xff",
        "result": "ok"}
    assert by_name(service.query("/v1/gauges")["gauges"], "max") == {"queue": 70, "load": 0.25}


def test_perf_samples_with_symbols_that_follow(service):
    def sample(time, stack):
        return {8: time, 13: NEEDS_STATE, 66: {2: 10, 3: 11, 4: stack}}

    read(service, APP, {13: CLEARED, 12: stacks("main;_ZN4shop5parseEv", "main;?"), 59: {12: {1: {2: 100, 4: 1}}}},
         sample(1, 1), sample(2, 1), sample(3, 2), sample(4, 9), {66: {17: 5}}, {66: {18: 2}}, {66: {18: 4}},
         {61: {1: "/lib/libapp.so", 2: b"\xab\xcd", 3: {1: 48, 2: [{1: "inlined", 3: 4}, {1: "draw"}]}}})
    assert selfs(service, "cpu") == {"shop::parse()": 20_000_000, "inlined": 10_000_000, "(truncated)": 10_000_000}
    answer = service.query("/v1/top", 'thread_name="db",process_name="com.shop"', type="samples")
    assert (by_name(answer["functions"], "total")["draw"], answer["coverage"]["dropped_samples"]) == (1, 6)


def test_a_stack_that_android_could_not_unwind_is_cut(service):
    read(service, {13: CLEARED, 12: stacks("main;parse", "ERROR INVALID_MAP;parse")},
         {8: 1, 66: {2: 10, 3: 10, 4: 1}}, {8: 2, 66: {2: 10, 3: 10, 4: 2, 16: 5}})
    answer = service.query("/v1/top", type="samples")
    assert (answer["total"], answer["coverage"]["truncated_value"], answer["coverage"]["complete"]) == (2, 1, False)


def test_samples_of_chrome_and_of_v8(service):
    def part(sequence, name, data):
        return {10: sequence, 8: 5000, 11: {23: name, 4: {10: "data", 9: json.dumps(data)}, 6: {2: ord("P"), 6: 1}}}

    nodes = [{"id": 1, "callFrame": {"functionName": "(root)"}},
             {"id": 2, "parent": 1, "callFrame": {"functionName": "spin", "url": "a.js"}}]
    read(service, {13: CLEARED, 44: {1: 10, 2: 10, 5: "main", 6: 1}, 12: stacks("main;paint")},
         {54: {1: [1, 1], 2: [10, 10]}}, {10: 2, **thread_track(2, 10, 11, "profiler")},
         part(2, "ProfileChunk", {"cpuProfile": {"nodes": nodes, "samples": [2, 2, 2]}, "timeDeltas": [1, 4, 6]}),
         part(1, "Profile", {"startTime": 5}))
    assert (selfs(service), selfs(service, "wall")) == ({"paint": 2, "spin": 3}, {"spin": 10_000})
    assert service.total(matchers='thread_name="main"') == 5


def test_heap_dumps_count_each_allocation_once(service):
    def dump(time, *samples):
        return {8: time, 37: {5: {1: 10, 2: [dict(zip((1, 2, 3, 5, 6), sample)) for sample in samples]}}}

    read(service, {12: stacks("main;load", "main;draw")}, dump(10**9, (1, 100, 40, 2, 1), (2, 50, 50, 1, 1)),
         dump(2 * 10**9, (1, 300, 100, 5, 2)))
    assert (selfs(service, "alloc_space"), selfs(service, "inuse_space")) == ({"load": 300, "draw": 50}, {"load": 200})


def test_atrace_across_cpus(service):
    read(service, atrace((150, 10, "E"), (400, 10, "E|10"), (500, 11, "F|10|fetch|3"), (510, 11, "H|10|jobs|4"), cpu=1),
         atrace((90, 10, "E|10"), (100, 10, "B|10|doFrame"), (110, 10, "B|10|a|b"), (200, 10, "S|10|fetch|3"),
                (210, 10, "G|10|jobs|sync|4"), (220, 10, "C|10|depth|-2"), (230, 10, "I|10|tap"), (240, 10, "hello")),
         APP)
    assert spans(service, matchers='process_name="com.shop"') == {"doFrame": 300, "a|b": 40}
    assert spans(service, asynchronous="true") == {"fetch": 300, "sync": 300}
    assert by_name(service.query("/v1/gauges")["gauges"], "max") == {"depth": -2}
    assert coverage(service)["skipped_records"] == 1


def test_a_ring_buffer_is_read_from_when_every_cpu_has_events(service):
    read(service, atrace((100, 10, "B|10|ended on the other"), (600, 10, "B|10|whole"), more={10: 50}),
         atrace((700, 10, "E|10"), cpu=1, more={10: 500, 3: 1}))
    assert spans(service) == {"whole": 100}
    assert (coverage(service)["skipped_records"], coverage(service)["dropped_other"]) == (1, 1)


def test_who_blocked_the_main_thread(service, tmp_path):
    def packed(*values):
        return b"".join(map(varint, values))

    # The first owner has only the runtime's number, which is also another thread's id. The second is as in Android 14.
    lines = (monitor_wait(1000, 2000, 10, 10, "Ui.draw", "db", 12, "Db.query", owner_tid=11)
             + monitor_wait(900, 1800, 10, 11, "Db.query", "disk", 12, "Disk.sync"))
    switches = {1: packed(800, 400, 400), 2: packed(0, 2, 0), 3: packed(12, 0, 12), 5: ["disk", "idle"],
                6: packed(0, 1, 0), 7: packed(1500), 8: packed(12)}
    (tmp_path / "app.pftrace").write_bytes(trace(
        APP, atrace(*lines),
        {12: {26: {1: 1, 2: "io_schedule"}}, 1: {1: 1, 4: switches, 2: {1: 1500, 18: {1: 12, 2: 1}}}}))
    run_command("push", tmp_path / "app.pftrace", "--service", service.name, "--server", service.collector.url)
    answer = service.query("/v1/contention")
    assert (answer["count"], answer["main_thread_blocked_ns"], answer["chained"]) == (2, 1000, 1)
    assert by_name(answer["holders"], "blocked_ns") == {"Db.query": 1000, "Disk.sync": 900}
    assert by_name(answer["root_holders"], "blocked_ns") == {"Disk.sync": 1900}
    assert by_name(answer["holder_states"], "duration_ns") == {"Running": 500, "D": 300, "R": 100}
    assert by_name(answer["kernel_functions"], "duration_ns") == {"io_schedule": 300}
    assert "Waiter (1).java:9" in recording(service)["timeline"]["waits"][0].values()


def test_a_holder_is_known_from_its_other_waits_and_may_get_stuck_later(service):
    read(service, APP, atrace(*monitor_wait(100, 200, 10, 10, "Ui.draw", "db", 3, "Db.query"),
                              *monitor_wait(110, 190, 10, 12, "Disk.read", "db", 3, "Db.query", 11, waiters=1),
                              *monitor_wait(120, 180, 10, 11, "Db.query", "net", 4, "Net.send", 13)))
    [chain] = service.query("/v1/contention")["chains"]
    assert (chain["waiter"], chain["holders"]) == ("Ui.draw", ["Db.query", "Net.send"])


def test_a_wait_that_outlasts_the_trace_counts_until_its_end(service):
    read(service, APP, atrace(*monitor_wait(1000, None, 10, 10, "Ui.draw", "gone", 77, "Db.query"),
                              (6000, 11, "C|10|tick|1")))
    assert service.query("/v1/contention")["main_thread_blocked_ns"] == 5000


def test_a_frame_is_over_budget_when_it_misses_its_deadline(service):
    def frame(token, expected, actual, on_time):
        common = {2: token, 4: 10, 5: "Main#0"}
        return [{8: expected[0], 76: {3: {1: 2 * token, **common}}}, {8: expected[1], 76: {5: {1: 2 * token}}},
                {8: actual[1], 76: {5: {1: 2 * token + 1}}},
                {8: actual[0], 76: {4: {1: 2 * token + 1, **common, 7: on_time, 9: 1 if on_time else 64}}}]

    read(service, APP, *frame(1, (100, 116), (100, 110), 1), *frame(2, (200, 216), (210, 219), 0),
         *frame(3, (300, 316), (300, 317), 1), {8: 400, 76: {4: {1: 99, 2: 4, 4: 10}}})
    answer = service.query("/v1/frames")
    assert (answer["duration_ns"], answer["over_budget"], answer["unfinished"]) == (36, 1, 1)
    assert service.query("/v1/frames", 'jank_type="App Deadline Missed"')["over_budget"] == 1


@pytest.fixture
def known(corpus, service):
    def ingest(name):
        assert service.ingest(corpus / "perfetto" / name)["format"] == "perfetto"
        values = json.loads((corpus / "perfetto/expected.json").read_text())[name]["values"]
        return {key: value["rows"] for key, value in values.items()}
    return ingest


def test_chromium_sample(known, service):
    expected = known("chromium-156.pftrace")
    counts, walls = ({**spans(service, member), **spans(service, member, asynchronous="true")}
                     for member in ("count", "wall_ns"))
    assert {row["name"]: walls[row["name"]] for row in expected["longest"]} == by_name(expected["longest"], "ns")
    assert counts["work"] == 1 and coverage(service)["complete"]
    assert service.total() == expected["v8_samples"][0]["n"]
    leaves = selfs(service)
    assert all(leaves[row["name"]] == row["n"] for row in expected["v8_leaves"] if row["name"])


def test_builder_sample(known, service):
    expected = known("builder-callstacks.pftrace")
    assert (spans(service), selfs(service)) == (by_name(expected["slices"], "dur"), by_name(expected["leaves"], "n"))


def test_android_sample(known, service):
    expected = known("android-api32-startup-warm.perfetto-trace")
    waits, frames = service.query("/v1/contention"), service.query("/v1/frames")
    assert (waits["count"], waits["blocked_ns"]) == (expected["monitor"][0]["n"], expected["monitor"][0]["ns"])
    for row in expected["actual_frames"]:
        kind = service.query("/v1/frames", f'jank_type="{row["jank_type"]}"')
        # The known sum has a -1 for each frame that never ended.
        assert (kind["count"] + kind["unfinished"], kind["duration_ns"] - kind["unfinished"]) == (row["n"], row["ns"])
    assert frames["over_budget"] == 1
