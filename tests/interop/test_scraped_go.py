"""A real Go program is scraped, and Go's compiler optimises it with the collector's export."""

import contextlib
import http.client
import re
import subprocess
import time
from pathlib import Path

from harness import PATIENCE_SECONDS, Service, environment, wait_for
from pyroscope_senders import profile_type_ids

HERE = Path(__file__).parent
SOURCE = HERE / "scraped-go"
BLOCK_BYTES = 1 << 16


class Program:
    def __init__(self, address):
        self.address = address

    def get(self, path):
        with contextlib.closing(http.client.HTTPConnection(self.address, timeout=PATIENCE_SECONDS)) as connection:
            connection.request("GET", path)
            reply = connection.getresponse()
            assert reply.status == 200
            return reply.read()


@contextlib.contextmanager
def running(installed, address="127.0.0.1:0"):
    with subprocess.Popen([installed("scraped-go") / "program", address], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as process:
        yield Program(process.stdout.readline().strip())


def target_of(collector):
    [target] = collector.get("/v1/targets").ok()["targets"]
    return target


def await_fresh_scrapes(collector):
    now = time.time_ns()
    wait_for(lambda: all((each["last_success_ns"] or 0) > now for each in target_of(collector)["profiles"]),
             "a scrape of every profile")


def totals(service, type, **parameters):
    functions = service.query("/v1/top", type=type, limit=0, **parameters)["functions"]
    return {function["name"]: function["total"] for function in functions if function["total"]}


def test_each_profile_gets_alloy_s_id_and_its_own_stacks(installed, start_collector):
    with running(installed) as program:
        program.get("/park?25")
        collector = start_collector("--scrape", f"{program.address} service=shop interval=2s")
        shop = Service(collector, "shop")
        await_fresh_scrapes(collector)
        program.get("/contend?4")
        program.get("/spin?2500")
        await_fresh_scrapes(collector)
        assert target_of(collector)["health"] == "up"

    assert sorted(profile_type_ids(collector)) == [
        "block:contentions:count:contentions:count", "block:delay:nanoseconds:contentions:count",
        "goroutine:goroutine:count:goroutine:count",
        "memory:alloc_objects:count:space:bytes", "memory:alloc_space:bytes:space:bytes",
        "memory:inuse_objects:count:space:bytes", "memory:inuse_space:bytes:space:bytes",
        "mutex:contentions:count:contentions:count", "mutex:delay:nanoseconds:contentions:count",
        "process_cpu:cpu:nanoseconds:cpu:nanoseconds", "process_cpu:samples:count:cpu:nanoseconds"]
    assert shop.query("/v1/labels/instance/values")["values"] == [program.address]
    assert totals(shop, "cpu")["main.burn"] > 0
    assert totals(shop, "goroutine")["main.parked"] == 25
    mutex, block = (totals(shop, f"{name}:contentions:count") for name in ["mutex", "block"])
    assert 1 <= mutex["main.holdLock"] <= 4 and "main.awaitLock" not in mutex
    assert 1 <= block["main.awaitLock"] <= 4 and "main.holdLock" not in block


def test_allocations_count_once_across_restarts_of_either_side(installed, start_collector):
    def allocated():
        await_fresh_scrapes(collector)
        return totals(shop, "alloc_space").get("main.newBlock", 0) / BLOCK_BYTES

    with running(installed) as program:
        program.get("/allocate?1000")
        collector = start_collector("--scrape", f"{program.address} service=shop interval=1s profiles=memory")
        shop = Service(collector, "shop")
        assert allocated() == 0
        program.get("/allocate?30")
        assert allocated() == allocated() == 30
        collector.stop()
        program.get("/allocate?5")
        collector.start()
        assert allocated() == 35

    wait_for(lambda: target_of(collector)["health"] == "down", "the target to be missed")
    with running(installed, program.address) as program:
        program.get("/allocate?7")
        assert allocated() == 42
        since = time.time()
        assert allocated() == allocated() == 42
        assert totals(shop, "inuse_space", from_=since)["main.newBlock"] == 7 * BLOCK_BYTES


def go(*arguments):
    result = subprocess.run([HERE / "recent-go", "-C", SOURCE, *arguments], env=environment(), capture_output=True,
                            text=True, timeout=5 * PATIENCE_SECONDS)
    assert result.returncode == 0, result.stderr
    return result.stdout + result.stderr


def optimised_calls(profile, output):
    """The comments of the lines in work.go at which the compiler inlined `scramble` or devirtualised a call."""
    report = go("build", "-buildvcs=false", "-tags=bare", f"-pgo={profile}", "-gcflags=-m", "-o", output, ".")
    lines = (SOURCE / "work.go").read_text().splitlines()
    found = re.findall(r"work\.go:(\d+):\d+: (?:inlining call to scramble|PGO devirtualizing .* to usual\.hash)",
                       report)
    return {lines[int(number) - 1].split("// ")[1] for number in found}


def call_edges(profile):
    """The weight of each (caller, callee, line counted from the caller's first), as the compiler reads them."""
    lines = go("tool", "preprofile", "-i", profile).splitlines()[1:]
    return {(caller, callee, int(numbers.split()[0])): int(numbers.split()[1])
            for caller, callee, numbers in zip(lines[0::3], lines[1::3], lines[2::3])}


def test_the_compiler_optimises_the_hot_calls_of_an_export(installed, start_collector, tmp_path):
    with running(installed) as program:
        collector = start_collector("--scrape", f"{program.address} service=shop interval=2s profiles=process_cpu")
        shop = Service(collector, "shop")

        def has_enough_samples():
            program.get("/spin?500")
            return target_of(collector)["health"] == "up" and totals(shop, "samples").get("main.burn", 0) >= 100

        wait_for(has_enough_samples, "a second of the hot function")
    collector.restart()
    collector.command("export", "--selector", '{service_name="shop"}', "--type", "cpu",
                      "--output", tmp_path / "default.pgo")

    assert optimised_calls("off", tmp_path / "plain") == set()
    assert optimised_calls(tmp_path / "default.pgo", tmp_path / "optimised") == {"hot call", "hot method"}


def test_an_export_has_the_call_edges_of_its_upload(installed, collector, tmp_path):
    with running(installed) as program:
        spinning = http.client.HTTPConnection(program.address)
        spinning.request("GET", "/spin?60000")
        (tmp_path / "original").write_bytes(program.get("/debug/pprof/profile?seconds=2"))
        spinning.close()
    expected = call_edges(tmp_path / "original")
    assert any(caller == "main.burn" and line > 0 for caller, _, line in expected)

    collector.ingest(tmp_path / "original")
    for _ in ["in memory", "sealed"]:
        for type, scale in [("samples", 1), ("cpu", 10_000_000)]:
            (tmp_path / "export").write_bytes(collector.get("/v1/export", type=type, from_=0).body)
            assert call_edges(tmp_path / "export") == {edge: weight * scale for edge, weight in expected.items()}
        collector.restart()
