"""Fleets that are too large for one page of a list."""

import contextlib
import threading
import time

from native_builder import Batch
from orders import hear

SECOND = 10**9
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR


def cpu_batch(service, start_ns, duration_ns, cores, instance="a"):
    batch = Batch(service, start_ns, duration_ns, instance=instance)
    return batch.add_samples([("main", round(cores * duration_ns))], "cpu", "nanoseconds")


def seed_services(collector):
    """Over a month: `brief` used 0.53 cores for half an hour, and each `service-N` used N cores for a minute."""
    now_ns = time.time_ns()
    for upload in range(6):
        collector.ingest(cpu_batch("brief", now_ns - 3 * DAY + upload * 5 * MINUTE, 5 * MINUTE, 0.53), None)
    for number in range(1, 61):
        collector.ingest(cpu_batch(f"service-{number}", now_ns - number * 10 * HOUR, MINUTE, number), None)
    return {}


def pod_name(number):
    """58 characters, of which three in the middle differ."""
    return f"storefront-checkout-{number:03}-europe-west4-7d9f8b6c5d-worker-x2k"


@contextlib.contextmanager
def running(collector, clients):
    """Keeps these clients listed, however long the test takes. Each is the arguments of `hear`."""
    def hear_all():
        for client in clients:
            hear(collector, *client)

    def keep_on():
        while not done.wait(5):
            hear_all()

    done = threading.Event()
    hear_all()
    thread = threading.Thread(target=keep_on)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def seed_recordings(collector):
    """Sixty in the last minutes, of which the oldest is the longest, and a file of 2023 that has just come."""
    now = int(time.time())
    for number in range(1, 61):
        collector.ingest("main 1", "api" if number % 2 else "web", time=now - number, duration=f"{number}ms",
                         file_name=f"cpu-{number}.folded")
    collector.ingest("main 1", "api", time=1_700_000_000, duration="1s", file_name="november.folded")
    return {}
