"""The verdict's rules, each on a small invented fleet."""

import json
import random

import pytest

from flame_graphs import paths
from harness import Service
from native_builder import Batch, pb

SECOND = 10**9
START = 1_700_000_000
RATES = {"main;serve;parse": 3000, "main;serve;query;scan": 2500, "main;serve;query;sort": 1500, "main;gc": 1500,
         "main;serve;render": 1000, "main;log": 400, "main;serve;auth;hash": 100}


def sampled(chance, mean):
    return max(round(chance.gauss(mean, mean ** 0.5)), 0)


def send(service, version, rates, uploads=12, instances=1, start=START, load=1, spread=0, requests=None, **options):
    """Each upload covers ten seconds. An instance has a lasting habit for each stack, of relative size `spread`."""
    chance = random.Random(f"{version} {start}")
    for instance in range(instances):
        habits = {stack: chance.lognormvariate(0, spread) for stack in rates}
        for upload in range(uploads):
            batch = Batch(start_ns=(start + 10 * upload) * SECOND, duration_ns=10 * SECOND,
                          instance=f"{version}-{instance}", labels={"version": version})
            busy = load * chance.uniform(0.97, 1.03)
            batch.add_samples([(stack, sampled(chance, rate * habits[stack] * busy)) for stack, rate in rates.items()],
                              **options)
            if requests:
                for name, amount in ("requests", round(requests * busy)), ("errors", 1 + upload):
                    batch.message.points.add(time_ns=0, kind=pb.Point.KIND_COUNTER, name=batch.string(name),
                                             amount=amount)
            service.ingest(batch)


def changed(**factors):
    return {stack: rate * factors.get(stack.rsplit(";", 1)[1], 1) for stack, rate in RATES.items()}


def compare(service, path="/v1/diff", type="samples", **parameters):
    return service.query(path, 'version="2"', base_selector=f'{{service_name="{service.name}",version="1"}}', type=type,
                         **parameters)


def run_diff(service, version, *flags):
    return service.collector.command("diff", "--service", service.name, "--type", "samples", "--base-selector",
                                     '{version="1"}', "--selector", f'{{version="{version}"}}', *flags, check=False)


def gate(service, limit):
    return run_diff(service, 2, "--fail-over", limit)


def blamed(reply):
    return {function["name"]: function["finding"] for function in reply["functions"] if function["significant"]}


def named(reply, name):
    return next(function for function in reply["functions"] if function["name"] == name)


def test_the_culprit_is_blamed_and_neither_its_callers_nor_the_diluted(service):
    send(service, "1", RATES)
    send(service, "2", changed(hash=11))
    reply = compare(service)
    assert (reply["verdict"], blamed(reply)) == ("regressed", {"hash": "regressed"})
    worst = reply["functions"][0]
    assert (worst["name"], worst["scope"]) == ("hash", "self")
    assert 0.08 < worst["low"] < 1100 / 11000 - 100 / 10000 < worst["high"] < 0.1
    assert reply["regression"] == pytest.approx(worst["change"])
    assert named(reply, "parse")["finding"] == "displaced" and named(reply, "parse")["high"] < 0
    assert named(reply, "auth")["total"] == worst["self"]
    assert (reply["base"]["uploads"], reply["candidate"]["seconds"], reply["coverage"]["uploads"]) == (12, 120, 24)
    assert "one instance" in reply["notes"][0]


@pytest.mark.parametrize("load", [1, 1.7])
def test_what_grew_in_share_because_another_shrank_is_not_blamed(service, load):
    send(service, "1", changed(scan=8))
    send(service, "2", RATES, load=load)
    reply = compare(service)
    assert (reply["verdict"], blamed(reply), reply["regression"]) == ("improved", {"scan": "improved"}, 0)
    assert reply["functions"][-1]["name"] == "scan"
    assert named(reply, "parse")["low"] > 0 and named(reply, "parse")["finding"] == "displaced"
    assert [function["name"] for function in compare(service, limit=1)["functions"]] == ["scan"]


@pytest.mark.parametrize("after, expected", [({"main;a": 5000, "main;b": 1000}, {"b": "improved"}),
                                             ({"main;a": 9000, "main;b": 5000}, {"a": "regressed"})])
def test_of_two_functions_the_one_whose_cost_per_second_moved_is_blamed(service, after, expected):
    send(service, "1", {"main;a": 5000, "main;b": 5000})
    send(service, "2", after)
    assert blamed(compare(service)) == expected


@pytest.mark.parametrize("samples", [1, 2])
def test_a_function_that_takes_over_the_profile_is_not_called_displaced(service, samples):
    """zlib at levels 1 and 9, which leaves the other functions only a few samples."""
    fast = {"longest_match": 23, "deflate_fast": 30, "compress_block": 20, "fill_window": 12, "crc32": 8, "read": 5,
            "send_tree": 1}
    slow = {"longest_match": 88, "deflate_slow": 7.5, "compress_block": 1.3, "fill_window": 1.4, "crc32": 0.9,
            "read": 0.5, "send_tree": 0.1}
    for version, shares in ("1", fast), ("2", slow), ("3", fast):
        send(service, version, {f"main;{name}": share * samples for name, share in shares.items()})
    reply = compare(service)
    assert (reply["verdict"], blamed(reply).get("longest_match")) == ("regressed", "regressed")
    back = service.query("/v1/diff", 'version="3"', base_selector=f'{{service_name="{service.name}",version="2"}}',
                         type="samples")
    assert blamed(back).get("longest_match") == "improved"


def test_a_regression_does_not_hide_behind_an_improvement(service):
    send(service, "1", RATES)
    send(service, "2", changed(parse=0.2, log=2))
    reply = compare(service)
    assert (reply["verdict"], blamed(reply)) == ("regressed", {"log": "regressed", "parse": "improved"})


def test_growth_spread_over_many_small_callees_is_blamed_on_the_innermost_function_that_holds_them(service):
    def with_plugins(rate):
        return {**RATES, **{f"main;serve;hooks;run_plugins;plugin{i}": rate for i in range(150)}}

    send(service, "1", with_plugins(4))
    send(service, "2", with_plugins(6))
    reply = compare(service)
    assert blamed(reply) == {"run_plugins": "regressed"}
    assert reply["functions"][0]["scope"] == "total"
    assert reply["functions"][0]["low"] < 900 / 10900 - 600 / 10600 < reply["functions"][0]["high"]


def test_more_load_shows_per_second_but_not_per_request_or_as_a_share(service):
    send(service, "1", RATES, requests=1000)
    send(service, "2", RATES, load=2, requests=1000)
    assert compare(service)["verdict"] == "unchanged"
    assert compare(service, counter="requests")["verdict"] == "unchanged"
    reply = compare(service, per="instance_second")
    assert reply["verdict"] == "regressed"
    assert reply["overall"]["low"] < 1000 < reply["overall"]["high"]
    assert reply["regression"] == pytest.approx(1, abs=0.05)


def test_a_slowdown_of_everything_shows_only_per_request(service):
    send(service, "1", RATES, requests=1000)
    send(service, "2", RATES, requests=800)
    assert compare(service)["verdict"] == compare(service, per="instance_second")["verdict"] == "unchanged"
    reply = compare(service, counter="requests")
    assert (reply["verdict"], reply["per"]) == ("regressed", "counter")
    assert named(reply, "parse")["low"] < 3000 / 800 - 3000 / 1000 < named(reply, "parse")["high"]
    assert reply["base"]["counted"] == pytest.approx(12000, rel=0.03)
    missing = compare(service, counter="orders")
    assert missing["verdict"] == "too_little_data" and '"orders"' in missing["reason"]


def test_more_instances_are_not_a_regression_per_instance_second(service):
    send(service, "1", RATES, instances=2, uploads=8)
    send(service, "2", RATES, instances=5, uploads=8)
    reply = compare(service, per="instance_second")
    assert (reply["verdict"], reply["base"]["instances"], reply["candidate"]["instances"]) == ("unchanged", 2, 5)


@pytest.mark.parametrize("canaries", [1, 5])
def test_instances_that_differ_are_not_taken_for_a_change(service, canaries):
    send(service, "1", RATES, instances=5, uploads=6, spread=0.1)
    send(service, "2", changed(hash=15), instances=canaries, uploads=6, spread=0.1)
    reply = compare(service)
    assert blamed(reply) == {"hash": "regressed"}
    # Independent uploads would give a margin of about 0.01.
    assert named(reply, "parse")["high"] - named(reply, "parse")["change"] > 0.03


def test_two_time_ranges(service):
    send(service, "1", RATES)
    send(service, "1", changed(gc=1.5), start=START + 120)
    reply = service.query("/v1/diff", type="samples", from_=START + 120, base_until=START + 120)
    assert blamed(reply) == {"gc": "regressed"}
    assert (reply["base"]["from"], reply["base"]["uploads"]) == ("2023-11-14T21:15:20Z", 12)
    assert service.query("/v1/diff", type="samples")["verdict"] == "unchanged"


def test_levels_are_compared_per_instance(service):
    send(service, "1", RATES, instances=3, uploads=6, type="inuse_space", unit="bytes")
    send(service, "2", changed(log=3), uploads=12, type="inuse_space", unit="bytes")
    reply = compare(service, type="inuse_space", per="instance_second")
    assert (reply["kind"], blamed(reply)) == ("level", {"log": "regressed"})
    assert named(reply, "log")["low"] < 800 < named(reply, "log")["high"]
    assert named(reply, "log")["base_self"] == pytest.approx(1200, rel=0.05)


def test_the_slow_cohort_of_one_recording_is_compared_with_the_rest(service):
    chance = random.Random(5)
    batch = Batch(start_ns=START * SECOND)
    track = batch.track("main", thread_id=1)
    samples = []
    time_ns = 0
    for number in range(300):
        slow = number % 10 == 3
        stacks = chance.choices(["draw;paint", "draw;style", "draw;layout"], [6, 3, 1],
                                k=10) + ["draw;layout"] * 30 * slow
        batch.message.render_frames.add(time_ns=time_ns, duration_ns=len(stacks) * 10**6, budget_ns=16 * 10**6,
                                        track=track)
        samples += [(stack, 1, time_ns + i * 10**6) for i, stack in enumerate(stacks)]
        time_ns += len(stacks) * 10**6
    service.ingest(batch.add_samples(samples, track=track))
    reply = service.query("/v1/diff", type="samples", cohort="over_budget")
    assert (reply["verdict"], blamed(reply)) == ("regressed", {"layout": "regressed"})
    assert (reply["candidate"]["total"], reply["base"]["total"], reply["coverage"]["uploads"]) == (1200, 2700, 1)
    assert reply["candidate"]["cohort"]["selected_value"] == 3900
    assert reply["functions"][0]["low"] < 31 / 40 - 1 / 10 < reply["functions"][0]["high"]


@pytest.mark.parametrize("uploads, rates, words", [(0, RATES, "no samples"), (3, changed(hash=50), "from 3 uploads"),
                                                   (5, {"main;a": 2, "main;b": 2}, "independent samples")])
def test_too_little_data(service, uploads, rates, words):
    send(service, "1", rates if uploads == 5 else RATES)
    send(service, "2", rates, uploads=uploads)
    reply = compare(service)
    assert (reply["verdict"], blamed(reply)) == ("too_little_data", {})
    assert words in reply["reason"]


def test_a_few_unlike_instances_cannot_show_that_nothing_changed(service):
    for version in "12":
        send(service, version, RATES, instances=3, uploads=6, spread=0.1)
    reply = compare(service)
    assert reply["verdict"] == "too_little_data" and 0.1 < reply["resolution"] < 0.5
    assert reply["reason"].startswith("The instances differ") and f"{reply['resolution']:.1%}" in reply["reason"]
    assert gate(service, "2%").returncode == 4


def test_two_ranges_of_a_drifting_service_cannot_show_that_nothing_changed(service):
    for step, factor in enumerate([1, 1.25, 1.4, 1.1, 0.9, 1.05, 1.35, 1.2]):
        send(service, "12"[step // 4], changed(parse=factor), uploads=3, start=START + 30 * step)
    reply = compare(service)
    assert reply["verdict"] == "too_little_data" and 0.1 < reply["resolution"] < 0.5
    assert reply["reason"].startswith("The uploads vary over time")


def test_a_total_too_unsteady_to_show_a_slowdown_of_everything_is_not_unchanged(service):
    for step, load in enumerate([1, 1.5, 0.6, 1.2] * 4):
        send(service, "12"[step // 8], {f"main;f{i}": 1000 for i in range(30)}, uploads=1, start=START + 10 * step,
             load=load)
    assert compare(service)["verdict"] == "unchanged"
    reply = compare(service, per="instance_second")
    assert all(each["high"] - each["change"] < 0.1 * reply["overall"]["base_value"] for each in reply["functions"])
    assert reply["verdict"] == "too_little_data"


def test_an_improvement_does_not_open_the_gate_while_a_large_regression_could_hide(service):
    for step, shift in enumerate([0, 1500, -1500, 700] * 4):
        rates = {"main;a": 4000 + shift, "main;b": 4000 - shift, "main;log": 100 if step // 8 else 600}
        send(service, "12"[step // 8], rates, uploads=1, start=START + 10 * step)
    reply = compare(service)
    assert (reply["verdict"], blamed(reply)) == ("improved", {"log": "improved"})
    assert "could hide" in reply["notes"][-1]
    assert [gate(service, limit).returncode for limit in ("2%", "60%")] == [4, 0]


def test_a_gate_finer_than_the_margins_says_so(service):
    for version in "12":
        send(service, version, RATES)
    fine, coarse = gate(service, "0.1%"), gate(service, "5%")
    assert (fine.returncode, coarse.returncode) == (0, 0)
    assert "over 0.1% may be unseen" in fine.stdout and "unseen" not in coarse.stdout


def test_uploads_without_noise_or_durations(service):
    for upload in range(5):
        service.ingest("a 700\nb 200\nc 100\n", labels={"version": "1"}, time=START + upload)
        service.ingest("a 2100\nb 600\nc 300\n", labels={"version": "2"}, time=START + upload)
    assert compare(service, min_change=0)["verdict"] == "unchanged"
    assert "duration" in compare(service, per="instance_second")["reason"]


def test_a_change_below_min_change_is_not_blamed(service):
    send(service, "1", RATES)
    send(service, "2", changed(hash=2))
    assert compare(service)["verdict"] == "regressed"
    assert compare(service, min_change=0.02)["verdict"] == "unchanged"


def test_recursion_counts_once_and_the_flame_graph_has_both_sides(service):
    service.ingest("f;g;f;h 7\nf;gone 2\n", labels={"version": "1"})
    service.ingest("f;g;f;h 7\nnew 300\n", labels={"version": "2"})
    function = named(compare(service), "f")
    assert [function[name] for name in ("base_self", "self", "base_total", "total")] == [0, 0, 9, 7]

    flame = compare(service, "/v1/diff/flame")
    assert (flame["base_total"], flame["total"]) == (9, 307)
    assert paths(flame)["(all);f;g;f;h"] == (7, 7)
    assert {node["name"]: (node["base_total"], node["total"]) for node in flame["nodes"][2:]} == {
        "g": (7, 7), "f": (7, 7), "h": (7, 7), "gone": (2, 0), "new": (0, 300)}
    # The small side keeps its widest nodes.
    cut = compare(service, "/v1/diff/flame", max_nodes=3)
    assert [(node["name"], node["base_cut_value"], node["cut_value"]) for node in cut["nodes"]] == [
        ("(all)", 0, 0), ("f", 9, 7), ("new", 0, 0)]


def test_the_answer_is_the_same_after_sealing(collector):
    service = Service(collector, "api")
    send(service, "1", RATES, instances=2, uploads=5, spread=0.05)
    send(service, "2", changed(log=4), instances=2, uploads=5, spread=0.05)
    before = compare(service, until=START + 1000)
    collector.restart()
    assert compare(service, until=START + 1000) == before


@pytest.mark.parametrize("parameters, words", [
    ({"base_selector": "{a"}, "parameter base_selector"), ({"base_from": "soon"}, "parameter base_from"),
    ({"per": "hour"}, "share, instance_second, counter"), ({"per": "counter"}, "counter=requests"),
    ({"confidence": 95}, "parameter confidence"), ({"base_outside": "true"}, "the base: outside")])
def test_bad_parameters_are_named(module_collector, parameters, words):
    assert words in module_collector.get("/v1/diff", type="cpu", **parameters).problem(400)


def test_the_command_gates_a_deploy(service):
    send(service, "1", RATES)
    send(service, "2", changed(hash=4))
    send(service, "3", RATES, uploads=2)

    def run(version, *flags):
        return run_diff(service, version, *flags)

    failed = run(2, "--fail-over", "2%")
    assert failed.returncode == 3 and "over 2%" in failed.stderr
    assert failed.stdout.startswith("Verdict: regressed. 1 function grew")
    first = next(line for line in failed.stdout.splitlines() if line.endswith("hash")).split()
    assert float(first[2].rstrip("%")) == pytest.approx(2.9, abs=0.2) and first[5] == "regressed"
    assert [run(2).returncode, run(2, "--fail-over", "4%").returncode,
            run(1, "--fail-over", "0%").returncode] == [0] * 3
    assert [run(3).returncode, run(3, "--fail-over", "2%").returncode, run(2, "--fail-over", "2").returncode] == [0, 4,
                                                                                                                  2]
    assert json.loads(run(2, "--json", "--per", "instance-second", "--confidence", "90%").stdout)["confidence"] == 0.9
    assert "nothing to compare with" in service.collector.command("diff", check=False).stderr


def test_a_sole_culprit_is_named_once_although_the_total_grew_by_more(service):
    send(service, "1", RATES)
    send(service, "2", changed(render=3), load=1.01)
    reply = compare(service, per="instance_second")
    assert blamed(reply) == {"render": "regressed"}
    assert reply["regression"] > reply["functions"][0]["change"] / reply["overall"]["base_value"]
    assert reply["reason"].endswith("of the total. It is render.")
