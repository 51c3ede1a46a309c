"""Which crashes share a group, what a group says of them, and what a crash says of the seconds before it."""

import pytest

from crash_reports import NOW, crash, event, functions_of, groups_of, send
from harness import Service
from native_builder import Batch, pb

SECOND = 10**9
SCAN = pb.CodeFrame.TRUST_SCAN


def code_frame(batch, name, module="/opt/app", offset=16, line=0, trust=pb.CodeFrame.TRUST_UNWIND_TABLE):
    batch.message.modules.add(name=batch.string(module))
    batch.message.functions.add(name=batch.string(name))
    batch.message.code_frames.add(function=len(batch.message.functions) if name else 0, line=line, offset=offset,
                                  module=len(batch.message.modules), trust=trust)
    return len(batch.message.code_frames)


def report(service, stack, name="SIGSEGV", message="", second=0, handled=False, annotations=None,
           address=None, **labels):
    """The stack is outermost first: names, or arguments for code_frame. Returns the crash's id."""
    batch = Batch(start_ns=(NOW + second) * SECOND, labels=labels)
    steps = [step if isinstance(step, dict) else {"name": step} for step in stack]
    batch.message.crashes.add(time_ns=0, name=batch.string(name), message=batch.string(message), handled=handled,
                              attributes=batch.attributes(annotations or {}), address=address,
                              crashed={"stack": batch.stack([code_frame(batch, **step) for step in steps])})
    return service.ingest(batch)["id"]


def libc(name):
    return {"name": name, "module": "/lib/libc.so.6"}


SAME = {
    "addresses and lines": (["main", "parse"], ["main", {"name": "parse", "offset": 99, "line": 7}], "parse"),
    "unnamed addresses": ([{"name": ""}], [{"name": "", "offset": 99, "module": "/usr/app"}], "app"),
    "scanned callers": (["main", "parse"], ["stale", {"name": "junk", "trust": SCAN}, "main", "parse"], "parse"),
    "abort plumbing": (["main", "check", "__assert_fail", "abort", "raise"],
                       [libc("__libc_start_main"), "main", "check", libc(""), libc("pthread_key_delete")], "check"),
    "compilers' suffixes": (["main", "ns::parse(char const*) const"], ["main.cold", "ns::parse.isra.0"], "ns::parse"),
    "where recursion overflowed": (["main"] + 200 * ["even", "odd"], 200 * ["odd", "even"] + ["log"], "even"),
    "the standard library": (["main", "load", "std::vector<int>::at"], ["main", "load", "core::ptr::read"], "load"),
    "distant callers": (list("xabcde"), list("yabcde"), "e"),
}


@pytest.mark.parametrize("case", SAME)
def test_a_group_ignores(service, case):
    first, second, top = SAME[case]
    report(service, first)
    report(service, second)
    assert [(group["title"], group["count"]) for group in groups_of(service, 2)] == [(f"SIGSEGV in {top}", 2)]


def test_what_tells_groups_apart(service):
    report(service, ["main", "parse"])
    report(service, ["main", "parse"], name="SIGBUS")
    report(service, ["load", "parse"])
    report(service, ["main", "draw"])
    report(service, 5 * ["walk"] + ["left"])
    report(service, 5 * ["walk"] + ["right"])
    report(service, ["main", "parse"], annotations={"fingerprint": "{{ default }}, eu"})
    assert [group["count"] for group in groups_of(service, 7)] == 7 * [1]


def test_a_fault_deep_in_recursion_is_not_always_an_overflow(service):
    for leaf in ["left", "right"]:
        report(service, 40 * ["walk"] + [leaf], address=16)
        report(service, 40 * ["walk"] + [leaf], address=0x7FFC00001000)
        send(service, event("RangeError", "Invalid array length", f"walk;walk;walk;{leaf}")).ok()
        send(service, event("RangeError", "Maximum call stack size exceeded", f"walk;walk;walk;{leaf}")).ok()
    assert {group["title"]: group["count"] for group in groups_of(service, 8)} == {
        f"{name} in {function}": count for name in ["SIGSEGV", "RangeError"]
        for function, count in [("walk", 2), ("left", 1), ("right", 1)]}


def test_names_that_are_only_alike_tell_groups_apart(service):
    for function in ["main.coldStart", "main.coldPath"]:
        report(service, [function])
    for caller in ["load", "save"]:
        report(service, [caller] + [f"std::_Rb_tree<int>::step_{depth}" for depth in range(5)])
    for path in ["/srv/v1/cart/views.py", "/srv/v2/cart/views.py", "/srv/v2/stock/views.py", "/srv/v1/index.js",
                 "/srv/v2/index.js", "index.js"]:
        send(service, event(stack=[{"function": "get", "abs_path": path}])).ok()
    assert [group["count"] for group in groups_of(service, 10)] == [3, 2, 1, 1, 1, 1, 1]


def test_messages_and_fingerprints(service):
    for message in ["killed at 512 MiB, pid 0x7f", "killed at 2048 MiB, pid 0x80"]:
        report(service, [], "SIGKILL", message, second=len(message))
    report(service, [], "SIGKILL", "by an operator")
    for stack in ["a", "b", "c"]:
        report(service, [stack], annotations={"fingerprint": "database"})
    assert [group["count"] for group in groups_of(service, 6)] == [3, 2, 1]
    assert groups_of(service, 6)[1]["title"] == "SIGKILL: killed at 2048 MiB, pid 0x80"


def test_a_script_is_grouped_by_its_own_code(service):
    def frames(library, bundle):
        return [{"function": "order", "filename": f"/app/main.{bundle}.js"}, {"function": library, "in_app": False},
                {"function": library, "filename": "/app/node_modules/db/index.js"}]

    send(service, event(stack=frames("query", "3fa1"), value="no row 7")).ok()
    send(service, event(stack=[{"function": "Object.?"}, *frames("execute", "9be0")], value="timed out")).ok()
    assert [group["title"] for group in groups_of(service, 2)] == ["TypeError in order"]


def test_a_group_s_figures_hold_through_sealing(collector):
    service = Service(collector, "shop")
    report(service, ["old"], second=0, version="1.9.0", instance="a")
    report(service, ["old"], second=10, version="1.10.0", instance="a")
    collector.restart()
    latest = report(service, ["old"], second=25, version="1.10.0", instance="b", handled=True, message="last")
    report(service, ["fresh"], second=30, version="1.10.0", instance="a")
    report(service, ["gone"], second=5, version="1.10.0-rc1")
    report(Service(collector, "other"), ["old"])

    old, fresh, gone = groups = groups_of(service, 5, step="20s")
    assert old.items() >= {
        "count": 3, "unhandled": 2, "instances": 2, "first_seen_ns": NOW * SECOND, "last_seen_ns": (NOW + 25) * SECOND,
        "releases": [{"version": "1.10.0", "count": 2}, {"version": "1.9.0", "count": 1}], "first_release": "1.9.0",
        "new_in_release": False, "latest_crash": latest, "message": "last", "service_name": "shop"}.items()
    assert (fresh["new_in_release"], gone["new_in_release"], gone["instances"]) == (True, False, None)
    steps = [(NOW + second) // 20 * 20 for second in [0, 10, 25]]
    assert old["points"] == [{"time": step, "count": steps.count(step)} for step in sorted(set(steps))]
    collector.restart()
    assert groups_of(service, 5, step="20s") == groups

    # What the selection leaves out still tells that a group is not new.
    narrowed = service.query("/v1/crashes", 'version="1.10.0"', from_=NOW + 8)["groups"]
    assert [(group["count"], group["new_in_release"]) for group in narrowed] == [(2, False), (1, True)]
    assert narrowed[0]["first_seen_ns"] == NOW * SECOND
    assert service.query("/v1/crashes", 'version="1.10.0-rc1"')["groups"][0]["new_in_release"]

    def titles(**parameters):
        return [group["title"].split()[-1] for group in service.query("/v1/crashes", **parameters)["groups"]]

    assert titles(sort="last_seen") == ["fresh", "old", "gone"]
    assert titles(sort="first_seen", limit=2) == ["fresh", "gone"]
    assert titles(handled=True) == ["old"]
    listed = collector.query(f"/v1/crashes/groups/{old['id']}", limit=2)
    assert (listed["count"], [each["time_ns"] // SECOND - NOW for each in listed["crashes"]]) == (3, [25, 10])
    assert collector.query(f"/v1/crashes/groups/{old['id']}", from_=NOW + 26).items() >= {
        "title": old["title"], "count": 0, "crashes": [], "first_seen_ns": NOW * SECOND, "last_seen_ns": None}.items()
    fleet = collector.query("/v1/crashes/counts", group_by="service_name")["groups"]
    assert [(group["labels"]["service_name"], group["count"]) for group in fleet] == [("shop", 5), ("other", 1)]


def test_releases_without_numbers_go_by_arrival_and_need_no_crash(service):
    report(service, ["first"], version="f00d")
    report(service, ["second"], version="beef", second=1)
    assert [group["new_in_release"] for group in groups_of(service, 2)] == [True, False]
    service.ingest("main 1\n", labels={"version": "cafe"})
    assert [group["new_in_release"] for group in groups_of(service, 2)] == [False, False]


def test_each_crash_of_a_batch_has_an_id(service):
    batch = Batch(start_ns=NOW * SECOND)
    for name in ["first", "second"]:
        batch.message.crashes.add(name=batch.string(name), crashed={"stack": batch.stack(name)},
                                  other_threads=[{"stack": batch.stack(f"beside {name}")}])
    recording = service.ingest(batch)["id"]
    assert {group["latest_crash"] for group in groups_of(service, 2)} == {recording, f"{recording}-1"}
    second = crash(service.collector, f"{recording}-1")
    assert [functions_of(thread) for thread in second["threads"]] == [["second"], ["beside second"]]
    for missing in [f"{recording}-2", f"{recording}x", "0" * 32, "nonsense"]:
        service.collector.get(f"/v1/crashes/{missing}").problem(404)
    assert "0 attachments" in service.collector.get(f"/v1/crashes/{recording}/attachment").problem(404)


def test_the_last_seconds_are_the_same_instance_s(service):
    instance = 'pod "7"\\\n.*'

    def record(name, second, function):
        batch = Batch(start_ns=(NOW + second) * SECOND, instance=name)
        main = batch.track("main", thread_id=7)
        batch.add_samples([(f"main;{function}", 10, tenth * SECOND // 10) for tenth in range(10)], "cpu", track=main)
        batch.message.spans.add(time_ns=5, wall_ns=9, name=batch.string(function), track=main)
        service.ingest(batch)

    for name, second, function in [(instance, -30, "early"), (instance, -5, "warm"), (instance, -1, "hot"),
                                   (instance, 1, "late"), ("another", -1, "elsewhere")]:
        record(name, second, function)
    crash_id = report(service, ["main", "hot"], instance=instance)
    get = service.collector.get

    def hot(**parameters):
        flame = get(f"/v1/crashes/{crash_id}/flame", **parameters).ok()
        assert flame["type"] == "cpu" and flame["nodes"]
        return {function["name"]: function["self"] for function in flame["functions"] if function["self"]}

    assert hot() == {"warm": 100, "hot": 100}
    assert hot(last="500ms") == {"hot": 50}
    joined = get(f"/v1/crashes/{crash_id}/timeline").ok()
    assert len(joined["tracks"]) == 1 and len(joined["timeline"]["samples"]) == 20
    assert [(span["name"], span["time_ns"]) for span in joined["timeline"]["spans"]] == \
        [("warm", 5 * SECOND + 5), ("hot", 9 * SECOND + 5)]
    assert [each["name"] for each in joined["timeline"]["crashes"]] == ["SIGSEGV"]
    link = crash(service.collector, crash_id)["last_seconds"]
    assert service.collector.total("cpu", selector=link["selector"], from_=link["from_ns"],
                                   until=link["until_ns"]) == 200
