"""Pyroscope's /ingest and Push, with requests that the tests write themselves, and speedscope files."""

import base64
import gzip
import json

import pytest

from pprof_builder import field, pprof
from pyroscope_senders import FORM, PUSH_PATH, form, profile_type_ids, push_series

START = 1700000000
SECOND = 10 ** 9
MILLISECOND = 10 ** 6
LOCK_TYPES = [("contentions", "count"), ("delay", "nanoseconds")]
HEAP_TYPES = [("alloc_space", "bytes"), ("inuse_space", "bytes")]
CPU_ID = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
PROTO = {"Content-Type": "application/proto"}


def send(service, body, headers=None, suffix="", path="/ingest", **parameters):
    parameters = {"name": service.name + suffix, "from_": START, "until": START + 10, **parameters}
    return service.collector.request("POST", path, body, headers, **parameters)


def ingest(service, body, headers=None, **options):
    reply = send(service, body, headers, **options)
    assert (reply.status, reply.body) == (200, b"")


def ids(service):
    return profile_type_ids(service.collector, service.name)


def cpu_profile(leaf="work", **options):
    options = {"time_ns": START * SECOND, "period": ("cpu", "nanoseconds", 10), **options}
    return pprof([(f"main;{leaf}", 30)], [("cpu", "nanoseconds")], **options)


def test_mutex_and_block_stay_apart_even_with_equal_bytes(service):
    profile = pprof([("lock", (2, 50))], LOCK_TYPES, START * SECOND, period=("contentions", "count", 1))
    for name in "mutex", "block", "block":
        config = {"contentions": {"display-name": f"{name}_count"}, "delay": {"display-name": f"{name}_duration"}}
        ingest(service, form(profile=gzip.compress(profile), sample_type_config=config), FORM, sampleRate=0)
    assert service.total("mutex:delay:nanoseconds") == service.total("block:delay:nanoseconds") == 50
    assert "ambiguous" in service.collector.get(
        "/v1/top", type="delay", from_=0, selector=f'{{service_name="{service.name}"}}').problem(400)
    expected = {f"{name}:{type}:{unit}:contentions:count" for name in ("mutex", "block") for type, unit in LOCK_TYPES}
    assert ids(service) == expected
    service.collector.restart()
    assert ids(service) == expected


@pytest.mark.parametrize("types, period, spy, expected", [
    ([("cpu", "nanoseconds")], ("cpu", "nanoseconds", 10), "", {CPU_ID}),
    ([("samples", "count"), ("wall", "microseconds")], ("wall", "microseconds", 10), "nodespy",
     {"wall:samples:count:wall:microseconds", "wall:wall:nanoseconds:wall:microseconds"}),
    ([("goroutine", "count")], ("goroutine", "count", 1), "gospy", {"goroutines:goroutine:count:goroutine:count"}),
    ([("inuse-space", "bytes")], None, "dotnetspy", {"memory:inuse_space:bytes::"}),
    ([("reads", "count"), ("a:b", "count")], None, "", {"a_b:reads:count::", "a_b:a_b:count::"}),
])
def test_ids_of_pprof_profiles(service, types, period, spy, expected):
    ingest(service, pprof([("f", [20] * len(types))], types, period=period), format="pprof", spyName=spy)
    assert ids(service) == expected


@pytest.mark.parametrize("config", [{"alloc_space": {"cumulative": True}}, {}])
def test_prev_profile_is_subtracted_without_a_baseline(service, config):
    previous = pprof([("a", (100, 7)), ("b", (10, 1))], HEAP_TYPES, START * SECOND)
    current = pprof([("b", (15, 2)), ("a", (130, 3)), ("c", (4, 4))], HEAP_TYPES, (START + 10) * SECOND)
    for _retry in range(2):
        ingest(service, form(profile=current, prev_profile=previous, sample_type_config=config), FORM)
    assert service.self_values("alloc_space") == {"a": 30, "b": 5, "c": 4}
    assert service.total("inuse_space") == 9
    assert "other sample types" in send(service, form(profile=current, prev_profile=cpu_profile()), FORM).problem(400)


def test_config_makes_counters_and_levels(service):
    config = {"sent": {"cumulative": True}, "open": {"aggregation": "average"}}
    for step, values in enumerate([(100, 6), (130, 6)]):
        profile = pprof([("a", values)], [("sent", "bytes"), ("open", "count")], (START + 10 * step) * SECOND)
        ingest(service, gzip.compress(form(profile=profile, sample_type_config=config)), FORM)
    assert (service.total("sent"), service.total("open")) == (30, 6)


@pytest.mark.parametrize("suffix, type, total, id", [
    ("", "cpu", 100 * MILLISECOND, CPU_ID),
    (".itimer", "cpu", 100 * MILLISECOND, CPU_ID),
    (".wall", "wall", 100 * MILLISECOND, "wall:wall:nanoseconds:cpu:nanoseconds"),
    (".inuse_space", "inuse_space", 5, "memory:inuse_space:bytes::"),
    (".goroutines", "goroutines", 5, "goroutine:goroutines:count::"),
    (".block_duration", "delay", 5, "block:delay:nanoseconds::"),
])
def test_the_name_says_what_folded_stacks_count(service, suffix, type, total, id):
    ingest(service, "a;b 3\na 2\n", {"Content-Type": "application/x-www-form-urlencoded"}, suffix=suffix, sampleRate=50)
    assert service.total(type, from_=START, until=START + 10) == total
    assert ids(service) == {id}


def test_lines_prefixes_labels_and_times(service):
    ingest(service, "a;b\na;b\na\n", format="lines", path="/pyroscope/ingest", from_="20231114", until=None,
           name=f"shop.cpu{{service_name={service.name},__session_id__=7,__other__=x}}")
    matchers = 'app_name="shop",pyroscope_spy="unknown",__session_id__="7",__other__=""'
    assert service.self_values("cpu", matchers=matchers, from_="2023-11-14", until="2023-11-14T00:00:01Z") == {
        "b": 20 * MILLISECOND, "a": 10 * MILLISECOND}


def test_a_time_in_1970_gives_way_to_from(service):
    ingest(service, cpu_profile(time_ns=(START + 500) * 10 ** 6), from_=START * 1000, until=(START + 10) * 1000)
    assert service.total("cpu", from_=START, until=START + 1) == 30


def test_scripts_functions_are_shown_with_their_files(service):
    strings = ["", "samples", "count", "load", "app.py", "/lib/json.py"]
    profile = field(1, field(1, 1) + field(2, 2)) + b"".join(field(6, text) for text in strings)
    for id in 1, 2:
        profile += field(2, field(1, id) + field(2, id)) + field(4, field(1, id) + field(4, field(1, id)))
        profile += field(5, field(1, id) + field(2, 3) + field(4, 3 + id))
    ingest(service, profile, format="pprof", spyName="pyspy")
    assert service.self_values() == {"app.py load": 1, "load": 2}


def test_what_ingest_refuses_and_what_holds_nothing(service):
    ingest(service, form(profile=b""), FORM)
    ingest(service, b"")
    assert "add .cpu" in send(service, "a 1", suffix=".api").problem(400)
    assert "no part called profile" in send(service, form(other=b"x"), FORM).problem(400)
    assert "sample_type_config" in send(service, form(profile=cpu_profile(), sample_type_config=[]), FORM).problem(400)
    assert "the part jfr" in send(service, form(jfr=b"\x1f\x8b broken"), FORM).problem(400)
    assert "sampleRate" in send(service, "a 1", sampleRate="often").problem(400)
    assert "trie" in send(service, "a 1", format="trie").problem(415)
    assert service.recordings() == []


def speedscope(*profiles):
    return json.dumps({"profiles": profiles, "shared": {"frames": [{"name": name, "line": 3} for name in "abc"]}})


SAMPLED = {"type": "sampled", "name": "one", "unit": "seconds", "samples": [[0, 1], [0]], "weights": [0.01, 0.03]}
EVENTED = {"type": "evented", "name": "two", "unit": "milliseconds", "endValue": 9000, "events": [
    {"type": type, "frame": index, "at": at}
    for type, index, at in [("O", 0, 5000), ("O", 2, 6000.5), ("C", 2, 8000), ("C", 0, 9000)]]}


def test_speedscope_file(service, tmp_path):
    (tmp_path / "file.json").write_text(speedscope(SAMPLED, EVENTED, {**SAMPLED, "unit": "bytes", "weights": [5, 6]}))
    service.collector.command("push", tmp_path / "file.json", "--service", service.name, "--time", START)
    assert service.self_values("wall", matchers='thread_name="one"') == {"a": 30 * MILLISECOND, "b": 10 * MILLISECOND}
    assert service.self_values("wall", matchers='profile_name="two"') == {"a": 2000500000, "c": 1999500000}
    assert service.self_values("wall", from_=START + 1, until=START + 2) == {"c": 1999500000}
    assert (service.total(), service.total("bytes")) == (2, 11)


def test_speedscope_export_comes_back_the_same(service):
    service.ingest(cpu_profile())
    exported = service.query("/v1/export", type="cpu", format="speedscope")
    assert service.ingest(json.dumps(exported), type="cpu", labels={"copy": "yes"})["format"] == "speedscope"
    assert service.self_values("cpu", matchers='copy="yes"') == {"work": 30}


@pytest.mark.parametrize("profiles, type, total, id", [
    ([SAMPLED], "cpu", 40 * MILLISECOND, CPU_ID),
    ([{**SAMPLED, "unit": "none", "weights": [1, 2]}], "cpu", 30 * MILLISECOND, CPU_ID),
    ([SAMPLED, EVENTED], "wall", 4040 * MILLISECOND, "wall:wall:nanoseconds:cpu:nanoseconds"),
])
def test_speedscope_through_ingest(service, profiles, type, total, id):
    ingest(service, speedscope(*profiles), format="speedscope")
    assert service.total(type, from_=START, until=START + 10) == total
    assert ids(service) == {id}


@pytest.mark.parametrize("profile, detail", [
    ({**SAMPLED, "weights": [1]}, "1 weights for 2 samples"),
    ({**SAMPLED, "samples": [[0], [3]]}, "samples[1][0]"),
    ({**SAMPLED, "unit": "furlongs"}, "furlongs"),
    ({**EVENTED, "events": EVENTED["events"][::-1]}, "not the innermost open one"),
    ({**EVENTED, "events": EVENTED["events"][1::-1]}, "earlier than"),
])
def test_speedscope_faults(service, profile, detail):
    assert detail in service.upload(speedscope(profile)).problem(400)


def push(service, body, headers=PROTO):
    return service.collector.request("POST", PUSH_PATH, body, headers)


def test_push_is_validated_whole_and_its_retry_counts_once(service):
    labels = {"service_name": service.name, "__name__": "process_cpu", "__delta__": "false", "zone": "eu"}
    locks = pprof([("lock", (2, 50))], LOCK_TYPES, START * SECOND)
    good = push_series(labels, gzip.compress(cpu_profile()), cpu_profile("rest"))
    good += push_series({**labels, "__name__": "mutex"}, locks) + push_series({**labels, "__name__": "block"}, locks)

    refusal = push(service, good + push_series(labels, b"", cpu_profile()[:-20]))
    assert (refusal.status, refusal.json()["code"]) == (400, "invalid_argument")
    assert refusal.json()["message"].startswith("series 4: profile 2: pprof")
    assert service.recordings() == []

    for body, headers in (good, PROTO), (gzip.compress(good), {**PROTO, "Content-Encoding": "gzip"}):
        reply = push(service, body, headers)
        assert (reply.status, reply.headers["Content-Type"], reply.body) == (200, "application/proto", b"")
    assert service.self_values("cpu", matchers='zone="eu"') == {"work": 30, "rest": 30}
    assert service.total("mutex:delay:nanoseconds") == service.total("block:delay:nanoseconds") == 50
    assert ids(service) == {CPU_ID} | {f"{name}:{type}:{unit}::" for name in ("mutex", "block")
                                       for type, unit in LOCK_TYPES}


def test_push_without_times_is_known_by_its_ids_or_key(service):
    labels = {"service_name": service.name, "__name__": "process_cpu"}
    first, second = cpu_profile(time_ns=0), cpu_profile("rest", time_ns=0)
    for id in "a", "a", "b":
        assert push(service, push_series(labels, first, second, id=id)).status == 200
    for _retry in range(2):
        assert push(service, push_series(labels, first, second), {**PROTO, "Idempotency-Key": "k"}).status == 200
    assert service.self_values("cpu") == {"work": 90, "rest": 90}


def test_push_subtracts_only_when_asked(service):
    for delta in "", "true":
        labels = {"service_name": service.name, "__name__": "memory", "__delta__": delta, "asked": delta}
        heaps = [pprof([("a", (size, 1))], HEAP_TYPES, (START + size) * SECOND) for size in (100, 130)]
        assert push(service, push_series(labels, *heaps)).status == 200
    assert [service.total("alloc_space", matchers=f'asked="{delta}"') for delta in ("", "true")] == [230, 30]


def test_push_in_json(service):
    def call(member, text):
        labels = [{"name": "service_name", "value": service.name}, {"name": "__name__", "value": "process_cpu"}]
        body = json.dumps({"series": [{"samples": [{member: text}], "labels": labels, "annotations": []}]})
        return push(service, body, {"Content-Type": "application/json"})

    assert call("rawProfile", base64.b64encode(gzip.compress(cpu_profile())).decode()).ok() == {}
    assert call("raw_profile", base64.urlsafe_b64encode(cpu_profile("ÿÿÿ")).decode().rstrip("=")).ok() == {}
    assert "series[0].samples[0].rawProfile" in call("rawProfile", "not base64!").json()["message"]
    assert service.self_values("cpu") == {"work": 30, "ÿÿÿ": 30}
    assert push(service, b"").status == 200
    assert push(service, b"", {"Content-Type": "application/grpc"}).status == 415


def test_push_limits_its_profiles_together(start_collector):
    collector = start_collector("--max-inflated", "64KiB")
    profile = gzip.compress(cpu_profile() + field(6, "x" * 10000))
    reply = collector.request("POST", PUSH_PATH, push_series({"service_name": "big"}, *[profile] * 7), PROTO)
    assert reply.status == 413 and "--max-inflated" in reply.json()["message"]
