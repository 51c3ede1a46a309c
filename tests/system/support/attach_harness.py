"""Runs `stackwell attach` on processes that a test has started."""

import contextlib
import functools
import signal
import subprocess

import pytest

from harness import BINARY, wait_for
from process_harness import LIBRARY, started


@functools.cache
def may_sample(*options):
    return subprocess.run(["perf", "record", "--quiet", "--no-buildid", "--no-bpf-event", "--event=cpu-clock",
                           *options, "--output=-", "true"], capture_output=True).returncode == 0


def need_perf_events(kernel=False):
    if not may_sample("--all-kernel" if kernel else "--all-user"):
        pytest.skip(f"perf events{' in the kernel' if kernel else ''} are not permitted here")


def attach_command(server, *options):
    return [BINARY, "attach", "--server", server, "--library", LIBRARY, *options]


@contextlib.contextmanager
def attached(endpoint, *options):
    """Samples from before the block to after it. Its first upload shows that it has begun."""
    earlier = len(endpoint.requests)
    with started(attach_command(endpoint.url, "--upload-interval", "300ms", *options)) as process:
        wait_for(lambda: len(endpoint.requests) > earlier or process.poll() is not None, "the first upload")
        yield process
        process.send_signal(signal.SIGINT)
    assert process.ending == (0, "", "")


def share_of(counts, wanted):
    return sum(count for stack, count in counts.items() if wanted(stack)) / counts.total()


def cut_share(counts):
    """Of the samples that were taken."""
    return share_of(counts, lambda stack: stack[0] == "(cut)") / share_of(counts, lambda s: s[0] != "(not sampled)")
