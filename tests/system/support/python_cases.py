"""Tests of the Python library that depend on the interpreter's version. Whoever imports them provides `run`."""

import json
import signal

import pytest

from harness import wait_for
from python_harness import MS, values_of
from script_harness import by_name, totals


def test_c_calls_and_native_threads_count_in_the_kernels_total(run, service):
    used = json.loads(run("""
import ctypes, hashlib
def holding(): sum(range(10_000_000))
def releasing(): hashlib.pbkdf2_hmac("sha256", b"a", b"b", 600_000)
def native():
    libc, thread = ctypes.CDLL(None), ctypes.c_ulong()
    lock = ctypes.c_int()
    libc.pthread_spin_init(ctypes.byref(lock), 0), libc.pthread_spin_lock(ctypes.byref(lock))
    libc.pthread_create(ctypes.byref(thread), None, libc.pthread_spin_lock, ctypes.byref(lock))
    end = time.process_time() + 0.2
    while time.process_time() < end: time.sleep(0.02)
    libc.pthread_spin_unlock(ctypes.byref(lock)), libc.pthread_join(thread, None)
stackwell.start()
used = {}
for work in holding, releasing, native:
    earlier = time.process_time_ns()
    work()
    used[work.__name__] = time.process_time_ns() - earlier
assert stackwell.stop(100)
print(json.dumps(used))
"""))
    cpu = totals(service, "cpu")
    assert service.total("cpu") == pytest.approx(sum(used.values()), rel=0.05)
    for name, own in ("holding", "__main__.holding"), ("releasing", "__main__.releasing"), ("native", "(not sampled)"):
        assert cpu[own] == pytest.approx(used[name], rel=0.1, abs=40 * MS)
    assert cpu["(native threads)"] > 150 * MS


def test_memory_is_gauged_by_default_and_the_heap_is_sampled_on_request(run, service):
    source = """
kept = []
def leak(): kept.extend([bytes(375) for _ in range(100_000)])
def churn():
    for _ in range(200_000): bytes(400)
stackwell.start()
leak()
with stackwell.labels(job="churn"): churn()
"""
    run(source)
    gauges = by_name(service.query("/v1/gauges")["gauges"])
    assert 41e6 < gauges["heap_bytes"]["max"] < gauges["resident_bytes"]["max"] < 120e6
    assert service.total("alloc_space") == 0
    run(source, heap="true", heap_period="64KiB")
    assert by_name(service.query("/v1/gauges")["gauges"])["heap_bytes"]["min"] > 41e6
    live, allocated = totals(service, "inuse_space"), totals(service, "alloc_space")
    assert live["__main__.leak"] == pytest.approx(41.6e6, rel=0.2) and live.get("__main__.churn", 0) < 1e6
    assert totals(service, "inuse_objects")["__main__.leak"] == pytest.approx(100_000, rel=0.3)
    assert allocated["__main__.churn"] == pytest.approx(92e6, rel=0.2)
    assert values_of(service, "job", "alloc_space")["churn"] == pytest.approx(allocated["__main__.churn"], rel=0.01)


def test_a_request_under_wsgi_lasts_until_its_body_is_sent(run, service):
    run("""
def app(environ, start_response):
    start_response("200 OK", [])
    yield b"first"
    with stackwell.span("inner"): burn(60)
    if environ["PATH_INFO"] == "/items/2": raise KeyError("late")
app = stackwell.WSGIMiddleware(stackwell.WSGIMiddleware(app, route=lambda environ: "/items/<id>"),
                               route=lambda environ: "/items/<id>")
for path, method, trace in ("/items/1", "GET", "ab" * 16), ("/items/2", "ODD", "0" * 32):
    environ = {"REQUEST_METHOD": method, "PATH_INFO": path, "HTTP_TRACEPARENT": f"00-{trace}-{'1' * 16}-01"}
    body = app(environ, lambda *_: None)
    try:
        try: assert list(body) == [b"first"]
        finally: body.close()
    except KeyError: print("raised")
stackwell.mark("outside")
""")
    spans = by_name(service.query("/v1/spans", 'route="/items/<id>"')["spans"])
    assert {name: span["count"] for name, span in spans.items()} == {"GET /items/<id>": 1, "OTHER /items/<id>": 1,
                                                                     "inner": 2}
    assert spans["GET /items/<id>"]["cpu_ns"] >= 60 * MS > spans["GET /items/<id>"]["self_cpu_ns"]
    assert service.query("/v1/spans", 'trace_id!=""')["count"] == 2
    assert service.total("cpu", matchers=f'trace_id="{"ab" * 16}",route="/items/<id>"') > 0
    assert by_name(service.query("/v1/counters")["counters"])["requests"]["total"] == 2
    assert [group["name"] for group in service.query("/v1/crashes")["groups"]] == ["KeyError"]
    assert service.query("/v1/marks", 'route=""')["marks"][0]["name"] == "outside"


def test_a_task_that_waits_shows_under_its_route_even_if_it_never_resumes(run, service):
    run("""
import asyncio
async def fetch(): await asyncio.sleep(0.2)
async def stuck(): await asyncio.Event().wait()
async def app(scope, receive, send): await globals()[scope["path"]]()
app = stackwell.ASGIMiddleware(app, route=lambda scope: scope["path"])
async def main():
    never, cancelled, *rest = (asyncio.ensure_future(app({"type": "http", "method": "GET", "path": path}, None, None))
                               for path in ["stuck", "stuck"] + 3 * ["fetch"])
    await asyncio.gather(*rest)
    cancelled.cancel()
    await asyncio.wait([cancelled])
    assert cancelled.cancelled() and stackwell.stop(100)
asyncio.run(main())
""")
    spans = by_name(service.query("/v1/spans", asynchronous=True)["spans"])
    waited = totals(service, "wall", 'route="fetch"')
    assert 595 * MS < waited["__main__.fetch"] and waited["(waiting)"] <= spans["GET fetch"]["wall_ns"]
    assert totals(service, "wall", 'route="stuck"')["__main__.stuck"] > 395 * MS
    assert service.query("/v1/crashes")["groups"] == []


def test_a_sample_has_the_line_that_is_running(run, service):
    line = int(run("""
def nap():
    print(sys._getframe().f_lineno + 2)
    for _ in range(3):
        time.sleep(0.1)
    return
stackwell.start()
stackwell.flush(100)
nap()
assert stackwell.stop(100)
"""))
    lines = service.query("/v1/lines", type="wall", function="__main__.nap")["lines"]
    assert max(lines, key=lambda entry: entry["self"])["line"] == line


def test_sampling_is_safe_while_threads_come_and_go_and_collect_garbage(run, service):
    run("""
class Slow:
    def __init__(self): self.cycle = self
    def __del__(self): time.sleep(0)
def dive(depth): return dive(depth - 1) if depth else [Slow() for _ in range(20)]
gc.set_threshold(5)
sys.setrecursionlimit(2000)
stackwell.start(rate=1000)
for _ in range(150):
    threads = [threading.Thread(target=dive, args=[50]) for _ in range(4)]
    for thread in threads: thread.start()
    for thread in threads: thread.join()
def deep(depth): return deep(depth - 1) if depth else [(burn(20), stackwell.flush(100)) for _ in range(3)]
deep(1500)
assert gc.isenabled() and stackwell.stop(100) and stackwell.status().problem == ""
""")
    assert service.query("/v1/top", type="wall")["coverage"]["truncated_value"] > 0


@pytest.mark.parametrize("in_parent, in_child, labels", [
    ("start()", "pass", 'zone="eu"'),
    ("start(); os.register_at_fork(after_in_child=stackwell.start)", "pass", 'zone="eu"'),
    ("start()", "assert stackwell.start(labels='worker=3') and not stackwell.start()", 'zone="eu",worker="3"'),
    ("pass", "assert start()", 'zone="eu"')])
def test_a_child_has_its_cpu_and_its_parents_options_and_the_fork_is_silent(run, service, in_parent, in_child, labels):
    child = run(f"""
def start(): return stackwell.start(service="{service.name}", instance="web", labels="zone=eu")
{in_parent}
if (child := os.fork()) == 0:
    {in_child}
    burn(150)
    os._exit(0)
assert os.waitpid(child, 0)[1] == 0
print(child, end="")
""", "-W", "always", service="other")
    instance = "web" if in_parent == "pass" else f"web:{child}"
    cpu = totals(service, "cpu", f'{labels},instance="{instance}",thread_name="MainThread"')
    assert cpu["__main__.burn"] == pytest.approx(150 * MS, rel=0.2)


@pytest.mark.parametrize("ending, status", [
    ("os.kill(os.getpid(), signal.SIGTERM)", -signal.SIGTERM),
    ("signal.signal(signal.SIGTERM, earlier); signal.raise_signal(signal.SIGTERM)", -signal.SIGTERM),
    ("threading.Timer(0.01, os.kill, [os.getpid(), signal.SIGHUP]).start(); time.sleep(100)", -signal.SIGHUP),
    ("os._exit(3)", 3),
    ("os.execvp('sh', ['sh', '-c', 'exit 4'])", 4)])
def test_the_last_batch_arrives_and_the_program_ends_as_it_would_have(run, service, ending, status):
    assert run(f"""
earlier = signal.signal(signal.SIGTERM, print) if {"earlier" in ending} else None
stackwell.start()
assert signal.getsignal(signal.SIGTERM) in (signal.SIG_DFL, print)
burn(50)
stackwell.mark("last")
try:
    {ending}
finally:
    print("still running", flush=True)
""", status=status) == ""
    assert service.query("/v1/marks")["marks"][0]["name"] == "last" and service.total("cpu") >= 50 * MS


@pytest.mark.parametrize("allocator, earlier", [
    ("pymalloc", "pass"), ("pymalloc", "tracemalloc.start()"), ("debug", "pass"), ("malloc", "pass")])
def test_a_sampled_block_is_live_until_it_is_freed_under_any_allocator(run, service, monkeypatch, allocator, earlier):
    monkeypatch.setenv("PYTHONMALLOC", allocator)
    run(f"""
import tracemalloc
def small(): return [bytes(100) for _ in range(5000)]
def grown():
    rows = [[] for _ in range(1000)]
    for number in 40 * [None]:
        for row in rows: row.append(number)
    return rows
def kept(): return small(), grown()
def freed(): return small(), grown()
{earlier}
stackwell.start(heap=True, heap_period=1024)
result = kept()
freed()
assert stackwell.stop(100) and set(result[0]) == {{bytes(100)}} and result[1] == 1000 * [40 * [None]]
""")
    live, allocated = totals(service, "inuse_space"), totals(service, "alloc_space")
    assert live["__main__.kept"] == pytest.approx(1.13e6, rel=0.25) and live.get("__main__.freed", 0) < 0.1e6
    assert allocated["__main__.freed"] == pytest.approx(allocated["__main__.kept"], rel=0.2)


def test_the_cpu_of_the_interpreters_shutdown_counts(run, service):
    run("""
class Slow:
    def __del__(self, clock=time.thread_time):
        end = clock() + 0.2
        while clock() < end: pass
sys.modules["late"] = Slow()
stackwell.start()
burn(20)
sys.exit(3)
""", status=3)
    assert 200 * MS < wait_for(lambda: totals(service, "cpu").get("(process exit)"), "the report") < 400 * MS
