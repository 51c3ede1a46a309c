"""deploy/demo, left to run until its faults are found."""

import re
import subprocess

import pytest

from harness import ROOT, environment

pytestmark = pytest.mark.slow


def test_it_ends_with_its_slower_release_its_leak_and_its_crash(tmp_path):
    subprocess.run(["make", "--silent", "SANITIZE=0", "build/examples/gallery", "build/bin/stackwell"],
                   cwd=ROOT, check=True)
    result = subprocess.run([ROOT / "deploy/demo"], env=environment(TMPDIR=str(tmp_path), DEMO_LISTEN="127.0.0.1:0"),
                            stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=900)
    assert (result.returncode, result.stderr) == (0, "")
    found = re.findall(r"^[0-9a-f]{32} +open +(\w+) in (\w+), .*\n +gallery 1\.1 .* in (\w+)$", result.stdout, re.M)
    assert sorted(found) == [("leak", "gallery", "remember_session"), ("new_crash", "gallery", "apply_filter"),
                             ("regression", "gallery", "resize_image")], result.stdout
    assert "3 open, 0 over, 0 muted" in result.stdout
