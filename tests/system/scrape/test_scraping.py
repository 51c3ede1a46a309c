"""Scraping, against small servers that stand for Go programs. tests/interop has a real one."""

import base64
import collections
import contextlib
import gzip
import hashlib
import http.server
import socket
import ssl
import subprocess
import threading
import time

import pytest

from harness import Service, run_command, wait_for
from pprof_builder import pprof
from pyroscope_senders import profile_type_ids

SECRET = "sesame"
LOCK_TYPES = (("contentions", "count"), ("delay", "nanoseconds"))


def goroutines(count=3):
    return gzip.compress(pprof([("main;idle", count)], [("goroutine", "count")], time.time_ns(),
                               period=("goroutine", "count", 1)))


def locks(samples):
    return pprof(samples, LOCK_TYPES, time.time_ns(), period=("contentions", "count", 1))


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests[self.path].append(self.headers)
        with contextlib.suppress(OSError):
            self.server.answer(self)

    def reply(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def hang(self):
        """Until the collector gives up."""
        self.rfile.read(1)

    def log_message(self, *arguments):
        pass


class Target(http.server.ThreadingHTTPServer):
    request_queue_size = 128


@pytest.fixture
def serve():
    """`serve(answer)` gives a server that calls `answer` with each request."""
    with contextlib.ExitStack() as cleanup:
        def start(answer, tls=None):
            server = cleanup.enter_context(Target(("127.0.0.1", 0), Handler))
            if tls:
                server.socket = tls.wrap_socket(server.socket, server_side=True)
            server.answer = answer
            server.requests = collections.defaultdict(list)
            server.address = f"127.0.0.1:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
            cleanup.callback(server.shutdown)
            return server

        yield start


def scraping(*lines):
    return ["--scrape-interval", "1s", *(word for line in lines for word in ["--scrape", line])]


def targets_after(collector, scrapes):
    """Each target by its service, once all its profiles have been scraped this often."""
    def ready():
        targets = collector.get("/v1/targets").ok()["targets"]
        return all(each["scrapes"] >= scrapes for target in targets for each in target["profiles"]) and targets

    return {target["labels"]["service_name"]: target for target in wait_for(ready, f"{scrapes} scrapes")}


def error_of(target):
    return target["profiles"][0]["error"]


def test_without_targets_there_is_nothing_to_report(module_collector):
    assert module_collector.get("/v1/targets").ok() == {
        "targets": [], "target_count": 0, "health_counts": {"up": 0, "partial": 0, "down": 0, "unknown": 0}}
    assert "up, partial" in module_collector.get("/v1/targets", health="fine").problem(400)
    assert not [name for name in module_collector.metrics() if "scrape" in name]


def test_counters_become_amounts_and_mutex_stays_apart_from_block(serve, start_collector):
    # Both have the same stack. The mutex profile starts empty, and the block profile's process restarts.
    counts = {"/debug/pprof/mutex": [0, 5, 12], "/debug/pprof/block": [100, 103, 2],
              "/debug/pprof/delta_mutex": [4, 6, 0]}

    def answer(request):
        turns = counts[request.path]
        count = turns[min(len(request.server.requests[request.path]), len(turns)) - 1]
        request.reply(locks([("main;lock", [count, count * 1000])] if count else []))

    server = serve(answer)
    collector = start_collector(*scraping(f"{server.address} service=shop profiles=mutex,block",
                                          f"{server.address} service=deltas profiles=godeltaprof_mutex"))
    assert [target["health"] for target in targets_after(collector, 4).values()] == ["up", "up"]
    shop = Service(collector, "shop")
    assert shop.total("mutex:contentions:count") == 12
    assert shop.total("mutex:delay:nanoseconds:contentions:count") == 12_000
    assert shop.total("block:contentions:count") == 3 + 2
    assert Service(collector, "deltas").total("mutex:contentions:count") == 10


def test_a_config_file_as_windows_saves_it(serve, start_collector, tmp_path):
    def answer(request):
        if "goroutine" in request.path:
            request.reply(goroutines())
        else:
            request.reply(b"", 404)

    server = serve(answer)
    (tmp_path / "config").write_text(
        f"\ufeffscrape_interval = 1s\r\n\r\n"
        f"  scrape = http://{server.address}/admin/debug/pprof/\tservice='my \"shop\"'"
        "  label=zone=\"eu west\" label=note=it's profiles=goroutine,process_cpu  # the old one\r\n")
    began_ns = time.time_ns()
    collector = start_collector("--config", tmp_path / "config")
    [target] = targets_after(collector, 2).values()
    cpu, goroutine = target.pop("profiles")
    assert target.pop("last_scrape_ns") == max(cpu["last_scrape_ns"], goroutine["last_scrape_ns"])
    assert target == {"number": 1, "url": f"http://{server.address}/admin", "interval_ns": 10**9, "health": "partial",
                      "labels": {"instance": server.address, "service_name": 'my "shop"', "zone": "eu west",
                                 "note": "it's"}}
    assert set(server.requests) == {"/admin/debug/pprof/goroutine", "/admin/debug/pprof/profile?seconds=1"}
    assert (cpu["name"], cpu["health"], cpu["last_success_ns"]) == ("process_cpu", "down", None)
    assert cpu["failures"] == cpu["scrapes"] and "404" in cpu["error"]
    assert (goroutine["health"], goroutine["error"], goroutine["failures"]) == ("up", None, 0)
    assert goroutine["last_success_ns"] == goroutine["last_scrape_ns"] > began_ns and goroutine["bytes"] > 0
    assert collector.get("/v1/targets", health="down").ok()["targets"] == []
    assert len(collector.get("/v1/targets", health="partial").ok()["targets"]) == 1
    assert collector.total("goroutine", selector='{zone="eu west"}') == 3
    assert list(profile_type_ids(collector)) == ["goroutine:goroutine:count:goroutine:count"]

    metrics = collector.metrics()
    named = f'service="my \\"shop\\"",url="http://{server.address}/admin"'
    assert metrics[f'stackwell_scrape_up{{target="1",profile="goroutine",{named}}}'] == 1
    assert metrics[f'stackwell_scrape_up{{target="1",profile="process_cpu",{named}}}'] == 0
    assert metrics["stackwell_scrapes_total"] > metrics["stackwell_scrape_failures_total"] >= 2
    assert collector.log().count("fails:") == 1


def test_each_failure_is_named_stores_nothing_and_shows_no_credential(serve, start_collector):
    elsewhere = serve(lambda request: request.reply(goroutines()))

    def echo(request):
        return str(request.headers).encode()

    def endless(request):
        request.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
        for _ in range(1000):
            request.wfile.write(bytes(65536))

    def drip(request):
        request.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
        for _ in range(1000):
            request.wfile.write(b"\0")
            time.sleep(0.1)

    cases = {
        "refusing": (lambda request: request.reply(echo(request), 401), "401: it wants other credentials"),
        "moved": (lambda request: request.reply(b"", 302, Location=f"http://{elsewhere.address}/?{SECRET}"),
                  "redirects are not followed"),
        "taken": (lambda request: request.reply(b"cpu profiling already in use", 500), "something else is recording"),
        "page": (lambda request: request.reply(echo(request)), "not a pprof profile"),
        "empty": (lambda request: request.reply(b""), "empty"),
        "cut": (lambda request: request.reply(goroutines(), **{"Content-Length": 9999}), "partial"),
        "endless": (endless, "--scrape-max-body"),
        "inflating": (lambda request: request.reply(gzip.compress(bytes(2 << 20))), "1048576"),
        "silent": (Handler.hang, "--scrape-timeout"),
        "dripping": (drip, "--scrape-timeout"),
    }
    server = serve(lambda request: cases[request.path.split("/")[1]][0](request))
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        collector = start_collector(
            *scraping(*(f"{server.address}/{name} service={name} profiles=goroutine token={SECRET}" for name in cases),
                      f"http://me:{SECRET}@127.0.0.1:{unused.getsockname()[1]} service=absent profiles=goroutine"),
            "--scrape-timeout", "3s", "--scrape-max-body", "100KiB", "--max-inflated", "1MiB", "--log-level", "debug")
        # On a busy machine any one scrape may run into the timeout before it meets its own failure.
        for name, (_, words) in {**cases, "absent": (None, "connect")}.items():
            wait_for(lambda: words in error_of(targets_after(collector, 1)[name]), f"{name} to fail with {words!r}")
        targets = targets_after(collector, 1)
    for name, target in targets.items():
        assert target["health"] == "down" and target["profiles"][0]["last_success_ns"] is None, name
    assert not elsewhere.requests
    assert collector.query("/v1/types")["count"] == 0
    assert SECRET not in f"{targets} {collector.metrics()} {collector.log()}"

    server.answer = elsewhere.answer
    wait_for(lambda: len(collector.get("/v1/targets", health="up").ok()["targets"]) == len(cases), "recovery")
    assert collector.log().count("works again") == len(cases)


def test_hanging_targets_delay_neither_others_nor_the_end(serve, start_collector):
    hanging = serve(Handler.hang)
    healthy = serve(lambda request: request.reply(goroutines()))
    collector = start_collector(*scraping(*(f"{hanging.address}/{i} service=stuck-{i}" for i in range(12)),
                                          f"{healthy.address} service=shop profiles=goroutine"),
                                "--scrape-timeout", "1h")
    wait_for(lambda: len(hanging.requests) == 12 * 5, "every profile to be asked for")
    wait_for(lambda: len(Service(collector, "shop").recordings()) >= 3, "three scrapes")
    assert {len(each) for each in hanging.requests.values()} == {1}
    assert len(collector.get("/v1/targets", health="unknown").ok()["targets"]) == 12
    collector.stop()


def test_scrapes_are_spread_over_the_interval(serve, start_collector):
    server = serve(lambda request: request.reply(b"", 404))
    collector = start_collector(*scraping(*(f"{server.address} service=s{i} label=instance=a profiles=goroutine "
                                            "interval=3s" for i in range(24))))
    began = [target["profiles"][0]["last_scrape_ns"] for target in targets_after(collector, 1).values()]
    assert max(began) - min(began) > 10**9


def test_credentials_reach_the_target_and_tenants_see_only_their_own(serve, start_collector, tmp_path):
    (tmp_path / "tokens").write_text("".join(
        f"sha256:{hashlib.sha256(name.encode()).hexdigest()} {name} read,admin\n" for name in ["ours", "default"]))
    server = serve(lambda request: request.reply(goroutines()))
    proxy = serve(lambda request: request.reply(b"", 502))
    collector = start_collector("--tokens", tmp_path / "tokens", *scraping(
        f"{server.address}/a service=alpha profiles=goroutine tenant=ours token={SECRET}",
        f"http://me:open%20{SECRET}@{server.address}/b service=beta profiles=goroutine",
        f"{server.address}/c service=gamma profiles=goroutine user=me password='open {SECRET}'",
        f"{server.address}/d service=delta profiles=goroutine"), env={"http_proxy": f"http://{proxy.address}"})

    collector.get("/v1/targets").problem(401)
    for collector.token, services in [("ours", ["alpha"]), ("default", ["beta", "delta", "gamma"])]:
        targets = targets_after(collector, 1)
        assert sorted(targets) == collector.query("/v1/labels/service_name/values")["values"] == services
        assert SECRET not in str(targets)
    basic = "Basic " + base64.b64encode(f"me:open {SECRET}".encode()).decode()
    assert [server.requests[f"/{each}/debug/pprof/goroutine"][0]["Authorization"] for each in "abcd"] == [
        f"Bearer {SECRET}", basic, basic, None]
    assert not proxy.requests
    assert [name for name in collector.metrics() if name.startswith("stackwell_scrape_up")] == [
        f'stackwell_scrape_up{{target="{number}",profile="goroutine"}}' for number in range(1, 5)]


def test_a_certificate_is_checked(serve, start_collector, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes",
                    "-subj", "/CN=target", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key,
                    "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    server = serve(lambda request: request.reply(goroutines()), tls)
    collector = start_collector(*scraping(
        f"https://{server.address} service=trusted profiles=goroutine ca_file={certificate}",
        f"https://{server.address} service=untrusted profiles=goroutine"))
    targets = targets_after(collector, 1)
    assert targets["trusted"]["health"] == "up"
    assert "certificate" in error_of(targets["untrusted"])


@pytest.mark.parametrize("line, words", [
    ("", "URL"),
    ("127.0.0.1:1", "names no service"),
    (f"token={SECRET} 127.0.0.1:1", "URL"),
    ("ftp://127.0.0.1:1 service=a", "http://"),
    ("127.0.0.1:1/debug/pprof/heap service=a", "must end before /debug/pprof"),
    (f"127.0.0.1:1/?key={SECRET} service=a", "must end before"),
    (f"http://127.0.0.1:1/{SECRET}@127.0.0.1:1 service=a", "must end before"),
    (f"127.0.0.1:1 service=a user=me password=open {SECRET}", "word 5: it is not SETTING=VALUE"),
    (f"127.0.0.1:1 service=a {SECRET}=1", "word 3: there is no such setting"),
    (f"127.0.0.1:1 service=a token='{SECRET}", "not closed"),
    (f"127.0.0.1:1 service=a token={SECRET}\r\nX:y", "control character"),
    (f"127.0.0.1:1 service=a token={SECRET} user=me", "not both"),
    (f"127.0.0.1:1 service=a password={SECRET}", "needs a user"),
    ("127.0.0.1:1 service=a service=b", "given twice"),
    ("127.0.0.1:1 service=a label=zone", "label=NAME=VALUE"),
    ("127.0.0.1:1 service=a " + " ".join(f"label=l{i}=x" for i in range(63)), "64 labels"),
    ("127.0.0.1:1 service=a profiles=memory,heap", 'no profile "heap"'),
    ("127.0.0.1:1 service=a profiles=memory,godeltaprof_memory", "memory is already scraped"),
    ("http://127.0.0.1:1/other service=first", "already scraped"),
    ("127.0.0.1:1 service=a interval=6m", "from 1s to 5m"),
    ("127.0.0.1:1 service=a duration=16s", "to its interval"),
    ("127.0.0.1:1 service=a tenant=ours", "--tokens"),
    ("127.0.0.1:1 service=a ca_file=absent.pem", "absent.pem"),
], ids=lambda value: value[:40])
def test_a_bad_target_stops_the_start(line, words, tmp_path):
    result = run_command("serve", "--listen", "127.0.0.1:0", "--data", "data", "--scrape", "127.0.0.1:1 service=first",
                         "--scrape", line, check=False, cwd=tmp_path)
    assert result.returncode == 2 and "scrape target 2: " in result.stderr and words in result.stderr
    assert SECRET not in result.stderr
    assert not (tmp_path / "data").exists()


def test_failed_scrapes_reach_the_answers_that_lack_them(serve, start_collector):
    def answer(request):
        if len(request.server.requests[request.path]) > 1:
            request.reply(b"", 500)
        else:
            request.reply(goroutines() if "goroutine" in request.path else locks([("main;lock", [1, 1000])]))

    collector = start_collector(*scraping(f"{serve(answer).address} service=shop profiles=goroutine,mutex"))
    targets_after(collector, 3)
    shop = Service(collector, "shop")
    for _ in "head", "chunk":
        top = shop.query("/v1/top", type="goroutine")
        assert (top["total"], top["coverage"]["uploads"], top["coverage"]["complete"]) == (3, 1, False)
        assert top["coverage"]["left_out_uploads"] >= 2
        assert shop.query("/v1/top", type="contentions")["coverage"]["complete"]
        assert len(shop.recordings()) == 2
        collector.restart("--log-level", "info")
