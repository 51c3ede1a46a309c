"""Uploads on which other profilers gave wrong answers."""

import pytest

from harness import wait_for
from native_builder import Batch, pb
from pprof_builder import field, packed, pprof

START = 1_700_000_000
SECOND = 10**9


def test_c1_label_names_that_differ_only_in_punctuation_stay_apart(service):
    values = {"a-b": 1, "a.b": 2, "a_b": 4, "a b": 8}
    for name, value in values.items():
        service.ingest(f"f {value}", labels={name: "x"})
    service.ingest("f 16", labels={name: name for name in values})
    assert service.total() == 31
    for name, value in values.items():
        assert service.total(matchers=f'"{name}"="x"') == value
        assert service.total(matchers=f'"{name}"="{name}"') == 16


@pytest.mark.parametrize("build", [
    pprof,
    lambda samples: Batch().add_samples(samples),
    lambda samples: b"".join(b"%s %d\n" % (stack[0], value) for stack, value in samples),
], ids=["pprof", "native", "folded"])
def test_c2_bad_and_long_names_are_repaired_between_characters(service, build):
    kept = "x" * 16383
    warnings = service.ingest(build([([b"bad\xffname"], 3), ([(kept + "€ more").encode()], 4)]))["warnings"]
    assert ["not UTF-8" in warnings[0], "cut to the limit" in warnings[1]] == [True, True]
    assert (service.total(), service.self_values()) == (7, {"bad\ufffdname": 3, kept: 4})


@pytest.mark.parametrize("unit, per_second", [("seconds", 1), ("milliseconds", 10**3), ("microseconds", 10**6)])
def test_c3_a_recordings_time_in_another_unit_is_placed_and_reported(service, unit, per_second):
    stated = START * per_second
    for body in pprof([("f", 1)], time_ns=stated), Batch(start_ns=stated).add_samples([("f", 1)]):
        [warning] = service.ingest(body)["warnings"]
        assert str(stated) in warning and f"as {unit}" in warning and "2023-11-14T22:13:20Z" in warning
    assert service.total(from_=START, until=START + 1) == 2


@pytest.mark.parametrize("unit, per_second", [("milliseconds", 10**3), ("microseconds", 10**6), ("nanoseconds", 10**9)])
def test_c3_so_is_the_time_parameter(service, unit, per_second):
    [warning] = service.ingest("f 1", time=START * per_second)["warnings"]
    assert str(START * per_second) in warning and f"as {unit}" in warning and "2023-11-14T22:13:20Z" in warning
    assert service.total(from_=START, until=START + 1) == 1


def test_c4_sparse_profiles_succeed_and_broken_ones_harm_nothing(service):
    service.ingest(pprof([]))
    service.ingest(Batch())
    service.ingest(pprof([("without_mapping", 2)]))
    service.ingest(pprof([("", 5)]))
    assert "99" in service.upload(pprof([("f", 1)]) + field(2, packed(1, [99]) + packed(2, [1]))).problem(400)
    service.upload(b"").problem(400)
    service.ingest(pprof([("next", 1)]))
    assert service.total() == 8
    assert service.self_values().items() >= {"without_mapping": 2, "next": 1}.items()


@pytest.mark.parametrize("format", ["pprof", "native"])
def test_c5_a_cumulative_counter_survives_restarts_of_either_side(collector, format):
    def send(instance, step, reading):
        time_ns, samples = (START + 10 * step) * SECOND, [("main;alloc", reading)]
        if format == "pprof":
            collector.ingest(pprof(samples, [("alloc_space", "bytes")], time_ns), labels={"instance": instance},
                             cumulative=True)
        else:
            collector.ingest(Batch(start_ns=time_ns, instance=instance).add_samples(
                samples, "alloc_space", kind=pb.SampleType.KIND_CUMULATIVE))

    def amounts(instance):
        return [collector.total("alloc_space", selector=f'{{instance="{instance}"}}', from_=START + 10 * step,
                                until=START + 10 * step + 10) for step in range(4)]

    for step, reading in enumerate([100, 150, 20, 50]):
        send("one", step, reading)
        send("two", step, 1000 + step)
        if step == 0:
            collector.kill()
            collector.start()
        elif step == 2:
            collector.restart()
    assert (amounts("one"), amounts("two")) == ([0, 50, 20, 30], [0, 1, 1, 1])


def test_c6_equal_uploads_under_their_own_keys_each_count_once(collector):
    def send(key):
        return collector.ingest(pprof([("f", 10)], time_ns=START * SECOND), key=key)["duplicate"]

    def compacted():
        return collector.metrics()["stackwell_store_compactions_total"] > 0

    for key in "abc":
        assert not send(key)
        collector.restart()
    assert send("b")
    assert collector.total() == 30

    # Each restart left a chunk, and a fourth small one sets off a merge.
    collector.restart("--head-size", 1)
    collector.ingest("f 1", type="alloc_space")
    wait_for(compacted, "compaction")
    assert collector.total() == 30
    collector.restart()
    assert all(send(key) for key in "abc")
    assert collector.total() == 30
