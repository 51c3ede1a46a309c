"""Explore, Compare and the charts: the scenarios of explore.js, on a fleet at a fixed time."""

import random

import pytest

from dashboard_scenarios import scenarios_of
from native_builder import Batch, pb
from pprof_builder import pprof

START = 1_700_006_400
MS = 10**6
SECOND = 10**9
PODS = [f"storefront-checkout-orchestrator-{region}-7d9f8b6c5d-{end}" for region, end in
        [("europe-1", "x2k4p"), ("europe-1", "x2k9q"), ("europe-2", "x2k4p")]]


def batch_at(service, second, **labels):
    return Batch(service, (START + second) * SECOND, 10 * SECOND, labels=labels)


def cpu(batch, samples):
    return batch.add_samples([(stack, ms * MS, *time) for stack, ms, *time in samples], "cpu", "nanoseconds")


def spikes():
    """One core. `burn` adds two in the upload at 20 s, and `flush` runs only in the next."""
    for service in "untimed", "timed":
        for second in range(0, 40, 10):
            names = {0: ["serve"], 10: ["serve"], 20: ["serve", "burn", "burn"], 30: ["flush"]}[second]
            samples = [(f"main;{name}", 20, ms * MS) for ms in range(0, 10_000, 20) for name in names]
            yield cpu(batch_at(service, second), samples if service == "timed" else [each[:2] for each in samples])


def tripled():
    """A noisy core in 40 functions, which one of them triples from 100 s on, for 10 s or for 60."""
    noise = random.Random(1)
    for seconds in 10, 60:
        for second in range(0, 180, 10):
            samples = [(f"main;serve;step{number}", noise.randrange(200, 300)) for number in range(40)]
            spike = [("main;serve;step7", 20_000)] if 100 <= second < 100 + seconds else []
            yield cpu(batch_at(f"tripled{seconds}", second), samples + spike)


def releases():
    """In the later release of each service, one function doubles."""
    for service, versions, culprit in ("api", ["1.9", "1.10"], "hash"), ("cart", ["7", "8"], "price"):
        for number in range(12):
            batch = batch_at(service, 10 * number, version=versions[number // 6])
            line = batch.code_frame(culprit, "src/work.c", 12)
            cpu(batch, [(["main", line], 2000 if number < 6 else 4000), ("main;parse", 3000),
                        *((f"main;step{step}", 10) for step in range(60))])
            batch.message.points.add(time_ns=0, kind=pb.Point.KIND_COUNTER, name=batch.string("requests"), amount=100)
            yield batch.add_samples([("main;cache", 64 << 20)], "inuse_space", "bytes")


def stutter():
    """A render frame every 100 ms, of which the one at 3.5 s is slow. Waits and a crash lie around it."""
    batch = batch_at("stutter", 0)
    message, track = batch.message, batch.track("main", main=True)
    for ms in range(0, 10_000, 100):
        message.render_frames.add(time_ns=ms * MS, duration_ns=(99 if ms == 3500 else 10) * MS, budget_ns=16 * MS,
                                  track=track)
    for ms, length_ms in (0, 1), (5000, 300):
        message.waits.add(time_ns=ms * MS, duration_ns=length_ms * MS, waiter={"method": batch.string("draw")},
                          holder={"method": batch.string("save")})
    message.crashes.add(time_ns=5 * SECOND, name=batch.string("SIGSEGV"),
                        crashed={"stack": batch.stack("free_texture")})
    samples = [("main;draw", 10 * MS, ms * MS) for ms in range(0, 10_000, 100)]
    samples += [("main;collect", 10 * MS, ms * MS) for ms in range(3500, 3600, 10)]
    return batch.add_samples(samples, "cpu", "nanoseconds", track=track)


def others():
    batch = batch_at("page", 0)
    small, large = (batch.script_frame("render", "app.js", line) for line in (1, 90))
    yield batch.add_samples([(["click", small], 2000), (["load", large], 14_596), (["native", "render"], 300)])
    yield stutter()
    for pod in PODS:
        yield cpu(batch_at("pods", 0, pod=pod), [("main", 1000)])


@pytest.fixture(scope="module")
def fleet(module_collector):
    for batch in *spikes(), *tripled(), *releases(), *others():
        module_collector.ingest(batch, service=None)
    routes = [(f"main;page{number}", number, {"route": f"/page/{number}"}) for number in range(1, 61)]
    module_collector.ingest(pprof(routes, time_ns=START * SECOND, duration_ns=10 * SECOND), "routes")
    return {"start": START, "pods": PODS}


@pytest.mark.parametrize("scenario", scenarios_of("explore.js"))
def test_explore(play, module_collector, fleet, scenario):
    play(scenario, module_collector, fleet)
