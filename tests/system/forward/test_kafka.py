"""The forwarder, against a real broker and a real consumer."""

import http.server
import json
import random
import secrets
import shutil
import signal
import threading
from collections import Counter
from time import time_ns

import pytest

from crash_reports import SYMBOLS, crash, dump, settle, submit
from finding_reports import finding, id_of, report, set_muted
from harness import run_command, wait_for
from kafka_broker import Broker
from native_builder import Batch, load_schema, pb
from pprof_builder import pprof
from restored_backup import send_across_a_restore
from symbol_files import AddressBatch, send, sym

Aggregate = load_schema("aggregate").Aggregate
SECOND = 10**9
START = 1_700_000_000
WAITING = "stackwell_kafka_uploads_waiting"
OUTBOX_MESSAGES = "stackwell_kafka_outbox_messages"
OUTBOX_BYTES = "stackwell_kafka_outbox_bytes"
DELIVERED = "stackwell_kafka_messages_delivered_total"
REFUSED = "stackwell_kafka_messages_refused_total"
ENVELOPE = {"id", "tenant", "service_name", "labels", "window_start", "window_seconds", "kind"}
NOT_IN_REPLIES = {"omitted_self_max", "omitted_total_max", "instance_seconds"}


@pytest.fixture(scope="session")
def session_broker(tmp_path_factory):
    broker = Broker(tmp_path_factory.mktemp("broker"))
    yield broker
    broker.kill()


@pytest.fixture
def broker(session_broker):
    if not session_broker.process:
        session_broker.start()
    return session_broker


def from_protobuf(message):
    """What docs/reference/kafka-messages.md says that the JSON form of this message is."""
    if isinstance(message, Aggregate.Sum):
        return (message.high << 64) + message.low
    if not hasattr(message, "DESCRIPTOR"):
        return message
    fields = {}
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        if field.name == "labels":
            fields["labels"] = dict(value)
        elif field.label == field.LABEL_REPEATED:
            fields[field.name] = [from_protobuf(item) for item in value]
        elif not field.message_type or message.HasField(field.name):
            fields.update(from_protobuf(value) if field.containing_oneof else {field.name: from_protobuf(value)})
    return fields


class Topic:
    """A new topic, and a consumer of it that does what docs/reference/kafka-messages.md tells one to."""

    def __init__(self, broker):
        self.broker = broker
        self.name = "test." + secrets.token_hex(6)
        self.records = []

    def flags(self, *more, address=None, window="1s"):
        return ["--kafka-brokers", address or self.broker.address, "--kafka-topic", self.name,
                "--aggregate-window", window, *more]

    def read(self, *collectors):
        """Waits until the collectors have delivered everything, and returns each message once."""
        for collector in collectors:
            wait_for(lambda: not any(map(collector.metrics().__getitem__, (WAITING, OUTBOX_MESSAGES))), "delivery")
        self.records = self.broker.consume(self.name)
        seen, messages = {}, []
        for key, value in self.records:
            message = json.loads(value) if value[:1] == b"{" else from_protobuf(Aggregate.FromString(value))
            assert key.decode() == f"{message['tenant']}/{message['service_name']}"
            if message["id"] not in seen:
                messages.append(message)
            assert seen.setdefault(message["id"], value) == value
        return messages


@pytest.fixture
def topic(broker):
    return Topic(broker)


def having(messages, **fields):
    return [message for message in messages if all(message.get(name) == value for name, value in fields.items())]


def total(messages, **fields):
    return sum(message["total"] for message in having(messages, kind="profile", **fields))


def add_up(entries):
    """The sums of the integers in some messages or entries. Lists become dictionaries by name."""
    sums, lists = Counter(), {}
    for entry in entries:
        for field, value in entry.items():
            if isinstance(value, list):
                for item in value:
                    lists.setdefault(field, {}).setdefault((item["name"], item.get("held")), []).append(item)
            elif isinstance(value, int) and field not in ENVELOPE | NOT_IN_REPLIES:
                sums[field] += value
    return {**sums, **{field: {key: add_up(items) for key, items in named.items()} for field, named in lists.items()}}


def assert_agrees(added, reply):
    """Every sum is the reply's field of the same name, and every list has the same names."""
    for field, value in added.items():
        if isinstance(value, dict):
            entries = {(entry["name"], entry.get("held")): entry for entry in reply[field]}
            assert value.keys() == entries.keys(), field
            for key, entry in entries.items():
                assert_agrees(value[key], entry)
        else:
            assert value == reply[field], field


def assert_groups_agree(messages, reply):
    added = Counter()
    for group in (group for message in messages for group in message["groups"]):
        added.update({(group["id"], group["title"], field): group[field] for field in ("count", "unhandled")})
    assert added == Counter({(group["id"], group["title"], field): group[field]
                             for group in reply["groups"] for field in ("count", "unhandled")})


def assert_profile_agrees(messages, collector, type, **query):
    added = add_up(having(messages, kind="profile", type=type))
    assert added.pop("other") + sum(function["self"] for function in added["functions"].values()) == added["total"]
    assert_agrees(added, collector.query("/v1/top", type=type, limit=10000, **query))


def bucket_of(value):
    shift = max(0, value.bit_length() - 7)
    return 64 * shift + (value >> shift)


def assert_histograms_hold(histograms, values):
    merged = Counter()
    for histogram in histograms:
        merged.update(dict(zip(histogram["buckets"], histogram["counts"], strict=True)))
    assert merged == Counter(map(bucket_of, values))
    assert sum(each["count"] for each in histograms) == len(values)
    assert sum(each["sum"] for each in histograms) == sum(values)
    assert (min(each["min"] for each in histograms), max(each["max"] for each in histograms)) == (
        min(values), max(values))


def busy_recording(draw, instance):
    """Records of every kind, in no order of time, from a second before its start to four after."""
    batch = Batch("app", START * SECOND, 4 * SECOND, instance=instance)
    message, main = batch.message, batch.track("main", main=True)

    def time():
        return draw.randrange(-SECOND, 4 * SECOND)

    def duration():
        return draw.randrange(1, 40_000_000)

    def name(*choices):
        return batch.string(draw.choice(choices))

    stacks = ["main;draw", "main;load;parse", "main;load;load", "main", ""]
    batch.add_samples([(draw.choice(stacks), duration(), time()) for _ in range(200)], "cpu", "nanoseconds", track=main)
    for _ in range(60):
        message.render_frames.add(time_ns=time(), duration_ns=duration(), budget_ns=16_000_000, track=main,
                                  cpu_ns=duration(), gap_ns=duration(), allocated_bytes=draw.randrange(200),
                                  allocation_budget_bytes=100, unchanged=draw.random() < 0.2,
                                  causes=batch.attributes({draw.choice(["input", "timer"]): True}),
                                  holders=batch.attributes({"animation": draw.choice(["menu", "cursor"])}))
        wall_ns = duration()
        message.spans.add(time_ns=time(), wall_ns=wall_ns, self_wall_ns=wall_ns // 2, cpu_ns=wall_ns // 3, track=main,
                          name=name("layout", "paint", '"quoted"\n☃'), cut=draw.random() < 0.1)
        message.pauses.add(time_ns=time(), duration_ns=duration(), name=name("gc", "safepoint"))
        wait = message.waits.add(time_ns=time(), duration_ns=duration(), lock=name("cache", "queue"))
        wait.waiter.method, wait.waiter.track = name("get", "put"), draw.choice([main, batch.track("worker")])
        wait.holder.method = name("flush", "evict")
        message.points.add(time_ns=time(), kind=pb.Point.KIND_COUNTER, name=name("hits", "misses"),
                           amount=draw.randrange(-5, 50))
        message.points.add(time_ns=time(), kind=pb.Point.KIND_GAUGE, name=name("depth"), level=draw.randrange(99) / 4)
        message.crashes.add(time_ns=time(), name=name("SIGSEGV", "TypeError"), handled=draw.random() < 0.5)
    message.render_frames.add(time_ns=time(), track=main)
    message.pauses.add(duration_ns=7, name=name("untimed"))
    return batch


@pytest.mark.parametrize("encoding", ["json", "protobuf"])
def test_every_kind_adds_up_to_the_query(start_collector, topic, encoding):
    collector = start_collector(*topic.flags("--kafka-format", encoding))
    draw = random.Random(1)
    batches = [busy_recording(draw, f"pod-{number}") for number in range(4)]
    collector.ingest(batches[0], None)
    collector.ingest(batches[1], None)
    topic.read(collector)
    collector.restart()
    for batch in batches:
        collector.ingest(batch, None)
    messages = topic.read(collector)
    assert all(value.startswith(b"{") == (encoding == "json") for _, value in topic.records)
    assert having(messages, tenant="default", service_name="app", labels={}, window_seconds=1) == messages
    assert {message["window_start"] for message in messages} == set(range(START - 1, START + 4))

    ranges = [(START - 1, START + 4)] + [(second, second + 1) for second in range(START - 1, START + 4)]
    for first, until in ranges:
        inside = [message for message in messages if first <= message["window_start"] < until]
        assert_profile_agrees(inside, collector, "cpu", from_=first, until=until)
        for kind in ["frames", "spans", "pauses", "contention", "counters", "crashes"]:
            added = add_up(having(inside, kind=kind))
            assert added["count"] > 0 and any(isinstance(value, dict) for value in added.values())
            if kind == "crashes":
                assert_groups_agree(having(inside, kind=kind), collector.query("/v1/crashes", from_=first, until=until))
                del added["groups"]
            route = "/v1/crashes/counts" if kind == "crashes" else f"/v1/{kind}"
            assert_agrees(added, collector.query(route, from_=first, until=until))

    def records(table):
        return [record for batch in batches for record in getattr(batch.message, table)]

    def entries(kind):
        return [entry for message in having(messages, kind=kind) for entry in message[kind]]

    assert_histograms_hold([message["work"] for message in having(messages, kind="frames")],
                           [frame.duration_ns for frame in records("render_frames") if frame.duration_ns])
    assert_histograms_hold([entry["wall"] for entry in entries("spans")], [span.wall_ns for span in records("spans")])
    assert_histograms_hold([entry["duration"] for entry in entries("pauses")],
                           [pause.duration_ns for pause in records("pauses")])
    assert_histograms_hold([message["blocked"] for message in having(messages, kind="contention")],
                           [wait.duration_ns for wait in records("waits")])
    assert not any("allocated_bytes" in entry for entry in entries("spans"))

    levels = [point.level for point in records("points") if point.kind == pb.Point.KIND_GAUGE]
    gauges = entries("gauges")
    assert (sum(each["count"] for each in gauges), sum(each["sum"] for each in gauges)) == (len(levels), sum(levels))
    assert (min(each["min"] for each in gauges), max(each["max"] for each in gauges)) == (min(levels), max(levels))
    assert collector.query("/v1/gauges")["gauges"][0]["mean"] == pytest.approx(sum(levels) / len(levels))


def test_a_minidump_that_is_walked_again_is_sent_once(start_collector, topic):
    collector = start_collector(*topic.flags())
    crash_id = submit(collector, dump(), prod="app")
    before = crash(collector, crash_id)["group"]
    topic.read(collector)
    collector.request("POST", "/v1/symbols", SYMBOLS).ok()
    assert crash(collector, crash_id)["group"] != before
    collector.restart()
    [message] = having(topic.read(collector), kind="crashes")
    assert message["crashes"] == [{"name": "SIGSEGV", "count": 1, "unhandled": 1}]
    assert message["count"] == collector.query("/v1/crashes")["count"] == 1
    assert [(group["id"], group["title"]) for group in message["groups"]] == [(before["id"], before["title"])]

    [group] = collector.query("/v1/crashes")["groups"]
    submit(collector, dump(second=1), prod="app")
    settle(collector)
    sent = [each for message in having(topic.read(collector), kind="crashes") for each in message["groups"]]
    assert group["id"] == before["id"] and [each["id"] for each in sent] == 2 * [group["id"]]
    assert {each["title"] for each in sent} == {before["title"], group["title"]}


@pytest.mark.parametrize("encoding", ["json", "protobuf"])
def test_what_a_profile_message_holds(start_collector, topic, encoding):
    """Forwarding is switched on after the uploads, so that they all go in one round."""
    collector = start_collector()
    hour = START // 3600 * 3600
    collector.ingest("f;g;f;h 7\n", "c9", time=START, labels={"zone": "eu", "pod": "a"})
    collector.ingest(pprof([("a", 50), ("a;b", 40), ("c", 30), ("d", 20), ("", 1)]), "folded", time=START)
    for number in range(5):
        collector.ingest(pprof([("a", 2**63 - 1), ("b", -2**62)]), "wide", time=START + number)
    for pod, offset, value in [("a", 0, 100), ("a", 10, 100), ("b", 0, 400), ("b", 10, None)]:
        heap = pprof([("cache", value)] if value else [], types=[("inuse_space", "bytes")])
        collector.ingest(heap, "heap", time=START + offset, labels={"pod": pod})
    script = Batch("script", START * SECOND)
    for line in (1, 2):
        script.message.functions.add(name=script.string("run"), file=script.string("a.js"), start_line=line,
                                     local_name=True)
        script.message.code_frames.add(function=line)
    collector.ingest(script.add_samples([([1], 5), ([2], 3)]), None)
    messages = topic.read(collector.restart(*topic.flags("--kafka-format", encoding, "--kafka-top-functions", 3,
                                                         "--kafka-label", "zone", window="1h")))

    def only(service):
        [message] = having(messages, service_name=service)
        return message

    step, coverage = only("c9").pop("step"), only("c9").pop("coverage")
    assert step == {"epoch": step["epoch"], "from_upload": 1, "from_part": 0, "until_upload": 2, "until_part": 0}
    assert {name: value for name, value in coverage.items() if value} == {
        "complete": True, "uploads": 1, "undated_uploads": 1}
    assert only("c9") == {
        "id": only("c9")["id"], "tenant": "default", "service_name": "c9", "labels": {"zone": "eu"},
        "window_start": hour, "window_seconds": 3600, "kind": "profile", "type": "samples", "unit": "count",
        "profile": "", "value_kind": "amount", "total": 7, "other": 0,
        "omitted_self_max": 0, "omitted_total_max": 0, "instance_seconds": 0,
        "functions": [{"name": "h", "self": 7, "total": 7}, {"name": "f", "self": 0, "total": 7},
                      {"name": "g", "self": 0, "total": 7}]}
    assert [tuple(each.values()) for each in only("folded")["functions"]] == [
        ("a", 50, 90), ("b", 40, 40), ("c", 30, 30)]
    assert (only("folded")["total"], only("folded")["other"]) == (141, 21)
    assert (only("folded")["omitted_self_max"], only("folded")["omitted_total_max"]) == (20, 20)
    assert [each["self"] for each in only("wide")["functions"]] == [5 * (2**63 - 1), -5 * 2**62]
    assert only("wide")["total"] == 5 * (2**62 - 1)
    assert (only("heap")["value_kind"], only("heap")["total"]) == ("level", 600)
    assert only("heap")["level"] == {"count": 4, "series_count": 2}
    assert [(each["self"], each["definition"]["line"]) for each in only("script")["functions"]] == [(5, 1), (3, 2)]


def test_callers_keep_their_totals_and_releases_stay_apart(start_collector, topic):
    """There are more callers than --kafka-top-functions, with no self value, above three times as many leaves."""
    collector = start_collector(*topic.flags())
    framework = ";".join(f"layer{n}" for n in range(150))
    for version, scale in [("1", 1), ("2", 3)]:
        lines = [f"{framework};{'handleRequest' if n % 4 else 'idle'};leaf{n} {scale * (n + 1)}\n" for n in range(300)]
        collector.ingest("".join(lines), "web", time=START, labels={"version": version, "pod": "a"})
    messages = topic.read(collector)
    for version, scale in [("1", 1), ("2", 3)]:
        [message] = having(messages, labels={"version": version})
        listed = {each["name"]: (each["self"], each["total"]) for each in message["functions"]}
        top = collector.query("/v1/top", type="samples", limit=1000, selector=f'{{version="{version}"}}')
        stored = {each["name"]: (each["self"], each["total"]) for each in top["functions"]}
        assert listed["handleRequest"] == (0, scale * 33975)
        assert listed.items() <= stored.items() and len(listed) == 150 + 2 + 100
        assert message["omitted_self_max"] == message["omitted_total_max"] == scale * 200 == max(
            stored[name][1] for name in stored.keys() - listed.keys())


def test_profiles_carry_their_time_and_coverage(start_collector, topic):
    collector = start_collector(*topic.flags())
    timed = Batch("timed", START * SECOND + SECOND // 2, 3 * SECOND).add_samples([("a", 1, 0), ("a", 1, 2 * SECOND)])
    collector.ingest(timed, None)
    for instance in "ab":
        lossy = Batch("lossy", START * SECOND, 10 * SECOND, instance=instance).add_samples([("a", 5)])
        lossy.message.coverage.dropped_samples = 3
        collector.ingest(lossy, None)
    collector.ingest(Batch("endless", START * SECOND, 80000 * SECOND).add_samples([("a", 1, 0)]), None)
    messages = topic.read(collector)

    assert sorted((each["window_start"] - START, each["total"], each["instance_seconds"], each["coverage"]["uploads"])
                  for each in having(messages, service_name="timed")) == [
        (0, 1, 0.5, 1), (1, 0, 1, 0), (2, 1, 1, 0), (3, 0, 0.5, 0)]
    assert [each["instance_seconds"] for each in having(messages, service_name="endless")] == [80000]
    lossy = having(messages, service_name="lossy")
    assert sum(each["instance_seconds"] for each in lossy) == 20
    assert not any(each["coverage"]["complete"] for each in lossy)
    added = add_up(each["coverage"] for each in lossy)
    assert (added["dropped_samples"], added.pop("undated_uploads")) == (6, 0)
    assert_agrees(added, collector.query("/v1/top", type="samples", selector='{service_name="lossy"}')["coverage"])


def test_names_from_debug_files_reach_profiles_and_waits(start_collector, topic):
    collector = start_collector(*topic.flags())
    build = "ab" * 20
    send(collector, sym(build, "FUNC 1000 20 0 serve", "FUNC 1020 20 0 price")).ok()
    batch = AddressBatch(start_ns=START * SECOND)
    batch.add_samples([([batch.address(build, 0x1008)], 7), ([batch.address(build, 0x5000)], 2)])
    batch.message.waits.add(time_ns=0, duration_ns=5).holder.stack = batch.stack([batch.address(build, 0x1030)])
    collector.ingest(batch)
    messages = topic.read(collector)
    [profile], [waits] = having(messages, kind="profile"), having(messages, kind="contention")
    assert (profile["functions"][0]["name"], profile["coverage"]["unsymbolized_value"]) == ("serve", 2)
    assert [each["name"] for each in waits["holders"]] == ["price"]
    assert_agrees(add_up([waits]), collector.query("/v1/contention"))


def test_uploads_that_were_lost_first_are_announced(start_collector, topic):
    collector = start_collector()
    collector.ingest("a 1\n", time=START)
    collector.ingest("a 20\n", time=START)
    collector.stop()
    [chunk] = collector.data.glob("chunks/*/*.chunk")
    collector.start().ingest("a 300\n", time=START)  # first, since a service with no data left is forgotten
    collector.stop()
    chunk.unlink()
    messages = topic.read(collector.start().restart(*topic.flags()))
    assert [(each["uploads"], each["reason"]) for each in having(messages, kind="missed")] == [(2, "removed")]
    assert total(messages) == 300


def test_a_failed_scrape_is_announced_as_such(start_collector, topic):
    class FailsAfterOne(http.server.BaseHTTPRequestHandler):
        replies = []

        def do_GET(self):
            self.replies.append(500 if self.replies else 200)
            self.send_response(self.replies[-1])
            self.end_headers()
            self.wfile.write(pprof([("main", 3)], [("goroutine", "count")], time_ns()))

    with http.server.HTTPServer(("127.0.0.1", 0), FailsAfterOne) as target:
        threading.Thread(target=target.serve_forever, daemon=True).start()
        collector = start_collector(*topic.flags(), "--scrape-interval", "1s", "--scrape",
                                    f"127.0.0.1:{target.server_port} service=shop profiles=goroutine")
        wait_for(lambda: len(FailsAfterOne.replies) >= 3, "two failed scrapes")
        collector.restart(*topic.flags())
        target.shutdown()
    messages = topic.read(collector)
    missed = having(messages, kind="missed")
    assert missed == having(missed, reason="not_received", type="goroutine")
    left_out = collector.query("/v1/top", type="goroutine")["coverage"]["left_out_uploads"]
    assert sum(each["uploads"] for each in missed) == left_out > 0
    assert [(each["total"], each["level"]["count"]) for each in having(messages, kind="profile")] == [(3, 1)]
    assert "fall short" not in collector.log()


def without_overlaps(messages):
    """The rule of docs/reference/kafka-messages.md."""
    def place(message):
        step = message["step"]
        return ((message["tenant"], message["service_name"], step["epoch"]), (step["until_upload"], step["until_part"]),
                (step["from_upload"], step["from_part"]), message["id"][:16])

    starts, kept = {}, set()
    for epoch, until, start, name in sorted(set(map(place, messages)), reverse=True):
        if until <= starts.get(epoch, until):
            starts[epoch] = start
            kept.add(name)
    return [message for message in messages if message["id"][:16] in kept]


def test_a_restored_backup_that_takes_the_same_step_repeats_its_ids(start_collector, topic, tmp_path):
    collector = start_collector(*topic.flags(window="1h"))
    expected = send_across_a_restore(collector, tmp_path / "backup", lambda: topic.read(collector), original_adds=0)
    assert total(topic.read()) == expected
    assert len(topic.records) > len(topic.read())


def test_what_a_restored_backup_sends_again_can_be_told_apart(start_collector, topic, tmp_path):
    collector = start_collector(*topic.flags(window="1h"))
    expected = send_across_a_restore(collector, tmp_path / "backup", lambda: topic.read(collector), original_adds=2)
    assert total(without_overlaps(topic.read())) == expected < total(topic.read())


def test_late_data_adds_a_message_for_its_old_window(start_collector, topic):
    collector = start_collector(*topic.flags("--kafka-label", "*"))
    collector.ingest("a 1\n", time=START, labels={"a b": "x"}, key="first")
    collector.ingest("a 20\n", time=START + 500)
    before = topic.read(collector)
    assert collector.ingest("a 1\n", time=START, labels={"a b": "x"}, key="first")["duplicate"]
    collector.ingest("a 300\n", time=START, labels={"a b": "x"})
    late = [message for message in topic.read(collector) if message not in before]
    assert [(each["window_start"], each["labels"], each["total"]) for each in late] == [(START, {"a b": "x"}, 300)]
    assert total(before) == 21


def test_deletion_retracts_nothing(start_collector, topic):
    collector = start_collector(*topic.flags(window="1h"))
    sent = collector.ingest("a 1\n", time=START)["id"]
    collector.restart()
    unsent = collector.ingest("a 20\n", time=START)["id"]
    for recording in (sent, unsent):
        assert collector.request("DELETE", f"/v1/recordings/{recording}").status in (200, 204)
    collector.kill()
    collector.start()
    assert collector.total() == 0
    assert total(topic.read(collector)) == 21


def test_a_stop_does_not_wait_for_the_window_to_end(start_collector, topic):
    collector = start_collector()
    collector.ingest("a 1\n", time=START)
    topic.read(collector.restart(*topic.flags(window="1h")))
    collector.ingest("a 20\n", time=START)
    collector.stop()
    # A very busy machine may need longer than a stop allows for delivery, but the message must have been made.
    assert total(topic.read()) == 21 or "until the next start: 1" in collector.log()


def test_ids_differ_between_collectors_and_data_directories(start_collector, topic):
    first, second = start_collector(*topic.flags()), start_collector(*topic.flags())
    for collector in (first, second):
        collector.ingest("a 1\n", time=START)
    first.stop()
    shutil.rmtree(first.data)
    first.start().ingest("a 1\n", time=START)
    assert total(topic.read(first, second)) == 3


def test_a_resend_is_the_same_bytes(start_collector, topic, tmp_path):
    """Puts an outbox back after its delivery, as if a crash had come before the broker's answer."""
    collector = start_collector(*topic.flags("--kafka-property", "linger.ms=20000"))
    collector.ingest("a 5\n", time=START)
    wait_for(lambda: collector.metrics()[OUTBOX_MESSAGES], "aggregation")
    collector.kill()
    shutil.copytree(collector.data, tmp_path / "copy")
    topic.read(collector.start(*topic.flags()))
    collector.stop()
    shutil.rmtree(collector.data)
    shutil.copytree(tmp_path / "copy", collector.data)
    assert total(topic.read(collector.start(*topic.flags("--kafka-format", "protobuf", window="1m")))) == 5
    assert len(topic.records) >= 2 and len(set(topic.records)) == 1


def test_a_tiny_outbox_and_small_messages_lose_nothing(start_collector, topic):
    collector = start_collector(*topic.flags("--kafka-outbox-size", "16KiB",
                                             "--kafka-property", "message.max.bytes=2000"))
    long = Batch("app", START * SECOND).add_samples([("main;tick", 1, n * SECOND // 2) for n in range(400)])
    for number in range(200):
        long.message.spans.add(time_ns=0, wall_ns=number + 1, name=long.string(f"span {number}"))
    requests = long.track("requests", kind=pb.Track.KIND_LANE, attributes=long.attributes({"asynchronous": True}))
    long.message.spans.add(time_ns=0, wall_ns=SECOND, name=long.string("in flight"), lane=requests)
    collector.ingest(long, None)
    for number in range(20):
        collector.ingest("".join(f"main;{'function' * 5}{n} {n + 1}\n" for n in range(90)), "app", time=START + number)
    messages = topic.read(collector)
    assert max(len(key) + len(value) for key, value in topic.records) <= 2000
    assert total(messages) == collector.total() == 400 + 20 * 4095
    assert any(message["other"] for message in having(messages, kind="profile"))
    for message in having(messages, kind="profile"):
        assert message["other"] + sum(function["self"] for function in message["functions"]) == message["total"]
    assert len(having(messages, kind="spans")) > 1
    assert_agrees(add_up(having(messages, kind="spans")), collector.query("/v1/spans", limit=1000))


def test_a_message_that_the_broker_refuses_is_kept_and_blocks_nothing(start_collector, topic):
    """This broker takes 100 kB after compression, which is less than the collector assumes."""
    collector = start_collector(*topic.flags("--kafka-property", "compression.type=none"))
    collector.ingest("small 1\n", time=START)
    collector.ingest("".join(f"{'x' * 4000}{n} 10\n" for n in range(50)), time=START + 1)
    collector.ingest("small 2\n", time=START + 2)
    assert total(topic.read(collector)) == 3
    assert collector.metrics()[REFUSED] == 1
    assert "was refused: Broker: Message size too large" in collector.log()
    assert total(topic.read(collector.restart(*topic.flags()))) == 503


def test_properties_reach_sasl_and_tls_and_never_the_log(start_collector, topic, broker):
    def flags(password):
        properties = {"security.protocol": "sasl_ssl", "ssl.ca.location": broker.data / "certificate.pem",
                      "sasl.mechanism": "PLAIN", "sasl.username": "stackwell", "sasl.password": password,
                      "debug": "security,conf"}
        more = [part for name, value in properties.items() for part in ("--kafka-property", f"{name}={value}")]
        return topic.flags(*more, "--log-level", "debug", address=broker.sasl_address)

    collector = start_collector(*flags("not-the-password"))
    collector.ingest("a 5\n", time=START)
    wait_for(lambda: "Authentication failed" in collector.log(), "the broker to refuse the password")
    assert collector.metrics()[DELIVERED] == 0
    collector.kill()
    assert total(topic.read(collector.start(*flags(broker.password)))) == 5
    for value in ("not-the-password", broker.password, "certificate.pem"):
        assert value not in collector.log()


def test_a_new_password_is_taken_up_without_a_restart(start_collector, topic, broker, tmp_path):
    (tmp_path / "username").write_text("stackwell\n")
    (tmp_path / "password").write_text("not-the-password")
    flags = [f"--kafka-{name}-file={tmp_path / name}" for name in ("username", "password")]
    flags += [f"--kafka-property={each}" for each in [
        "security.protocol=sasl_ssl", f"ssl.ca.location={broker.data}/certificate.pem", "sasl.mechanism=PLAIN"]]
    collector = start_collector(*topic.flags(*flags, address=broker.sasl_address))
    collector.ingest("a 5\n", time=START)
    wait_for(lambda: "Authentication failed" in collector.log(), "the broker to refuse the password")
    (tmp_path / "password").write_text("not-the\npassword")
    collector.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "password must hold one line" in collector.log(), "the refusal")
    (tmp_path / "password").write_text(broker.password + "\n")
    assert total(topic.read(collector)) == 5
    assert collector.metrics()["stackwell_reload_failing"] == 0
    assert "not-the" not in collector.log() and broker.password not in collector.log()


@pytest.mark.parametrize("flags, complaint", [
    (["--kafka-password-file", "hunter2"], "go together"),
    (["--kafka-property", "sasl.pasword=hunter2"], 'no property "sasl.pasword"'),
    (["--kafka-topic", "two words"], "cannot be a Kafka topic"),
    (["--aggregate-window", "1500ms"], "whole"),
])
def test_a_wrong_option_stops_the_start(broker, tmp_path, flags, complaint):
    result = run_command("serve", "--listen", "127.0.0.1:0", "--data", tmp_path, "--kafka-brokers", broker.address,
                         *flags, check=False)
    assert result.returncode != 0 and complaint in result.stderr and "hunter2" not in result.stderr


def test_the_fleet_adds_up_to_the_query(start_collector, topic, corpus):
    collector = start_collector(*topic.flags("--kafka-top-functions", 10000, "--kafka-property",
                                             "compression.type=zstd", window="10m"))
    for path in sorted((corpus / "fleet").glob("*/cpu-*.pb.gz"))[::20]:
        collector.ingest(path, "fleet")
    collector.restart()
    assert_profile_agrees(topic.read(collector), collector, "cpu")


def test_totals_survive_an_outage_and_kills(start_collector, topic, broker):
    outbox_bytes = 32 * 1024
    collector = start_collector(*topic.flags("--kafka-outbox-size", outbox_bytes))
    draw = random.Random(2)
    sent = Counter()

    def upload_some(count):
        for _ in range(count):
            service, value = draw.choice(["api", "web", "db"]), draw.randrange(1, 1000)
            body = f"main;f{draw.randrange(9)} {value}\nmain;g;g 1\n"
            collector.ingest(body, service, time=START + draw.randrange(600), key=secrets.token_hex(8))
            sent[service] += value + 1

    upload_some(30)
    wait_for(lambda: collector.metrics()[DELIVERED], "a first delivery")
    killer = threading.Thread(target=broker.kill)
    killer.start()
    upload_some(30)
    killer.join()

    for _ in range(2):
        upload_some(80)
        wait_for(lambda: collector.metrics()[OUTBOX_MESSAGES], "aggregation")
        collector.kill()
        collector.start()
    wait_for(lambda: "the outbox is full" in collector.log(), "the outbox to fill")
    upload_some(20)
    metrics = collector.metrics()
    assert metrics[WAITING] >= 20 and outbox_bytes / 2 < metrics[OUTBOX_BYTES] <= outbox_bytes
    assert collector.log().count("Connection refused") in range(1, 20)

    broker.start()
    wait_for(lambda: collector.metrics()[DELIVERED], "deliveries to resume")
    for _ in range(3):
        upload_some(20)
        collector.kill()
        collector.start()
    messages = topic.read(collector)
    for service, expected in sent.items():
        assert total(messages, service_name=service) == expected
        assert_profile_agrees(having(messages, service_name=service), collector, "samples",
                              selector=f'{{service_name="{service}"}}')
    assert "fall short" not in collector.log()


def test_findings_open_and_close(start_collector, topic):
    collector = report(start_collector(*topic.flags("--kafka-format", "protobuf")), finding(1, cores=1.5))
    delivered = 'stackwell_notifications_delivered_total{receiver="kafka"}'
    wait_for(lambda: collector.metrics()[delivered] == 1, "the opening")
    set_muted(collector, 1).ok()
    wait_for(lambda: collector.metrics()[delivered] == 2, "the closing")
    opened, closed = topic.read()
    assert [(each["kind"], each["event"], each["finding"]["id"], each["finding"]["state"], each["labels"])
            for each in (opened, closed)] == [("findings", "opened", id_of(1), "open", {"version": "1.5"}),
                                              ("findings", "closed", id_of(1), "muted", {"version": "1.5"})]
    assert opened["finding"]["cost"]["cores"] == 1.5 and opened["finding"]["link"].startswith(collector.url)
