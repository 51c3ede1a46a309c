"""The dashboard's tests share one headless browser for each worker. DASHBOARD_BROWSER=firefox plays them all there."""

import os

import pytest

from dashboard_scenarios import player


@pytest.fixture(scope="session")
def play():
    with player(os.environ.get("DASHBOARD_BROWSER", "chromium")) as play:
        yield play
