"""Totals stay exact, in queries and in the aggregates, whatever fails under load."""

import contextlib
import http.client
import itertools
import random
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import PATIENCE_SECONDS, wait_for
from native_builder import Batch, pb

SERVICES = [f"service-{number}" for number in range(8)]
SENDERS = 4
INSTANCE_NUMBERS = itertools.count()
RACES_LOST = "stackwell_builder_races_lost_total"


class Load:
    """Senders that retry as a client does, at the other gateway, and now and then repeat what was acknowledged."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.sent = Counter()  # by service and type
        self.acknowledged = self.refused = 0
        self.lock = threading.Lock()
        self.stopping = threading.Event()

    def deliver(self, batch, first):
        deadline = time.monotonic() + PATIENCE_SECONDS
        for gateway in itertools.islice(itertools.cycle(self.cluster.gateways), first, None):
            with contextlib.suppress(OSError, http.client.HTTPException):
                reply = gateway.upload(batch, None)
                if reply.status == 200:
                    return
                assert reply.status == 503 and reply.headers["Retry-After"], reply.body
            self.refused += 1
            assert time.monotonic() < deadline
            time.sleep(0.1)

    def send(self, instance):
        """Each batch has an amount, and a counter that runs from the start, whose baseline must never be lost."""
        choices = random.Random(instance)
        counters = {}
        while not self.stopping.wait(0.04):
            service, amount, growth = choices.choice(SERVICES), choices.randrange(1, 10**6), choices.randrange(10**6)
            counters[service] = counters[service] + growth if service in counters else (growth := 0) + 1
            batch = Batch(service, time.time_ns(), instance=f"i{instance}")
            batch.add_samples([(f"main;work{amount % 50}", amount)])
            batch.add_samples([("main;grow", counters[service])], "alloc_space", "bytes", pb.SampleType.KIND_CUMULATIVE)
            gateway = choices.randrange(2)
            self.deliver(batch, gateway)
            if choices.random() < 0.2:
                self.deliver(batch, 1 - gateway)
            with self.lock:
                self.sent.update({(service, "samples"): amount, (service, "alloc_space"): growth})
                self.acknowledged += 1

    def go_on(self, uploads=60):
        wanted = self.acknowledged + uploads
        wait_for(lambda: self.acknowledged >= wanted, "more uploads")

    @contextlib.contextmanager
    def running(self):
        self.stopping.clear()
        with ThreadPoolExecutor(SENDERS) as threads:
            senders = [threads.submit(self.send, next(INSTANCE_NUMBERS)) for _ in range(SENDERS)]
            try:
                self.go_on()
                yield
                self.go_on()
            finally:
                self.stopping.set()
                for sender in senders:
                    sender.result()
        self.check()

    def check(self):
        self.cluster.settle()
        for querier in self.cluster.running("querier"):
            tops = {key: querier.query("/v1/top", type=key[1], selector=f'{{service_name="{key[0]}"}}')
                    for key in self.sent}
            assert {key: top["total"] for key, top in tops.items()} == self.sent
            assert all(top["coverage"]["complete"] for top in tops.values())
        self.cluster.wait_for_balance()
        forwarded = Counter()
        for message in self.cluster.aggregates():
            forwarded[message["service_name"], message["type"]] += message["total"]
        assert +forwarded == +self.sent


@pytest.fixture(scope="module")
def load(cluster):
    return Load(cluster)


def taken(cluster, outcome):
    return sum(node.metrics()[f'stackwell_builder_messages_total{{outcome="{outcome}"}}']
               for node in cluster.running("builder"))


def test_retries_go_to_the_other_gateway(cluster, load):
    with load.running():
        pass
    assert taken(cluster, "stored") == load.acknowledged and taken(cluster, "duplicate") > 0


@pytest.mark.parametrize("role", ["gateway", "querier", "builder"])
def test_a_process_is_killed(cluster, load, role):
    victim = cluster.nodes[role][0]
    with load.running():
        victim.kill()
        load.go_on()
        if role == "builder":
            cluster.wait_for_balance()
        victim.start(same_port=True)


def test_a_builder_sleeps_past_its_rebalance(cluster, load):
    sleeper, other = cluster.builders
    with load.running():
        sleeper.process.send_signal(signal.SIGSTOP)
        try:
            cluster.wait_for_balance(other)
            cluster.settle()
            lost_before = other.metrics()[RACES_LOST]
        finally:
            sleeper.process.send_signal(signal.SIGCONT)
        wait_for(lambda: sleeper.metrics()[RACES_LOST] + other.metrics()[RACES_LOST] > lost_before
                 or "no longer building" in sleeper.log(), "the sleeper to find out")
        cluster.wait_for_balance()


def test_a_builder_joins_and_leaves(cluster, load):
    with load.running():
        newcomer = cluster.node("builder").start()
        cluster.wait_for_balance()
        wait_for(lambda: newcomer.metrics()['stackwell_builder_messages_total{outcome="stored"}'], "its first upload")
        newcomer.stop()


def test_two_builders_both_believe_that_they_own_every_shard(cluster, load):
    with load.running():
        rival = cluster.node("builder", "--kafka-property", "group.id=rival").start()
        wait_for(lambda: rival.metrics()[RACES_LOST] >= 6, "the shards to change hands again and again")
        rival.kill()


def test_the_broker_restarts(cluster, load):
    with load.running():
        cluster.broker.kill()
        acknowledged = load.acknowledged + SENDERS
        time.sleep(1)
        assert load.acknowledged <= acknowledged
        cluster.broker.start()


def test_the_bucket_is_unreachable_for_a_while(cluster, load):
    def complete_until_ns():
        reply = cluster.queriers[0].query("/v1/pauses", selector='{service_name="none"}')
        return reply["coverage"]["complete_until_ns"]

    with load.running():
        cluster.s3.kill()
        gone_ns, refused = time.time_ns(), load.refused
        for builder in cluster.running("builder"):
            before = builder.metrics()["stackwell_builder_failures_total"]
            wait_for(lambda: builder.metrics()["stackwell_builder_failures_total"] > before + 4, "failures to publish")
        load.go_on()
        assert load.refused == refused and complete_until_ns() < gone_ns
        cluster.s3.start()


def test_a_new_querier_agrees_and_what_was_replaced_is_swept(cluster, load):
    cluster.node("querier", "--cache-size", "64KiB").start()
    load.check()
    assert cluster.queriers[-1].metrics()["stackwell_bucket_cache_bytes"] <= 65536
    assert taken(cluster, "lost") == taken(cluster, "refused") == 0

    def replaced():
        time.sleep(0.5)
        return ([key for key in cluster.keys("manifests/0/") if key.endswith("/999999999999999")]
                + [key for key in cluster.keys("chunks/") if key.split("/")[2].startswith(("1-", "2-", "3-"))])

    # A key goes once two sweeps by one owner, ten delays apart, have found it unused.
    wait_for(lambda: not replaced(), "the first manifest and the first chunks to be swept")
