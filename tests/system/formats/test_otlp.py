"""OTLP profiles that the tests write themselves, in each release's layout and in JSON."""

import gzip
import json

import pytest

from otlp_builder import (OFF_CPU, OTHER_SERVICE, SAMPLE_FIELDS, SECOND, SPAN, STACKS, START, STRINGS, THREAD, TRACE,
                          dictionary, request, resource, sample, text)
from pprof_builder import field, packed
from pyroscope_senders import profile_type_ids


def export(service, body, content_type="application/x-protobuf"):
    reply = service.collector.request("POST", "/v1development/profiles", body, {"Content-Type": content_type})
    assert reply.headers["Content-Type"] == content_type
    return reply


def accept(service, body):
    reply = export(service, body)
    assert (reply.status, reply.body) == (200, b"")


@pytest.mark.parametrize("release", SAMPLE_FIELDS)
def test_each_release_keeps_values_times_threads_and_links(service, release):
    samples = [{"attributes": [THREAD], "link": 1, "values": [2, 3], "seconds": [1, 4]}, {"stack": 2, "values": [1, 2]}]
    for _retry in range(2):
        accept(service, gzip.compress(request(service, samples, release, **OFF_CPU)))
    assert service.self_values("off_cpu") == {"inlined": 5, "[libc.so.6]": 3}
    assert [service.total("off_cpu", from_=START + at, until=START + at + 1) for at in (0, 1, 2, 4)] == [3, 2, 0, 3]
    assert service.total("off_cpu", matchers=f'span_id="{SPAN}",trace_id="{TRACE}",thread_name="pool-1"') == 5
    folded = service.collector.get("/v1/export", type="off_cpu", format="folded", from_=0,
                                   selector=f'{{service_name="{service.name}"}}').body
    assert b"main;work;inlined 5" in folded
    assert profile_type_ids(service.collector, service.name) == {"off_cpu:off_cpu:nanoseconds::"}


@pytest.mark.parametrize("release, samples, total", [
    ("v1.10", [{"attributes": [THREAD], "seconds": [1, 2, 3]}], 3),
    ("v1.10", [{"attributes": [THREAD], "link": 1, "seconds": [1]}], 1),
    ("v1.8", [{"values": [2]}, {"values": [40]}], 42),
    ("v1.8", [{"values": [7], "seconds": [1]}], 7),
    ("v1.8", [{"values": [1]}], 1),
    ("v1.8", [{"seconds": [1, 2]}], 2),
])
def test_samples_whose_wire_types_fit_either_release(service, release, samples, total):
    accept(service, request(service, samples, release))
    assert (service.total(), service.total("cpu")) == (total, total * 50)
    assert profile_type_ids(service.collector, service.name) == {"process_cpu:cpu:nanoseconds:cpu:nanoseconds"}


def test_what_cannot_be_told_or_is_older_is_refused_by_name(service):
    either = export(service, request(service, [{"values": [1], "seconds": [1]}], "v1.8"))
    older = export(service, resource({"service.name": service.name}, [{"values": [1]}], "v1.7"))
    old_json = json.dumps({"resourceProfiles": [{"scopeProfiles": [{"profiles": [{"sampleType": [{}]}]}]}]})
    assert either.status == 400 and b"v1.8 or v1.9 as well as v1.10" in either.body
    assert older.status == 400 and b"v1.6 and older" in older.body
    assert "v1.7 and older" in export(service, old_json, "application/json").json()["message"]
    assert service.recordings() == []


@pytest.mark.parametrize("fault, detail", [
    ({"stack": 9, "values": [1]}, b"stack 9, but the dictionary has only 3"),
    ({"attributes": [40], "values": [1]}, b"attribute 40"),
    ({"link": 2, "values": [1]}, b"link 2"),
    ({}, b"neither values nor timestamps"),
    ({"values": [2 ** 62] * 2}, b"does not fit"),
])
def test_one_faulty_profile_stores_nothing(service, fault, detail):
    good = resource({"service.name": service.name}, [{"values": [1]}])
    reply = export(service, good + request(service, [{"values": [1]}, fault]))
    assert reply.status == 400 and b"resource 2, profile 1: sample 2: " in reply.body and detail in reply.body
    assert service.recordings() == []


def test_services_and_labels(collector, service):
    one = [{"values": [1]}]
    body = b"".join(resource({"process.executable.name": "nginx", "process.pid": pid, "host.name": "h"}, one)
                    for pid in (7, 8))
    body += resource({}, one + [{"attributes": [OTHER_SERVICE], "values": [5]}]) + dictionary("v1.10")
    assert collector.request("POST", "/v1development/profiles", body).status == 200
    totals = {name: collector.total(selector=f'{{service_name="{name}"}}')
              for name in ("unknown_service:nginx", "unknown_service", "tenant-app")}
    assert totals == {"unknown_service:nginx": 2, "unknown_service": 1, "tenant-app": 5}
    assert collector.total(selector='{"host.name"="h","process.pid"="8",process_id="8",process_name="nginx"}') == 1
    assert all("process.pid" not in each["labels"] for each in collector.query("/v1/recordings")["recordings"])

    assert service.ingest(body)["format"] == "otlp"
    assert service.total() == 8


def test_levels_of_two_processes_add_up(service):
    heaps = [resource({"service.name": service.name, "process.pid": pid}, [{"values": [100]}],
                      type=("inuse_space", "bytes"), period=None) for pid in (7, 8)]
    accept(service, b"".join(heaps) + dictionary("v1.10"))
    assert service.total("inuse_space", matchers='"process.pid"="7"') == 100
    assert service.total("inuse_space") == 200


@pytest.mark.parametrize("unit, value", [("ns", 150), ("count", 3)])
def test_async_profilers_engine_is_cpu_time(service, unit, value):
    accept(service, request(service, [{"values": [value]}], type=("itimer", unit), period=("itimer", "ns", 50)))
    assert (service.total("itimer"), service.total("cpu"), service.total()) == (value, 150, 3)
    assert profile_type_ids(service.collector, service.name) == {f"itimer:itimer:{unit}:itimer:ns"}


def test_older_async_profilers_state_no_period(service):
    accept(service, request(service, [{"values": [4]}], type=("itimer", "count"), period=None))
    types = b"".join(field(1, field(1, text("itimer")) + field(2, text(unit))) for unit in ("count", "ns"))
    profile = types + sample("v1.7", values=[3, 150]) + packed(3, STACKS[1])
    assert service.ingest(field(1, field(2, field(2, profile))) + dictionary("v1.7"))["warnings"] == []
    assert (service.total(), service.self_values("cpu")) == (7, {"inlined": 150})


def test_stray_timestamps_are_a_warning(service):
    reply = export(service, request(service, [{"values": [4], "seconds": [-START]}]))
    assert reply.status == 200 and b"timestamps far from" in reply.body
    assert service.total(from_=START, until=START + 1) == 4


@pytest.mark.parametrize("samples, lines", [("samples", "lines"), ("sample", "line")])
def test_json(service, samples, lines):
    profile = {"sampleType": {"typeStrindex": 1, "unitStrindex": 2}, "timeUnixNano": str(START * SECOND), "new": [1],
               samples: [{"stackIndex": 1, "linkIndex": 1, "values": ["9007199254740993"],
                          "timestamps_unix_nano": [(START + 2) * SECOND]}]}
    name = {"key": "service.name", "value": {"stringValue": service.name}}
    body = {"dictionary": {"stringTable": STRINGS, "stackTable": [{}, {"locationIndices": [1]}],
                           "locationTable": [{}, {"address": str(2 ** 64 - 1), lines: [{"functionIndex": 1}]}],
                           "functionTable": [{}, {"nameStrindex": text("work")}],
                           "linkTable": [{}, {"traceId": TRACE.upper(), "spanId": SPAN}]},
            "resourceProfiles": [{"resource": {"attributes": [name]}, "scopeProfiles": [{"profiles": [profile]}]}]}
    assert export(service, json.dumps(body), "application/json").ok() == {}
    assert service.self_values(matchers=f'span_id="{SPAN}",trace_id="{TRACE}"', from_=START + 2) == {
        "work": 9007199254740993}
    profile[samples][0]["values"] = ["1.5"]
    assert "values[0]" in export(service, json.dumps(body), "application/json").json()["message"]


def test_empty_requests_succeed(service):
    accept(service, b"")
    assert export(service, "{}", "application/json").ok() == {}


def test_an_entry_that_every_profile_shares_cannot_multiply_the_work(service):
    padded_stack = field(2, field(7, field(9, bytes(1 << 20))))
    profiles = resource({"service.name": service.name}, [{"stack": 3, "values": [1]}]) * 200
    reply = export(service, profiles + dictionary("v1.10") + padded_stack)
    assert reply.status == 413 and b"smaller batches" in reply.body
