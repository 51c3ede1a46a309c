"""What orders really do: whom they reach, when they are over, and orders that name their instances."""

import json

import pytest

from orders import hear, order


def listed(collector, member="orders"):
    return collector.get("/v1/orders").ok()[member]


def name(collector, instances, **parameters):
    return order(collector, body=json.dumps({"instances": instances}).encode(), **parameters)


def test_a_capture_does_not_reach_a_disabled_client(collector):
    hear(collector, instance="on")
    hear(collector, instance="off")
    order(collector, action="disable", selector='{instance="off"}')
    made = order(collector, for_="1h")
    assert (made["clients"], made["disabled_clients"]) == (1, 1)
    assert [(each["action"], each["clients"], each["selected_clients"]) for each in listed(collector)] == [
        ("capture", 1, 2), ("disable", 1, 1)]
    assert [each["ordered"] for each in collector.get("/v1/clients").ok()["clients"]] == ["disable", "capture"]


def test_a_wider_stop_ends_a_capture_for_good(collector):
    first = order(collector, selector='{service_name="api",instance="a"}', for_="1h")["order"]
    second = name(collector, {"api": ["b"]}, for_="1h")["order"]
    kept = name(collector, {"api": ["c"], "web": ["c"]}, for_="1h")["order"]
    order(collector, action="stop", selector='{ service_name = "api" }')
    for _ in range(2):
        assert [each["id"] for each in listed(collector) if each["action"] == "capture"] == [kept["id"]]
        assert [each["id"] for each in listed(collector, "finished")] == [second["id"], first["id"]]
        assert [bool(hear(collector, *client)["capture"]) for client in (("api", "a"), ("api", "c"), ("web", "c"))] == [
            False, False, True]
        collector.kill()
        collector.start()
    order(collector, action="stop", like=kept["id"])
    collector.restart()
    assert (listed(collector), len(listed(collector, "finished"))) == ([], 3)
    assert hear(collector, "web", "c")["capture"] is None


def test_only_the_latest_finished_captures_are_kept_and_take_no_room(collector):
    for rate in range(1, 71):
        order(collector, rate=rate, for_="1h")
    assert [each["rate"] for each in listed(collector) + listed(collector, "finished")] == list(range(70, 49, -1))


def test_an_order_names_instances_of_several_services(collector):
    many = [f"{number:058}" for number in range(9998)]
    made = name(collector, {"web": many, "api": ["a", "a"]}, action="disable")["order"]
    assert (made["instance_count"], made["instances"]) == (9999, {"api": ["a"], "web": many[:49]})
    collector.restart()
    assert [hear(collector, *client)["enabled"] for client in (("api", "a"), ("web", "a"), ("web", many[-1]))] == [
        False, True, False]
    assert "disable 9999 named instances" in collector.command("capture", "--list").stdout
    assert order(collector, action="enable", like=made["id"])["clients"] == 2
    assert listed(collector) == []


@pytest.mark.parametrize("body, parameters, status, words", [
    ('{"instances": {}}', {}, 400, "names no instance"),
    ('{"instances": {"api": []}}', {}, 400, "names no instance"),
    ('{"instance": {"api": ["a"]}}', {}, 400, "instances"),
    ('{"instances": {"api": ["a", 1]}}', {}, 400, "the body"),
    ('{"instances": {"api": ["a\\u0000"]}}', {}, 400, "no label"),
    pytest.param(json.dumps({"instances": {"api": [str(number) for number in range(10001)]}}), {}, 413,
                 "10000", id="many"),
    ("", {"like": "0" * 16}, 404, "no order has"),
    ("", {"like": "0" * 16, "selector": "{}"}, 400, "takes the place"),
])
def test_an_order_with_a_bad_list_is_given_to_nobody(module_collector, body, parameters, status, words):
    reply = module_collector.request("POST", "/v1/orders", body.encode(), action="disable", **parameters)
    assert words in reply.problem(status)
    assert listed(module_collector) == []
