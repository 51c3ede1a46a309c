"""The rules that the Python and Node libraries share, each installed outside the checkout."""

import contextlib
import socket
import subprocess
import threading
import time

import pytest

from client_harness import Endpoint
from harness import PATIENCE_SECONDS, Service, wait_for
from script_harness import PATIENCE_MS, batches, by_name, install, relay, totals, tunnel

MS = 10**6
# For tests that divide a fraction of a second between functions.
FINE_RATE = 400


@pytest.fixture(params=["python", "node"])
def library(request, tmp_path_factory):
    return install(request.param, tmp_path_factory)


@pytest.fixture
def host(library, service):
    with library.host(service.collector.url, service=service.name, upload_interval="5m") as obey:
        yield obey


@pytest.fixture
def endpoint(service):
    with relay(service.collector) as endpoint:
        yield endpoint


@pytest.fixture
def relayed(library, service, endpoint):
    with library.host(endpoint.url, service=service.name, upload_interval="5m") as obey:
        yield obey


def dropped(service, kind):
    return service.query("/v1/recordings")["coverage"][f"dropped_{kind}"]


def mark_count(service):
    return sum(mark["count"] for mark in service.query("/v1/marks")["marks"])


def test_every_kind_of_record_reaches_its_query(library, service):
    with library.host(service.collector.url, service=service.name, labels="zone=eu, version=0") as host:
        assert host("start", {"labels": {"version": "1.4,2"}, "rate": FINE_RATE})
        assert not host("start", {})
        host("instrumented")
    hot, warm = library.function("hot"), library.function("warm")

    cpu = totals(service, "cpu", f'zone="eu",version="1.4,2",instance="{socket.gethostname()}:{host.process.pid}"')
    assert 150 * MS < cpu[hot] < 450 * MS and cpu[hot] > cpu[warm] > 0
    assert totals(service, "wall")[hot] >= 0.8 * cpu[hot]
    inner = totals(service, "samples", 'span_name="inner",route="/pay"')
    assert inner[hot] > 10 * inner.get(warm, 0)
    assert service.total(span="outer") > service.total(span="inner") > 0

    spans = by_name(service.query("/v1/spans", 'route="/pay"')["spans"])
    assert spans["outer"]["self_wall_ns"] == pytest.approx(spans["outer"]["wall_ns"] - spans["inner"]["wall_ns"], abs=2)
    assert service.query("/v1/spans", 'items="3"')["count"] == 1
    assert by_name(service.query("/v1/counters", 'route="/pay"')["counters"])["orders"]["total"] == 2000
    depth = by_name(service.query("/v1/gauges")["gauges"])["depth"]
    assert (depth["count"], depth["min"], depth["max"]) == (2, 1.5, 4.5)
    assert service.query("/v1/marks", 'who="ci"')["marks"][0]["name"].startswith("deployed ")
    render_frames = service.query("/v1/frames")
    assert (render_frames["count"], render_frames["over_budget"], render_frames["with_gap"]) == (2, 1, 1)
    assert [cause["name"] for cause in render_frames["causes"]] == ["input"]
    assert by_name(service.query("/v1/pauses")["pauses"])["gc"]["total_ns"] > 0
    assert service.query("/v1/top", type="cpu")["coverage"]["overhead_ns"] > 0


def test_spans_follow_asynchronous_work(library, service, endpoint, relayed):
    relayed("start", {"rate": FINE_RATE})
    relayed("concurrent")
    assert relayed("flush", PATIENCE_MS)
    batch, = batches(endpoint)
    spans = {batch.strings[span.name - 1].decode(): span for span in batch.spans}
    assert service.query("/v1/spans", asynchronous=True)["count"] == 4
    for name, own, other in [("first", "hot", "warm"), ("second", "warm", "hot")]:
        assert (spans[f"{name}.step"].parent_id, spans[name].parent_id) == (spans[name].id, 0)
        inside = totals(service, "samples", f'span_id="{spans[name].id}"')
        assert inside[library.function(own)] > 3 * inside.get(library.function(other), 0)


def test_waiting_is_wall_time_and_not_cpu(host, service):
    host("start", {})

    # How long it takes to outweigh the CPU that starting used depends on the machine.
    def is_mostly_waiting():
        time.sleep(0.5)
        assert host("flush", PATIENCE_MS)
        return service.total("wall") > 4 * service.total("cpu")

    wait_for(is_mostly_waiting, "four times as much wall time as CPU")


def test_a_pause_records_nothing_and_shows_in_coverage(library, host, service):
    host("start", {"rate": FINE_RATE})
    host("pause")
    host("instrumented")
    assert host("status")["state"] == "paused"
    host("resume")
    host("burn", 100)
    assert host("stop", PATIENCE_MS)
    samples = totals(service, "samples")
    assert library.function("burn") in samples and library.function("hot") not in samples
    assert service.query("/v1/spans")["count"] == 0
    assert service.query("/v1/top", type="cpu")["coverage"]["paused_ns"] >= 300 * MS


def test_a_flood_of_spans_is_kept_or_counted(host, service):
    host("start", {})
    host("spans", 60_000)
    assert host("stop", PATIENCE_MS)
    assert service.query("/v1/spans")["count"] + dropped(service, "spans") == 60_000


def test_a_bad_option_is_named_and_the_program_goes_on(library, endpoint, tmp_path):
    (tmp_path / "file").touch()
    with library.host(endpoint.url, max_rate="fast") as host:
        assert not host("start", {})
        assert host("status")["problem"] == "STACKWELL_MAX_RATE must be a whole number from 1 to 1000"
        for name, value in [("rate", 0), ("server", "ftp://127.0.0.1"), ("token", "secret\r\nX: y"), ("service", ""),
                            ("labels", "zone"), ("labels", {"instance": "a"}), ("upload_interval", "1h"),
                            ("steering", "perhaps"), ("spool_size", "1KiB"), ("spool_dir", f"{tmp_path}/file/spool")]:
            assert not host("start", {"max_rate": 10, name: value})
            problem = host("status")["problem"]
            assert problem.startswith(name.split("_")[0]) and "secret" not in problem
        host("spans", 1)
        assert not host("flush", 0)
    assert endpoint.requests == []


def test_a_lost_reply_is_retried_and_counts_once(service, endpoint, relayed):
    endpoint.answer = lambda body: endpoint.forward(body) if endpoint.requests[1:] else endpoint.forward(body) and None
    relayed("start", {"token": "sesame", "rate": FINE_RATE})
    relayed("burn", 100)
    assert relayed("flush", PATIENCE_MS)
    (_, headers, first), (_, _, second) = endpoint.requests
    assert first == second and headers["Authorization"] == "Bearer sesame"
    status = relayed("status")
    assert status["failed_uploads"] == 1 and status["samples_delivered"] == service.total() > 0


def test_retry_after_is_never_cut_short(endpoint, relayed):
    times = []
    endpoint.answer = lambda body: times.append(time.monotonic()) or (200 if times[1:] else 429, {"Retry-After": "1"})
    relayed("start", {})
    relayed("marks", 1, 2)
    assert relayed("flush", PATIENCE_MS)
    assert times[1] - times[0] >= 1


@pytest.mark.parametrize("status, attempts", [(400, 1), (307, 1), (500, 3)])
def test_a_refused_batch_is_given_up_and_reported(service, endpoint, relayed, status, attempts):
    endpoint.answer = lambda body: (status, {"Location": f"{endpoint.url}/elsewhere"})
    relayed("start", {})
    relayed("spans", 7)
    assert not relayed("flush", PATIENCE_MS)
    assert len(endpoint.requests) == attempts
    assert relayed("status")["problem"].startswith(f"the collector answered {status}")
    endpoint.answer = endpoint.forward
    assert relayed("stop", PATIENCE_MS)
    assert dropped(service, "spans") == 7


def test_dropped_samples_reach_profiles_from_a_batch_that_has_none(service, endpoint, relayed):
    endpoint.answer = lambda body: (400, {})
    relayed("start", {"rate": FINE_RATE})
    relayed("burn", 100)
    relayed("pause")
    assert not relayed("flush", PATIENCE_MS)
    endpoint.answer = endpoint.forward
    assert relayed("stop", PATIENCE_MS)
    assert service.query("/v1/top", type="cpu")["coverage"]["dropped_samples"] == dropped(service, "samples") > 0


@pytest.mark.parametrize("trouble", ["down", "hangs", "429"])
def test_through_an_outage_memory_is_bounded_and_every_record_accounted_for(service, endpoint, relayed, trouble):
    over, stored = threading.Event(), []

    def answer(body):
        if not over.is_set() and (trouble != "hangs" or over.wait(PATIENCE_SECONDS)):
            return (429, {}) if trouble == "429" else None
        stored.append(len(body))
        return endpoint.forward(body)

    endpoint.answer = answer
    relayed("start", {})
    for _ in range(8):
        relayed("burn", 30)
        relayed("marks", 200, 4000)
        assert not relayed("flush", 20)
    for _ in range(2):
        recorded = relayed("status")["samples_recorded"]
        wait_for(lambda: not relayed("flush", 50) and relayed("status")["samples_recorded"] > recorded, "a later batch")
    over.set()
    wait_for(lambda: relayed("flush", PATIENCE_MS), "the backlog to arrive")
    assert relayed("stop", PATIENCE_MS)
    assert 0 < mark_count(service) < 1600 <= mark_count(service) + dropped(service, "other")
    assert sum(stored) < 3 * 2**20


def test_a_collector_that_hangs_does_not_keep_the_program_alive(endpoint, library):
    over = threading.Event()
    endpoint.answer = lambda body: over.wait(PATIENCE_SECONDS) and None
    with library.host(endpoint.url) as host:
        host("start", {})
        host("marks", 1, 2)
    over.set()
    assert len(endpoint.requests) <= 1


def test_the_spool_stays_under_its_cap_and_survives_a_restart(library, service, endpoint, tmp_path):
    options = {"spool_dir": str(tmp_path), "spool_size": "64KiB", "service": service.name, "upload_interval": "5m"}
    with contextlib.closing(Endpoint()) as refusing, library.host(refusing.url) as host:
        refusing.answer = lambda body: (503, {})
        host("start", {**options, "instance": "earlier"})
        for _ in range(10):
            host("spans", 1)
            host("marks", 5, 4000)
            assert not host("flush", 50)
        assert not host("stop", PATIENCE_MS)
    assert 0 < sum(file.stat().st_size for file in tmp_path.iterdir()) <= 65536
    spooled = len(list(tmp_path.iterdir()))

    with library.host(endpoint.url) as host:
        host("start", {**options, "instance": "later"})
        host("marks", 1, 2)  # it may end before its first sample, and then would have no batch of its own
        assert host("flush", PATIENCE_MS)
    assert list(tmp_path.iterdir()) == []
    steered = [("Stackwell-Client" in headers, batch.instance) for (_, headers, _), batch
               in zip(endpoint.requests, batches(endpoint))]
    assert set(steered) == {(False, b"earlier"), (True, b"later")} and steered.count((False, b"earlier")) == spooled
    assert 0 < service.query("/v1/spans")["count"] < 10


def test_a_proxy_is_used_when_named(library, service, endpoint):
    with library.host(f"{service.collector.url}/prefix/", proxy=endpoint.url) as host:
        host("start", {"service": service.name})
        host("marks", 1, 2)
        assert host("stop", PATIENCE_MS)
    assert endpoint.requests[0][0] == f"{service.collector.url}/prefix/v1/ingest"


def order(service, *arguments):
    service.collector.command("capture", "--selector", f'{{service_name="{service.name}"}}', *arguments)


def listed(service):
    clients = service.collector.get("/v1/clients", selector=f'{{service_name="{service.name}"}}').ok()["clients"]
    return clients[0] if clients else {}


def test_a_capture_order_changes_the_rate_and_expires_by_itself(library, start_collector):
    collector = start_collector()
    service = Service(collector, "steered")
    with library.host(collector.url, service=service.name, upload_interval="100ms", rate=5, max_rate=400) as host:
        host("start", {})
        assert wait_for(lambda: listed(service), "the client")["library"] == f"{library.name}/0.1.0"
        order(service, "--rate", "1000", "--for", "10m")
        wait_for(lambda: listed(service)["rate"] == 400, "the higher rate")
        before, start = host("status"), time.monotonic()
        host("burn", 300)
        assert host("flush", PATIENCE_MS)
        samples = host("status")["samples_recorded"] - before["samples_recorded"]
        assert before["order"] and samples > 2 * 5 * (time.monotonic() - start)
        order(service, "--stop")
        wait_for(lambda: order(service, "--rate", "300", "--for", "1s") or host("status")["rate"] == 300, "a short one")
        collector.kill()
        wait_for(lambda: host("status")["rate"] == 5, "the usual rate")
        assert host("status")["order"] == ""


def test_orders_stop_a_capture_and_disable_and_enable_a_client(library, host, service):
    host("start", {"upload_interval": "100ms"})
    usual = {"python": 100, "node": 25}[library.name]
    for arguments, member, value in [(["--rate", "200", "--for", "10m"], "rate", 200), (["--stop"], "rate", usual),
                                     (["--disable"], "state", "disabled"), (["--enable"], "state", "recording")]:
        order(service, *arguments)
        wait_for(lambda: listed(service).get(member) == value, f"{member} to be {value}")
        host("spans", 1)
    assert host("stop", PATIENCE_MS)
    assert service.query("/v1/spans")["count"] == 3


def test_an_application_can_refuse_orders(host, service):
    order(service, "--disable")
    host("start", {"steering": False})
    for _ in range(2):
        host("spans", 1)
        assert host("flush", PATIENCE_MS)
    assert service.query("/v1/spans")["count"] == 2 and listed(service)["steering"] is False


DEATHS = {
    "python": """import os, stackwell
if "STACKWELL_SERVER" in os.environ: stackwell.start()
class Refused(Exception): pass
def charge():
    stackwell.mark("charging")
    try: {}["card"]
    except KeyError as error: raise Refused("no card") from error
stackwell.report_exception(ValueError("caught"))
with stackwell.span("pay"): charge()
""",
    "node": """const stackwell = require('stackwell');
if (process.env.STACKWELL_SERVER) stackwell.start();
class Refused extends Error {}
function charge() {
    stackwell.mark('charging');

    throw new Refused('no card', { cause: new RangeError('card') }); }
stackwell.reportException(new TypeError('caught'));
charge();
"""}


def test_an_uncaught_exception_is_reported_and_the_program_dies_as_it_would_have(library, service):
    script = library.script(DEATHS[library.name])
    alone = library.run(script)
    profiled = library.run(script, server=service.collector.url, service=service.name, labels="version=7")
    assert (profiled.returncode, profiled.stdout, profiled.stderr) == (1, alone.stdout, alone.stderr)
    assert service.query("/v1/crashes", handled=True)["groups"][0]["message"] == "caught"
    group, = service.query("/v1/crashes", handled=False)["groups"]
    assert (group["name"], group["message"], group["first_release"]) == ("Refused", "no card", "7")
    assert (group["function"], group["line"]) == (library.function("charge"), 7)
    threads = service.collector.get(f"/v1/crashes/{group['latest_crash']}").ok()["threads"]
    assert [thread["name"].split(":")[0] for thread in threads if thread["cause"]] in (["KeyError"], ["RangeError"])
    assert mark_count(service) == 1


def test_a_program_can_be_profiled_unmodified(library, service):
    python = library.name == "python"
    script = library.script("import sys, time\nwhile time.process_time() < 0.5: pass\nsys.exit(int(sys.argv[1]))"
                            if python else "while (process.cpuUsage().user < 5e5); process.exit(+process.argv[2]);",
                            service.name)
    result = library.run(*["-m", "stackwell"] if python else ["--require", "stackwell/register"], script, "3",
                         server=service.collector.url)
    assert (result.returncode, result.stdout, result.stderr) == (3, "", "")
    assert service.total("cpu") > 0


def test_https_needs_a_certificate_that_is_vouched_for(library, start_collector, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes",
                    "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key],
                   check=True, capture_output=True)
    collector = start_collector("--tls-cert", certificate, "--tls-key", key)
    with tunnel(collector.port) as (proxy, asked), library.host(f"https://127.0.0.1:{collector.port}") as host:
        for options in [{"ca_file": str(certificate)}, {"ca_file": str(certificate), "proxy": proxy}, {}]:
            assert host("start", options)
            host("marks", 1, 2)
            assert host("stop", PATIENCE_MS) == bool(options), host("status")
        assert "certificate" in host("status")["problem"]
    assert asked == [f"127.0.0.1:{collector.port}"]
