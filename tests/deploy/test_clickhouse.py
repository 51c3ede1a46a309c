"""deploy/clickhouse/aggregates.sql in ClickHouse's embedded engine, fed by a real collector through a real broker."""

import subprocess

import chdb
import pytest

from harness import ROOT, Collector, wait_for
from kafka_broker import Broker

TOPIC = "stackwell.aggregates"
LARGE = 2**63 - 1


@pytest.fixture
def broker(tmp_path):
    broker = Broker(tmp_path)
    try:
        broker.start()
        yield broker
    finally:
        broker.kill()


def test_messages_that_arrive_twice_count_once(broker, tmp_path):
    collector = Collector(tmp_path / "collector", "--kafka-brokers", broker.address, "--aggregate-window", "1s").start()
    try:
        collector.ingest("main;parse 7\nmain 2\n", "api", time=1700000000)
        collector.ingest("main;parse 7\nmain 2\n", "api", time=1700000100)
        for key in "abc":
            collector.ingest(f"main {LARGE}\n", "large", key=key, time=1700000000)
        idle = ("stackwell_kafka_uploads_waiting", "stackwell_kafka_outbox_messages")
        wait_for(lambda: not any(map(collector.metrics().get, idle)), "the aggregates to be delivered")
    finally:
        collector.stop()
    messages = [value for _, value in broker.consume(TOPIC)]

    clickhouse = chdb.connect(str(tmp_path / "clickhouse"))

    def query(text):
        return clickhouse.query(text, "TabSeparated").bytes().decode().split()

    def wait_for_rows(count):
        wait_for(lambda: query("SELECT count() FROM stackwell.received") == [str(count)], f"{count} rows")

    try:
        query((ROOT / "deploy/clickhouse/aggregates.sql").read_text().replace("kafka:19092", broker.address))
        query("SYSTEM STOP MERGES stackwell.received")
        wait_for_rows(len(messages))
        subprocess.run(["kcat", "-P", "-b", broker.address, "-t", TOPIC], input=b"\n".join(messages), check=True)
        wait_for_rows(2 * len(messages))

        assert query("SELECT service_name, sum(total) FROM stackwell.aggregates GROUP BY 1 ORDER BY 1") == [
            "api", "18", "large", str(3 * LARGE)]
        assert query("SELECT name, sum(self), sum(total) FROM stackwell.functions WHERE service_name = 'api' "
                     "GROUP BY 1 ORDER BY 1") == ["main", "4", "18", "parse", "14", "14"]
    finally:
        clickhouse.close()
