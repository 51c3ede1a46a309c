"""Names reach every query, for data that came before its symbols as for data that came after."""

import gzip
import hashlib
import json

import pytest

from harness import Service, wait_for
from native_builder import pb
from pprof_builder import field, packed
from symbol_files import AddressBatch, send, sym

SECOND = 10**9
START = 1_700_000_000 * SECOND
RECORDS = ["FILE 0 till.c", "INLINE_ORIGIN 0 add_tax", "FUNC 1000 20 0 serve", "1000 20 5 0",
           "FUNC 1020 20 0 price", "INLINE 0 9 0 0 1030 10", "1020 10 8 0", "1030 10 2 0"]
# `serve` ends in its call, so its return address is where `price` starts.
STACKS = [([0x1020, 0x1030], 70), ([0x1020, 0x1020], 20), ([0x1020], 6), ([0x1020, 0x5000], 4)]
NAMED = {"add_tax": 70, "price": 26, "[app]": 4}


@pytest.fixture
def build(request):
    return hashlib.sha1(request.node.name.encode()).hexdigest()


def native(build, start_ns=START):
    batch = AddressBatch(start_ns=start_ns, duration_ns=SECOND)
    return batch.add_samples([([batch.address(build, at) for at in stack], value) for stack, value in STACKS])


def pprof(build):
    """The code is mapped from byte 0x1000 of its file."""
    base = 0x7F0000001000
    addresses = sorted({at for stack, _ in STACKS for at in stack})
    parts = [field(1, field(1, 1) + field(2, 2)),
             field(3, b"".join(map(field, range(1, 7), [1, base, base + 0x9000, 0x1000, 3, 4])))]
    parts += [field(4, field(1, at) + field(2, 1) + field(3, base + at - 0x1000)) for at in addresses]
    parts += [field(2, packed(1, stack[::-1]) + packed(2, [value])) for stack, value in STACKS]
    return b"".join(parts + [field(6, text) for text in ["", "samples", "count", "/opt/app", build]])


def test_c7_addresses_that_were_compacted_get_names_after_a_restart(collector, build):
    service = Service(collector, "till")
    for round_ in range(4):
        # Enough uploads for a rollup.
        for second in range(12):
            service.ingest(native(build, START + (round_ * 12 + second) * SECOND))
        collector.restart()
    wait_for(lambda: collector.metrics()["stackwell_store_compactions_total"], "compaction")
    collector.restart()
    assert service.self_values() == {"[app]": 4800}
    assert service.query("/v1/top", type="samples")["coverage"]["unsymbolized_value"] == 4800

    send(collector, sym(build, *RECORDS)).ok()
    for _ in range(2):
        assert service.self_values() == {name: 48 * value for name, value in NAMED.items()}
        assert service.self_values(from_=START // SECOND + 5, until=START // SECOND + 6) == NAMED
        assert service.query("/v1/top", type="samples")["coverage"]["unsymbolized_value"] == 48 * 4
        collector.restart()

    assert collector.request("DELETE", f"/v1/symbols/{build}").ok() == {"deleted": 1}
    assert service.self_values() == {"[app]": 4800}
    assert build in collector.request("DELETE", f"/v1/symbols/{build}").problem(404)


@pytest.mark.parametrize("profile", [native, pprof])
def test_every_view_has_the_names(service, build, profile):
    collector = service.collector
    recording = service.ingest(profile(build))["id"]
    send(collector, sym(build, *RECORDS)).ok()
    assert service.self_values() == NAMED
    lines = service.query("/v1/top", type="samples", granularity="lines")["functions"]
    assert {(each["name"], each["line"]): each["total"] for each in lines if each.get("file") == "till.c"} == {
        ("serve", 5): 94, ("price", 9): 70, ("add_tax", 2): 70, ("price", 8): 26}
    series = service.query("/v1/series", type="samples", function="serve", step="3650d")["series"]
    assert sum(point["value"] for point in series[0]["points"]) == 94

    folded = {"price 6", "serve;[app] 4", "serve;price 20", "serve;price;add_tax 70"}
    selector = f'{{service_name="{service.name}"}}'
    merged = collector.get("/v1/export", type="samples", format="folded", selector=selector, from_=0)
    assert set(merged.body.decode().splitlines()) == folded
    alone = collector.get(f"/v1/recordings/{recording}/export", format="folded")
    assert set(alone.body.decode().splitlines()) == folded
    assert b"add_tax" in collector.get(f"/v1/recordings/{recording}").body

    # What is exported with its names reads the same again.
    again = Service(collector, service.name + "-again")
    again.ingest(collector.get("/v1/export", type="samples", format="pprof", selector=selector, from_=0).body)
    assert again.self_values() == NAMED


def test_names_are_kept_between_queries_and_follow_every_change(collector, build):
    service = Service(collector, "till")
    send(collector, sym(build, *RECORDS)).ok()
    service.ingest(native(build))
    collector.restart()
    assert service.self_values() == service.self_values() == NAMED
    held = collector.metrics()["stackwell_symbol_cache_bytes"]
    for count in range(2, 5):
        service.ingest(native(build, START + count * SECOND))
        assert service.self_values() == service.self_values() == {name: count * NAMED[name] for name in NAMED}
    # The head's names are held as well as the chunk's, but only its latest.
    grown = collector.metrics()["stackwell_symbol_cache_bytes"]
    batch = AddressBatch(start_ns=START)
    service.ingest(batch.add_samples([([batch.address(build, 0x1004)], 1)]))
    assert service.self_values()["serve"] == 1
    assert collector.metrics()["stackwell_symbol_cache_bytes"] - grown < grown - held

    send(collector, sym(build, *(record.replace("add_tax", "add_fee") for record in RECORDS))).ok()
    assert service.self_values() == {"add_fee": 280, "price": 104, "[app]": 16, "serve": 1}


def test_firefox_counts_from_the_start_of_a_library(service, build):
    text = sym(build, *RECORDS)
    thread = {"name": "main", "tid": 1, "pid": 1, "stringTable": ["0x70001030"], "markers": {"schema": {}, "data": []},
              "frameTable": {"schema": {"location": 0}, "data": [[0]]},
              "stackTable": {"schema": {"prefix": 0, "frame": 1}, "data": [[None, 0]]},
              "samples": {"schema": {"stack": 0, "time": 1}, "data": [[0, 1]]}}
    library = {"start": 0x70000000, "end": 0x70009000, "offset": 0, "name": "app", "breakpadId": text.split()[3]}
    service.ingest(json.dumps({"meta": {"version": 27, "interval": 1, "startTime": START / 1e6}, "libs": [library],
                               "threads": [thread], "processes": []}))
    send(service.collector, gzip.compress(text.encode())).ok()
    assert service.self_values() == {"add_tax": 1}


def test_the_stacks_of_waits_are_named(service, build):
    batch = AddressBatch(start_ns=START)
    wait = batch.message.waits.add(time_ns=0, duration_ns=5)
    wait.holder.stack = batch.stack([batch.address(build, 0x1030)])
    service.ingest(batch)
    send(service.collector, sym(build, *RECORDS)).ok()
    assert [each["name"] for each in service.query("/v1/contention")["holders"]] == ["add_tax"]


def test_missing_builds_are_listed_by_how_much_they_matter(collector):
    hot, cold, fatal = "aa" * 20, "bb" * 20, "cc" * 20
    batch = AddressBatch(start_ns=START)
    in_hot, in_cold = batch.address(hot, 0x1000, "/hot"), batch.address(cold, 0x1008, "/cold")
    batch.add_samples([([in_cold, in_hot, in_cold, in_hot], 60), ([in_cold], 10), ([in_cold, "named"], 5),
                       ([batch.address("", 7, "[jit]")], 125)])
    batch.message.crashes.add(time_ns=0, name=batch.string("SIGSEGV"),
                              crashed=pb.Crash.Thread(stack=batch.stack([batch.address(fatal, 0x1000, "/fatal")] * 2)))
    collector.ingest(batch)

    def missing(**parameters):
        reply = collector.query("/v1/symbols/missing", **parameters)
        assert (reply["type"], reply["total"], reply["crashes"]) == ("samples", 200, 1)
        assert reply["coverage"]["uploads"] == 1
        return [tuple(map(each.get, ("build_id", "crashes", "self", "total", "share"))) for each in reply["modules"]]

    everything = [(fatal, 1, 0, 0, 0), (hot, 0, 60, 60, 0.3), (cold, 0, 10, 75, 0.375), (None, 0, 125, 125, 0.625)]
    assert missing() == everything and missing(limit=1) == everything[:1]
    assert missing(sort="share", offset=1, limit=2) == [everything[2], everything[1]]
    assert missing(q="COLD") == missing(q="bbbb") == [everything[2]]
    printed = collector.command("symbols", "missing").stdout.splitlines()
    assert printed[2].split() == ["0", "30.0%", "30.0%", hot, "/hot"]
    send(collector, sym(fatal, *RECORDS)).ok()
    send(collector, sym(hot, "FUNC 9000 10 0 elsewhere")).ok()
    assert missing() == everything[2:]


def test_missing_builds_are_found_among_more_stacks_than_memory_holds(collector):
    for number in range(40):
        batch = AddressBatch(start_ns=START)
        unnamed = batch.address("aa" * 20, 0x1000, "/lib")
        samples = [([unnamed, f"{number}.{leaf}" + 2000 * "x"], 1) for leaf in range(700)]
        collector.ingest(batch.add_samples(samples), f"service-{number}")
    collector.restart("--max-memory", "64MiB", "--watch-interval", "0")
    [module] = collector.query("/v1/symbols/missing")["modules"]
    assert (module["self"], module["total"], module["share"]) == (0, 28_000, 1)


def test_symbols_belong_to_one_tenant_and_need_the_admin_scope(start_collector, tmp_path, build):
    grants = {"ours": "a upload,read,admin", "theirs": "b upload,read,admin", "shipped": "a upload"}
    (tmp_path / "tokens").write_text(
        "".join(f"sha256:{hashlib.sha256(token.encode()).hexdigest()} {grant}\n" for token, grant in grants.items()))
    collector = start_collector("--tokens", tmp_path / "tokens")
    service = Service(collector, "till")
    collector.token = "shipped"
    send(collector, sym(build, *RECORDS)).problem(403)
    collector.token = "ours"
    send(collector, sym(build, *RECORDS)).ok()
    service.ingest(native(build))
    assert service.self_values() == NAMED
    collector.token = "theirs"
    send(collector, sym("ee" * 20, *RECORDS)).ok()
    service.ingest(native(build))
    assert service.self_values() == {"[app]": 100}
    assert [file["build_id"] for file in collector.get("/v1/symbols").ok()["files"]] == ["ee" * 20]
    collector.request("DELETE", f"/v1/symbols/{build}").problem(404)


def test_a_damaged_index_is_reported_and_can_be_replaced(collector, build):
    service = Service(collector, "till")
    service.ingest(native(build))
    debug_id = send(collector, sym(build, *RECORDS)).ok()["file"]["debug_id"]
    collector.stop()
    stored, = collector.data.rglob(f"*{debug_id}*")
    stored.write_bytes(stored.read_bytes()[:-3] + b"bad")
    collector.start()
    reply = service.query("/v1/top", type="samples")
    assert reply["total"] == 100 and reply["coverage"]["unreadable"] == [f"symbols {debug_id}"]
    assert collector.get("/v1/symbols").ok()["unreadable"] == [debug_id]
    assert send(collector, sym(build, *RECORDS)).ok()["result"] == "stored"
    assert service.self_values() == NAMED
