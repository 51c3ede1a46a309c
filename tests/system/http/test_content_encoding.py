"""Every route that takes a body reads Content-Encoding in the same way, and knows a bomb for one."""

import gzip
import json
import uuid
import zlib

import pytest
import zstandard

from crash_reports import brotli_stored, dump, envelope, event
from pprof_builder import field

PROTO = {"Content-Type": "application/proto"}
ROUTES = {
    "/v1/ingest?service=s": lambda: b"main;work 1\n",
    "/v1/ingest?service=s&format=minidump": dump,
    "/ingest?name=s&format=folded": lambda: b"main;work 1\n",
    "/push.v1.PusherService/Push": lambda: field(1, field(1, field(1, "service_name") + field(2, "s"))),
    "/v1development/profiles": lambda: field(1, field(3, "schema")),
    "/querier.v1.QuerierService/LabelNames": lambda: field(1, '{zone="eu"}'),
    "/v1/symbols": lambda: f"MODULE Linux x86_64 {uuid.uuid4().hex.upper()}0 a\nPUBLIC 10 0 main\n".encode(),
    "/api/1/envelope/": lambda: envelope(event()),
    "/api/1/store/": lambda: json.dumps(event()).encode(),
}
CODINGS = [("deflate", zlib.compress), ("identity, gzip", gzip.compress), ("BR", brotli_stored),
           ("deflate,zstd", lambda plain: zstandard.compress(zlib.compress(plain)))]


@pytest.mark.parametrize("path", ROUTES)
def test_each_route_reads_each_coding(module_collector, path):
    def post(coding, body):
        return module_collector.request("POST", path, body, {**PROTO, "Content-Encoding": coding})

    for coding, compress in CODINGS:
        reply = post(coding, compress(ROUTES[path]()))
        assert reply.status == 200, (coding, reply.body)
    assert post("deflate", zlib.compress(ROUTES[path]())[:-9]).status == 400
    for coding, cause in ("gzip, lz4", b"lz4"), ("gzip, gzip, gzip", b"limit of 2 codings"):
        reply = post(coding, ROUTES[path]())
        assert reply.status == (501 if "Service/" in path else 415) and cause in reply.body


def test_a_bomb_is_past_the_limit_however_little_memory_there_is(start_collector):
    collector = start_collector("--max-memory", "16MiB", "--max-inflated", "32MiB")
    plain = bytes((32 << 20) + 1)
    unsized = zstandard.ZstdCompressor(write_content_size=False)
    members = gzip.compress(plain[:1 << 20]) * 32
    for coding, body in [("gzip", gzip.compress(plain, 1)), ("identity", members + gzip.compress(b"x")),
                         ("deflate", zlib.compress(plain)), ("zstd", zstandard.compress(plain)),
                         ("zstd", unsized.compress(plain))]:
        assert "--max-inflated" in collector.upload(body, headers={"Content-Encoding": coding}).problem(413)
    assert "--max-memory" in collector.upload(members).problem(413)
