"""Runs the tutorial's commands as the page gives them, and holds the results against what it promises."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, environment, wait_for
from process_harness import watched

PAGE = (ROOT / "docs/guides/tutorial.md").read_text()
DEFAULT_ADDRESS = "http://127.0.0.1:4040"
BUILD, SERVE, *STEPS = re.findall(r"(?ms)^```sh\n(.*?)^```", PAGE)


@pytest.fixture
def places(tmp_path):
    """Keeps the tutorial's folders and the library's spool in the test's own folder."""
    return {"TMPDIR": str(tmp_path), "XDG_STATE_HOME": str(tmp_path)}


@pytest.fixture
def address(places, tmp_path):
    """The first terminal: the page's collector, on a port that the kernel picks."""
    log = tmp_path / "collector.log"
    with log.open("w") as output:
        collector = subprocess.Popen(["bash", "-c", f"exec {SERVE}"], cwd=ROOT, stdout=output, stderr=output,
                                     env=environment(STACKWELL_LISTEN="127.0.0.1:0", **places))

    def listening():
        assert collector.poll() is None, log.read_text()
        return re.search(r"listening on (\S+) ", log.read_text())

    with collector:
        try:
            yield wait_for(listening, "the collector to listen")[1]
        finally:
            collector.terminate()


def test_the_tutorial_finds_the_regression_and_names_the_crash(address, places):
    assert BUILD == "make\n", "this step is left out, since the tests run after it"
    # The page's own loop gathers samples until there is a verdict, so the machine's speed does not matter.
    script = "".join(STEPS).replace(DEFAULT_ADDRESS, address)
    status, output, errors = watched(["bash", "-c", script], env={"STACKWELL_SERVER": address, **places}, cwd=ROOT)
    assert status == 0, errors

    assert re.search(r"(?m)%  deflate_slow$", output), output + errors
    assert re.findall(r"(?m)^Verdict: (.*?)\.", output)[-1] == "regressed", output
    assert "longest_match" in re.findall(r"(?m)  regressed  (.*)", output)[:1], output
    assert "which is over 2%" in errors

    replies = [json.JSONDecoder().raw_decode(output, reply.start())[0] for reply in re.finditer(r'\{"count":', output)]
    [stripped], [named] = (reply["groups"] for reply in replies)
    assert (stripped["title"], stripped["needs_symbols"]) == ("SIGSEGV in minigzip", True)
    assert (named["title"], named["needs_symbols"], named["first_release"]) == ("SIGSEGV in gz_compress", False, "1.2")
    assert "fread(buf" in Path(named["file"]).read_text().splitlines()[named["line"] - 1]
    for group in stripped, named:
        assert f'"title":"{group["title"]}"' in PAGE
