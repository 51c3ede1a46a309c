"""The verdict on real servers' profiles, split into halves at random."""

import gzip
import random

import pytest

from harness import ROOT, Service
from pprof_builder import field, packed

SPLITS = 100
PLANTED_FUNCTIONS = 10
PERIOD_NS = 10**7
FIRST_FREE_ID = 10**6


def read_varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def count_strings(profile):
    count = at = 0
    while at < len(profile):
        tag, at = read_varint(profile, at)
        size, at = read_varint(profile, at)
        at += size if tag & 7 == 2 else 0
        count += tag >> 3 == 6
    return count


def plant(profile, stacks, counts):
    """Adds a sample for each stack, with the label planted=N by which a selector takes it or leaves it."""
    first_string = count_strings(profile)
    strings = {}
    ids = {}

    def string(text):
        return strings.setdefault(text, first_string + len(strings))

    for number, (stack, count) in enumerate(zip(stacks, counts)):
        locations = [ids.setdefault(name, FIRST_FREE_ID + len(ids)) for name in reversed(stack)]
        label = field(1, string("planted")) + field(2, string(str(number)))
        profile += field(2, packed(1, locations) + packed(2, [count, count * PERIOD_NS]) + field(3, label))
    for name, number in ids.items():
        profile += field(4, field(1, number) + field(4, field(1, number)))
        profile += field(5, field(1, number) + field(2, string(name)))
    return profile + b"".join(field(6, text) for text in strings)


def small_stacks(service, chance):
    """A real stack for each of some functions that hold less than half a percent."""
    top = service.query("/v1/top", type="samples", limit=0)
    small = [each["name"] for each in top["functions"] if 0.0002 < each["self"] / top["total"] < 0.005]
    folded = service.collector.get("/v1/export", type="samples", format="folded", from_=0,
                                   selector=f'{{service_name="{service.name}"}}').body.decode()
    stacks = {stack[-1]: stack for stack in (line.rsplit(" ", 1)[0].split(";") for line in folded.splitlines())}
    return [stacks[name] for name in chance.sample([name for name in small if name in stacks], PLANTED_FUNCTIONS)]


@pytest.mark.parametrize("name", ["etcd", "prometheus", "traefik"])
def test_random_halves_are_unchanged_until_a_point_is_added(corpus, start_collector, name):
    collector = start_collector(binary=ROOT / "build/bin/stackwell")  # hundreds of verdicts are slow under sanitizers
    chance = random.Random(name)
    files = [gzip.decompress(path.read_bytes()) for path in sorted((corpus / "fleet" / name).glob("cpu-*"))]
    plain = Service(collector, "plain")
    for number, profile in enumerate(files):
        plain.ingest(profile, labels={"file": number})
    stacks = small_stacks(plain, chance)
    totals = {int(series["labels"]["file"]): series["total"]
              for series in plain.query("/v1/series", type="samples", group_by="file", step="1d")["series"]}

    # Each sample brings a planted one with a chance of 1 in 99. The halves are one instance, or an instance a file.
    planted = Service(collector, "planted")
    for number, profile in enumerate(files):
        counts = [sum(chance.random() < 1 / 99 for _ in range(totals[number])) for _ in stacks]
        planted.ingest(plant(profile, stacks, counts), labels={"file": number, "instance": "only"})
    same = Service(collector, "same")
    for number, profile in enumerate(files):
        same.ingest(profile, labels={"file": number, "instance": "only"})

    def compare(service, halves, base_matcher="", matcher=""):
        base, candidate = (f'file=~"{"|".join(map(str, half))}"' for half in halves)
        return service.query("/v1/diff", f"{candidate},{matcher}", type="cpu", limit=5,
                             base_selector=f'{{service_name="{service.name}",{base},{base_matcher}}}')

    unchanged = first = 0
    for split in range(SPLITS):
        order = chance.sample(range(len(files)), len(files))
        halves = order[:len(files) // 2], order[len(files) // 2:]
        unchanged += compare(plain if split % 2 else same, halves)["verdict"] == "unchanged"
        choice = split % PLANTED_FUNCTIONS
        reply = compare(planted, halves, 'planted=""', f'planted=~"|{choice}"')
        first += reply["verdict"] == "regressed" and reply["functions"][0]["name"] == stacks[choice][-1]
    print(f"{name}: {unchanged} unchanged, {first} ranked first, of {SPLITS}")
    assert unchanged >= 95 and first >= 95
