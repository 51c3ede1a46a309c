"""Crash groups that several queriers keep at once."""

from concurrent.futures import ThreadPoolExecutor

from crash_reports import NOW, SYMBOLS, dump, event, send, submit
from harness import Service, wait_for


def wait_for_groups(cluster, service, is_right, what):
    for querier in cluster.queriers:
        wait_for(lambda: is_right(Service(querier, service).query("/v1/crashes")["groups"]), what)
    return Service(cluster.queriers[0], service).query("/v1/crashes")["groups"]


def test_changes_through_two_queriers_are_all_kept(cluster):
    for letter in "abcdefgh":
        send(Service(cluster.gateways[0], "shop"), event(stack=f"main;{letter}")).ok()
    groups = wait_for_groups(cluster, "shop", lambda groups: len(groups) == 8, "the crashes")

    def ignore(number):
        cluster.queriers[number % 2].request("POST", f"/v1/crashes/groups/{groups[number]['id']}", state="ignored").ok()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(ignore, range(8)))
    wait_for_groups(cluster, "shop", lambda groups: [each["state"] for each in groups] == 8 * ["ignored"], "the states")


def test_a_resolved_group_holds_through_symbols_and_a_new_querier(cluster):
    submit(cluster.gateways[0], dump(), prod="desk", ver="1.0")
    [first] = wait_for_groups(cluster, "desk", len, "the crash")
    cluster.queriers[1].request("POST", f"/v1/crashes/groups/{first['id']}", state="resolved", release="1.1").ok()
    cluster.gateways[1].request("POST", "/v1/symbols", SYMBOLS.encode()).ok()
    cluster.queriers[1].kill()
    cluster.queriers[1].start()
    cluster.settle()
    for second, (release, state) in enumerate([("1.0", "resolved"), ("1.1", "open")], 1):
        submit(cluster.gateways[1], dump(second=second), prod="desk", ver=release)
        expected = [(first["id"], "parse", state, second + 1, NOW * 10**9)]
        wait_for_groups(cluster, "desk", lambda groups: expected == [
            (each["id"], each["function"], each["state"], each["count"], each["first_seen_ns"]) for each in groups
        ], state)
