"""Runs small programs with the Python library."""

import resource
import subprocess

from harness import PATIENCE_SECONDS, environment

MS = 10**6

PRELUDE = """import gc, json, os, signal, sys, threading, time, stackwell
def burn(ms):
    end = time.thread_time() + ms / 1000
    while time.thread_time() < end:
        for number in range(200): number * number
"""


class Programs:
    """Calling it runs a program that must end with that status and those errors, and gives its output."""

    def __init__(self, library, service):
        self.library, self.service = library, service

    def start(self, source, *options, **variables):
        variables = {"server": self.service.collector.url, "service": self.service.name, **variables}
        return subprocess.Popen([self.library.interpreter, *options, self.library.script(PRELUDE + source)], text=True,
                                env=environment(**{f"STACKWELL_{name.upper()}": value
                                                   for name, value in variables.items()}),
                                stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def __call__(self, source, *options, errors="", status=0, **variables):
        with self.start(source, *options, **variables) as process:
            try:
                output, written = process.communicate(timeout=PATIENCE_SECONDS)
            finally:
                process.kill()
        assert process.returncode == status and (errors in written if errors else written == ""), written
        return output


def children_cpu_ns():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) * 10**9


def values_of(service, label, type="cpu", matchers=""):
    """The total for each value of a label or an attribute."""
    groups = service.query("/v1/series", matchers, type=type, group_by=label, limit=100)["series"]
    return {group["labels"].get(label, ""): group["total"] for group in groups}
