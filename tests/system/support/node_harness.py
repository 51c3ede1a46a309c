"""Runs Node programs, and reads the CPU time that the kernel charged them."""

import contextlib
import os
import subprocess

from harness import environment, wait_for

MS = 10**6

PRELUDE = """const stackwell = require('stackwell');
stackwell.start();
const crypto = require('crypto'), fs = require('fs');
const { isMainThread, parentPort, Worker, workerData } = require('worker_threads');
function processMs() { const { user, system } = process.cpuUsage(); return (user + system) / 1000; }
function threadMs() { return parseInt(require('fs').readFileSync('/proc/thread-self/schedstat', 'latin1')) / 1e6; }
function burn(ms) { for (const end = threadMs() + ms; threadMs() < end;) for (let step = 0; step < 1e6; step++); }
"""


@contextlib.contextmanager
def started(library, service, *arguments, env=None, **variables):
    """Node with these arguments, and these options in its environment. It is killed if it outlives the block."""
    variables = {"server": service.collector.url, "service": service.name, **variables}
    settings = {f"STACKWELL_{name.upper()}": str(value) for name, value in variables.items()}
    with subprocess.Popen(["node", *arguments], env=environment(**settings, **env or {}), cwd=library.folder, text=True,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


def cpu_ns_of(process):
    """Waits for its end. The time includes that of the children that it waited for."""
    def ended():
        result = os.wait4(process.pid, os.WNOHANG)
        return result[0] and result

    _, status, usage = wait_for(ended, "the program's end")
    process.returncode = os.waitstatus_to_exitcode(status)
    return round((usage.ru_utime + usage.ru_stime) * 1e9)
