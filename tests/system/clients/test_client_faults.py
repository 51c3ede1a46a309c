"""Programs that handle their own faults, or have several threads, linked and under `stackwell run`."""

import contextlib
import signal
from collections import Counter

import pytest

from client_harness import RELEASE, Endpoint, stack_names, text
from process_harness import batches_of, crashes_in, settings, under_run, watched

LINKED = RELEASE / "tests/client/host_faults"
UNMODIFIED = RELEASE / "tests/client/faulting"


@pytest.fixture(params=["linked", "run"])
def reports(request, tmp_path):
    """`reports(arguments...)` checks that the program ends as it does without the library."""
    def run(*arguments):
        if request.param == "run":
            ending = watched(under_run(endpoint.url, tmp_path, "--", UNMODIFIED, *arguments))
        else:
            env = settings(server=endpoint.url, spool_dir=tmp_path, crashes="true")
            ending = watched([LINKED, *arguments], env)
            assert watched([LINKED, "nothing", "return"], env).status == 0
        assert ending == watched([UNMODIFIED, *arguments])
        return crashes_in(batches_of(endpoint))

    with contextlib.closing(Endpoint()) as endpoint:
        yield run


@pytest.mark.parametrize("handler, thread", [
    ("kill", "main"), ("kill", "worker"), ("kill-at-once", "main"), ("one-shot", "worker"), ("abort", "main"),
    ("exit", "worker"), ("fault-again", "main")])
def test_the_first_fault_is_reported_however_its_handler_ends_the_process(reports, handler, thread):
    [report] = reports(handler, thread)
    assert (report.name, report.crash.address, report.stack[-1]) == ("SIGSEGV", 0x1234, "touch_bad_address")
    assert len(report.crash.other_threads) == (thread == "worker")


@pytest.mark.parametrize("handler, end", [("recover", "_exit"), ("recover-once", "terminate")])
def test_faults_that_the_program_outlives_are_no_crashes(reports, handler, end):
    assert reports(handler, end) == []


@pytest.mark.parametrize("handler", ["recover", "recover-once", "ignore-abort"])
def test_an_abort_is_not_blamed_on_an_earlier_fault_nor_hidden_by_a_handler(reports, handler):
    [report] = reports(handler, "abort")
    assert report.name == "SIGABRT" and "abort" in report.stack


@pytest.mark.parametrize("blockers", [1, 400])
def test_every_thread_has_its_stack(reports, blockers):
    [report] = reports("threads", blockers)
    found = Counter()
    for thread in report.crash.other_threads:
        stack, track = stack_names(report.batch, thread.stack), report.batch.tracks[thread.track - 1]
        [function] = {"main", "spin", "wait_with_signals_blocked"} & set(stack)
        assert "(cut)" not in stack and track.main == (function == "main")
        assert (text(report.batch, track.name) == "blocker") == (function == "wait_with_signals_blocked")
        found[function] += 1
    assert found == {"main": 1, "spin": 1, "wait_with_signals_blocked": blockers}


def test_the_collector_shows_every_thread(collector, tmp_path):
    assert watched(under_run(collector.url, tmp_path, "--", UNMODIFIED, "threads", 1)).status == -signal.SIGSEGV
    [group] = collector.query("/v1/crashes")["groups"]
    [crash] = collector.query(f"/v1/crashes/groups/{group['id']}")["crashes"]
    threads = collector.get(f"/v1/crashes/{crash['id']}").ok()["threads"]
    own = {"touch_bad_address", "main", "spin", "wait_with_signals_blocked"}
    shown = [name for thread in threads for frame in thread["code_frames"] if (name := frame.get("function")) in own]
    assert (shown[0], sorted(shown)) == ("touch_bad_address", sorted(own))


def test_the_faults_by_which_webassembly_checks_bounds_are_no_crashes(tmp_path):
    # A module with one page of memory, whose function loads from the address that it is given.
    module = "0061736d0100000001060160017f017f030201000503010001070501016600000a0901070020002802000b"
    script = f"""const {{f}} = new WebAssembly.Instance(new WebAssembly.Module(Buffer.from("{module}", "hex"))).exports;
        let caught = 0;
        for (let round = 0; round < 100; round++) try {{ f(1 << 20); }} catch {{ caught++; }}
        console.log(caught);"""
    with contextlib.closing(Endpoint()) as endpoint:
        assert watched(under_run(endpoint.url, tmp_path, "--", "node", "-e", script)) == (0, "100\n", "")
        assert crashes_in(batches_of(endpoint)) == []
