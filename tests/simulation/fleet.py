"""The senders. Each is a generator that yields how many ticks it sleeps, and tells the truth what it has sent."""

import collections
import heapq
import itertools

from crash_reports import envelope, event
from pprof_builder import pprof
from truth import DAY, HOUR, MINUTE, Truth
from world import SECOND

# Under a minute, so that the collector takes it for time that passed.
TICK = 50
TENANTS = "quiet", "fleet", "noisy"
HEAP_TYPES = ("alloc_space", "bytes"), ("inuse_space", "bytes")


def ticks(seconds):
    return max(seconds // TICK, 1)


class Fleet:
    def __init__(self, world, random):
        self.world, self.clocks, self.random = world, world.clocks, random
        self.truths = collections.defaultdict(Truth)  # by tenant and service
        self.counts = collections.Counter()
        self.kill_next = False  # the collector is killed while it has the next upload
        self.numbers = itertools.count()
        self.sleepers = []
        self.spawn(self.heartbeat())
        for interval in 10 * MINUTE, HOUR:
            self.spawn(self.pod("quiet", "shop", interval, lifetime=365 * DAY))
        for service, interval in ("api", 2 * TICK), ("api", 10 * MINUTE), ("worker", 10 * MINUTE), ("worker", HOUR):
            self.spawn(self.replica(service, interval))
        for sender in self.skewed_pods(), self.previews(), self.crashes("quiet", "shop"), self.noise():
            self.spawn(sender)

    def spawn(self, sender, after_ticks=1):
        heapq.heappush(self.sleepers, (self.clocks.now + after_ticks * TICK, next(self.numbers), sender))

    def tick(self):
        self.clocks.advance(TICK)
        while self.sleepers[0][0] <= self.clocks.now:
            sender = heapq.heappop(self.sleepers)[2]
            if sleep := next(sender, 0):
                self.spawn(sender, sleep)

    def send(self, tenant, path, body, repeatable=True, **parameters):
        if self.kill_next and repeatable:
            self.kill_next = False
            self.world.begin_call(tenant, path, body, parameters)
            self.world.collector.kill()
            self.world.start()
        self.world.call(tenant, path, body, **parameters)
        self.counts["uploads"] += 1
        if repeatable and self.random.random() < 0.02:
            delay = self.random.choice([0, 20 * MINUTE, 2 * HOUR])
            self.spawn(self.retry(tenant, path, body, parameters), ticks(delay))

    def retry(self, tenant, path, body, parameters):
        """Of an upload whose reply was lost."""
        self.world.call(tenant, path, body, **parameters)
        self.counts["retries"] += 1
        yield 0

    def send_cpu(self, tenant, service, instance, time, functions):
        values = {name: self.random.randint(1, 10**9) for name in functions}
        body = pprof([(f"main;{name}", value) for name, value in values.items()], [("cpu", "nanoseconds")],
                     time * SECOND, 10 * SECOND)
        # A time that cannot be right gives way to the arrival, and is no help in knowing a repeat.
        believable = time < self.clocks.now + DAY
        self.send(tenant, "/v1/ingest", body, believable, service=service, label=f"instance={instance}")
        self.truths[tenant, service].add("cpu", time if believable else self.clocks.now - 10, values)

    def heartbeat(self):
        while True:
            self.send_cpu("quiet", "beat", "only", self.clocks.now, ["beat"])
            yield 1

    def pod(self, tenant, service, interval, lifetime, skew=0, slips=0):
        """Sends CPU profiles, and heap profiles with a cumulative counter and a level. `slips` is how often one of
        those is stamped hours ahead."""
        instance, truth = f"pod-{next(self.numbers)}", self.truths[tenant, service]
        self.counts["pods"] += 1
        allocated = collections.Counter()
        for turn in range(max(lifetime // interval, 1)):
            time = self.clocks.now + skew
            self.send_cpu(tenant, service, instance, time, self.random.sample(["parse", "draw", "load", "save"], 2))
            growth = {name: self.random.randint(1000, 1999) for name in ("cache", "buffers")}
            if allocated["buffers"] > 4000 and self.random.random() < 0.01:
                allocated.clear()  # its process restarts
            allocated.update(growth)
            if turn and self.random.random() < slips:
                time += 8 * HOUR + 7
            live = self.random.randint(1, 10**8)
            body = pprof([(f"main;{name}", [value, live * (name == "cache")]) for name, value in allocated.items()],
                         HEAP_TYPES, time * SECOND)
            self.send(tenant, "/v1/ingest", body, service=service, label=f"instance={instance}", cumulative=True)
            truth.add("alloc_space", time, growth if turn else {})
            truth.add_snapshot(instance, time, live)
            yield ticks(interval)

    def replica(self, service, interval):
        """One pod after another, with clocks that are a little off."""
        while True:
            yield from self.pod("fleet", service, interval, self.random.randint(HOUR // 2, 12 * HOUR),
                                skew=self.random.randint(-3 * MINUTE, 3 * MINUTE))
            yield ticks(self.random.choice([0, 0, HOUR]))

    def skewed_pods(self):
        while True:
            skew, slips = self.random.choice([(8 * HOUR, 0), (-2 * DAY, 0), (0, 0.05)])
            yield from self.pod("fleet", "edge", 10 * MINUTE, 4 * HOUR, skew, slips)
            if not self.clocks.error:
                self.send_cpu("fleet", "edge", "no-clock", self.clocks.now + 365 * DAY, ["lost"])

    def previews(self):
        """Services that live for an hour or two, and never return."""
        while True:
            self.spawn(self.pod("fleet", f"preview-{next(self.numbers)}", 10 * MINUTE, 2 * HOUR))
            yield ticks(self.random.randint(HOUR, 3 * HOUR))

    def crash(self, tenant, service, attachment_bytes):
        report = event(timestamp=self.clocks.now, event_id=self.random.randbytes(16).hex())
        attachment = {"type": "attachment", "filename": "log"}, self.random.randbytes(attachment_bytes)
        self.send(tenant, f"/api/{service}/envelope/", envelope(report, attachment))
        self.truths[tenant, service].add("crashes", self.clocks.now, {"count": 1})

    def crashes(self, tenant, service):
        while True:
            self.crash(tenant, service, 100)
            yield ticks(self.random.randint(HOUR, 4 * HOUR))

    def noise(self):
        """Bursts that are each larger than the disk: crashes, profiles with new names, and pods that send their
        counters once."""
        counters = pprof([(f"main;a{number % 60};b{number}", number + 1) for number in range(3000)], HEAP_TYPES[:1])
        while True:
            yield ticks(self.random.randint(6 * HOUR, 18 * HOUR))
            for _ in range(ticks(3 * HOUR)):
                self.crash("noisy", "storm", 120_000)
                self.send_cpu("noisy", "storm", "only", self.clocks.now,
                              [self.random.randbytes(500).hex() for _ in range(30)])
                for _ in range(4):
                    self.counts["pods"] += 1
                    self.send("noisy", "/v1/ingest", counters, False, service="churn", cumulative=True,
                              label=f"instance=pod-{next(self.numbers)}")
                yield 1
            yield ticks(DAY)
