"""Runs programs that may end in any way, under a watchdog that is outside them."""

import contextlib
import os
import re
import signal
import subprocess
import threading
from collections import namedtuple

from client_harness import RELEASE, stack_names, text
from harness import BINARY, PATIENCE_SECONDS, SANITIZER_REPORT, environment

LIBRARY = RELEASE / "lib/libstackwell.so"
UNMODIFIED = RELEASE / "tests/client/unmodified"

EMULATORS_NOTE = re.compile(r"qemu: uncaught target signal .*\n")

Ending = namedtuple("Ending", "status output errors")
Report = namedtuple("Report", "name message stack crash batch")


def settings(**options):
    return {f"STACKWELL_{name.upper()}": str(value) for name, value in options.items()}


@contextlib.contextmanager
def started(command, env=None, **options):
    """The process, which has an `ending` afterwards. It and its children are killed if they take too long."""
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, **options}
    with subprocess.Popen(list(map(str, command)), env=environment(**(env or {})), start_new_session=True,
                          stderr=subprocess.PIPE, **options) as process:
        barked = threading.Event()

        def kill():
            barked.set()
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

        watchdog = threading.Timer(2 * PATIENCE_SECONDS, kill)
        watchdog.start()
        try:
            yield process
            output, errors = process.communicate()
        finally:
            watchdog.cancel()
            if process.returncode is None:
                kill()
        assert not barked.is_set(), f"it hung: {errors}"
        assert not SANITIZER_REPORT.search(errors), errors
        process.ending = Ending(process.returncode, output, EMULATORS_NOTE.sub("", errors))


def watched(command, env=None, **options):
    with started(command, env, **options) as process:
        pass
    return process.ending


def under_run(server, spool, *arguments):
    """The command line of `stackwell run`, with the library that has no sanitizer and so can be preloaded."""
    return [BINARY, "run", "--server", server, "--spool-dir", spool, "--library", LIBRARY, *arguments]


def crashes_in(batches):
    return [Report(text(batch, crash.name), text(batch, crash.message), stack_names(batch, crash.crashed.stack),
                   crash, batch) for batch in batches for crash in batch.crashes]


def batches_of(endpoint):
    """Each once, as the collector would keep them."""
    return list({batch.batch_id: batch for batch in endpoint.batches()}.values())
