"""Groups that last: their ids, first sightings and states, through symbols, restarts, retention and deletion."""

import random
import shutil
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest

from crash_reports import BASE, NOW, STACK, SYMBOLS, crash, dump, settle, submit
from fake_clock import FakeClock
from harness import Collector, Service, run_command, wait_for
from minidump_builder import X86_64, minidump
from native_builder import Batch

SECOND = 10**9


def report(service, function, second=0, user=None, message="", handled=False, **labels):
    batch = Batch(start_ns=NOW * SECOND + round(second * SECOND), labels=labels)
    batch.message.crashes.add(time_ns=0, name=batch.string("SIGSEGV"), message=batch.string(message), handled=handled,
                              attributes=batch.attributes({"user_id": user} if user else {}),
                              crashed={"stack": batch.stack(["main", function])})
    return service.ingest(batch)["id"]


def by_function(service, matchers="", **parameters):
    return {group["function"]: group for group in service.query("/v1/crashes", matchers, **parameters)["groups"]}


def triage(collector, identity, action="", **parameters):
    return collector.request("POST", f"/v1/crashes/groups/{identity}{action}", **parameters)


def group(collector, identity, **parameters):
    settle(collector)
    return collector.query(f"/v1/crashes/groups/{identity}", **parameters)


def records(collector):
    return list(collector.data.glob("files/*/settings/crash-groups-*[0-9]"))


def test_a_group_resolved_in_a_release_holds_through_symbols_a_kill_and_a_backup(start_collector, tmp_path):
    collector = start_collector()
    first = submit(collector, dump(), prod="app", ver="1.0.0")
    link = crash(collector, first)["group"]["id"]
    assert group(collector, link)["needs_symbols"]
    decided = triage(collector, link, state="resolved", release="1.1.0", note="<b>checked for null</b>").ok()
    assert decided.items() >= {"id": link, "state": "resolved", "resolved_in": "1.1.0", "returned_ns": None}.items()
    collector.request("POST", "/v1/symbols", SYMBOLS).ok()
    collector.kill()
    collector.start()
    assert group(collector, link).items() >= {**decided, "title": "SIGSEGV in parse", "count": 1}.items()
    assert crash(collector, first)["group"]["id"] == link

    for second, release in enumerate(["1.0.0", "1.0.9", "1.1.0-rc.1", ""], 1):
        submit(collector, dump(second=second), prod="app", ver=release)
    assert group(collector, link).items() >= {"state": "resolved", "count": 5}.items()
    copy = Collector(tmp_path / "copy")
    run_command("backup", "--data", collector.data, "--to", copy.data)
    submit(collector, dump(second=9), prod="app", ver="app@1.1.0+7")
    assert group(collector, link).items() >= {
        "state": "open", "returned_ns": (NOW + 9) * SECOND, "first_seen_ns": NOW * SECOND, "first_release": "1.0.0",
        "note": "<b>checked for null</b>"}.items()
    assert len(records(collector)) == 1
    copy.start()
    try:
        assert group(copy, link).items() >= {**decided, "count": 5}.items()
    finally:
        copy.stop()


def test_ids_outlive_a_split_and_a_merge_by_symbols(start_collector):
    def other_build(name, second):
        stack = struct.pack("<4Q", 0, 0, BASE + 0x210, 0)
        return minidump(X86_64, {"rip": BASE + 0x110, "rsp": STACK}, STACK, stack,
                        [(BASE, 4096, f"/opt/{name}", 40 * str(second))], address=0x18, time=NOW + second)

    collector = start_collector()
    crashes = [submit(collector, content, prod="app") for content in
               (dump(), dump(caller=0x310, second=1), other_build("renamed", 2))]
    unnamed, same, renamed = [crash(collector, each)["group"]["id"] for each in crashes]
    assert unnamed == same != renamed
    triage(collector, renamed, state="ignored").ok()
    for symbols in SYMBOLS, SYMBOLS.replace(32 * "1", 32 * "2"):
        collector.request("POST", "/v1/symbols", symbols).ok()
    for link in unnamed, renamed:
        assert group(collector, link).items() >= {
            "id": renamed, "state": "ignored", "count": 2, "first_seen_ns": NOW * SECOND, "merged": []}.items()

    # A later build without symbols has the first signature again, and must not hide in the ignored group.
    submit(collector, other_build("app", 3), prod="app")
    settle(collector)
    groups = collector.query("/v1/crashes")["groups"]
    assert [(each["signature"], each["state"]) for each in groups] == [
        (["parse", "load"], "ignored"), (["app"], "open"), (["parse", "draw"], "open")]
    collector.restart()
    assert collector.query("/v1/crashes")["groups"] == groups
    assert group(collector, unnamed)["id"] == renamed


def test_a_resolved_group_returns_and_an_ignored_one_does_not(service):
    for function in "fixed", "noisy", "untouched":
        report(service, function, second=10)
    ids = {function: each["id"] for function, each in by_function(service).items()}
    triage(service.collector, ids["fixed"], state="resolved").ok()
    triage(service.collector, ids["noisy"], state="ignored").ok()
    report(service, "fixed", second=5)
    report(service, "noisy", second=20)
    listed = service.query("/v1/crashes", state="resolved")
    assert [each["function"] for each in listed["groups"]] == ["fixed"]
    assert (listed["count"], listed["group_count"]) == (2, 1)
    assert listed["states"] == {"open": 1, "resolved": 1, "ignored": 1}
    report(service, "fixed", second=10)
    assert set(by_function(service, state="open")) == {"fixed", "untouched"}
    assert triage(service.collector, ids["fixed"], state="resolved").ok()["returned_ns"] is None
    assert set(by_function(service, state="open")) == {"untouched"}
    assert triage(service.collector, ids["noisy"], note="a driver's").ok()["state"] == "ignored"
    assert triage(service.collector, ids["noisy"], state="open").ok()["note"] == "a driver's"
    assert triage(service.collector, ids["noisy"], note="").ok()["note"] is None


@pytest.mark.parametrize("fix_is_out", [True, False])
def test_commit_hashes_go_by_first_sighting(service, fix_is_out):
    report(service, "parse", version="f00d")
    service.ingest("main 1\n", labels={"version": "ffff"})
    if fix_is_out:
        service.ingest("main 1\n", labels={"version": "beef"})
    link = by_function(service)["parse"]["id"]
    triage(service.collector, link, state="resolved", release="beef").ok()
    for version, state in ("f00d", "resolved"), ("ffff", "resolved"), ("0abc", "open"):
        report(service, "parse", second=1, version=version)
        assert group(service.collector, link)["state"] == state


def test_merging_and_unmerging(service):
    collector = service.collector
    for second, (function, user) in enumerate([("b", "ann"), ("a", "ann"), ("a", "bo"), ("c", "cy")]):
        report(service, function, second, user, version=f"1.{second}")
    before = by_function(service)
    a, b, c = (before[function]["id"] for function in "abc")
    triage(collector, b, "/merge", group=c).ok()
    assert triage(collector, a, "/merge", group=[c, a], note="one cause").ok()["id"] == a
    merged = group(collector, c, sort="oldest", offset=1, limit=2)
    assert merged.items() >= {"id": a, "count": 4, "users": 3, "first_release": "1.0", "note": "one cause"}.items()
    assert {(each["id"], each["title"]) for each in merged["merged"]} == {(b, "SIGSEGV in b"), (c, "SIGSEGV in c")}
    assert [each["time_ns"] // SECOND - NOW for each in merged["crashes"]] == [1, 2]
    triage(collector, a, "/unmerge", group=b).ok()
    assert [group(collector, each)["count"] for each in (a, b, c)] == [2, 2, 2]
    assert "nobody has merged" in triage(collector, a, "/unmerge", group=b).problem(409)
    triage(collector, b, "/unmerge").ok()
    triage(collector, a, note="").ok()
    assert by_function(service) == before


def test_a_wrong_change_is_refused_whole(service):
    collector, other = service.collector, Service(service.collector, service.name + "-other")
    for owner, function in (service, "a"), (service, "b"), (other, "a"):
        report(owner, function)
    before = by_function(service)
    a, b, foreign = before["a"]["id"], before["b"]["id"], by_function(other)["a"]["id"]
    for status, words, link, action, parameters in [
            (400, "state", a, "", {}), (400, "not one of", a, "", {"state": "closed"}),
            (400, "state=resolved", a, "", {"state": "ignored", "release": "1.0"}),
            (413, "1024", a, "", {"state": "resolved", "note": 1025 * "x"}), (400, "group", a, "/merge", {}),
            (404, "no crash group", 32 * "f", "", {"state": "open"}), (404, "32", "x", "", {"state": "open"}),
            (400, "another service", a, "/merge", {"group": [b, foreign]}),
            (404, "no crash group", a, "/merge", {"group": [b, 32 * "f"]})]:
        assert words in triage(collector, link, action, **parameters).problem(status)
    assert by_function(service) == before


def test_changes_at_once_are_all_kept(service):
    for number in range(8):
        report(service, f"f{'abcdefgh'[number]}")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda each: triage(service.collector, each["id"], state="ignored").ok(),
                      by_function(service).values()))
    assert len(by_function(service, state="ignored")) == 8


def test_filters_orders_and_pages(service):
    report(service, "old", 0, "ann", "Ошибка in row 1", version="1.0", instance="a")
    report(service, "old", 9, "ann", "plain", version="1.1", instance="b")
    report(service, "old", 8, "ann", "plain", version="1.1", instance="c")
    report(service, "wide", 1, "ann", version="1.0")
    report(service, "wide", 2, "bo", version="1.0")
    report(service, "fresh", 5, version="1.1", instance="a")
    for expected, parameters in [
            ("old wide fresh", {}), ("wide old fresh", {"sort": "users"}), ("old fresh wide", {"sort": "instances"}),
            ("wide old fresh", {"sort": "title", "reverse": True}), ("wide", {"offset": 1, "limit": 1}),
            ("", {"offset": 3}), ("fresh", {"new": True}), ("wide fresh", {"new_since": NOW + 1}),
            ("old", {"q": "оШИБ"}), ("wide", {"q": "segv IN w"}), ("", {"q": "оШИБ", "from_": NOW + 1})]:
        assert list(by_function(service, **parameters)) == expected.split(), parameters
    page = service.query("/v1/crashes", new_since=NOW + 1, limit=1, step="1000d")
    assert (page["group_count"], page["count"], [each["count"] for each in page["series"][0]["points"]]) == (2, 3, [3])


def test_the_first_sighting_outlives_retention_though_nobody_asked(start_collector):
    collector = start_collector()
    shop = Service(collector, "shop")
    report(shop, "parse", version="f00d")
    wait_for(lambda: records(collector), "the group's record")
    collector.restart("--retention", "1s")
    wait_for(lambda: shop.query("/v1/crashes/counts")["count"] == 0, "retention")
    collector.restart("--retention", "30d")
    report(shop, "other", second=50, version="beef")
    report(shop, "parse", second=60, version="beef")
    groups = by_function(shop, from_=NOW + 30)
    assert groups["parse"].items() >= {"count": 1, "first_seen_ns": NOW * SECOND, "first_release": "f00d",
                                       "new_in_release": False}.items()
    assert groups["other"]["new_in_release"]


@pytest.mark.parametrize("days, status", [(89, 200), (91, 404)])
def test_a_group_is_kept_for_90_days_after_its_last_crash(start_collector, tmp_path, days, status):
    clock = FakeClock(tmp_path)
    clock.set(f"-{days}d")
    then = start_collector(env=clock.env)
    report(Service(then, "shop"), "parse", -days * 86400)
    link = then.query("/v1/crashes", from_=0)["groups"][0]["id"]
    triage(then, link, state="ignored").ok()
    then.restart("--retention", "1s")
    wait_for(lambda: group(then, link, from_=0)["count"] == 0, "retention")
    group(then, link)
    then.stop()

    # A collector that slept through those days would doubt its clock for an hour.
    now = start_collector()
    now.ingest("main 1", "other")
    now.stop()
    [path] = records(then)
    shutil.copytree(path.parent, now.data / path.parent.relative_to(then.data), dirs_exist_ok=True)
    now.start()
    assert now.get(f"/v1/crashes/groups/{link}").status == status


def test_deleted_crashes_leave_nothing_in_a_record(start_collector):
    collector = start_collector()
    shop = Service(collector, "shop")
    report(shop, "shared", 0, "ann", "ann's secret", version="ann-1")
    report(shop, "shared", 5, "bo", version="1.0")
    report(shop, "hers", 6, "ann", version="ann-1")
    shared, hers = (by_function(shop)[function]["id"] for function in ("shared", "hers"))
    for link in shared, hers:
        triage(collector, link, state="resolved", note=f"about {link}").ok()
    report(shop, "shared", 9, "ann", version="ann-2")
    assert group(collector, shared).items() >= {"state": "open", "users": 2, "first_release": "ann-1"}.items()
    collector.request("DELETE", "/v1/recordings", selector='{user_id="ann"}').ok()
    assert group(collector, shared).items() >= {
        "state": "resolved", "count": 1, "users": 1, "first_seen_ns": (NOW + 5) * SECOND,
        "first_release": "1.0"}.items()
    collector.get(f"/v1/crashes/groups/{hers}").problem(404)
    collector.stop()
    [kept] = [path.read_bytes() for path in records(collector)]
    assert shared.encode() in kept
    for trace in b"ann-", b"secret", hers.encode(), *(struct.pack("<q", (NOW + each) * SECOND) for each in (0, 6, 9)):
        assert trace not in kept
    collector.start()


def test_a_return_keeps_its_time_until_that_crash_is_deleted(collector):
    shop = Service(collector, "shop")
    report(shop, "parse", 0, "cy")
    link = by_function(shop)["parse"]["id"]
    triage(collector, link, state="resolved").ok()
    for second, user in (5, "ann"), (7, "bo"), (9, "di"):
        report(shop, "parse", second, user)
        assert group(collector, link)["returned_ns"] == (NOW + 5) * SECOND
    collector.restart()
    for user, second in ("di", 5), ("ann", 7):
        collector.request("DELETE", "/v1/recordings", selector=f'{{user_id="{user}"}}').ok()
        assert group(collector, link).items() >= {"state": "open", "returned_ns": (NOW + second) * SECOND}.items()


def test_damaged_records_are_reported_and_not_overwritten(start_collector):
    collector = start_collector()
    shop = Service(collector, "shop")
    report(shop, "parse")
    link = by_function(shop)["parse"]["id"]
    collector.stop()
    [path] = records(collector)
    path.write_bytes(damaged := path.read_bytes().replace(b"shop", b"shoP"))
    collector.start()
    listed = shop.query("/v1/crashes")
    assert ([each["id"] for each in listed["groups"]], listed["coverage"]["complete"]) == ([link], False)
    assert path.name in triage(collector, link, state="ignored").problem(500)
    assert [each.read_bytes() for each in records(collector)] == [damaged]


def test_kept_sums_agree_with_the_crashes_in_any_range(start_collector):
    collector, chance, sent = start_collector("--head-size", "8KiB"), random.Random(1), []
    shop = Service(collector, "shop")

    def send(count):
        for _ in range(count):
            start = chance.randrange(400_000)
            batch = Batch(start_ns=NOW * SECOND + start * 10**6, duration_ns=40 * SECOND, instance=f"i{start % 7}")
            for offset in chance.sample(range(40_000), 3):
                function, user = chance.choice("abc"), f"u{chance.randrange(40)}"
                batch.message.crashes.add(time_ns=offset * 10**6, name=batch.string("SIGSEGV"),
                                          attributes=batch.attributes({"user_id": user}),
                                          crashed={"stack": batch.stack([function])})
                sent.append((start + offset, function, user, start % 7))
            shop.ingest(batch)

    def compare(first, last, matchers="", users=None):
        asked = {"from_": f"{NOW + first / 1000:.3f}", "until": f"{NOW + last / 1000:.3f}"}
        chosen = [each for each in sent if first <= each[0] < last and (not users or each[2] in users)]
        listed = shop.query("/v1/crashes", matchers, step="10s", **asked)
        assert listed["coverage"] == shop.query("/v1/crashes/counts", matchers, **asked)["coverage"]
        assert listed["count"] == len(chosen)
        for each in listed["groups"]:
            own = [crashed for crashed in chosen if crashed[1] == each["function"]]
            assert [each["count"], each["users"], each["instances"], sum(point["count"] for point in each["points"])] \
                == [len(own), len({crashed[2] for crashed in own}), len({crashed[3] for crashed in own}), len(own)]

    ranges = [(-1000, 500_000), (100_000, 500_000), (-1000, 300_000), (50_000, 350_000), (50_020, 350_020),
              (200_000, 200_010), *(sorted(chance.sample(range(440_000), 2)) for _ in range(4))]
    for turn in range(3):
        send(25)
        if turn == 2:
            collector.request("DELETE", "/v1/recordings", selector='{instance="i3"}').ok()
            sent[:] = [each for each in sent if each[3] != 3]
        for first, last in ranges:
            compare(first, last)
        compare(*ranges[3], 'user_id=~"u1|u2"', {"u1", "u2"})
        compare(*ranges[3], 'user_id="u1"', {"u1"})


def flood(service, numbers):
    batch = Batch(start_ns=NOW * SECOND)
    for number in numbers:
        batch.message.crashes.add(time_ns=0, name=batch.string("SIGSEGV"),
                                  crashed={"stack": batch.stack([f"bug{number}"])})
    service.ingest(batch)
    return service.query("/v1/crashes", limit=1)["group_count"]


def test_past_the_limits_groups_are_listed_and_can_be_triaged(collector):
    shop, bank = Service(collector, "shop"), Service(collector, "bank")
    assert flood(shop, range(5000)) == 5000
    full = records(collector)
    assert flood(shop, range(5000, 5100)) == 5100
    assert records(collector) == full

    for name in "abc":
        assert flood(Service(collector, name), range(5000)) == 5000
    assert records(collector) != full
    full = records(collector)
    assert flood(bank, range(5000, 5100)) == 100
    assert records(collector) == full

    links = [by_function(service, q="bug5099")["bug5099"]["id"] for service in (shop, bank)]
    for link in links:
        triage(collector, link, state="ignored").ok()
    collector.restart()
    for service, link in zip((shop, bank), links):
        assert [each["id"] for each in by_function(service, state="ignored").values()] == [link]


def test_a_chart_of_many_services_adds_up_to_their_groups(collector):
    for name, crashes in ("alpha", 1), ("beta", 3), ("gamma", 2), ("delta", 1):
        for second in range(crashes):
            report(Service(collector, name), "pay", second)

    def chart(**parameters):
        reply = collector.query("/v1/crashes", step="auto", until=NOW + 600, **parameters)
        return reply["step_ns"] // SECOND, {line["labels"].get("service_name"): sum(p["count"] for p in line["points"])
                                            for line in reply["series"]}

    assert chart(series=2, from_=NOW - 3000) == (30, {"beta": 3, "gamma": 2, None: 2})
    assert chart(series=4) == (5, {"alpha": 1, "beta": 3, "gamma": 2, "delta": 1})
    assert chart(series=1, q="ETA") == (5, {"beta": 3})
