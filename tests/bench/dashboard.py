"""The dashboard: how long each view takes to draw, with thousands of services and a month of history."""

import json
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from expected import Failure
from loads import SECOND_NS, Load
from measures import Benchmark, say
from report import Target, table
from servers import Collector

sys.path.append(str(Path(__file__).resolve().parents[1] / "system/support"))

FULL_SERVICES = 2000
ALLOWANCE_MS = 200
DAY = 86_400
CONNECTIONS = 32
REPEATS_MAX = 5
# A place with one of these has no time range.
SINGLE = {"recording", "crash", "crash_group"}

TARGETS = {"dashboard": Target(f"Dashboard: the worst view, against 2 x its slowest query + {ALLOWANCE_MS} ms", "x", 1)}

Place = dict[str, str]


@dataclass
class Drawing:
    """A line of tests/browser/time_views.js."""

    drawn_ms: float
    cpu_ms: float
    queries: list[dict[str, Any]]
    alerts: list[str]

    @property
    def slowest(self) -> dict[str, Any]:
        return max(self.queries, key=lambda query: float(query["ms"]))

    @property
    def allowed_ms(self) -> float:
        return 2 * float(self.slowest["ms"]) + ALLOWANCE_MS

    def ratio(self) -> float:
        return self.drawn_ms / self.allowed_ms

    def cells(self) -> list[str]:
        rounds = max(query["round"] for query in self.queries)
        return [f"{self.drawn_ms:.0f} ms", f"<= {self.allowed_ms:.0f} ms: {'pass' if self.ratio() <= 1 else 'MISS'}",
                f"{self.slowest['ms']:.0f} ms, {self.slowest['path'][:24]}", f"{len(self.queries)} in {rounds}",
                f"{self.cpu_ms:.0f} ms"]


def seed(collector: Collector, services: list[str]) -> dict[str, Place]:
    """Every kind of data, from the browser tests' fleets. Returns the places to open, by name."""
    # These need packages that the other parts do without.
    import harness  # type: ignore[import]
    import large_fleet  # type: ignore[import]
    import showcase_fleet  # type: ignore[import]

    seeded = harness.Collector(collector.data.parent, binary=collector.binary).start()
    try:
        places: dict[str, Place] = showcase_fleet.seed(seeded)
        large_fleet.seed(seeded, services)
    finally:
        seeded.stop()
    return places


def send_profiles(benchmark: Benchmark, collector: Collector, services: int, copies: int) -> None:
    """One from each service on each day, of which the last is in the last hour."""
    generator, now = benchmark.generator, int(time.time())
    for days_ago in reversed(range(benchmark.settings.month_days)):
        start_ns = (now - 300 - days_ago * DAY) * SECOND_NS
        load = Load(generator.program, "wide", services, services, start_ns, copies, 0, *generator.files)
        load.send(collector.host, collector.port, CONNECTIONS, insist=True)


def draw(addresses: dict[str, str], repeats: int) -> dict[str, Drawing]:
    """The median drawing of each view."""
    from browsers import node_command  # type: ignore[import]

    loads = [address for address in addresses.values() for _ in range(1 + repeats)]
    result = subprocess.run(**node_command("time_views.js"), input=json.dumps(loads), capture_output=True)
    if result.returncode != 0:
        raise Failure(f"the browser failed: {result.stderr}")
    lines = iter(result.stdout.splitlines())
    medians = {}
    for name in addresses:
        drawings = [Drawing(**json.loads(next(lines))) for _ in range(1 + repeats)]
        for drawing in drawings:
            if faults := drawing.alerts + [query for query in drawing.queries if query["status"] >= 400]:
                raise Failure(f"the view {name} shows an error: {faults}")
        medians[name] = sorted(drawings[1:], key=Drawing.ratio)[repeats // 2]
    return medians


def with_ranges(places: dict[str, Place]) -> dict[str, Place]:
    views = {}
    for name, place in places.items():
        views[name] = place
        if not SINGLE & place.keys() and place.get("view") != "capture":
            views[f"{name}, 30 days"] = place | {"from": "now-30d"}
    return views


def measure(benchmark: Benchmark) -> None:
    settings = benchmark.settings
    sources = [service["name"] for service in benchmark.generator.fleet(1, 1).facts["services"]]
    copies = -(-settings.dashboard_services // len(sources))
    services = [f"{source}-{copy}" for source in sources for copy in range(copies)]
    say(f"Dashboard: {len(services):,} services for {settings.month_days} days")
    collector = benchmark.new_collector()
    places = seed(collector, services)
    places |= {f"{view}-all": {"view": view} for view in ("explore", "compare")}
    views = {name: place for name, place in with_ranges(places).items()
             if not settings.only_views or name.partition(",")[0] in settings.only_views}
    if not views:
        raise Failure(f"there is no such view: choose from {', '.join(places)}")
    with collector:
        send_profiles(benchmark, collector, len(services), copies)
    with collector:
        collector.settle()
        say(f"  drawing {len(views)} views")
        medians = draw({name: f"http://{collector.host}:{collector.port}/?{urlencode(place)}"
                        for name, place in views.items()}, min(settings.repeats, REPEATS_MAX))
    name, worst = max(medians.items(), key=lambda each: each[1].ratio())
    benchmark.report.add("dashboard", worst.ratio(), f"{name}: {worst.drawn_ms:.0f} ms / {worst.allowed_ms:.0f} ms")
    benchmark.report.sections.append(table([
        ["View", "Drawn after", "Must", "Slowest query", "Queries in rounds", "The page's CPU"],
        *([name, *drawing.cells()] for name, drawing in medians.items())]))
