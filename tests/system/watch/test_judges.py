"""What is found, and what is not, in history that is pushed at once and in any order."""

import random
from urllib.parse import parse_qsl, urlsplit

import pytest

from crash_reports import event, groups_of, send
from harness import Service, wait_for
from histories import (MINUTE, SECOND, History, allocations, at, both, check, frames, heap, requests, small, waits,
                       wave)


def halved(minute):
    return 1 if minute < 3 else 0.5


FOUND = [
    (small("small", work=check(12), load=wave), "regression", "check", "open", 3),
    (small("counted", requests(halved), requests(halved), work=lambda _: {"main;serve;render": 45}, load=halved),
     "regression", "render", "open", 3),
    (History("canary").run("a71b", 0, 40, instances=3).run("0f3c", 10, 40, work=check(8)),
     "regression", "check", "open", 10),
    (History("step").run("", 0, 80, instances=2, work=check(7, 48)), "regression", "check", "open", 48),
    (History("half-hour").run("", 0, 32, 1, work=check(7, 16)), "regression", "check", "open", 16),
    (History("mended").run("1", 0, 30).run("2", 30, 70, work=check(8)).run("3", 70, 100),
     "regression", "check", "over", 30),
    (History("inherited").run("1", 0, 30).run("2", 30, 60, work=check(8)).run("3", 60, 90, work=check(8)),
     "regression", "check", "open", 30),
    (small("allocating", allocations(1), allocations(3)), "regression", "remember", "open", 3),
    (small("waiting", waits(100), waits(900)), "regression", "store", "open", 3),
    (small("stuttering", frames(1), frames(12)), "stutter", "load_row", "open", 3),
    (small("leaking", both(heap(lambda _: 0), allocations(1)),
           both(heap(lambda minute: 6 * (minute - 3)), allocations(3))), "leak", "remember", "open", 3),
    (History("goroutines").run("1", 0, 30, more=heap(lambda minute: minute, "goroutine", "watch;runtime.gopark")),
     "leak", "watch", "open", 0),
    (History("plugged").run("1", 0, 40, more=heap(lambda minute: minute)).run("2", 40, 80, more=heap(lambda _: 1)),
     "leak", "remember", "over", 0),
    (History("slow-leak").run("1", 0, 1920, 30, more=heap(lambda minute: 200 + minute / 20)),
     "leak", "remember", "open", None),
]

HARMLESS = [
    small("rebuilt", load=wave),
    small("quieter", requests(halved), requests(halved), load=halved),
    small("renamed", work=lambda _: {"main;serve;render": 0, "main;serve;draw": 30}),
    History("busier").run("1", 0, 80, load=lambda minute: 1 if minute < 44 else 2.5),
    History("spike").run("1", 0, 90, work=check(60, 41, 56)),
    History("cut-short").run("1", 0, 48, 1, work=check(60, 38)),
    History("warm-up").run("1", 0, 40).run("2", 40, 80, work=check(40, 40, 52)),
    History("nightly").run("1", 0, 72, 4, work=check(20, 40)).run("1", 1440, 1512, 4, work=check(20, 1480)),
    History("staging").run("1", 0, 30, env="prod").run("2", 0, 30, work=check(20), env="staging"),
    History("cache").run("1", 0, 60, more=heap(lambda minute: 10 * min(minute, 12))),
    History("morning").run("1", 0, 60, load=lambda minute: 1 + minute / 20, more=heap(lambda minute: 20 + minute)),
]


def crash(service, minute, count=1):
    for _ in range(count):
        assert send(service, event(timestamp=at(minute) / SECOND)).status == 200


def wait_for_passes(collector, count=2):
    def passes():
        return collector.metrics()["stackwell_watch_passes_total"]

    goal = passes() + count
    wait_for(lambda: passes() >= goal, "passes")
    assert collector.metrics()["stackwell_watch_failures_total"] == 0


def findings(collector, service, **parameters):
    return Service(collector, service).query("/v1/findings", **parameters)["findings"]


@pytest.fixture(scope="module")
def judged(start_module_collector):
    collector = start_module_collector("--watch-interval", "0")
    batches = [batch for history in HARMLESS + [case[0] for case in FOUND] for batch in history.batches]
    random.Random(1).shuffle(batches)
    for batch in batches:
        collector.ingest(batch, None)
    storm = Service(collector, "storm")
    for minute, count in [(0, 1), (40, 1), (80, 2), (120, 1), (152, 20), (210, 1)]:
        crash(storm, minute, count)
    groups_of(storm, 26)
    # It is too young to be judged before its uploads have stopped, so by its finding all the others' have.
    for batch in History("last").run("1", 0, 30).run("2", 30, 34, 1 / 3, work=check(20)).batches:
        collector.ingest(batch, None)
    collector.restart("--watch-interval", "200ms")
    wait_for(lambda: findings(collector, "last"), "the last service's finding")
    wait_for_passes(collector)
    return collector


@pytest.mark.parametrize("history, kind, function, state, minute", FOUND, ids=[case[0].name for case in FOUND])
def test_one_cause_is_one_finding(judged, history, kind, function, state, minute):
    found = findings(judged, history.name)
    assert [(each["kind"], each["function"], each["state"]) for each in found] == [(kind, function, state)]
    assert minute is None or abs(int(found[0]["since_ns"]) - at(minute)) < MINUTE


@pytest.mark.parametrize("history", HARMLESS, ids=lambda history: history.name)
def test_what_is_harmless_is_no_finding(judged, history):
    assert findings(judged, history.name) == []


def test_titles_say_how_much(judged):
    assert findings(judged, "leaking")[0]["title"] == "leaking 1.5 leaks 6.0 MiB a minute, in remember"
    words = findings(judged, "counted")[0]["title"].split()
    assert float(words.pop(3).rstrip("%")) == pytest.approx(100 * 7.5 / 47.5, abs=4)
    assert " ".join(words) == "counted 1.5 spends more CPU per request than 1.4, in render"


def test_the_link_leads_to_the_same_verdict(judged):
    link = dict(parse_qsl(urlsplit(findings(judged, "small")[0]["link"]).query))
    assert (link["view"], link["selector"]) == ("compare", '{service_name="small"}')
    times = {name: int(link[name]) for name in ("from", "until", "base_from", "base_until")}
    diff = judged.query("/v1/diff", type=link["type"], selector='{service_name="small",' + link["candidate"][1:],
                        base_selector='{service_name="small",' + link["base"][1:], **times)
    assert (diff["verdict"], diff["functions"][0]["name"]) == ("regressed", "check")


def test_the_link_of_a_stutter_holds_both_releases(judged):
    link = dict(parse_qsl(urlsplit(findings(judged, "stuttering")[0]["link"]).query))
    assert link.pop("view") == "smoothness"
    groups = judged.get("/v1/frames", group_by="version", **link).ok()["groups"]
    shares = {group["labels"]["version"]: group["over_budget_share"] for group in groups}
    assert shares["1.5"] > 5 * shares["1.4"] > 0


def test_a_crash_is_new_spikes_and_returns(judged):
    def states():
        return sorted((each["kind"], each["state"]) for each in findings(judged, "storm"))

    assert states() == [("crash_spike", "over"), ("new_crash", "open")]
    storm = Service(judged, "storm")
    judged.request("POST", f"/v1/crashes/groups/{groups_of(storm, 26)[0]['id']}", state="resolved").ok()
    wait_for(lambda: ("new_crash", "over") in states(), "the resolved crash's finding to close")
    assert send(storm, event()).status == 200
    wait_for(lambda: len(states()) == 3, "the return")
    assert states() == [("crash_returned", "open"), ("crash_spike", "over"), ("new_crash", "over")]


def test_a_kill_neither_repeats_a_finding_nor_forgets_to_close_it(judged):
    before = {each["id"] for each in judged.query("/v1/findings", limit=100)["findings"]}
    judged.kill()
    judged.start()
    for batch in History("step").run("", 80, 104, instances=2).batches:
        judged.ingest(batch, None)
    wait_for(lambda: findings(judged, "step")[0]["state"] == "over", "the step to close")
    wait_for_passes(judged)
    assert {each["id"] for each in judged.query("/v1/findings", limit=100)["findings"]} == before


def test_a_release_that_is_rolled_back_and_deployed_again_opens_again(judged):
    seen = set()
    for history, state in [(History("again").run("1", 0, 30).run("2", 30, 70, work=check(8)), "open"),
                           (History("again").run("1", 70, 110), "over"),
                           (History("again").run("2", 110, 150, work=check(8)), "open"),
                           (History("again").run("3", 150, 190), "over"),
                           (History("again").run("2", 190, 230, work=check(8)), "open")]:
        for batch in history.batches:
            judged.ingest(batch, None)
        wait_for(lambda: [each["state"] for each in findings(judged, "again")] == [state], f"the state {state}")
        seen.add(findings(judged, "again")[0]["id"])
    assert len(seen) == 1
