"""Queries over only the samples inside slow render frames, or inside chosen spans."""

import random

from native_builder import Batch, pb

MS = 10**6
SECOND = 10**9
START = 1_700_000_000
START_NS = START * SECOND


def selves(collector, **parameters):
    reply = collector.query("/v1/top", type="samples", **parameters)
    return {function["name"]: function["self"] for function in reply["functions"] if function["self"]}


def at(*times_ms):
    """One sample at each time, in a function named after it."""
    return [(f"at{time_ms}", 1, time_ms * MS) for time_ms in times_ms]


def test_a_function_planted_in_slow_render_frames_ranks_first(collector):
    rng = random.Random(4)
    batch = Batch(start_ns=START_NS)
    ui, worker = batch.track("ui", thread_id=1, main=True), batch.track("worker", thread_id=2)
    ui_samples, inside, slow_count = [], {"decode_image": 0, "draw": 0}, 0
    for number in range(200):
        slow = rng.random() < 0.06
        slow_count += slow
        start_ms = number * 50
        functions = ["draw"] * 10 + ["decode_image"] * (rng.randrange(15, 30) if slow else 0)
        batch.message.render_frames.add(time_ns=start_ms * MS, duration_ns=len(functions) * MS, budget_ns=16 * MS,
                                        track=ui)
        ui_samples += [(f"main;{name}", 1, (start_ms + ms) * MS) for ms, name in enumerate(functions)]
        ui_samples += [("main;poll", 1, (start_ms + ms) * MS) for ms in range(len(functions), 50, 5)]
        for name in functions if slow else []:
            inside[name] += 1
    batch.add_samples(ui_samples, track=ui)
    batch.add_samples([("run;compress", 2, ms * MS) for ms in range(10_000)], track=worker)
    collector.ingest(batch)
    collector.ingest("main;untimed 11\n", time=START)

    for _ in "in memory", "sealed":
        everything = collector.query("/v1/top", type="samples")
        assert [function["name"] for function in everything["functions"][:3]] == ["compress", "draw", "poll"]
        reply = collector.query("/v1/top", type="samples", cohort="over_budget")
        assert reply["functions"][0]["name"] == "decode_image"
        assert selves(collector, cohort="over_budget") == inside
        assert reply["cohort"] == {"intervals": slow_count, "render_frames": slow_count, "spans": 0,
                                   "selected_value": everything["total"], "untimed_value": 11}
        assert selves(collector, cohort="within_budget") == {"draw": 10 * (200 - slow_count)}
        assert collector.total(cohort="over_budget", outside=True) == everything["total"] - reply["total"] - 11
        assert collector.query("/v1/flame", type="samples", cohort="over_budget")["total"] == reply["total"]
        folded = collector.get("/v1/export", type="samples", from_=0, format="folded", cohort="over_budget")
        assert sorted(folded.body.decode().splitlines()) == [f"main;{name} {count}" for name, count in inside.items()]
        collector.restart()


def test_an_interval_holds_its_start_and_lasts_for_its_work(collector):
    batch = Batch(start_ns=START_NS)
    ui = batch.track("ui")
    frames = batch.message.render_frames
    frames.add(time_ns=10 * MS, duration_ns=5 * MS, work_ns=8 * MS, budget_ns=6 * MS, track=ui)
    frames.add(time_ns=30 * MS, duration_ns=6 * MS, budget_ns=6 * MS, track=ui)
    frames.add(time_ns=40 * MS, duration_ns=9 * MS, track=ui)
    frames.add(time_ns=50 * MS, budget_ns=0, track=ui)
    collector.ingest(batch.add_samples(at(9, 10, 17, 18, 31, 41, 51), track=ui))
    assert selves(collector, cohort="over_budget") == {"at10": 1, "at17": 1}
    assert selves(collector, cohort="within_budget") == {"at31": 1}
    assert selves(collector, cohort="over_budget", from_=f"{START}.016") == {"at17": 1}


def test_spans_are_chosen_by_name_and_duration(collector):
    batch = Batch(start_ns=START_NS)
    ui = batch.track("ui")
    for name, start_ms, wall_ms in ("load", 0, 50), ("load", 10, 5), ("load", 100, 10), ("save", 200, 50):
        batch.message.spans.add(time_ns=start_ms * MS, wall_ns=wall_ms * MS, name=batch.string(name), track=ui)
    batch.message.render_frames.add(time_ns=20 * MS, duration_ns=SECOND, budget_ns=MS, track=ui)
    collector.ingest(batch.add_samples(at(12, 40, 105, 210, 300), track=ui))
    assert selves(collector, span="load") == {"at12": 1, "at40": 1, "at105": 1}
    assert selves(collector, span="load", span_min="50ms") == {"at12": 1, "at40": 1}
    assert selves(collector, span="load", span_max="10ms") == {"at12": 1, "at105": 1}
    assert selves(collector, span_min="11ms") == {"at12": 1, "at40": 1, "at210": 1}
    assert selves(collector, span="load", cohort="over_budget") == {"at40": 1, "at105": 1}
    assert selves(collector, span="load", outside=True) == {"at210": 1, "at300": 1}
    assert selves(collector, span="absent") == {}


def test_a_thread_is_followed_across_uploads_by_its_id(collector):
    first = Batch(start_ns=START_NS, duration_ns=SECOND, instance="one")
    for track in first.track("ui", process_id=5, thread_id=7), first.track("nameless"):
        first.message.spans.add(time_ns=900 * MS, wall_ns=300 * MS, name=first.string("load"), track=track,
                                attributes=first.attributes({"page": "home"}))
    collector.ingest(first)
    collector.restart()
    for instance in "one", "two":
        batch = Batch(start_ns=START_NS + SECOND, duration_ns=SECOND, instance=instance)
        batch.add_samples([("other_thread", 1, 0)], track=batch.track("ui", process_id=5, thread_id=8))
        batch.add_samples([("no_id", 1, 0)], track=batch.track("nameless"))
        batch.add_samples([("other_process", 1, 0)], track=batch.track("ui", process_id=6, thread_id=7))
        batch.add_samples([(instance, 1, 0), ("late", 1, 200 * MS)],
                          track=batch.track("renamed", process_id=5, thread_id=7))
        collector.ingest(batch)
    assert selves(collector, span="load") == {"one": 1}
    assert selves(collector, span="load", from_=START + 1, selector='{thread_name="renamed"}') == {"one": 1}


def test_a_render_frame_on_a_lane_follows_the_lanes_spans(collector):
    batch = Batch(start_ns=START_NS)
    threads = {name: batch.track(name, thread_id=number) for number, name in enumerate("ab")}
    busy, idle = (batch.track(name, kind=pb.Track.KIND_LANE) for name in ("with spans", "without"))
    batch.message.spans.add(time_ns=0, wall_ns=1, lane=busy, track=threads["a"])
    batch.message.render_frames.add(time_ns=0, duration_ns=10 * MS, budget_ns=1, lane=busy)
    batch.message.render_frames.add(time_ns=20 * MS, duration_ns=10 * MS, budget_ns=1, lane=idle)
    for name, track in threads.items():
        batch.add_samples([(f"{name}{ms}", 1, ms * MS) for ms in (5, 15, 25)], track=track)
    collector.ingest(batch)
    unrelated = Batch(start_ns=START_NS)
    collector.ingest(unrelated.add_samples(at(25), track=unrelated.track("b", thread_id=1)))
    assert selves(collector, cohort="over_budget") == {"a5": 1, "a25": 1, "b25": 1}


def test_bad_cohorts_are_refused(collector):
    assert "over_budget" in collector.get("/v1/top", type="cpu", cohort="slow").problem(400)
    assert "span_max" in collector.get("/v1/top", type="cpu", span_min="2s", span_max="1s").problem(400)
    assert "needs a cohort" in collector.get("/v1/top", type="cpu", outside=True).problem(400)
