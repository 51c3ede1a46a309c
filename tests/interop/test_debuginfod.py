"""Debian's debuginfod names a stripped program. It listens on every interface, so the test runs itself again in a
network namespace that has only loopback."""

import contextlib
import os
import socket
import subprocess
import sys
import urllib.request

import pytest

from crash_reports import crash, groups_of
from harness import Service, environment, wait_for
from process_harness import LIBRARY
from symbol_files import build_id, compile_program, split

ISOLATED = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
SOURCE = """#include <time.h>
volatile long sink;
static __attribute__((noinline)) void add_up(void) { for (int i = 0; i < 1000000; i++) sink += i; }
static __attribute__((noinline)) void fall(void) { *(volatile int *)8 = 1; }
int main(void)
{
    while (clock() < CLOCKS_PER_SEC / 2)
        add_up();
    fall();
    return (int)sink;
}
"""


def test_a_stripped_programs_profile_and_crash_gain_names_and_lines(request, installed, start_collector, tmp_path):
    if "INSIDE_NAMESPACE" not in os.environ:
        trial = subprocess.run([*ISOLATED, "true"], capture_output=True, text=True)
        if trial.returncode:
            pytest.skip(f"network namespaces are not permitted here: {trial.stderr}")
        inner = subprocess.run([*ISOLATED, sys.executable, "-m", "pytest", "-q", f"--basetemp={tmp_path / 'inner'}",
                                f"{__file__}::{request.node.name}"], env={**os.environ, "INSIDE_NAMESPACE": "1"},
                               capture_output=True, text=True)
        assert inner.returncode == 0 and "1 passed" in inner.stdout, inner.stdout
        return

    program = compile_program(tmp_path, "shop", SOURCE)
    stripped, debug = split(program)
    (tmp_path / "served").mkdir()
    for file in (stripped, debug):
        os.link(file, tmp_path / "served" / file.name)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"

    def has(part):
        with contextlib.suppress(OSError):
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            return opener.open(f"{url}/buildid/{build_id(program)}/{part}").read()

    debuginfod = installed("debuginfod") / "usr/bin/debuginfod"
    with subprocess.Popen([debuginfod, "-d", tmp_path / "index", "-p", str(port), "-F", tmp_path / "served"],
                          env=environment(DEBUGINFOD_URLS="")) as server:
        try:
            wait_for(lambda: has("debuginfo") and has("executable") and has(f"source{program}.c"), "debuginfod's scan")
            collector = start_collector("--debuginfod-url", url)
            collector.command("run", "--service", "shop", "--library", LIBRARY, "--spool-dir", tmp_path / "spool", "--",
                              stripped, check=False)
            shop = Service(collector, "shop")
            wait_for(lambda: "add_up" in shop.self_values("cpu"), "names")
            lines = shop.query("/v1/lines", type="cpu", function="add_up")["lines"]
            assert [(line["file"], line["line"]) for line in lines] == [(f"{program}.c", 3)]

            [group] = groups_of(shop, 1)

            def frames():
                return crash(collector, group["latest_crash"])["threads"][0]["code_frames"]

            assert [(frame["function"], frame["line"]) for frame in frames()[:2]] == [("fall", 4), ("main", 9)]
            assert SOURCE.splitlines()[3] in wait_for(lambda: frames()[0]["source"], "the source file")["lines"]
        finally:
            server.kill()
