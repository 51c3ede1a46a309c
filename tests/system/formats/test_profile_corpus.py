"""Real programs' pprof and folded files give the figures that other tools computed from them."""

import json
import re
import shutil
import subprocess

import pytest

from harness import CORPUS, PATIENCE_SECONDS, environment

CANONICAL_NAMES = {"": "samples", "sample": "samples", "CPU": "cpu"}
NANOSECONDS = {"microseconds": 1000, "milliseconds": 1000000}
FLEET = ["etcd", "prometheus", "traefik"]


def expectations(folder, key):
    path = CORPUS / folder / "expected.json"
    return json.loads(path.read_text())[key] if path.exists() else {"no-corpus": None}


PPROF_FILES = expectations("pprof", "files")
FOLDED_FILES = expectations("folded", "files")


def of(service, more=""):
    return f'{{service_name="{service}",{more}}}'


def by_name(reply):
    return {function["name"]: (function["self"], function["total"]) for function in reply["functions"]}


@pytest.fixture(scope="module")
def go_pprof(tmp_path_factory):
    """Gives the total, and each function's (flat, cum), that `go tool pprof` finds in an export."""
    go = shutil.which("go") or shutil.which("go", path="/usr/local/go/bin")
    if not go:
        pytest.skip("go is not installed")
    settings = environment(GOTOOLCHAIN="local", GOPROXY="off")
    tool = subprocess.run([go, "tool", "-n", "pprof"], env=settings, capture_output=True, text=True, check=True)
    path = tmp_path_factory.mktemp("pprof") / "export.pb.gz"

    def read(reply, unit):
        assert reply.status == 200, reply.body
        path.write_bytes(reply.body)
        options = ["-top", "-symbolize=none", "-nodefraction=0", f"-unit={unit}"]
        result = subprocess.run([tool.stdout.strip(), *options, path], env=settings, capture_output=True, text=True,
                                timeout=PATIENCE_SECONDS)
        assert result.returncode == 0, result.stderr
        functions = {}
        for flat, cum, name in re.findall(r"^ *(-?\d+)\w* +\S+% +\S+% +(-?\d+)\w* +\S+%  (.*)$", result.stdout, re.M):
            functions[re.sub(r" \((partial-)?inline\)$", "", name)] = (int(flat), int(cum))
        return int(re.search(r" of (\d+)\w* total", result.stdout)[1]), functions

    return read


@pytest.fixture(scope="module")
def fleet(corpus, start_module_collector):
    collector = start_module_collector()
    for service in FLEET:
        folder = corpus / "fleet" / service
        collector.command("push", *folder.glob("cpu-*"), *folder.glob("goroutine-*"), "--service", service)
        collector.command("push", *folder.glob("heap-*"), "--service", service, "--cumulative")
    return collector


def check_fleet(collector):
    """Returns all the replies that it checked."""
    replies = []

    def top(service, type, **parameters):
        replies.append(collector.query("/v1/top", selector=of(service), until="2100-01-01", type=type, **parameters))
        return replies[-1]

    for service, expected in expectations("fleet", "services").items():
        cpu = top(service, "cpu", limit=0)
        assert (cpu["total"], cpu["unit"]) == (expected["cpu_ns"], "nanoseconds")
        assert cpu["coverage"]["uploads"] == expected["cpu_files"] and cpu["coverage"]["complete"]
        assert cpu["total"] - sum(each["self"] for each in cpu["functions"]) == expected["cpu_ns_with_empty_stack"]
        assert cpu["functions"][:len(expected["top_by_self"])] == expected["top_by_self"]
        by_total = top(service, "cpu", sort="total", limit=len(expected["top_by_total"]))
        assert by_total["functions"] == expected["top_by_total"]
        assert top(service, "samples")["total"] == expected["samples"]
        assert top(service, "alloc_space")["total"] == expected["alloc_space_last_minus_first"]
        assert top(service, "inuse_space")["total"] == pytest.approx(expected["inuse_space_mean"], rel=0.05)
        assert top(service, "goroutine")["total"] == pytest.approx(expected["goroutine_mean"], rel=0.05)

    series = collector.query("/v1/series", type="cpu", group_by="service_name", until="2100-01-01")
    totals = {each["labels"]["service_name"]: sum(point["value"] for point in each["points"])
              for each in series["series"]}
    assert totals == {service: each["cpu_ns"] for service, each in expectations("fleet", "services").items()}
    return [*replies, series, collector.query("/v1/flame", type="cpu", until="2100-01-01")]


def test_the_fleet_gives_its_expected_figures_also_after_a_restart(fleet):
    before = check_fleet(fleet)
    assert check_fleet(fleet.restart()) == before


@pytest.mark.parametrize("service", FLEET)
def test_go_pprof_agrees_on_the_fleets_export(fleet, go_pprof, service):
    selection = {"type": "cpu", "selector": of(service), "from_": 0, "until": "2100-01-01"}
    top = fleet.query("/v1/top", limit=0, **selection)
    assert go_pprof(fleet.get("/v1/export", format="pprof", **selection), "ns") == (top["total"], by_name(top))


@pytest.fixture(scope="module")
def files(corpus, start_module_collector):
    """Each file is a service of its own. The figures are read back from chunks."""
    collector = start_module_collector()
    for folder, names in [("pprof", PPROF_FILES), ("folded", FOLDED_FILES)]:
        for name in names:
            collector.ingest(corpus / folder / name, name)
    return collector.restart()


def check_file(collector, go_pprof, name, type, total, top3):
    selection = {"type": type, "selector": of(name), "from_": 0, "until": "2100-01-01"}
    top = collector.query("/v1/top", limit=0, **selection)
    assert top["total"] == total
    # pprof ranks a large negative value first.
    ranked = sorted(((each["name"], each["self"]) for each in top["functions"]), key=lambda pair: -abs(pair[1]))
    assert [value for _, value in ranked[:len(top3)]] == [value for _, value in top3]
    assert set(top3) <= set(ranked)

    unit = {"nanoseconds": "ns", "bytes": "B"}.get(top["unit"], "count")
    go_total, go_functions = go_pprof(collector.get("/v1/export", format="pprof", **selection), unit)
    # pprof prints a name as it is, so only its first line is read back.
    assert go_functions == {name.split("\n")[0]: values for name, values in by_name(top).items()}
    assert go_total == total or min(value for _, value in ranked) < 0  # pprof's total adds up magnitudes

    lines = collector.get("/v1/export", format="folded", **selection).body.decode().splitlines()
    assert sum(int(line.rsplit(" ", 1)[1]) for line in lines) == total


@pytest.mark.parametrize("name", PPROF_FILES)
def test_pprof_file(files, go_pprof, name):
    expected = PPROF_FILES[name]
    for each in expected["sample_types"]:
        type = CANONICAL_NAMES.get(each["type"], each["type"])
        scale = NANOSECONDS.get(each["unit"], 1)
        top3 = [(entry["function"], entry["flat"] * scale) for entry in each["top3"]]
        check_file(files, go_pprof, name, type, each["total"] * scale, top3)

    for key, totals in expected.get("last_type_total_by_sample_label", {}).items():
        for value, total in totals.items():
            assert files.total(type, selector=of(name, f'"{key}"="{value}"'), until="2100-01-01") == total * scale


@pytest.mark.parametrize("name", FOLDED_FILES)
def test_folded_file(files, go_pprof, name):
    expected = FOLDED_FILES[name]
    top3 = [(entry["function"], entry["flat"]) for entry in expected["top3"]]
    check_file(files, go_pprof, name, "samples", expected["total"], top3)


@pytest.mark.parametrize("profile", ["heap", "mutex", "block"])
def test_cumulative_files_give_their_difference(corpus, files, profile):
    for name in [f"go-{profile}-t1.pb.gz", f"go-{profile}-t2.pb.gz"]:
        files.ingest(corpus / "pprof" / name, profile, cumulative=True)
    for type, total in PPROF_FILES[name]["minus_t1"].items():
        assert files.total(type, selector=of(profile), until="2100-01-01") == total
