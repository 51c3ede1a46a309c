"""Orders to clients, as the protocol has them. The client libraries' own tests follow an order to its end."""

import pytest

from harness import wait_for
from native_builder import Batch
from orders import HEADER, hear, order


def orders(collector):
    return [(each["action"], each["selector"]) for each in collector.get("/v1/orders").ok()["orders"]]


def test_a_capture_reaches_the_matching_clients_and_expires(collector):
    assert hear(collector, zone="eu") == {"enabled": True, "capture": None}
    made = order(collector, selector='{zone="eu"}', rate=700, for_="1h")
    assert made["clients"] == 1
    assert made["order"]["expires_ns"] - made["order"]["created_ns"] == 3600 * 10**9

    capture = hear(collector, zone="eu")["capture"]
    assert (capture["id"], capture["rate"]) == (made["order"]["id"], 700)
    assert 0 < capture["remaining_ms"] <= 3600 * 1000
    assert hear(collector, zone="us")["capture"] is None
    assert hear(collector, zone="eu", header="library=c/0.1.0; steering=off") is None
    assert "steering" not in collector.ingest("a;b 1", labels={"zone": "eu"})

    def hear_a_short_one():
        """On a busy machine it may expire before it is heard."""
        order(collector, selector='{zone="eu"}', for_="1s")
        return hear(collector, zone="eu")["capture"]

    order(collector, action="stop")
    assert 0 < wait_for(hear_a_short_one, "a short capture")["remaining_ms"] <= 1000
    wait_for(lambda: hear(collector, zone="eu")["capture"] is None, "the order to expire")
    assert orders(collector) == []


def test_the_newest_order_that_selects_a_client_decides(collector):
    order(collector, selector='{service_name="api"}', for_="1h")
    order(collector, action="stop", selector='{instance="b"}')
    order(collector, action="disable", selector='{instance=~"c|d"}')
    order(collector, action="enable", selector='{instance="d"}')

    def standings():
        heard = {name: hear(collector, instance=name) for name in "abcd"}
        return {name: (each["enabled"], each["capture"] is not None) for name, each in heard.items()}

    expected = {"a": (True, True), "b": (True, False), "c": (False, False), "d": (True, True)}
    assert standings() == expected
    collector.kill()
    collector.start()
    assert standings() == expected

    order(collector, action="stop")
    assert orders(collector) == [("enable", '{instance="d"}'), ("disable", '{instance=~"c|d"}')]
    order(collector, action="enable")
    assert orders(collector) == []
    assert set(standings().values()) == {(True, False)}


def test_a_batch_that_only_asks_for_orders_is_not_stored(collector):
    hear(collector)
    assert collector.query("/v1/recordings")["recordings"] == []
    batch = Batch("api", instance="a").add_samples([("f", 3)])
    assert collector.ingest(batch, None, headers={"Stackwell-Client": HEADER})["steering"]["enabled"]
    assert collector.total() == 3


def test_clients_are_listed_as_they_describe_themselves(collector):
    hear(collector, instance="b", header="library=js/0.1.0 ; state=paused;steering=off; rate=x; new=1")
    hear(collector, instance="a", header=HEADER + "; order=0123456789abcdef")
    hear(collector, "other", header="library=\xff")
    listed = collector.get("/v1/clients", selector='{service_name="api"}').ok()
    assert listed["count"] == 2
    for client in listed["clients"]:
        assert client.pop("last_seen_ns") > 0
    assert listed["clients"] == [
        {"labels": {"service_name": "api", "instance": "a"}, "library": "c/0.1.0", "state": "recording", "rate": 100,
         "max_rate": 500, "steering": True, "order": "0123456789abcdef", "ordered": None},
        {"labels": {"service_name": "api", "instance": "b"}, "library": "js/0.1.0", "state": "paused", "rate": None,
         "max_rate": None, "steering": False, "order": None, "ordered": None}]
    assert collector.get("/v1/clients").ok()["clients"][2]["library"] is None


@pytest.mark.parametrize("parameters, words", [
    ({"action": "faster"}, "capture, stop, disable or enable"),
    ({"rate": 1001}, "parameter rate"),
    ({"for": "2d"}, "at most 1d"),
    ({"for": "0s"}, "above 0"),
    ({"action": "stop", "rate": 5}, "only a capture"),
    ({"selector": "{zone="}, "parameter selector"),
])
def test_a_bad_order_is_refused(module_collector, parameters, words):
    assert words in module_collector.request("POST", "/v1/orders", **parameters).problem(400)
    assert orders(module_collector) == []


def test_orders_are_limited_and_can_always_be_cleared(collector):
    for number in range(64):
        order(collector, action="disable", selector=f'{{instance="{number}"}}')
    assert "64 orders" in collector.request("POST", "/v1/orders", action="disable", selector='{a="b"}').problem(413)
    order(collector, action="enable")
    assert orders(collector) == []


def test_the_capture_command(collector):
    assert "No matching client" in collector.command("capture", "--list").stdout
    hear(collector, instance="web\x1b1")
    hear(collector, "other")
    assert "--all" in collector.command("capture", check=False).stderr

    said = collector.command("capture", "--service", "api", "--rate", 250, "--for", "1m").stdout
    assert "at 250 Hz until" in said and "1 client hears" in said
    assert hear(collector, instance="web\x1b1")["capture"]["rate"] == 250
    listing = collector.command("capture", "--list").stdout
    assert "web\\x1" in listing and "up to 500 Hz" in listing and 'capture {service_name="api"}' in listing

    collector.command("capture", "--stop")
    collector.command("capture", "--selector", '{service_name="other"}', "--disable")
    assert hear(collector) == {"enabled": True, "capture": None}
    assert not hear(collector, "other")["enabled"]
    collector.command("capture", "--enable")
    assert hear(collector, "other")["enabled"]
