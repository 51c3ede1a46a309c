"""The Python library in real servers and frameworks, against the kernel's account and py-spy's."""

import contextlib
import http.client
import signal
import socket
import subprocess
import sys
from collections import Counter

import pytest

from harness import PATIENCE_SECONDS, ROOT, environment
from python_harness import MS, children_cpu_ns, values_of
from script_harness import by_name, totals

APPLICATIONS = ROOT / "tests/interop/python-web"
SITE = ROOT / "build/interop/python-web/site"
TRACE = "5b8aa5a2d2c872e8321cf37308d69df2"

GUNICORN = "-m gunicorn --no-control-socket --bind fd://{fd}"
UVICORN = "-m uvicorn --fd {fd} --no-access-log"
SERVERS = {
    "flask-sync": f"{GUNICORN} --workers 2 flask_shop:app",
    "flask-threads": f"{GUNICORN} --threads 4 flask_shop:app",
    "fastapi": f"{UVICORN} fastapi_shop:app",
    "django-wsgi": f"{GUNICORN} django_shop:wsgi",
    "django-asgi": f"{UVICORN} --lifespan off django_shop:asgi",
}
ORDERS = ["/slow/1"] * 50 + ["/wait/2"] * 3 + ["/leak/3"] * 5 + ["/fail/4", "/nowhere/5"]


def variables(service, **more):
    named = {"STACKWELL_SERVER": service.collector.url, "STACKWELL_SERVICE": service.name} if service else {}
    return environment(PYTHONPATH=f"{APPLICATIONS}:{SITE}:{ROOT}/build/python/site",
                       PYTHONPYCACHEPREFIX=str(SITE.parent / "cache"), **named, **more)


@contextlib.contextmanager
def serving(arguments, env):
    with socket.create_server(("127.0.0.1", 0)) as listener, subprocess.Popen(
            [sys.executable, *arguments.format(fd=listener.fileno()).split()], env=env, pass_fds=[listener.fileno()],
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        def get(path):
            connection = http.client.HTTPConnection(*listener.getsockname(), PATIENCE_SECONDS)
            with contextlib.closing(connection):
                connection.request("GET", path, headers={"traceparent": f"00-{TRACE}-{'1' * 16}-01"})
                reply = connection.getresponse()
                return reply.status, reply.read()

        try:
            yield process, get
        finally:
            process.terminate()
            process.wait(PATIENCE_SECONDS)


@contextlib.contextmanager
def spying(process_id, path):
    """Gives the samples that have each function, once it is over."""
    samples = Counter()
    with subprocess.Popen([SITE / "bin/py-spy", "record", "--pid", str(process_id), "--subprocesses", "--nonblocking",
                           "--format", "raw", "--output", path], stdout=subprocess.PIPE, text=True) as spy:
        assert "Sampling" in spy.stdout.readline()
        try:
            yield samples
        finally:
            spy.send_signal(signal.SIGINT)
            spy.communicate(timeout=PATIENCE_SECONDS)
    for line in path.read_text().splitlines():
        stack, _, count = line.rpartition(" ")
        samples.update({frame.split()[0]: int(count) for frame in stack.split(";") if frame})


def assert_agrees(service, spied):
    cpu = totals(service, "cpu")
    share = cpu["shop.price"] / cpu["shop.checkout"]
    assert share == pytest.approx(spied["price"] / spied["checkout"], abs=0.2)
    own = {name: value for name, value in service.self_values("cpu").items() if name.startswith("shop.")}
    assert set(sorted(own, key=own.get)[-2:]) == {"shop.price", "shop.sign"}


@pytest.mark.parametrize("name", ["flask-sync", "flask-threads", "fastapi"])
def test_a_server_behaves_as_without_the_library_and_its_cpu_is_the_kernels(name, service, tmp_path):
    with serving(SERVERS[name], variables(None)) as (alone, get):
        expected = {path: get(path) for path in set(ORDERS)}
    with serving(f"-m stackwell {SERVERS[name]}", variables(service)) as (process, get):
        get("/nowhere/5")
        with spying(process.pid, tmp_path / "spied") as spied:
            assert [get(path) for path in ORDERS] == [expected[path] for path in ORDERS]
        earlier_ns = children_cpu_ns()  # which has py-spy's, and gains all of the server's once that has ended
    assert process.returncode == alone.returncode
    assert service.total("cpu") == pytest.approx(children_cpu_ns() - earlier_ns, rel=0.05)
    assert_agrees(service, spied)
    assert set(values_of(service, "role")) - {""} == (set() if name == "fastapi" else {"master", "worker"})


@pytest.mark.parametrize("name", SERVERS)
def test_one_line_finds_a_slow_route_one_that_waits_a_leak_and_a_500(name, service):
    with serving(SERVERS[name], variables(service, STACKWELL_HEAP="true")) as (_, get):
        for path in ORDERS[-16:]:
            get(path)
    slow, wait, leak, fail = (f"/{path}/{'{id}' if name == 'fastapi' else '<id>'}"
                              for path in ("slow", "wait", "leak", "fail"))
    cpu = values_of(service, "route", "cpu", 'route!=""')
    assert max(cpu, key=cpu.get) == slow and cpu.get(wait, 0) < 60 * MS
    waited = totals(service, "wall", f'route="{wait}",trace_id="{TRACE}"')
    assert waited["fastapi_shop.call_bank" if name == "fastapi" else "shop.call_bank"] > 220 * MS
    assert totals(service, "inuse_space")["shop.remember"] > 3e6
    group, = service.query("/v1/crashes", f'route="{fail}"')["groups"]
    assert (group["name"], group["function"]) == ("LookupError", "shop.refuse")
    spans = service.query("/v1/spans", asynchronous="uvicorn" in SERVERS[name])["spans"]
    assert {span["name"]: span["count"] for span in spans} == {
        f"GET {slow}": 6, f"GET {wait}": 3, f"GET {leak}": 5, f"GET {fail}": 1, "GET (unmatched)": 1}
    assert by_name(service.query("/v1/counters", f'route="{leak}"')["counters"])["requests"]["total"] == 5


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_pool_of_processes(method, service, tmp_path):
    command = APPLICATIONS / "pool.py", method
    with subprocess.Popen([sys.executable, *command], env=variables(None), stdout=subprocess.PIPE) as alone, \
            spying(alone.pid, tmp_path / "spied") as spied:
        expected = alone.stdout.read()
    earlier_ns = children_cpu_ns()
    result = subprocess.run([sys.executable, "-m", "stackwell", *command], env=variables(service), capture_output=True,
                            timeout=PATIENCE_SECONDS)
    assert (result.returncode, result.stdout, result.stderr) == (0, expected, b"")
    assert service.total("cpu") == pytest.approx(children_cpu_ns() - earlier_ns, rel=0.05)
    assert_agrees(service, spied)


RELEASE = """import stackwell, sys, time
from opentelemetry import trace
def render():
    end = time.thread_time() + int(sys.argv[1]) / 1000
    while time.thread_time() < end: pass
def app(environ, start_response):
    render()
    start_response("200 OK", [])
    return []
app = stackwell.WSGIMiddleware(app, route=lambda environ: "/")
stackwell.start(rate=1000, labels={"version": sys.argv[1]})
with trace.use_span(trace.NonRecordingSpan(trace.SpanContext(0xabc, 1, False))):
    for _ in range(8):
        for _ in range(80 // int(sys.argv[1])): app({"REQUEST_METHOD": "GET"}, lambda *_: None)
        assert stackwell.flush(100)
"""


def test_a_verdict_per_request_sees_what_equal_totals_hide(service):
    for milliseconds in "2", "4":
        subprocess.run([sys.executable, "-c", RELEASE, milliseconds], env=variables(service), check=True,
                       timeout=PATIENCE_SECONDS)
    assert service.query("/v1/spans", f'trace_id="{0xabc:032x}"')["count"] == 480
    result = service.collector.command("diff", "--service", service.name, "--selector", '{version="4"}',
                                       "--base-selector", '{version="2"}', "--type", "cpu", "--counter", "requests")
    assert "regressed" in result.stdout and "__main__.render" in result.stdout
