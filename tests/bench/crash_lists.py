"""The list of crash groups over a month of crashes, and over a tenth as many."""

import random
import time
from statistics import median

from expected import Failure
from measures import Benchmark, say
from report import milliseconds
from servers import Collector

FULL_CRASHES = 1_000_000
BUGS, DEPTH, INSTANCES, RELEASES, BATCH = 500, 8, 200, 9, 25
DAY = 86400
SPAN = 28 * DAY
ASKS = 15

Crash = tuple[int, int, int]  # its Unix second, its bug and its user


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    value = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(value)) + value


def native_batch(second: int, crashes: list[Crash], instance: int, release: int) -> bytes:
    """A Recording of schema/recording.proto. Each crash has its bug's function, under callers that all share."""
    functions = [f"caller{depth}" for depth in range(DEPTH)] + [f"bug{bug}" for _, bug, _ in crashes]
    strings = [*functions, "SIGSEGV", "user_id", *(f"user{user}" for _, _, user in crashes)]
    name, numbers = len(functions) + 1, range(1, len(functions) + 1)
    parts = [field(202, "shop"), field(203, f"pod-{instance}"), field(205, second * 10**9),
             field(204, field(1, "version") + field(2, f"1.{release}")), *(field(210, text) for text in strings),
             *(field(212, field(1, number)) for number in numbers),
             *(field(213, field(1, number)) for number in numbers),
             field(214, field(1, bytes(max(number - DEPTH, 1) for number in numbers)) + field(2, bytes(numbers)))]
    for number in range(1, len(crashes) + 1):
        parts.append(field(215, field(2, name + 1) + field(3, name + 1 + number)))
        parts.append(field(235, field(1, 0) + field(3, name) + field(7, field(2, DEPTH + number)) + field(11, number)))
    return b"".join(parts)


def send(collector: Collector, chance: random.Random, second: int, share: float, users: int) -> list[Crash]:
    """One upload, at that share of the month. A few bugs have most of the crashes."""
    crashes = [(second, int(BUGS * chance.random() ** 3), chance.randrange(users)) for _ in range(BATCH)]
    collector.request("/v1/ingest?format=native",
                      native_batch(second, crashes, chance.randrange(INSTANCES), int(share * RELEASES)))
    return crashes


def check(answer: dict[str, list[dict[str, object]]], crashes: list[Crash], since: int) -> None:
    users: dict[object, list[int]] = {}
    for second, bug, user in crashes:
        if second >= since:
            users.setdefault(f"bug{bug}", []).append(user)
    for group in answer["groups"]:
        own = users[group["function"]]
        if (group["count"], group["users"]) != (len(own), len(set(own))):
            raise Failure(f"{len(own)} crashes of {len(set(own))} users gave {group}")
    if len(answer["groups"]) != min(len(users), 100):
        raise Failure(f"{len(users)} bugs gave {len(answer['groups'])} groups")


def time_lists(collector: Collector, count: int) -> list[float]:
    """The first list of the last week; then the medians for all time and for that week, as crashes go on coming;
    and the first list after another build's symbols."""
    chance, now, uploads = random.Random(1), int(time.time()) - 60, max(count // BATCH, 1)
    crashes = [crash for number in range(uploads)
               for crash in send(collector, chance, now - SPAN + SPAN * number // uploads, number / uploads, count)]
    collector.settle()
    collector.query("crashes", {"from": 0})
    figures = [collector.query("crashes", {"from": now - 7 * DAY})[1]]
    for start, slide in (0, 0), (now - 7 * DAY, 1):
        times = []
        for ask in range(ASKS):
            crashes += send(collector, chance, now, 1, count)
            answer, elapsed_ns = collector.query("crashes", {"from": start + slide * ask})
            times.append(elapsed_ns)
        check(answer, crashes, start + slide * ask)
        figures.append(median(times))
    collector.request("/v1/symbols", f"MODULE Linux x86_64 {33 * '1'} other\nFUNC 100 80 0 main\n".encode())
    answer, elapsed_ns = collector.query("crashes", {"from": 0})
    check(answer, crashes, 0)
    return [*figures, elapsed_ns]


def lists(benchmark: Benchmark) -> None:
    count = max(round(FULL_CRASHES * benchmark.settings.scale), 10 * BATCH)
    say(f"Crash groups: {BUGS} bugs in {count:,} crashes, and in a tenth as many")
    figures = []
    for each in count, count // 10:
        with benchmark.new_collector(benchmark.settings.binary) as collector:
            figures.append(time_lists(collector, each))
    for name, large, small in zip(("list_first", "list_all", "list_week", "list_symbols"), *figures):
        benchmark.report.add(name, large / small, f"{milliseconds(large)} against {milliseconds(small)}")
