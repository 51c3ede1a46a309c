"""What libstackwell sends, and that it leaves its host unharmed. No collector is needed."""

import itertools
import re
import subprocess
import time

import pytest

from client_harness import RELEASE, SANITIZED, Endpoint, host, run, stacks, text
from harness import PATIENCE_SECONDS, environment


@pytest.fixture
def endpoint():
    endpoint = Endpoint()
    yield endpoint
    endpoint.close()


def output_of(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, timeout=PATIENCE_SECONDS,
                          **options).stdout


@pytest.mark.parametrize("build", [RELEASE, SANITIZED], ids=["release", "sanitized"])
def test_stacks_are_whole_or_marked_as_cut(endpoint, build):
    run([build / "tests/client/host_stacks", build / "tests/client/plugin.so"], endpoint.url)
    burning = {";".join(stack): count for stack, count in stacks(endpoint.batches()).items()
               if stack[-1] in ("burn_at_leaf", "burn_in_plugin")}
    libc = r"(?:[^;]+;)+"
    main = f"_start;{libc}main"
    shapes = [
        f"{main};through_libc;{libc}compare_slowly;burn_at_leaf",
        f"{main};through_signal_stack;{libc}handle_slowly;burn_at_leaf",
        f"{main};through_recursion;(?:recurse;){{900}}burn_at_leaf",
        r"\(cut\);(?:recurse;){1023}burn_at_leaf",
        f"{main};through_plugin;burn_in_plugin",
        f"{main};through_assembly;with_frame_pointer;burn_at_leaf",
        r"\(cut\);with_nothing;burn_at_leaf",
    ]
    for shape in shapes:
        assert any(re.fullmatch(shape, stack) for stack in burning), shape
    assert [stack for stack in burning if not re.fullmatch("|".join(shapes), stack)] == []


def test_a_batch_says_whose_it_is_and_repeats_nothing(endpoint):
    before_ns = time.time_ns()
    run(host("split"), endpoint.url + "/prefix/", service="api", instance="one", labels="zone=eu", token="secret",
        upload_interval="300ms")
    path, headers, _ = endpoint.requests[0]
    assert (path, headers["Authorization"]) == ("/prefix/v1/ingest", "Bearer secret")

    batches = endpoint.batches()
    assert len({batch.batch_id for batch in batches}) == len(batches) >= 3
    assert before_ns <= batches[0].start_unix_ns <= batches[-1].start_unix_ns <= time.time_ns()
    thread_names = set()
    for batch in batches:
        assert (batch.service, batch.instance, batch.period.value) == (b"api", b"one", 10**7)
        assert [(label.name, label.value) for label in batch.labels] == [(b"zone", b"eu")]
        assert batch.coverage.overhead_ns > 0
        assert len(set(batch.strings)) == len(batch.strings)
        for table in batch.modules, batch.code_frames, batch.tracks:
            assert len({row.SerializeToString() for row in table}) == len(table)
        nodes = [(number - distance, batch.stacks.code_frames[number - 1])
                 for number, distance in enumerate(batch.stacks.parent_distances, 1)]
        assert len(set(nodes)) == len(nodes)
        for samples in batch.samples:
            thread_names.add(samples.track and text(batch, batch.tracks[samples.track - 1].name))
            times = [time_units * samples.time_unit_ns for time_units in itertools.accumulate(samples.time_deltas)]
            assert len(times) == len(samples.stacks) and times == sorted(times)
            assert times[-1] <= batch.duration_ns
    assert {"heavy", "light"} <= thread_names


def test_addresses_agree_with_binutils(endpoint):
    program = host("exit", RELEASE)[0]
    run(host("exit", RELEASE), endpoint.url)
    [batch] = endpoint.batches()
    [(number, module)] = [(number, module) for number, module in enumerate(batch.modules, 1)
                          if text(batch, module.name) == str(program)]
    assert f"Build ID: {text(batch, module.build_id)}\n" in output_of("readelf", "--notes", program)

    listing = output_of("objdump", "--disassemble", "--file-offsets", program)
    starts = sorted((int(offset, 16), name) for name, offset in
                    re.findall(r"^[0-9a-f]+ <([^>]+)> \(File Offset: 0x([0-9a-f]+)\):$", listing, re.MULTILINE))
    named = [code_frame for code_frame in batch.code_frames if code_frame.module == number and code_frame.function]
    assert len(named) >= 3
    for code_frame in named:
        _, name = max(start for start in starts if start[0] <= code_frame.offset)
        assert text(batch, batch.functions[code_frame.function - 1].name) == name.split(".")[0]


def test_a_rate_above_the_kernel_tick_still_adds_up(endpoint):
    run(host("exit"), endpoint.url, rate=1000)
    [batch] = endpoint.batches()
    assert batch.period.value == 10**6
    assert 150 <= stacks([batch]).total() + batch.coverage.dropped_samples <= 230


def test_cpu_that_no_timer_saw_is_a_stack_that_says_so(endpoint):
    run(host("block-signals", RELEASE), endpoint.url)
    counts = stacks(endpoint.batches())
    assert 48 <= sum(count for stack, count in counts.items() if stack[0] == "(not sampled)") <= 60
    assert sum(batch.coverage.dropped_samples for batch in endpoint.batches()) == 0


@pytest.mark.parametrize("scenario", ["sleep", "loader", "close"])
def test_the_host_runs_undisturbed(endpoint, scenario):
    run(host(scenario), endpoint.url, rate=1000, upload_interval="100ms")
    assert stacks(endpoint.batches()).total() >= 20


def test_no_late_signal_kills_a_host_that_restarts_or_execs(endpoint):
    assert run(host("restart", RELEASE), endpoint.url, rate=1000) == "survived\n"


def test_a_host_with_its_own_handler_is_told_why_it_is_not_sampled(endpoint):
    at_start, later = run(host("take-signal"), endpoint.url).splitlines()
    assert "already handles SIGPROF" in at_start and "took SIGPROF" in later


# Neither ASan's allocator nor its leak check copes with a fork among threads, or with the main thread ending first.
@pytest.mark.parametrize("command", [host("exit"), host("pthread-exit", RELEASE)], ids=["exit", "pthread-exit"])
def test_a_host_that_never_calls_stop_ends_and_is_uploaded(endpoint, command):
    assert run(command, endpoint.url) == "still buffered"
    assert stacks(endpoint.batches()).total() >= 10


def test_forked_children_send_only_their_own_samples(endpoint):
    run(host("fork", RELEASE), endpoint.url, rate=1000)
    batches = endpoint.batches()
    assert len({batch.batch_id for batch in batches}) == len(batches)
    in_child = {}
    for batch in batches:
        in_child.setdefault(batch.instance, set()).update("live_as_child" in stack for stack in stacks([batch])
                                                          if stack[0] != "(not sampled)")
    assert sorted(map(sorted, in_child.values())) == [[False], [True], [True], [True]]


@pytest.mark.parametrize("library, flags", [("libstackwell.a", []), ("libstackwell.so", ["--dynamic"])])
def test_only_the_public_functions_are_exported(library, flags):
    symbols = output_of("nm", "--extern-only", "--defined-only", *flags, RELEASE / "lib" / library)
    declared = re.findall(r"^SW_PUBLIC .*?(\w+)[(;]", (RELEASE / "include/stackwell.h").read_text(), re.MULTILINE)
    assert sorted(re.findall(r"^\w+ \w (\S+)$", symbols, re.MULTILINE)) == sorted(declared) != []


def test_a_cpp_program_builds_with_pkg_config(endpoint, tmp_path):
    (tmp_path / "main.cc").write_text("""
        #include <stackwell.h>
        #include <ctime>
        __attribute__((noinline)) static void throw_one() { throw 1; }
        int main() {
            sw_profiler *profiler;
            if (sw_profiler_start(nullptr, &profiler) != SW_RESULT_OK)
                return 1;
            for (std::clock_t end = std::clock() + CLOCKS_PER_SEC / 4; std::clock() < end;)
                try { throw_one(); } catch (int) {}
            return sw_profiler_stop(profiler, 100000);
        }""")
    flags = output_of("pkg-config", "--cflags", "--libs", "stackwell",
                      env=environment(PKG_CONFIG_PATH=str(RELEASE / "lib/pkgconfig"))).split()
    output_of("c++", "-O2", "-Wall", "-Wextra", "-pedantic", "-Werror", "main.cc", *flags,
              f"-Wl,-rpath,{RELEASE / 'lib'}", "-o", "thrower", cwd=tmp_path)
    run([tmp_path / "thrower"], endpoint.url)
    assert {batch.service for batch in endpoint.batches()} == {b"thrower"}
    assert any("__cxa_throw" in stack and "main" in stack for stack in stacks(endpoint.batches()))
