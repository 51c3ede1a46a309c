"""What is particular to the Python library. test_python_processes.py and test_script_clients.py have the rest."""

import json

import pytest

from python_harness import MS, Programs, values_of
from script_harness import by_name, install, totals


@pytest.fixture
def run(service, tmp_path_factory):
    return Programs(install("python", tmp_path_factory), service)


def test_cpu_is_told_apart_by_thread_and_each_thread_has_its_own_span(run, service):
    run("""
def work(ms):
    with stackwell.span(threading.current_thread().name): burn(ms)
    done.wait()
done = threading.Barrier(3)
stackwell.start(rate=400)
for name, ms in ("heavy", 600), ("light", 200): threading.Thread(target=work, args=[ms], name=name).start()
done.wait()
assert stackwell.stop(100)
""")
    heavy, light, main = (service.total("cpu", matchers=f'thread_name="{name}"')
                          for name in ("heavy", "light", "MainThread"))
    assert 2 < heavy / light < 4.5 and main < light / 2
    assert service.total("wall", matchers='thread_name="MainThread"') > heavy
    assert service.total(matchers='thread_name="heavy",span_name="light"') == 0
    assert by_name(service.query("/v1/spans")["spans"])["heavy"]["cpu_ns"] >= 600 * 10**6


def test_cpu_used_between_samples_is_not_charged_to_the_wait_that_follows(run, service):
    run("""
def rest(): time.sleep(0.004)
stackwell.start(rate=400)
for _ in range(100): burn(3); rest()
assert sys.getswitchinterval() == 0.005
""")
    cpu = totals(service, "cpu")
    assert cpu["__main__.burn"] > 240 * MS and cpu.get("__main__.rest", 0) < 60 * MS
    assert totals(service, "wall")["__main__.rest"] > 200 * MS


def test_samples_come_at_the_rate_asked_for_while_a_c_call_holds_the_gil(run, service):
    run("""
import ctypes
def hold(): ctypes.PyDLL(None).sleep(1)
stackwell.start()
time.sleep(0.1)
hold()
""")
    seconds = totals(service, "wall")["__main__.hold"] / 10**9
    assert seconds > 0.9 and 60 < totals(service, "samples")["__main__.hold"] / seconds < 110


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
print(json.dumps(used))
"""))
    cpu = totals(service, "cpu")
    assert service.total("cpu") == pytest.approx(sum(used.values()), rel=0.05)
    for name, own in ("holding", "__main__.holding"), ("releasing", "__main__.releasing"), ("native", "(not sampled)"):
        assert cpu[own] == pytest.approx(used[name], rel=0.1, abs=40 * MS)
    assert cpu["(native threads)"] > 150 * MS


def test_threads_shorter_than_a_period_count_in_their_function(run, service):
    run("""
stackwell.start()
for _ in range(100):
    thread = threading.Thread(target=burn, args=[4], name="brief")
    thread.start()
    thread.join()
""")
    assert 360 * MS < totals(service, "cpu", 'thread_name="brief"')["__main__.burn"] < 480 * MS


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


def test_a_context_that_outlives_its_request_does_not_keep_the_servers_state(run, service):
    run("""
import asyncio, contextvars, weakref
class Exchange:
    async def send(self, message): sent.append(message["type"])
async def app(scope, receive, send):
    kept.update(context=contextvars.copy_context(), send=send)
    await send({"type": "start", "status": 201})
async def main():
    exchange = Exchange()
    await stackwell.ASGIMiddleware(app)({"type": "http", "method": "GET"}, None, exchange.send)
    await kept.pop("send")(message={"type": "late"})
    return weakref.ref(exchange)
kept, sent = {}, []
assert asyncio.run(main())() is None and sent == ["start", "late"]
""")
    assert service.query("/v1/spans", 'status="201"', asynchronous=True)["count"] == 1


def test_a_functions_variables_end_with_it_although_it_is_sampled(run, service):
    assert run("""
class Resource:
    def __del__(self): closed.append(threading.get_ident())
def use():
    resource = Resource()
    sum(range(3000))
    time.sleep(0)
stackwell.start(rate=1000)
late, end = 0, time.thread_time() + 0.5
while time.thread_time() < end:
    closed = []
    use()
    late += closed != [threading.get_ident()]
stackwell.stop(100)
print(late)
""") == "0\n"
    assert totals(service, "samples")["__main__.use"] > 0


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


def test_an_exception_in_a_thread_is_reported_and_earlier_hooks_still_run(run, service):
    assert run("""
earlier = threading.excepthook
threading.excepthook = lambda arguments: (print("mine"), earlier(arguments))
def divide(): 1 / 0
stackwell.start()
for target in divide, sys.exit:
    thread = threading.Thread(target=target)
    thread.start()
    thread.join()
assert stackwell.stop(100)
""", errors="ZeroDivisionError") == "mine\nmine\n"
    group, = service.query("/v1/crashes")["groups"]
    assert (group["name"], group["function"]) == ("ZeroDivisionError", "__main__.divide")


def test_the_library_leaves_the_interpreter_as_it_found_it(run):
    before, during, after = json.loads(run("""
import random
random.seed(1)
def state():
    return [hash(random.getstate()[1]), len(threading.enumerate()), gc.isenabled(), sys.getswitchinterval(),
            len(gc.callbacks), sys.excepthook is sys.__excepthook__, id(os._exit), len(os.listdir("/proc/self/fd"))]
gc.disable()
sys.setswitchinterval(0.002)
before = state()
for _ in range(20):
    stackwell.start(rate=1000)
    burn(10)
    during = state()
    assert stackwell.stop(100)
print(json.dumps([before, during, state()]))
"""))
    assert before == after and before[:4] == during[:4]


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


def test_spans_as_decorators_and_in_generators(run, service):
    run("""
import asyncio
@stackwell.span("recursive")
def recursive(depth): return recursive(depth - 1) + 1 if depth else 0
@stackwell.span("awaited")
async def awaited(): await asyncio.sleep(0.05); raise KeyError
def generator(name):
    with stackwell.span(name): yield
stackwell.start()
assert recursive(2) == 2
first, second = generator("first"), generator("second")
next(first), next(second), first.close(), second.close()
with stackwell.span("after"): pass
try: asyncio.run(awaited())
except KeyError: pass
assert stackwell.stop(100)
""")
    spans = by_name(service.query("/v1/spans")["spans"])
    assert (spans["recursive"]["count"], spans["recursive"]["max_depth"], spans["after"]["max_depth"]) == (3, 2, 0)
    assert service.query("/v1/spans", 'error="KeyError"', asynchronous=True)["wall_ns"] >= 50 * 10**6
