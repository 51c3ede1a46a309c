"""The Python library through forks, signals, hangs and every kind of exit."""

import contextlib
import signal
import threading

import pytest

from client_harness import Endpoint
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


@pytest.mark.parametrize("program, proxied, uploads", [
    ("pass", False, 2), ("pass", True, 1), ("stackwell.stop(100)", False, 1), ("stackwell.pause()", False, 1)])
def test_the_shutdown_is_reported_only_while_recording_never_past_a_proxy_and_needs_no_answer(run, program, proxied,
                                                                                              uploads):
    over = threading.Event()
    with contextlib.closing(Endpoint()) as endpoint:
        endpoint.answer = lambda _: (200, {}) if len(endpoint.requests) == 1 else over.wait() and None
        try:
            run(f"stackwell.start(); burn(20); {program}", server=f"{endpoint.url}/prefix", token="secret",
                proxy=endpoint.url if proxied else "none", upload_interval="5m")
            wait_for(lambda: len(endpoint.requests) >= uploads, "the uploads")
        finally:
            over.set()
    assert [(path.removeprefix(endpoint.url), headers["Authorization"]) for path, headers, _ in endpoint.requests] \
        == uploads * [("/prefix/v1/ingest", "Bearer secret")]
