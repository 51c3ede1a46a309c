"""Go, Rust and Java programs under `stackwell run`, and a crash of Redis."""

import contextlib
import re
import shutil
import signal

import pytest

from attach_harness import need_perf_events, share_of
from client_harness import Endpoint, functions_of, stack_names, stacks, text
from harness import BINARY, wait_for
from process_harness import batches_of, crashes_in, started, under_run, watched
from run_trial import can_connect, output_of

SERVING = ("runtime.goexit", "main.work.func1", "main.serve", "main.mix")


@pytest.fixture
def endpoint():
    with contextlib.closing(Endpoint()) as endpoint:
        yield endpoint


@pytest.fixture
def reports(endpoint, tmp_path):
    """`reports(command...)` checks that it ends, and begins its output, as it does without us."""
    def outline(ending):
        return ending.status, ending.errors, re.sub(r"0x\w+|\(\d+\)| m=.*", "", ending.output).splitlines()[:3]

    def run(*command, **env):
        # On standard error, the words "runtime error" would be taken for a sanitizer's.
        command = ["sh", "-c", 'exec "$@" 2>&1', "sh", *command]
        profiled = watched(under_run(endpoint.url, tmp_path, "--", *command), env)
        assert outline(profiled) == outline(watched(command, env))
        return crashes_in(batches_of(endpoint))

    return run


def assert_whole_go_stacks(batches):
    counts = stacks(batches)
    mixing = [stack for stack in counts if stack[-1] == "main.mix"]
    assert mixing and {tuple(name for name in stack if name in SERVING) for stack in mixing} == {SERVING}
    assert share_of(counts, lambda stack: "(cut)" in stack) < 0.03


@pytest.mark.parametrize("language, module", [("go", "main."), ("rust", "program::")])
def test_cpu_agrees_with_the_kernel_and_with_perf(trial, installed, language, module):
    program = shutil.copy(installed(f"run-{language}") / "program", trial.folder)
    with trial.running([program, "work"]) as process:
        pass
    assert process.ending == watched([program, "work"])
    trial.check("program", unsampled_max=0.1)
    counts = stacks(batches_of(trial.endpoint))
    assert share_of(counts, lambda stack: stack[-2:] == (f"{module}serve", f"{module}mix")) > 0.4
    assert share_of(counts, lambda stack: "(cut)" in stack) < 0.03


@pytest.mark.parametrize("variant", ["stripped", "external"])
def test_stripped_go_has_names_and_whole_stacks_and_keeps_its_pprof(installed, endpoint, service, tmp_path, variant):
    profile = tmp_path / "cpu.pprof"
    command = under_run(endpoint.url, tmp_path / "spool", "--", installed("run-go") / variant, "pprof", profile)
    assert watched(command).status == 0
    assert_whole_go_stacks(batches_of(endpoint))
    ours = sum(count for stack, count in stacks(batches_of(endpoint)).items() if "main.mix" in stack)
    service.ingest(profile.read_bytes())
    theirs = functions_of(service)[1]["main.mix"]["total"]
    assert theirs == pytest.approx(ours * batches_of(endpoint)[0].period.value, rel=0.2)


def test_go_has_the_build_id_of_its_uploaded_symbols(installed, endpoint, collector, tmp_path):
    program = installed("run-go") / "program"
    watched(under_run(endpoint.url, tmp_path, "--", program, "error"))
    [report] = crashes_in(batches_of(endpoint))
    [found] = {text(report.batch, module.build_id) for module in report.batch.modules
               if text(report.batch, module.name) == str(program)}
    assert f"Build ID: {found}\n" in output_of("readelf", "--notes", program)
    assert found in watched([BINARY, "symbols", "upload", "--server", collector.url, program]).output


@pytest.mark.parametrize("how, traceback, name, message", [
    ("error", "single", "panic", "the till is empty"),
    ("error", "crash", "panic", "the till is empty"),
    ("nil", "single", "panic", "runtime error: invalid memory address or nil pointer dereference"),
    ("fatal", "single", "fatal error", "sync: unlock of unlocked mutex"),
])
def test_a_go_panic_is_a_crash(installed, reports, how, traceback, name, message):
    [report] = reports(installed("run-go") / "stripped", how, GOTRACEBACK=traceback)
    assert (report.name, report.message) == (name, message)
    assert report.stack[:4] == ("runtime.goexit", "runtime.main", "main.main", "main.fail")
    others = [stack_names(report.batch, thread.stack) for thread in report.crash.other_threads]
    assert any(stack[0].startswith("runtime.") for stack in others)


def test_go_without_the_c_library_is_sampled_from_outside(installed, reports, endpoint):
    need_perf_events()
    assert reports(installed("run-go") / "pure", "work") == []
    assert share_of(stacks(batches_of(endpoint)), lambda stack: stack[-2:] == ("main.serve", "main.mix")) > 0.3


@pytest.mark.parametrize("variant, how", [("program", "main"), ("program", "worker"), ("aborting", "main")])
def test_a_rust_panic_is_a_crash(installed, reports, variant, how):
    [report] = reports(installed("run-rust") / variant, how, RUST_BACKTRACE=str(int(how == "worker")))
    assert report.name == "panic" and re.fullmatch(r"'?the till has 2 coins'?, \S*main.rs:\d+:\d+", report.message)
    assert "program::fail" in report.stack and "note_panic" not in report.stack


def test_an_overflow_in_rust_is_not_taken_for_the_abort_that_follows(installed, reports):
    [report] = reports(installed("run-rust") / "program", "overflow")
    assert (report.name, report.message) == ("SIGSEGV", "stack overflow") and "program::descend" in report.stack


@pytest.mark.parametrize("language, how", [("go", "recover"), ("rust", "recover"), ("rust", "status")])
def test_neither_a_caught_panic_nor_its_status_alone_is_a_crash(installed, reports, language, how):
    assert reports(installed(f"run-{language}") / "program", how) == []


def test_the_faults_by_which_java_finds_null_are_no_crashes(reports, tmp_path_factory):
    folder = tmp_path_factory.mktemp("java")
    (folder / "Nulls.java").write_text("""class Nulls {
        static int[] nothing;
        static int descend() { return descend() + 1; }
        public static void main(String[] arguments) {
            int caught = 0;
            for (int round = 0; round < 1000; round++)
                try { caught += nothing.length; } catch (NullPointerException error) { caught++; }
            try { descend(); } catch (StackOverflowError error) { System.out.println(caught); }
        }
    }""")
    output_of("javac", folder / "Nulls.java")
    assert reports("java", "-cp", folder, "Nulls") == []


def test_a_fault_in_redis_is_reported_from_before_its_own_handler(endpoint, tmp_path):
    (tmp_path / "redis-server").symlink_to(shutil.which("redis-check-rdb"))
    socket = tmp_path / "socket"
    command = [tmp_path / "redis-server", "--port", 0, "--unixsocket", socket, "--enable-debug-command", "yes",
               "--crash-memcheck-enabled", "no"]
    with started(under_run(endpoint.url, tmp_path / "spool", "--", *command), cwd=tmp_path) as process:
        wait_for(lambda: can_connect(socket), "the server")
        watched(["redis-cli", "-s", socket, "debug", "segfault"])
    assert process.ending.status == -signal.SIGSEGV and "REDIS BUG REPORT END" in process.ending.output
    [report] = crashes_in(batches_of(endpoint))
    assert (report.name, report.stack[-1]) == ("SIGSEGV", "debugCommand")
    assert f"Accessing address: {report.crash.address:#x}\n" in process.ending.output
    assert any("bioProcessBackgroundJobs" in stack_names(report.batch, thread.stack)
               for thread in report.crash.other_threads)
