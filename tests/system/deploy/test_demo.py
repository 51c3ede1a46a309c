"""deploy/demo, with and without a terminal."""

import contextlib
import os
import pty
import re
import signal
import subprocess

import pytest

from harness import PATIENCE_SECONDS, ROOT, Collector, environment, wait_for


@contextlib.contextmanager
def demo(folder, **streams):
    """Afterwards none of its processes and files may be left."""
    settings = environment(TMPDIR=str(folder), DEMO_SECONDS="4", DEMO_PATIENCE="0", DEMO_LISTEN="127.0.0.1:0")
    with subprocess.Popen([ROOT / "deploy/demo"], env=settings, start_new_session=True, text=True,
                          **streams) as process:
        try:
            yield process
            assert list(folder.iterdir()) == []
        except BaseException:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


def test_without_a_terminal_it_ends_by_itself(tmp_path):
    with demo(tmp_path, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        output, errors = process.communicate(timeout=PATIENCE_SECONDS)
    assert (process.returncode, errors) == (0, "")
    assert "FUNCTION" in output and "$ stackwell findings" in output
    assert output.splitlines()[-1].startswith("The dashboard: http://127.0.0.1:")


def test_at_a_terminal_every_view_has_something_until_it_is_interrupted(tmp_path, tmp_path_factory):
    keyboard, terminal = pty.openpty()
    with open(keyboard) as screen, demo(tmp_path, stdin=terminal, stdout=terminal) as process:
        os.close(terminal)
        collector = Collector(tmp_path_factory.mktemp("unused"))
        collector.port = int(next(filter(None, (re.match(r"The dashboard: .*:(\d+)/", line) for line in screen)))[1])
        releases = {"base_selector": '{service_name="gallery",version="1.0"}', "selector": '{version="1.1"}'}

        def grew_most():
            functions = collector.query("/v1/diff", type="cpu", counter="requests", **releases)["functions"]
            return max(functions, key=lambda function: function["change"], default={}).get("name")

        wait_for(lambda: grew_most() == "resize_image", "the slower release to show")
        wait_for(lambda: collector.query("/v1/top", type="cpu")["functions"][0]["name"] == "resize_image",
                 "its self time")
        wait_for(lambda: collector.total("inuse_space"), "memory")
        wait_for(lambda: collector.query("/v1/frames")["over_budget"], "a slow render frame")
        wait_for(lambda: collector.query("/v1/contention")["chains"], "a chain of waits")
        wait_for(lambda: collector.get("/v1/clients").ok()["count"] == 7, "all the instances")
        [crash] = wait_for(lambda: collector.query("/v1/crashes")["groups"], "the crash")
        assert crash["title"] == "SIGSEGV in apply_filter" and crash["line"]

        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(PATIENCE_SECONDS) == 130
