"""The CPU that the Python and Node libraries add to a busy program, at their defaults.

Two runs of the same work differ by more than the 2% in question. So the program times each of its small, equal pieces
of work, and takes the median piece of every fifteen as what they cost undisturbed. The process's CPU over that sum is a
ratio that the machine's speed does not move. The figure is how much the ratio rises while the library runs, against
the stretches before and after, as the mean of several rounds. It would not see a cost that slowed every piece alike.

Samples come by the wall clock, so the figure holds only for a program that has a core to itself: with a tenth of one,
it is up to ten times as high. The basis therefore gives the program's share of a core, and what the library's threads
took of one.
"""

import json
import os
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path
from statistics import mean

from expected import Failure
from measures import Benchmark
from report import Target, milliseconds
from servers import PATIENCE_SECONDS, Collector

ROOT = Path(__file__).resolve().parents[2]
CORE_SHARE_MIN = 0.9
ROUNDS_MAX = 5
TARGETS = {
    "python_cpu": Target("CPU added by the Python library at 100 Hz", "%", 1.5),
    "node_cpu": Target("CPU added by the Node library", "%", 1.5),
}
COMMANDS = {
    "python": [sys.executable, "-B", str(ROOT / "client/python/tests/busy.py")],
    # V8 grows its young generation to this size over time, which would otherwise make later stretches cheaper.
    "node": ["node", "--min-semi-space-size=16", str(ROOT / "client/js/tests/busy.js"), str(ROOT / "build/js")],
}


def summarise(alone: list[float], profiled: list[dict[str, float]]) -> tuple[float, str]:
    """The figure in percent, and its basis."""
    added = [100 * (each["ratio"] / mean(around) - 1) for each, around in zip(profiled, pairwise(alone))]
    totals = {name: sum(each[name] for each in profiled) for name in profiled[0]}
    core_share = totals["own_ns"] / totals["wall_ns"]
    return mean(added), (
        f"rounds of {', '.join(f'{each:.1f}' for each in added)}%;"
        f" {totals['library_threads_ns'] / totals['wall_ns']:.2%} of a core in its threads;"
        f" the program had {core_share:.0%} of one{'' if core_share > CORE_SHARE_MIN else ', TOO LITTLE'};"
        f" {totals['samples']:,} samples; {milliseconds(profiled[0]['start_ns'])} once, to load and start")


def measure(benchmark: Benchmark) -> None:
    settings = benchmark.settings
    environment = {name: value for name, value in os.environ.items() if not name.startswith("STACKWELL_")}
    with tempfile.TemporaryDirectory(dir=settings.directory) as directory, \
            Collector(settings.binary, Path(directory), []) as collector:
        environment.update(STACKWELL_SERVER=f"http://{collector.host}:{collector.port}",
                           PYTHONPATH=str(ROOT / "build/python/site"))
        for name, command in COMMANDS.items():
            result = subprocess.run([*command, str(settings.seconds), str(min(settings.repeats, ROUNDS_MAX))],
                                    env={**environment, "STACKWELL_SERVICE": name},
                                    capture_output=True, text=True, timeout=PATIENCE_SECONDS)
            if result.returncode:
                raise Failure(f"the {name} program failed:\n{result.stderr[-4000:]}")
            run = json.loads(result.stdout)
            samples = sum(each["samples"] for each in run["profiled"])
            stored, _ = collector.query("top", {"type": "samples", "from": 0, "selector": f'{{service_name="{name}"}}'})
            if not samples or stored["total"] != samples:
                raise Failure(f"wrong answer: {name} recorded {samples} samples, and {stored['total']} arrived")
            benchmark.report.add(f"{name}_cpu", *summarise(run["alone"], run["profiled"]))
