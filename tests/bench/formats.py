"""Each upload format's megabytes for a second of the collector's CPU, against the release's."""

import gzip
import json
import random
import runpy
import shutil
import time
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any

from expected import Failure
from measures import Benchmark, say
from questions import START, check_same, v1
from report import Target, table
from servers import Collector

# A smaller file measures the request more than the format.
FILE_BYTES_MIN = 16_000
ROUND_BYTES = 24_000_000
TIMELINE_ROUTES = ["frames", "spans", "pauses", "contention", "counters", "gauges", "marks"]
# The changelog says how their samples are now counted differently.
RECOUNTED = {"jfr"}

TARGETS = {"format": Target("The release's slowest timeline format, against the release", "x faster", 2, None, True)}

Files = dict[str, list[bytes]]  # inflated, by format


def upload(collector: Collector, service: str, body: bytes, seconds: int) -> dict[str, Any]:
    reply: dict[str, Any] = json.loads(collector.request(f"/v1/ingest?service={service}&time={seconds}", body)[0])
    if reply["duplicate"]:
        raise Failure(f"an upload of {service} was taken for a repeat")
    return reply


@cache
def find_files(benchmark: Benchmark, binary: Path | None) -> Files:
    """The files in the folder's subfolders that a build can read."""
    files: Files = defaultdict(list)
    with benchmark.new_collector(binary) as collector:
        for number, path in enumerate(sorted(filter(Path.is_file, benchmark.settings.formats.glob("*/*")))):
            body = path.read_bytes()
            body = gzip.decompress(body) if body.startswith(b"\x1f\x8b") else body
            if len(body) < FILE_BYTES_MIN:
                continue
            try:
                files[upload(collector, f"file-{number}", body, START)["format"]].append(body)
            except Failure as failure:
                if " answered 4" not in str(failure):
                    raise
    shutil.rmtree(collector.data)
    return dict(sorted(files.items()))


def files_to_compare(benchmark: Benchmark, part: str) -> Files:
    settings = benchmark.settings
    release = settings.release_binary
    files = find_files(benchmark, release) if release and release.is_file() else {}
    if not files:
        say(f"No {part}: that takes the release, and files in subfolders of {settings.formats} (--formats)")
    return files


@dataclass
class Ingested:
    acknowledged_ns: float
    stopped_ns: float
    answers: dict[str, Any]


def answers_of(collector: Collector, name: str) -> dict[str, Any]:
    def get(route: str, **parameters: object) -> Any:
        return json.loads(collector.request(*v1(route, (0, until), **parameters))[0])

    until = int(time.time()) // 86_400 * 86_400 + 86_400
    answers = {route: get(route, step="1d") for route in TIMELINE_ROUTES}
    for kind in [] if name in RECOUNTED else get("types")["types"]:
        answers[kind["type"]] = get("top", type=kind["type"], limit=1)["total"]
    return answers


def ingest(benchmark: Benchmark, binary: Path | None, name: str, bodies: list[bytes], is_checked: bool) -> Ingested:
    with benchmark.new_collector(binary) as collector:
        idle_ns = collector.exact_cpu_ns()
        for number, body in enumerate(bodies):
            upload(collector, name, body, START + 3600 * number)
        acknowledged_ns = collector.exact_cpu_ns() - idle_ns
        collector.settle()
        settled_ns = collector.exact_cpu_ns() - idle_ns
    stopped_ns, answers = settled_ns + collector.stop_cpu_ns, {}
    if is_checked:
        with collector:
            answers = answers_of(collector, name)
    shutil.rmtree(collector.data)
    return Ingested(acknowledged_ns, stopped_ns, answers)


def one_round(benchmark: Benchmark, files: list[bytes]) -> list[bytes]:
    return files * max(round(ROUND_BYTES * benchmark.settings.scale / sum(map(len, files))), 1)


def made_perf_data() -> bytes:
    """For a folder that has no perf.data: 10,000 samples in 500 stacks."""
    data = runpy.run_path(str(Path(__file__).parents[1] / "system/support/perf_builder.py"))["PerfData"]()
    chance = random.Random(1)
    data.map(1, 10, "/opt/app", 0x100000, 0x100000)
    stacks = [[0x100000]]
    for _ in range(500):
        stacks.append([0x100000 + chance.randrange(0x100000) for _ in range(3)] + chance.choice(stacks))
    for number in range(10_000):
        data.sample(10 ** 6 * (number + 1), 10, *chance.choice(stacks), tid=10 + number % 8, period=10 ** 6)
    return bytes(data.file())


def measure_new_formats(benchmark: Benchmark, compared: Files) -> None:
    settings = benchmark.settings
    lines = [["Format that is new: MB per CPU second", "Until acknowledged", "With sealing and the stop"]]
    for name, files in ({"perf-data": [made_perf_data()]} | find_files(benchmark, settings.binary)).items():
        if name in compared or settings.only_formats and name not in settings.only_formats:
            continue
        bodies = one_round(benchmark, files)
        rounds = [ingest(benchmark, settings.binary, name, bodies, is_checked=False)
                  for _ in range(settings.release_rounds)]
        lines.append([name, *(f"{sum(map(len, bodies)) * 1000 / median(getattr(each, cost) for each in rounds):.0f}"
                              for cost in ("acknowledged_ns", "stopped_ns"))])
        say(f"  {'; '.join(lines[-1])}")
    if lines[1:]:
        benchmark.report.sections.append(table(lines))


def measure(benchmark: Benchmark) -> None:
    settings = benchmark.settings
    lines = [["Format: MB per CPU second, this build / the release", "Until acknowledged", "With sealing and the stop"]]
    timelines = []
    compared = files_to_compare(benchmark, "formats")
    for name, files in compared.items():
        if name == "minidump" or settings.only_formats and name not in settings.only_formats:
            continue
        bodies = one_round(benchmark, files)
        size = sum(map(len, bodies))
        rounds = [[ingest(benchmark, binary, name, bodies, is_checked=number == 0)
                   for binary in (settings.binary, settings.release_binary)]
                  for number in range(settings.release_rounds)]
        check_same(f"the format {name}", *(build.answers for build in rounds[0]))
        acknowledged, stopped = ([size * 1000 / median(getattr(pair[build], cost) for pair in rounds)
                                  for build in (0, 1)] for cost in ("acknowledged_ns", "stopped_ns"))
        lines.append([name, *(f"{ours:.0f} / {theirs:.0f}: {ours / theirs:.2f}x"
                              for ours, theirs in (acknowledged, stopped))])
        say(f"  {'; '.join(lines[-1])}")
        if any(rounds[0][0].answers[route].get("count") for route in TIMELINE_ROUTES):
            timelines.append((acknowledged[1], acknowledged[0], name))
    if timelines:
        theirs, ours, name = min(timelines)
        benchmark.report.add("format", ours / theirs, f"{name}: {ours:.0f} / {theirs:.0f} MB per CPU second")
    if lines[1:]:
        benchmark.report.sections.append(table(lines))
    if compared:
        measure_new_formats(benchmark, compared)
