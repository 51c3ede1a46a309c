"""Runs a churning fleet against the real collector, on a small disk and with little memory, while clocks jump and the
collector is stopped and killed.

It fails if the collector stays unavailable, if an answer that says it is complete differs from the truth, or if too few
answers are complete. The seed fixes all that is sent and asked, but not the collector's own timing."""

import argparse
import collections
import contextlib
import os
import random
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "system/support"))

from fleet import TENANTS, TICK, Fleet, ticks  # noqa: E402
from truth import DAY, HOUR, MINUTE  # noqa: E402
from world import TooLarge, World  # noqa: E402

# In the past, so that no file's real time makes it look old to the collector.
START = 1_700_000_000
DISK_BYTES = 32 << 20
MEMORY = "64MiB"
# The least share of each kind of answer that must be complete. Without these, marking everything would pass.
COMPLETE_SHARES = {"the quiet tenant's, within retention": 0.98, "the fleet's, of the last hours": 0.9, "others": 0.3}


class Simulation:
    def __init__(self, directory, days, seed):
        self.random = random.Random(seed)
        self.end = START + int(days * DAY)
        self.retention = max(int(days * DAY) // 4, DAY)
        self.world = World(directory, START, TENANTS, "--max-disk", DISK_BYTES, "--max-memory", MEMORY,
                           "--retention", f"{self.retention}s")
        self.clocks = self.world.clocks
        self.fleet = Fleet(self.world, self.random)
        self.asked, self.complete = collections.Counter(), collections.Counter()
        self.disk_bytes = 0
        for actor in self.reader(), self.operator(), self.bad_clock():
            self.fleet.spawn(actor)

    def ask(self, tenant, service, type, start, end):
        """The collector's answer, the truth, and the answer's coverage."""
        truth = self.fleet.truths[tenant, service]
        selection = {"selector": f'{{service_name="{service}"}}', "from": start, "until": end}
        if type == "crashes":
            answer = self.world.query(tenant, "/v1/crashes/counts", **selection)
            return answer["count"], truth.sums(type, start, end)["count"], answer["coverage"]
        answer = self.world.query(tenant, "/v1/top", type=type, limit=0, **selection)
        if type == "inuse_space":
            return answer["total"], truth.level(start, end), answer["coverage"]
        found = {each["name"]: each["self"] for each in answer["functions"] if each["self"]}
        return found, dict(truth.sums(type, start, end)), answer["coverage"]

    def check(self, tenant, service, type, age, length):
        # Halfway between ticks, where no upload that is stamped with its arrival can be.
        start = self.clocks.now - ticks(age) * TICK + TICK // 2
        end = start + ticks(length) * TICK
        try:
            found, expected, coverage = self.ask(tenant, service, type, start, end)
        except TooLarge:
            # The names of its bursts can be more than the memory holds. Nobody else may be refused.
            if tenant != "noisy":
                raise
            self.fleet.counts["queries too large"] += 1
            return
        assert found == expected or not coverage["complete"], (
            f"{type} of {tenant}/{service} from {start} until {end} is {found!s:.300} and not {expected!s:.300}, "
            f"with the coverage {coverage}")
        quiet, recent, others = COMPLETE_SHARES
        kind = others
        if tenant == "quiet" and age < self.retention - 4 * HOUR:
            kind = quiet
        elif tenant == "fleet" and service != "edge" and age <= 6 * HOUR:
            kind = recent
        # An empty answer is too easily right.
        if expected:
            self.asked[kind] += 1
            self.complete[kind] += coverage["complete"]

    def reader(self):
        while True:
            services = [key for key, truth in self.fleet.truths.items() if truth.amounts]
            lasting = [key for key in services if not key[1].startswith("preview-")]
            for choices in [lasting] * 3 + [services] if lasting else []:
                tenant, service = self.random.choice(choices)
                truth = self.fleet.truths[tenant, service]
                type = self.random.choice([*truth.amounts, *["inuse_space"] * bool(truth.snapshots)])
                age = self.random.randint(0, self.random.choice([HOUR, 6 * HOUR, self.retention, 2 * self.retention]))
                self.check(tenant, service, type, age, self.random.choice([5 * MINUTE, HOUR, age, age + DAY]))
            self.measure_disk()
            yield ticks(15 * MINUTE)

    def measure_disk(self):
        size = 0
        for folder, _, names in os.walk(self.world.collector.data):
            for name in names:
                with contextlib.suppress(FileNotFoundError):
                    size += os.path.getsize(f"{folder}/{name}")
        self.disk_bytes = max(self.disk_bytes, size)
        assert size < 2 * DISK_BYTES, f"the data directory has grown to {size} bytes"

    def operator(self):
        while True:
            yield ticks(self.random.randint(2 * HOUR, 12 * HOUR))
            self.fleet.counts["restarts"] += 1
            if self.random.random() < 0.5:
                self.fleet.kill_next = True
            else:
                self.world.collector.stop()
                self.world.start()

    def bad_clock(self):
        """Sometimes the collector also starts under it."""
        for error in [30 * DAY, -30 * DAY, 365 * DAY, -HOUR, 2 * HOUR] * 1000:
            yield ticks(self.random.randint(3 * HOUR, 12 * HOUR))
            self.fleet.counts["clock steps"] += 1
            self.clocks.error = error
            self.fleet.kill_next |= self.random.random() < 0.3
            yield ticks(self.random.randint(MINUTE, 20 * MINUTE))
            self.clocks.error = 0

    def run(self):
        self.world.start()
        try:
            while self.clocks.now < self.end:
                self.fleet.tick()
            self.world.call("quiet", "/readyz")
            self.world.collector.stop()
        finally:
            if self.world.collector.process:
                self.world.collector.process.kill()
            print(f"After {(self.clocks.now - START) / DAY:.2f} days:",
                  ", ".join(f"{count} {what}" for what, count in self.fleet.counts.items()) +
                  f", {self.world.refusals} refusals, at most {self.disk_bytes / 2**20:.1f} MiB on disk")
            for kind in COMPLETE_SHARES:
                print(f"Complete and right: {self.complete[kind]} of {self.asked[kind]} answers ({kind})")
        for kind, share in COMPLETE_SHARES.items():
            assert self.complete[kind] >= max(share * self.asked[kind], 1), f"too few answers are complete: {kind}"
        assert self.complete["others"] < self.asked["others"], "nothing was ever removed, so the run proves little"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=float, default=30, help="at least 2")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--directory", type=Path, help="a new one, to keep the data and the log in")
    options = parser.parse_args()
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as temporary:
        directory = options.directory or Path(temporary)
        directory.mkdir(parents=True, exist_ok=True)
        Simulation(directory, options.days, options.seed).run()
    print(f"Seed {options.seed} passed in {time.monotonic() - began:.0f} s")


if __name__ == "__main__":
    main()
