"""What the system tests check too, in the ways that qemu-user allows: it cannot start one program from another, it has
a thread of its own, and it aborts when a process sends itself a fault again."""

import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[1] / "system/support"))

from client_harness import RELEASE, Endpoint, stacks  # noqa: E402
from process_harness import LIBRARY, batches_of, crashes_in, settings, watched  # noqa: E402

CRASHING = RELEASE / "tests/client/host_crash"
GO = RELEASE / "tests/run-go"


@pytest.fixture
def batches(tmp_path):
    """`batches(command)` gives all that the program recorded, its crash included."""
    endpoint = Endpoint()
    env = settings(server=endpoint.url, spool_dir=tmp_path, service="emulated", crashes="true",
                   upload_interval="100ms")

    def run(*command, **variables):
        # On standard error, the words "runtime error" would be taken for a sanitizer's.
        watched(["sh", "-c", 'exec "$@" 2>&1', "sh", *command], {**env, **variables})
        assert watched([CRASHING, "start-and-stop"], env).status == 0
        return batches_of(endpoint)

    yield run
    endpoint.close()


def test_a_call_through_a_null_pointer_shows_the_caller(batches):
    [report] = crashes_in(batches(CRASHING, "call-nothing"))
    assert report.name == "SIGSEGV" and report.stack[0] == "_start" and report.stack[-2:] == ("call_nothing", "?")


@pytest.mark.parametrize("page_size", ["4096", "16384", "65536"])
def test_a_stack_overflow_is_reported(batches, page_size):
    [report] = crashes_in(batches(CRASHING, "overflow-worker", QEMU_PAGESIZE=page_size))
    assert report.name == "SIGSEGV" and "overflow" in report.message and len(set(report.stack[-100:])) == 1


@pytest.mark.parametrize("handler, thread", [("kill", "main"), ("abort", "main"), ("exit", "worker")])
def test_the_first_fault_is_reported_however_its_handler_ends_the_process(batches, handler, thread):
    [report] = crashes_in(batches(RELEASE / "tests/client/host_faults", handler, thread))
    assert (report.name, report.crash.address, report.stack[-1]) == ("SIGSEGV", 0x1234, "touch_bad_address")


def test_go_has_whole_stacks(batches):
    counts = stacks(batches(GO, "work", QEMU_SET_ENV=f"LD_PRELOAD={LIBRARY}"))
    in_leaf = [stack for stack in counts if stack[-1] == "main.mix"]
    assert in_leaf and all(stack[0] == "runtime.goexit" and stack[-2] == "main.serve" for stack in in_leaf)


@pytest.mark.parametrize("how, page_size, name, message", [
    ("error", "4096", "panic", "the till is empty"),
    ("nil", "16384", "panic", "runtime error: invalid memory address or nil pointer dereference"),
    ("fatal", "65536", "fatal error", "sync: unlock of unlocked mutex"),
])
def test_a_go_panic_is_a_crash(batches, how, page_size, name, message):
    [report] = crashes_in(batches(GO, how, QEMU_SET_ENV=f"LD_PRELOAD={LIBRARY}", QEMU_PAGESIZE=page_size))
    assert (report.name, report.message) == (name, message)
    assert report.stack[:4] == ("runtime.goexit", "runtime.main", "main.main", "main.fail")
