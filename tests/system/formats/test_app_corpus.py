"""Sample files of Field, kui and Perfetto's monitor contention give their known answers through the HTTP API."""

import collections
import datetime
import gzip
import json
import random

import pytest

ALL = 10000


def largest(pairs, count=3):
    return [list(pair) for pair in sorted(pairs, key=lambda pair: (-pair[1], pair[0]))[:count]]


def attributes(owner):
    return {entry["key"]: entry["value"] for entry in owner.get("attributes", [])}


def microseconds(nanoseconds):
    assert (nanoseconds or 0) % 1000 == 0
    return None if nanoseconds is None else nanoseconds // 1000


class Service:
    """What the API says about a service that has one recording."""

    def __init__(self, collector, name):
        self.collector = collector
        self.selector = f'{{service_name="{name}"}}'
        [header] = self.query("recordings", limit=10)["recordings"]
        self.recording = collector.get(f"/v1/recordings/{header['id']}").ok()
        self.attributes = attributes(self.recording)

    def query(self, route, limit=ALL, **parameters):
        return self.collector.query(f"/v1/{route}", selector=self.selector, limit=limit, **parameters)

    def rows(self, table):
        return self.recording["timeline"].get(table, [])

    def track(self, number):
        return self.recording["tracks"][number - 1]

    def unix_ms(self):
        return round(datetime.datetime.fromisoformat(self.recording["start"]).timestamp() * 1000)


def field_facts(service):
    spans, frames, pauses = (service.query(route) for route in ("spans", "frames", "pauses"))
    tops = {type: service.query("top", type=type) for type in ("samples", "cpu", "alloc_samples", "alloc_space")}
    assert tops["cpu"]["total"] == tops["samples"]["total"] * 10_000_000

    by_lane = collections.Counter()
    for span in service.rows("spans"):
        lane = attributes(service.track(span["lane"]))
        by_lane[f"{lane['lane_id']}:{lane['box']}:{lane.get('label', '')}"] += span["self_wall_ns"]
    assert [span["self_wall_ns"] for span in spans["spans"][:3]] == [value for _, value in largest(by_lane.items())]

    def top_self(type):
        return largest((row["name"], row["self"]) for row in tops[type]["functions"] if row["self"])

    return {
        "capture_id": service.attributes["capture_id"],
        "lanes": sum(track["kind"] == "lane" for track in service.recording["tracks"]),
        "spans": spans["count"],
        "spans_without_selfWallMs": sum(span["self_wall_ns"] == span["duration_ns"] for span in service.rows("spans")),
        "spans_cpu_unavailable": spans["count"] - spans["with_cpu"],
        "dropped_spans": spans["coverage"]["dropped_spans"],
        "max_depth": spans["max_depth"],
        "self_wall_ns": spans["self_wall_ns"],
        "inclusive_wall_ns": spans["wall_ns"],
        "self_cpu_ns": spans["self_cpu_ns"],
        "self_allocated_bytes": spans["self_allocated_bytes"],
        "top_lanes_self_wall_ns": largest(by_lane.items()),
        "frames": frames["count"],
        "frames_over_target": frames["over_budget"],
        "frames_over_allocation_guide": frames["over_allocation_budget"],
        "stack_frames": service.attributes["code_frames_recorded"],
        "cpu_samples": tops["samples"]["total"],
        "allocation_samples": tops["alloc_samples"]["total"],
        "allocation_sample_bytes": tops["alloc_space"]["total"],
        "samples_at_64_frames": sum(tops[type]["coverage"]["truncated_value"] or 0
                                    for type in ("samples", "alloc_samples")),
        "stack_dropped": service.recording["losses"]["dropped_samples"],
        "top_self_cpu_samples": top_self("samples"),
        "top_self_allocation_bytes": top_self("alloc_space"),
        "gc_pauses": pauses["count"],
        "gc_pause_ns": pauses["total_ns"],
    }


def field_page_facts(service):
    counts = service.recording["counts"]
    return {
        "recording": service.attributes["recording"],
        "stackState": service.attributes["stack_state"],
        "lanes": sum(track["kind"] == "lane" for track in service.recording["tracks"]),
        "spans": counts["spans"],
        "frameRecords": counts["render_frames"],
        "stackSamples": counts["samples"],
        "stackFrames": service.attributes["code_frames_recorded"],
        "gcPauses": counts["pauses"],
    }


def kui_records(service):
    """How many records of each kind the timeline accounts for. Names are part of the encoding alone."""
    frames, tracks = service.rows("render_frames"), service.recording["tracks"]
    kinds = collections.Counter(point.get("category", point["kind"]).capitalize() for point in service.rows("points"))
    kinds.update(Session=int("app" in service.attributes), Span=len(service.rows("spans")), FrameBegin=len(frames),
                 Track=sum(track["kind"] == "lane" and track["name"] != "loop" for track in tracks),
                 Holder=sum(len(frame.get("holders", [])) for frame in frames),
                 FrameEnd=sum("duration_ns" in frame for frame in frames),
                 Present=sum("render_ns" in frame for frame in frames))
    kinds["Name"] = service.attributes["records"] - sum(kinds.values())
    return {kind: count for kind, count in kinds.items() if count}


def kui_facts(service):
    spans, frames = service.query("spans"), service.query("frames")
    works = sorted(frame["work_ns"] for frame in service.rows("render_frames") if "work_ns" in frame)
    times = [row["time_ns"] for table in ("spans", "render_frames", "points") for row in service.rows(table)]
    span_ids = {span["id"] for span in service.rows("spans")}
    p95 = works[int((len(works) - 1) * 0.95 + 0.5)] if works else None
    assert frames["percentiles"]["work"]["p95_ns"] == pytest.approx(p95, rel=0.01)
    return {
        "records": service.attributes["records"],
        "records_by_type": kui_records(service),
        "unknown_records": service.attributes["unknown_records"],
        "cut_tail_bytes": service.attributes["cut_tail_bytes"],
        "app": service.attributes.get("app"),
        "wall_ms": service.unix_ms() if "app" in service.attributes else None,
        "budget_us": microseconds(service.attributes.get("budget_ns")),
        "first_us": microseconds(min(times, default=None)),
        "last_us": microseconds(service.recording["duration_ns"]) if times else None,
        "frames": frames["count"] + frames["unfinished"],
        "complete_frames": frames["count"],
        "unchanged_frames": frames["unchanged"],
        "over_budget": frames["over_budget"] if frames["with_budget"] else None,
        "work_us_sum": microseconds(frames["work_ns"]),
        "work_us_p95": microseconds(p95),
        "work_us_max": microseconds(frames["percentiles"]["work"]["max_ns"]),
        "gap_us_sum": microseconds(frames["gap_ns"]),
        "spans": spans["count"],
        "spans_without_cpu": spans["count"] - spans["with_cpu"],
        "spans_cut": spans["cut"],
        "spans_with_missing_parent": sum(span.get("parent_id", span["id"]) not in span_ids
                                         for span in service.rows("spans")),
        "span_cpu_us_sum": microseconds(spans["cpu_ns"]),
        "self_us_sum": microseconds(spans["self_wall_ns"]),
        "top_self_us": [[span["name"], microseconds(span["self_wall_ns"])] for span in spans["spans"][:3]],
        "counter_sums": {counter["name"]: counter["total"] for counter in service.query("counters")["counters"]},
        "placements_replayed": sum(attributes(point).get("answer") == "replayed" for point in service.rows("points")),
    }


def contention_facts(service):
    answer = service.query("contention")
    waits = service.rows("waits")
    origin = service.attributes["clock_origin_ns"]
    # The known sums include each -1 that marks a state still open at the trace's end. Ours leave it out.
    still_open = collections.Counter(row["name"] for row in service.rows("holder_states") if "duration_ns" not in row)
    return {
        "rows": service.attributes["rows"],
        "contentions": answer["count"],
        "blocked_ns": answer["blocked_ns"],
        "main_thread_contentions": answer["main_thread_count"],
        "main_thread_blocked_ns": answer["main_thread_blocked_ns"],
        "first_ts": origin + min(wait["time_ns"] for wait in waits),
        "last_end_ts": origin + service.recording["duration_ns"],
        "max_waiter_count": answer["max_earlier_waiters"],
        "with_binder_reply": sum("binder_reply_ts" in attributes(wait) for wait in waits),
        "held_up_by": sorted([waits[edge["wait"] - 1]["id"], waits[edge["held_up_by"] - 1]["id"]]
                             for edge in service.rows("wait_edges")),
        "blocked_ns_by_process": {group["labels"]["process_name"]: group["blocked_ns"]
                                  for group in service.query("contention", group_by="process_name")["groups"]},
        "top_blocking_method_ns": [[row["name"], row["blocked_ns"]] for row in answer["holders"][:3]],
        "top_blocked_method_ns": [[row["name"], row["blocked_ns"]] for row in answer["waiters"][:3]],
        "holder_state_ns": {row["name"]: row["duration_ns"] - still_open[row["name"]]
                            for row in answer["holder_states"]},
        "holder_kernel_function_ns": {row["name"]: row["duration_ns"] for row in answer["kernel_functions"]},
    }


def known_files(folder):
    return json.loads((folder / "expected.json").read_text())["files"]


def check_from_head_and_chunks(collector, facts, expected_by_service):
    for place in ("head", "chunks"):
        for name, expected in expected_by_service.items():
            assert facts(Service(collector, name)) == expected, f"{name}, from the {place}"
        if place == "head":
            collector.restart()


def test_kui(corpus, collector):
    files = known_files(corpus / "kui")
    for name in files:
        assert collector.ingest(corpus / "kui" / name, name)["format"] == "kui"
    check_from_head_and_chunks(collector, kui_facts, {name: file["expected"] for name, file in files.items()})


def test_contention(corpus, collector):
    files = known_files(corpus / "contention")
    for name, file in files.items():
        reply = collector.ingest(corpus / "contention" / name, name)
        assert (reply["format"], reply["warnings"]) == ("contention", [])
        # These two describe how rows were printed: a wrong sum, and edges before their direction is settled.
        del file["expected"]["blocked_ns_if_rows_summed"], file["expected"]["id_parent_pairs"]
    check_from_head_and_chunks(collector, contention_facts, {name: file["expected"] for name, file in files.items()})


def test_field_captures(corpus, collector):
    files = known_files(corpus / "field")
    expected = {name: file["expected"] for name, file in files.items() if "self_wall_ns" in file["expected"]}
    for name in expected:
        for page in files[name].get("pages", [name]):
            reply = collector.ingest(corpus / "field" / page, name)
            assert (reply["format"], reply["warnings"]) == ("field", [])
    check_from_head_and_chunks(collector, field_facts, expected)


def test_field_pages_alone(corpus, collector):
    expected = {}
    for name, file in known_files(corpus / "field").items():
        if "request" not in file:
            continue
        reply = collector.upload(corpus / "field" / name, name)
        if file["expected"]["stackSamples"] and not file["expected"]["stackFrames"]:
            assert "stackFrames" in reply.problem(409)
        else:
            reply.ok()
            expected[name] = file["expected"]
    check_from_head_and_chunks(collector, field_page_facts, expected)


def test_field_replies_without_a_capture(corpus, collector):
    assert "no capture" in collector.ingest(corpus / "field/no-capture.json")["warnings"][0]
    error = known_files(corpus / "field")["error.json"]["expected"]["error"]
    assert error in collector.upload(corpus / "field/error.json").problem(400)
    assert collector.query("/v1/recordings")["recordings"] == []


def test_field_pages_in_any_order_and_beside_the_saved_file(corpus, collector):
    folder = corpus / "field"
    files = known_files(folder)
    pages = files["game-page-*"]["pages"]
    saved = "game-saved-v3.json.gz"
    orders = {
        "backwards": [*reversed(pages), pages[5]],
        "saved-last": [*pages[:5], "game-page-1-in-message.json", saved, *pages[5:]],
        "saved-first": [saved, *pages, pages[5]],
    }
    chance = random.Random(1)
    for service, order in orders.items():
        for position, page in enumerate(order):
            cursor = chance.choice([None, files[page].get("request", {}).get("stackAfter")])
            reply = collector.upload(folder / page, service, stack_after=cursor)
            assert reply.status == (409 if (service, position) == ("backwards", 1) else 200), reply.body
    collector.command("push", *(folder / page for page in pages), "--service", "pushed")
    for service in [*orders, "pushed"]:
        assert field_facts(Service(collector, service)) == files[saved]["expected"], service


def shuffled(value, chance):
    if isinstance(value, dict):
        return {key: shuffled(value[key], chance) for key in chance.sample(list(value), len(value))}
    return [shuffled(item, chance) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("folder, name, facts", [("field", "game-saved-v3.json.gz", field_facts),
                                                 ("contention", "metric-2023-05.json", contention_facts)])
def test_json_as_editors_save_it(corpus, collector, folder, name, facts):
    original = (corpus / folder / name).read_bytes()
    document = json.loads(gzip.decompress(original) if name.endswith(".gz") else original)
    edited = "\ufeff\r\n" + json.dumps(shuffled(document, random.Random(2)), indent="\t").replace("\n", "\r\n")
    collector.ingest(original, "original")
    collector.ingest(edited, "edited")
    assert facts(Service(collector, "edited")) == facts(Service(collector, "original"))
