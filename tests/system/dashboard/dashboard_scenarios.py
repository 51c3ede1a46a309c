"""The functions in tests/browser/dashboard that work the page, by name, with their files."""

import re

from harness import ROOT

FOLDER = ROOT / "tests/browser/dashboard"
SCENARIOS = {name: path.name for path in sorted(FOLDER.glob("*.js"))
             for name in re.findall(r"^exports\.(\w+) = async", path.read_text(), re.MULTILINE)}
