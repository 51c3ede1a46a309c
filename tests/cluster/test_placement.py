"""Which partition an upload takes, what the bucket must do, and what becomes of old data."""

import hashlib
import http.server
import subprocess
import threading
import time

from crash_reports import dump, submit
from harness import Service, run_command, wait_for
from native_builder import Batch


def offsets(cluster):
    """How many messages each partition of the uploads' topic has had."""
    topics = [word for shard in range(4) for word in ("-t", f"{cluster.name}.uploads:{shard}:-1")]
    lines = subprocess.run(["kcat", "-Q", "-b", cluster.broker.address, *topics], check=True, capture_output=True,
                           text=True).stdout.splitlines()
    return [int(line.split()[-1]) for line in sorted(lines)]


def partitions_taken(cluster, batches):
    """Sends each batch through every gateway."""
    before = offsets(cluster)
    for batch in batches:
        for gateway in cluster.running("gateway"):
            gateway.ingest(batch, None)
    return {shard for shard, (old, new) in enumerate(zip(before, offsets(cluster))) if new > old}


def test_a_service_spreads_and_no_instance_moves(new_cluster):
    def batches(names):
        return [Batch("big", instance=name).add_samples([("main;work", 1)]) for name in names]

    cluster = new_cluster().start("gateway", "builder", "querier")
    veterans = [f"old-{number}" for number in range(12)]
    first = batches(veterans)
    [home] = partitions_taken(cluster, first)

    cluster.gateways[0].stop()
    cluster.node("gateway", "--spread", "big=3", "--spread-after", "10s").start()
    begins = time.monotonic() + 10
    assert partitions_taken(cluster, batches(veterans)) == {home}
    time.sleep(max(begins - time.monotonic(), 0))
    cluster.node("gateway", "--spread", "big=3").start()
    assert partitions_taken(cluster, first + batches(veterans)) == {home}
    assert partitions_taken(cluster, batches(f"new-{number}" for number in range(40))) == \
        {(home + step) % 4 for step in range(3)}

    cluster.settle()
    querier = cluster.queriers[0]
    assert querier.total() == 3 * 12 + 40
    assert querier.request("DELETE", "/v1/recordings", selector='{instance=~"new-.*"}', from_=0).status == 200
    cluster.settle()
    assert querier.total() == 3 * 12


def test_retention_empties_the_bucket(new_cluster):
    cluster = new_cluster("--max-delay", "1s", "--retention", "15s").start("gateway", "builder", "querier")
    cluster.gateways[0].ingest("main;work 7")
    assert wait_for(cluster.queriers[0].total, "the upload") == 7
    wait_for(lambda: cluster.queriers[0].total() == 0, "retention")
    wait_for(lambda: cluster.keys("chunks/") == [], "the sweep")
    assert [message["total"] for message in cluster.aggregates()] == [7]


def test_a_service_has_its_own_retention_and_queriers_tell_of_it(new_cluster):
    cluster = new_cluster("--max-delay", "1s", "--retention-for", "*/brief=5s").start("gateway", "builder", "querier")
    gateway = cluster.gateways[0]
    brief, lasting = (Service(cluster.queriers[0], name) for name in ("brief", "lasting"))
    reports = [submit(gateway, dump(), product=name) for name in ("brief", "lasting")]
    for name in "brief", "lasting":
        gateway.ingest("main;work 7", name)
    cluster.settle()
    wait_for(lambda: brief.total() == 0, "retention")
    assert not brief.query("/v1/top", type="samples")["coverage"]["complete"]
    assert lasting.total() == 7 and lasting.query("/v1/top", type="samples")["coverage"]["complete"]
    wait_for(lambda: [any(key.endswith(each) for key in cluster.keys("")) for each in reports] == [False, True],
             "only the brief service's report to go")


def test_a_wrong_setting_is_named_at_the_start(new_cluster, tmp_path):
    cluster = new_cluster().start("gateway")

    def complaint(*flags, **changed):
        result = run_command("serve", "--role", "gateway", "--listen", "127.0.0.1:0", "--data", tmp_path,
                             *cluster.flags, *flags, env={**cluster.s3.credentials, **changed}, check=False)
        assert result.returncode and cluster.s3.credentials["STACKWELL_S3_SECRET_KEY"] not in result.stderr
        return result.stderr

    assert "SignatureDoesNotMatch" in complaint(STACKWELL_S3_SECRET_KEY="not the secret")
    assert "NoSuchBucket" in complaint("--bucket", cluster.s3.url + "-other")
    assert "ENDPOINT/BUCKET" in complaint("--bucket", "s3://profiles")
    assert "a prefix of its own" in complaint("--upload-topic", "other")
    assert "has 4 partitions" in complaint("--bucket", f"{cluster.s3.url}/{cluster.name}-wide", "--shards", 5)
    assert "1 to 4 shards" in complaint("--spread", "api=5")


def test_a_server_that_ignores_if_none_match_is_refused(tmp_path):
    """Also checks the hash of the content, which AWS insists on and MinIO does not."""
    hashes_agree = []

    class Forgetful(http.server.BaseHTTPRequestHandler):
        def reply(self, status, body):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            hashes_agree.append(self.headers["x-amz-content-sha256"] == hashlib.sha256(sent).hexdigest())
            self.send_response(status)
            self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body)

        def do_GET(self):
            self.reply(404, b"<Error><Code>NoSuchKey</Code></Error>")

        def do_PUT(self):
            self.reply(200, b"")

    with http.server.HTTPServer(("127.0.0.1", 0), Forgetful) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            result = run_command("serve", "--role", "querier", "--listen", "127.0.0.1:0", "--data", tmp_path,
                                 "--kafka-brokers", "127.0.0.1:0", "--s3-access-key", "a", "--s3-secret-key", "b",
                                 "--bucket", f"http://127.0.0.1:{server.server_port}/bucket", check=False)
        finally:
            server.shutdown()
    assert "ignores If-None-Match" in result.stderr
    assert hashes_agree == [True] * 3
