"""The dashboard with 2,000 services and a month of history behind it."""

import pytest

import dashboard_fleet
import large_fleet
from dashboard_scenarios import MAIN_FLOWS, scenarios_of


@pytest.fixture(scope="module")
def crowded(start_module_collector):
    """The restart puts all of it in chunks. Findings would arrive in the middle of a scenario."""
    collector = start_module_collector()
    large_fleet.seed(collector)
    facts = dashboard_fleet.seed(collector)
    return collector.restart(), facts


@pytest.mark.parametrize("scenario", scenarios_of("large_fleet.js") + MAIN_FLOWS)
def test_view(play, crowded, scenario):
    play(scenario, *crowded)
