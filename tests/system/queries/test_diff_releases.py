"""What the verdict makes of code that moves between releases, of spikes, of leaks and of the releases' order."""

import random

import pytest

from native_builder import Batch
from test_diff import RATES, SECOND, START, blamed, changed, compare, gate, named, run_diff, sampled, send

MB = 2**20


def send_script(service, version, rates):
    """A step of a stack is "name file line", whose name alone does not identify it."""
    chance = random.Random(version)
    for upload in range(8):
        batch = Batch(start_ns=(START + 10 * upload) * SECOND, duration_ns=10 * SECOND, labels={"version": version})
        batch.add_samples([([batch.script_frame(*step.split()) for step in stack.split(";")], sampled(chance, rate))
                           for stack, rate in rates.items()])
        service.ingest(batch)


def script(file="/srv/r1/app.js", shift=0, costs=(4000, 2000, 1000, 500)):
    """One named function, and three anonymous ones on neighbouring lines."""
    names = ["price", "(anonymous)", "(anonymous)", "(anonymous)"]
    return {f"serve {file} {9 + shift};{name} {file} {line + shift}": cost
            for line, (name, cost) in enumerate(zip(names, costs), 1)} | {"gc node:gc 1": 1500, "io node:io 1": 900}


@pytest.mark.parametrize("before, after", [
    (script(), script(shift=1)), (script(), script("/srv/r2/app.js")),
    (script("https://a.test/main.3f9a1c2e.js"), script("https://a.test/main.b71d02aa.js?v=2", 40)),
    (script("/a/index-Bx3kQ9aZ.js"), script("/a/index-D8fLm2Pq.js")), (script("/a/12.js"), script("/a/873.js"))])
def test_script_that_only_moved_is_unchanged(service, before, after):
    send_script(service, "1", before)
    send_script(service, "2", after)
    reply = compare(service)
    assert (reply["verdict"], reply["function_count"], gate(service, "2%").returncode) == ("unchanged", 7, 0)
    assert all(node["base_total"] == pytest.approx(node["total"], rel=0.1)
               for node in compare(service, "/v1/diff/flame")["nodes"])


def test_functions_of_one_name_stay_distinct_when_they_trade_costs(service):
    send_script(service, "1", script())
    send_script(service, "2", script("/srv/r2/app.js", 1, (4000, 1000, 2000, 500)))
    found = [(each["finding"], each["file"], each["line"]) for each in compare(service)["functions"]
             if each["significant"]]
    assert found == [("regressed", "/srv/r2/app.js", 4), ("improved", "/srv/r2/app.js", 3)]


def test_files_of_one_name_stay_distinct(service):
    for version, (cart, user) in ("1", (3000, 1000)), ("2", (1000, 3000)):
        send_script(service, version, {f"run /r{version}/cart/db.js 1": cart, f"run /r{version}/user/db.js 1": user,
                                       "gc node:gc 1": 2000})
    first = compare(service)["functions"][0]
    assert (first["finding"], first["file"]) == ("regressed", "/r2/user/db.js")


@pytest.mark.parametrize("before, after", [
    ("main.serve.func1 main.serve.func2", "main.serve.func2 main.serve.func3"),
    ("shop.Cart.lambda$total$0 shop.Cart$1.run", "shop.Cart.lambda$total$4 shop.Cart$2.run"),
    ("Cart$$EnhancerByCGLIB$$1a2b.sum jdk.proxy2.$Proxy12.get", "Cart$$EnhancerByCGLIB$$9f.sum jdk.proxy2.$Proxy7.get"),
    ("cart::sum::h0123456789abcdef sum.constprop.0", "cart::sum::hfedcba9876543210 sum.isra.0"),
    ("run()::{lambda()#1}::operator() run::$_0::go", "run()::{lambda()#2}::operator() run::$_3::go"),
    ("0x7f01a2 libz.so+0x1200", "0x7e55c0 libz.so+0x1340"),
    ("sum_(r1/cart.py:12) r1/app.js:price:3", "sum_(r2/cart.py:14) r2/app.js:price:4")])
def test_generated_names_are_matched(service, before, after):
    for version, names in ("1", before), ("2", after):
        stacks = [f"main;{name.replace('_(', ' (')}" for name in names.split()]
        send(service, version, RATES | dict(zip(stacks, [3000, 1000])), uploads=6)
    reply = compare(service)
    assert (reply["verdict"], reply["function_count"]) == ("unchanged", 13)


def test_closures_that_trade_numbers_are_known_by_what_they_call(service):
    send(service, "1", RATES | {"main;m.f.func1;zip": 3000, "main;m.f.func1": 900, "main;m.f.func2;sum": 500})
    send(service, "2", RATES | {"main;m.f.func2;zip": 3000, "main;m.f.func2": 900, "main;m.f.func1;sum": 500})
    assert {each["finding"] for each in compare(service)["functions"]} == {"none"}


def renamed(rates, **names):
    found = {}
    for stack, rate in rates.items():
        stack = ";".join(filter(None, (names.get(name, name) for name in stack.split(";"))))
        found[stack] = found.get(stack, 0) + rate
    return found


BUSY = RATES | {"main;serve": 600}


@pytest.mark.parametrize("per", ["share", "instance_second"])
@pytest.mark.parametrize("after", [
    renamed(BUSY, parse="decode"), renamed(BUSY, query="find"), renamed(BUSY, query="find", scan="walk", sort="order"),
    renamed(BUSY, parse=""), renamed(BUSY, query=""), renamed(BUSY, serve="trace;serve"),
    BUSY | {"main;serve;parse": 300, "main;serve": 3300},
    BUSY | {"main;serve;parse": 1000, "main;serve;parse;lex": 2000}],
    ids=["leaf", "caller", "subtree", "inlined", "caller inlined", "wrapped", "inlined once hot", "extracted"])
def test_cost_that_only_moved_is_no_regression(service, after, per):
    send(service, "1", BUSY, uploads=8)
    send(service, "2", after, uploads=8)
    reply = compare(service, per=per)
    assert (reply["verdict"], blamed(reply)) == ("unchanged", {})


@pytest.mark.parametrize("order", [1, -1], ids=["split", "joined"])
def test_a_function_may_be_replaced_for_one_caller_only(service, order):
    shared = BUSY | {"main;serve;copy": 2000, "main;flush;copy": 500}
    for version, rates in zip("12", [shared, shared | {"main;serve;copy": 0, "main;serve;clone": 2000}][::order]):
        send(service, version, rates, uploads=8)
    reply = compare(service)
    assert (reply["verdict"], blamed(reply)) == ("unchanged", {})


def test_a_renamed_function_is_blamed_for_what_it_grew(service):
    send(service, "1", RATES)
    send(service, "2", renamed(changed(render=4), parse="decode", render="draw"))
    reply = compare(service, per="instance_second")
    assert blamed(reply) == {"draw": "regressed"} and "draw" in reply["reason"]
    assert named(reply, "draw")["low"] < 300 < named(reply, "draw")["high"] < 330
    assert [named(reply, name)["moved_from"] for name in ("draw", "decode")] == ["render", "parse"]
    assert {named(reply, name)["finding"] for name in ("parse", "decode", "render")} == {"moved"}
    assert blamed(compare(service)) == {"draw": "regressed"}
    assert "draw, with the cost of render" in run_diff(service, 2).stdout


def test_new_work_is_not_excused_by_a_saving_elsewhere(service):
    send(service, "1", BUSY)
    send(service, "2", BUSY | {"main;gc": 0, "main;serve;parse": 1500, "main;serve;audit": 1500})
    assert blamed(compare(service)) == {"audit": "regressed", "gc": "improved", "parse": "improved"}


@pytest.mark.parametrize("spread", [False, True])
@pytest.mark.parametrize("spiking, around", [(1, 0), (1, 2), (3, 1), (6, 1)])
def test_a_spike_leads_and_is_named(service, spiking, around, spread):
    usual = RATES | {f"main;small{i}": 3 for i in range(40)}
    spike = {f"main;serve;export;cell{i}": 400 for i in range(50)} if spread else {"main;serve;export": 20000}
    length = spiking + 2 * around
    send(service, "1", usual, uploads=length + around)
    send(service, "1", usual | spike, uploads=spiking, start=START + 10 * (length + around))
    send(service, "1", usual, uploads=around, start=START + 10 * (2 * length - around))
    middle = START + 10 * length
    reply = service.query("/v1/diff", type="samples", base_from=START, base_until=middle, from_=middle,
                          until=middle + 10 * length)
    assert reply["functions"][0]["name"] == "export" and "export" in reply["reason"]
    assert reply["verdict"] in ("regressed", "too_little_data") and (reply["resolution"] or 0) <= 1


def test_without_findings_the_largest_changes_lead(service):
    for step, shift in enumerate([0, 1500, -1500, 700, 300, 1900, -1500, 1200]):
        send(service, "12"[step // 4], RATES | {"main;a": 4000 + shift}, uploads=1, start=START + 10 * step)
    reply = compare(service)
    sizes = [abs(each["change"]) for each in reply["functions"]]
    assert not blamed(reply) and sizes == sorted(sizes, reverse=True) and reply["functions"][0]["name"] == "a"


def send_heap(service, version, leak, start=START):
    for upload in range(12):
        for instance in range(2):
            batch = Batch(start_ns=(start + 10 * upload) * SECOND, instance=f"{version}-{instance}",
                          labels={"version": version})
            samples = [("main;cache", 48 * MB), ("main;remember", leak(upload))]
            service.ingest(batch.add_samples(samples, type="inuse_space", unit="bytes"))


def test_a_leak_is_found_in_bytes_and_what_is_flat_does_not_shrink(service):
    send_heap(service, "1", lambda upload: 0)
    send_heap(service, "2", lambda upload: 10 * MB * upload)
    reply = compare(service, type="inuse_space")
    assert (reply["per"], blamed(reply)) == ("instance_second", {"remember": "regressed"})
    assert named(reply, "cache")["change"] == pytest.approx(0, abs=1)
    assert compare(service, type="inuse_space", per="share")["per"] == "share"


def test_one_warm_up_seen_at_two_ages_is_no_leak(service):
    send_heap(service, "1", lambda upload: 5 * MB * upload)
    send_heap(service, "2", lambda upload: 5 * MB * (upload + 3), start=START + 500)
    assert not blamed(compare(service, type="inuse_space"))


@pytest.mark.parametrize("slow_frames", [5, 30])
def test_slow_render_frames_are_blamed_on_the_innermost_function_that_explains_them(service, slow_frames):
    """Another thread makes thumbnails all the time, and only slow render frames load a row."""
    chance = random.Random(slow_frames)
    batch = Batch(start_ns=START * SECOND)
    render, server = batch.track("render", thread_id=1), batch.track("server", thread_id=2)
    thumbnail = ["thumbnail;decode", "thumbnail;resize"]
    drawn, served = [], []
    for number in range(300):
        time_ns = number * 10**8
        stacks = chance.choices(["render;draw;paint", "render;draw;lay_out"], k=chance.randint(1, 3))
        if number % (300 // slow_frames) == 3:
            stacks += ["render;draw;load_row;" + each for each in chance.choices(thumbnail, k=chance.randint(17, 60))]
        batch.message.render_frames.add(time_ns=time_ns, duration_ns=len(stacks) * 10**6, budget_ns=16 * 10**6,
                                        track=render)
        drawn += [(stack, 1, time_ns + i * 10**6) for i, stack in enumerate(stacks)]
        served += [("serve;" + each, 1, time_ns) for each in chance.choices(thumbnail + ["search"], k=12)]
    service.ingest(batch.add_samples(drawn, track=render).add_samples(served, track=server))
    reply = service.query("/v1/diff", type="samples", cohort="over_budget")
    first = reply["functions"][0]
    assert (first["name"], first["scope"], first["finding"]) == ("load_row", "total", "regressed")
    assert first["base_value"] == 0 and first["value"] > 0.9 and not {"draw", "render"} & set(blamed(reply))
    assert all((each["change"] > 0) == (each["finding"] == "regressed") for each in reply["functions"]
               if each["significant"])


@pytest.mark.parametrize("releases", [["f3a9c1e", "a71b02d"], ["2.0.0-rc1", "2.0.0"], ["1.8", "1.9", "1.10"]])
def test_the_last_two_releases_are_chosen_by_the_collector(service, releases):
    for version in releases:
        send(service, version, changed(hash=11) if version == releases[-1] else RATES, uploads=5)
    assert service.query("/v1/labels/version/values", sort="release")["values"] == releases
    result = service.collector.command("diff", "--service", service.name, "--type", "samples")
    assert result.stdout.startswith(f"Release {releases[-1]} against {releases[-2]}.\nVerdict: regressed.")


def test_releases_have_an_order_only_within_a_service(collector):
    for name in "ab":
        collector.ingest("f 1\n", name, labels={"version": "1.0"})
    assert "within a service" in collector.get("/v1/labels/version/values", sort="release", from_=0).problem(400)
    assert "only the values of version" in collector.get("/v1/labels/zone/values", sort="release").problem(400)
    assert "fewer than two" in collector.command("diff", "--service", "a", check=False).stderr


def test_the_command_prints_notes_whole(service):
    for step, shift in enumerate([0, 1500, -1500, 700] * 4):
        rates = {"main;a": 4000 + shift, "main;b": 4000 - shift, "main;log": 100 if step // 8 else 600}
        send(service, "12"[step // 8], rates, uploads=1, start=START + 10 * step)
    note = compare(service)["notes"][-1]
    assert len(note) > 120 and f"Note: {note}\n" in run_diff(service, 2).stdout


def test_harmless_rewrites_seldom_fail_the_gate(service):
    """Each of 40 seeded releases renames some functions and inlines one. At 99%, three alarms have a chance of 1%."""
    chance = random.Random(7)
    send(service, "1", BUSY, uploads=6)
    alarms = 0
    for version in range(2, 42):
        names = {name: f"{name}_v{version}" for name in chance.sample(["serve", "query", "scan", "gc", "hash"], 2)}
        send(service, str(version), renamed(BUSY, **names, **{chance.choice(["parse", "render", "auth"]): ""}),
             uploads=6)
        alarms += service.query("/v1/diff", f'version="{version}"', type="samples",
                                base_selector=f'{{service_name="{service.name}",version="1"}}')["regression"] > 0
    assert alarms <= 2
