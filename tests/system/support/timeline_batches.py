"""Uploads whose timelines need more than one page of a list, or more than one recording, to be seen whole."""

import json

from native_builder import Batch, pb
from symbol_files import AddressBatch

MS = 10**6
SECOND = 10**9
START = 1_700_000_000
START_NS = START * SECOND


def holders_batch():
    """121 holders. Number N makes one thread wait for 1000 - N ms, and only the last, for 880 ms, the main thread."""
    batch = Batch("locks", START_NS, 200 * SECOND, instance="phone")
    worker, main, owner = batch.track("worker"), batch.track("main", main=True), batch.track("owner")
    for number in range(121):
        wait = batch.message.waits.add(
            time_ns=number * SECOND, duration_ns=(1000 - number) * MS, lock=batch.string(f"lock {number % 2}"),
            waiter=pb.Wait.Party(method=batch.string("ask"), track=main if number == 120 else worker),
            holder=pb.Wait.Party(method=batch.string(f"hold{number}"), track=owner))
        wait.holder_states.add(name=batch.string("Running"), duration_ns=number * MS, count=2)
        wait.holder_states.add(name=batch.string("Sleeping"), duration_ns=500 * MS, count=1)
    return batch


def crossing_batches():
    """Three uploads of a second. A render frame of 100 ms begins 40 ms before the second, which has it and `paint`;
    `layout` ended in the first. Each upload also has a quick render frame without a cause."""
    batches = [Batch("player", START_NS + number * SECOND, SECOND, instance="tv", labels={"version": "3.1"})
               for number in range(3)]
    for batch, spans in zip(batches, [[("early", 100, 5), ("layout", 960, 30)], [("paint", 0, 60)], [("late", 9, 5)]]):
        main = batch.track("main", thread_id=7, main=True)
        batch.message.render_frames.add(time_ns=500 * MS, duration_ns=4 * MS, budget_ns=16 * MS, track=main)
        for name, at_ms, wall_ms in spans:
            batch.message.spans.add(time_ns=at_ms * MS, wall_ns=wall_ms * MS, name=batch.string(name), track=main)
        batch.add_samples([(f"main;{name}", wall_ms * MS, at_ms * MS) for name, at_ms, wall_ms in spans], "cpu",
                          "nanoseconds", track=main)
        batch.add_samples([("main;allocate", 4096)], "alloc_space", "bytes")
    batches[1].message.render_frames.add(time_ns=-40 * MS, duration_ns=100 * MS, budget_ns=16 * MS, track=1,
                                         causes=batches[1].attributes({"seek": True}))
    return batches


def browser_batch():
    """Two processes, each with a thread called GeckoMain, 60 markers, and the same pause of 300 ms."""
    batch = Batch("browser", START_NS, SECOND)
    for process_id, name in (1, "Parent"), (2, "Content"):
        process = batch.track(name, kind=pb.Track.KIND_PROCESS, process_id=process_id)
        thread = batch.track("GeckoMain", parent=process, process_id=process_id, thread_id=process_id)
        batch.add_samples([(f"run{name}", process_id * MS, ms * MS) for ms in range(0, 1000, 100)], "cpu",
                          "nanoseconds", track=thread)
        for number in range(60):
            batch.message.points.add(time_ns=number * 10 * MS, name=batch.string(f"{name} event"), track=thread,
                                     attributes=batch.attributes({"url": f"/page/{number}"}))
        batch.message.blind_spots.add(time_ns=600 * MS, duration_ns=300 * MS)
    return batch


def webkit_profile():
    """`outer` runs for a second. It calls `first` from 125 to 375 ms, and `second` from 500 to 875 ms."""
    def node(name, start, seconds, *children):
        return {"functionName": name, "calls": [{"startTime": START + start, "totalTime": seconds}],
                "children": children}

    return json.dumps({"rootNodes": [node("outer", 0, 1, node("first", 0.125, 0.25), node("second", 0.5, 0.375))]})


def early_batch():
    """A span that ended before the recording began, and samples of which a quarter has no symbols."""
    batch = AddressBatch("early", START_NS, SECOND)
    for name, time_ns in ("before", -5 * SECOND), ("during", 0):
        batch.message.spans.add(time_ns=time_ns, wall_ns=100 * MS, name=batch.string(name))
    stacks = 5 * [["main"], ["main"], ["main"], [batch.address("ab" * 20, 16)]]
    return batch.add_samples([(stack, MS, number * MS) for number, stack in enumerate(stacks)], "cpu", "nanoseconds")


def safari_recording():
    records = [{"type": "layout", "eventType": "paint", "startTime": 1.1, "endTime": 1.2}, {"type": "network"}]
    return json.dumps({"version": 1, "recording": {"startTime": 1, "endTime": 2, "records": records}})


def seed(collector):
    """Returns the recordings' ids."""
    def send(batch):
        return collector.ingest(batch, service=None)["id"]

    twin = Batch("browser", START_NS, SECOND).add_samples([("another_upload", MS, 0)], "cpu", "nanoseconds")
    send(twin)
    return {"locks": send(holders_batch()), "player": [send(batch) for batch in crossing_batches()],
            "browser": send(browser_batch()), "early": send(early_batch()),
            "safari": collector.ingest(safari_recording(), "safari", time=START_NS // SECOND)["id"],
            "webkit": collector.ingest(webkit_profile(), "page", file_name="café.json")["id"]}
