"""The pages of a Field capture become one recording, in which everything counts once."""

import concurrent.futures
import json
import random

from field_capture import PAGE, PAGES, RECORDS, page

WHOLE = {"spans": RECORDS, "self_wall_ns": RECORDS * 2_000_000, "frames": RECORDS, "over_budget": RECORDS // 10,
         "samples": RECORDS, "pauses": 2, "gc_collections": 5, "dropped_samples": 3, "recordings": 1}


def stored(collector):
    """Over the default range, which ends at the present."""
    spans, frames, pauses, counters, recordings = (
        collector.get(f"/v1/{route}").ok() for route in ("spans", "frames", "pauses", "counters", "recordings"))
    top = collector.get("/v1/top", type="samples").ok()
    return {"spans": spans["count"], "self_wall_ns": spans["self_wall_ns"], "frames": frames["count"],
            "over_budget": frames["over_budget"], "samples": top["total"], "pauses": pauses["count"],
            "gc_collections": counters["counters"][0]["total"], "recordings": len(recordings["recordings"]),
            "dropped_samples": top["coverage"]["dropped_samples"]}


def test_a_page_sent_again_is_a_duplicate_and_never_a_conflict(collector):
    replies = [collector.ingest(body) for body in PAGES]
    assert len({reply["id"] for reply in replies}) == 1
    assert not any(reply["duplicate"] for reply in replies)
    assert all(collector.ingest(body)["duplicate"] for body in PAGES)
    for body in PAGES:
        collector.ingest(body, labels={"zone": "a"}, key="retry")
        collector.ingest(json.dumps({"name": "reply", "uid": "m1", "payload": json.loads(body)}, indent=2))
    assert stored(collector) == WHOLE


def test_pages_survive_restarts_and_kills_between_them(collector):
    collector.ingest(PAGES[0])
    collector.kill()
    collector.start().ingest(page(10, 45), stack_after=9)
    collector.restart().ingest(page(30, 50))
    collector.kill()
    collector.start().ingest(PAGES[2], stack_after=39)
    assert stored(collector) == WHOLE
    collector.restart().ingest(page(0, RECORDS, formatVersion=3, document="game"))
    assert stored(collector) == WHOLE


def test_overlapping_pages_from_many_senders(collector):
    chance = random.Random(3)
    uploads = [(page(first, min(first + 15, RECORDS)), chance.choice([None, first - 1])) for first in range(1, RECORDS)]
    chance.shuffle(uploads)
    collector.ingest(page(0, 1))
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda upload: collector.ingest(upload[0], stack_after=upload[1]), uploads))
    assert stored(collector) == WHOLE


def test_samples_without_code_frames_can_be_sent_again_later(collector):
    assert "stackFrames" in collector.upload(PAGES[2]).problem(409)
    assert collector.query("/v1/spans")["count"] == 0
    for body in PAGES:
        assert not collector.ingest(body)["duplicate"]
    assert stored(collector) == WHOLE


def test_pages_pushed_after_the_fact_are_not_in_the_future(collector, tmp_path):
    start = json.dumps({"captureId": "capture-1", "recording": True, "elapsedMs": 0.001, "durationMs": 30000})
    for number, body in enumerate([start, *PAGES]):
        (tmp_path / f"page-{number}.json").write_text(body)
    collector.command("push", *sorted(tmp_path.iterdir()), "--service", "test")
    assert stored(collector) == WHOLE


def test_later_pages_keep_to_the_time_of_the_first(collector):
    collector.ingest(PAGES[0], time=1700000000)
    collector.ingest(PAGES[1])
    assert collector.query("/v1/spans", from_=1700000000, until=1700000001)["count"] == 2 * PAGE


def test_a_late_page_does_not_take_the_capture_back_a_stage(collector):
    capture = collector.ingest(PAGES[0])["id"]
    collector.ingest(page(PAGE, RECORDS, stackState="processing", stackSampleCount=0, stackSamples=[]))
    assert {"key": "stack_state", "value": "ready"} in collector.get(f"/v1/recordings/{capture}").ok()["attributes"]


def test_services_and_captures_are_joined_apart(collector):
    collector.ingest(PAGES[0], "one")
    collector.ingest(PAGES[0], "two")
    collector.ingest(page(0, PAGE, captureId="capture-2"), "one")
    assert collector.total() == 3 * PAGE
    assert len(collector.query("/v1/recordings")["recordings"]) == 3


def test_a_deleted_capture_can_be_sent_again(collector):
    [capture] = {collector.ingest(body)["id"] for body in PAGES}
    collector.request("DELETE", f"/v1/recordings/{capture}").ok()
    collector.kill()
    collector.start()
    for body in PAGES:
        collector.ingest(body)
    assert stored(collector) == WHOLE


def test_cohorts_see_the_samples_of_later_pages_on_the_render_thread(collector):
    collector.ingest(page(0, RECORDS, stackSamples=[], stackFrames=[]))
    collector.ingest(page(0, RECORDS, spans=[], frameRecords=[]))
    top = collector.query("/v1/top", type="samples", cohort="over_budget")
    assert [(row["name"], row["self"]) for row in top["functions"] if row["self"]] == [("a.Game.stall", 3)]


def test_source_text_is_stored_only_on_request(collector):
    capture = collector.ingest(PAGES[0])["id"]
    assert not any(b"secret()" in path.read_bytes() for path in collector.data.rglob("*") if path.is_file())
    assert collector.get(f"/v1/recordings/{capture}").ok()["counts"]["sources"] == 0
    collector.ingest(PAGES[0], sources=True)
    collector.ingest(page(0, RECORDS), sources=True)
    sources = collector.get(f"/v1/recordings/{capture}").ok()["timeline"]["sources"]
    assert [(source["name"], source["text"]) for source in sources] == [("Game.kt", "secret()")]
