"""The benchmark's cluster part, at a tiny scale. It checks every answer that it times."""

from test_benchmark import bench, profiles  # noqa: F401


def test_every_measure_is_reported(profiles, tmp_path):  # noqa: F811
    result = bench(profiles, tmp_path, "cluster", "--serve-flags=--max-delay 1s")
    assert result.returncode == 0, result.stderr
    rows = [line for line in result.stdout.splitlines() if line.startswith("| Cluster")]
    assert len(rows) == 8 and not [row for row in rows if "not measured" in row]
