"""Listing, reading and deleting recordings."""

import json
import random

from native_builder import Batch, pb

SECOND = 10**9
START = 1_700_000_000
START_NS = START * SECOND


def small_batch(second, **options):
    return Batch(start_ns=START_NS + second * SECOND, duration_ns=SECOND, **options).add_samples([("main;work", 1)])


def listed(collector, **parameters):
    return [header["id"] for header in collector.query("/v1/recordings", **parameters)["recordings"]]


def stack_names(timeline, stack):
    names = []
    while stack:
        entry = timeline["stacks"][stack - 1]
        names.insert(0, timeline["code_frames"][entry["code_frame"] - 1]["name"])
        stack = entry.get("parent")
    return ";".join(names)


def full_batch():
    batch = Batch(start_ns=START_NS, duration_ns=10 * SECOND, labels={"zone": "eu"})
    message, string = batch.message, batch.string
    message.attributes = batch.attributes({"version": "1.2", "scale": 1.5})
    message.coverage.dropped_samples = 3
    process = batch.track("app", kind=pb.Track.KIND_PROCESS, process_id=9)
    ui = batch.track("ui", parent=process, process_id=9, thread_id=10, main=True)
    batch.add_samples([("main;draw", 4, 2 * SECOND), ("main;idle", 1, 6 * SECOND)], type="cpu", unit="ns", track=ui)
    message.spans.add(time_ns=SECOND, wall_ns=5 * SECOND, name=string("draw"), track=ui, id=7, cut=True)
    message.render_frames.add(time_ns=-5, duration_ns=20, budget_ns=10, causes=batch.attributes({"input": True}))
    message.pauses.add(time_ns=8 * SECOND, duration_ns=2, name=string("gc"))
    message.waits.add(id=1, time_ns=1, duration_ns=2, holder_states=[{"name": string("R"), "duration_ns": 1}])
    message.waits.add(id=2, time_ns=5 * SECOND, duration_ns=2, held_up_by=[1], holder={"stack": batch.stack("a;b")},
                      holder_states=[{"name": string("io"), "kernel_function": True}])
    message.points.add(time_ns=3, kind=pb.Point.KIND_GAUGE, name=string("heap"), level=0.25)
    message.crashes.add(time_ns=4, name=string("SIGSEGV"), address=2**64 - 1, other_threads=[{"track": ui}])
    return batch


def test_one_recording_has_every_record(collector):
    recording = collector.ingest(full_batch())["id"]
    reply = collector.get(f"/v1/recordings/{recording}").ok()
    [header] = collector.query("/v1/recordings")["recordings"]
    assert {**header, "types": None} == {**{name: reply[name] for name in header}, "types": None}
    assert (reply["id"], reply["start"], reply["duration_ns"]) == (recording, "2023-11-14T22:13:20Z", 10 * SECOND)
    assert reply["labels"] == {"service_name": "test", "zone": "eu"}
    assert reply["types"] == [{"name": "cpu", "unit": "nanoseconds", "kind": "amount", "total": 5}]
    assert reply["attributes"] == [{"key": "version", "value": "1.2"}, {"key": "scale", "value": 1.5}]
    assert reply["losses"]["dropped_samples"] == 3
    assert reply["tracks"] == [
        {"number": 1, "name": "app", "kind": "process", "process_id": 9},
        {"number": 2, "name": "ui", "kind": "thread", "parent": 1, "process_id": 9, "thread_id": 10, "main": True}]

    timeline = reply["timeline"]
    assert [(stack_names(timeline, sample["stack"]), sample["time_ns"], sample["track"], sample["values"])
            for sample in timeline["samples"]] == [("main;draw", 2 * SECOND, 2, {"cpu": 4}),
                                                   ("main;idle", 6 * SECOND, 2, {"cpu": 1})]
    assert timeline["spans"] == [{"time_ns": SECOND, "duration_ns": 5 * SECOND, "self_wall_ns": 5 * SECOND,
                                  "track": 2, "name": "draw", "id": 7, "cut": True}]
    assert timeline["render_frames"] == [{"time_ns": -5, "duration_ns": 20, "work_ns": 20, "budget_ns": 10,
                                          "causes": [{"key": "input", "value": True}]}]
    assert timeline["pauses"] == [{"time_ns": 8 * SECOND, "duration_ns": 2, "name": "gc"}]
    assert stack_names(timeline, timeline["waits"][1]["holder_stack"]) == "a;b"
    assert timeline["wait_edges"] == [{"wait": 2, "held_up_by": 1}]
    assert timeline["points"] == [{"time_ns": 3, "name": "heap", "kind": "gauge", "level": 0.25}]
    assert timeline["crashes"][0]["address"] == "0xffffffffffffffff"
    assert timeline["crash_threads"] == [{"track": 2, "crash": 1}]


def test_a_recording_can_be_narrowed(collector):
    path = f"/v1/recordings/{collector.ingest(full_batch())['id']}"
    whole = collector.get(path).ok()
    part = collector.get(path, from_=START + 4, until=START + 8).ok()
    assert (part["types"], part["counts"]) == (whole["types"], whole["counts"])
    timeline = part["timeline"]
    assert [stack_names(timeline, sample["stack"]) for sample in timeline["samples"]] == ["main;idle"]
    assert timeline["spans"] == whole["timeline"]["spans"]
    assert [(wait["number"], wait["id"]) for wait in timeline["waits"]] == [(1, 2)]
    assert timeline["holder_states"] == [{"name": "io", "wait": 1, "kind": "kernel_function"}]
    assert timeline["wait_edges"] == timeline["pauses"] == timeline["crash_threads"] == []

    chosen = collector.get(path, tables="pauses,wait_edges").ok()
    assert chosen["timeline"].keys() == {"pauses", "waits", "wait_edges", "stacks", "code_frames", "modules"}
    assert (chosen["types"], chosen["counts"]) == (whole["types"], whole["counts"])
    assert "render_frames" in collector.get(path, tables="frames").problem(400)
    assert "no recording" in collector.get(path, service="another").problem(404)
    assert "32 hexadecimal" in collector.get("/v1/recordings/12").problem(404)
    assert collector.get(path, selector='{service_name=~".+",absent=""}').ok() == whole
    assert '"absent" does not match' in collector.get(path, selector='{absent="x"}').problem(404)
    assert "parameter selector" in collector.get(path, selector="{").problem(400)


def test_a_senders_ids_keep_all_their_bits(collector):
    greatest = 2**64 - 1
    batch = Batch(start_ns=START_NS)
    batch.message.spans.add(time_ns=0, wall_ns=1, id=greatest, parent_id=greatest - 1)
    batch.message.render_frames.add(time_ns=0, duration_ns=1, id=greatest)
    batch.message.waits.add(time_ns=0, id=greatest)
    timeline = collector.get(f"/v1/recordings/{collector.ingest(batch)['id']}").ok()["timeline"]
    assert [timeline[table][0]["id"] for table in ("spans", "render_frames", "waits")] == [greatest] * 3
    assert timeline["spans"][0]["parent_id"] == greatest - 1
    assert collector.query("/v1/frames")["slowest"][0]["id"] == greatest


def test_a_recording_reads_the_same_however_it_is_stored(collector):
    rng = random.Random(3)

    def upload():
        batch = full_batch()
        stacks = [";".join(rng.choices("abcdef", k=rng.randrange(5))) for _ in range(200)]
        batch.add_samples([(stack, rng.randrange(4)) for stack in stacks], track=rng.randrange(3))
        return collector.ingest(batch)["id"]

    def read(recording):
        return [collector.get(f"/v1/recordings/{recording}").body,
                *(collector.get(f"/v1/recordings/{recording}/export", format=name, type="samples").body
                  for name in ("chrome", "speedscope", "firefox", "folded", "pprof"))]

    first = {}
    for stop in collector.kill, collector.stop, collector.stop:
        for recording in upload(), upload():
            first[recording] = read(recording)
        stop()
        collector.start()
        assert {recording: read(recording) for recording in first} == first


def field_page(*sequences):
    lane = {"id": 0, "boxId": "b", "boxName": "Game", "strand": "s", "revision": "0" * 12, "state": "active",
            "firstMs": 0, "lastMs": sequences[-1]}
    spans = [{"sequence": number, "lane": 0, "frame": 0, "startMs": number, "wallMs": 0.5, "cpuMs": 0.25,
              "allocatedBytes": 8, "threadId": 1} for number in sequences]
    return json.dumps({"captureId": "316b8f0a-0000-4000-8000-000000000001", "recording": True, "lanes": [lane],
                       "nextSequence": sequences[-1] + 1, "spans": spans})


def test_the_pages_of_a_capture_are_one_recording(collector):
    recording = collector.ingest(field_page(0, 1), time=START)["id"]
    collector.restart()
    other = collector.ingest(small_batch(-5))["id"]
    assert collector.ingest(field_page(2, 3, 4), time=START)["id"] == recording
    [header] = collector.query("/v1/recordings", limit=1)["recordings"]
    assert (header["id"], header["uploads"]) == (recording, 2)
    reply = collector.get(f"/v1/recordings/{recording}").ok()
    assert sorted(track["kind"] for track in reply["tracks"]) == ["lane", "thread"]
    spans = reply["timeline"]["spans"]
    assert [span["time_ns"] for span in spans] == [number * 10**6 for number in range(5)]
    assert len({(span["track"], span["lane"]) for span in spans}) == 1

    deleted = collector.request("DELETE", f"/v1/recordings/{recording}").ok()
    assert (deleted["deleted"], deleted["uploads"]) == (1, 2)
    assert listed(collector) == [other]
    collector.ingest(field_page(0, 1), time=START)
    assert collector.query("/v1/spans")["count"] == 2


def test_the_list_is_newest_first_and_pages_through_everything(collector):
    rng = random.Random(8)
    sent = []
    for number in range(40):
        second, service = rng.randrange(10), rng.choice("xy")
        batch = small_batch(second)
        batch.message.spans.add(time_ns=0, wall_ns=1, id=number)
        sent.append((-second, collector.ingest(batch, service=service)["id"], service))
    assert listed(collector, selector='{span_id="17"}') == [sent[17][1]]
    sent.sort()

    found, cursor = [], None
    for _ in range(14):
        reply = collector.query("/v1/recordings", limit=3, cursor=cursor)
        found += [header["id"] for header in reply["recordings"]]
        cursor = reply["next_cursor"]
    assert (found, cursor) == ([recording for _, recording, _ in sent], None)
    assert listed(collector, selector='{service_name="y"}', from_=START + 2, until=START + 7) == [
        recording for second, recording, service in sent if service == "y" and 2 <= -second < 7]
    assert "cursor" in collector.get("/v1/recordings", cursor="next").problem(400)


def test_every_order_covers_all_pages(collector):
    rng = random.Random(9)
    for number in rng.sample(range(24), 24):
        collector.ingest(f"main {number + 1}", f"s{number % 11}", time=START + number % 5, duration=f"{number + 1}us",
                         file_name=f"cpu-{number}.txt" if number % 3 else None)
    for page in field_page(0, 1), field_page(2, 3, 4):
        collector.ingest(page, "s5", time=START)
    whole = collector.query("/v1/recordings")["recordings"]
    assert sorted(each["uploads"] for each in whole) == [1] * 24 + [2]
    keys = {"start": lambda each: -int(each["start"][17:19]), "length": lambda each: -each["duration_ns"],
            "service": lambda each: int(each["service_name"][1:]), "format": lambda each: each["format"],
            "file_name": lambda each: int(each["file_name"][4:-4])}
    for order, key in keys.items():
        last = [each for each in whole if order == "file_name" and not each["file_name"]]
        for reverse in False, True:
            pages = [collector.query("/v1/recordings", sort=order, reverse=reverse, offset=offset, limit=4)
                     for offset in range(0, 28, 4)]
            assert {page["recording_count"] for page in pages} == {25}
            assert [each for page in pages for each in page["recordings"]] == sorted(
                (each for each in whole if each not in last), key=key, reverse=reverse) + last, (order, reverse)
    cursor = collector.query("/v1/recordings", limit=1)["next_cursor"]
    assert "usual order" in collector.get("/v1/recordings", cursor=cursor, sort="length").problem(400)


def test_a_search_lists_and_deletes_the_same_recordings(collector):
    named = collector.ingest("main 1", "api", file_name="Früh.folded")["id"]
    labelled = collector.ingest("main 2", "web", labels={"zone": "früh"})["id"]
    other = collector.ingest(small_batch(0), "web")["id"]
    assert [set(listed(collector, q=text)) for text in ("FRÜH", "zone=fr", "zone", "native", named, named[:20])] == [
        {named, labelled}, {labelled}, set(), {other}, {named}, set()]
    deleted = collector.request("DELETE", "/v1/recordings", selector='{service_name=~".+"}', q="FRÜH").ok()
    assert (deleted["deleted"], listed(collector)) == (2, [other])


def test_the_list_tells_of_recordings_that_arrived_in_the_range_with_another_date(collector):
    collector.ingest("main 1", "api", time=START)
    collector.ingest("main 2", "api", time="now-3601s")
    collector.ingest("main 3", "api")
    collector.restart()
    latest = collector.ingest("main 4", "web", time=START + 9)["id"]
    reply = collector.query("/v1/recordings", from_="now-1h", until="now+1m", hidden=True)
    hidden = reply["hidden"]
    assert (reply["recording_count"], reply["coverage"]["uploads"], hidden.pop("latest")["id"]) == (1, 1, latest)
    assert hidden == {"count": 2, "first_start_ns": START * 10**9, "last_start_ns": (START + 9) * 10**9}
    for parameters in {"from_": 0}, {"from_": "now-1h", "q": "none"}, {"from_": "now-2d", "until": "now-1d"}:
        assert "hidden" not in collector.query("/v1/recordings", hidden=True, **parameters)


def test_deletion_applies_at_once_lasts_and_allows_sending_again(collector):
    sealed, fresh, kept = small_batch(0), small_batch(1), small_batch(2)
    ids = [collector.ingest(sealed)["id"]]
    collector.restart()
    ids += [collector.ingest(batch)["id"] for batch in (fresh, kept)]
    for recording in ids[:2]:
        assert collector.request("DELETE", f"/v1/recordings/{recording}").ok()["deleted"] == 1
    for stop in collector.kill, collector.stop, None:
        assert (listed(collector), collector.total()) == (ids[2:], 1)
        collector.get(f"/v1/recordings/{ids[0]}").problem(404)
        collector.request("DELETE", f"/v1/recordings/{ids[1]}").problem(404)
        if stop:
            stop()
            collector.start()

    assert [collector.ingest(batch)["duplicate"] for batch in (sealed, fresh, kept)] == [False, False, True]
    collector.restart()
    assert (listed(collector), collector.total()) == (ids[::-1], 3)


def test_deletion_by_selector(collector):
    ids = {(service, user, second): collector.ingest(small_batch(second, labels={"user": user}), service=service)["id"]
           for service in "xy" for user in ("ann", "bo") for second in (0, 5)}
    with_records = collector.ingest(full_batch(), service="y")["id"]

    def delete(**parameters):
        return collector.request("DELETE", "/v1/recordings", **parameters)

    for selector in None, "{}", '{user!="ann"}', '{user=~".*"}':
        assert "must require some label" in delete(selector=selector).problem(400)
    assert "only whole recordings" in delete(selector='{service_name=~"x|y",thread_name!="ui"}').problem(400)
    assert delete(selector='{user="nobody"}').ok()["deleted"] == 0
    assert len(listed(collector)) == 9

    assert delete(selector='{user="ann"}').ok()["deleted"] == 4
    assert delete(selector='{service_name="x"}', from_=START + 1, until=START + 6).ok()["deleted"] == 1
    collector.restart()
    assert set(listed(collector)) == {with_records, ids["x", "bo", 0], ids["y", "bo", 0], ids["y", "bo", 5]}
