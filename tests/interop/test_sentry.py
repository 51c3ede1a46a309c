"""Sentry's own SDKs, with only the DSN changed. Each program sends every event twice."""

import subprocess
from pathlib import Path

import pytest

from crash_reports import crash, files_of, groups_of
from harness import PATIENCE_SECONDS, Service, environment

PROGRAMS = Path(__file__).parent / "sentry"


def run(collector, interpreter, program, *arguments, **env):
    dsn = f"http://0123456789abcdef@127.0.0.1:{collector.port}/service/shop/42"
    result = subprocess.run([interpreter, PROGRAMS / program, dsn, *arguments], env=environment(**env),
                            capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    assert result.returncode == 1, result.stderr
    return Service(collector, "shop")


def summary(groups):
    assert all(group["first_release"] == "shop@2.1.0" and group["instances"] == 1 for group in groups)
    return [(group["title"], group["count"], group["unhandled"]) for group in groups]


def uploads_answered(collector):
    return collector.metrics()['stackwell_uploads_total{outcome="stored"}']


def test_node(collector, installed):
    groups = groups_of(run(collector, "node", "shop.js", NODE_PATH=installed("sentry") / "node_modules"), 4)
    assert summary(groups) == [("RangeError in parsePrice", 3, 0), ("TypeError in chargeCard", 1, 1)]
    assert files_of(collector, crash(collector, groups[0]["latest_crash"]))["cart.txt"] == 100000 * b"x"
    assert uploads_answered(collector) >= 7


@pytest.mark.parametrize("compression", ["gzip", "br"])
def test_python(collector, installed, compression):
    service = run(collector, "/usr/bin/python3", "shop.py", compression, PYTHONPATH=installed("sentry") / "site")
    groups = groups_of(service, 6)
    assert summary(groups) == [("ValueError in parse_price", 3, 0), ("Message: shelf 41 is empty", 2, 0),
                               ("RuntimeError in charge_card", 1, 1)]
    assert crash(collector, groups[2]["latest_crash"])["threads"][1]["name"] == "KeyError: 'card'"
    assert uploads_answered(collector) >= 12
