"""Real Express and Fastify servers under the JavaScript library."""

import collections
import contextlib
import http.client
import json
import signal
from pathlib import Path

import pytest

from harness import PATIENCE_SECONDS, Service
from node_harness import MS, cpu_ns_of, started
from script_harness import by_name, install, totals

SHOP = Path(__file__).parent / "node-servers/shop.js"
TRACE, OTHER_TRACE = "4bf92f3577b34da6a3ce929d0e0e4736", "0af7651916cd43dd8448eb211c80319c"
PROFILED = ["--require", "stackwell/register"]


@pytest.fixture
def shop(installed, tmp_path_factory):
    library = install("node", tmp_path_factory)
    modules = f"{installed('node-servers')}/node_modules:{library.folder}/node_modules"

    @contextlib.contextmanager
    def shop(service, framework, *flags, env=None, **options):
        with started(library, service, *flags, SHOP, framework, env={"NODE_PATH": modules, **(env or {})},
                     **options) as process:
            port = int(process.stdout.readline() or process.stderr.read())

            def ask(path, body=None, **headers):
                with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, PATIENCE_SECONDS)) as connection:
                    connection.request("POST" if body else "GET", path, body and json.dumps(body),
                                       {"Content-Type": "application/json", **headers})
                    reply = connection.getresponse()
                    return reply.status, reply.read().split(b"<br>")[0]  # Express's error page goes on with a stack

            yield process, ask

    return shop


def end(process):
    """Sends SIGTERM. Gives how the process ended, and its CPU time."""
    process.terminate()
    cpu_ns = cpu_ns_of(process)
    return (process.returncode, process.stdout.read(), process.stderr.read()), cpu_ns


def visit(ask):
    return [ask("/slow/1", traceparent=f"00-{TRACE}-00f067aa0ba902b7-01"), ask("/slow/2", traced="yes"),
            *(ask(f"/slow/{number}") for number in range(3, 7)),
            *map(ask, ["/wait", "/wait", "/leak", "/fail", "/gone", "/nowhere/secret"]),
            ask("/shops/v1/v1/orders/9", {"steps": 2e7}), ask("/shops/Caf%C3%A9/v1/orders/8", {"steps": 1}),
            ask("/cut")]


@pytest.mark.parametrize("framework", ["express", "express4", "fastify"])
def test_one_query_finds_each_trouble(shop, service, framework):
    with shop(service, framework, server="", env={"TRACE": OTHER_TRACE}) as (process, ask):
        alone = visit(ask), end(process)[0]
    with shop(service, framework, heap="true", rate=100, env={"TRACE": OTHER_TRACE}) as (process, ask):
        assert (visit(ask), end(process)[0]) == alone

    def by_route(type, **parameters):
        series = service.query("/v1/series", 'route!=""', type=type, group_by="route", **parameters)["series"]
        return {each["labels"]["route"]: each["total"] for each in series}

    cpu, wall = by_route("cpu"), by_route("wall")
    assert max(cpu, key=cpu.get) == "/slow/:id"
    assert wall["/wait"] > 750 * MS and cpu.get("/wait", 0) < wall["/wait"] / 5
    assert service.query("/v1/top", type="inuse_space")["functions"][0]["name"] == "remember"
    crash, = service.query("/v1/crashes", 'route="/fail"', handled=False)["groups"]
    assert (crash["name"], crash["function"]) == ("RangeError", "charge")
    assert len(service.query("/v1/crashes")["groups"]) == 1

    spans = by_name(service.query("/v1/spans", asynchronous=True)["spans"])
    spans.pop("GET /cut", None)  # the signal may come before its end
    assert {name: span["count"] for name, span in spans.items()} == {
        "GET /slow/:id": 6, "GET /wait": 2, "GET /leak": 1, "GET /fail": 1, "GET /gone": 1, "GET (unmatched)": 1,
        "POST /shops/:shop/v1/orders/:order": 2}
    assert "tax" in totals(service, "cpu", 'route="/shops/:shop/v1/orders/:order"')
    for trace in TRACE, OTHER_TRACE:
        assert service.query("/v1/spans", f'trace_id="{trace}"', asynchronous=True)["count"] == 1
        assert "price" in totals(service, "cpu", f'trace_id="{trace}"')


@pytest.mark.parametrize("framework, forks, status", [("express", "2", 0), ("fastify", "", -signal.SIGTERM)])
def test_the_total_is_the_kernels_with_forks_workers_and_the_pool(shop, service, framework, forks, status):
    with shop(service, framework, *PROFILED, env={"FORKS": forks}, upload_interval="2s") as (process, ask):
        assert {ask(path)[0] for path in ["/hash", "/report", "/slow/1", "/slow/2"] * 4} == {200}
        ending, cpu_ns = end(process)
    assert ending == (status, "", "")
    assert 0.95 * cpu_ns < service.total("cpu") <= cpu_ns
    assert totals(service, "cpu")["(thread pool)"] > 0.05 * cpu_ns


def test_the_top_functions_are_those_of_cpu_prof(shop, service, tmp_path):
    with shop(service, "express", "--cpu-prof", f"--cpu-prof-dir={tmp_path}", server="") as (process, ask):
        assert {ask("/slow/1")[0] for _ in range(15)} == {200}
        process.send_signal(signal.SIGUSR2)
        assert process.wait(PATIENCE_SECONDS) == 0
    profile = json.loads(next(tmp_path.iterdir()).read_text())
    names = {node["id"]: node["callFrame"]["functionName"] for node in profile["nodes"]}
    theirs = collections.Counter(names[node] for node in profile["samples"])
    with shop(service, "express", rate=200) as (process, ask):
        assert {ask("/slow/1")[0] for _ in range(15)} == {200}
        end(process)
    ours = collections.Counter(service.self_values("cpu"))
    for counts in theirs, ours:
        assert [name for name, _ in counts.most_common() if not name.startswith("(")][:2] == ["price", "tax"]
    assert ours["tax"] / ours["price"] == pytest.approx(theirs["tax"] / theirs["price"], abs=0.15)


def test_diff_gives_a_verdict_per_request(shop, collector):
    """The second release gets half the requests, and each costs it four times as much in one function."""
    service = Service(collector, "shop")
    for version, work, requests in [(1, "0.25", 4), (2, "1", 2)]:
        with shop(service, "express", labels=f"version={version}", rate=200, upload_interval="5m",
                  env={"WORK": work}) as (process, ask):
            for path in (["/slow/1"] * requests + ["/cut"]) * 12:
                ask(path)
            end(process)
    result = collector.command("diff", "--type", "cpu", "--counter", "requests", "--fail-over", "20%",
                               "--service", "shop", "--selector", '{version="2"}', "--base-selector", '{version="1"}',
                               check=False)
    assert result.returncode == 3 and "price" in result.stdout, result.stdout + result.stderr
