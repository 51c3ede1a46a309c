"""Runs the programs of tests/browser."""

import shutil

from harness import ROOT, environment

FOLDER = ROOT / "tests/browser"
COMMANDS = {"chromium": ["chromium", "chromium-browser", "google-chrome"], "firefox": ["firefox-esr", "firefox"]}


def node_command(program, browser="chromium"):
    """The arguments of subprocess.run or Popen."""
    executable = next(filter(None, map(shutil.which, COMMANDS[browser])), None)
    assert executable, f"{browser} is not on PATH"
    modules = ROOT / "build/browser/node_modules"
    assert modules.is_dir(), "run make build/browser/installed"
    # Playwright does not load for a user who has no home at all.
    settings = {"HOME": "/"} | environment(NODE_PATH=str(modules))
    return {"args": ["node", FOLDER / program, executable, browser], "env": settings, "text": True}
