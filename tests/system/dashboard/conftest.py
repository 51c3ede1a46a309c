"""The dashboard's tests share one headless browser for each worker. DASHBOARD_BROWSER=firefox plays them all there."""

import functools
import os

import pytest

from dashboard_scenarios import player


@pytest.fixture(scope="session")
def play():
    with player(os.environ.get("DASHBOARD_BROWSER", "chromium")) as play:
        yield play


def unwatched(start):
    """A finding that came by itself, at whatever moment, would change a list or push a chart from under the pointer."""
    return functools.partial(start, "--watch-interval", "0")


@pytest.fixture
def start_collector(start_collector):
    return unwatched(start_collector)


@pytest.fixture(scope="module")
def start_module_collector(start_module_collector):
    return unwatched(start_module_collector)
