"""A gateway scrapes, and a builder turns the counters into amounts."""

import http.server
import threading
import time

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
