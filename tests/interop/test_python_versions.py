"""The extension reads each CPython's own structures, so pip builds it for others, and they run some system tests."""

import os
import shutil
import subprocess
import sys

import pytest

from harness import PATIENCE_SECONDS, ROOT
from python_harness import Programs
from script_harness import Library

sys.path.append(str(ROOT / "tests/system/clients"))

from test_python_client import (  # noqa: E402, F401
    test_a_request_under_wsgi_lasts_until_its_body_is_sent, test_a_sample_has_the_line_that_is_running,
    test_a_task_that_waits_shows_under_its_route_even_if_it_never_resumes,
    test_c_calls_and_native_threads_count_in_the_kernels_total,
    test_memory_is_gauged_by_default_and_the_heap_is_sampled_on_request,
    test_sampling_is_safe_while_threads_come_and_go_and_collect_garbage)
from test_python_processes import (  # noqa: E402, F401
    test_a_child_has_its_cpu_and_its_parents_options_and_the_fork_is_silent,
    test_the_last_batch_arrives_and_the_program_ends_as_it_would_have)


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
