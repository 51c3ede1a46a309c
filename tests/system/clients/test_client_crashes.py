"""libstackwell's crash handler, in a program that turns it on. The next start uploads what a crash left."""

import resource
import signal
import struct

import pytest

from client_harness import RELEASE, Endpoint, stacks, text
from process_harness import batches_of, crashes_in, settings, watched

HOST = RELEASE / "tests/client/host_crash"


@pytest.fixture
def endpoint():
    endpoint = Endpoint()
    yield endpoint
    endpoint.close()


def few_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))


@pytest.fixture
def crash(endpoint, tmp_path):
    """`crash(scenario)` gives how the program ended, and the batches once it has been started twice more."""
    def run(scenario):
        env = settings(server=endpoint.url, spool_dir=tmp_path, rate=1000, labels="version=1.2")
        ending = watched([HOST, scenario], env, preexec_fn=few_descriptors)
        for _ in range(2):
            assert watched([HOST, "start-and-stop"], env).status == 0
        assert list(tmp_path.iterdir()) == []
        assert ending.errors == "" or scenario == "free-twice"
        return ending, batches_of(endpoint)

    return run


def samples_in(batches, function):
    return sum(count for stack, count in stacks(batches).items() if function in stack)


@pytest.mark.parametrize("thread", ["main", "worker", "earlier-worker"])
def test_a_stack_overflow_gives_one_report_and_then_takes_its_course(crash, thread):
    ending, batches = crash(f"overflow-{thread}")
    assert (ending.status, ending.output) == (-signal.SIGSEGV, "the earlier handler ran\n")
    [report] = crashes_in(batches)
    assert (report.name, report.message) == ("SIGSEGV", "stack overflow")
    assert report.stack == ("(cut)", *["recurse_for_ever"] * 256)
    assert report.batch.tracks[0].main == (thread == "main")
    assert 60 <= samples_in(batches, "hot_before_the_end") <= 130


def test_what_was_not_yet_sent_arrives_with_the_crash(crash, endpoint):
    ending, batches = crash("at-work")
    assert ending.status == -signal.SIGSEGV
    [report] = crashes_in(batches)
    assert (report.stack[0], report.stack[-1], report.crash.address) == ("_start", "write_to_nowhere", 0)
    [last] = [batch for batch in batches if batch.spans]
    assert (last.service, last.instance, last.labels) == (b"host_crash", report.batch.instance, report.batch.labels)
    assert {text(last, span.name): span.cut for span in last.spans} == {"finished": False, "unfinished": True}
    assert len(last.render_frames) == 1
    assert 150 <= samples_in([last], "hot_before_the_end") <= 230
    assert last.start_unix_ns < report.batch.start_unix_ns <= last.start_unix_ns + last.duration_ns + 10**6
    # The process that sends it must not be taken for the one that crashed.
    assert {headers["Stackwell-Client"] for (_, headers, _), batch in zip(endpoint.requests, endpoint.batches())
            if batch.crashes} == {None}


def test_a_call_through_a_null_pointer_shows_the_caller(crash):
    [report] = crashes_in(crash("call-nothing")[1])
    assert (report.stack[0], report.stack[-2]) == ("_start", "call_nothing")


def test_an_abort_inside_the_allocator_is_reported(crash):
    ending, batches = crash("free-twice")
    [report] = crashes_in(batches)
    assert (ending.status, report.name) == (-signal.SIGABRT, "SIGABRT")
    assert {"free_twice", "abort"} <= set(report.stack)


@pytest.mark.parametrize("scenario, status", [("together", -signal.SIGSEGV), ("exit-in-handler", signal.SIGSEGV)])
def test_a_process_dies_once(crash, scenario, status):
    ending, batches = crash(scenario)
    [report] = crashes_in(batches)
    assert (ending.status, report.stack[-1]) == (status, "write_to_nowhere")


def test_faults_that_the_program_recovers_from_are_no_crashes(crash):
    ending, batches = crash("recover")
    assert (ending.status, crashes_in(batches)) == (0, [])


def test_a_crash_that_the_first_release_left_in_a_spool_is_uploaded(endpoint, tmp_path):
    env = settings(server=endpoint.url, spool_dir=tmp_path)
    assert watched([HOST, "at-work"], env).status == -signal.SIGSEGV
    [note] = tmp_path.glob("*process*")
    fixed = struct.pack("<Ii2Q2q3i2I2B2xQ16s256Q", 0x53574E01, signal.SIGBUS, 1, 2, 0, 1_700_000_000 * 10**9, 7, 8, 2,
                        1, 1, 0, 0, 0xBAD, b"painter", 0x1234, *[0] * 255)
    modules = struct.pack("<4Q129s511s", 0x1000, 0x2000, 0x1000, 0, b"abcd", b"/gone/libold.so").ljust(32 * 672, b"\0")
    note.write_bytes(fixed + modules + b"old\0host-1\0version\0000.9\0")
    assert watched([HOST, "start-and-stop"], env).status == 0
    [report] = crashes_in(batches_of(endpoint))
    assert (report.name, report.crash.address) == ("SIGBUS", 0xBAD)
    assert (report.batch.service, report.batch.instance) == (b"old", b"host-1")
    assert [(label.name, label.value) for label in report.batch.labels] == [(b"version", b"0.9")]
    assert [text(report.batch, module.build_id) for module in report.batch.modules] == ["abcd"]
