"""This build takes a bucket and a topic over from the last release, under load. `make test-upgrade` runs these."""

import contextlib
import gzip
import http.client
import itertools
import os
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

from crash_reports import SYMBOLS, dump, envelope, event, submit
from harness import CORPUS, PATIENCE_SECONDS, Collector, Service, wait_for
from native_builder import Batch, pb
from pprof_builder import pprof
from symbol_files import AddressBatch

RELEASE = Path(os.environ.get("RELEASE_BINARY", "RELEASE_BINARY")).resolve()
pytestmark = pytest.mark.skipif(not RELEASE.is_file(),
                                reason="it needs the last release, which `make test-upgrade` builds from git's history")

SERVICES = [f"service-{number}" for number in range(8)]
SENDERS = 3
UNREACHABLE = (OSError, http.client.HTTPException)
WITH_DICTIONARY = "stackwell_gateway_dictionary_uploads_total"
NEVER = 2**63


@dataclass
class Sent:
    """Each upload has a function of its own, so an answer shows which it has, and how often."""

    service: str
    measure: str  # a type of profile, or "crashes"
    function: str
    value: int
    acknowledged_ns: int = NEVER


def measured(querier, service, measure):
    """Each function's value, and the coverage. None if the querier is starting or gone."""
    selector = f'{{service_name="{service}"}}'
    try:
        reply = (querier.get("/v1/crashes", selector=selector, from_=0, limit=1000) if measure == "crashes" else
                 querier.get("/v1/top", selector=selector, from_=0, type=measure, limit=0))
    except UNREACHABLE:
        return None
    if reply.status == 503:
        return None
    answer = reply.ok()
    values = Counter()
    for each in answer["groups" if measure == "crashes" else "functions"]:
        values[each.get("function") or each["name"]] += each["count" if measure == "crashes" else "self"]
    return +values, answer["coverage"]


class Fleet:
    """Senders that retry at another gateway, and repeat a third of what was acknowledged, and one who checks every
    querier's answers meanwhile."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.sent = []
        self.numbers = itertools.count(1)
        self.complete_answers = Counter()  # by querier
        self.stopping = threading.Event()
        self.tasks = []

    def deliver(self, post, choices):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            with contextlib.suppress(*UNREACHABLE):
                reply = post(choices.choice(self.cluster.running("gateway")))
                if reply.status == 200:
                    return
                assert reply.status == 503, reply.body
            assert time.monotonic() < deadline
            time.sleep(0.05)

    def make(self, instance, counters, choices):
        """What to expect of an upload, and how to send it."""
        service, number, now_ns = choices.choice(SERVICES), next(self.numbers), time.time_ns()
        name, labels = f"upload_{''.join(chr(ord('g') + int(digit)) for digit in str(number))}", {"instance": instance}
        sent = [Sent(service, "samples", name, number)]
        kind = choices.choice(["native", "native", "pprof", "folded", "pyroscope", "event", "many symbols"])
        if kind == "event":
            body = envelope(event(stack=f"main;{name}"))
            return [Sent(service, "crashes", name, 1)], lambda to: to.request("POST", f"/api/{service}/envelope/", body)
        if kind == "many symbols":
            stacks = [(";".join([*(f"f{row}x{depth}" for depth in range(50)), name]), number) for row in range(24)]
            body = pprof(stacks, [("samples", "count")], time_ns=now_ns)
            return [Sent(SERVICES[0], "samples", name, 24 * number)], lambda to: to.upload(body, SERVICES[0], labels)
        if kind == "pprof":
            body = pprof([(f"main;{name}", number)], [("samples", "count")], time_ns=now_ns)
            return sent, lambda to: to.upload(body, service, labels)
        if kind == "folded":
            return sent, lambda to: to.upload(f"main;{name} {number}", service, labels, key=name)
        if kind == "pyroscope":
            return sent, lambda to: to.request("POST", "/ingest", f"main;{name} {number}", name=service,
                                               from_=now_ns // 10**9, until=now_ns // 10**9 + 1)
        # A counter that runs from the start, whose baseline must pass from builder to builder.
        if service in counters:
            sent.append(Sent(service, "alloc_space", name, number))
        counters.setdefault(service, []).append((f"main;{name}", number))
        batch = Batch(service, now_ns, instance=instance).add_samples([(f"main;{name}", number)])
        batch.add_samples(counters[service], "alloc_space", "bytes", pb.SampleType.KIND_CUMULATIVE)
        return sent, lambda to: to.upload(batch, None)

    def send(self, seed):
        choices, counters = random.Random(seed), {}
        while not self.stopping.wait(0.05):
            parts, post = self.make(f"i{seed}", counters, choices)
            self.sent += parts
            self.deliver(post, choices)
            for part in parts:
                part.acknowledged_ns = time.time_ns()
            if choices.random() < 1 / 3:
                self.deliver(post, choices)

    def check(self, querier, service, measure):
        """No answer has an upload twice, and a complete one has all that was acknowledged by the time that it names."""
        if not (answer := measured(querier, service, measure)):
            return False
        values, coverage = answer
        sent = [each for each in self.sent if (each.service, each.measure) == (service, measure)]
        assert values.items() <= {(each.function, each.value) for each in sent}
        # The release names a time for crashes by which their reports need only have been processed.
        if coverage["complete"] and not (querier.binary and measure == "crashes"):
            assert not [each for each in sent if each.function not in values and
                        each.acknowledged_ns < coverage["complete_until_ns"]], coverage
            self.complete_answers[querier] += bool(values)
        return coverage["complete"] and len(values) == len(sent)

    def watch(self):
        for service, measure in itertools.cycle(itertools.product(SERVICES, ["samples", "alloc_space", "crashes"])):
            if self.stopping.wait(0.05):
                return
            for querier in self.cluster.running("querier"):
                self.check(querier, service, measure)

    def wait_for(self, condition, what):
        """Ends at once if a sender or the checker fails."""
        wait_for(lambda: [task.result() for task in self.tasks if task.done()] or condition(), what)

    def go_on(self, uploads=80):
        wanted = len(self.sent) + uploads
        self.wait_for(lambda: len(self.sent) >= wanted, "more uploads")

    @contextlib.contextmanager
    def running(self):
        with ThreadPoolExecutor(SENDERS + 1) as threads:
            self.tasks = [threads.submit(self.watch), *(threads.submit(self.send, seed) for seed in range(SENDERS))]
            try:
                yield
            finally:
                self.stopping.set()
        for task in self.tasks:
            task.result()

    def check_totals(self):
        self.cluster.settle()
        for querier in self.cluster.running("querier"):
            for key in {(each.service, each.measure) for each in self.sent}:
                wait_for(lambda: self.check(querier, *key), f"all of {key}")
        self.cluster.wait_for_balance()
        expected, forwarded = Counter(), Counter()
        for each in self.sent:
            expected[each.service, each.measure] += each.value
        for message in self.cluster.aggregates():
            if message["kind"] == "crashes":
                forwarded[message["service_name"], "crashes"] += message["count"]
            else:
                forwarded[message["service_name"], message["type"]] += message["total"]
        assert {key: forwarded[key] for key in expected} == expected


def test_this_build_pushes_to_the_released_collector(tmp_path):
    (tmp_path / "shop.folded").write_text("main 3\n")
    collector = Collector(tmp_path / "collector", binary=RELEASE).start()
    try:
        collector.command("push", tmp_path / "shop.folded", "--service", "shop", "--separate")
        assert collector.total("samples") == 3
    finally:
        collector.stop()


def start_released(cluster, *roles):
    nodes = [cluster.node(role) for role in roles]
    for node in nodes:
        node.binary = RELEASE
        node.start()


def released(cluster, role):
    return [node for node in cluster.running(role) if node.binary]


def replace(cluster, role):
    """As a Deployment does: the successor starts first."""
    cluster.node(role).start()
    released(cluster, role)[0].stop()


def one_by_one(*roles):
    def upgrade(cluster, fleet):
        for role in roles:
            while released(cluster, role):
                replace(cluster, role)
                fleet.go_on()

    return upgrade


def all_at_once(cluster, fleet):
    for _ in range(2):
        with ThreadPoolExecutor(3) as threads:
            list(threads.map(lambda role: replace(cluster, role), cluster.nodes))
        fleet.go_on()


def with_shards_handed_back(cluster, fleet):
    """A released builder must leave alone the shards that this build has written."""
    first = cluster.node("builder").start()
    fleet.wait_for(lambda: first.metrics()["stackwell_builder_manifests_total"] >= 4, "manifests of this build")
    first.stop()
    fleet.wait_for(lambda: any("format version 2" in node.log() for node in released(cluster, "builder")), "a refusal")
    fleet.go_on()
    all_at_once(cluster, fleet)


def after_an_outage(cluster, fleet):
    """The topic has a backlog of the release's messages, one of them spilled, and then of both kinds."""
    for builder in released(cluster, "builder"):
        builder.kill()
    names = random.Random(1)
    large = "".join(f"main;{names.randbytes(4000).hex()} 1\n" for _ in range(500))
    cluster.gateways[0].ingest(gzip.compress(large.encode(), 1), "large")
    assert cluster.keys("spilled/")
    fleet.go_on(200)
    cluster.node("gateway").start()
    released(cluster, "gateway")[0].kill()
    fleet.go_on()
    cluster.node("builder").start()
    one_by_one("querier", "gateway")(cluster, fleet)
    cluster.settle()
    assert Service(cluster.queriers[-1], "large").total() == 500


UPGRADES = {"as documented": one_by_one("querier", "builder", "gateway"),
            "in reverse": one_by_one("gateway", "builder", "querier"),
            "all at once": all_at_once,
            "with shards handed back": with_shards_handed_back,
            "after an outage": after_an_outage}


def send_native_code(gateway, second):
    submit(gateway, dump(second=second), prod="desk", ver="1.0")
    batch = AddressBatch(batch_id=f"batch {second}")
    gateway.ingest(batch.add_samples([([batch.address(40 * "1", 0x110)], 1)]), "desk", time=1_700_000_000 + second)


@pytest.mark.parametrize("order", UPGRADES)
def test_a_rolling_upgrade_counts_every_upload_once(new_cluster, order):
    cluster = new_cluster()
    start_released(cluster, *2 * list(cluster.nodes))
    cluster.wait_for_balance()
    fleet = Fleet(cluster)
    with fleet.running():
        cluster.gateways[0].request("POST", "/v1/symbols", SYMBOLS.encode()).ok()
        send_native_code(cluster.gateways[1], 0)
        doomed = cluster.gateways[0].ingest("main;doomed 1", "desk")["id"]
        fleet.go_on()
        cluster.settle()
        cluster.queriers[0].request("DELETE", f"/v1/recordings/{doomed}").ok()
        fleet.wait_for(lambda: all(fleet.complete_answers[node] for node in cluster.queriers), "answers")

        UPGRADES[order](cluster, fleet)
        assert not any(released(cluster, role) for role in cluster.nodes)
        for second in 0, 1:
            send_native_code(cluster.gateways[-1], second)
        fleet.wait_for(lambda: all(fleet.complete_answers[node] for node in cluster.running("querier")), "answers")
        fleet.wait_for(lambda: cluster.gateways[-1].metrics()[WITH_DICTIONARY], "messages without symbols")
    fleet.check_totals()
    for querier in cluster.running("querier"):
        assert measured(querier, "desk", "samples")[0] == {"parse": 2}
        wait_for(lambda: measured(querier, "desk", "crashes")[0] == {"parse": 2}, "both minidumps")
    for builder in cluster.builders:
        assert "has lost" not in builder.log() and "is left out" not in builder.log()
    cluster.stop()


def test_a_retry_through_the_other_release_counts_once_in_every_format(new_cluster):
    if not CORPUS.is_dir():
        pytest.skip("the sample files in ../shared/corpus are not here")
    cluster = new_cluster()
    start_released(cluster, "gateway")
    cluster.node("gateway", "--keep-secrets").start()
    cluster.start("builder")
    formats, repeated = set(), 0
    files = [path for path in sorted(CORPUS.rglob("*"))
             if path.is_file() and path.stat().st_size < 300_000 and "fleet" not in path.parts]
    for number, (path, key) in enumerate(itertools.product(files, [None, "key"])):
        first, again = (node.upload(path, f"s{number}", time=1_700_000_000, key=key) for node in cluster.gateways)
        if first.status == again.status == 200:
            assert again.json()["id"] == first.json()["id"], path
            formats.add(first.json()["format"])
            # A crash report is known before the topic, and a Field page may be refused for want of another.
            repeated += not first.json()["format"].startswith(("minidump", "sentry", "field"))
    cluster.start("querier")
    taken = {outcome: cluster.builders[0].metrics()[f'stackwell_builder_messages_total{{outcome="{outcome}"}}']
             for outcome in ["duplicate", "lost"]}
    assert len(formats) >= 8 and taken["duplicate"] >= repeated and taken["lost"] == 0
    assert "a new upload needs a new key" not in cluster.builders[0].log()
