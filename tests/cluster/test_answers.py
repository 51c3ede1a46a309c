"""A cluster gives the answers of a single collector."""

import gzip
import itertools
import json
import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from crash_reports import SYMBOLS, dump, send, submit
from field_capture import PAGES
from harness import CORPUS, Collector, Service, wait_for
from heap_files import GIB, ONE_PROCESS
from native_builder import Batch
from orders import hear, order
from pprof_builder import pprof

START = 1_700_000_000
EVERYTHING = {"from_": 0, "until": "2100-01-01"}
TIMELINE_ROUTES = ["types", "labels", "frames", "spans", "pauses", "contention", "counters", "gauges", "crashes"]
CORPUS_FILES = [
    "chrome-trace/chrome116.json.gz", "contention/metric-2026-08.pb", "field/game-saved-v3.json.gz",
    "folded/perf-cpp.folded", "gecko/firefox153-live-paused.json.gz", "gecko/samply-ls.processed41.json",
    "jfr/jdk17-profile.jfr", "kui/synth-60hz-saved.kuitrace", "otlp/ebpf-profiler-v1.10.pb",
    "pprof/go-cpu-labels.pb.gz", "v8/node20-report.cpuprofile", "webkit/safari13-simple-recording.json",
    "webkit/cpuprofile-calls.json"]


@pytest.fixture(scope="module")
def single(tmp_path_factory):
    collector = Collector(tmp_path_factory.mktemp("single")).start()
    yield collector
    collector.stop()


def without_arrival(value):
    if isinstance(value, list):
        return list(map(without_arrival, value))
    if not isinstance(value, dict):
        return value
    return {name: without_arrival(member) for name, member in value.items()
            if name != "complete_until_ns" and not name.startswith(("arriv", "received"))}


def answers(collector, service):
    def ask(route, **parameters):
        return collector.get(f"/v1/{route}", selector=f'{{service_name="{service}"}}', **EVERYTHING, **parameters)

    replies = {route: ask(route).ok() for route in TIMELINE_ROUTES}
    replies["recordings"] = ask("recordings", limit=20).ok()
    for name in sorted({each["type"] for each in replies["types"]["types"]}):
        for route, parameters in [("top", {"limit": 0}), ("flame", {}), ("series", {})]:
            replies[f"{route} of {name}"] = ask(route, type=name, **parameters).json()
    return without_arrival(replies)


def send_to_both(cluster, single, service, uploads):
    """Each upload is (body, parameters). The gateways take turns."""
    for gateway, (body, parameters) in zip(itertools.cycle(cluster.gateways), uploads):
        alone, shared = single.ingest(body, service, **parameters), gateway.ingest(body, service, **parameters)
        assert (shared["id"], shared["format"], shared["duplicate"]) == (alone["id"], alone["format"], None)
        assert set(shared["warnings"]) <= set(alone["warnings"])


def assert_same(cluster, single, services):
    cluster.settle()
    for service in services:
        expected = answers(single, service)
        assert expected["recordings"]["recordings"], service
        for querier in cluster.queriers:
            assert answers(querier, service) == expected, service


def test_the_fleet_and_a_file_of_every_format(cluster, single):
    if not CORPUS.is_dir():
        pytest.skip("the sample files in ../shared/corpus are not here")
    loads = {name: [(CORPUS / name, {"time": START, "key": "file"})] for name in CORPUS_FILES}
    for folder in filter(os.path.isdir, (CORPUS / "fleet").iterdir()):
        loads[folder.name] = [(path, {"cumulative": path.name.startswith("heap")}) for path in sorted(folder.iterdir())]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda service: send_to_both(cluster, single, service, loads[service]), loads))
    assert_same(cluster, single, loads)


def test_what_needs_earlier_uploads_across_manifests(cluster, single):
    def heap(number, total):
        body = pprof([("main;grow", total)], [("alloc_space", "bytes")], time_ns=(START + 10 * number) * 10**9)
        return body, {"cumulative": True}

    pages = [(page, {"time": START}) for page in PAGES]
    for uploads in [[heap(0, 100), pages[0]], [heap(1, 150), pages[2], pages[2]], [heap(2, 20), heap(3, 50), pages[1]]]:
        send_to_both(cluster, single, "stateful", uploads)
        cluster.settle()
    assert_same(cluster, single, ["stateful"])
    assert cluster.queriers[0].total("alloc_space", selector='{service_name="stateful"}') == 100


def test_heap_files_of_one_process(cluster, single):
    send_to_both(cluster, single, "heaps", [(body, {"once": True}) for body in ONE_PROCESS.values()])
    assert_same(cluster, single, ["heaps"])
    assert cluster.queriers[0].total("alloc_space", selector='{service_name="heaps"}') == 105 * GIB


def test_an_upload_above_kafka_s_limit(cluster, single):
    names = random.Random(1)
    body = gzip.compress("".join(f"main;{names.randbytes(4000).hex()} 1\n" for _ in range(500)).encode(), 1)
    assert len(body) > 2_000_000
    send_to_both(cluster, single, "large", 2 * [(body, {"time": START})])
    assert_same(cluster, single, ["large"])
    wait_for(lambda: cluster.keys("spilled/") == [], "the spilled uploads to go")


def test_a_crash_is_named_by_symbols_that_came_through_another_process(cluster, single):
    for collector in [single, *cluster.gateways]:
        crash_id = submit(collector, dump(), {"app.log": b"last words"}, prod="desk", ver="1.0")
    for collector in single, cluster.gateways[1]:
        collector.request("POST", "/v1/symbols", SYMBOLS.encode()).ok()
    for collector in [single, *cluster.queriers]:
        wait_for(lambda: "parse" in json.dumps(collector.query("/v1/crashes")["groups"]), "the crash to be named")
        assert collector.get(f"/v1/crashes/{crash_id}/attachment").body == dump()
    assert_same(cluster, single, ["desk"])
    assert cluster.queriers[0].query("/v1/crashes")["count"] == 1
    wait_for(lambda: cluster.keys("files/inbox/") == [], "an empty inbox")


def test_a_session_counts_once_through_any_gateways(cluster, single):
    for gateway, status in zip(itertools.cycle(cluster.gateways), ["ok", "crashed", "crashed", "ok"]):
        update = {"sid": "1", "did": "ann", "status": status, "started": START, "attrs": {"release": "1.0"}}
        for collector in single, gateway:
            send(Service(collector, "visits"), ({"type": "session"}, update)).ok()
    cluster.settle()
    for collector in [single, *cluster.queriers]:
        [release] = Service(collector, "visits").query("/v1/releases/health")["releases"]
        assert [release[name] for name in ("sessions", "crashed", "users", "crashed_users")] == [1, 1, 1, 1]


def test_orders_and_clients_are_the_whole_cluster_s(cluster):
    for instance, gateway in enumerate(cluster.gateways):
        hear(gateway, "steered", str(instance))
    wait_for(lambda: cluster.queriers[0].get("/v1/clients").ok()["count"] == 2, "both clients to be listed")
    made = order(cluster.queriers[0], selector='{service_name="steered"}', rate=300, for_="10m")
    assert made["clients"] == 2
    for gateway in cluster.gateways:
        assert wait_for(lambda: hear(gateway, "steered")["capture"], "the order")["id"] == made["order"]["id"]
    order(cluster.gateways[0], action="stop")
    wait_for(lambda: hear(cluster.gateways[1], "steered")["capture"] is None, "the stop")


def test_a_deletion_reaches_every_querier_and_frees_the_key(cluster):
    def totals():
        cluster.settle()
        return [querier.total(selector='{service_name="doomed"}') for querier in cluster.queriers]

    batches = [Batch("doomed").add_samples([("f", value)]) for value in (1, 10)]
    ids = [cluster.gateways[0].ingest(batch, None)["id"] for batch in batches]
    assert totals() == [11, 11]
    cluster.queriers[0].request("DELETE", f"/v1/recordings/{ids[1]}").ok()
    assert totals() == [1, 1]
    cluster.gateways[1].ingest(batches[1], None)
    assert totals() == [11, 11]


def test_each_role_says_where_a_request_belongs(cluster):
    assert "ask a querier" in cluster.gateways[0].get("/v1/top", type="cpu").problem(404)
    assert "this is a builder" in cluster.builders[0].upload("f 1").problem(404)
    assert "line 1" in cluster.gateways[0].upload("f x", format="folded").problem(400)
    for node in cluster.gateways[0], cluster.builders[0], cluster.queriers[0]:
        assert node.get("/readyz").status == 200
