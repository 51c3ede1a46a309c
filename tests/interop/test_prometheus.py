"""Debian's Alertmanager is told of findings, and its Prometheus scrapes the figures."""

import contextlib
import json
import socket
import subprocess
import time
import urllib.request

from finding_reports import Receiver, finding, id_of, report, set_muted
from harness import ROOT, environment, wait_for
from native_builder import Batch

UNPACKED = ROOT / "build/interop"


@contextlib.contextmanager
def running(command, folder, log):
    with log.open("ab") as output, subprocess.Popen(command, cwd=folder, env=environment(), stdout=output,
                                                    stderr=output) as process:
        try:
            yield process
        finally:
            process.kill()


def ask(process, url):
    """None while it is starting."""
    assert process.poll() is None
    with contextlib.suppress(OSError), urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
        return json.load(reply)


def test_alertmanager_gets_each_finding_once_and_sees_it_close(start_collector, tmp_path):
    # Debian's build reads its templates from a fixed path, which this copy has as a relative one.
    folder, program = UNPACKED / "prometheus-alertmanager", tmp_path / "alertmanager"
    program.write_bytes((folder / "usr/bin/prometheus-alertmanager").read_bytes().replace(
        b"/usr/share/prometheus/alertmanager", b"usr//share/prometheus/alertmanager"))
    program.chmod(0o755)
    with Receiver() as pager, socket.socket() as reserved:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        (tmp_path / "config").write_text(json.dumps({
            "route": {"receiver": "pager", "group_by": ["..."], "group_wait": "0s", "group_interval": "1s"},
            "receivers": [{"name": "pager", "webhook_configs": [{"url": pager.url + "/"}]}]}))
        command = [program, "--config.file", tmp_path / "config", "--storage.path", tmp_path / "alerts",
                   "--web.listen-address", address, "--cluster.listen-address="]

        def paged(count):
            wait_for(lambda: len(pager.bodies()) >= count, "a page")
            return sorted((body["commonLabels"]["finding"], body["status"]) for body in pager.bodies())

        collector = report(start_collector("--alertmanager-url", f"http://{address}/"), finding(1), finding(2, "leak"))
        wait_for(lambda: "findings wait for alertmanager-1" in collector.log(), "a failure")
        report(collector, finding(3), finding(4, age_hours=30))
        with running(command, folder, tmp_path / "log"):
            firing = [(id_of(cause), "firing") for cause in (1, 2, 3)]
            assert paged(3) == firing
            alert = pager.bodies()[0]["alerts"][0]
            assert alert["generatorURL"].startswith(collector.url + "/?view=")
            assert alert["annotations"]["function"] == "validateCart"
            report(collector, finding(1, is_over=True))
            set_muted(collector, 2).ok()
            assert paged(5) == sorted(firing + [(id_of(1), "resolved"), (id_of(2), "resolved")])

        # It keeps no alerts through a restart, so only a refresh brings back the one that is open.
        with running(command, folder, tmp_path / "log") as alertmanager:
            collector.restart()
            alerts = wait_for(lambda: ask(alertmanager, f"http://{address}/api/v2/alerts"), "the refresh")
            assert [alert["labels"]["finding"] for alert in alerts] == [id_of(3)]


def test_prometheus_scrapes_both_routes_and_takes_the_rules(start_collector, tmp_path):
    programs = UNPACKED / "prometheus/usr/bin"
    subprocess.run([programs / "promtool", "check", "config", ROOT / "deploy/prometheus/prometheus.yml"], check=True)
    with Receiver() as receiver:
        collector = start_collector("--metrics-function", '*=say "a\\b"', "--notify-url", receiver.url)
        this_minute = int(time.time()) // 60
        # The window moves on while the test runs, and must stay within the data.
        for minute in range(-10, 2):
            batch = Batch("api", (this_minute + minute) * 60 * 10**9, 60 * 10**9)
            batch.add_samples([('main;say "a\\b"', 30 * 10**9), ("main", 90 * 10**9)], "cpu", "nanoseconds")
            collector.ingest(batch, None)
        report(collector, finding(1))
        (tmp_path / "config").write_text(json.dumps({"global": {"scrape_interval": "1s"}, "scrape_configs": [
            {"job_name": path, "metrics_path": path, "static_configs": [{"targets": [f"127.0.0.1:{collector.port}"]}]}
            for path in ("/metrics", "/v1/metrics")]}))
        with socket.create_server(("127.0.0.1", 0)) as probe:
            address = f"127.0.0.1:{probe.getsockname()[1]}"
        command = [programs / "prometheus", "--config.file", "config", "--storage.tsdb.path", "series",
                   "--web.listen-address", address]
        with running(command, tmp_path, tmp_path / "log") as prometheus:
            def sample(name):
                reply = ask(prometheus, f"http://{address}/api/v1/query?query=stackwell_{name}")
                return reply and reply["data"]["result"]

            for name, value in [("service_cpu_cores", "2"), ("service_open_findings", "1"),
                                ("findings_dropped_total", "0"), ("function_cpu_cores", "0.5")]:
                [found] = wait_for(lambda: sample(name), name)
                assert found["value"][1] == value
            assert found["metric"]["function"] == 'say "a\\b"'
