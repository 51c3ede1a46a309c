"""`stackwell attach` on Debian's nginx, a static Go program, Node, Java and Python, against perf.

Both sample at steady rates, and the programs work in phases far longer than a period. So chance parts their shares
only within a phase that has several places, and no such phase is over a quarter of 4,000 samples: that is a standard
deviation of 0.4 points at most.
"""

import contextlib
import re
import select
import shutil
import signal
import socket
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from attach_harness import attached, cut_share, need_perf_events, share_of
from client_harness import stacks
from harness import wait_for
from process_harness import batches_of, started
from run_trial import can_connect, nginx_command, output_of, request_page

PROGRAMS = Path(__file__).with_name("attach")
FUNCTIONS = ("price", "tax", "receipt")


def place(module, function):
    """Each tool spells compiled functions in its own way, and the C library's have several names each."""
    named = re.search(rf"\b({'|'.join(FUNCTIONS)})\b", function)
    return named[1] if named else "[jit]" if re.fullmatch(r"perf-\d+\.map", module) else module.split(".so")[0]


def wait_for_new_batches(endpoint, count):
    """Until that many instances have sent one that began after this call."""
    now_ns = time.time_ns()
    wait_for(lambda: len({batch.instance for batch in endpoint.batches() if batch.start_unix_ns > now_ns}) >= count,
             "later batches")


@contextlib.contextmanager
def held_against_perf(trial, warm_up, *process_ids):
    """The first process is the ancestor of the others."""
    need_perf_events(kernel=True)
    data = trial.folder / "perf.data"
    perf = ["perf", "record", "--quiet", "--no-buildid", "--no-buildid-cache", "--no-bpf-event", "--event=cpu-clock",
            "--freq=3989", f"--output={data}", f"--pid={','.join(map(str, process_ids))}",
            "--", "sh", "-c", "echo; cat"]
    # Neither rate keeps step with the other, or with the kernel's tick.
    with attached(trial.endpoint, "--pid", process_ids[0], "--rate", 977):
        # On a slow machine samples may be lost while tables and names are first read, so that part is left out.
        warm_up()
        wait_for_new_batches(trial.endpoint, len(process_ids))
        earlier = len(trial.endpoint.requests)
        with started(perf) as recording:
            recording.stdout.readline()
            yield
    del trial.endpoint.requests[:earlier]
    ours, theirs = Counter(), Counter()
    for module, function, _, value in trial.rows():
        ours[place(module, function)] += value
    listing = output_of("perf", "script", "--force", f"--input={data}", "--fields=ip,sym,dso")
    for function, module in re.findall(r"^\s*[0-9a-f]+ (.*) \((.*)\)$", listing, re.MULTILINE):
        theirs[place(Path(module).name, function)] += 1
    unsampled = ours.pop("", 0)
    shares = {name: (ours[name] / ours.total(), theirs[name] / theirs.total()) for name in ours | theirs}
    cut = cut_share(stacks(batches_of(trial.endpoint)))
    print(f"{ours.total()} ns, {unsampled} ns not sampled, {cut:.1%} cut", shares)
    assert ours.total() > 3e9 and cut < 0.05
    assert all(abs(our - their) < 0.03 for our, their in shares.values())


def work(process, milliseconds):
    print(milliseconds, file=process.stdin, flush=True)
    assert process.stdout.readline()


@contextlib.contextmanager
def warm(*command):
    with started(command) as process:
        try:
            work(process, 200)
            yield process
        finally:
            Path(f"/tmp/perf-{process.pid}.map").unlink(missing_ok=True)


def assert_called_by_serve(trial):
    counts = stacks(batches_of(trial.endpoint))
    assert share_of(counts, lambda stack: re.search(r"\bserve\b.*\b(price|tax)\b", ";".join(stack))) > 0.5


def cpu_ns_of(process_ids):
    return sum(int(Path(f"/proc/{process_id}/schedstat").read_text().split()[0]) for process_id in process_ids)


def ask_for_headers(folder, count=100):
    """All at once, and read only at the end. Of two samplers of one thread, only one sees what the other's timer costs
    at each context switch, so a request for each switch would part their shares by over two points."""
    request = b"HEAD / HTTP/1.1\r\nHost: nginx\r\n"
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as replies:
        connection.connect(str(folder / "socket"))
        connection.sendall((count - 1) * (request + b"\r\n") + request + b"Connection: close\r\n\r\n")
        closing = select.poll()
        closing.register(connection, select.POLLRDHUP)
        closing.poll(1000)
        assert replies.read().count(b" 200 OK") == count


def test_nginx(trial, installed):
    with started(nginx_command(installed, trial.folder)) as master:
        children = Path(f"/proc/{master.pid}/task/{master.pid}/children")
        wait_for(lambda: can_connect(trial.folder / "socket") and len(children.read_text().split()) == 2, "the workers")
        workers = children.read_text().split()
        (trial.folder / "long.html").write_text(30 * (trial.folder / "index.html").read_text())
        with held_against_perf(trial, lambda: request_page(trial.folder, "/long.html", "gzip"), master.pid, *workers):
            start_ns = cpu_ns_of(workers)
            while cpu_ns_of(workers) < start_ns + 3.4e9:
                request_page(trial.folder, "/long.html", "gzip")
            while cpu_ns_of(workers) < start_ns + 4e9:
                ask_for_headers(trial.folder)
        master.send_signal(signal.SIGQUIT)
    assert {role for _, _, role, _ in trial.rows()} >= {"worker process"}


def test_static_go(trial):
    program = trial.folder / "till"
    output_of("env", "CGO_ENABLED=0", PROGRAMS.parent / "recent-go", "build", "-o", program, PROGRAMS / "till.go")
    with warm(program) as process, held_against_perf(trial, lambda: work(process, 100), process.pid):
        work(process, 4000)
    assert_called_by_serve(trial)


def test_node(trial):
    command = ["node", "--perf-basic-prof", "--interpreted-frames-native-stack", "--no-turbo-inlining",
               f"--logfile={trial.folder}/log", "--no-logfile-per-isolate", PROGRAMS / "till.js"]
    with warm(*command) as process, held_against_perf(trial, lambda: work(process, 100), process.pid):
        work(process, 4000)
    assert_called_by_serve(trial)


def test_java(trial):
    output_of("javac", "-d", trial.folder, PROGRAMS / "Till.java")
    with warm("java", "-XX:+PreserveFramePointer", "-XX:-Inline", "-XX:TieredStopAtLevel=1", "-Xbatch", "-cp",
              trial.folder, "Till") as process:
        output_of("jcmd", process.pid, "Compiler.perfmap")
        with held_against_perf(trial, lambda: work(process, 100), process.pid):
            work(process, 4000)
    assert share_of(stacks(batches_of(trial.endpoint)), lambda stack: stack[-1] == "long Till.price(long)") > 0.3


def test_python_with_its_trampolines(trial):
    need_perf_events()
    python = shutil.which("python3.12") or shutil.which("python3.13")
    if not python or subprocess.run([python, "-V"], capture_output=True).returncode:
        pytest.skip("there is no Python 3.12 or 3.13 on the path")
    script = """if True:
        import sys, time
        def price(): return sum(number * number for number in range(20000))
        def serve(end):
            while time.process_time() < end: price()
        for line in sys.stdin: print(serve(time.process_time() + int(line) / 1000), flush=True)"""
    with warm(python, "-X", "perf", "-c", script) as process:
        with attached(trial.endpoint, "--pid", process.pid, "--rate", 1000):
            work(process, 400)
    assert_called_by_serve(trial)
    assert cut_share(stacks(batches_of(trial.endpoint))) < 0.05
