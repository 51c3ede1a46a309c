"""Crash reports: a storm of Sentry events of one group, sent to this build and to the release in turn."""

import json
import random
import selectors
import shutil
import socket
import time
from collections.abc import Callable
from datetime import datetime, timezone
from statistics import median

from crash_lists import lists
from expected import Failure
from measures import Benchmark, say
from report import Target
from servers import Collector, wait_until

FULL_EVENTS = 20_000
CONNECTIONS = 64
DOWNLOADS = 200
SERVICE = "checkout"
TARGETS = {
    "storm_rate": Target("Crashes: Sentry events counted a second, against the release", "x", 5, None, True),
    "storm_disk": Target("Crashes: disk for each event of a storm", " bytes", 400),
    "list_all": Target("Crashes: list of groups over ten times the crashes", "x", 3),
    "list_week": Target("Crashes: the same, for a week that slides", "x", 3),
    "list_first": Target("Crashes: the same, when that week is first asked for", "x"),
    "list_symbols": Target("Crashes: the same of all time, after another build's symbols", "x"),
}

CALLS = ["serve", "dispatch", "authenticate", "route", "handle_checkout", "load_basket", "apply_discounts", "price"]
STEPS = [("query", "SELECT * FROM baskets WHERE id = %s"), ("httplib", "GET /stock"), ("redis", "GET session"),
         ("query", "SELECT * FROM prices WHERE sku = %s"), ("shop.basket", "basket loaded"), ("httplib", "GET /tax")]


def storm_event(chance: random.Random, seconds: float) -> bytes:
    """As Python's SDK sends one. Its ids, time, user, host, request and breadcrumbs are its own."""
    def stamp(at: float) -> str:
        return datetime.fromtimestamp(at, timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")

    frames = [{"filename": f"shop/{call}.py", "abs_path": f"/srv/app/shop/{call}.py", "function": call,
               "module": f"shop.{call}", "lineno": 20 + 7 * depth, "in_app": True,
               "pre_context": [f"def {call}(request, basket):", f'    log.debug("{call}")'],
               "context_line": f"    return steps[{depth}](request, basket)", "post_context": ["", ""]}
              for depth, call in enumerate(CALLS)]
    ages = sorted((chance.uniform(0, 2) for _ in range(chance.randint(4, 8))), reverse=True)
    crumbs = [{"type": "default", "level": "info", "timestamp": stamp(seconds - age),
               **dict(zip(("category", "message"), chance.choice(STEPS))), "data": {"ms": chance.randint(1, 90)}}
              for age in ages]
    return json.dumps({
        "event_id": f"{chance.getrandbits(128):032x}", "timestamp": stamp(seconds), "platform": "python",
        "level": "error", "release": "shop@2.4.1", "environment": "production",
        "server_name": f"web-{chance.randrange(20)}", "transaction": "/checkout/{basket}",
        "exception": {"values": [{"type": "KeyError", "value": "'price'", "stacktrace": {"frames": frames},
                                  "mechanism": {"type": "wsgi", "handled": False}}]},
        "breadcrumbs": {"values": crumbs}, "user": {"id": str(chance.randrange(10**6))},
        "tags": {"region": chance.choice(["eu", "us", "ap"]), "plan": chance.choice(["free", "team"])},
        "request": {"method": "POST", "url": f"https://shop.example/checkout/{chance.randrange(10**6)}"},
        "contexts": {"runtime": {"name": "CPython", "version": "3.11.2"},
                     "trace": {"trace_id": f"{chance.getrandbits(128):032x}",
                               "span_id": f"{chance.getrandbits(64):016x}"}},
        "sdk": {"name": "sentry.python", "version": "2.19.2"}}, separators=(",", ":")).encode()


def post_all(collector: Collector, events: list[bytes]) -> None:
    """Each connection sends its next event once the last is acknowledged."""
    def send_next(connection: socket.socket) -> None:
        if (event := next(unsent, None)) is None:
            waiting.unregister(connection)
            connection.close()
            return
        body = b'{}\n{"type":"event"}\n' + event
        connection.sendall(b"POST /api/%s/envelope/ HTTP/1.1\r\nHost: bench\r\nContent-Length: %d\r\n\r\n%s"
                           % (SERVICE.encode(), len(body), body))

    unsent, waiting = iter(events), selectors.DefaultSelector()
    for _ in range(CONNECTIONS):
        connection = socket.create_connection((collector.host, collector.port))
        waiting.register(connection, selectors.EVENT_READ, (connection, bytearray()))
        send_next(connection)
    while waiting.get_map():
        for key, _ in waiting.select():
            connection, reply = key.data
            reply += (part := connection.recv(4096))
            if not part or not b"HTTP/1.1 200".startswith(reply[:12]):
                raise Failure(f"an event was not acknowledged: {reply.decode(errors='replace')}")
            if reply.endswith(b"}"):
                reply.clear()
                send_next(connection)


def count_storm(collector: Collector, events: list[bytes]) -> float:
    """Events a second, from the first request until all are counted."""
    start = time.monotonic()
    post_all(collector, events)
    wait_until(lambda: collector.metrics()["stackwell_crash_reports_processed_total"] >= len(events), "the crashes")
    rate = len(events) / (time.monotonic() - start)
    answer = collector.query("crashes", {})[0]
    if [group["count"] for group in answer["groups"]] != [len(events)] or not answer["coverage"]["complete"]:
        raise Failure(f"{len(events)} events of one group gave {json.dumps(answer)[:1000]}")
    return rate


def check_downloads(collector: Collector, events: list[bytes]) -> None:
    sent = {event["event_id"]: event for event in map(json.loads, events)}
    listed = collector.query("recordings", {"limit": len(events)})[0]["recordings"]
    for recording in listed[::max(len(listed) // DOWNLOADS, 1)]:
        kept = json.loads(collector.request(f"/v1/crashes/{recording['id']}/attachment")[0])
        if kept != sent.pop(kept["event_id"], None):
            raise Failure(f"the report of {recording['id']} is not the one that was sent")


def disk_bytes(collector: Collector) -> int:
    """In whole blocks, with the folders."""
    return sum(path.stat().st_blocks * 512 for path in collector.data.rglob("*"))


def storm(benchmark: Benchmark) -> None:
    settings, chance = benchmark.settings, random.Random(1)
    count, start = max(round(FULL_EVENTS * settings.scale), 1), time.time() - 60
    events = [storm_event(chance, start + number / 1000) for number in range(count)]
    binaries = [settings.binary]
    if settings.release_binary and settings.release_binary.is_file():
        binaries.append(settings.release_binary)
    say(f"Crashes: {count:,} events of {sum(map(len, events)) // count:,} bytes, on {CONNECTIONS} connections")
    rates: list[list[float]] = [[] for _ in binaries]
    cpu_us, sizes = [0.0 for _ in binaries], [0.0 for _ in binaries]
    for number in range(settings.release_rounds):
        for build in sorted(range(len(binaries)), reverse=bool(number % 2)):
            with benchmark.new_collector(binaries[build]) as collector:
                rates[build].append(count_storm(collector, events))
                cpu_us[build] = collector.exact_cpu_ns() / count / 1000
            sizes[build] = disk_bytes(collector) / count
            if number == build == 0:
                with collector:
                    check_downloads(collector, events)
            shutil.rmtree(collector.data)
    benchmark.report.add("storm_disk", sizes[0], " against ".join(f"{size:,.0f}" for size in sizes))
    if len(binaries) > 1:
        benchmark.report.add("storm_rate", median(ours / theirs for ours, theirs in zip(*rates)),
                             " against ".join(f"{median(each):,.0f} ({cpu:.0f} us of CPU each)"
                                              for each, cpu in zip(rates, cpu_us)))


ROWS: list[Callable[[Benchmark], None]] = [storm, lists]


def measure(benchmark: Benchmark) -> None:
    for row in ROWS:
        row(benchmark)
