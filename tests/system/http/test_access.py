"""Tokens, tenants, other origins and TLS."""

import base64
import gzip
import hashlib
import json
import re
import signal
import socket
import ssl
import subprocess

import pytest

from access_tokens import bearer, make_certificate, make_token
from crash_reports import FORM, SYMBOLS, dump, envelope, event, form, settle, submit
from harness import BINARY, run_command, wait_for
from native_builder import Batch
from orders import hear, order

SECRET = "zq9secret"
PUBLIC = {"GET /", "GET /assets/{}", "GET /healthz", "GET /readyz"}
ADMIN = {"POST /v1/orders", "POST /v1/symbols", "DELETE /v1/symbols/{}", "DELETE /v1/recordings",
         "DELETE /v1/recordings/{}"}
UPLOAD_ENDINGS = ("/ingest", "/Push", "/profiles", "/Export", "/submit", "/minidump", "/envelope", "/store")
CPU_TYPE = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"


def scope_of(route):
    """Said here apart from the server's own tables."""
    if route in ADMIN or re.search(r"/api/0/|/debuginfo|/v1/uploads|/v1/symbols/({}/{}|stored)", route):
        return "admin"
    if route.startswith(("POST /v1/crashes/groups/", "POST /v1/findings/")):
        return "triage"
    return "upload" if route.startswith("POST") and route.endswith(UPLOAD_ENDINGS) else "read"


@pytest.fixture(scope="module")
def routes():
    listed = subprocess.run([BINARY.parents[1] / "tests/list-routes"], check=True, capture_output=True, text=True)
    found = listed.stdout.splitlines()
    assert PUBLIC | ADMIN < set(found)
    return [route for route in found if route not in PUBLIC]


@pytest.fixture(scope="module")
def guarded(start_module_collector, tmp_path_factory):
    """Tenant "a" has something of every kind, all marked with SECRET. Tenant "b" has nothing."""
    path = tmp_path_factory.mktemp("tokens") / "tokens"
    tokens = {(tenant, scope): make_token(path, tenant, scope)
              for tenant in "ab" for scope in ("upload", "read", "triage", "admin", "upload,read,admin")}
    collector = start_module_collector("--tokens", path, "--log-level", "debug")
    collector.tokens, collector.token = tokens, tokens["a", "upload,read,admin"]

    batch = Batch(SECRET, instance=SECRET, labels={SECRET: SECRET})
    batch.add_samples([([batch.code_frame("main", SECRET, 1), SECRET], 5, 0)])
    batch.add_samples([(SECRET, 5)], "cpu", "nanoseconds")
    name = batch.string(SECRET)
    batch.message.spans.add(time_ns=0, wall_ns=5, name=name)
    batch.message.pauses.add(time_ns=0, duration_ns=5, name=name)
    batch.message.render_frames.add(time_ns=0, duration_ns=5, causes=batch.attributes({SECRET: True}))
    batch.message.waits.add(time_ns=0, duration_ns=5, lock=name).holder.method = name
    for kind in range(3):
        batch.message.points.add(time_ns=0, kind=kind, name=name, amount=1, level=1)
    recording = collector.ingest(batch, None)["id"]
    crash = submit(collector, dump(), {"log": SECRET.encode()}, prod=SECRET)
    collector.request("POST", "/v1/symbols", SYMBOLS.replace("app", SECRET).encode()).ok()
    hear(collector, SECRET)
    order(collector, selector=f'{{service_name="{SECRET}"}}', for_="1h")
    settle(collector)
    group = collector.query("/v1/crashes")["groups"][0]["id"]
    collector.ids = [recording, crash, group, 40 * "1", "service_name"]
    collector.token = None
    return collector


def call(collector, route, headers, part="x"):
    """Tries the parameters that make a route answer, and returns the first reply that is no complaint about them."""
    method, path = route.split()
    body = None
    if method == "POST":
        headers = {"Content-Type": "application/json", **headers}
        body = json.dumps({"profileTypeID": CPU_TYPE, "labelSelector": "{}", "name": "service_name", "start": 1,
                           "end": 4 * 10**12, "step": 10**7})
    if path.endswith("/stream"):
        connection = collector.connect()
        connection.request(method, path, headers=headers)
        with connection.getresponse() as response:
            return response.status, b""
    samples = {"type": "samples", "from": 0}
    for parameters in [{**samples, "function": "main"}, {**samples, "base_from": 0}, samples,
                       {"from": 0, "selector": '{service_name=~".+"}'}, {}]:
        reply = collector.request(method, path.replace("{}", part), body, headers, **parameters)
        if reply.status != 400:
            break
    return reply.status, gzip.decompress(reply.body) if reply.body[:2] == b"\x1f\x8b" else reply.body


def test_every_route_needs_a_token_with_its_scope(guarded, routes):
    for route in routes:
        assert call(guarded, route, {})[0] == 401, route
        assert call(guarded, route, bearer(32 * "0"))[0] == 401, route
        for scope in "upload", "read", "triage", "admin":
            status, _ = call(guarded, route, bearer(guarded.tokens["b", scope]))
            allowed = scope == scope_of(route) or route == "GET /v1/session"
            allowed |= scope == "admin" and scope_of(route) in ("symbols", "triage")
            assert (status not in (401, 403)) if allowed else status == 403, (route, scope, status)
    for route in PUBLIC:
        assert call(guarded, route, {})[0] in (200, 404)


def test_no_route_reaches_another_tenant(guarded, routes):
    def telling(routes, tenant):
        headers = {**bearer(guarded.tokens[tenant, "upload,read,admin"]), "X-Scope-OrgID": "a"}
        return {route for route in routes for part in (guarded.ids if "{}" in route else [""])
                if SECRET.encode() in call(guarded, route, headers, part)[1]}

    reading = [route for route in routes if scope_of(route) == "read"]
    told_to_its_owner = telling(reading, "a")
    assert len(told_to_its_owner) >= 30
    assert telling(routes, "b") == set()
    assert telling(reading, "a") == told_to_its_owner


def test_the_stream_announces_only_the_tenants_own_recordings(guarded):
    a, b = (bearer(guarded.tokens[tenant, "upload,read,admin"]) for tenant in "ab")
    connection = guarded.connect()
    connection.request("GET", "/v1/recordings/stream", headers=b)
    with connection.getresponse() as stream:
        guarded.ingest("f 1", SECRET, headers=a)
        own = guarded.ingest("f 1", headers=b)["id"]
        first = next(line for line in stream if line.startswith(b"data: "))
    assert json.loads(first.removeprefix(b"data: "))["id"] == own


def test_every_way_to_send_a_token_and_none_reaches_the_log(guarded):
    token = guarded.tokens["b", "upload"]

    def basic(text):
        return {"Authorization": "basic " + base64.b64encode(text.encode()).decode()}

    for headers in bearer(token), basic(f"1234:{token}"), basic(f"{token}:"):
        guarded.ingest("f 1", "ways", headers=headers)
    assert guarded.upload("f 1", headers=basic(f"{token}:wrong")).status == 401
    assert guarded.request("POST", "/v1/ingest", b"f 1", service="ways", token=token).status == 401

    sentry = {"X-Sentry-Auth": f"Sentry sentry_version=7, sentry_key={token}, sentry_client=x"}
    assert guarded.request("POST", "/api/1/envelope/", envelope(event()), sentry).status == 200
    assert guarded.request("POST", "/api/1/envelope/", envelope(event()), sentry_key=token).status == 200
    assert guarded.request("POST", "/submit", b"broken", FORM, key=token).status == 400
    assert guarded.request("POST", "/submit", form(dump()), FORM, key=token + "\0").status == 400
    crash = guarded.request("POST", "/submit", form(dump()), FORM, key=token).body.decode()
    settle(guarded)
    reply = guarded.get(f"/v1/crashes/{crash}", headers=bearer(guarded.tokens["b", "read"]))
    assert reply.status == 200 and token.encode() not in reply.body
    assert not [each for each in guarded.tokens.values() if each in guarded.log()]


def test_sighup_adds_and_revokes_and_a_bad_file_changes_nothing(start_collector, tmp_path):
    def status(token):
        return collector.get("/v1/session", headers=bearer(token)).status

    def reload(words):
        before = collector.log().count(words)
        collector.process.send_signal(signal.SIGHUP)
        wait_for(lambda: collector.log().count(words) > before, "the reload")

    path = tmp_path / "tokens"
    first = make_token(path, "shop", "read")
    assert first not in path.read_text() and path.stat().st_mode & 0o077 == 0
    collector = start_collector("--tokens", path)
    assert collector.get("/v1/session", headers=bearer(first)).ok() == \
        {"tokens": True, "tenant": "shop", "scopes": ["read"]}

    line = f"sha256:{hashlib.sha256(b'second').hexdigest().upper()}\tshop  read, admin # by hand"
    path.write_bytes(f"\ufeff# as Notepad saves it\r\n\r\n  {line}".encode())
    third = make_token(path, "shop", "upload")
    reload("read 2 tokens")
    assert [status(first), status("second"), status(third)] == [401, 200, 200]

    path.write_text(f"{line}\npasted-by-mistake shop read\n")
    reload("line 2")
    assert status(third) == 200 and "pasted-by-mistake" not in collector.log()


def test_listening_beyond_loopback_needs_tokens_or_a_decision(tmp_path):
    """In a network namespace of its own, where no other machine could reach it."""
    if subprocess.run(["unshare", "--map-root-user", "--net", "true"], capture_output=True).returncode:
        pytest.skip("this system gives no network namespaces")
    command = ["unshare", "--map-root-user", "--net", BINARY, "serve", "--listen", "0.0.0.0:0",
               "--data", tmp_path / "data"]
    refused = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert refused.returncode == 1 and "--allow-anonymous" in refused.stderr and not (tmp_path / "data").exists()
    with subprocess.Popen([*command, "--allow-anonymous"], stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "anyone who can reach" in process.stderr.readline() and "listening on" in process.stderr.readline()
        finally:
            process.kill()


@pytest.mark.parametrize("headers", [
    {"Origin": "https://other.example"},
    {"Origin": "null"},
    {"Origin": "http://127.0.0.1:1"},
    {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"},
    {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Mode": "navigate", "Sec-Fetch-Dest": "iframe"},
    {"Host": "rebound.example:4040", "Sec-Fetch-Site": "same-origin"},
])
def test_without_tokens_a_page_on_another_origin_gets_nothing(module_collector, routes, headers):
    for route in routes:
        assert call(module_collector, route, headers)[0] == 403, route
    assert module_collector.query("/v1/recordings")["recordings"] == []


def test_who_is_let_in_without_tokens(start_collector):
    collector = start_collector("--cors-origin", "https://app.example/", "--allow-host", "profiles.example")
    for headers in [{"Origin": collector.url}, {"Host": "profiles.example:443"}, {"Host": "stackwell:4040"},
                    {"Host": "stackwell.ops.svc.cluster.local"}, {"Host": "[::1]:4040"}, {"X-Scope-OrgID": "other"},
                    {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate", "Sec-Fetch-Dest": "document"}]:
        assert collector.get("/v1/session", headers=headers).ok()["tenant"] == "default"

    page = {"Origin": "https://app.example"}
    asking = {**page, "Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    reply = collector.request("OPTIONS", "/v1/ingest", headers=asking)
    assert (reply.status, reply.headers["Access-Control-Allow-Headers"]) == (204, "authorization")
    for body, status in ("f 1", 200), ("", 400):
        reply = collector.upload(body, headers=page)
        assert (reply.status, reply.headers["Access-Control-Allow-Origin"]) == (status, "https://app.example")
    for reply in collector.get("/v1/labels", headers=page), collector.request("OPTIONS", "/v1/orders", headers=asking):
        assert reply.status == 403 and "Access-Control-Allow-Origin" not in reply.headers


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion")
def test_tls_from_version_1_2(start_collector, tmp_path):
    certificate, key = make_certificate(tmp_path)
    collector = start_collector("--tls-cert", certificate, "--tls-key", key)

    def shake(version):
        context = ssl.create_default_context(cafile=certificate)
        context.set_ciphers("ALL:@SECLEVEL=0")
        context.minimum_version = context.maximum_version = version
        plain = socket.create_connection(("127.0.0.1", collector.port))
        with context.wrap_socket(plain, server_hostname="127.0.0.1") as tls:
            return tls.version()

    assert [shake(ssl.TLSVersion.TLSv1_2), shake(ssl.TLSVersion.TLSv1_3)] == ["TLSv1.2", "TLSv1.3"]
    with pytest.raises((ssl.SSLError, ConnectionError)) as refusal:
        shake(ssl.TLSVersion.TLSv1_1)
    assert "NO_PROTOCOLS" not in str(refusal.value) and "NO_CIPHERS" not in str(refusal.value)

    (tmp_path / "a.folded").write_text("main;work 3")
    server = ["--server", f"https://127.0.0.1:{collector.port}"]
    assert "certificate" in run_command("top", *server, check=False).stderr
    run_command("push", tmp_path / "a.folded", "--service", "s", *server, "--ca-file", certificate)
    assert "work" in run_command("top", "--type", "samples", *server, "--ca-file", certificate).stdout
    mismatched = run_command("serve", "--listen", "127.0.0.1:0", "--data", tmp_path / "data", "--tls-cert", key,
                             "--tls-key", key, check=False)
    assert mismatched.returncode == 1 and "matching pair" in mismatched.stderr


def test_a_ruined_folder_is_reported_without_naming_it_to_other_tenants(start_collector, tmp_path):
    headers = {tenant: bearer(make_token(tmp_path / "tokens", tenant, "upload,read"))
               for tenant in ("acme", "other", "a-b", "a_b")}
    collector = start_collector("--tokens", tmp_path / "tokens")
    for tenant in "acme", "a-b":
        collector.ingest("f 1", "secret", headers=headers[tenant])
    collector.ingest("f 1", "plain", headers=headers["other"])
    collector.stop()
    for path in collector.data.glob("chunks/*-secret-*/*"):
        path.write_bytes(b"ruined")
    collector.start()

    def unreadable(tenant, **selection):
        top = collector.query("/v1/top", type="samples", headers=headers[tenant], **selection)
        return top["coverage"]["unreadable"]

    notes = {tenant: unreadable(tenant) for tenant in headers}
    collector.ingest("f 1", "plain", headers=headers["acme"])
    assert unreadable("acme", selector='{service_name="secret"}') == notes["acme"]
    assert notes["acme"] and all(note.startswith("chunks/acme-secret-") for note in notes["acme"])
    assert notes["other"] == []
    assert notes["a-b"] == notes["a_b"] == ["chunks: a folder that may be this tenant's cannot be read"]
