"""Certificates, tokens and options change without a restart."""

import base64
import hmac
import http.client
import signal
import socket
import ssl
import subprocess

from access_tokens import bearer, make_certificate, make_token
from finding_reports import Receiver, finding, report, set_muted
from harness import PATIENCE_SECONDS, wait_for

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, 4, 0, 0, 0, 0, 0])
PING = bytes([0, 0, 8, 6, 0, 0, 0, 0, 0]) + b"still on"


def mount(folder, version):
    """As Kubernetes does: the files are links through ..data, which is swapped."""
    (folder / "..new").symlink_to(version.name)
    (folder / "..new").replace(folder / "..data")


def connect(collector, protocol):
    context = ssl.create_default_context()
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.set_alpn_protocols([protocol])
    return context.wrap_socket(socket.create_connection(("127.0.0.1", collector.port), PATIENCE_SECONDS))


def served(collector):
    found = set()
    for protocol in "http/1.1", "h2":
        with connect(collector, protocol) as connection:
            found.add(connection.getpeercert(binary_form=True))
    return found


def ask(connection, path, token):
    client = http.client.HTTPConnection("127.0.0.1")
    client.sock = connection
    client.request("GET", path, headers=bearer(token))
    reply = client.getresponse()
    return reply.status, reply.read().decode()


def hang_up(collector, words):
    before = collector.log().count(words)
    collector.process.send_signal(signal.SIGHUP)
    wait_for(lambda: collector.log().count(words) > before, words)


def test_a_swapped_secret_is_taken_up_and_a_bad_one_is_not(start_collector, tmp_path):
    versions = [tmp_path / f"..{number}" for number in range(2)]
    certificates, tokens = [], []
    for version in versions:
        version.mkdir()
        certificates.append(ssl.PEM_cert_to_DER_cert(make_certificate(version)[0].read_text()))
        tokens.append(make_token(version / "tokens", "shop", "read"))
    mount(tmp_path, versions[0])
    for name in "certificate.pem", "key.pem", "tokens":
        (tmp_path / name).symlink_to(f"..data/{name}")
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    collector = start_collector("--tls-cert", certificate, "--tls-key", key, "--tokens", tmp_path / "tokens",
                                "--idle-timeout", "1h")
    assert served(collector) == {certificates[0]}

    with connect(collector, "http/1.1") as http1, connect(collector, "h2") as http2:
        http2.sendall(PREFACE)
        assert ask(http1, "/v1/session", tokens[1])[0] == 401
        mount(tmp_path, versions[1])
        wait_for(lambda: collector.log().count("read the certificate") == 2 == collector.log().count("read 1 token"),
                 "the new secret")
        assert served(collector) == {certificates[1]}
        assert ask(http1, "/v1/session", tokens[1])[0] == 200
        http2.sendall(PING)
        received = b""
        while b"still on" not in received:
            received += (piece := http2.recv(4096))
            assert piece
        assert ask(http1, "/v1/session", tokens[0])[0] == 401

    subprocess.run(["openssl", "x509", "-in", certificate, "-signkey", key, "-days", "-1", "-out", tmp_path / "old"],
                   check=True, capture_output=True)
    good = certificate.read_text()
    for text, words in [((versions[0] / "certificate.pem").read_text(), "matching pair"), ("", "matching pair"),
                        ((tmp_path / "old").read_text(), "has expired")]:
        certificate.write_text(text)
        hang_up(collector, words)
        assert served(collector) == {certificates[1]}

    def counts():
        with connect(collector, "http/1.1") as connection:
            lines = ask(connection, "/metrics", tokens[1])[1].splitlines()
        values = dict(line.split() for line in lines if line.startswith("stackwell_reload"))
        return int(values["stackwell_reload_failures_total"]) >= 3, int(values["stackwell_reload_failing"])

    wait_for(lambda: counts() == (True, 1), "the failures to be counted")
    certificate.write_text(good)
    collector.process.send_signal(signal.SIGHUP)
    wait_for(lambda: counts() == (True, 0), "the mended file")


def test_routes_and_their_secrets_follow_the_config_file(start_collector, tmp_path):
    def rewrite(text, words="read the options"):
        (tmp_path / "next").write_text(text)
        (tmp_path / "next").replace(config)
        hang_up(collector, words)

    config = tmp_path / "stackwell.conf"
    with Receiver() as earlier, Receiver() as receiver:
        config.write_text(f"notify-url = {earlier.url}\nnotify-secret = first\n")
        collector = start_collector("--config", config)
        collector.ingest("main 1", "api")
        report(collector, finding(1))
        earlier.events(1)
        set_muted(collector, 1).ok()
        earlier.events(2)
        rewrite(f"notify-url = {receiver.url}\nnotify-secret = second\n")
        rewrite(f"notify-url = {receiver.url}\nnotify-secret = second\nretention = 1d\n")
        rewrite("notify-url = ftp://a-secret\n", "the earlier options stay")
        set_muted(collector, 1, "unmute").ok()
        wait_for(lambda: "opened" in [body["event"] for body in receiver.bodies()], "the new route")
        assert len(earlier.requests) == 2
        headers, body = receiver.requests[0].headers, receiver.requests[0].body
    signed = f"{headers['Webhook-Id']}.{headers['Webhook-Timestamp']}.".encode() + body
    assert headers["Webhook-Signature"] == "v1," + base64.b64encode(hmac.digest(b"second", signed, "sha256")).decode()
    assert "--retention has changed" in collector.log() and "a-secret" not in collector.log()


def test_scrape_targets_follow_the_config_file(start_collector, tmp_path):
    def targets():
        return collector.get("/v1/targets").body.decode()

    config = tmp_path / "stackwell.conf"
    config.write_text("")
    collector = start_collector("--config", config)
    for name, gone in ("first", "second"), ("second", "first"):
        config.write_text(f"scrape = {collector.url} service={name}\n")
        hang_up(collector, "read the options")
        wait_for(lambda: name in targets() and gone not in targets(), "the new target")
