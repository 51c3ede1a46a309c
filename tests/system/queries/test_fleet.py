"""What functions and libraries cost across services."""

import pytest

from harness import CORPUS
from native_builder import Batch
from pprof_builder import pprof

START = 1_700_000_000
SECOND = 10**9


def run(collector, service, samples, unit="nanoseconds", at=0):
    """A stack is a list of names, or of (name, file, module). Each upload lasts ten seconds."""
    batch = Batch(service, (START + at) * SECOND, 10 * SECOND)

    def frame(name, file, module):
        batch.message.functions.add(name=batch.string(name), file=batch.string(file))
        batch.message.modules.add(name=batch.string(module))
        batch.message.code_frames.add(function=len(batch.message.functions), module=len(batch.message.modules))
        return len(batch.message.code_frames)

    scale = SECOND if unit == "nanoseconds" else 1000
    batch.add_samples([([frame(*step) for step in stack], seconds * scale) for stack, seconds in samples], "cpu", unit)
    collector.ingest(batch, service=None)


@pytest.fixture
def fleet(collector):
    main, deflate = ("main", "", "/srv/zip"), ("deflate", "", "/lib/libz.so.1")
    crc = ("crc32", "", "/lib/libz.so.1")
    run(collector, "zip", [([main, deflate, crc, deflate], 6), ([main, deflate, crc], 3), ([main], 1)])
    for folder, at in ("/srv/r1", 0), ("/opt/r2", 10):
        view = ("run", folder + "/site-packages/flask/app.py", "")
        run(collector, "web", [([view, ("deflate.part.0", "", folder + "/libz-1.2.so")], 2),
                               ([view, ("run", folder + "/jobs.py", "")], 8)], "milliseconds", at)
    collector.ingest(pprof([("deflate", 9)], time_ns=START * SECOND), "counts")
    collector.ingest(pprof([("deflate", 9)], [("wall", "seconds")], START * SECOND), "web")
    return collector


def rows(reply, member, *names):
    return [tuple(row.get(name) for name in names) for row in reply[member]]


def test_functions_and_libraries_add_up_across_services_folders_and_units(fleet):
    for _ in range(2):
        reply = fleet.query("/v1/fleet/functions")
        assert rows(reply, "functions", "name", "file", "library", "self_cores", "total_cores", "services") == [
            ("run", "jobs", "own", 0.8, 0.8, 1), ("deflate", None, "native:libz.so", 0.5, 0.65, 2),
            ("crc32", None, "native:libz.so", 0.15, 0.45, 1), ("main", None, "native:zip", 0.05, 0.5, 1),
            ("run", "flask/app.py", "python:flask", 0, 1, 1)]
        assert reply["fleet"] == {"total": 30 * SECOND, "cores": 1.5, "duration_ns": 20 * SECOND, "services": 2,
                                  "left_out_count": 1, "left_out": [{"service_name": "counts", "type": "samples"}]}
        assert (reply["coverage"]["uploads"], reply["coverage"]["complete"]) == (3, True)
        assert rows(fleet.query("/v1/fleet/libraries"), "libraries", "library", "self_cores", "total_cores") == [
            ("own", 0.8, 0.8), ("native:libz.so", 0.65, 0.65), ("native:zip", 0.05, 0.5), ("python:flask", 0, 1)]
        fleet.restart()
    # The year between is no time in which anything ran.
    run(fleet, "later", [([("main", "", "/srv/later")], 10)], at=365 * 86400)
    reply = fleet.query("/v1/fleet/functions", q="main")
    assert reply["fleet"]["duration_ns"] == 30 * SECOND
    assert rows(reply, "functions", "library", "services") == [(None, 2)]


def test_lists_are_searched_sorted_and_paged(fleet):
    def names(**parameters):
        reply = fleet.query("/v1/fleet/functions", **parameters)
        return reply["function_count"], [row["name"] for row in reply["functions"]]

    assert names(sort="total", offset=1, limit=2) == (5, ["run", "deflate"])
    assert names(sort="services", limit=1) == (5, ["deflate"])
    assert names(sort="total", reverse=True, limit=1) == (5, ["crc32"])
    everything = sorted(names()[1])
    assert names(sort="name") == (5, everything)
    assert names(sort="name", reverse=True, offset=1, limit=2) == (5, everything[::-1][1:3])
    assert names(q="FLASK/") == (1, ["run"])
    assert names(library="native:libz.so") == (2, ["deflate", "crc32"])
    assert names(offset=5) == (5, [])
    assert rows(fleet.query("/v1/fleet/libraries", q="pyth"), "libraries", "library") == [("python:flask",)]
    fleet.get("/v1/fleet/functions", library="libz").problem(400)


def test_the_first_of_many_names_have_their_whole_sums(collector):
    for service, numbers in ("down", range(2999, -1, -1)), ("up", range(3000)):
        samples = [(f"job{number}", number + 1) for number in numbers]
        collector.ingest(pprof(samples, [("cpu", "nanoseconds")], START * SECOND, SECOND), service)
    for reverse, numbers in (False, [9, 10]), (True, [2990, 2989]):
        reply = collector.query("/v1/fleet/functions", sort="name", reverse=reverse, offset=9, limit=2)
        assert reply["function_count"] == 3000
        assert rows(reply, "functions", "name", "services") == [(f"job{number}", 2) for number in numbers]
        assert [row["self"] for row in reply["functions"]] == [2 * (number + 1) for number in numbers]


def test_a_function_or_a_library_leads_to_its_services(fleet):
    def services(**parameters):
        return [(row["service_name"], row["total"] // SECOND, row["share"], row.get("function", {}).get("name"))
                for row in fleet.query("/v1/fleet/services", **parameters)["services"]]

    assert services(function="deflate.isra.3") == [("zip", 9, 0.9, "deflate"), ("web", 4, 0.2, "deflate.part.0")]
    assert services(library="native:libz.so", sort="name") == [("web", 4, 0.2, None), ("zip", 9, 0.9, None)]
    assert services(function="run") == [("web", 20, 1, "run")]
    assert services(function="run", file="/another/jobs.py") == services(function="run", file="jobs", exact=True) == \
        [("web", 16, 0.8, "run")]
    assert services(function="run", exact=True) == []
    assert services() == [("web", 20, 1, None), ("zip", 10, 1, None)]


@pytest.mark.skipif(not CORPUS.is_dir(), reason="needs the corpus")
def test_real_profiles_agree_with_each_service_s_own_top(collector):
    names = "etcd", "prometheus", "traefik"
    for name in names:
        for path in sorted((CORPUS / "fleet" / name).glob("cpu-*"))[60:63]:
            collector.ingest(path, name)
    collector.ingest(CORPUS / "jfr/jdk17-profile.jfr", "java")
    collector.ingest(CORPUS / "perf/perf-dwarf.txt", "native")
    libraries = collector.query("/v1/fleet/libraries", limit=0)
    found = {row["library"]: row for row in libraries["libraries"]}
    assert sum(row["self"] for row in found.values()) == libraries["fleet"]["total"] == collector.total("cpu")
    assert found["runtime:Go"]["services"] == found["go:net/http"]["services"] == 3
    assert {"go:go.etcd.io/etcd", "java:java.util", "native:libc.so", "kernel"} <= found.keys()
    for row in collector.query("/v1/fleet/services", function="runtime.mallocgc")["services"]:
        top = collector.query("/v1/top", type="cpu", limit=0, selector=f'{{service_name="{row["service_name"]}"}}')
        assert [(each["self"], each["total"]) for each in top["functions"] if each["name"] == "runtime.mallocgc"] == \
            [(row["self"], row["total"])]
        names = [name for name in names if name != row["service_name"]]
    assert not names
