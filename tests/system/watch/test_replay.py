"""A short run of `make replay`, whose seeds are fixed."""

import subprocess

from harness import BINARY, CORPUS, PATIENCE_SECONDS, ROOT, environment


def test_a_point_is_found_and_harmless_hours_are_quiet(tmp_path):
    programs = [CORPUS / "fleet/etcd" if CORPUS.is_dir() else ROOT / "tests/replay/profiles"]
    result = subprocess.run([BINARY.parents[1] / "tests/stackwell-replay", "2", "0.2", "2", "0", *programs],
                            env=environment(TMPDIR=str(tmp_path)), capture_output=True, text=True,
                            timeout=4 * PATIENCE_SECONDS)
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    assert result.stdout.splitlines() == ["One point, with 20 instances: found in 2 of 2 trials, with 0 false findings",
                                          "Harmless: 0 false findings in 0.2 service-days"]
