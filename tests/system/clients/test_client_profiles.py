"""libstackwell's heap, contention and wall-clock profiles, and its hooks, from a program to the queries."""

import pytest

from client_harness import RELEASE, SANITIZED, functions_of, host, record

MS = 10**6
MIB = 2**20
PRELOAD = ["env", f"LD_PRELOAD={RELEASE / 'lib/libstackwell.so'}"]


def play(service, scenario, build=RELEASE, prefix=(), **variables):
    return record(service, [*prefix, *host(scenario, build, "profiles")], upload_interval="5m", **variables)


def live_at_the_end(service, type):
    """A level is averaged over time, so this asks for the span of the last snapshot alone."""
    return service.self_values(type, **{"from": service.recordings()[0]["start"]})


@pytest.mark.parametrize("prefix", [[], PRELOAD], ids=["linked", "preloaded"])
def test_a_planted_leak_is_found_and_estimates_are_close(service, prefix):
    # The least of these estimates rests on 1,200 samples, so 15% is five standard deviations.
    play(service, "leak", RELEASE, prefix, heap="true", heap_period="16KiB")
    live = live_at_the_end(service, "inuse_space")
    assert live["leak_sessions"] == pytest.approx(20e6, rel=0.15)
    assert "churn_small" not in live and "churn_cached" not in live
    assert live_at_the_end(service, "inuse_objects")["leak_sessions"] == pytest.approx(20_000, rel=0.15)
    for type, expected in [("alloc_space", {"leak_sessions": 20e6, "churn_small": 80e6, "churn_cached": 38e6}),
                           ("alloc_objects", {"leak_sessions": 20e3, "churn_small": 2e6, "churn_cached": 19e3})]:
        allocated = service.self_values(type)
        assert {name: allocated[name] for name in expected} == pytest.approx(expected, rel=0.15)


def test_large_blocks_count_exactly_however_they_are_allocated(service):
    play(service, "allocators", heap="true")
    assert service.self_values("alloc_space")["allocate_in_every_way"] == 127 * MIB
    assert service.self_values("alloc_objects")["allocate_in_every_way"] == 7
    assert live_at_the_end(service, "inuse_space")["allocate_in_every_way"] == 123 * MIB


def test_threads_that_allocate_less_than_a_period_are_estimated_without_bias(service):
    play(service, "small-threads", heap="true", heap_period="16KiB")
    assert service.self_values("alloc_space")["allocate_little"] == pytest.approx(16e6, rel=0.13)


def test_a_library_that_is_loaded_later_is_hooked(service):
    play(service, "plugin", SANITIZED, heap="true")
    assert service.self_values("alloc_space")["allocate_in_plugin"] == 5 * MIB


@pytest.mark.parametrize("options, hooked", [({}, [False, False]), ({"heap": "true"}, [True, False]),
                                             ({"contention": "true"}, [False, True])])
def test_only_what_was_asked_for_is_hooked(service, options, hooked):
    assert ["libstackwell" in file for file in play(service, "bindings", **options).splitlines()] == hooked


@pytest.mark.parametrize("prefix, build", [([], RELEASE), ([], SANITIZED), (PRELOAD, RELEASE)],
                         ids=["linked", "sanitized", "preloaded"])
def test_a_planted_lock_holder_is_found(service, prefix, build):
    play(service, "lock-holder", build, prefix, contention="true")
    waits = service.query("/v1/contention")
    assert (waits["count"], waits["main_thread_count"]) == (3, 3) and waits["blocked_ns"] >= 300 * MS
    assert [[row["name"] for row in waits[part]] for part in ("holders", "waiters", "locks")] == [
        ["rebuild_index"], ["look_up"], ["index"]]
    assert '"maintain"' in service.collector.get("/v1/contention/flame", **{"from": 0}).body.decode()
    recording = service.query(f"/v1/recordings/{service.recordings()[0]['id']}")
    names = {track["number"]: track["name"] for track in recording["tracks"]}
    assert {names[wait["holder_track"]] for wait in recording["timeline"]["waits"]} == {"maintenance"}


def test_a_wait_behind_a_waiting_holder_is_charged_to_the_root(service):
    play(service, "lock-chain", contention="true")
    waits = service.query("/v1/contention")
    assert [(chain["waiter"], chain["holders"]) for chain in waits["chains"]] == [
        ("look_up", ["save_index", "sync_disk"])]
    assert [holder["name"] for holder in waits["root_holders"]] == ["sync_disk"]


def test_every_kind_of_mutex_behaves_as_without_the_hooks(service):
    assert play(service, "mutex-kinds", contention="true", contention_min="1us") == ""


def test_the_wall_clock_profile_sees_a_sleeping_thread_only_when_asked(service):
    play(service, "wait")
    assert "wall" not in [type["name"] for type in service.query("/v1/types")["types"]]
    waited_ms = int(play(service, "wait", wall="true", wall_rate=100))
    assert functions_of(service, "wall")[1]["wait_for_reply"]["total"] == pytest.approx(waited_ms * MS, rel=0.2)
    assert service.total("cpu") < 100 * MS


def test_threads_that_end_at_once_are_sampled_and_named(service):
    play(service, "brief-threads", rate=1000)
    _, functions = functions_of(service, matchers='thread_name="brief"')
    # Each thread's last part of a kernel tick, of up to 10 ms, has no sample.
    assert 450 * MS < functions["burn_briefly"]["total"] < 800 * MS
    assert "begin_thread" not in functions and "(truncated)" not in functions


@pytest.mark.parametrize("options", [{}, {"heap": "true", "contention": "true", "wall": "true", "wall_rate": 500}],
                         ids=["cpu", "everything"])
def test_threads_that_allocate_load_and_throw_all_keep_moving(service, options, tmp_path):
    # It records more than the upload queue holds, so without a spool a slow collector would cost it batches.
    record(service, [RELEASE / "tests/client/host_throwing", RELEASE / "tests/client/plugin.so"], rate=1000,
           spool_dir=tmp_path, spool_size="256MiB", **options)
    total, functions = functions_of(service)
    assert total > 1000 * MS and {"__cxa_throw", "dlopen", "dlclose"} <= set(functions)
    spans = service.query("/v1/spans", 'work="throwing"')
    assert spans["count"] > 100 and (spans["cut"], spans["max_depth"]) == (0, 3)
