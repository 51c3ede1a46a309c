"""A wall clock for a process of the test's own, which the test can move while that runs."""

from pathlib import Path


class FakeClock:
    def __init__(self, folder):
        self.path = Path(folder) / "faketime"
        self.set("+0")
        self.env = {"LD_PRELOAD": str(next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))),
                    "FAKETIME_TIMESTAMP_FILE": str(self.path), "FAKETIME_NO_CACHE": "1",
                    "FAKETIME_DONT_FAKE_MONOTONIC": "1", "NO_FAKE_STAT": "1",
                    "ASAN_OPTIONS": "verify_asan_link_order=0"}

    def set(self, offset):
        """From the real time, such as "+40d"."""
        staged = self.path.with_suffix(".new")
        staged.write_text(offset + "\n")
        staged.replace(self.path)
