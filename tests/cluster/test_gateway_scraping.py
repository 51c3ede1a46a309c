"""A gateway scrapes, and a builder turns the counters into amounts."""

import http.server
import json
import threading
import time

from discovery_servers import Program, await_targets
from harness import wait_for
from pprof_builder import pprof


def test_a_querier_has_what_a_gateway_scraped(new_cluster):
    counts = [100, 103, 110]

    class Target(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            count = counts.pop(0) if len(counts) > 1 else counts[0]
            self.send_response(200)
            self.end_headers()
            self.wfile.write(pprof([("main;lock", count)], [("contentions", "count")], time.time_ns()))

    cluster = new_cluster().start("builder", "querier")
    with http.server.HTTPServer(("127.0.0.1", 0), Target) as target:
        threading.Thread(target=target.serve_forever, args=[0.02], daemon=True).start()
        try:
            line = f"127.0.0.1:{target.server_port} service=shop profiles=mutex interval=1s"
            gateway = cluster.node("gateway", "--scrape", line).start()
            wait_for(lambda: gateway.metrics()["stackwell_scrapes_total"] >= 4, "four scrapes")
            assert len(gateway.get("/v1/targets", health="up").ok()["targets"]) == 1
            gateway.stop()
        finally:
            target.shutdown()
    cluster.settle()
    assert cluster.queriers[0].total("mutex:contentions:count") == 10


def test_gateways_share_what_they_discover_and_take_over_from_each_other(new_cluster, tmp_path):
    def scraped(gateway):
        return [target["labels"]["instance"] for target in gateway.get("/v1/targets").ok()["targets"]]

    names = sorted(f"copy-{number}" for number in range(40))
    cluster = new_cluster()
    with Program() as program:
        (tmp_path / "targets.json").write_text(json.dumps(
            [{"targets": [program.address], "labels": {"instance": name}} for name in names]))
        source = f"{tmp_path}/targets.json service=shop profiles=goroutine interval=5m"
        first, second = (cluster.node("gateway", "--discover", source).start() for _ in range(2))

        def are_shared():
            shares = scraped(first), scraped(second)
            return all(shares) and sorted(shares[0] + shares[1]) == names

        wait_for(are_shared, "each target at one gateway")
        first.stop()
        await_targets(second, "instance", names)
        second.stop()
