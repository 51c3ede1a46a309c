"""A web service with three releases, of which the last is slower and leaks, for the questions about one service."""

import random

from native_builder import Batch, pb

SECOND = 10**9
MIB = 1 << 20
VERSIONS = ["1.9.0", "1.10.0", "1.11.0"]
MINUTES_EACH = 12
REQUESTS = {"/cart": 600, "/pay/<id>": 60}


def batch_of(service, start, minute, instance, noise):
    release, age = divmod(minute, MINUTES_EACH)
    is_last = release == len(VERSIONS) - 1
    batch = Batch(service, (start + 60 * minute) * SECOND, 60 * SECOND, instance=instance,
                  labels={"version": VERSIONS[release]})
    # What one of two instances spends more, the other spends less, so that sums are round.
    wobble = noise * (1 if instance == "a" else -1)
    for route, stack, seconds in [("/cart", "main;cart;render", 6), ("/pay/<id>", "main;pay;sign", 9 if is_last else 3),
                                  (None, "main;collect", 3)]:
        batch.add_samples([(stack, seconds * SECOND + wobble)], "cpu", "nanoseconds")
        if route:
            batch.message.samples[-1].attributes.append(labels := batch.attributes({"route": route}))
            batch.message.points.add(time_ns=0, kind=pb.Point.KIND_COUNTER, name=batch.string("requests"),
                                     amount=REQUESTS[route], attributes=labels)
    leak = "main;pay;remember;malloc" if is_last else "main;old_leak"
    return batch.add_samples([("main;load", 100 * MIB), (leak, age * MIB)], "inuse_space", "bytes")


def send(collector, service, start):
    noise = random.Random(1)
    for minute in range(len(VERSIONS) * MINUTES_EACH):
        wobble = noise.randrange(SECOND // 50)
        for instance in "ab":
            collector.ingest(batch_of(service, start, minute, instance, wobble), service=None)
