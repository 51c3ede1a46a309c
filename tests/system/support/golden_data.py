"""Makes a golden data directory with today's binary. `make golden` runs it for the newest format.

One that is released is never made again. It stands for the data that users have, so a new format adds a new one.
"""

import contextlib
import json
import shutil
import socket
import sys
import tempfile
from pathlib import Path

import symbol_files
from crash_reports import BASE, STACK, SYMBOLS, event, groups_of, send, settle, submit
from harness import Collector, Service, wait_for
from map_files import Minified, multipart
from minidump_builder import X86_64, minidump
from native_builder import Batch, pb

START = 1_700_000_000
SECOND = 10**9
MILLISECOND = 10**6


@contextlib.contextmanager
def absent_broker():
    """Flags that name a port of ours on which nothing listens, so that the outbox keeps what it gets."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield ["--kafka-brokers", f"127.0.0.1:{held.getsockname()[1]}", "--aggregate-window", "1s"]


def every_record(second):
    """A recording with a row in every table."""
    batch = Batch("shop", (START + second) * SECOND, SECOND, f"batch-{second}", "pod-1", {"zone": "zürich"})
    message, text, main, worker = batch.message, batch.string, batch.track("main"), batch.track("worker")
    batch.add_samples([("main;draw", 30, MILLISECOND), ("main;größe", 12, 2 * MILLISECOND)], "cpu", "nanoseconds",
                      track=main)
    message.spans.add(time_ns=0, wall_ns=5 * MILLISECOND, name=text("draw"), track=main,
                      attributes=batch.attributes({"screen": "cart", "items": 3, "zoom": 1.5, "cached": True}))
    message.render_frames.add(time_ns=0, duration_ns=20 * MILLISECOND, budget_ns=16 * MILLISECOND, track=main)
    message.pauses.add(time_ns=MILLISECOND, duration_ns=3 * MILLISECOND, name=text("gc"))
    for number, (waiter, holder) in enumerate([(main, worker), (worker, main)], 1):
        wait = message.waits.add(time_ns=MILLISECOND, duration_ns=number * MILLISECOND, id=number, lock=text("cart"))
        wait.waiter.track, wait.holder.track, wait.waiter.stack = waiter, holder, batch.stack("main;draw")
    message.waits[0].holder_states.add(name=text("Running"), duration_ns=MILLISECOND, count=1)
    message.waits[0].held_up_by.append(2)
    message.points.add(time_ns=0, kind=pb.Point.KIND_COUNTER, name=text("orders"), amount=7)
    message.points.add(time_ns=0, kind=pb.Point.KIND_GAUGE, name=text("queue"), level=2.5)
    message.points.add(time_ns=0, kind=pb.Point.KIND_MARK, name=text("ready"))
    crash = message.crashes.add(time_ns=900 * MILLISECOND, name=text("SIGABRT"), message=text("out of stock"))
    crash.crashed.track, crash.crashed.stack = main, batch.stack("main;draw")
    crash.other_threads.add(track=worker, stack=batch.stack("work"))
    message.modules.add(name=text("/opt/shop"), build_id=text(40 * "2"))
    crash.modules.add(module=len(message.modules), load_address=BASE, size=4096)
    message.blind_spots.add(time_ns=500 * MILLISECOND, duration_ns=MILLISECOND)
    message.sources.add(file=text("shop.js"), text=b"draw();\n")
    return batch


def counter_reading(second, value):
    return Batch("heap", (START + second) * SECOND, instance="pod-1").add_samples(
        [("main;grow", value)], "alloc_space", "bytes", pb.SampleType.KIND_CUMULATIVE)


def send_crash(collector, second):
    stack = (BASE + 0x410).to_bytes(16, "little") + (BASE + 0x210).to_bytes(16, "little")
    content = minidump(X86_64, {"rip": BASE + 0x110, "rsp": STACK}, STACK, stack, [(BASE, 4096, "/opt/app", 40 * "1")],
                       time=START + second)
    submit(collector, content, {"log.txt": b"last words"}, prod="app")
    settle(collector)


def resolve_minified_crash(collector):
    """Leaves a source map, a pack of reports, and a group's record."""
    build = Minified("function price(item) {\n  return look(item);\n}", {"price": "n"})
    debug_id = "33333333-3333-4333-8333-333333333333"
    file = json.dumps({**build.map, "debugId": debug_id}).encode()
    collector.request("POST", "/v1/symbols", *multipart(("symbol_file", "app.js.map", file),
                                                        ("script", "app.js", build.script.encode()))).ok()
    frame = build.frame("n", 2, "look")
    image = {"type": "sourcemap", "code_file": frame["abs_path"], "debug_id": debug_id}
    till = Service(collector, "till")
    send(till, event(stack=[frame], timestamp=START, release="1.0", debug_meta={"images": [image]})).ok()
    [group] = groups_of(till, 1)
    collector.request("POST", f"/v1/crashes/groups/{group['id']}", state="resolved", release="1.1", note="mended").ok()


def fill(collector, kafka):
    collector.start("--retention", "1s").ingest("main 1\n", "gone")
    wait_for(lambda: (collector.data / "numbers").exists(), "the service to be freed")
    collector.restart(*kafka)
    symbol_files.send(collector, SYMBOLS).ok()
    send_crash(collector, 0)
    resolve_minified_crash(collector)
    collector.request("POST", "/v1/orders", action="disable", selector='{zone="mars"}').ok()
    collector.ingest(every_record(0), None)
    for second, value in enumerate([100, 130]):
        collector.ingest(counter_reading(second, value), None)
    wait_for(lambda: collector.metrics()["stackwell_kafka_uploads_waiting"] == 0, "the aggregates")

    # The full outbox keeps Kafka owed what follows, and so keeps the deleted upload in its chunk, under a tombstone.
    collector.restart(*kafka, "--kafka-outbox-size", "1")
    collector.ingest(Batch("notes", START * SECOND).add_samples([("kept", 1)]), None)
    deleted = collector.ingest(Batch("notes", START * SECOND).add_samples([("deleted", 10)]), None)
    collector.request("DELETE", f"/v1/recordings/{deleted['id']}").ok()
    collector.restart()
    collector.ingest(every_record(1), None)
    collector.kill()


def make(target):
    with tempfile.TemporaryDirectory() as scratch, absent_broker() as kafka, contextlib.ExitStack() as cleanup:
        collector, other = Collector(Path(scratch) / "one"), Collector(Path(scratch) / "other")
        cleanup.callback(lambda: [each.kill() for each in (collector, other) if each.process])
        fill(collector, kafka)
        # A report that is acknowledged and not yet processed. Its file is the same in both folders.
        send_crash(other.start(), 5)
        other.stop()
        shutil.copytree(other.data / "files/default/reports", collector.data / "files/default/inbox",
                        dirs_exist_ok=True)
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(collector.data, target)


if __name__ == "__main__":
    make(Path(sys.argv[1]))
