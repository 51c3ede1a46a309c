"""The dashboard's tests share one headless browser for each worker."""

import json
import shutil
import subprocess

import pytest

from dashboard_scenarios import FOLDER, SCENARIOS
from harness import PATIENCE_SECONDS, ROOT, environment


@pytest.fixture(scope="session")
def play():
    """`play(scenario, collector, fleet)` fails if the scenario does."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert chromium, "chromium is not on PATH"
    modules = ROOT / "build/browser/node_modules"
    assert modules.is_dir(), "run make build/browser/installed"
    with subprocess.Popen(["node", FOLDER / "run.js", chromium], env=environment(NODE_PATH=str(modules)), text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as browser:
        def run(scenario, collector, fleet):
            order = {"file": SCENARIOS[scenario], "scenario": scenario, "server": collector.url, "fleet": fleet}
            print(json.dumps(order), file=browser.stdin, flush=True)
            if failure := json.loads(browser.stdout.readline() or '"the browser has gone"'):
                pytest.fail(failure, pytrace=False)

        yield run
        browser.stdin.close()
        assert browser.wait(PATIENCE_SECONDS) == 0
