"""The groups that each platform's events get, how a group explains itself, and the regrouping of stored events."""

import json
import shutil

import pytest

from crash_reports import NOW, SYMBOLS, crash, groups_of, send
from grouping_cases import (CASES, GOLDEN, GOLDEN_CASES, PRICE, STOCK, STORM_EVENTS, chain, error, frames, java, logged,
                            printed, send_case, service_of, wrapped)
from harness import Collector, Service, wait_for
from native_builder import Batch, pb


def groups_by_bug(service, case):
    """The one group of each bug, which has no other crashes."""
    found = [service.query("/v1/crashes", f'bug="{bug}"')["groups"] for bug in range(len(CASES[case]))]
    assert [[group["count"] for group in groups] for groups in found] == [[len(events)] for _, events in CASES[case]]
    assert len({group["id"] for [group] in found}) == len(found)
    return [group for [group] in found]


@pytest.mark.parametrize("case", CASES)
def test_each_bug_is_one_group(service, case):
    groups_of(service, send_case(service, case, NOW))
    assert [group["title"] for group in groups_by_bug(service, case)] == [title for title, _ in CASES[case]]


def explanation(service, event):
    send(service, {**event, "timestamp": NOW}).ok()
    [group] = groups_of(service, 1)
    return service.collector.query(f"/v1/crashes/groups/{group['id']}")["grouping"]


def test_a_group_names_its_causes_and_code_frames(service):
    stack = frames("java.lang.Thread:run", "shop.Api:lambda$show$3", filename="Api.java", lineno=7)
    cause = error("IOException", stack)
    assert explanation(service, wrapped(cause, "ExecutionException")) == {
        "rule": "causes", "fingerprint": None, "exception_count": 2, "exceptions": [
            {"name": "ExecutionException", "role": "thrown", "counts": False, "rule": "wrapper", "message": None,
             "code_frames": []},
            {"name": "IOException", "role": "cause", "counts": True, "rule": "stack", "message": None, "code_frames": [
                {"function": "lambda$show$3", "scope": "shop.Api", "file": "Api.java", "line": 7, "module": None,
                 "counts_as": "shop.Api.lambda$show"}]}]}


@pytest.mark.parametrize("event, rule, fingerprint, message", [
    (logged("no %s", ["tea"]), "message", None, "no %s"),
    (printed(["db", "{{ type }}", "{{ other }}"]), "fingerprint", "db, NullPointerException, {{ other }}", None),
    (printed(["{{ default }}", "eu"], java("a.B:c")), "stack", "{{ default }}, eu", None),
    (chain("java", error("StackOverflowError", frames(*5 * ["a.B:c"]))), "recursion", None, None),
    (chain("java", error("Oops", value="")), "name", None, None),
], ids=["message", "fingerprint", "stack", "recursion", "name"])
def test_a_group_names_its_rule(service, event, rule, fingerprint, message):
    found = explanation(service, event)
    assert (found["rule"], found["fingerprint"], found["exceptions"][0]["message"]) == (rule, fingerprint, message)


def test_causes_in_a_native_batch(collector):
    service = Service(collector, "shop")
    batch = Batch(start_ns=NOW * 10**9)
    for lane, function in [("KeyError: tea", "price"), ("KeyError: oats", "price"), ("KeyError: 3", "ship"),
                           ("a coroutine", "wait"), ("another", "sleep")]:
        batch.message.tracks.add(name=batch.string(lane), kind=pb.Track.KIND_LANE)
        batch.message.crashes.add(name=batch.string("RuntimeError"), crashed={"stack": batch.stack("serve")},
                                  other_threads=[{"track": len(batch.message.tracks), "stack": batch.stack(function)}])
    service.ingest(batch)
    for _ in range(2):
        assert {group["title"]: group["count"] for group in groups_of(service, 5)} == {
            "KeyError in price": 2, "KeyError in ship": 1, "RuntimeError in serve": 2}
        collector.restart()


def test_a_long_chain_counts_whole(service):
    for cause in [PRICE, STOCK]:
        send(service, {**wrapped(cause, *500 * ["RuntimeException"]), "timestamp": NOW}).ok()
    first, _ = groups_of(service, 2)
    found = service.collector.query(f"/v1/crashes/groups/{first['id']}")["grouping"]
    assert (found["exception_count"], len(found["exceptions"])) == (501, 16)


@pytest.mark.parametrize("ids", [{"code_id": 40 * "1"}, {"id": "11111111-1111-1111-1111-111111111111"}], ids=str)
def test_symbols_name_a_stripped_rust_panic(collector, ids):
    service = Service(collector, "shop")
    image = {"type": "symbolic", "name": "/opt/app", "image_addr": "0x5000", "image_size": 4096, **ids}
    for address in ["0x5110", "0x5210"]:
        send(service, chain("native", error("panic", frames("<unknown>", instruction_addr=address)), timestamp=NOW,
                            debug_meta={"images": [image]})).ok()
    assert [group["needs_symbols"] for group in groups_of(service, 2)] == [True]
    collector.request("POST", "/v1/symbols", SYMBOLS.encode()).ok()
    assert sorted(group["title"] for group in groups_of(service, 2)) == ["panic in load", "panic in parse"]


@pytest.fixture
def upgraded(tmp_path):
    """A collector, not started, with the events that release 0.1.0 stored."""
    collector = Collector(tmp_path, "--retention", "0")
    shutil.copytree(GOLDEN / "data", collector.data)
    yield collector
    collector.stop()


def test_stored_events_are_regrouped_and_join_new_ones(upgraded):
    upgraded.start()
    for case in GOLDEN_CASES:
        service = service_of(upgraded, case)
        ids = {group["id"] for group in groups_by_bug(service, case)}
        assert service.query("/v1/crashes", from_=1_600_000_000)["coverage"]["complete"]
        assert {group["id"] for group in groups_of(service, 2 * send_case(service, case, NOW))} == ids


def test_the_ids_that_the_release_gave_out_lead_to_their_groups(upgraded):
    """Where no group has split, the new one has the latest crash of the old."""
    upgraded.start()
    for _ in range(2):
        for case, former in json.loads((GOLDEN / "groups.json").read_text()).items():
            for former_id, crash_id in former.items():
                group = upgraded.get(f"/v1/crashes/groups/{former_id}", from_=0).ok()
                assert group["service_name"] == service_of(upgraded, case).name and group["count"]
                if case in ["lambdas", "browsers' spellings", "templates"]:
                    assert crash_id in [each["id"] for each in group["crashes"]]
        upgraded.restart()


def test_an_answer_is_marked_until_all_is_regrouped(upgraded):
    storm = Service(upgraded.start(), "storm")

    def is_regrouped():
        answer = storm.query("/v1/crashes", from_=1_600_000_000)
        is_right = [group["count"] for group in answer["groups"]] == [STORM_EVENTS, 1, 1]
        assert answer["count"] == STORM_EVENTS + 2
        assert is_right or answer["coverage"]["unreadable"] == ["events that are not regrouped yet"]
        return answer["coverage"]["complete"]

    wait_for(is_regrouped, "the regrouping")
    upgraded.restart()
    assert is_regrouped()


def test_stored_events_without_their_reports_are_grouped_by_what_is_stored(upgraded):
    shutil.rmtree(upgraded.data / "files/default/reports")
    assert len(groups_of(service_of(upgraded.start(), "classes"), 2)) == 1


WILD = [(["mobile1-xko", "mobile1-xkw", "mobile1-xlp"], 3), (["mobile1-xba", "mobile1-xbb"], 2),
        ([f"javascript-xbrowser-{name}" for name in ["chrome", "edge", "firefox", "safari"]], 1)]
PAIRS = {"cause-a": 2, "exception-group-a": 2, "class-a": 2, "class-c": 2, "lambda-a": 1, "browser-a": 1,
         "fingerprint-var": 2}


def groups_of_files(service, folder, names):
    for name in names:
        service.collector.request("POST", f"/api/{service.name}/store/", (folder / f"{name}.json").read_bytes()).ok()
    return groups_of(service, len(names))


@pytest.mark.parametrize("names, count", WILD, ids=lambda value: value[0] if isinstance(value, list) else "")
def test_real_events(service, corpus, names, count):
    assert len(groups_of_files(service, corpus / "wild", names)) == count


@pytest.mark.parametrize("name", PAIRS)
def test_pairs_of_events(service, corpus, name):
    assert len(groups_of_files(service, corpus.parent / "faults/inputs", [f"{name}-1", f"{name}-2"])) == PAIRS[name]


def test_a_real_ios_event(service, corpus):
    [group] = groups_of_files(service, corpus / "wild", ["mobile1-xid"])
    assert group["title"] == "NSRangeException in stripped_application_code"


def test_a_real_log_entry(service, corpus):
    [group] = groups_of_files(service, corpus / "wild", ["logmessage-w-params"])
    entry = json.loads((corpus / "wild/logmessage-w-params.json").read_text())["logentry"]
    assert crash(service.collector, group["latest_crash"])["message"] == entry["message"] % tuple(entry["params"])
