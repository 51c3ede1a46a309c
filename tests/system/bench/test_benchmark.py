"""Runs the benchmark at a tiny scale. Its times are not looked at: only that it works, and that its checks can fail."""

import gzip
import json
import random
import re
import runpy
import subprocess
import sys

import pytest

from harness import BINARY, PATIENCE_SECONDS, ROOT, environment
from pprof_builder import pprof

GENERATOR = BINARY.parents[1] / "tests/stackwell-load"
PERIOD_NS = 10_000_000
TINY = ["--scale", "0.0004", "--instances", "20", "--connections", "4", "--repeats", "1", "--seconds", "0.05"]

# Stands in for the generator, and changes the sums that it reports.
WRONG_GENERATOR = """#!{python}
import json, subprocess, sys
reply = json.loads(subprocess.run([{generator!r}, *sys.argv[1:]], close_fds=False, stdout=subprocess.PIPE).stdout)
if "services" in reply:
    stacks = reply["services"][0]["stacks"]
    {change}
print(json.dumps(reply))
"""


@pytest.fixture(scope="module")
def profiles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("profiles")
    draw = random.Random(1)
    for service in ["api", "search"]:
        (folder / service).mkdir()
        for number in range(3):
            stacks = [["main", *draw.choices("abcde", k=draw.randrange(5))] for _ in range(30)]
            body = pprof([(stack, [count, count * PERIOD_NS]) for count, stack in enumerate(stacks, 1)],
                         types=[("samples", "count"), ("cpu", "nanoseconds")], period=("cpu", "nanoseconds", PERIOD_NS),
                         time_ns=(1_700_000_000 + 10 * number) * 10**9, duration_ns=10**10)
            (folder / service / f"cpu-{number}.pb").write_bytes(gzip.compress(body) if number else body)
    (folder / "api/heap.pb").write_bytes(pprof([("main", 1)], types=[("inuse_space", "bytes")]))
    (folder / "notes.txt").write_text("not a profile")
    return folder


def bench(profiles, directory, *arguments, generator=GENERATOR):
    return subprocess.run([sys.executable, "-B", ROOT / "tests/bench/run.py", "--binary", BINARY, "--generator",
                           generator, "--profiles", profiles, "--directory", directory, *TINY, *arguments],
                          env=environment(PEER_URL="", PEER_PID=""), capture_output=True, text=True,
                          timeout=PATIENCE_SECONDS)


def test_every_measure_is_reported(profiles, tmp_path):
    result = bench(profiles, tmp_path, *"real timeline fleet growth latency stall peer c scripts".split())
    assert result.returncode == 0, result.stderr
    assert "Real load: 6 files" in result.stdout
    rows = [line for line in result.stdout.splitlines() if line.startswith("|")][2:]
    others = ("Pyroscope", "go tool pprof", "Cluster", "Python's", "Node's", "Month", "Wide", "timeline format",
              "Crashes", "Attach", "Dashboard")
    ours = [row for row in rows if not any(word in row for word in others)]
    assert len(ours) == 19
    assert not [row for row in ours if "not measured" in row]
    assert list(tmp_path.iterdir()) == []


def test_the_two_builds_take_turns_and_every_measure_gets_a_ratio(profiles, tmp_path):
    for name in "ours", "release":
        (tmp_path / name).write_text(f'#!/bin/sh\necho {name} >>"{tmp_path}/starts"\nexec "{BINARY}" "$@"\n')
        (tmp_path / name).chmod(0o755)
    result = bench(profiles, tmp_path, "release", "--binary", tmp_path / "ours", "--release-binary",
                   tmp_path / "release", "--release-rounds", "2")
    assert result.returncode == 0, result.stderr
    starts = (tmp_path / "starts").read_text().split()
    assert starts[:4] == ["ours", "release", "release", "ours"] and 2 * starts.count("ours") == len(starts)
    rows = [[cell.strip() for cell in line.split("|")] for line in result.stdout.splitlines() if line.startswith("|")]
    ratios = {row[1]: float(row[4]) for row in rows[2:]}
    assert len(ratios) == 26 and ratios["Real: data directory"] == pytest.approx(1, abs=0.05)


def test_a_storm_is_counted_and_downloaded(profiles, tmp_path):
    result = bench(profiles, tmp_path, "crashes", "--release-binary", BINARY, "--release-rounds", "1")
    assert result.returncode == 0, result.stderr
    rows = [line for line in result.stdout.splitlines() if line.startswith("| Crashes")]
    assert len(rows) >= 2 and not [row for row in rows if "not measured" in row]


def test_the_month_leaves_a_chunk_a_day_and_its_sums_are_checked(profiles, tmp_path):
    month = "month", "--release-binary", BINARY, "--month-days", "2", "--month-keep", tmp_path / "kept"
    result = bench(profiles, tmp_path, *month)
    assert result.returncode == 0, result.stderr
    assert "in 2 and 2 chunks" in result.stdout and "Not the standard month: it has 2 days" in result.stdout
    absent = [line for line in result.stdout.splitlines() if line.startswith("| Month") and "not measured" in line]
    assert all("Pyroscope" in line or "two cores" in line for line in absent)

    sent = tmp_path / "kept/release/sent.json"
    sent.write_text(json.dumps([cpu_ns and cpu_ns + 1 for cpu_ns in json.loads(sent.read_text())]))
    result = bench(profiles, tmp_path, *month)
    assert result.returncode == 1 and "wrong answer: the total for The service's flame graph" in result.stderr


def test_a_format_that_the_builds_read_differently_fails_the_run(tmp_path):
    (tmp_path / "files/folded").mkdir(parents=True)
    (tmp_path / "files/folded/app.txt").write_text("".join(f"main;step_{number} 1\n" for number in range(2000)))
    formats = "formats", "--formats", tmp_path / "files", "--release-rounds", "1", "--release-binary"
    result = bench(tmp_path, tmp_path, *formats, BINARY)
    assert result.returncode == 0 and "| folded " in result.stdout, result.stderr

    # This one starts on an empty directory each time, so it has lost what it was sent.
    forgetful = tmp_path / "forgetful"
    forgetful.write_text(f'#!/bin/sh\nrm -rf "$5"\nexec "{BINARY}" "$@"\n')
    forgetful.chmod(0o755)
    result = bench(tmp_path, tmp_path, *formats, BINARY, "--binary", forgetful)
    assert result.returncode == 1 and "wrong answer: for the format folded" in result.stderr


def test_watching_is_measured(profiles, tmp_path):
    result = bench(profiles, tmp_path, "watch", "--wide-services", "2")
    assert result.returncode == 0, result.stderr
    [row] = [line for line in result.stdout.splitlines() if "CPU that watching adds" in line]
    assert "not measured" not in row


def test_the_wide_load_is_checked_and_compared(profiles, tmp_path):
    result = bench(profiles, tmp_path, "wide", "--wide-services", "4", "--release-binary", BINARY)
    assert result.returncode == 0, result.stderr
    rows = [[cell.strip() for cell in line.split("|")] for line in result.stdout.splitlines() if line.startswith("|")]
    assert [row[1] for row in rows[-3:]] == ["This build", "This build", "The release"]
    assert [(row[2], row[4]) for row in rows[-3:]] == [("4", "0")] * 3


def test_a_view_of_the_dashboard_is_held_against_its_slowest_query(profiles, tmp_path):
    result = bench(profiles, tmp_path, "dashboard", "--dashboard-services", "2", "--month-days", "2", "--view", "crash")
    assert result.returncode == 0, result.stderr
    [(allowed, slowest)] = re.findall(r"\| crash +\| \d+ ms +\| <= (\d+) ms: \w+ +\| (\d+) ms, /v1/", result.stdout)
    assert int(allowed) == pytest.approx(2 * int(slowest) + 200, abs=2)


def test_without_the_release_it_says_so_and_goes_on(profiles, tmp_path):
    result = bench(profiles, tmp_path, "timeline", "release", "--release-binary", tmp_path / "absent")
    assert result.returncode == 0, result.stderr
    assert "No comparison with the release" in result.stdout and "Bytes per timed record" in result.stdout


@pytest.mark.parametrize("pairs, ratio, verdict", [
    ([(12, 10), (24, 20), (11, 10)], "1.20", "WORSE"),
    ([(12, 10)] * 4 + [(5, 10)], "1.20", "WORSE"),
    ([(12, 10), (13, 10), (9, 10)], "1.20", "unclear"),
    ([(103, 100)] * 3, "1.03", "no worse"),
    ([(8, 10)] * 3, "0.80", "better"),
    ([(0, 0)], "1.00", "no worse"),
])
def test_a_verdict_needs_rounds_that_agree(pairs, ratio, verdict):
    cells = runpy.run_path(ROOT / "tests/bench/report.py")["Comparison"]("CPU", str, pairs).cells()
    assert (cells[3], cells[5]) == (ratio, verdict)


@pytest.mark.parametrize("part, change, complaint", [
    ("fleet", "stacks[0][0] += 1", "the total of api"),
    ("real", "stacks[0][2] = 1 + stacks[0][2] % 2", "(self, total) of"),
    ("real", "stack = next(s for s in stacks if len(set(s[3:])) > 2); stack[3:] = stack[:2:-1]", "the flame graph's"),
    ("timeline", "reply['self_wall_ns'] += 1", "self_wall_ns in /v1/spans"),
])
def test_a_wrong_sum_fails_the_run(profiles, tmp_path, part, change, complaint):
    generator = tmp_path / "generator"
    generator.write_text(WRONG_GENERATOR.format(python=sys.executable, generator=str(GENERATOR), change=change))
    generator.chmod(0o755)
    result = bench(profiles, tmp_path, part, generator=generator)
    assert result.returncode == 1
    assert f"wrong answer: {complaint}" in result.stderr


def test_a_refused_upload_fails_the_run(profiles, tmp_path):
    result = bench(profiles, tmp_path, "timeline", "--serve-flags=--max-body 1KiB")
    assert result.returncode == 1
    assert "was refused" in result.stderr and "413" in result.stderr


def test_without_profiles_it_says_what_to_pass(tmp_path):
    result = bench(tmp_path / "absent", tmp_path)
    assert result.returncode == 1
    assert "--profiles FOLDER" in result.stderr
