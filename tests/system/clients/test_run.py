"""Unmodified programs under `stackwell run`, and with the library in LD_PRELOAD."""

import itertools
import json
import os
import random
import shutil
import signal
import socket
import subprocess

import pytest

from attach_harness import may_sample
from client_harness import RELEASE, Endpoint, stacks
from harness import BINARY, ROOT
from process_harness import LIBRARY, UNMODIFIED, batches_of, crashes_in, settings, started, under_run, watched

# At 500 Hz, well over the samples that assert_stacks_are_whole asks for.
WORK_CPU_SECONDS = 0.5


@pytest.fixture
def endpoint():
    endpoint = Endpoint()
    yield endpoint
    endpoint.close()


@pytest.fixture
def run(endpoint, tmp_path):
    """`run(*arguments)` gives the command line."""
    return lambda *arguments: under_run(endpoint.url, tmp_path / "spool", *arguments)


def samples_by_instance(endpoint, function):
    counts = {}
    for batch in batches_of(endpoint):
        if count := sum(count for stack, count in stacks([batch]).items() if function in stack):
            counts[batch.instance] = counts.get(batch.instance, 0) + count
    return counts


def assert_stacks_are_whole(endpoint):
    counts = stacks(batches_of(endpoint))
    assert counts.total() >= 100
    assert sum(count for stack, count in counts.items() if stack[0] != "(cut)") >= 0.95 * counts.total()
    assert sum(batch.coverage.dropped_samples for batch in batches_of(endpoint)) <= 0.1 * counts.total()


def test_xz_with_two_threads(run, endpoint, tmp_path):
    words = [f"{number:x}" for number in range(5000)]
    xz = ["xz", "-T2", "--block-size=300000", "--stdout", tmp_path / "words"]
    for doublings in itertools.count():
        (tmp_path / "words").write_text(" ".join(random.Random(1).choices(words, k=250000 << doublings)))
        before = os.times().children_user
        expected = subprocess.check_output(xz)
        if os.times().children_user - before >= WORK_CPU_SECONDS:
            break
    with (tmp_path / "words.xz").open("wb") as output:
        assert watched(run("--rate", 500, "--", *xz), stdout=output) == (0, None, "")
    assert (tmp_path / "words.xz").read_bytes() == expected
    assert_stacks_are_whole(endpoint)
    assert len({track.thread_id for batch in batches_of(endpoint) for track in batch.tracks if not track.main}) == 2
    assert {batch.service for batch in batches_of(endpoint)} == {b"xz"}


def test_python_with_threads_and_modules_loaded_on_the_way(run, endpoint):
    script = """if True:
        import concurrent.futures, decimal, hashlib, json, re, sys, time
        def work(seed):
            text = json.dumps([{"n": str(decimal.Decimal(n + seed).sqrt())} for n in range(20000)])
            return hashlib.sha256(re.sub(r"[0-4]+", "x", str(json.loads(text))).encode()).hexdigest()
        pool, results = concurrent.futures.ThreadPoolExecutor(2), set()
        while not results or time.process_time() < float(sys.argv[1]):
            results.add((work(0), *pool.map(work, (1, 2))))
        print(results)"""
    python = ["/usr/bin/python3", "-c", script, WORK_CPU_SECONDS]
    assert watched(run("--rate", 500, "--", *python)) == watched(python)
    assert_stacks_are_whole(endpoint)
    assert any("_PyEval_EvalFrameDefault" in stack for stack in stacks(batches_of(endpoint)))


def test_a_library_that_came_with_libcurl_gets_its_unwind_table_when_the_program_uses_it(endpoint):
    script = """if True:
        import hashlib, time
        while time.thread_time() < 1:
            hashlib.pbkdf2_hmac("sha256", b"", b"", 1000)"""
    env = {"LD_PRELOAD": str(LIBRARY), **settings(server=endpoint.url)}
    assert watched(["/usr/bin/python3", "-c", script], env) == (0, "", "")
    counts = stacks(batches_of(endpoint))
    assert sum(count for stack, count in counts.items() if stack[0] == "_start" and "PKCS5_PBKDF2_HMAC" in stack) > 30


@pytest.mark.parametrize("how", ["run", "preload"])
def test_children_are_profiled_across_fork_exit_and_exec(run, endpoint, how):
    command = ["bash", "-c", '"$0" children', UNMODIFIED]
    if how == "run":
        ending = watched(run("--service", "jobs", "--instance", "one", "--label", "version=7", "--", *command))
    else:
        ending = watched(command, {"LD_PRELOAD": str(LIBRARY), **settings(server=endpoint.url, service="jobs",
                                                                          instance="one", labels="version=7")})
    assert ending == (0, "", "")
    forked, before, after = (samples_by_instance(endpoint, function)
                             for function in ("work_in_child", "work_before_exec", "hot_before_the_end"))
    assert [*forked.values(), *before.values(), *after.values()] == pytest.approx([20] * 3, abs=6)
    assert forked.keys() != before.keys() == after.keys() and all(name.startswith(b"one:") for name in forked | after)
    assert {(batch.service, batch.labels[0].value) for batch in batches_of(endpoint)} == {(b"jobs", b"7")}


def test_a_process_that_cannot_use_the_spool_is_still_sampled(endpoint):
    env = {"LD_PRELOAD": str(LIBRARY), **settings(server=endpoint.url, spool_dir="/dev/null/spool", verbose="true")}
    assert "cannot use /dev/null/spool" in watched([UNMODIFIED, "work"], env).errors
    assert samples_by_instance(endpoint, "hot_before_the_end")


def test_a_preloaded_library_explains_itself_only_when_asked():
    env = {"LD_PRELOAD": str(LIBRARY), **settings(rate="fast")}
    assert watched(["echo", "hello"], env) == (0, "hello\n", "")
    assert "not profiling: STACKWELL_RATE must be" in watched(["echo"], {**env, **settings(verbose="true")}).errors


@pytest.mark.parametrize("launcher", [
    ["unshare", "--user", "--map-root-user"],
    ["setpriv", "--euid=65534", "--egid=65534", "--clear-groups"],
    ["prlimit", "--fsize=100"],
], ids=lambda launcher: launcher[0])
def test_launchers_that_restrict_a_process_still_work(run, launcher):
    command = [*launcher, "id", "-u"]
    alone = watched(command)
    if alone.status != 0:
        pytest.skip(f"{launcher[0]} is not permitted here")
    ending = watched(run("--", *command))
    assert (ending.status, ending.output) == (0, alone.output)


@pytest.mark.parametrize("scenario", ["sigprof", "reset-signals"])
def test_a_program_keeps_its_own_action_for_sigprof(run, endpoint, scenario):
    assert watched(run("--", UNMODIFIED, scenario)) == (0, "1\n", "")
    assert stacks(batches_of(endpoint)).total() >= 30


def test_a_program_that_waits_for_any_signal_is_not_handed_the_samplers(run):
    assert watched(run("--", UNMODIFIED, "sigwait")) == (0, f"{signal.SIGWINCH:d}\n" * 4, "")


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 2", 2), ("kill $$", -signal.SIGTERM)])
def test_streams_and_status_pass_through(run, endpoint, script, status):
    with started(run("--", "sh", "-c", f"cat; echo oops >&2; {script}")) as process:
        process.stdin.write("in")
    assert process.ending == (status, "in", "oops\n")
    assert crashes_in(endpoint.batches()) == []


def test_signals_are_passed_on(run):
    script = "trap 'echo hup' HUP; trap 'exit 9' TERM; echo ready; while :; do sleep 0.02; done"
    with started(run("--", "sh", "-c", script)) as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(signal.SIGHUP)
        assert process.stdout.readline() == "hup\n"
        process.terminate()
    assert process.ending == (9, "", "")


@pytest.mark.parametrize("arguments, status, words", [
    ([], 2, "name the command"),
    (["--rate", "5000", "--", "true"], 2, "rate must be"),
    (["--option", "colour=red", "--", "true"], 2, 'no option called "colour"'),
    (["--label", "zone", "--", "true"], 2, "--label must be K=V"),
    (["--option", "server=ftp://127.0.0.1", "--", "true"], 2, "must be a URL"),
    (["--", "no-such-program"], 127, "cannot run no-such-program"),
    (["--", "/dev/null"], 126, "Permission denied"),
])
def test_mistakes_are_named(run, arguments, status, words):
    ending = watched(run(*arguments))
    assert ending.status == status and words in ending.errors


def test_programs_that_cannot_be_preloaded_run_with_a_warning_unless_perf_events_reach_them(run, tmp_path):
    (tmp_path / "main.c").write_text("int main(void) { return 3; }")
    subprocess.run(["cc", "-static", "main.c", "-o", "static"], cwd=tmp_path, check=True)
    ending = watched(run("--", tmp_path / "static"))
    assert ending.status == 3 and (may_sample("--all-user") or "static is statically linked" in ending.errors)
    if os.geteuid() == 0:
        privileged = shutil.copy("/bin/true", tmp_path)
        os.chown(privileged, 65534, 65534)
        os.chmod(privileged, 0o4755)
        assert may_sample("--all-user") or "true is setuid" in watched(run("--", privileged)).errors


def test_an_installed_command_finds_its_library_and_a_spool(endpoint, tmp_path):
    (tmp_path / "bin").mkdir()
    shutil.copy(BINARY, tmp_path / "bin")
    shutil.copytree(RELEASE / "lib", tmp_path / "lib", symlinks=True)
    command = [tmp_path / "bin/stackwell", "run", "--server", endpoint.url, "--", "sh", "-c",
               'echo "$LD_PRELOAD"; "$0" work', UNMODIFIED]
    ending = watched(command, {"HOME": str(tmp_path), "XDG_STATE_HOME": ""})
    assert ending == (0, f"{tmp_path}/lib/libstackwell.so.0\n", "")
    assert samples_by_instance(endpoint, "hot_before_the_end")
    assert list((tmp_path / ".local/state/stackwell/spool").iterdir()) == []


def test_without_a_collector_the_profile_waits_for_the_next_run(collector, tmp_path):
    command = under_run(collector.url, tmp_path / "spool", "--service", "till", "--")
    collector.stop()
    with socket.socket() as reserved:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", collector.port))
        ending = watched([*command, UNMODIFIED, "crash"])
    assert ending.status == -signal.SIGSEGV and "kept in the spool" in ending.errors
    collector.start(same_port=True)
    assert watched([*command, "true"]) == (0, "", "")
    assert collector.total() >= 20 and collector.query("/v1/crashes")["count"] == 1


@pytest.mark.parametrize("scenario, output, innermost", [
    ("crash", "", "write_to_nowhere"),
    ("own-handler", "its own handler ran\n", "write_to_nowhere"),
    ("overflow", "", "recurse_for_ever"),
])
def test_a_crash_is_uploaded_before_the_command_ends(run, endpoint, scenario, output, innermost):
    assert watched(run("--", UNMODIFIED, scenario)) == (-signal.SIGSEGV, output, "")
    [report] = crashes_in(batches_of(endpoint))
    assert (report.name, report.stack[-1]) == ("SIGSEGV", innermost)


def test_an_uncaught_exception_is_reported_with_readable_names(run, endpoint, tmp_path):
    (tmp_path / "main.cc").write_text("namespace shop { void ring(int n) { throw n; } } int main() { shop::ring(1); }")
    subprocess.run(["c++", "main.cc", "-o", "till"], cwd=tmp_path, check=True)
    assert watched(run("--", tmp_path / "till")).status == -signal.SIGABRT
    [report] = crashes_in(batches_of(endpoint))
    assert {"main", "shop::ring(int)", "std::terminate()"} <= set(report.stack)


@pytest.mark.parametrize("launcher, status", [([], -signal.SIGKILL), (["sh", "-c", '"$@"; exit 5', "sh"], 5)],
                         ids=["child", "grandchild"])
def test_a_process_lost_to_sigkill_is_reported_with_its_last_seconds(run, endpoint, tmp_path, launcher, status):
    with started(run("--upload-interval", "5m", "--", *launcher, UNMODIFIED, "wait")) as process:
        victim = int(process.stdout.readline())
        os.kill(victim, signal.SIGKILL)
    assert process.ending.status == status
    [report] = crashes_in(batches_of(endpoint))
    assert (report.name, report.stack) == ("SIGKILL", ()) and report.batch.instance.endswith(b":%d" % victim)
    assert samples_by_instance(endpoint, "hot_before_the_end") == {report.batch.instance: pytest.approx(20, abs=6)}


def test_a_stripped_program_is_named_once_its_debug_file_arrives(collector, tmp_path):
    subprocess.run(["objcopy", "--only-keep-debug", UNMODIFIED, tmp_path / "till.debug"], check=True)
    subprocess.run(["strip", UNMODIFIED, "-o", tmp_path / "till"], check=True)
    ending = watched(under_run(collector.url, tmp_path / "spool", "--", tmp_path / "till", "crash"))
    assert ending == (-signal.SIGSEGV, "", "")
    [group] = collector.query("/v1/crashes")["groups"]
    assert (group["needs_symbols"], group["service_name"]) == (True, "till")

    collector.command("symbols", "upload", tmp_path / "till.debug")
    [group] = collector.query("/v1/crashes")["groups"]
    source = (ROOT / "client/c/tests/faults.h").read_text().splitlines()
    assert group["title"] == "SIGSEGV in write_to_nowhere" and "*nowhere = 1" in source[group["line"] - 1]
    flame = collector.get(f"/v1/crashes/{group['latest_crash']}/flame", last="10s").ok()
    [hot] = [function for function in flame["functions"] if function["name"] == "hot_before_the_end"]
    assert hot["total"] >= 0.8 * flame["total"]


def test_json_leaves_standard_output_to_the_program(run):
    status, output, errors = watched(run("--json", "--service", "greeter", "--", "echo", "hello"))
    assert (status, output, json.loads(errors)) == (0, "hello\n", {"service": "greeter", "complete": True})
