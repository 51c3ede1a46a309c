"""Findings that several queriers keep and send at once."""

import json
import time

from crash_reports import event, send
from finding_reports import Receiver, listed
from harness import Service, wait_for


def test_two_queriers_send_each_event_once(new_cluster):
    with Receiver() as receiver:
        cluster = new_cluster("--watch-interval", "1s", "--notify-url", receiver.url)
        cluster.start("gateway", "builder", "querier", "querier")
        send(Service(cluster.gateways[0], "shop"), event(timestamp=time.time())).ok()
        [(_, cause)] = receiver.events(1)
        for count, (querier, action) in enumerate(zip(cluster.queriers, ["mute", "unmute"]), 2):
            wait_for(lambda: listed(querier), "the finding")
            querier.request("POST", f"/v1/findings/{cause:032x}/{action}").ok()
            receiver.events(count)
        cluster.queriers[0].request("DELETE", "/v1/recordings", selector='{service_name="shop"}').ok()
        receiver.events(4)
        assert [body["event"] for body in receiver.bodies()] == 2 * ["opened", "closed"]
        for querier in cluster.queriers:
            wait_for(lambda: not listed(querier), "the finding to go")

        def in_kafka():
            return {json.loads(value)["id"] for _, value in cluster.broker.consume(f"{cluster.name}.aggregates")}

        wait_for(lambda: receiver.bodies()[-1]["id"] in in_kafka(), "the last event in Kafka")
        cluster.stop()


def test_another_querier_judges_when_the_first_is_killed(new_cluster):
    with Receiver() as receiver:
        cluster = new_cluster("--watch-interval", "1s", "--notify-url", receiver.url)
        cluster.start("gateway", "builder", "querier")
        shop = Service(cluster.gateways[0], "shop")
        send(shop, event(timestamp=time.time())).ok()
        [first] = wait_for(lambda: listed(cluster.queriers[0]), "the first finding")
        cluster.start("querier")
        cluster.queriers[0].kill()
        send(shop, event("RangeError", stack="main;draw", timestamp=time.time())).ok()
        wait_for(lambda: len(listed(cluster.queriers[1])) == 2, "the heir's finding")
        ids = {each["id"] for each in listed(cluster.queriers[1])}
        assert first["id"] in ids
        wait_for(lambda: {body["finding"]["id"] for body in receiver.bodies()} == ids, "both notifications")
        assert {body["event"] for body in receiver.bodies()} == {"opened"}
        cluster.stop()
