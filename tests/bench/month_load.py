"""Fills collectors with the month load, a day at a time and under that day's date, as if they had run all month."""

import json
import shutil
import time
from contextlib import ExitStack
from pathlib import Path

from expected import Failure
from loads import SECOND_NS, run_generator
from measures import Benchmark, say
from questions import START, Range
from servers import Collector, Server

DAY = 86_400
DAY_MINUTES = 1440
INSTANCES = 20
ZONES = 4
TURN_SECONDS = 60 // INSTANCES
CONNECTIONS = 32
CLOCK_RECORD = "clock"


def clock_at(seconds: int) -> dict[str, str]:
    """The environment of a process whose wall clock starts there."""
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    if not library:
        raise Failure("the month load needs libfaketime")
    return {"LD_PRELOAD": str(library), "FAKETIME": f"{seconds - int(time.time()):+}",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1", "NO_FAKE_STAT": "1", "ASAN_OPTIONS": "verify_asan_link_order=0"}


def sent_total(cpu_ns: list[int], seconds: Range, instances: range) -> int:
    """The CPU time that those instances sent. `cpu_ns` is of each profile from the month's start."""
    first, end = (max(-((START - bound) // TURN_SECONDS), 0) for bound in seconds)
    return sum(sum(cpu_ns[first + (instance - first) % INSTANCES:end:INSTANCES]) for instance in instances)


class Month:
    def __init__(self, benchmark: Benchmark) -> None:
        self.benchmark = benchmark
        self.days = benchmark.settings.month_days
        self.minutes = min(max(round(DAY_MINUTES * benchmark.settings.scale), 60), DAY_MINUTES)
        self.end = START + self.days * DAY
        self.folder = benchmark.settings.month_keep or benchmark.settings.directory / "month"
        files = benchmark.generator.files
        self.files = [file for file in files if file.startswith(files[0].partition("=")[0] + "=")]
        self.cpu_ns: list[int] = []  # of each CPU profile, in order of time

    def send_day(self, day: int, servers: list[Server], connections: int) -> list[int]:
        start_ns = (START + day * DAY + servers[0].shift_seconds) * SECOND_NS
        return list(run_generator("month", [
            self.benchmark.generator.program, "month", day, start_ns, self.minutes, connections,
            servers[0].host, *(server.port for server in servers), "--", *self.files])["cpu_ns"])

    def set_clock(self, collector: Collector, seconds: int | None) -> None:
        """A collector believes a jump of the clock only after an hour. It is spared the wait by getting the record of
        the clock from one that starts empty at that time. The release keeps no such record."""
        collector.environment = clock_at(seconds) if seconds else {}
        if (collector.data / CLOCK_RECORD).exists():
            empty = self.benchmark.new_collector(collector.binary)
            empty.environment = collector.environment
            with empty:
                empty.settle()
            shutil.copy(empty.data / CLOCK_RECORD, collector.data)

    def fill(self, collectors: list[Collector]) -> None:
        self.cpu_ns = []
        for day in range(self.days):
            with ExitStack() as stack:
                for collector in collectors:
                    self.set_clock(collector, START + (day + 1) * DAY + 60)
                    stack.enter_context(collector)
                self.cpu_ns += self.send_day(day, list(collectors), CONNECTIONS)
                for collector in collectors:
                    collector.settle()
            say(f"  day {day + 1} of {self.days}")
        for collector in collectors:
            self.set_clock(collector, None)
            with collector:
                collector.settle()
            (collector.data.parent / "sent.json").write_text(json.dumps(self.cpu_ns))

    def stores(self, binaries: dict[str, Path]) -> list[Collector]:
        """Stopped collectors that hold the month. They keep it for ever, so as to answer under the real clock."""
        flags = [*self.benchmark.settings.serve_flags, "--retention", "0"]
        collectors = [Collector(binary, self.folder / name, flags) for name, binary in binaries.items()]
        empty = []
        for collector in collectors:
            if (sent := collector.data.parent / "sent.json").exists():
                self.cpu_ns = json.loads(sent.read_text())
                minutes = DAY_MINUTES - next(turn for turn, cpu_ns in enumerate(self.cpu_ns) if cpu_ns) // INSTANCES
                if (len(self.cpu_ns) * TURN_SECONDS, minutes) != (self.days * DAY, self.minutes):
                    raise Failure(f"{sent.parent} does not hold {self.days} days of {self.minutes} minutes")
            elif collector.data.exists():
                raise Failure(f"{sent.parent} was not filled to the end: remove it")
            else:
                collector.data.parent.mkdir(parents=True, exist_ok=True)
                empty.append(collector)
        if empty:
            self.fill(empty)
        return collectors
