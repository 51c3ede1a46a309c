"""Fixtures for the system tests. Each folder tests one feature, and support/ holds what they share."""

import contextlib
import itertools
import signal
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parent / "support"))
pytest.register_assert_rewrite("harness", "python_cases")

from harness import CORPUS, Collector, Service  # noqa: E402

SERVICE_NUMBERS = itertools.count()

# Under nohup, or in a script's background, these are ignored, and every program that a test starts would inherit that.
for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


def collectors(tmp_path_factory):
    def stop_if_running(collector):
        if collector.process:
            collector.stop()

    with contextlib.ExitStack() as cleanup:
        def start(*flags, **options):
            collector = Collector(tmp_path_factory.mktemp("collector"), *flags, **options)
            cleanup.callback(stop_if_running, collector)
            return collector.start()

        yield start


@pytest.fixture
def start_collector(tmp_path_factory):
    """`start_collector(*flags)` gives a running collector with no data. It must stop cleanly after the test."""
    yield from collectors(tmp_path_factory)


@pytest.fixture(scope="module")
def start_module_collector(tmp_path_factory):
    """The same, for collectors that last until the end of the test file."""
    yield from collectors(tmp_path_factory)


@pytest.fixture
def collector(start_collector):
    return start_collector()


@pytest.fixture(scope="session")
def corpus():
    """The folder of other programs' sample files, which is not part of the project."""
    if not CORPUS.is_dir():
        pytest.skip("the sample files in ../shared/corpus are not here")
    return CORPUS


@pytest.fixture(scope="module")
def module_collector(start_module_collector):
    return start_module_collector()


@pytest.fixture
def service(module_collector):
    """A new service on a collector that the test file shares, which is much quicker than a collector of its own."""
    return Service(module_collector, f"service-{next(SERVICE_NUMBERS)}")
