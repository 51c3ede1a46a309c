"""Sentry's own SDKs, with only the DSN changed. The shops send every event twice."""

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


def test_java_keeps_a_report_that_cannot_be_stored(start_collector, installed, tmp_path):
    collector = start_collector("--max-memory", "32MiB")

    def run_checkout(*attachment_bytes):
        subprocess.run(["java", "-XX:TieredStopAtLevel=1", "-cp", installed("java") / "jars/sentry.jar",
                        PROGRAMS / "Checkout.java", f"http://key@127.0.0.1:{collector.port}/shop", tmp_path / "cache",
                        *attachment_bytes], check=True, timeout=PATIENCE_SECONDS)
        return list(tmp_path.glob("cache/**/*.envelope"))

    with collector.hold_memory(15 << 20):
        assert len(run_checkout(str(9 << 20))) == 1
    assert "503 not enough memory" in collector.log()
    collector.restart("--max-memory", "256MiB", same_port=True)
    assert run_checkout() == []
    [group] = groups_of(Service(collector, "shop"), 1)
    assert len(files_of(collector, crash(collector, group["latest_crash"]))["cart.bin"]) == 9 << 20


def health_of(collector):
    return {release["version"]: [release[name] for name in ("sessions", "errored", "crashed", "users", "crashed_users")]
            for release in collector.query("/v1/releases/health")["releases"]}


def test_python_s_sessions_and_secrets(collector, installed):
    for release in ["shop@2.1.0", "shop@2.2.0", "shop@2.2.0"]:
        service = run(collector, "/usr/bin/python3", "visits.py", release, PYTHONPATH=installed("sentry") / "site")
    assert health_of(collector) == {"shop@2.1.0": [7, 1, 1, 3, 1], "shop@2.2.0": [14, 2, 2, 3, 1]}
    [group] = [group for group in groups_of(service, 6) if group["unhandled"]]
    details = crash(collector, group["latest_crash"])
    frame = details["threads"][0]["code_frames"][0]
    assert frame["variables"] == {"user": "'cy'", "key": "'[Filtered]'"}
    assert "raise PermissionError" in frame["source"]["lines"][frame["line"] - frame["source"]["first_line"]]
    assert b"ghp_" + b"0123" not in files_of(collector, details)["event.json"]


def test_node_s_sessions(collector, installed):
    run(collector, "node", "visits.js", NODE_PATH=installed("sentry") / "node_modules")
    health = health_of(collector)
    assert (health["shop@2.1.0"][0], health["shop@2.1.0"][2:]) == (3, [1, 3, 1])
