"""JFR files that the tests write themselves, through /v1/ingest, `stackwell push` and Pyroscope's /ingest."""

import gzip

import pytest

from jfr_builder import TYPES, Chunk, integer, java_class, sized, stack, thread
from pprof_builder import field
from pyroscope_senders import FORM, form, profile_type_ids

START = 1700000000
SECOND = 10 ** 9
MILLISECOND = 10 ** 6
MAIN, WORKER = thread("main", 11), thread("wörker-😀", 12)
RUNNING, SLEEPING, DEFAULT = ({"name": f"STATE_{name}"} for name in ("RUNNABLE", "SLEEPING", "DEFAULT"))


def new_chunk(**options):
    return Chunk(START * SECOND, **options)


def sample(chunk, path="App.main;App.work", at_us=0, on=MAIN, state=RUNNING, **more):
    return chunk.add("jdk.ExecutionSample", at_us, eventThread=on, stackTrace=stack(path), state=state, **more)


def test_samples_keep_their_times_and_threads_across_chunks(service):
    first = sample(sample(new_chunk(), at_us=500000), "App.run;App.sort", 2500000, WORKER)
    first.set("period", "20 ms").set("period", "1 s", of="jdk.ThreadPark")
    first.add("jdk.InitialEnvironmentVariable", key="PASSWORD", value="hunter2")
    reordered = {name: fields[::-1] for name, fields in reversed(TYPES.items())}
    second = sample(Chunk((START + 10) * SECOND, reordered, first_id=300), "App.run;App.sort", 1000, WORKER)
    reply = service.ingest(first.bytes() + second.bytes())

    assert (reply["format"], reply["warnings"]) == ("jfr", [])
    assert service.self_values("cpu") == {"App.work": 20 * MILLISECOND, "App.sort": 40 * MILLISECOND}
    assert [service.total(from_=START + at, until=START + at + 1) for at in (0, 1, 2, 10)] == [1, 0, 1, 1]
    assert service.self_values(matchers='thread_name="wörker-😀",thread_id="12"') == {"App.sort": 2}
    recording = service.collector.get(f"/v1/recordings/{reply['id']}")
    assert len(recording.ok()["tracks"]) == 2 and b"hunter2" not in recording.body


@pytest.mark.parametrize("settings, rate, cpu_ms, warns", [
    ({"event": "itimer", "interval": "5000000"}, None, 5, False),
    ({"event": "cpu", "interval": "0"}, None, 10, False),
    ({"event": "cache-misses", "interval": "1000"}, None, 0, False),
    ({"period": "20 ms"}, 250, 4, False),
    ({}, None, 10, True),
])
def test_period(service, settings, rate, cpu_ms, warns):
    chunk = sample(new_chunk(), state=DEFAULT)
    for name, value in settings.items():
        chunk.set(name, value)
    assert bool(service.ingest(chunk.bytes(), rate=rate)["warnings"]) == warns
    assert (service.total(), service.total("cpu")) == (1, cpu_ms * MILLISECOND)


@pytest.mark.parametrize("settings, samples, cpu_ms, wall_ms", [
    ({"event": "wall", "interval": "20000000"}, 7, 20 * 2, 20 * 7),
    ({"event": "cpu", "interval": "10000000", "wall": "30000000"}, 2, 10, 30 * 5),
])
def test_wall_clock_samples(service, settings, samples, cpu_ms, wall_ms):
    chunk = sample(sample(new_chunk()), "App.nap", state=SLEEPING)
    chunk.add("profiler.WallClockSample", stackTrace=stack("App.nap"), state=SLEEPING, samples=4)
    chunk.add("profiler.WallClockSample", stackTrace=stack("App.work"), state=RUNNING, samples=1)
    for name, value in settings.items():
        chunk.set(name, value)
    service.ingest(chunk.bytes())
    assert (service.total(), service.total("wall")) == (samples, wall_ms * MILLISECOND)
    assert service.self_values("cpu") == {"App.work": cpu_ms * MILLISECOND}


def test_cpu_time_samples_replace_execution_samples_and_report_their_losses(service):
    chunk = sample(new_chunk(), "App.twice").set("period", "20 ms")
    for period_us, path in (10000, "App.mill"), (30000, "App.mill"), (10000, "App.read"):
        chunk.add("jdk.CPUTimeSample", eventThread=MAIN, stackTrace=stack(path), samplingPeriod=period_us)
    chunk.add("jdk.CPUTimeSample", failed=True, samplingPeriod=10000).add("jdk.CPUTimeSamplesLost", lostSamples=7)
    assert "lost" in service.ingest(chunk.bytes())["warnings"][0]
    assert service.self_values("cpu") == {"App.mill": 40 * MILLISECOND, "App.read": 10 * MILLISECOND}
    top = service.query("/v1/top", type="cpu")
    assert top["total"] == 60 * MILLISECOND
    assert (top["coverage"]["dropped_samples"], top["coverage"]["complete"]) == (7, False)


@pytest.mark.parametrize("wall, wall_ms", [("200000000", 200), ("0", 50)])
def test_wall_samples_among_cpu_samples(service, wall, wall_ms):
    chunk = sample(sample(sample(new_chunk(), state=DEFAULT), "App.nap", state=SLEEPING), "App.spin")
    service.ingest(chunk.set("event", "cpu").set("interval", "10000000").set("wall", wall).bytes())
    assert service.self_values("wall") == {"App.nap": wall_ms * MILLISECOND, "App.spin": wall_ms * MILLISECOND}
    assert service.self_values("cpu")["App.work"] == 10 * MILLISECOND


def test_parks_on_a_lock_are_waits(service):
    chunk = new_chunk()
    for blocker, duration in {"ReentrantLock$NonfairSync": 1000, "ReentrantReadWriteLock$FairSync": 2000,
                              "StampedLock": 4000, "AbstractQueuedSynchronizer$ConditionObject": 8000}.items():
        chunk.add("jdk.ThreadPark", duration=duration, eventThread=WORKER, stackTrace=stack("App.save"),
                  parkedClass=java_class("java/util/concurrent/locks/" + blocker))
    service.ingest(chunk.bytes())
    contention = service.query("/v1/contention")
    assert (contention["count"], contention["blocked_ns"]) == (3, 7 * MILLISECOND)
    assert service.total("park_time") == 15 * MILLISECOND


def test_allocations_recorded_both_ways_count_once_in_alloc_space(service):
    both, sampled = new_chunk(), new_chunk()
    where = {"stackTrace": stack("App.fill"), "objectClass": java_class("[B")}
    both.add("jdk.ObjectAllocationInNewTLAB", allocationSize=16, tlabSize=1000, **where)
    both.add("jdk.ObjectAllocationOutsideTLAB", allocationSize=200, **where)
    both.add("jdk.ObjectAllocationSample", weight=1100, **where)
    service.ingest(both.bytes() + sampled.add("jdk.ObjectAllocationSample", weight=30, **where).bytes())
    types = ["alloc_space", "alloc_in_new_tlab_bytes", "alloc_outside_tlab_bytes", "alloc_sample_bytes"]
    assert [service.total(type, matchers='object_class="[B"') for type in types] == [1230, 1000, 200, 1130]


def test_monitors_are_contention_and_collections_are_pauses(service):
    chunk, summary = new_chunk(), new_chunk()
    chunk.add("jdk.JavaMonitorEnter", 100, duration=3000, eventThread=WORKER, stackTrace=stack("App.run;App.save"),
              monitorClass=java_class("Ledger"), previousOwner=MAIN)
    chunk.add("jdk.ThreadPark", duration=50000, eventThread=MAIN, stackTrace=stack("Pool.take"))
    chunk.add("jdk.GCPhasePause", duration=700, name="GC Pause")
    chunk.add("jdk.GarbageCollection", duration=9000, sumOfPauses=700, name="G1Old")
    summary.add("jdk.GarbageCollection", duration=9000, sumOfPauses=40, name="G1New")
    service.ingest(chunk.bytes() + summary.bytes())

    contention, pauses = service.query("/v1/contention"), service.query("/v1/pauses")
    assert (contention["count"], contention["blocked_ns"]) == (1, 3 * MILLISECOND)
    assert [holder["name"] for holder in contention["holders"]] == ["(thread main)"]
    assert (pauses["count"], pauses["total_ns"]) == (2, 740000)
    assert service.self_values("delay") == {"App.save": 3 * MILLISECOND}
    assert service.self_values("park_time") == {"Pool.take": 50 * MILLISECOND}
    assert profile_type_ids(service.collector, service.name) == {
        f"{name}:{type}:{name}:count" for name in ("mutex", "block")
        for type in ("contentions:count", "delay:nanoseconds")}


def test_generated_names_merge_and_cut_stacks_are_marked(service):
    chunk = sample(sample(new_chunk(), "App$$Lambda$12.0x00007f01.run"), "App$$Lambda$31+0x00007f99/77.run")
    chunk.add("jdk.ExecutionSample", stackTrace=stack("App.deep", truncated=True), state=RUNNING)
    chunk.add("jdk.ExecutionSample", stackTrace=999, state=RUNNING).set("period", "10 ms")
    assert "stacks that the file lacks" in service.ingest(chunk.bytes())["warnings"][0]
    assert service.self_values() == {"App$$Lambda_.run": 2, "App.deep": 1}
    top = service.query("/v1/top", type="samples")
    assert (top["total"], top["coverage"]["truncated_value"]) == (4, 1)


def test_push_command(service, tmp_path):
    (tmp_path / "app.jfr").write_bytes(sample(new_chunk()).set("period", "10 ms").bytes())
    service.collector.command("push", tmp_path / "app.jfr", "--service", service.name)
    assert service.self_values("cpu") == {"App.work": 10 * MILLISECOND}


@pytest.mark.parametrize("sent_from, counted_at", [(START - 1, START + 2), (START + 500, START + 502)])
def test_java_agent_with_its_labels(service, sent_from, counted_at):
    chunk = sample(new_chunk(), at_us=2000000, contextId=5, spanId=0xABC, spanName=3).set("event", "itimer")
    sample(chunk, "App.idle", 2000000)
    strings = [field(2, field(1, id) + field(2, text)) for id, text in enumerate(["route", "/cart", "checkout"], 1)]
    labels = field(1, field(1, 5) + field(2, field(1, field(1, 1) + field(2, 2)))) + b"".join(strings)
    body = form(jfr=gzip.compress(chunk.bytes()), labels=gzip.compress(labels))
    reply = service.collector.request("POST", "/ingest", body, FORM, name=service.name + "{}", format="jfr",
                                      sampleRate=50, from_=sent_from, until=sent_from + 10)
    assert reply.status == 200, reply.body
    matchers = 'route="/cart",span_id="0000000000000abc",span_name="checkout",jfr_event="itimer"'
    assert service.self_values("cpu", matchers=matchers, from_=counted_at, until=counted_at + 1) == {
        "App.work": 20 * MILLISECOND}
    assert profile_type_ids(service.collector, service.name) == {"process_cpu:cpu:nanoseconds:cpu:nanoseconds"}


def with_event(fields, raw, **more_types):
    chunk = new_chunk(types={**TYPES, **more_types, "jdk.ThreadPark": fields})
    chunk.events = sized(chunk.ids["jdk.ThreadPark"], raw)
    return chunk.bytes()


def with_shared_name():
    chunk = new_chunk()
    frames = [{"method": {"type": java_class("C" * 16000), "name": {"string": f"m{n}"}}} for n in range(400)]
    return chunk.add("jdk.ThreadPark", stackTrace={"frames": frames}).bytes()


GOOD = sample(new_chunk()).bytes()
FAULTS = {
    "cut short": (GOOD + GOOD[:-1], 400, f"chunk 2, from byte {len(GOOD)}: it is cut short"),
    "unfinished": (GOOD[:8] + bytes(24) + GOOD[32:], 400, "never finished"),
    "other version": (GOOD[:4] + b"\0\0\0\x09" + GOOD[8:], 415, "its version is 0.9"),
    "event of no size": (GOOD[:68] + b"\x80\x80\x80\0" + GOOD[72:], 400, "event at byte 68 has an impossible size"),
    "type within itself": (with_event(["next jdk.ThreadPark"], b"\1"), 400, "jdk.ThreadPark at byte 68"),
    "endless empty values": (with_event(["all Empty[]"], integer(1 << 62), Empty=[]), 400, "does not match its type"),
    "time out of range": (sample(new_chunk(), at_us=1 << 61).bytes(), 400, "out of range"),
    "deep stack": (sample(new_chunk(), ";".join(["A.b"] * 16385)).bytes(), 413, "16385 code frames"),
    "names that multiply": (with_shared_name(), 413, "limit of 64 times the file"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_faults_are_named_and_store_nothing(service, fault):
    body, status, detail = FAULTS[fault]
    assert detail in service.upload(body).problem(status)
    assert service.recordings() == []
