"""Programs that fork, block signals or confine themselves run unharmed, and their CPU total is the kernel's."""

import os
import subprocess
from collections import Counter

import pytest

from client_harness import RELEASE, Endpoint, functions_of, stacks, text
from harness import wait_for
from process_harness import LIBRARY, UNMODIFIED, batches_of, settings, started, under_run, watched

FORKING = RELEASE / "tests/client/forking"
PERIOD_NS = 10**7
both_ways = pytest.mark.parametrize("how", ["run", "preload"])


@pytest.fixture
def endpoint():
    endpoint = Endpoint()
    yield endpoint
    endpoint.close()


@pytest.fixture
def profiled(endpoint, tmp_path):
    """`profiled(how, *arguments, **options)` gives the command line and its environment."""
    def command(how, *arguments, server=endpoint.url, **options):
        if how == "run":
            return under_run(server, tmp_path / "spool", "--", FORKING, *arguments), settings(**options)
        return [FORKING, *arguments], {"LD_PRELOAD": str(LIBRARY), **settings(server=server, **options)}

    return command


def samples_in(endpoint, function):
    return sum(count for stack, count in stacks(batches_of(endpoint)).items() if function in stack)


def assert_total_is_the_kernels(endpoint, ending):
    """The program has printed its CPU. Each of its few instances rounds to whole periods."""
    assert (ending.status, ending.errors) == (0, "")
    assert stacks(batches_of(endpoint)).total() == pytest.approx(int(ending.output) / PERIOD_NS, abs=3.5)


@both_ways
def test_forked_children_have_no_thread_of_ours(profiled, endpoint, how):
    ending = watched(*profiled(how, "threads"))
    assert ending == (0, "1\n" if how == "run" else "4\n", "")
    assert samples_in(endpoint, "work_in_the_open") == pytest.approx(40, abs=6)


def test_a_program_under_run_is_given_no_library_but_ours(endpoint, tmp_path):
    def libraries(*wrapper):
        return {word for word in watched([*wrapper, "cat", "/proc/self/maps"]).output.split() if ".so" in word}

    assert libraries(*under_run(endpoint.url, tmp_path / "spool", "--")) - libraries() == {str(LIBRARY.resolve())}


@pytest.mark.parametrize("scenario", ["short-processes", "short-threads"])
def test_short_work_counts_in_full_and_in_the_right_function(profiled, endpoint, scenario):
    assert_total_is_the_kernels(endpoint, watched(*profiled("run", scenario, upload_interval="5m")))
    assert samples_in(endpoint, "serve_request") == pytest.approx(120, rel=0.2)
    assert len({batch.instance for batch in batches_of(endpoint)}) == 1 and len(batches_of(endpoint)) <= 2


def test_time_with_signals_blocked_is_not_charged_to_the_call_that_unblocks_them(profiled, collector):
    ending = watched(*profiled("run", "blocked", server=collector.url))
    total, functions = functions_of(collector)
    assert total == pytest.approx(int(ending.output), abs=2 * PERIOD_NS)
    assert functions["(not sampled)"]["total"] >= functions["(signals blocked)"]["total"] >= 150e6
    assert functions["serve_request"]["total"] == pytest.approx(200e6, rel=0.25)
    assert sum(functions.get(name, {"total": 0})["total"] for name in ("pthread_sigmask", "raise")) <= 2 * PERIOD_NS
    coverage = collector.query("/v1/top", type="cpu")["coverage"]
    assert (coverage["unsampled_value"], coverage["complete"]) == (functions["(not sampled)"]["total"], False)


@pytest.mark.parametrize("end", ["exit", "_exit", "exec", "kill"])
def test_cpu_that_no_sample_saw_counts_however_the_process_ends(profiled, endpoint, end):
    assert_total_is_the_kernels(endpoint, watched(*profiled("run", "end", end)))
    assert samples_in(endpoint, "(not sampled)") >= 28


@pytest.mark.parametrize("confinement", ["strict", "allow-list"])
def test_a_child_under_a_filter_that_forbids_sampling_lives_and_is_counted(profiled, endpoint, confinement):
    assert_total_is_the_kernels(endpoint, watched(*profiled("run", "confine", confinement)))
    assert samples_in(endpoint, "(not sampled)") >= 3


@pytest.mark.parametrize("restriction", ["deny", "user", "namespaces"])
def test_a_child_with_fewer_rights_is_still_sampled(profiled, endpoint, restriction):
    if watched([FORKING, "restrict", restriction]).status:
        pytest.skip("that is not permitted here")
    assert_total_is_the_kernels(endpoint, watched(*profiled("run", "restrict", restriction)))
    assert samples_in(endpoint, "work_in_the_open") == pytest.approx(20, abs=4)


@both_ways
@pytest.mark.parametrize("scenario", ["clone", "confine-clone"])
def test_the_clones_that_a_sandbox_makes_are_unharmed(profiled, how, scenario):
    assert watched(*profiled(how, scenario)) == (0, "", "")


def test_the_cpu_of_a_raw_clone_counts_and_coverage_says_so(profiled, collector):
    ending = watched(*profiled("run", "waited-clone", server=collector.url))
    top = collector.query("/v1/top", type="cpu")
    assert top["total"] == pytest.approx(int(ending.output), abs=3.5 * PERIOD_NS)
    assert top["coverage"]["unsampled_value"] >= 280e6 and not top["coverage"]["complete"]


def test_an_orphaned_clone_counts_while_it_lives_and_only_once(profiled, endpoint):
    with started(*profiled("run", "orphaned-clone", upload_interval="100ms")):
        wait_for(lambda: samples_in(endpoint, "(not sampled)") >= 24, "the clone's CPU")
    assert 28 <= stacks(batches_of(endpoint)).total() <= 38


def test_the_cpu_of_a_child_without_the_environment_counts(endpoint, tmp_path):
    command = under_run(endpoint.url, tmp_path / "spool", "--", "env", "-i", FORKING, "end", "exit")
    assert_total_is_the_kernels(endpoint, watched(command))


def test_a_run_inside_another_is_not_counted_twice(endpoint, tmp_path):
    inner = under_run(endpoint.url, tmp_path / "inner", "--service", "inner", "--", FORKING, "waited-clone")
    assert watched(under_run(endpoint.url, tmp_path / "spool", "--", "env", "-u", "LD_PRELOAD", *inner)).status == 0
    assert stacks(batch for batch in batches_of(endpoint) if batch.service == b"inner").total() >= 37
    assert stacks(batch for batch in batches_of(endpoint) if batch.service != b"inner").total() <= 3


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change its user")
def test_children_count_after_an_exec_as_another_user(endpoint, tmp_path):
    as_nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    if watched([*as_nobody, "test", "-r", LIBRARY]).status:
        pytest.skip("other users cannot read the build")
    command = under_run(endpoint.url, tmp_path / "spool", "--", *as_nobody, FORKING, "threads")
    assert watched(command) == (0, "4\n", "")
    assert samples_in(endpoint, "(not sampled)") < 30
    assert samples_in(endpoint, "work_in_the_open") == pytest.approx(40, abs=6)


def test_a_title_gives_the_role_and_nothing_else(profiled, endpoint):
    assert watched(*profiled("run", "title", "postgres: alice shop 10.1.2.3(4567) SELECT", rate=1000)).status == 0
    roles = Counter()
    for batch in batches_of(endpoint):
        assert not any(word in string for string in batch.strings for word in (b"alice", b"shop", b"10.1", b"SELECT"))
        for samples in batch.samples:
            for number, weight in zip(samples.attributes, samples.values[0].values):
                attribute = batch.attribute_table[number - 1]
                roles[text(batch, attribute.key), text(batch, attribute.text)] += weight
    assert roles == {("role", "backend"): pytest.approx(65, abs=15)}


@both_ways
def test_memory_is_a_gauge_by_default(profiled, endpoint, how):
    def levels(name):
        return [point.level for batch in batches_of(endpoint) for point in batch.points
                if text(batch, point.name) == name]

    with started(*profiled(how, "memory", upload_interval="100ms")):
        wait_for(lambda: max(levels("heap_bytes"), default=0) >= 64 << 20, "the heap to show the block")
    assert max(levels("heap_bytes")) < max(levels("resident_bytes")) < 96 << 20


@both_ways
def test_a_daemon_is_profiled_after_its_parent_has_ended(profiled, endpoint, how):
    with started(*profiled(how, "daemon")) as process:
        assert process.wait() == 0
        print(file=process.stdin, flush=True)
    assert process.ending == (0, "1\n", "")
    wait_for(lambda: samples_in(endpoint, "serve_request") >= 25, "the daemon's samples")


def test_a_library_that_is_loaded_later_has_names_and_whole_stacks(profiled, endpoint):
    assert watched(*profiled("run", "plugin", RELEASE / "tests/client/plugin.so")) == (0, "", "")
    counts = stacks(batches_of(endpoint))
    assert sum(count for stack, count in counts.items() if {"_start", "burn_in_plugin"} <= set(stack)) >= 16


def test_the_heap_is_sampled_without_a_thread(profiled, collector):
    with started(*profiled("run", "memory", server=collector.url, heap="true", upload_interval="100ms")):
        wait_for(lambda: collector.total("inuse_space") > 0, "the live heap")
    assert functions_of(collector, "alloc_space")[1]["hold_memory"]["total"] >= 64 << 20


def test_orders_reach_a_process_without_a_thread(collector, tmp_path):
    def client():
        clients = collector.get("/v1/clients").ok()["clients"]
        return clients and (clients[0]["state"], clients[0]["rate"])

    script = "until read -t 0; do for ((i = 0; i < 2000; i++)); do :; done; read -t 0.02 <> <(:); done"
    command = under_run(collector.url, tmp_path / "spool", "--service", "app", "--upload-interval", "100ms", "--",
                        "bash", "-c", script)
    with started(command):
        wait_for(lambda: client() == ("recording", 100), "the client")
        collector.command("capture", "--selector", '{service_name="app"}', "--rate", 500, "--for", "5m")
        wait_for(lambda: client() == ("recording", 500), "the capture")
        wait_for(lambda: collector.total("cpu") < 5e6 * collector.total("samples"), "samples at the new rate")
        collector.command("capture", "--selector", '{service_name="app"}', "--disable")
        wait_for(lambda: client()[0] == "disabled", "the order to disable")


def test_a_child_with_other_options_profiles_itself(endpoint, tmp_path):
    command = under_run(endpoint.url, tmp_path / "spool", "--", "env", "STACKWELL_SERVICE=other", UNMODIFIED, "work")
    assert watched(command) == (0, "", "")
    assert stacks(batch for batch in batches_of(endpoint) if batch.service == b"other").total() >= 18
    assert stacks(batch for batch in batches_of(endpoint) if batch.service != b"other").total() <= 3


@pytest.mark.parametrize("end", ["_exit(0)", 'execlp("true", "true", NULL)'])
def test_a_linked_program_keeps_its_last_moments(endpoint, tmp_path, end):
    (tmp_path / "main.c").write_text(f"""
        #include <stackwell.h>
        #include <time.h>
        #include <unistd.h>
        int main(void) {{
            sw_profiler *profiler;
            sw_profiler_start(NULL, &profiler);
            while (clock() < CLOCKS_PER_SEC / 4) continue;
            {end};
        }}""")
    subprocess.run(["cc", "main.c", f"-I{RELEASE}/include", LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}", "-o", "app"],
                   cwd=tmp_path, check=True)
    assert watched([tmp_path / "app"], settings(server=endpoint.url)) == (0, "", "")
    assert 15 <= stacks(batches_of(endpoint)).total() <= 27
