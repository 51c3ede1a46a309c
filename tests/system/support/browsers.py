"""Runs the programs of tests/browser."""

import shutil

from harness import ROOT, environment

FOLDER = ROOT / "tests/browser"


def node_command(program):
    """The arguments of subprocess.run or Popen."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert chromium, "chromium is not on PATH"
    modules = ROOT / "build/browser/node_modules"
    assert modules.is_dir(), "run make build/browser/installed"
    return {"args": ["node", FOLDER / program, chromium], "env": environment(NODE_PATH=str(modules)), "text": True}
