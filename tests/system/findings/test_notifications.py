"""Webhooks. Alertmanager is in tests/interop, and Kafka in tests/system/forward."""

import base64
import hmac

import pytest

from finding_reports import NOW_NS, Receiver, finding, id_of, listed, report, set_muted
from harness import run_command, wait_for


@pytest.fixture
def receiver():
    with Receiver() as started:
        yield started


def wait_until_noted(collector, count, name="webhook-1"):
    def is_noted():
        metrics, label = collector.metrics(), f'{{receiver="{name}"}}'
        return (metrics["stackwell_notifications_delivered_total" + label] == count and
                not collector.metrics()["stackwell_notifications_waiting" + label])

    wait_for(is_noted, "the deliveries to be noted")


def test_each_opening_and_closing_is_sent_signed_and_as_text(start_collector, receiver):
    key = b"\0binary key"
    collector = start_collector("--notify-url", receiver.url, "--public-url", "https://profiles.example.com/sw/",
                                "--notify-secret", "whsec_" + base64.b64encode(key).decode())
    collector.ingest("main 1", "api")
    title = "<!channel> @here `x`\nhttp://a & <b|c>"
    report(collector, finding(1, title=title, cores=3), finding(2, cores=2, is_over=True), finding(3, age_hours=25),
           finding(4, cores=1))
    assert receiver.events(4) == [("opened", 1), ("opened", 2), ("closed", 2), ("opened", 4)]
    first, request = receiver.bodies()[0], receiver.requests[0]
    link = "https://profiles.example.com/sw/?view=compare&from=1&until=2"
    assert first["finding"] == listed(collector)[0] and first["finding"]["link"] == link
    assert first["text"] == ("Regression in `api`: `&lt;!channel&gt; @\u200bhere 'x' http:\u200b//a &amp; &lt;b|c&gt;` "
                             f"<{link}|See the evidence>")
    signed = f"{first['id']}.{request.headers['Webhook-Timestamp']}.".encode() + request.body
    assert request.headers["Webhook-Signature"] == "v1," + base64.b64encode(hmac.digest(key, signed, "sha256")).decode()
    assert request.headers["Webhook-Id"] == first["id"]

    report(collector, finding(4, is_over=True, seen_ns=NOW_NS + 1), finding(3, age_hours=25, is_over=True))
    receiver.events(5)
    set_muted(collector, 1).ok()
    receiver.events(6)
    set_muted(collector, 1, "unmute").ok()
    receiver.events(7)
    collector.request("DELETE", "/v1/recordings", selector='{service_name="api"}').ok()
    assert receiver.events(8)[4:] == [("closed", 4), ("closed", 1), ("opened", 1), ("closed", 1)]
    assert [body["finding"]["state"] for body in receiver.bodies()[-3:]] == ["muted", "open", "over"]
    assert receiver.bodies()[-1]["text"] == "Over: Regression in `api`: its data was deleted"


def test_a_kill_and_a_failing_receiver_lose_nothing_and_hold_up_no_other(start_collector, receiver):
    with Receiver() as silent, Receiver() as failing:
        silent.status, failing.status = None, 307
        secret_url = failing.url.replace("//", "//me:hush@") + "/hush?hush"
        collector = start_collector("--log-level", "debug", *(word for url in (silent.url, secret_url, receiver.url)
                                                              for word in ("--notify-url", url)))
        report(collector, finding(1, cores=2), finding(2, cores=1))
        assert receiver.events(2) == [("opened", 1), ("opened", 2)]
        wait_for(lambda: "findings wait for webhook-2: it answered 307" in collector.log(), "the warning")
        assert collector.metrics()['stackwell_notifications_waiting{receiver="webhook-2"}'] == 2

        report(collector, finding(1, cores=2, is_over=True))
        failing.statuses, failing.status = [503], 200
        assert failing.events(3, "/hush?hush") == [("opened", 2), ("opened", 1), ("closed", 1)]
        receiver.events(3)
        assert {request.path for request in failing.requests} == {"/hush?hush"}
        assert failing.requests[0].headers["Authorization"] == "Basic " + base64.b64encode(b"me:hush").decode()
        assert {each.headers["Webhook-Id"] for each in failing.requests} == {each["id"] for each in receiver.bodies()}
        assert "hush" not in collector.log() + collector.get("/metrics").body.decode()


def test_routes_choose_by_tenant_and_selector_and_repeat_nothing_after_a_stop(start_collector, receiver, tmp_path):
    (tmp_path / "config").write_text(f"notify-url = {receiver.url}/web selector='{{service_name=~\"w.*\"}}' token=t\n"
                                     f"notify-url = {receiver.url}/shop tenant=shop\n")
    collector = start_collector("--config", tmp_path / "config")
    report(collector, finding(1), tenant="shop")
    report(collector, finding(2), finding(3, service="web"))
    assert (receiver.events(1, "/web"), receiver.events(1, "/shop")) == ([("opened", 3)], [("opened", 1)])
    assert receiver.bodies("/web")[0]["finding"]["link"].startswith(collector.url + "/?view=")
    assert {each.headers["Authorization"] for each in receiver.requests if each.path == "/web"} == {"Bearer t"}
    assert [each["id"] for each in listed(collector)] == [id_of(2), id_of(3)]
    wait_until_noted(collector, 1)
    collector.restart()
    set_muted(collector, 3).ok()
    receiver.events(2, "/web")
    assert [body["event"] for body in receiver.bodies("/web")] == ["opened", "closed"]


def test_what_was_muted_before_it_was_sent_is_only_closed(start_collector, receiver):
    receiver.status = 503
    collector = report(start_collector("--notify-url", receiver.url), finding(1))
    wait_for(lambda: receiver.requests, "a try")
    collector.restart("--log-level", "info")
    set_muted(collector, 1).ok()
    receiver.requests.clear()
    receiver.status = 200
    collector.restart("--notify-url", receiver.url)
    assert receiver.events(1) == [("closed", 1)]


def test_a_new_receiver_is_not_told_that_something_closed_unless_that_it_opened(start_collector, receiver):
    collector = report(start_collector(), finding(1), finding(2))
    set_muted(collector, 1).ok()
    collector.restart("--notify-url", receiver.url)
    receiver.events(1)
    set_muted(collector, 2).ok()
    assert receiver.events(2) == [("opened", 2), ("closed", 2)]


def test_an_event_that_is_refused_for_its_content_does_not_block_the_rest(start_collector, receiver):
    receiver.statuses = [413]
    collector = report(start_collector("--notify-url", receiver.url), finding(1), finding(2))
    assert receiver.events(1) == [("opened", 2)]
    assert collector.metrics()['stackwell_notifications_refused_total{receiver="webhook-1"}'] == 1


@pytest.mark.parametrize("option, value, complaint", [
    ("--notify-url", "file:///hush", "must start with an http"),
    ("--notify-url", "http://127.0.0.1:hush/", "its URL"),
    ("--notify-url", "http://127.0.0.1:1/hush hush", "word 2: it is not SETTING=VALUE"),
    ("--notify-url", 'http://127.0.0.1:1/hush selector={a="b"}', "is written selector='"),
    ("--alertmanager-url", "http://127.0.0.1:1 secret=hush", "checks no signature"),
    ("--public-url", "example.com", "--public-url takes"),
    ("--metrics-function", "parse", "SERVICE=FUNCTION"),
])
def test_a_mistake_is_named_without_its_secrets(tmp_path, option, value, complaint):
    result = run_command("serve", "--listen", "127.0.0.1:0", "--data", tmp_path, option, value, check=False)
    assert result.returncode == 2 and complaint in result.stderr and "hush" not in result.stderr
