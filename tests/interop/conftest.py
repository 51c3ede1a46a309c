"""Fixtures for the tests against real SDKs: those of the system tests, and the folders that build.mk installs."""

import contextlib
import importlib.util
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

# That file has the same name as this one, so a plain import cannot reach it. It puts support/ on the path.
_spec = importlib.util.spec_from_file_location("system_conftest", ROOT / "tests/system/conftest.py")
_system = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(_system)

pytest.register_assert_rewrite("run_trial")

start_collector = _system.start_collector
start_module_collector = _system.start_module_collector
collector = _system.collector
module_collector = _system.module_collector
service = _system.service


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: builds a large outside program, and runs only when asked for")


@pytest.fixture(scope="session")
def installed():
    """`installed("FOLDER")` is the directory into which build.mk put what tests/interop/FOLDER pins."""
    def find(folder):
        directory = ROOT / "build/interop" / folder
        assert directory.is_dir(), f"{directory} is missing: run these tests with `make test-interop`"
        return directory

    return find


@pytest.fixture
def trial():
    from client_harness import Endpoint
    from run_trial import Trial

    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Endpoint()) as endpoint:
        yield Trial(Path(folder), endpoint)
