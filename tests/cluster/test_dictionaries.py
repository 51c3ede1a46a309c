"""Messages refer to symbols in the bucket: the topic is light, and nothing is lost or unreported by it."""

import contextlib
import http.client
import itertools
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from access_tokens import make_token
from aws_proxy import AwsProxy, refusal
from fake_clock import FakeClock
from harness import Service, wait_for

SPENT = f"dictionaries/0/1700000000-{0:032}-1"
START = int(time.time()) - 60
keys = map(str, itertools.count())


@pytest.fixture(scope="module")
def cluster(new_cluster):
    cluster = new_cluster("--shards", 1, "--max-delay", "1s").start("gateway", "gateway", "builder", "querier")
    put(cluster, SPENT, "of an hour long ago")
    return cluster


def put(cluster, key, content):
    assert cluster.s3.request(f"/{cluster.name}/{key}", "-X", "PUT", "--data-binary", content, "-H",
                              "x-amz-content-sha256: UNSIGNED-PAYLOAD").returncode == 0


class Sender:
    """Each upload has the same 400 functions, whose names do not compress, and one of its own."""

    def __init__(self, service):
        names = random.Random(service)
        self.service = service
        self.functions = [names.randbytes(24).hex() for _ in range(400)]
        self.sent = Counter()

    def next_upload(self):
        key = next(keys)
        values = {name: 1 + number % 3 for number, name in enumerate([*self.functions, f"only_in_{key}"])}
        self.sent.update(values)
        return {"body": "".join(f"main;{name} {value}\n" for name, value in values.items()), "service": self.service,
                "key": key, "time": START}

    def send(self, gateway):
        """The size of its message."""
        before = gateway.metrics()["stackwell_gateway_topic_bytes_total"]
        gateway.ingest(**self.next_upload())
        return gateway.metrics()["stackwell_gateway_topic_bytes_total"] - before

    def teach(self, gateway):
        wait_for(lambda: self.send(gateway) < 4000, "a message to refer to a dictionary")

    def stored(self, cluster):
        return Service(cluster.queriers[0], self.service).self_values()


def end_of(key):
    return int(key.split("/")[-1].split("-")[0])


def taught(cluster, gateway, name, least_left=900, most_left=3600):
    """A sender that the gateway has a dictionary for, and that one's key. Its hour has so many seconds left."""
    for number in itertools.count():
        sender, before = Sender(f"{name}-{number}"), set(cluster.keys("dictionaries/"))
        assert sender.send(gateway) > 9600
        sender.teach(gateway)
        key = max(set(cluster.keys("dictionaries/")) - before)
        if least_left < end_of(key) - time.time() <= most_left:
            return sender, key


def unreadable(cluster):
    return cluster.queriers[0].query("/v1/top", type="samples")["coverage"]["unreadable"]


def test_gateways_share_a_dictionary_and_one_is_killed_while_no_builder_runs(cluster):
    first, second = cluster.gateways[:2]
    cluster.builders[0].stop()
    sender, key = taught(cluster, first, "shop")
    sender.teach(second)
    assert cluster.keys(key.rsplit("-", 1)[0]) == [key]

    sender.functions += Sender("its next version").functions
    answered = []

    def send(upload):
        try:
            answered.append(first.ingest(**upload))
        except (OSError, http.client.HTTPException):
            second.ingest(**upload)

    with ThreadPoolExecutor(4) as threads:
        sending = threads.map(send, [sender.next_upload() for _ in range(30)])
        wait_for(lambda: len(answered) >= 5, "some uploads")
        first.kill()
        list(sending)
    sender.teach(first.start())

    cluster.builders[0].start()
    cluster.settle()
    assert sender.stored(cluster) == sender.sent and unreadable(cluster) == []


def test_uploads_whose_dictionary_is_missing_or_damaged_show_in_coverage(cluster):
    cluster.builders[0].stop()
    (missing, missing_key), (damaged, damaged_key) = (
        taught(cluster, cluster.gateways[0], name) for name in ("missing", "damaged"))
    assert cluster.s3.request(f"/{cluster.name}/{missing_key}", "-X", "DELETE").returncode == 0
    put(cluster, damaged_key, "noise")
    damaged.teach(cluster.gateways[1])

    builder = cluster.builders[0].start()
    cluster.settle()
    # Of each sender, only the upload that ended the first gateway's teaching referred to that dictionary.
    for sender in missing, damaged:
        assert sum(sender.sent.values()) - sum(sender.stored(cluster).values()) == 801
    assert f"{missing_key}, is not in the bucket" in builder.log() and f"{damaged_key}, is damaged" in builder.log()
    assert "2 uploads to this service's shard were lost" in unreadable(cluster)[0]


def test_a_bucket_that_fails_to_give_a_dictionary_for_a_while_loses_no_upload(cluster, s3):
    cluster.builders[0].stop()
    sender, key = taught(cluster, cluster.gateways[0], "patient")
    replies = iter([refusal(403, "AccessDenied"), refusal(404, "NoSuchKey"), (200, {}, b""),
                    (200, {}, b"<html>Down for maintenance</html>")])
    with contextlib.closing(AwsProxy(s3)) as aws:
        aws.fault = lambda request: request.path.endswith(key) and next(replies, None)
        builder = cluster.node("builder", "--bucket", f"{aws.url}/{cluster.name}").start()
        cluster.settle()
        builder.stop()
    cluster.builders[0].start()
    assert sender.stored(cluster) == sender.sent and next(replies, None) is None


def test_tenants_share_no_dictionary(cluster, tmp_path):
    tokens = {tenant: make_token(tmp_path / "tokens", tenant, "upload,read") for tenant in ("default", "other")}
    gateway = cluster.gateways[1]
    gateway.restart(*gateway.flags, "--tokens", tmp_path / "tokens")
    ours, theirs = Sender("same"), Sender("same")
    for sender, tenant in (ours, "default"), (theirs, "other"):
        gateway.token = tokens[tenant]
        assert sender.send(gateway) > 9600
        sender.teach(gateway)
    cluster.settle()
    assert ours.stored(cluster) == ours.sent


def test_a_service_starts_again_when_its_hour_ends(cluster, tmp_path):
    """The gateway's clock is put forward, by less than S3 would refuse."""
    gateway, clock = cluster.node("gateway"), FakeClock(tmp_path)
    gateway.env = gateway.env | clock.env
    sender, key = taught(cluster, gateway.start(), "hourly", 200, 840)
    clock.set(f"+{end_of(key) + 1 - time.time():.0f}")
    assert sender.send(gateway) > 9600
    sender.teach(gateway)
    gateway.kill()  # libfaketime stretches librdkafka's timed waits, so a stop would take minutes
    assert key.replace(str(end_of(key)), str(end_of(key) + 3600)) in cluster.keys("dictionaries/")
    cluster.settle()
    assert sender.stored(cluster) == sender.sent


def test_many_services_take_bounded_memory_and_give_way_to_a_large_upload(cluster):
    """Their drafts do not all fit at once, but their dictionaries do."""
    limit = 32 << 20
    gateway = cluster.node("gateway", "--max-memory", limit).start()
    senders = [Sender(f"one-of-many-{number}") for number in range(90)]
    for sender in senders:
        gateway.ingest(**sender.next_upload())
    assert limit / 5 < gateway.metrics()["stackwell_gateway_dictionary_bytes"] <= limit / 4

    heavy = list(senders)

    def all_are_light():
        heavy[:] = [sender for sender in heavy if sender.send(gateway) >= 4000]
        return not heavy

    wait_for(all_are_light, "a dictionary for each service")
    for sender in senders:
        sender.functions = Sender(f"the next {sender.service}").functions
        gateway.ingest(**sender.next_upload())
    assert limit / 6 < gateway.metrics()["stackwell_gateway_dictionary_bytes"] <= limit / 4
    cluster.settle()
    for sender in senders[0], senders[-1]:
        assert sender.stored(cluster) == sender.sent

    large = "main;work 1\n".rjust(limit * 35 // 64, "\n")
    assert gateway.upload(large, "large").status == 503
    wait_for(lambda: gateway.upload(large, "large").status == 200, "room for a large upload")


def test_only_a_spent_dictionary_is_removed(cluster):
    needed = set(cluster.keys("dictionaries/")) - {SPENT}
    wait_for(lambda: SPENT not in cluster.keys("dictionaries/"), "the sweep")
    assert needed <= set(cluster.keys("dictionaries/"))
