"""Crash-free sessions and users, from Sentry's sessions and from our own libraries' instances."""

import uuid

from crash_reports import NOW, envelope, send
from harness import Service
from native_builder import Batch


def session(sid, status="ok", did=None, release="1.9.0", started=NOW, **members):
    return {"type": "session"}, {"sid": sid, "did": did, "status": status, "started": started,
                                 "attrs": {"release": release, "environment": "live"}, **members}


def counts(*aggregates):
    return {"type": "sessions"}, {"attrs": {"release": "1.10.0"},
                                  "aggregates": [{"started": NOW, **each} for each in aggregates]}


def health(service, *names, **parameters):
    return [tuple(release[name] for name in names)
            for release in service.query("/v1/releases/health", **parameters)["releases"]]


def test_updates_and_retries_count_once(collector):
    service, first = Service(collector, "shop"), uuid.UUID(int=0xABC)
    envelopes = [[session(first.hex, did="ann", init=True)], [session(str(first).upper(), "crashed", errors=1)],
                 [session(first.hex)],
                 [session("2", did="ann"), session("3", did="bo", errors=2), session("3", "exited", "bo", errors=2)],
                 [session("4", "abnormal", started=NOW - 100)],
                 [counts({"exited": 96, "errored": 1}, {"did": "cy", "crashed": 2, "exited": 1})]]
    for restart in [collector.kill, collector.stop]:
        for items in envelopes:
            send(service, *items).ok()
        restart()
        collector.start()
        assert health(service, "version", "sessions", "healthy", "errored", "abnormal", "crashed") == \
            [("1.10.0", 100, 97, 1, 0, 2), ("1.9.0", 4, 1, 1, 1, 1)]
        assert health(service, "crash_free_sessions", "users", "crashed_users", "crash_free_users") == \
            [(0.98, 1, 1, 0), (0.75, 2, 1, 0.5)]
    assert health(service, "sessions", "crash_free_users", until=NOW) == [(1, None)]
    assert health(service, "sessions", matchers='environment="live"', from_=NOW) == [(3,)]
    assert service.query("/v1/marks")["count"] == 0


def test_equal_counts_from_two_workers_both_count(service):
    for sent_at in ["2026-01-01T00:00:00.001Z", "2026-01-01T00:00:00.002Z", "2026-01-01T00:00:00.002Z"]:
        send(service, counts({"exited": 1}), sent_at=sent_at).ok()
    for _ in range(2):
        service.collector.request("POST", f"/api/{service.name}/envelope/", envelope(counts({"crashed": 1})),
                                  {"User-Agent": "sentry.python/3.1.0"}).ok()
    assert health(service, "healthy", "crashed") == [(2, 2)]


def test_an_instance_is_a_session(service):
    for instance, version, handled in [("a", "b7", []), ("a", "b7", [False, False]), ("b", "b7", [True]),
                                       ("c", "b7", []), ("d", "b7", []), ("e", "a1", []), (None, "a1", [False])]:
        batch = Batch(start_ns=NOW * 10**9, instance=instance, labels={"version": version}).add_samples([("main", 1)])
        for is_handled in handled:
            batch.message.crashes.add(time_ns=0, name=batch.string("Error"), handled=is_handled)
        service.ingest(batch)
    assert health(service, "version", "source", "sessions", "errored", "crash_free_sessions") == \
        [("a1", "instances", 1, 0, 1), ("b7", "instances", 4, 1, 0.75)]
    assert health(service, "sessions", from_=NOW + 1) == []


def test_releases_are_searched_sorted_and_paged(collector):
    service = Service(collector, "shop")
    for release, crashed in ("1.9", 3), ("1.10", 1), ("2.0", 2):
        aggregates = [{"started": NOW, "crashed": crashed, "exited": 10 - crashed}]
        send(service, ({"type": "sessions"}, {"attrs": {"release": release}, "aggregates": aggregates})).ok()
    assert health(service, "version", offset=1, limit=1) == [("1.10",)]
    assert health(service, "version", sort="crashed") == [("1.9",), ("2.0",), ("1.10",)]
    assert health(service, "crash_free_sessions", sort="crash_free_sessions", reverse=True, limit=2) == [(0.7,), (0.8,)]
    assert service.query("/v1/releases/health", q="1.", limit=1)["release_count"] == 2
