"""Sign-in through a trusted proxy's header."""

import json
import signal
import subprocess

import pytest

from access_tokens import bearer, make_token
from harness import PATIENCE_SECONDS, Collector, run_command, wait_for

ANN = {"X-Forwarded-Email": "ann@example.com"}


@pytest.fixture(scope="module")
def proxied(tmp_path_factory):
    folder = tmp_path_factory.mktemp("proxied")
    token = make_token(folder / "tokens", "agents", "upload")
    collector = Collector(folder, "--tokens", folder / "tokens", "--cors-origin", "*",
                          "--proxy-address", "127.0.0.0/31", "--proxy-groups-header", "X-Forwarded-Groups",
                          "--proxy-grant", "ann@example.com shop read,upload,admin",
                          "--proxy-grant", "group:on call ops read,triage",
                          "--proxy-grant", "*@example.com shop read").start()
    collector.agent_token = token
    yield collector
    collector.stop()


@pytest.mark.parametrize("user, groups, tenant, scopes", [
    ("Ann@Example.com", "on call", "shop", ["upload", "read", "admin"]),
    ("bob@example.com", "dev, on call", "ops", ["read", "triage"]),
    ("bob@example.com", "on call too", "shop", ["read"]),
])
def test_the_first_grant_that_fits_counts(proxied, user, groups, tenant, scopes):
    headers = {"X-Forwarded-Email": user, "X-Forwarded-Groups": groups, **bearer("the-proxy's-own")}
    assert proxied.get("/v1/session", headers=headers).ok() == \
        {"tokens": True, "user": user, "tenant": tenant, "scopes": scopes}


def test_others_are_refused_and_tokens_still_work(proxied):
    for user, status in [("bob@notexample.com", 403), ("bob@example.org@example.com", 403), ("", 401),
                         ("bob@example.org, ann@example.com", 401)]:
        proxied.get("/v1/session", headers={"X-Forwarded-Email": user}).problem(status)
    proxied.get("/v1/session", headers={**ANN, "x-forwarded-email": "bob@example.com"}).problem(401)
    assert "upload" in proxied.upload("main 1", headers={"X-Forwarded-Email": "bob@example.com"}).problem(403)
    assert proxied.get("/v1/session", headers={**ANN, **bearer(proxied.agent_token)}).ok()["tenant"] == "agents"


@pytest.mark.parametrize("protocol", ["--http1.1", "--http2-prior-knowledge"])
def test_the_header_counts_only_from_the_proxy(proxied, protocol):
    def session(source):
        return json.loads(subprocess.check_output(
            ["curl", "-s", "--noproxy", "*", protocol, "--interface", source, "-H", "X-Forwarded-For: 127.0.0.1",
             "-H", "X-Forwarded-Email: ann@example.com", f"{proxied.url}/v1/session"], timeout=PATIENCE_SECONDS))

    assert session("127.0.0.1")["user"] == "ann@example.com"
    assert session("127.0.0.2")["status"] == 401


@pytest.mark.parametrize("headers", [
    {"Origin": "https://other.example"},
    {"Origin": "null"},
    {"Sec-Fetch-Site": "same-site", "Origin": "https://other.example"},
    {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate", "Sec-Fetch-Dest": "document"},
    {"Referer": "http://other.example/page"},
])
def test_another_site_cannot_use_the_sign_in(proxied, headers):
    assert proxied.upload("main 1", headers={**ANN, **headers}).status in (401, 403)
    assert proxied.get("/v1/recordings", headers={**ANN, **headers}).status in (401, 403)
    proxied.upload("main 1", headers={**ANN, "Origin": proxied.url, "Referer": f"{proxied.url}/?view=a"}).ok()


def test_without_tokens_nobody_is_anonymous_and_grants_reload(start_collector, tmp_path):
    config = tmp_path / "conf"
    config.write_text("proxy-address = 127.0.0.1\nproxy-grant = * shop read\n")
    collector = start_collector("--config", config)
    collector.get("/v1/session").problem(401)
    collector.get("/v1/session", headers=ANN).ok()
    config.write_text("proxy-address = 127.0.0.1\nproxy-grant = bob shop read\n")
    collector.process.send_signal(signal.SIGHUP)
    wait_for(lambda: collector.get("/v1/session", headers=ANN).status == 403, "the grant to go")


@pytest.mark.parametrize("address, grant, words", [
    ("0.0.0.0/0", "* a read", "not /0"),
    ("proxy", "* a read", "IP address"),
    ("::1", "* read", "WHO TENANT"),
    ("::1", "* a write", "a scope is"),
    ("::1", "group:a a read", "--proxy-groups-header"),
])
def test_a_mistake_is_named(tmp_path, address, grant, words):
    result = run_command("serve", "--listen", "127.0.0.1:0", "--data", tmp_path / "data", "--proxy-address", address,
                         "--proxy-grant", grant, check=False)
    assert result.returncode == 2 and words in result.stderr
