"""A recording's page, Locks and Smoothness, in the browser."""

import pytest

import timeline_batches
from dashboard_scenarios import scenarios_of


@pytest.fixture(scope="module")
def ids(module_collector):
    return timeline_batches.seed(module_collector)


@pytest.mark.parametrize("scenario", scenarios_of("stretches.js"))
def test_stretch(play, module_collector, ids, scenario):
    play(scenario, module_collector, ids)
