"""Uploads the samples of a process in which a C call keeps the GIL. native/rescue.c starts this."""

from __future__ import annotations

import json
import os
import signal
import struct
import sys

from ._batch import Batch, Counts, Thread
from ._options import Options
from ._rows import Rows, parse
from ._spool import Spool
from ._stacks import StackReader
from ._transport import Transport, gzip

LIFE_SECONDS_MAX = 25
DELIVERED, LOST = b"\1", b"\2"

_HEAD = struct.Struct("=xQQ")
_SOURCE = "import sys; sys.path.append(sys.argv[1]); from stackwell._rescue import main; main()"


def prepare(options: Options, library: str) -> tuple[bytes, bytes]:
    """The command and the preface. No command where the interpreter is part of another program."""
    if getattr(sys, "frozen", False) or not os.path.basename(sys.executable or "").startswith("python"):
        return b"", b""
    command = sys.executable, "-I", "-S", "-c", _SOURCE, os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    given = {**options.for_child(), "instance": options.instance}
    return b"".join(os.fsencode(word) + b"\0" for word in command), json.dumps([given, library, os.getpid()]).encode()


def _deliver(data: bytes) -> bool:
    preface_size, functions_size = _HEAD.unpack_from(data)
    functions_at = _HEAD.size + preface_size
    given, library, process_id = json.loads(data[_HEAD.size:functions_at])
    functions, raw_rows = data[functions_at:functions_at + functions_size], data[functions_at + functions_size:]
    options = Options(given)
    batch = Batch(options.rate, process_id, next(parse(raw_rows))[0][0])
    rows = Rows(batch, StackReader(lambda at: functions[at:at + struct.unpack_from("=I", functions, at)[0]]),
                lambda id: Thread(id, "MainThread" if id == process_id else "", id == process_id))
    rows.add(raw_rows, {}, set())
    rows.end()
    body = gzip(batch.encode(options, library, Counts(), 0))
    if Transport(options, library).send(body, None).status == 200:
        return True
    return bool(options.spool_dir) and not any(Spool(options.spool_dir, options.spool_size).write(body, batch.counts()))


def main() -> None:
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    signal.alarm(LIFE_SECONDS_MAX)
    verdict = LOST
    try:
        verdict = DELIVERED if _deliver(sys.stdin.buffer.read()) else LOST
    finally:
        os.pwrite(0, verdict, 0)
