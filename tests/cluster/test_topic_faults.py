"""Kafka itself goes wrong: a partition loses its end, or holds what no gateway wrote."""

import random
import socket
import struct
import subprocess
import time

from field_capture import PAGES
from harness import run_command, wait_for
from pprof_builder import pprof
from pyroscope_senders import PUSH_PATH, push_series


def log_of(cluster):
    return cluster.broker.data / f"log/{cluster.name}.uploads-0/{0:020}.log"


def test_a_partition_loses_its_end(new_cluster):
    """Nothing counts twice, and what takes the lost offsets before a builder looks is reported. The clusters share one
    restart of the broker: the first builder sees the shorter partition, the second is suspended until it has grown
    again, and the third is replaced meanwhile."""
    clusters = [new_cluster("--retry-window", "3s", "--shards", 1).start("gateway", "builder", "querier")
                for _ in range(3)]
    watching, suspended, replaced = clusters
    for cluster in clusters:
        cluster.gateways[0].ingest("long_before 1")
    time.sleep(4)
    kept_bytes = []
    for cluster in clusters:
        cluster.gateways[0].ingest("just_before 10")
        kept_bytes.append(log_of(cluster).stat().st_size)
        for _ in range(5):
            cluster.gateways[0].ingest("built_and_then_lost 100")
    for cluster in clusters:
        cluster.settle()

    replaced.builders[0].stop()
    with suspended.builders[0].suspended():
        watching.broker.kill()
        for cluster, size in zip(clusters, kept_bytes):
            with log_of(cluster).open("r+b") as file:
                file.truncate(size)
        watching.broker.start()
        for cluster in suspended, replaced:
            cluster.gateways[0].restart()
            for _ in range(7):
                cluster.gateways[0].ingest("afterwards 1000")
    replaced.builders[0].start()

    wait_for(lambda: "has lost its end" in watching.builders[0].log(), "the builder to go back")
    watching.gateways[0].restart().ingest("afterwards 1000")
    watching.settle()
    top = watching.queriers[0].query("/v1/top", type="samples")
    assert top["total"] == 1511 == sum(message["total"] for message in watching.aggregates())
    assert top["coverage"]["unreadable"] == []
    for cluster in suspended, replaced:
        cluster.settle()
        top = cluster.queriers[0].query("/v1/top", type="samples")
        assert top["total"] == 2511 and not top["coverage"]["complete"]
        assert "Kafka: 5 uploads to this service's shard were lost" in top["coverage"]["unreadable"][0]
    for cluster in clusters:
        cluster.stop()


def test_a_message_that_is_no_upload_is_reported_and_passed_over(new_cluster):
    cluster = new_cluster("--shards", 1).start("gateway", "builder", "querier")
    subprocess.run(["kcat", "-P", "-b", cluster.broker.address, "-t", f"{cluster.name}.uploads"], input=b"noise\n",
                   check=True)
    cluster.gateways[0].ingest("main;work 7")
    cluster.settle()
    top = cluster.queriers[0].query("/v1/top", type="samples")
    assert top["total"] == 7 and not top["coverage"]["complete"]
    assert "1 uploads to this service's shard were lost" in top["coverage"]["unreadable"][0]


def test_an_upload_that_the_builder_refuses_shows_in_coverage(new_cluster):
    cluster = new_cluster("--max-delay", "1s").start("gateway", "builder", "querier")
    for body in "main;work 7", "main;other 5", "main;other 5":
        cluster.gateways[0].ingest(body, key="used twice")
    cluster.settle()
    top = cluster.queriers[0].query("/v1/top", type="samples")
    assert (top["total"], top["coverage"]["left_out_uploads"], top["coverage"]["complete"]) == (7, 1, False)


def test_a_field_page_whose_code_frames_never_came_shows_in_coverage(new_cluster):
    cluster = new_cluster("--shards", 1, "--max-delay", "1s").start("gateway", "builder", "querier")
    cluster.gateways[0].ingest(PAGES[2])
    cluster.settle()
    coverage = cluster.queriers[0].query("/v1/spans")["coverage"]
    assert (coverage["left_out_uploads"], coverage["complete"]) == (1, False)


def test_a_backlog_drains_without_a_pause_for_each_full_queue(new_cluster):
    """Each message fills librdkafka's queue. With its pause after each they would outlast the harness's patience."""
    cluster = new_cluster("--shards", 1, "--max-delay", "1m").start("gateway")
    names = random.Random(1)
    for _ in range(150):
        cluster.gateways[0].ingest(f"main;{names.randbytes(1200).hex()} 1")
    builder = cluster.node("builder", "--kafka-property", "queued.max.messages.kbytes=1",
                           "--kafka-property", "max.partition.fetch.bytes=1024").start()
    wait_for(lambda: builder.metrics()['stackwell_builder_messages_total{outcome="stored"}'] == 150, "the backlog")


def test_a_shard_that_is_far_behind_changes_clients_and_back_with_exact_totals(new_cluster):
    cluster = new_cluster("--shards", 1, "--max-delay", "1s").start("gateway")
    values = range(1, 1501)
    body = push_series({"service_name": "api", "__name__": "wall"},
                       *(pprof([("f", value)], [("samples", "count")]) for value in values))
    assert cluster.gateways[0].request("POST", PUSH_PATH, body, {"Content-Type": "application/proto"}).status == 200
    builder = cluster.node("builder", "--log-level", "debug").start()
    cluster.start("querier")
    cluster.gateways[0].ingest("main;later 7", "api")
    cluster.settle()
    assert cluster.queriers[0].total() == sum(values) + 7 and "shard 0 catches up" in builder.log()
    assert builder.metrics()['stackwell_builder_messages_total{outcome="duplicate"}'] == 0


def complaint(cluster, role, *flags):
    result = run_command("serve", "--role", role, "--listen", "127.0.0.1:0", "--data", cluster.directory / "data",
                         *cluster.flags, *flags, env=cluster.s3.credentials, check=False)
    assert result.returncode
    return result.stderr


def test_a_cooperative_assignment_is_refused_at_the_start(new_cluster):
    assert "must be roundrobin or range" in complaint(new_cluster(), "builder", "--kafka-property",
                                                      "partition.assignment.strategy=cooperative-sticky")


def allow(broker, kind, name, operation):
    """Sends version 1 of CreateAcls, for the user of the SASL listener."""
    def text(value):
        return struct.pack(">h", len(value)) + value.encode()

    literal = allowed = b"\3"
    request = (struct.pack(">hhi", 30, 1, 0) + text("tests") + struct.pack(">ib", 1, {"topic": 2, "group": 3}[kind]) +
               text(name) + literal + text("User:stackwell") + text("*") +
               bytes([{"read": 3, "describe": 8}[operation]]) + allowed)
    with socket.create_connection(("127.0.0.1", int(broker.address.split(":")[1]))) as connection:
        connection.sendall(struct.pack(">i", len(request)) + request)
        assert struct.unpack(">iiiih", connection.recv(18, socket.MSG_WAITALL))[3:] == (1, 0)


def test_a_missing_acl_is_named(new_cluster, broker):
    cluster = new_cluster("--shards", 1)
    topic = f"{cluster.name}.uploads"
    login = [f"--kafka-brokers={broker.sasl_address}", *(f"--kafka-property={each}" for each in [
        "security.protocol=sasl_ssl", f"ssl.ca.location={broker.data}/certificate.pem", "sasl.mechanism=PLAIN",
        "sasl.username=stackwell", f"sasl.password={broker.password}"])]
    refused = "Broker: Topic authorization failed"
    assert f"cannot describe the topic {topic}: {refused}" in complaint(cluster, "gateway", *login)
    allow(broker, "topic", topic, "describe")
    wait_for(lambda: f"cannot create the topic {topic} with 1 partitions: {refused}" in
             complaint(cluster, "gateway", *login), "the ACL to take effect")
    allow(broker, "group", f"{topic}.builders", "read")
    cluster.start("gateway")
    builder = cluster.node("builder", *login).start()
    wait_for(lambda: f"error shard 0: cannot read the topic {topic}: {refused}" in builder.log(), "the cause")

    cluster.gateways[0].ingest("main;work 7")
    allow(broker, "topic", topic, "read")
    wait_for(lambda: builder.metrics()['stackwell_builder_messages_total{outcome="stored"}'] == 1, "it to go on")
