"""Gives orders, and hears them as a client does."""

from native_builder import Batch

HEADER = "library=c/0.1.0; state=recording; rate=100; max_rate=500"


def hear(collector, service="api", instance="a", header=HEADER, **labels):
    batch = Batch(service, instance=instance, labels=labels)
    return collector.ingest(batch, None, headers={"Stackwell-Client": header}).get("steering")


def order(collector, **parameters):
    return collector.request("POST", "/v1/orders", **parameters).ok()
