#!/usr/bin/python3
"""Overloads one collector in every way at once. It fails if the collector passes --max-memory, loses or doubles an
acknowledged upload, gives a wrong status, or does not shed the load evenly. See docs/internals/performance.md."""

import argparse
import asyncio
import gzip
import itertools
import random
import resource
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median

from expected import Failure, check_equal
from grpc_senders import SERVICE, GrpcSenders
from measures import p99, say
from report import mebibytes, milliseconds
from servers import Collector

ROOT = Path(__file__).resolve().parents[2]
MEMORY_BYTES = 512 * 2**20
SERVICES = 8
STACKS = 4000
SLOW_SENDERS = 200
QUERIERS = 6
CHEAP_QUERIERS = 2
CAPACITY_CONNECTIONS = 32
TRY_AGAIN = (429, 503)
# A second apart: ten until the collector may next make room, and ten for that to work.
RECOVERY_TRIES = 20
# A shorter run, such as CI's, is not judged by its times, which one pause of the machine can spoil.
JUDGED_SECONDS_MIN = 60
CAPACITY_KEPT_MIN = 0.7
QUERY_TIMEOUT_NS = 60 * 10**9
# In any run. Counted against the collector's CPU time, which others' use of the machine does not change.
UPLOADS_FOR_CPU_MIN = 0.4
UPLOAD = "POST /v1/ingest?service=s0 HTTP/1.1"
MOST_INSTANCES = "%7Binstance%3D~%22.*%5B0-8%5D%22%7D"
HEAVY_QUERY = f"GET /v1/flame?type=samples&from=0&max_nodes=100000&selector={MOST_INSTANCES} HTTP/1.1"
QUIET_UPLOAD = "POST /v1/ingest?service=quiet HTTP/1.1"
CHEAP_QUERY = "GET /v1/top?type=samples&from=0&selector=%7Bservice_name%3D%22quiet%22%7D HTTP/1.1"
KINDS = "uploads", "bombs", "heavy queries", "cheap queries"


def make_bodies() -> list[bytes]:
    """Folded stacks, each with a count of 1, that share most of their functions and few of their stacks."""
    choices = random.Random(1)
    names = [f"package{number % 40}.Type{number % 300}.method{number}" for number in range(5000)]
    paths = [";".join(choices.sample(names[:400], 8)) for _ in range(600)]
    texts = ("".join(f"{choices.choice(paths)};{choices.choice(names)} 1\n" for _ in range(STACKS)) for _ in range(48))
    return [gzip.compress(text.encode(), 6) for text in texts]


class Connection:
    def __init__(self, port: int) -> None:
        self.port = port
        self.streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def open(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        self.streams = self.streams or await asyncio.open_connection("127.0.0.1", self.port)
        return self.streams

    def close(self) -> None:
        if self.streams:
            self.streams[1].transport.abort()
        self.streams = None

    async def ask(self, head: str, body: bytes = b"") -> tuple[int, int]:
        """The status, 0 if the connection broke, and the time that it took."""
        began_ns = time.monotonic_ns()
        try:
            reader, writer = await self.open()
            writer.write(f"{head}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body)
            reply = (await reader.readuntil(b"\r\n\r\n")).lower()
            await reader.readexactly(int(reply.split(b"content-length:")[1].split()[0]))
        except (OSError, asyncio.IncompleteReadError):
            self.close()
            return 0, 0
        status = int(reply.split()[1])
        if status in TRY_AGAIN and b"retry-after:" not in reply:
            raise Failure(f"a {status} came without Retry-After")
        if b"connection: close" in reply:
            self.close()
        return status, time.monotonic_ns() - began_ns


class Soak:
    def __init__(self, collector: Collector) -> None:
        self.collector = collector
        self.bodies = make_bodies()
        self.bomb = gzip.compress(bytes(2**24), 9) * 64
        self.numbers = itertools.count()
        self.ends = 0.0
        self.grpc = GrpcSenders()
        self.acknowledged: Counter[int] = Counter()  # by service
        self.statuses: dict[str, Counter[int]] = {kind: Counter() for kind in KINDS}
        self.answered_ns: dict[str, list[int]] = {kind: [] for kind in KINDS[1:]}
        self.turned_away: Counter[str] = Counter()  # sooner than --query-timeout
        self.accepted_ns: list[int] = []
        self.refused_ns: list[int] = []
        self.connections: list[float] = []
        self.cpu_ns = 0.0  # the collector's, under the last load

    def goes_on(self) -> bool:
        return time.monotonic() < self.ends

    def count(self, kind: str, status: int, *allowed: int) -> None:
        self.statuses[kind][status] += 1
        if status not in (0, *allowed, *TRY_AGAIN):
            raise Failure(f"one of the {kind} got {status}")

    async def upload(self, connection: Connection) -> None:
        """A refused upload is given up, and must not count. One with no answer is sent again until it is stored."""
        number = next(self.numbers)
        head = (f"POST /v1/ingest?service=s{number % SERVICES}&label=instance%3Di{number % 5000} HTTP/1.1\r\n"
                f"Idempotency-Key: {number}")
        is_in_doubt = False
        while True:
            status, elapsed_ns = await connection.ask(head, self.bodies[number // SERVICES % len(self.bodies)])
            self.count("uploads", status, 200)
            is_in_doubt |= status == 0
            if status:
                (self.accepted_ns if status == 200 else self.refused_ns).append(elapsed_ns)
            if status == 200 or not is_in_doubt:
                self.acknowledged[number % SERVICES] += status == 200
                return
            await asyncio.sleep(1)

    async def send_steadily(self, connection: Connection, due: float, interval: float) -> None:
        """With an interval of 0, as fast as it is answered."""
        while due < self.ends and self.goes_on():
            await asyncio.sleep(due - time.monotonic())
            await self.upload(connection)
            due += interval
        await asyncio.sleep(self.ends - time.monotonic())
        connection.close()

    async def send_slowly(self, opening: bytes) -> None:
        while self.goes_on():
            connection = Connection(self.collector.port)
            reader, writer = await connection.open()
            writer.write(opening)
            while self.goes_on() and not reader.at_eof() and not writer.is_closing():
                writer.write(b"x")
                await asyncio.sleep(2)
            connection.close()

    async def repeat(self, kind: str, head: str, body: bytes, status_wanted: int, pause: float) -> None:
        connection = Connection(self.collector.port)
        while self.goes_on():
            status, elapsed_ns = await connection.ask(head, body)
            self.count(kind, status, status_wanted)
            if status == status_wanted:
                self.answered_ns[kind].append(elapsed_ns)
            elif elapsed_ns < QUERY_TIMEOUT_NS:
                self.turned_away[kind] += 1
            await asyncio.sleep(pause)
        connection.close()

    async def watch(self) -> None:
        began_ns = self.collector.cpu_ns()
        while self.goes_on():
            metrics = await asyncio.to_thread(self.collector.metrics)
            self.connections.append(metrics["stackwell_http_connections"])
            await asyncio.sleep(1)
        self.cpu_ns = self.collector.cpu_ns() - began_ns

    async def find_capacity(self, seconds: float) -> float:
        self.ends = time.monotonic() + seconds
        await asyncio.gather(*(self.send_steadily(Connection(self.collector.port), 0, 0)
                               for _ in range(CAPACITY_CONNECTIONS)))
        return self.acknowledged.total() / seconds

    async def overload(self, per_second: float, connections: int, seconds: float) -> None:
        stalled = [f"{UPLOAD}\r\nContent-Length: 9000000\r\n\r\n".encode() + bytes(100_000),
                   f"{UPLOAD}\r\nX: ".encode()]
        quiet = Connection(self.collector.port)
        check_equal("the status of the quiet service's upload", (await quiet.ask(QUIET_UPLOAD, self.bodies[0]))[0], 200)
        quiet.close()
        senders = [Connection(self.collector.port) for _ in range(connections)]
        for sender in senders:
            await sender.open()
        begins = time.monotonic() + 1  # for all the senders' tasks to start
        self.ends = begins + seconds
        await asyncio.gather(self.watch(), self.repeat("bombs", UPLOAD, self.bomb, 413, 2),
                             asyncio.to_thread(self.grpc.send, self.collector, self.goes_on),
                             *(self.repeat("heavy queries", HEAVY_QUERY, b"", 200, 0.5) for _ in range(QUERIERS)),
                             *(self.repeat("cheap queries", CHEAP_QUERY, b"", 200, 0.5) for _ in range(CHEAP_QUERIERS)),
                             *(self.send_slowly(stalled[number % 2]) for number in range(SLOW_SENDERS)),
                             *(self.send_steadily(sender, begins + number / per_second, connections / per_second)
                               for number, sender in enumerate(senders)))

    async def check_recovery(self) -> None:
        """What was told to try again gets its real answer once the load is gone."""
        connection = Connection(self.collector.port)
        for what, head, body, wanted in ("a bomb", UPLOAD, self.bomb, 413), ("a heavy query", HEAVY_QUERY, b"", 200):
            for _ in range(RECOVERY_TRIES):
                status, _ = await connection.ask(head, body)
                if status not in TRY_AGAIN:
                    break
                await asyncio.sleep(1)
            check_equal(f"the status of {what} after the load", status, wanted)
        connection.close()

    def check_totals(self) -> None:
        totals = {f"s{service}": uploads * STACKS for service, uploads in self.acknowledged.items()}
        for service, total in {**totals, SERVICE: self.grpc.total()}.items():
            reply, _ = self.collector.query("top", {"type": "samples", "from": 0, "limit": 1,
                                                    "selector": f'{{service_name="{service}"}}'})
            check_equal(f"the total of {service}", reply["total"], total)


def check_shedding(soak: Soak, kept: float, kept_for_cpu: float, is_judged: bool) -> None:
    """Each check is a ratio within the run, so that it holds on any machine."""
    say(f"It kept {kept:.0%} of its capacity, and stored {kept_for_cpu:.0%} as much for each second of CPU")
    for kind, times in soak.answered_ns.items():
        if times:
            say(f"Answers to {kind}: {milliseconds(median(times))} at the median, {milliseconds(p99(times))} at p99")
    for kind, least in ("bombs", 0.9), ("cheap queries", 0.99), ("heavy queries", 0.9):
        answered = len(soak.answered_ns[kind])
        if not answered or answered < int(least * (answered + soak.turned_away[kind])):
            raise Failure(f"under {least:.0%} of the {kind} got their real answer")
    if median(soak.answered_ns["cheap queries"]) > median(soak.answered_ns["heavy queries"]) / 10:
        raise Failure("cheap queries waited behind heavy ones")
    if kept_for_cpu < UPLOADS_FOR_CPU_MIN:
        raise Failure("most of the collector's CPU went to other work than storing uploads")
    if is_judged and kept < CAPACITY_KEPT_MIN:
        raise Failure(f"the collector kept under {CAPACITY_KEPT_MIN:.0%} of its capacity")


def run(options: argparse.Namespace, directory: Path) -> None:
    collector = Collector(options.binary, directory, ["--max-memory", str(MEMORY_BYTES)])
    with collector:
        soak = Soak(collector)
        capacity = asyncio.run(soak.find_capacity(min(options.seconds / 4, 10)))
        say(f"It takes {capacity:,.0f} uploads a second. Offering twice that for {options.seconds:.0f} s.")
        cpu_ns_each = collector.cpu_ns() / soak.acknowledged.total()
        before = next(soak.numbers)
        soak.accepted_ns.clear()
        soak.refused_ns.clear()
        soak.statuses["uploads"].clear()
        asyncio.run(soak.overload(2 * capacity, options.connections, options.seconds))
        offered = (next(soak.numbers) - before) / options.seconds
        asyncio.run(soak.check_recovery())
        soak.check_totals()
    peak_bytes = collector.peak_bytes
    with collector:
        soak.check_totals()

    say(f"Offered {offered:,.0f} uploads a second, {offered / capacity:.2f} times its capacity, "
        f"over {median(soak.connections):,.0f} open connections at the median and {max(soak.connections):,.0f} at most")
    for kind, statuses in soak.statuses.items():
        say(f"  {kind}, by status (0 is a closed connection): {dict(sorted(statuses.items()))}")
    say(f"  exports over gRPC, by status: {dict(soak.grpc.statuses())}")
    say(f"Peak resident memory: {mebibytes(peak_bytes)} of {mebibytes(MEMORY_BYTES)}")
    if peak_bytes > MEMORY_BYTES:
        raise Failure("the collector passed --max-memory")
    if not soak.refused_ns or not soak.accepted_ns or median(soak.connections) < options.connections:
        raise Failure("the load was not what it should be: some uploads taken and some refused, on every connection")
    if not soak.grpc.total():
        raise Failure("no export over gRPC was taken")
    is_judged = options.seconds >= JUDGED_SECONDS_MIN
    if is_judged and offered < 1.95 * capacity:
        raise Failure("the senders were kept waiting, and fell behind")
    for name, times in ("Acknowledgements", soak.accepted_ns), ("Refusals", soak.refused_ns):
        say(f"{name}: {milliseconds(median(times))} at the median, {milliseconds(p99(times))} at p99")
    if is_judged and median(soak.refused_ns) > median(soak.accepted_ns):
        raise Failure("refusing takes longer than accepting")
    stored = len(soak.accepted_ns)
    check_shedding(soak, stored / options.seconds / capacity, stored * cpu_ns_each / soak.cpu_ns, is_judged)
    say(f"All {soak.acknowledged.total():,} acknowledged uploads count once, and no others, also after a restart.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--seconds", type=float, default=600, help="of overload")
    parser.add_argument("--connections", type=int, default=5000, help="that upload, and stay open")
    parser.add_argument("--binary", type=Path, default=ROOT / "build/bin/stackwell", help="the collector")
    options = parser.parse_args()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    # The collector gives half of its files to connections, and closes idle ones when it has nearly that many.
    uncrowded = most_files // 2 * 15 // 16 - SLOW_SENDERS - 100
    if uncrowded < options.connections:
        options.connections = uncrowded
        say(f"The limit on open files allows only {options.connections} connections.")
    try:
        with tempfile.TemporaryDirectory(prefix="soak-", dir=ROOT / "build") as directory:
            run(options, Path(directory))
    except (Failure, OSError) as failure:
        sys.exit(f"The soak FAILED: {failure}")


if __name__ == "__main__":
    main()
