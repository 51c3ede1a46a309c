"""What a gateway fetches from a symbol server names a querier's answers."""

import functools
import http.server
import threading

from crash_reports import SYMBOLS
from harness import Service, wait_for
from symbol_files import AddressBatch


def test_a_querier_has_what_a_gateway_fetched(new_cluster, tmp_path):
    file = tmp_path / "served/app" / f"{32 * '1'}0/app.sym"
    file.parent.mkdir(parents=True)
    file.write_text(SYMBOLS)
    cluster = new_cluster().start("builder", "querier")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            gateway = cluster.node("gateway", "--symbol-server-url", f"http://127.0.0.1:{server.server_port}").start()
            batch = AddressBatch()
            gateway.ingest(batch.add_samples([([batch.address(40 * "1", 0x110)], 1)]), "shop")
            cluster.settle()
            wait_for(lambda: Service(cluster.queriers[0], "shop").self_values() == {"parse": 1}, "names")
        finally:
            server.shutdown()
