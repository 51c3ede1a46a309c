"""Real, unmodified profilers send to the collector, and their hot functions come back from a query."""

import contextlib
import json
import platform
import re
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import pytest

from harness import PATIENCE_SECONDS, Service, environment, wait_for
from pyroscope_senders import profile_type_ids

HERE = Path(__file__).parent
SECOND = 10 ** 9
CPU_ID = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"


def run(*command, **options):
    result = subprocess.run([*map(str, command)], env=environment(), capture_output=True, text=True,
                            timeout=PATIENCE_SECONDS, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@contextlib.contextmanager
def running(service, *command, **settings):
    """Runs a program that profiles itself until its input ends. None of its uploads may be refused."""
    earlier = len(service.collector.log())
    with subprocess.Popen([*map(str, command)], env=environment(**settings), stdin=subprocess.PIPE) as process:
        try:
            yield
            process.stdin.close()
            assert process.wait(PATIENCE_SECONDS) == 0
        finally:
            process.kill()
    assert " warn " not in service.collector.log()[earlier:]


def functions(service, type, matchers=""):
    return service.query("/v1/top", matchers, type=type, limit=0, until="now+1m")["functions"]


def await_upload(condition, what):
    """Senders upload once a second, so there is no use in asking often."""
    wait_for(lambda: condition() or time.sleep(0.2), what)


def await_hottest(service, type, name, matchers=""):
    await_upload(lambda: any(name in function["name"] for function in functions(service, type, matchers)[:1]),
                 f"{name} to have the most {type}")


def await_total(service, type, name, least=1):
    def total():
        return sum(function["total"] for function in functions(service, type) if function["name"] == name)

    await_upload(lambda: total() >= least, f"{name} to have {least} of {type}")


def test_pyroscope_go(service, installed):
    with running(service, installed("pyroscope-go") / "program", service.collector.url, service.name):
        await_hottest(service, "cpu", "main.burnProcessor", 'region="north",route="/cart"')
        await_hottest(service, "inuse_space", "main.fillHeap")
        await_total(service, "alloc_space", "main.fillHeap", 8 << 20)
        await_total(service, "goroutine", "main.stayParked", 25)
        await_total(service, "mutex:delay:nanoseconds", "main.holdLedger")
        await_total(service, "block:delay:nanoseconds", "main.awaitTicks")
    assert "main.awaitTicks" not in [function["name"] for function in functions(service, "mutex:delay:nanoseconds")]
    assert profile_type_ids(service.collector, service.name) == {
        CPU_ID, "process_cpu:samples:count:cpu:nanoseconds", "goroutine:goroutine:count:goroutine:count",
        *(f"memory:{kind}_{type}:space:bytes" for kind in ("alloc", "inuse")
          for type in ("objects:count", "space:bytes")),
        *(f"{name}:{type}:contentions:count" for name in ("mutex", "block")
          for type in ("contentions:count", "delay:nanoseconds"))}


@pytest.mark.parametrize("package, node_needed", [("pyroscope-current", 20), ("pyroscope-multipart", 18)])
def test_pyroscope_nodejs(service, installed, package, node_needed):
    if int(re.match(r"v(\d+)", run("node", "--version"))[1]) < node_needed:
        pytest.skip(f"this release of @pyroscope/nodejs needs Node {node_needed}")
    with running(service, "node", HERE / "pyroscope-node/app.js", package, service.collector.url + "/", service.name,
                 NODE_PATH=str(installed("pyroscope-node") / "node_modules")):
        await_hottest(service, "wall", "priceOrders", 'region="north"')
        await_hottest(service, "inuse_space", "cacheRows")
    assert "wall:wall:nanoseconds:wall:nanoseconds" in profile_type_ids(service.collector, service.name)


def test_pyroscope_io_for_python(service, installed):
    with running(service, sys.executable, HERE / "pyroscope-python/app.py", service.collector.url, service.name,
                 PYTHONPATH=str(installed("pyroscope-python") / "site")):
        await_hottest(service, "cpu", "price_orders", 'region="north",route="/cart"')
    assert profile_type_ids(service.collector, service.name) == {CPU_ID}


@pytest.mark.parametrize("encoding", ["protobuf", "json"])
def test_request_encoded_by_pdata(service, installed, encoding):
    run(installed("otlp-go") / "program", service.collector.url, service.name, encoding)
    assert service.self_values("cpu", matchers='"cloud.region"="north"') == {
        "encodeOrders": 3 * SECOND // 100, "idle": 2 * SECOND // 100}
    matchers = f'thread_name="worker",span_id="cd00000000000002",trace_id="ab{"0" * 28}01"'
    assert service.total(matchers=matchers, from_=1700000002, until=1700000003) == 1


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """What follows java's options to run the Java program. Without inlining, its methods keep their own samples."""
    classes = tmp_path_factory.mktemp("classes")
    run("javac", "-J-XX:TieredStopAtLevel=1", "-d", classes, HERE / "java/Shop.java")
    return ["-Xmx64m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-Inline", "-cp", classes, "Shop"]


@pytest.fixture(scope="module")
def async_profiler(installed, tmp_path_factory):
    processor = {"x86_64": "x64", "aarch64": "arm64"}[platform.machine()]
    with zipfile.ZipFile(installed("java") / "jars/async-profiler.jar") as jar:
        return jar.extract(f"linux-{processor}/libasyncProfiler.so", tmp_path_factory.mktemp("async-profiler"))


def events_in(path):
    """Events by their type, as the JDK's own reader gives them."""
    events = {name: [] for name in ("ExecutionSample", "WallClockSample", "JavaMonitorEnter", "GCPhasePause")}
    printed = run("jfr", "-J-XX:TieredStopAtLevel=1", "print", "--json", "--stack-depth", 0, "--events",
                  ",".join(events), path)
    for event in json.loads(printed)["recording"]["events"]:
        events[event["type"].split(".")[1]].append(event["values"])
    return events


def nanoseconds(events):
    return sum(round(float(re.fullmatch(r"PT([\d.]+)S", event["duration"])[1]) * SECOND) for event in events)


def check_java_recording(service, path):
    service.collector.command("push", path, "--service", service.name)
    events = events_in(path)
    # On a busy machine the profiler's own signal handlers can outweigh the program.
    names = [function["name"] for function in functions(service, "cpu", 'thread_name="pricer"')]
    assert next(name for name in names if name.startswith("Shop")) == "Shop.priceOrders"
    assert functions(service, "alloc_space", 'object_class="[B"')[0]["name"] == "Shop.cacheRows"
    assert functions(service, "delay")[0]["name"] == "Shop.holdLedger"
    assert service.total() == len(events["ExecutionSample"])
    waits, contention = events["JavaMonitorEnter"], service.query("/v1/contention")
    assert contention["count"] == len(waits)
    assert contention["blocked_ns"] == pytest.approx(nanoseconds(waits), abs=len(waits))
    return events


def test_jfr_from_the_jdk(service, shop, tmp_path):
    path = tmp_path / "jdk.jfr"
    run("java", f"-XX:StartFlightRecording=settings=profile,filename={path}", *shop, 1)
    expected, pauses = check_java_recording(service, path)["GCPhasePause"], service.query("/v1/pauses")
    assert pauses["count"] == len(expected) > 0
    assert pauses["total_ns"] == pytest.approx(nanoseconds(expected), abs=len(expected))


def test_jfr_from_async_profiler(service, shop, async_profiler, tmp_path):
    path = tmp_path / "async.jfr"
    options = f"start,event=itimer,interval=5ms,wall=100ms,alloc=256k,lock=1ms,jfr,file={path}"
    run("java", f"-agentpath:{async_profiler}={options}", *shop, 1)
    events = check_java_recording(service, path)
    assert service.total("cpu") == service.total() * 5_000_000
    wall_samples = sum(event["samples"] for event in events["WallClockSample"])
    assert service.total("wall") == wall_samples * 100_000_000 > 0


@pytest.mark.parametrize("format", ["jfr", "otlp"])
def test_pyroscope_java_agent(collector, shop, installed, format):
    service = Service(collector, "shop.java" if format == "jfr" else "unknown_service")
    settings = {"PYROSCOPE_SERVER_ADDRESS": collector.url, "PYROSCOPE_APPLICATION_NAME": "shop.java",
                "PYROSCOPE_FORMAT": format, "PYROSCOPE_UPLOAD_INTERVAL": "1s", "PYROSCOPE_LABELS": "region=north"}
    if format == "jfr":
        settings.update(PYROSCOPE_PROFILER_ALLOC="256k", PYROSCOPE_PROFILER_LOCK="1ms")
    with running(service, "java", f"-javaagent:{installed('java') / 'jars/agent.jar'}", *shop, **settings):
        await_hottest(service, "cpu", "Shop.priceOrders")
        if format == "jfr":
            await_hottest(service, "alloc_space", "Shop.cacheRows", 'region="north"')
            await_hottest(service, "delay", "Shop.holdLedger")
            assert {CPU_ID, "mutex:delay:nanoseconds:mutex:count"} <= profile_type_ids(collector, service.name)
