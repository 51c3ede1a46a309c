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

# Scenarios of dashboard_fleet.seed that are played again in Firefox, and with the large fleet behind them.
MAIN_FLOWS = [
    "explore_completes_labels_sorts_and_goes_back",
    "brushing_the_chart_chooses_a_time_range",
    "flame_graph_zooms_searches_and_inverts",
    "a_function_has_lines_history_callers_and_callees",
    "compare_blames_the_function_that_grew",
    "smoothness_leads_to_the_slow_cohort_and_to_one_render_frame",
    "locks_show_holders_waiters_and_chains",
    "a_crash_has_its_group_stack_and_last_seconds",
    "a_timeline_zooms_pans_and_narrows_its_flame_graph",
]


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
