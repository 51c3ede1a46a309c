"""deploy/clickhouse/aggregates.sql in ClickHouse's embedded engine, fed by a real collector through a real broker."""

import importlib
import json
import random
import subprocess

import pytest

from harness import ROOT, wait_for
from kafka_broker import Broker
from native_builder import Batch
from restored_backup import send_across_a_restore

TOPIC = "stackwell.aggregates"
SECOND = 10**9
START = 1_700_000_000
LARGE = 2**63 - 1


@pytest.fixture
def broker(tmp_path):
    broker = Broker(tmp_path, message_bytes_max=2**20)
    try:
        broker.start()
        yield broker
    finally:
        broker.kill()


@pytest.fixture
def clickhouse(installed, monkeypatch, tmp_path):
    """Runs SQL, and returns its rows."""
    monkeypatch.syspath_prepend(installed("clickhouse") / "site")
    connection = importlib.import_module("chdb").connect(str(tmp_path / "clickhouse"))

    def query(text):
        return [json.loads(line) for line in connection.query(text, "JSONCompactEachRow").bytes().splitlines()]

    query("SET output_format_json_quote_64bit_integers = 0")
    yield query
    connection.close()


def web_profile(draw, version, hour):
    """More functions than a message lists, below callers that have no time of their own."""
    stacks = [f"main;handleRequest;route{n % 7};helper{n % 190};leaf{n}" for n in range(500)]
    batch = Batch("web", (START + 3600 * hour) * SECOND, 10 * SECOND, labels={"version": version})
    return batch.add_samples([(stack, int(1000 * draw.paretovariate(1))) for stack in stacks], "cpu", "nanoseconds")


def assert_release_agrees(clickhouse, collector, version):
    rows = clickhouse("SELECT name, self, total, self_bound, total_bound, instance_seconds "
                      f"FROM stackwell.top(start = 0, end = 4000000000) WHERE version = '{version}'")
    top = collector.query("/v1/top", type="cpu", limit=10000, selector=f'{{version="{version}"}}')
    stored = {each["name"]: each for each in top["functions"]}
    for name, self, total, self_bound, total_bound, instance_seconds in rows:
        function = stored.pop(name)
        assert 0 <= function["self"] - self <= self_bound and 0 <= function["total"] - total <= total_bound, name
        assert instance_seconds == 40
    assert ["handleRequest", 0, top["total"], 0, 0, 40] in rows

    [[total, self_bound, total_bound]] = clickhouse("SELECT sum(total), sum(omitted_self_max), sum(omitted_total_max) "
                                                    f"FROM stackwell.aggregates WHERE version = '{version}'")
    assert total == top["total"] and 0 < total_bound < total / 100
    assert stored and all(each["self"] <= self_bound and each["total"] <= total_bound for each in stored.values())


def test_totals_agree_with_the_store_despite_repeats_and_a_restore(start_collector, broker, clickhouse, tmp_path):
    collector = start_collector("--kafka-brokers", broker.address, "--aggregate-window", "1h")

    def wait_for_delivery():
        idle = ("stackwell_kafka_uploads_waiting", "stackwell_kafka_outbox_messages")
        wait_for(lambda: not any(map(collector.metrics().get, idle)), "the aggregates to be delivered")

    draw = random.Random(1)
    for hour in range(8):
        collector.ingest(web_profile(draw, f"1.{hour % 2}", hour), None)
    for key in "abc":
        collector.ingest(f"main {LARGE}\n", "large", key=key, time=START)
    restored = send_across_a_restore(collector, tmp_path / "backup", wait_for_delivery, original_adds=2)
    messages = [value for _, value in broker.consume(TOPIC)]

    clickhouse((ROOT / "deploy/clickhouse/aggregates.sql").read_text().replace("kafka:19092", broker.address))
    clickhouse("SYSTEM STOP MERGES stackwell.received")
    wait_for(lambda: clickhouse("SELECT uniqExact(id) FROM stackwell.received") == [
        [len({json.loads(message)["id"] for message in messages})]], "every message")
    [[before]] = clickhouse("SELECT count() FROM stackwell.received")
    subprocess.run(["kcat", "-P", "-b", broker.address, "-t", TOPIC], input=b"\n".join(messages), check=True)
    wait_for(lambda: clickhouse("SELECT count() FROM stackwell.received")[0][0] > before, "the repeats")

    assert clickhouse("SELECT service_name, sum(total) FROM stackwell.aggregates WHERE service_name != 'web' "
                      "GROUP BY 1 ORDER BY 1") == [["large", 3 * LARGE], ["restored", restored]]
    assert clickhouse("SELECT name, sum(self), sum(total) FROM stackwell.functions WHERE service_name = 'restored' "
                      "GROUP BY 1 ORDER BY 1") == [["main", 0, restored], ["work", restored, restored]]
    assert clickhouse("SELECT count() FROM stackwell.superseded_steps")[0][0] > 0
    for version in ("1.0", "1.1"):
        assert_release_agrees(clickhouse, collector, version)
