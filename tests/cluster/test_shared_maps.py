"""sentry-cli behind a load balancer, whose requests each reach another process."""

import json

from crash_reports import event, send
from harness import Service, wait_for
from map_files import Minified, assemble, bundle, send_chunks, sha1


def test_chunks_that_came_through_two_gateways_name_a_crash_on_every_querier(cluster):
    build = Minified("function price() { look(); }", {"price": "n"})
    send(Service(cluster.gateways[0], "shop"), event(stack=[build.frame("n", 1, "look")], release="1.0")).ok()
    whole = bundle({"~/app.js": (build.script, {}), "~/app.js.map": (json.dumps(build.map), {})})
    chunks = [whole[:100], whole[100:]]
    send_chunks(cluster.gateways[0], chunks[0]).ok()
    assert assemble(cluster.gateways[1], chunks, version="1.0")["missingChunks"] == [sha1(chunks[1])]
    send_chunks(cluster.gateways[1], chunks[1]).ok()
    for gateway in cluster.gateways:
        assert assemble(gateway, chunks, version="1.0")["state"] == "ok"
    assert all("/done-" in key for key in cluster.keys("files/pieces/"))
    for querier in cluster.queriers:
        wait_for(lambda: [group["function"] for group in querier.query("/v1/crashes")["groups"]] == ["price"], "a name")
