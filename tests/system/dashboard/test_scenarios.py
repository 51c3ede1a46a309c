"""No scenario of tests/browser/dashboard is left out by accident."""

import re
from pathlib import Path

from dashboard_scenarios import FOLDER, SCENARIOS, scenarios_of


def test_no_scenario_hides_another_of_its_name():
    assert sorted(name for path in FOLDER.glob("*.js") for name in scenarios_of(path.name)) == sorted(SCENARIOS)


def test_each_scenario_is_played():
    """A test names it in quotes, or takes its whole file with scenarios_of."""
    tests = "".join(path.read_text() for path in Path(__file__).parent.glob("test_*.py"))
    files = re.findall(r'scenarios_of\("(\w+\.js)"\)', tests)
    assert [name for name, file in SCENARIOS.items() if file not in files and f'"{name}"' not in tests] == []
