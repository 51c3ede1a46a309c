"""A cluster gives the answers of a single collector."""

import gzip
import itertools
import json
import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

import released_service
from crash_reports import SYMBOLS, dump, send, submit
from dashboard_fleet import SECOND, game_batch
from field_capture import PAGES
from harness import CORPUS, Collector, Service, wait_for
from heap_files import GIB, ONE_PROCESS
from native_builder import Batch
from orders import hear, order
from pprof_builder import pprof
from showcase_fleet import CULPRIT, checkout_batches

START = 1_700_000_000
EVERYTHING = {"from_": 0, "until": "2100-01-01"}
TIMELINE_ROUTES = ["types", "labels", "frames", "spans", "pauses", "contention", "counters", "gauges", "crashes",
                   "services", "releases", "spans/flame"]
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


def first_difference(answer, expected, path=""):
    """pytest shortens large answers until the difference is out of sight."""
    if answer == expected:
        return None
    if isinstance(answer, dict) and isinstance(expected, dict) and answer.keys() == expected.keys():
        parts = expected
    elif isinstance(answer, list) and isinstance(expected, list) and len(answer) == len(expected):
        parts = range(len(expected))
    else:
        return f"{path} is {answer!r:.500}, and not {expected!r:.500}"
    return next(filter(None, (first_difference(answer[part], expected[part], f"{path}/{part}") for part in parts)))


def answers(collector, service):
    def ask(route, **parameters):
        return collector.get(f"/v1/{route}", selector=f'{{service_name="{service}"}}', **EVERYTHING, **parameters)

    replies = {route: ask(route).ok() for route in TIMELINE_ROUTES}
    replies["recordings"] = ask("recordings", limit=20).ok()
    replies["records"] = ask("records", limit=20).ok()
    for name in sorted({each["type"] for each in replies["types"]["types"]}):
        for route, parameters in [("top", {"limit": 0}), ("flame", {}), ("series", {}), ("heatmap", {}),
                                  ("breakdown", {"group_by": "thread"})]:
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
            assert (answer := answers(querier, service)) == expected, first_difference(answer, expected, service)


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


def test_the_whole_fleet_s_lists_and_one_recording(cluster, single):
    """The services lie in several shards, whose parts a querier must merge before it sorts and pages."""
    start = 1_600_000_020  # long before the other tests' uploads
    during = {"from_": start, "until": start + 7200}
    batches = [*checkout_batches(start * SECOND), game_batch(start * SECOND)]
    for number in range(8):
        batch = Batch(f"worker-{number}", start * SECOND, 60 * SECOND, labels={"version": "1.0"})
        batches.append(batch.add_samples([(["main", CULPRIT], (1 + number // 2) * SECOND), (f"job_{number}", SECOND)],
                                         "cpu", "nanoseconds"))
    batches += [released_service.batch_of("shop", start, minute, instance, 1000 * minute)
                for minute in range(36) for instance in "ab"]
    uploads = [(batch, {"file_name": f"{number}.pb"}) for number, batch in enumerate(batches)]
    send_to_both(cluster, single, None, uploads)
    cluster.settle()

    def same(route, rows, **parameters):
        expected, *others = (without_arrival(collector.query(f"/v1/{route}", **during, **parameters))
                             for collector in [single, *cluster.queriers])
        assert expected[rows], (route, parameters)
        for answer in others:
            assert answer == expected, first_difference(answer, expected, f"{route} {parameters}")
        return expected[rows]

    page = {"offset": 2, "limit": 4}
    for listing in {}, page, {"reverse": True, **page}, {"q": "R-"}:
        same("services", "services", points=True, highest=3, **listing)
        same("fleet/services", "services", function=CULPRIT, **listing)
        same("breakdown", "groups", type="cpu", group_by="service_name", **listing)
    for listing in {}, page, {"sort": "services", **page}, {"q": "JOB", "reverse": True}:
        same("fleet/functions", "functions", **listing)
    same("fleet/libraries", "libraries")
    same("releases", "releases", **page)
    same("top", "functions", type="cpu", q="job", sort="function", spread=True, **page)
    for route, rows, parameters in [("releases", "releases", {"verdicts": True}), ("growth", "sites", {}),
                                    ("routes", "routes", {})]:
        same(route, rows, selector='{service_name="shop"}', **parameters)
    for sort in "start", "length", "service", "file_name":
        same("recordings", "recordings", sort=sort, **page)

    [game] = same("recordings", "recordings", q="120.pb")
    assert (game["service_name"], game["file_name"]) == ("game", "120.pb")
    chosen = f'{{__recording__="{game["id"]}"}}'
    assert [each["name"] for each in same("services", "services", selector=chosen)] == ["game"]
    same("heatmap", "columns", type=same("types", "types", selector=chosen)[0]["type"], selector=chosen)
    same("spans/flame", "total", selector=chosen)
    for kind in "span", "wait", "render_frame":
        same("records", "records", kind=kind, selector=chosen, sort="start")
    assert len(same("services", "services", selector=chosen.replace("=", "!="))) == 10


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
    # A group keeps the id that it had when it was first seen, so each must see it before it has a name.
    for collector in [single, *cluster.queriers]:
        wait_for(lambda: Service(collector, "desk").query("/v1/crashes")["count"], "the crash")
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
