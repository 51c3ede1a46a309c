"""What each batch says of the process as a whole."""

from __future__ import annotations

import contextlib
import mmap
import re
import sys
import time

from . import _native
from ._batch import GAUGE, Attributes, Batch

# "gunicorn: worker [shop:app]" or "indexer 3", but not the command line, which is the title until one is set.
_ROLE = re.compile(r"(?:\[?[\w.-]+: +|(?!python))([A-Za-z][A-Za-z_-]{0,63})(?![\w./=:-])")


def add_memory(batch: Batch) -> None:
    now_ns = time.monotonic_ns()
    batch.add_point(now_ns, None, GAUGE, "heap_bytes", _native.heap_bytes(), ())
    with contextlib.suppress(OSError), open("/proc/self/statm", "rb", buffering=0) as file:
        batch.add_point(now_ns, None, GAUGE, "resident_bytes", int(file.read(256).split()[1]) * mmap.PAGESIZE, ())


def role() -> Attributes:
    """One word of the title that the program has set. The rest may hold its arguments."""
    read_title = getattr(sys.modules.get("setproctitle"), "getproctitle", None)
    title = read_title() if read_title else ""
    found = _ROLE.match(title)
    return (("role", found[1]),) if found and title != " ".join(getattr(sys, "orig_argv", ())) else ()
