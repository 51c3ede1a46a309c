"""The CPU that the Python and Node libraries add to a busy program, at their defaults.

Two runs of the same work differ by more than the 2% in question. So the program times each of its small, equal pieces
of work, and takes the median piece of every hundred as what they cost undisturbed. The process's CPU over that sum is a
ratio that the machine's speed does not move. The figure is how much the ratio rises when the library is started.

Samples come by the wall clock, so the figure holds only for a program that has a core to itself: with a tenth of one,
it is up to ten times as high. The basis therefore gives the program's share of a core, what the library's threads took
of one, and how far the ratios before and after the library differ, which is the noise.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import mean

from expected import Failure
from measures import Benchmark
from report import Target, milliseconds
from servers import PATIENCE_SECONDS, Collector

ROOT = Path(__file__).resolve().parents[2]
CORE_SHARE_MIN = 0.9
TARGETS = {
    "python_cpu": Target("CPU added by the Python library", "%", 2),
    "node_cpu": Target("CPU added by the Node library", "%", 2),
}
COMMANDS = {
    "python": [sys.executable, "-B", str(ROOT / "client/python/tests/busy.py")],
    "node": ["node", str(ROOT / "client/js/tests/busy.js"), str(ROOT / "build/js")],
}


def measure(benchmark: Benchmark) -> None:
    settings = benchmark.settings
    environment = {name: value for name, value in os.environ.items() if not name.startswith("STACKWELL_")}
    with tempfile.TemporaryDirectory(dir=settings.directory) as directory, \
            Collector(settings.binary, Path(directory), []) as collector:
        environment.update(STACKWELL_SERVER=f"http://{collector.host}:{collector.port}",
                           PYTHONPATH=str(ROOT / "client/python"))
        for name, command in COMMANDS.items():
            result = subprocess.run([*command, str(settings.seconds)], env={**environment, "STACKWELL_SERVICE": name},
                                    capture_output=True, text=True, timeout=PATIENCE_SECONDS)
            if result.returncode:
                raise Failure(f"the {name} program failed:\n{result.stderr[-4000:]}")
            run = json.loads(result.stdout)
            stored, _ = collector.query("top", {"type": "samples", "from": 0, "selector": f'{{service_name="{name}"}}'})
            if not run["samples"] or stored["total"] != run["samples"]:
                raise Failure(f"wrong answer: {name} recorded {run['samples']} samples, and {stored['total']} arrived")
            alone = mean(run["alone"])
            core_share = run["own_ns"] / run["wall_ns"]
            benchmark.report.add(
                f"{name}_cpu", 100 * (run["profiled"] / alone - 1),
                f"noise {abs(run['alone'][0] - run['alone'][1]) / alone:.1%};"
                f" {run['library_threads_ns'] / run['wall_ns']:.2%} of a core in its threads;"
                f" the program had {core_share:.0%} of one{'' if core_share > CORE_SHARE_MIN else ', TOO LITTLE'};"
                f" {run['samples']:,} samples; {milliseconds(run['start_ns'])} once, to load and start")
