"""The functions in tests/browser/dashboard that work the page, and a browser that plays them."""

import contextlib
import json
import re
import subprocess

import pytest

from browsers import node_command
from harness import PATIENCE_SECONDS, ROOT

FOLDER = ROOT / "tests/browser/dashboard"


def scenarios_of(file):
    """A scenario is an export whose name is a sentence, with underscores."""
    return re.findall(r"^exports\.(\w+_\w+) =", (FOLDER / file).read_text(), re.MULTILINE)


SCENARIOS = {name: path.name for path in sorted(FOLDER.glob("*.js")) for name in scenarios_of(path.name)}


@contextlib.contextmanager
def player(browser):
    """Gives `play(scenario, collector, facts)`, which fails if the scenario does."""
    with subprocess.Popen(**node_command("dashboard/run.js", browser), stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as driver:
        def play(scenario, collector, facts):
            order = {"file": SCENARIOS[scenario], "scenario": scenario, "server": collector.url, "fleet": facts}
            print(json.dumps(order), file=driver.stdin, flush=True)
            if failure := json.loads(driver.stdout.readline() or '"the browser has gone"'):
                pytest.fail(failure, pytrace=False)

        yield play
        driver.stdin.close()
        assert driver.wait(PATIENCE_SECONDS) == 0
