"""What is particular to the Python library. test_script_clients.py has the rest."""

import json

import pytest

from script_harness import by_name, install, totals

PRELUDE = """import gc, json, os, sys, threading, time, stackwell
def burn(ms):
    end = time.thread_time() + ms / 1000
    while time.thread_time() < end:
        for number in range(200): number * number
"""


@pytest.fixture
def run(service, tmp_path_factory):
    """Runs a program that must end well, and gives its output."""
    library = install("python", tmp_path_factory)

    def run(source, errors="", **variables):
        result = library.run("-W", "ignore::DeprecationWarning", library.script(PRELUDE + source),
                             server=service.collector.url, service=service.name, **variables)
        assert result.returncode == 0 and (errors in result.stderr if errors else result.stderr == ""), result.stderr
        return result.stdout

    return run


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
    assert run("""
def wait_for_samples():
    from stackwell import _running
    for _ in range(3):
        earlier = _running._sampler._previous_ns
        while _running._sampler._previous_ns == earlier: time.sleep(0.01)
def rest(): resting.set(); go.wait()
def spin():
    while not over: pass
def work(): burn(20); rest(); spin()
resting, go, over = threading.Event(), threading.Event(), False
stackwell.start(rate=10, upload_interval="5m")
wait_for_samples()
thread = threading.Thread(target=work, name="worker")
thread.start()
resting.wait()
wait_for_samples()
shortened = sys.getswitchinterval() < 0.001
go.set()
wait_for_samples()
over = True
stackwell.stop(100)
print(shortened, sys.getswitchinterval())
""") == "True 0.005\n"
    cpu = totals(service, "cpu", 'thread_name="worker"')
    assert cpu["__main__.spin"] > 0 and cpu.get("__main__.rest", 0) < 5 * 10**6
    assert totals(service, "wall", 'thread_name="worker"')["__main__.rest"] > 0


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


def test_children_of_fork_are_their_own_instances_and_the_parents_records_arrive_once(run, service):
    recorded = int(run("""
def busy():
    while not over:
        with stackwell.span("busy"): stackwell.count("turns"); time.sleep(0.001)
over = False
stackwell.start(upload_interval=0.1)
thread = threading.Thread(target=busy)
thread.start()
for number in range(1000):
    stackwell.mark("parent")
    if (child := os.fork()) == 0:
        stackwell.mark("unheard")
        fine = stackwell.status().state == "stopped" and not gc.callbacks and sys.excepthook is sys.__excepthook__
        if number % 100 == 0:
            fine &= stackwell.start()
            stackwell.mark("child")
            fine &= stackwell.stop(100)
        os._exit(not fine)
    assert os.waitpid(child, 0)[1] == 0
over = True
assert stackwell.stop(100)
print(stackwell.status().samples_recorded, end="")
""", instance=""))
    groups = service.query("/v1/marks", group_by="instance")["groups"]
    parent, *children = groups
    assert [(mark["name"], mark["count"]) for mark in parent["marks"]] == [("parent", 1000)]
    assert [[(mark["name"], mark["count"]) for mark in child["marks"]] for child in children] == [[("child", 1)]] * 10
    assert service.total(matchers=f'instance="{parent["labels"]["instance"]}"') == recorded


def test_a_worker_of_multiprocessing_sends_its_last_batch(run, service):
    run("""
import multiprocessing
def work(): stackwell.start(); stackwell.mark("worker")
worker = multiprocessing.get_context("fork").Process(target=work)
worker.start()
worker.join()
""")
    assert service.query("/v1/marks")["marks"][0]["name"] == "worker"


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
            len(gc.callbacks), sys.excepthook is sys.__excepthook__, len(os.listdir("/proc/self/fd"))]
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
