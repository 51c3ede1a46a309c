"""Millions of records that say nothing are refused, in every syntax and wherever they stand."""

import gzip
import json

import pytest

from crash_reports import envelope
from pprof_builder import field
from pyroscope_senders import push_series

MANY = 1_100_000
REFUSAL = "limit of 1000000 records that are empty or nearly so"
CRASH = field(210, "SIGSEGV") + field(235, field(1, 5))


def repeated(element):
    return b"[" + (element + b",") * MANY + element + b"]"


BODIES = {
    "crashes after a real one": lambda: CRASH + field(235, b"") * MANY,
    "crashes of one number": lambda: field(235, field(1, 1 << 40)) * MANY + CRASH,
    "two tables in turn": lambda: CRASH + (field(230, b"") + field(234, b"")) * (MANY // 2),
    "functions": lambda: CRASH + field(212, b"") * MANY,
    "strings": lambda: CRASH + field(210, b"a") * MANY,
    "samples in a column": lambda: field(221, field(1, "samples")) + field(223, field(2, bytes(MANY))),
    "pprof": lambda: field(6, b"") + field(1, b"") + field(2, b"") * MANY,
    "otlp, deep inside": lambda: field(1, field(2, field(2, field(2, b"") * MANY))),
    "chrome": lambda: b'{"traceEvents":' + repeated(b' { "ph": "X" }') + b"}",
    "gecko": lambda: b'{"meta":{"version":27},"threads":[{"samples":{"data":' + repeated(b"[]") + b"}}]}",
    "folded": lambda: b"main;work 1\n" + b"a 0\n" * MANY,
    "kui": lambda: b"KUITRACE\x01\x00" + b"\x10\x00" * MANY,
}


@pytest.mark.parametrize("name", BODIES)
def test_an_upload_is_refused(service, name):
    assert REFUSAL in service.upload(gzip.compress(BODIES[name](), 1)).problem(413)
    assert service.recordings() == []


def test_so_are_the_other_protocols(service):
    def post(path, body, **headers):
        reply = service.collector.request("POST", path, gzip.compress(body, 1), {"Content-Encoding": "gzip", **headers})
        assert (reply.status, REFUSAL.encode() in reply.body) == (413, True), reply.body

    for body in field(1, b"") * MANY, push_series({"service_name": service.name}, BODIES["pprof"]()):
        post("/push.v1.PusherService/Push", body, **{"Content-Type": "application/proto"})
    post("/api/1/store/", b'{"exception":{"values":' + repeated(b"{}") + b"}}")
    post("/api/1/envelope/", envelope(({"type": "profile"}, b'{"profile":{"samples":' + repeated(b"{}") + b"}}")))


def test_as_many_small_records_that_say_something_are_stored(service):
    profile = {"type": "sampled", "name": "main", "unit": "none", "startValue": 0, "endValue": MANY,
               "samples": [[0]] * MANY, "weights": [1] * MANY}
    service.ingest(json.dumps({"$schema": "https://www.speedscope.app/file-format-schema.json",
                               "shared": {"frames": [{"name": "f"}]}, "profiles": [profile]}))
    assert service.total() == MANY
