"""Measures crash intake and grouping:

    /usr/bin/python3 tests/system/support/measure_crashes.py [CRASHES [MINIDUMPS]]
"""

import os
import random
import struct
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
os.environ.setdefault("STACKWELL_BINARY", str(ROOT / "build/bin/stackwell"))

from crash_reports import NOW, settle, submit  # noqa: E402
from harness import Collector  # noqa: E402
from minidump_builder import X86_64, minidump  # noqa: E402
from native_builder import Batch  # noqa: E402

BASE, STACK, FUNCTIONS, DEPTH, BUGS = 0x400000, 0x7FFD0000, 1000, 30, 500
SYMBOLS = f"MODULE Linux x86_64 {32 * '1'}0 app\n" + "".join(
    f"FUNC {64 * number:x} 40 0 function{number}\nSTACK CFI INIT {64 * number:x} 40 .cfa: $rsp 16 + .ra: .cfa -8 + ^\n"
    for number in range(FUNCTIONS))


def stack_of(number):
    return random.Random(number % BUGS).sample(range(FUNCTIONS), DEPTH)


def send_native(collector, number):
    batch = Batch(start_ns=NOW * 10**9 + number, instance=f"pod-{number % 200}", labels={"version": f"1.{number % 9}"})
    batch.message.crashes.add(name=batch.string("SIGSEGV"),
                              crashed={"stack": batch.stack([f"function{each}" for each in stack_of(number)])})
    collector.ingest(batch, "native")


def send_minidump(collector, number):
    top, *callers = [BASE + 64 * each + 8 for each in stack_of(number)]
    stack = b"".join(struct.pack("<2Q", 0, caller) for caller in callers) + bytes(64) + os.urandom(16384)
    submit(collector, minidump(X86_64, {"rip": top, "rsp": STACK}, STACK, stack,
                               [(BASE, 64 * FUNCTIONS, "/opt/app", 40 * "1")], time=NOW), prod="dumps")


def measure(collector, what, work):
    def cpu_seconds():
        tasks = Path(f"/proc/{collector.process.pid}/task").iterdir()
        return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9

    began, cpu = time.monotonic(), cpu_seconds()
    work()
    print(f"{what:50} {time.monotonic() - began:8.3f} s, {cpu_seconds() - cpu:8.3f} s of the collector's CPU")


def run(collector, crashes=50_000, minidumps=5000):
    def send_all(send, count):
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda number: send(collector, number), range(count)))
        settle(collector)

    def query(service, count):
        assert collector.query("/v1/crashes", selector=f'{{service_name="{service}"}}')["count"] == count

    measure(collector, f"upload {crashes} native crashes", lambda: send_all(send_native, crashes))
    measure(collector, f"upload and process {minidumps} minidumps", lambda: send_all(send_minidump, minidumps))
    collector.restart()
    for state in ["cold", "warm"]:
        measure(collector, f"group the native crashes, {state}", lambda: query("native", crashes))
    collector.request("POST", "/v1/symbols", SYMBOLS).ok()
    measure(collector, "group the minidumps after their symbols arrive", lambda: query("dumps", minidumps))
    measure(collector, "group them again", lambda: query("dumps", minidumps))
    collector.restart()
    measure(collector, "group them after a restart", lambda: query("dumps", minidumps))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        running = Collector(directory).start()
        try:
            run(running, *map(int, sys.argv[1:]))
        finally:
            running.stop()
