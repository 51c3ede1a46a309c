"""The Python library through forks, signals, hangs and every kind of exit."""

import signal

import pytest

from harness import PATIENCE_SECONDS, wait_for
from python_harness import MS, Programs, values_of
from script_harness import install, totals


@pytest.fixture
def run(service, tmp_path_factory):
    return Programs(install("python", tmp_path_factory), service)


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
        if number % 100 == 0:
            stackwell.mark("child")
            os._exit(not stackwell.stop(100))
        sys.modules["posix"]._exit(stackwell.status().state != "recording")
    assert os.waitpid(child, 0)[1] == 0
over = True
assert stackwell.stop(100)
print(stackwell.status().samples_recorded, end="")
""", "-W", "ignore::DeprecationWarning", instance=""))
    parent, *children = service.query("/v1/marks", group_by="instance")["groups"]
    assert [(mark["name"], mark["count"]) for mark in parent["marks"]] == [("parent", 1000)]
    assert [[(mark["name"], mark["count"]) for mark in child["marks"]] for child in children] == [[("child", 1)]] * 10
    assert service.total(matchers=f'instance="{parent["labels"]["instance"]}"') == recorded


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


def test_short_children_count_in_their_function(run, service):
    run("""
stackwell.start()
for _ in range(20):
    if (child := os.fork()) == 0:
        burn(6)
        os._exit(0)
    os.waitpid(child, 0)
""")
    assert totals(service, "cpu")["__main__.burn"] > 0.7 * 120 * MS
    assert len(values_of(service, "instance")) == 21


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_workers_of_multiprocessing_send_all_however_they_end(run, service, method):
    run(f"""
import multiprocessing
class Result: pass
def work(ms): burn(ms); return Result()
if __name__ == "__main__":
    context = multiprocessing.get_context("{method}")
    worker = context.Process(target=work, args=[100])
    worker.start()
    worker.join()
    with context.Pool(1) as pool: assert type(pool.apply(work, [100])) is Result
""", "-m", "stackwell")
    module = "__main__" if method == "fork" else "__mp_main__"
    assert totals(service, "cpu")[f"{module}.burn"] == pytest.approx(200 * MS, rel=0.2)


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


def test_the_programs_own_handler_of_a_signal_is_left_alone(run):
    assert run("""
stackwell.start()
signal.signal(signal.SIGTERM, lambda *_: print("handled"))
signal.signal(signal.SIGHUP, signal.SIG_IGN)
for number in signal.SIGTERM, signal.SIGHUP: signal.raise_signal(number)
stackwell.stop()
signal.raise_signal(signal.SIGTERM)
""") == "handled\nhandled\n"


def test_a_hang_that_holds_the_gil_arrives_while_it_hangs_and_sigterm_still_ends_it(run, service):
    with run.start("""
import ctypes
def hang():
    while True: wait(mutex)
wait, mutex = ctypes.PyDLL(None).pthread_mutex_lock, ctypes.create_string_buffer(64)
stackwell.start()
hang()
""") as process:
        try:
            earlier = wait_for(lambda: totals(service, "wall").get("__main__.hang"), "the stack that hangs")
            process.terminate()
            assert process.wait(PATIENCE_SECONDS) == -signal.SIGTERM and earlier > 10**9
        finally:
            process.kill()
