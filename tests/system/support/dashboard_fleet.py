"""The fleet that the dashboard's tests look at. Its figures are round, so that the tests can state them."""

import random
import time

from crash_reports import event, groups_of, send as send_envelope
from harness import Service
from native_builder import Batch, pb

MS = 10**6
SECOND = 10**9
AWKWARD_NAMES = ["</script><img src=x onerror=alert(1)>", "=1+1", "semi;colon", "new\nline"]
AWKWARD_SERVICE = 'a"b\\<i>c</i>'
BUILD_ID = "00112233445566778899aabbccddeeff00112233"


def api_batches(start_ns):
    """Two releases of three instances, for two minutes. Each instance of 1.9 uses half a core, and `hash` adds a tenth
    of a core in 1.10. The noise of each pair of uploads cancels."""
    noise = random.Random(1)
    for version, hash_ms in ("1.9", 750), ("1.10", 1750):
        for instance in range(3):
            shifts = [size * sign for size in noise.sample(range(60), 6) for sign in (1, -1)]
            for upload, shift in enumerate(shifts):
                batch = Batch("api", start_ns + upload * 10 * SECOND, 10 * SECOND, instance=f"{version}-{instance}",
                              labels={"version": version})
                hot_line, other_line = (batch.code_frame("hash", "src/hash.c", line) for line in (12, 14))
                stacks = [("main;serve;parse", 2000 + shift), ("main;serve;write", 1500 - shift),
                          (["main", "serve", hot_line], hash_ms), (["main", "serve", other_line], 250),
                          (["main", "compact", hot_line], 500)]
                batch.add_samples([(stack, ms * MS) for stack, ms in stacks], "cpu", "nanoseconds")
                batch.add_samples([("main;cache", 64 << 20)], "inuse_space", "bytes")
                batch.message.points.add(time_ns=0, kind=pb.Point.KIND_COUNTER, name=batch.string("requests"),
                                         amount=1000)
                yield batch


def game_batch(start_ns):
    """Two hundred render frames of 8 ms, 50 ms apart, of which every twentieth takes 40 ms to load a texture."""
    batch = Batch("game", start_ns, 10 * SECOND, instance="console", labels={"version": "2.0"})
    message, main, loader = batch.message, batch.track("main", main=True, thread_id=1), batch.track("loader")
    message.coverage.dropped_samples = 7
    samples = []
    for number in range(200):
        time_ns, slow = number * 50 * MS, number % 20 == 10
        work_ms = 40 if slow else 8
        message.render_frames.add(time_ns=time_ns, duration_ns=work_ms * MS, budget_ns=16 * MS, track=main,
                                  causes=batch.attributes({"scroll" if slow else "animation": True}))
        message.spans.add(time_ns=time_ns, wall_ns=work_ms * MS, self_wall_ns=8 * MS, name=batch.string("draw"),
                          track=main)
        samples += [("main;draw;" + ("paint" if ms < 8 else "decode_png"), 4 * MS, time_ns + ms * MS)
                    for ms in range(0, work_ms, 4)]
        if slow:
            message.spans.add(time_ns=time_ns + 8 * MS, wall_ns=32 * MS, self_wall_ns=32 * MS, track=main,
                              name=batch.string("load texture"))
            message.pauses.add(time_ns=time_ns + 42 * MS, duration_ns=3 * MS, name=batch.string("gc"))
            message.points.add(time_ns=time_ns, kind=pb.Point.KIND_GAUGE, name=batch.string("rss_bytes"),
                               level=100 << 20)
    batch.add_samples(samples, "cpu", "nanoseconds", track=main)

    def party(method, track):
        return pb.Wait.Party(method=batch.string(method), track=track)

    message.waits.add(time_ns=SECOND, duration_ns=300 * MS, id=1, lock=batch.string("scene"), held_up_by=[2],
                      waiter=party("draw", main), holder=party("load", loader))
    message.waits.add(time_ns=SECOND, duration_ns=200 * MS, id=2, lock=batch.string("disk"),
                      waiter=party("load", loader), holder=party("save", batch.track("saver")))
    return batch


def crash_batch(time_ns, instance, named=True):
    batch = Batch("game", time_ns, instance=instance, labels={"version": "2.0"})
    if named:
        stack = ["main", "draw", batch.code_frame("free_texture", "src/texture.c", 88)]
    else:
        batch.message.modules.add(name=batch.string("/opt/libaudio.so"), build_id=batch.string(BUILD_ID))
        batch.message.code_frames.add(module=1, offset=0x1234)
        stack = [1]
    batch.message.crashes.add(time_ns=0, name=batch.string("SIGSEGV" if named else "SIGABRT"),
                              crashed=pb.Crash.Thread(stack=batch.stack(stack), track=batch.track("main")),
                              attributes=batch.attributes({"level": "harbour"}))
    return batch


def awkward_batch(start_ns):
    batch = Batch(AWKWARD_SERVICE, start_ns, SECOND, labels={"zone": AWKWARD_NAMES[0]})
    batch.add_samples([(["main", name], 10 * (4 - i), i * MS) for i, name in enumerate(AWKWARD_NAMES)])
    batch.message.spans.add(time_ns=0, wall_ns=SECOND, name=batch.string(AWKWARD_NAMES[0]))
    return batch


def large_batch(start_ns):
    """A call tree of 12,221 nodes, 100,000 spans in 25,000 nests of four, and one slow render frame in 5,000."""
    batch = Batch("large", start_ns, 25 * SECOND)
    batch.add_samples([(f"a{a};b{b};c{c}", 1) for a in range(20) for b in range(10) for c in range(60)])
    track, names = batch.track("main"), [batch.string(f"level {depth}") for depth in range(4)]
    for nest in range(25_000):
        for depth, name in enumerate(names):
            batch.message.spans.add(time_ns=nest * MS + depth * 100_000, wall_ns=900_000 - depth * 200_000, name=name,
                                    track=track)
    for number in range(5000):
        batch.message.render_frames.add(time_ns=number * 5 * MS, duration_ns=(4 if number == 2501 else 1) * MS,
                                        budget_ns=2 * MS, track=track)
    return batch


def seed(collector):
    """Returns what the tests cannot know beforehand. The last hour has `api` and `game`, and the rest is older."""
    start_ns = (int(time.time()) // 60 - 3) * 60 * SECOND
    day_before_ns = start_ns - 86400 * SECOND

    def send(batch):
        return collector.ingest(batch, service=None)["id"]

    for batch in api_batches(start_ns):
        send(batch)
    for batch in (crash_batch(start_ns + 2 * SECOND, "handheld"), crash_batch(start_ns + 10 * SECOND, "console"),
                  crash_batch(start_ns + 60 * SECOND, "tablet", named=False)):
        send(batch)
    return {"start": start_ns // SECOND, "game": send(game_batch(start_ns)), "large": send(large_batch(day_before_ns)),
            "awkward": send(awkward_batch(day_before_ns)), "awkwardNames": AWKWARD_NAMES,
            "awkwardService": AWKWARD_SERVICE, "buildId": BUILD_ID}


def seed_leak(collector):
    """Two releases named by commit, of which the later, whose name sorts first, leaks."""
    start = int(time.time()) - 600
    for version, leak in ("f3a9c1e", 0), ("a71b02d", 10 << 20):
        for upload in range(12):
            batch = Batch("shop", (start + 10 * upload) * SECOND, instance=version, labels={"version": version})
            samples = [("main;cache", 48 << 20), ("main;remember", leak * upload)]
            collector.ingest(batch.add_samples(samples, "inuse_space", "bytes"), service=None)
    return {}


def seed_crashes(collector):
    """111 crashes in 53 groups, and the sessions of two releases."""
    shop, now = Service(collector, "shop"), int(time.time()) - 600
    frame = {"function": "pay", "filename": "shop.js", "lineno": 7, "pre_context": ["// Pays."],
             "context_line": "<b>charge(card)</b>", "vars": {"cart": {"items": 2}, "password": "hunter2"}}
    for number in range(55):
        sent = event("TypeError", f"order {number} failed", [frame], timestamp=now + number, release="1.0",
                     level="fatal", user={"id": f"u{number % 3}"}, tags={"zone": "eu" if number % 5 else "us"},
                     request={"method": "POST", "url": "/pay", "headers": {"Cookie": "a=1"}},
                     breadcrumbs=[{"timestamp": now + number - 2, "category": "http", "level": "info",
                                   "message": "GET /cart", "data": {"status": 500}}])
        sent["exception"]["values"].insert(0, event("KeyError", "'card'", "find")["exception"]["values"][0])
        send_envelope(shop, sent).ok()
    batch = Batch("shop", now * SECOND, labels={"version": "1.0"})
    for name, function in 4 * [("IOError", "sync")] + 2 * [("OSError", "sync")] + \
            [(f"Fault{number}", "run") for number in range(49)]:
        batch.message.crashes.add(time_ns=0, name=batch.string(name), handled=True,
                                  crashed={"stack": batch.stack(function)})
    collector.ingest(batch, service=None)
    long_name = 3 * "UnsupportedPaymentInstrument" + "Exception"
    send_envelope(shop, event(long_name, stack="refund", timestamp=now + 99, release="1.1")).ok()
    for release, counts in [("1.0", [{"did": "u0", "crashed": 1}, {"did": "u1", "exited": 3}]),
                            ("1.1", [{"exited": 29_999, "crashed": 1}])]:
        aggregates = [{"started": now, **each} for each in counts]
        send_envelope(shop, ({"type": "sessions"}, {"attrs": {"release": release}, "aggregates": aggregates})).ok()
    groups_of(shop, 111)
    return {"longTitle": f"{long_name} in refund"}


def seed_large_group(collector):
    """One group of 165 crashes, a second apart within one hour of yesterday. Every third is of pod-b, and handled.
    Nine more services have one unhandled crash each in that hour. An untimed profile of pod-a covers them all."""
    start = (int(time.time()) // 3600 - 24) * 3600
    crashes = [("shop", number, number % 3 == 2) for number in range(165)] + [(f"app-{n}", 0, False) for n in range(9)]
    for service, second, handled in crashes:
        batch = Batch(service, (start + second) * SECOND, instance="pod-b" if handled else "pod-a")
        batch.message.crashes.add(time_ns=0, name=batch.string("IOError"), message=batch.string(f"attempt {second}"),
                                  handled=handled, crashed={"stack": batch.stack("sync")})
        collector.ingest(batch, service=None)
    collector.ingest(Batch("shop", start * SECOND, 200 * SECOND, instance="pod-a").add_samples([("main;retry", 5)]),
                     service=None)
    return {"start": start}
