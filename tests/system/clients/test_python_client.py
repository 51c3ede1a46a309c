"""What is particular to the Python library. test_python_processes.py and test_script_clients.py have the rest."""

import json

import pytest

from python_cases import *  # noqa: F401, F403
from python_harness import MS, Programs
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


def test_threads_shorter_than_a_period_count_in_their_function(run, service):
    run("""
stackwell.start()
for _ in range(100):
    thread = threading.Thread(target=burn, args=[4], name="brief")
    thread.start()
    thread.join()
""")
    assert 360 * MS < totals(service, "cpu", 'thread_name="brief"')["__main__.burn"] < 480 * MS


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
