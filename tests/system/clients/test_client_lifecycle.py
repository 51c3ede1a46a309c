"""libstackwell through many forks, restarts and execs, through an outage, and as an installed library."""

import shutil
import signal
import subprocess
import threading
from collections import Counter

import pytest

from client_harness import OK, RELEASE, UNDELIVERED, Endpoint, burn_and_flush, host, stacks, text
from harness import ROOT, environment, wait_for
from process_harness import batches_of, crashes_in, settings, started, watched

HOST = RELEASE / "tests/client/host_lifecycle"


@pytest.fixture
def endpoint():
    endpoint = Endpoint()
    yield endpoint
    endpoint.close()


def test_a_thousand_forks_each_give_an_instance_and_repeat_no_sample(endpoint):
    ending = watched([HOST, "fork", 1000], settings(server=endpoint.url, rate=1000, upload_interval="100ms"))
    assert (ending.status, ending.errors) == (0, "")
    parent_id, recorded = map(int, ending.output.split())
    batches = batches_of(endpoint)
    parents = [batch for batch in batches if batch.instance.endswith(b":%d" % parent_id)]
    children = [batch for batch in batches if not batch.instance.endswith(b":%d" % parent_id)]
    assert len(parents) > 1 and stacks(parents).total() == recorded > 0
    marks = Counter(batch.instance for batch in children for point in batch.points
                    if text(batch, point.name) == "child")
    assert list(marks.values()) == [1] * 1000
    assert not any(batch.spans or any("work_as_parent" in stack for stack in stacks([batch])) for batch in children)


def test_no_late_signal_kills_in_ten_thousand_restarts():
    ending = watched([HOST, "restart", 10000], settings(rate=1000))
    assert (ending.status, ending.errors) == (0, "")
    assert int(ending.output) > 0


def test_no_late_signal_kills_in_a_thousand_execs():
    assert watched([HOST, "exec", 1000], settings(rate=1000)) == (0, "survived\n", "")


def test_descriptors_that_the_host_has_reused_are_never_touched(endpoint, tmp_path):
    (tmp_path / "own").touch()
    env = settings(server=endpoint.url, service="api", spool_dir=tmp_path / "spool", crashes="true", rate=1000)
    assert watched([HOST, "descriptors", 20, tmp_path / "own"], env) == (-signal.SIGSEGV, "", "")
    assert watched([RELEASE / "tests/client/host_crash", "start-and-stop"], env).status == 0
    assert (tmp_path / "own").read_bytes() == b""
    assert stacks(endpoint.batches()).total() >= 100 and len(crashes_in(endpoint.batches())) == 1


def test_threads_share_the_library_without_races(endpoint, tmp_path):
    env = settings(server=endpoint.url, spool_dir=tmp_path, crashes="true", rate=1000, upload_interval="100ms",
                   wall="true", heap="true", contention="true")
    assert watched([ROOT / "build/tsan/tests/client/host_lifecycle", "race", 6], env) == (0, "", "")
    assert sum(len(batch.render_frames) for batch in endpoint.batches()) > 0


@pytest.mark.parametrize("outage", ["hangs up", "hangs", "answers 429"])
def test_an_outage_costs_only_what_the_spool_cannot_hold(collector, endpoint, tmp_path, outage):
    """The same for an hour, on a clock of its own, is in client/c/tests/test_outbox.c."""
    over = threading.Event()

    def answer(body):
        if over.is_set():
            return collector.upload(body, service=None).status, {}
        if outage == "hangs":
            over.wait()
        return (429, {"Retry-After": "1"}) if outage == "answers 429" else None

    endpoint.answer = answer
    spool = tmp_path / "spool"
    env = settings(server=endpoint.url, spool_dir=spool, spool_size="64KiB", rate=1000)
    with started(host("obey"), env) as process:
        try:
            for _ in range(40):
                assert burn_and_flush(process, 15, timeout_ms=20).result == UNDELIVERED
                assert len(list(spool.glob("*.batch"))) <= 16
            wait_for(lambda: burn_and_flush(process, 15, timeout_ms=20).dropped, "the spool to overflow")
        finally:
            over.set()
        burn_and_flush(process, 0)
        flush = burn_and_flush(process, 0)
    assert (process.ending.status, flush.result, list(spool.iterdir())) == (0, OK, [])
    top = collector.query("/v1/top", type="samples")
    assert 0 < flush.delivered <= top["total"] < flush.recorded
    assert top["total"] + top["coverage"]["dropped_samples"] >= flush.recorded


def test_the_spool_outlives_the_process(collector, tmp_path):
    env = settings(server=collector.url, spool_dir=tmp_path / "new/spool")
    collector.stop()
    assert watched(host("exit"), env).status == 0
    collector.start(same_port=True)
    for _ in range(2):
        assert watched(host("obey"), env).status == 0
        assert 15 <= collector.total() <= 27


PROGRAM = """
    #include <stackwell.h>
    #include <poll.h>
    #include <stdio.h>
    __attribute__((noinline)) static void installed_work(void) {
        for (volatile int count = 0; count < 1000000; count++) continue;
    }
    int main(void) {
        sw_profiler *profiler;
        if (sw_profiler_start(NULL, &profiler) != SW_RESULT_OK) return puts(sw_result_detail());
        while (poll(&(struct pollfd){.events = POLLIN}, 1, 2) <= 0) installed_work();
        return sw_profiler_stop(profiler, 100000);
    }"""


@pytest.mark.parametrize("linking", ["shared", "static"])
def test_an_installed_copy_sends_data_and_follows_a_capture(collector, tmp_path, linking):
    prefix = tmp_path / "prefix"
    for part in "include", "lib":
        shutil.copytree(RELEASE / part, prefix / part, symlinks=True)
    if linking == "static":
        for shared in (prefix / "lib").glob("*.so*"):
            shared.unlink()
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", f"--{linking}", "stackwell"], text=True,
                                    env=environment(PKG_CONFIG_PATH=str(prefix / "lib/pkgconfig"))).split()
    (tmp_path / "main.c").write_text(PROGRAM)
    subprocess.run(["cc", "-O2", "main.c", *flags, f"-Wl,-rpath,{prefix}/lib", "-o", "app"], cwd=tmp_path, check=True)

    def client():
        clients = collector.get("/v1/clients").ok()["clients"]
        return clients and (clients[0]["state"], clients[0]["rate"])

    def is_capturing():
        """Renews the order, which on a busy machine may expire before it is seen to hold."""
        collector.command("capture", "--selector", '{service_name="app"}', "--rate", 1000, "--for", "3s")
        return client() == ("recording", 500)

    env = settings(server=collector.url, upload_interval="100ms", max_rate=500)
    with started([tmp_path / "app"], env) as process:
        wait_for(lambda: client() == ("recording", 100), "the client")
        wait_for(is_capturing, "the capture")
        wait_for(lambda: client() == ("recording", 100), "its end")
        collector.command("capture", "--selector", '{service_name="app"}', "--disable")
        wait_for(lambda: client() == ("disabled", 100), "the order to disable")
    assert process.ending == (0, "", "")
    top = collector.query("/v1/top", type="cpu")
    assert top["functions"][0]["name"] == "installed_work"
    assert 2e6 <= top["total"] / collector.total("samples") < 10e6
