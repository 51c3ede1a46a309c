"""Kafka itself goes wrong: a partition loses its end, or holds what no gateway wrote."""

import subprocess
import time

from harness import wait_for


def test_a_partition_loses_its_end_and_nothing_counts_twice(new_cluster):
    cluster = new_cluster("--retry-window", "3s", "--shards", 1).start("gateway", "builder", "querier")
    gateway, querier = cluster.gateways[0], cluster.queriers[0]
    log = cluster.broker.data / f"log/{cluster.name}.uploads-0/{0:020}.log"
    gateway.ingest("long_before 1")
    time.sleep(4)
    gateway.ingest("just_before 10")
    kept_bytes = log.stat().st_size
    for _ in range(5):
        gateway.ingest("built_and_then_lost 100")
    cluster.settle()

    cluster.broker.kill()
    with log.open("r+b") as file:
        file.truncate(kept_bytes)
    cluster.broker.start()
    wait_for(lambda: "has lost its end" in cluster.builders[0].log(), "the builder to go back")
    gateway.restart()
    gateway.ingest("afterwards 1000")
    cluster.settle()
    assert querier.total() == 1511 == sum(message["total"] for message in cluster.aggregates())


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
