"""POST /v1/ingest: formats, compression, refusals and identity."""

import gzip
import io
import lzma
import zipfile

import pytest
import zstandard

from native_builder import Batch, pb
from pprof_builder import field, pprof

START = 1_700_000_000
SECOND = 10**9
SAMPLES = [("main;work", 7), ("main;idle", 3)]
BODIES = {
    "pprof": pprof(SAMPLES),
    "folded": b"main;work 4\nmain;idle 3\nmain;work 3\n",
    "native": Batch().add_samples(SAMPLES).SerializeToString(),
}


def zstd(data):
    return zstandard.ZstdCompressor(write_content_size=False).compress(data)


def zipped(data):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("profile", data)
    return out.getvalue()


def test_addresses_and_returns_are_read_as_code_frames_and_stacks(service):
    batch = pb.Recording(strings=[b"app", b"main", b"work"], modules=[{"name": 1}], code_frames=[{"cut": True}],
                         sample_types=[{"name": b"samples", "unit": b"count"}])
    batch.addresses.add(modules=[1] * 5, offset_deltas=[16, 4, 12, 8, -30], name_deltas=[2, 0, 1, -3, 3])
    batch.stacks.CopyFrom(pb.Stacks(code_frames=[2, 4, 5, 6, 3, 1, 4], returns=[0, 0, 0, 2, 2, 1, 0]))
    batch.samples.add(stacks=[2, 3, 4, 5, 7]).values.add(type=1, values=[1, 2, 4, 8, 16])
    service.ingest(batch.SerializeToString())
    folded = service.collector.get("/v1/export", type="samples", format="folded", from_=0,
                                   selector=f'{{service_name="{service.name}"}}').body.decode()
    assert sorted(folded.splitlines()) == ["(truncated);work 16", "main 8", "main;work 5", "main;work;[app] 2"]


@pytest.mark.parametrize("format", BODIES)
@pytest.mark.parametrize("pack", [
    bytes, gzip.compress, zstd,
    lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:]),
    lambda data: zstd(data[:9]) + zstd(data[9:]),
    lambda data: zstd(gzip.compress(data)),
], ids=["plain", "gzip", "zstd", "gzip-members", "zstd-members", "nested"])
def test_each_format_in_each_packing(service, format, pack):
    reply = service.ingest(pack(BODIES[format]))
    assert (reply["format"], reply["duplicate"], reply["warnings"]) == (format, False, [])
    assert service.self_values() == {"work": 7, "idle": 3}
    assert [each["id"] for each in service.recordings()] == [reply["id"]]


def test_content_decides_rather_than_content_encoding(service):
    service.ingest(BODIES["pprof"], headers={"Content-Encoding": "gzip"})
    service.ingest(zstd(BODIES["pprof"]), headers={"Content-Encoding": "GZIP"})
    assert service.total() == 20


@pytest.mark.parametrize("text", [
    "\ufeff[unknown];a b 5\r\n[unknown];c 2\r\n 1\r\n",
    "[unknown];a b 5\r[unknown];c 2\r 1",
    "# recorded today\n\n  [unknown];a b\t5  \n\n[unknown];c;   2.0\n1\n\n",
])
def test_folded_as_people_save_it(service, text):
    assert service.ingest(text)["warnings"] == []
    assert (service.total(), service.self_values()) == (8, {"a b": 5, "c": 2})


@pytest.mark.parametrize("count, options, totals, warning", [
    (5, {}, {"samples": 5, "cpu": 0}, None),
    (5, {"rate": 250}, {"samples": 5, "cpu": 20_000_000}, None),
    (5, {"type": "wall", "rate": 0.5}, {"samples": 5, "wall": 10 * SECOND, "cpu": 0}, None),
    (5, {"type": "cpu"}, {"samples": 5, "cpu": 50_000_000}, "samples at 100 Hz"),
    (50_000_000, {"type": "cpu"}, {"samples": 0, "cpu": 50_000_000}, "read as nanoseconds"),
    (5, {"type": "off_cpu:microseconds"}, {"samples": 0, "off_cpu": 5000}, None),
    (5, {"type": "alloc_space", "rate": 100}, {"samples": 0, "alloc_space": 5}, "rate was ignored"),
])
def test_what_folded_counts_mean(service, count, options, totals, warning):
    warnings = service.ingest(f"a;b {count}\n", **options)["warnings"]
    assert [warning in each for each in warnings] == ([True] if warning else [])
    assert {type: service.total(type) for type in totals} == totals


def test_lines_without_counts_need_their_format_named(service):
    assert "format=lines" in service.upload("a;b\na;b\na;c\n").problem(400)
    service.ingest("a;b\na;b\na;c\n", format="lines")
    assert service.self_values() == {"b": 2, "c": 1}


def spoiled(change):
    batch = Batch().add_samples(SAMPLES)
    change(batch.message)
    return batch


@pytest.mark.parametrize("body, status, words", [
    (b"", 400, "empty"),
    (gzip.compress(b""), 400, "empty"),
    (gzip.compress(BODIES["pprof"])[:-9], 400, "cut short"),
    (gzip.compress(BODIES["pprof"]) + b"tail", 400, "4 other bytes"),
    (zstd(BODIES["pprof"])[:-5], 400, "cut short"),
    (BODIES["pprof"][:-12], 400, "byte"),
    (BODIES["native"][:-3], 400, "cut short"),
    ("a;b 1\na;c many\n", 400, "line 2"),
    ("a;b 1,5\n", 400, "line 1"),
    ("a;b 1\na;c 9223372036854775808\n", 400, "line 2"),
    ("a;" * 16385 + " 1\n", 413, "16384"),
    ('{"name": "x",\n "size": 1\n', 400, "line"),
    ('{"name": "x", "version": 1}', 415, '"name", "version"'),
    ("a;b 1\n".encode("utf-16"), 415, "UTF-16"),
    ("<!DOCTYPE html><style>a{b:c;d:e}</style> 1\n", 415, "HTML"),
    ("Dear reader,\nthis is prose.\n", 415, '"Dear reader,"'),
    (zipped(BODIES["pprof"]), 415, "zip"),
    (lzma.compress(BODIES["pprof"]), 415, "xz"),
    (gzip.compress(gzip.compress(gzip.compress(BODIES["pprof"]))), 415, "more than twice"),
    (b"\x7fELF\2\1\1\0" + bytes(64), 415, "ELF"),
    (field(99, b"\0\1\2"), 415, "protobuf"),
    (spoiled(lambda m: m.functions.add(name=99)), 400, "function 4 refers to string 99"),
    (spoiled(lambda m: m.spans.add(track=1)), 400, "span 1: its track"),
    (spoiled(lambda m: m.spans.add(id=2**63)), 400, "span 1: its id"),
    (spoiled(lambda m: m.pauses.add(time_ns=-2**63)), 400, "pause 1: its time_ns"),
    (spoiled(lambda m: m.waits.add(id=1, held_up_by=[2])), 400, "wait 1"),
    (spoiled(lambda m: m.samples[0].stacks.append(1)), 400, "2 values for 3 stacks"),
    (spoiled(lambda m: m.samples[0].values.add(type=2)), 400, "sample type 2"),
    (spoiled(lambda m: m.samples[0].time_deltas.extend([2**62, 2**62])), 400, "sample 2"),
    (spoiled(lambda m: m.stacks.parent_distances.__setitem__(1, 3)), 400, "stack 2"),
    (spoiled(lambda m: m.stacks.returns.append(0)), 400, "both parent_distances and returns"),
    (spoiled(lambda m: m.stacks.CopyFrom(pb.Stacks(code_frames=[1, 2, 3], returns=[0, 2, 0]))), 400, "only 1 deep"),
    (spoiled(lambda m: m.stacks.CopyFrom(pb.Stacks(code_frames=[1, 2, 3], returns=[0]))), 400, "1 returns for 3"),
    (spoiled(lambda m: m.addresses.add(modules=[0], offset_deltas=[1])), 400, "0 name_deltas for 1 modules"),
    (spoiled(lambda m: m.addresses.add(modules=[0], offset_deltas=[1], name_deltas=[-1])), 400, "refers to string"),
    (Batch(batch_id="x" * 129), 413, "batch_id"),
], ids=lambda value: value[:24] if isinstance(value, str) else "")
def test_a_bad_body_is_explained_and_stores_nothing(service, body, status, words):
    detail = service.upload(body).problem(status)
    assert words in detail
    assert status != 415 or "pprof" in detail
    assert service.recordings() == []


@pytest.mark.parametrize("options, status, words", [
    ({"servcie": "x"}, 400, "servcie"),
    ({"type": ["cpu", "wall"]}, 400, "more than once"),
    ({"label": "zone"}, 400, "NAME=VALUE"),
    ({"label": "a=b\0"}, 400, "NUL"),
    ({"time": "yesterday"}, 400, "parameter time"),
    ({"time": "99999999999"}, 400, "2116"),
    ({"rate": 0}, 400, "parameter rate"),
    ({"cumulative": "maybe"}, 400, "parameter cumulative"),
    ({"format": "pprof"}, 400, "pprof"),
    ({"format": "jpeg"}, 415, "folded"),
    ({"labels": {f"l{n}": n for n in range(64)}}, 413, "64 labels"),
    ({"key": "k" * 257}, 413, "Idempotency-Key"),
])
def test_a_bad_parameter_is_explained_and_stores_nothing(service, options, status, words):
    assert words in service.upload(BODIES["folded"], **options).problem(status)
    assert service.recordings() == []


def test_the_service_comes_from_the_url_or_else_the_recording(service):
    collector = service.collector
    assert "service=NAME" in collector.upload(BODIES["folded"], None).problem(400)
    collector.ingest(Batch(service.name, instance="one", labels={"zone": "eu"}).add_samples(SAMPLES), None)
    service.ingest(Batch("other", labels={"zone": "eu"}).add_samples([("a", 1)]), labels={"zone": "us"})
    assert service.total(matchers='zone="eu",instance="one"') == 10
    assert service.total(matchers='zone="us"') == 1


def test_a_native_batch_carries_every_kind_of_record(service):
    batch = Batch(start_ns=START * SECOND, duration_ns=SECOND)
    message, main, worker = batch.message, batch.track("main", main=True), batch.track("worker")
    batch.add_samples([("main;draw", 1, 150), ("main;idle", 1, 900)], track=main)
    batch.add_samples([("main;load", 4096)], type="alloc_space")
    message.period.CopyFrom(pb.Period(type=b"cpu", unit=b"milliseconds", value=10))
    message.coverage.dropped_samples = 6
    message.spans.add(time_ns=100, wall_ns=80, self_wall_ns=30, name=batch.string("draw"), track=main, id=1)
    message.render_frames.add(time_ns=100, duration_ns=200, budget_ns=100, track=main)
    message.pauses.add(time_ns=400, duration_ns=25, name=batch.string("gc"))
    message.blind_spots.add(time_ns=500, duration_ns=11)
    for number, held_up_by in (1, [2]), (2, []):
        wait = message.waits.add(time_ns=600, duration_ns=40, id=number, held_up_by=held_up_by)
        wait.waiter.track, wait.holder.track, wait.holder.method = main, worker, batch.string("save")
        wait.holder_states.add(name=batch.string("Running"), duration_ns=40, count=1)
    message.points.add(time_ns=700, kind=pb.Point.KIND_NOTE, name=batch.string("a note"))
    crash = message.crashes.add(time_ns=800, name=batch.string("SIGSEGV"), address=2**64 - 1)
    crash.crashed.stack = batch.stack("main;draw")
    message.sources.add(file=batch.string("draw.c"), text=b"int secret;")

    plain = service.ingest(batch)["id"]
    assert (service.total("cpu"), service.total("alloc_space")) == (20_000_000, 4096)
    assert service.self_values(cohort="over_budget") == {"draw": 1}
    coverage = service.query("/v1/top", type="samples")["coverage"]
    assert (coverage["dropped_samples"], coverage["paused_ns"]) == (6, 11)
    assert service.query("/v1/spans")["self_wall_ns"] == 30
    assert service.query("/v1/frames")["over_budget"] == 1
    assert service.query("/v1/pauses")["total_ns"] == 25
    assert service.query("/v1/contention")["blocked_ns"] == 80
    stored = service.collector.get(f"/v1/recordings/{plain}").body
    assert b"a note" in stored and b"SIGSEGV" in stored and b"int secret;" not in stored

    message.batch_id = b"with sources"
    with_sources = service.ingest(batch, sources=True)["id"]
    assert b"int secret;" in service.collector.get(f"/v1/recordings/{with_sources}").body
    message.functions.add(name=len(message.strings) + 1)
    assert "refers to string" in service.upload(batch, sources=True).problem(400)


def test_a_key_makes_a_retry_count_once_and_other_content_conflict(service):
    first = service.ingest("a 1", key="k")
    assert service.ingest(gzip.compress(b"a 1"), key="k") == {**first, "duplicate": True}
    service.upload("a 2", key="k").problem(409)
    service.upload("a 1", key="k", labels={"zone": "eu"}).problem(409)
    assert not service.collector.ingest("a 1", service.name + "-other", key="k")["duplicate"]

    batch = Batch().add_samples([("a", 10)])
    assert [service.ingest(batch)["duplicate"] for _ in range(2)] == [False, True]
    service.upload(batch.add_samples([("a", 1)])).problem(409)
    assert service.total() == 11


def test_without_a_key_only_equal_time_labels_and_bytes_repeat(service):
    uploads = [("a 1", {}), ("a 1", {}), ("a 1", {"time": START}), ("b 1", {"time": START}),
               ("a 1", {"time": START + 1}), ("a 1", {"time": START, "labels": {"zone": "eu"}})]
    assert not any(service.ingest(body, **options)["duplicate"] for body, options in uploads)
    assert service.ingest("a 1", time="2023-11-14T23:13:20+01:00")["duplicate"]
    assert service.total() == len(uploads)


def test_pyroscope_route_prefers_the_profiles_own_time(service):
    def send(body, path="/ingest", **parameters):
        name = service.name + "{ zone = eu west,__delta__=false,otel.scope.name=a=b}"
        return service.collector.request("POST", path, gzip.compress(body), **{
            "name": name, "format": "pprof", "from_": START, "until": START + 10, "units": "", **parameters})

    for reply in send(pprof([("a", 1)], time_ns=(START + 60) * SECOND)), send(BODIES["pprof"], "//ingest"):
        assert (reply.status, reply.body) == (200, b"")
    assert send(BODIES["pprof"]).status == 200
    matchers = 'zone="eu west","otel.scope.name"="a=b",__delta__=""'
    assert service.total(matchers=matchers, from_=START, until=START + 1) == 10
    assert service.total(matchers=matchers, from_=START + 60, until=START + 61) == 1
    assert "name" in send(BODIES["pprof"], name="app{zone=eu").problem(400)
    send(BODIES["pprof"], format="trie").problem(415)
