"""The extension reads each CPython's own structures, so pip builds it for others, and they run some system tests."""

import os
import shutil
import subprocess

import pytest

from harness import PATIENCE_SECONDS, ROOT
from python_cases import *  # noqa: F401, F403
from python_harness import Programs
from script_harness import Library


@pytest.fixture(scope="module", params=os.environ.get("PYTHON_VERSIONS", "3.9 3.14").split())
def library(request, tmp_path_factory):
    prefix, folder = ROOT / "build/python" / request.param, tmp_path_factory.mktemp("python")
    if not prefix.exists():
        if not shutil.which("micromamba"):
            pytest.skip("other versions of Python are installed with micromamba")
        subprocess.run(["micromamba", "create", "--yes", "--quiet", "--prefix", prefix, "--channel", "conda-forge",
                        f"python={request.param}", "pip"], check=True)
    source = shutil.copytree(ROOT / "build/python/source/client/python", folder / "source",
                             ignore=shutil.ignore_patterns("build"))
    subprocess.run([prefix / "bin/python", "-m", "pip", "install", "--quiet", "--no-index", "--find-links",
                    ROOT / "build/python/wheels", "--target", folder, source], check=True, timeout=5 * PATIENCE_SECONDS)
    return Library("python", folder, str(prefix / "bin/python"), ".py")


@pytest.fixture
def run(library, service):
    return Programs(library, service)


def test_a_child_can_unshare_although_that_needs_a_single_thread(run, service):
    output = run("""
stackwell.start()
if (child := os.fork()) == 0:
    if hasattr(os, "unshare"): os.unshare(os.CLONE_THREAD)
    stackwell.mark("after")
    os._exit(0)
print(os.waitpid(child, 0)[1])
""")
    assert output == "0\n" and service.query("/v1/marks")["marks"][0]["name"] == "after"
