"""Programs that use libstackwell, from their samples to the collector's answers."""

import re
import shutil
import socket
import subprocess
import threading
import time

import pytest

from client_harness import OK, RELEASE, UNDELIVERED, Endpoint, burn_and_flush, functions_of, host, run, running
from harness import PATIENCE_SECONDS, wait_for


@pytest.fixture
def endpoint():
    endpoint = Endpoint()
    yield endpoint
    endpoint.close()


def test_the_examples_hot_functions_come_back_with_whole_stacks(collector):
    # The example runs for a given time, in which a busy machine may give it little CPU.
    def has_run_enough():
        run([RELEASE / "examples/workshop", "1"], collector.url, rate=1000)
        return collector.total("cpu") > 10**9

    wait_for(has_run_enough, "a second of the example's CPU")
    total, functions = functions_of(collector, selector='{service_name="workshop",version="1.0"}')
    # Starting and uploading are in the total too, and weigh more the less CPU each run gets.
    unsampled = functions.get("(not sampled)", {"total": 0})["total"]
    assert unsampled < 0.2 * total
    total -= unsampled
    assert next(iter(functions)) == "is_prime"
    assert functions["hash_numbers"]["self"] > 0.02 * total
    assert functions["prime_worker"]["total"] >= functions["is_prime"]["self"]
    assert functions["find_median"]["total"] >= functions["qsort_r"]["total"] >= functions["compare_numbers"]["self"]
    assert functions["prime_worker"]["total"] + functions["median_worker"]["total"] > 0.97 * total
    assert functions.get("(truncated)", {"total": 0})["total"] < 0.01 * total


def test_a_three_to_one_split_between_threads_is_measured(collector):
    run(host("split"), collector.url)
    _, functions = functions_of(collector)
    heavy, light = functions["burn_three_parts"]["total"], functions["burn_one_part"]["total"]
    assert (heavy, light) == pytest.approx((1800e6, 600e6), rel=0.05)
    assert heavy / light == pytest.approx(3, rel=0.05)


def test_shares_agree_with_perf(collector, tmp_path):
    perf = ["perf", "record", "--quiet", "--no-buildid-cache", "--no-bpf-event", "--event=cpu-clock:u", "--freq=997",
            f"--output={tmp_path}/perf.data", "--"]
    if not shutil.which("perf"):
        pytest.skip("perf is not installed")
    trial = subprocess.run([*perf, "true"], capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    if trial.returncode:
        pytest.skip(f"perf cannot record here: {trial.stderr.strip()[:200]}")
    with running([*perf, *host("split", RELEASE)], collector.url):
        pass
    seen = subprocess.run(["perf", "script", f"--input={tmp_path}/perf.data", "--fields=ip,sym"], check=True,
                          capture_output=True, text=True, timeout=PATIENCE_SECONDS).stdout.split()
    _, functions = functions_of(collector)
    ours = [functions[name]["self"] for name in ("burn_three_parts", "burn_one_part")]
    theirs = [seen.count(name) for name in ("burn_three_parts", "burn_one_part")]
    assert ours[0] / sum(ours) == pytest.approx(theirs[0] / sum(theirs), abs=0.05)


def test_a_retry_counts_once(collector, endpoint):
    replies = []

    def store_but_lose_the_first_replies(body):
        replies.append(collector.ingest(body, service=None))
        return [None, (503, {}), (200, {})][min(len(replies), 3) - 1]

    endpoint.answer = store_but_lose_the_first_replies
    with running(host("obey"), endpoint.url, upload_interval="5m") as process:
        flush = burn_and_flush(process, 200)
        assert [reply["duplicate"] for reply in replies] == [False, True, True]
        assert replies[0]["warnings"] == []
        assert (flush.result, flush.failed_uploads) == (OK, 2)
        assert collector.total() == flush.delivered > 0


def test_samples_wait_for_a_collector_that_restarts(collector):
    with running(host("obey"), collector.url, upload_interval="5m") as process:
        assert burn_and_flush(process, 100).result == OK
        collector.kill()
        while_down = burn_and_flush(process, 100, timeout_ms=100)
        assert while_down.result == UNDELIVERED
        collector.start(same_port=True)
        after = burn_and_flush(process, 100)
        assert after.result == OK
        assert collector.total() == after.delivered == after.recorded > while_down.delivered


def test_a_refused_batch_is_explained_and_reported_in_the_next(collector, endpoint):
    with running(host("obey"), endpoint.url, upload_interval="5m") as process:
        endpoint.answer = lambda body: (401, {})
        refused = burn_and_flush(process, 200)
        assert (refused.result, refused.delivered) == (UNDELIVERED, 0)
        assert "answered 401" in refused.detail

        endpoint.answer = lambda body: (collector.upload(body, service=None).status, {})
        accepted = burn_and_flush(process, 100)
        assert accepted.result == OK
        top = collector.query("/v1/top", type="samples")
        assert top["total"] == accepted.delivered
        assert top["coverage"]["dropped_samples"] == accepted.dropped >= refused.recorded > 0


def test_lost_wall_samples_reach_wall_queries_from_a_batch_that_has_none(collector, endpoint):
    endpoint.answer = lambda body: (401, {})
    with running(host("obey"), endpoint.url, upload_interval="5m", wall="true", wall_rate=1) as process:
        wait_for(lambda: burn_and_flush(process, 0) and any(batch.coverage.dropped_other
                                                            for batch in endpoint.batches()), "a lost sample")
        endpoint.answer = lambda body: (collector.upload(body, service=None).status, {})
        assert burn_and_flush(process, 0).result == OK
    assert collector.query("/v1/top", type="wall")["coverage"]["dropped_other"] > 0


def test_retry_after_is_obeyed(endpoint):
    times = []

    def refuse_once(body):
        times.append(time.monotonic())
        return (429, {"Retry-After": "1"}) if len(times) == 1 else (200, {})

    endpoint.answer = refuse_once
    with running(host("obey"), endpoint.url) as process:
        assert burn_and_flush(process, 100).result == OK
    assert times[1] - times[0] >= 1


def test_a_collector_that_is_down_harms_nothing():
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        server = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        with running([RELEASE / "examples/workshop", "0.5"], server, upload_interval="100ms", rate=1000) as process:
            pass
    assert process.output.startswith("counted ")
    assert re.fullmatch(r"workshop: the profile is incomplete: no answer from the collector: .*\n", process.errors)


def test_a_collector_that_hangs_harms_nothing(endpoint):
    host_has_ended = threading.Event()
    endpoint.answer = lambda body: host_has_ended.wait() and None
    try:
        with running(host("obey"), endpoint.url) as process:
            first = burn_and_flush(process, 100, timeout_ms=200)
            wait_for(lambda: endpoint.requests, "the upload")
            wait_for(lambda: burn_and_flush(process, 100, timeout_ms=200).recorded > first.recorded + 5, "samples")
            assert (first.result, first.delivered) == (UNDELIVERED, 0)
    finally:
        host_has_ended.set()
    assert process.errors == ""
