"""2,000 services and a sparse month of their history, with figures that follow from a service's number N, from 1.

Each has two uploads of a minute, in which it uses N thousandths of a core: one of release 1.0, N % 28 + 1 days ago,
and one of release 1.1, ten minutes ago. The first also has a wait of N ms, a render frame of N ms against a budget of
1,500, and N % 3 crashes. `veteran` used half a core for a minute of every four hours of the last 29 days."""

import time
from concurrent.futures import ThreadPoolExecutor

from dashboard_fleet import MS, SECOND
from native_builder import Batch, pb

SERVICES = 2000
DAY = 86400
MINUTE_NS = 60 * SECOND
SENDERS = 16


def name_of(number):
    return f"storefront-checkout-orchestrator-{number:04}-europe-west4"


def cpu_batch(service, start, version, function, millicores):
    batch = Batch(service, start * SECOND, MINUTE_NS, instance=f"{service}-7d9f8c",
                  labels={"fleet": "large", "version": version})
    quarter_ns = millicores * MINUTE_NS // 4000
    return batch.add_samples([(["main", function], 3 * quarter_ns), ("main;encode_json", quarter_ns)], "cpu",
                             "nanoseconds")


def service_batches(service, number, now):
    function = f"handle_{number:04}"
    old = cpu_batch(service, now - (number % 28 + 1) * DAY, "1.0", function, number)
    message, main = old.message, old.track("main", main=True)
    message.render_frames.add(time_ns=0, duration_ns=number * MS, budget_ns=1500 * MS, track=main)
    message.waits.add(time_ns=0, duration_ns=number * MS, id=1, lock=old.string("cart"),
                      waiter=pb.Wait.Party(method=old.string("read"), track=main),
                      holder=pb.Wait.Party(method=old.string(function), track=old.track("worker")))
    for _ in range(number % 3):
        message.crashes.add(time_ns=0, name=old.string("SIGSEGV"), crashed={"stack": old.stack(["main", function])})
    return [old, cpu_batch(service, now - 600, "1.1", function, number)]


def seed(collector, names=None):
    """`names` replace those of the services."""
    now = int(time.time())
    batches = [cpu_batch("veteran", now - hours * 3600, "1.0", "keep_house", 500) for hours in range(29 * 24, 0, -4)]
    for number, name in enumerate(names or map(name_of, range(1, SERVICES + 1)), 1):
        batches += service_batches(name, number, now)
    with ThreadPoolExecutor(SENDERS) as senders:
        list(senders.map(lambda batch: collector.ingest(batch, service=None), batches))
