"""Uploads as a Pyroscope agent does, and reads the querier service's replies as Grafana does."""

import json
import urllib.request

from harness import PATIENCE_SECONDS, with_query
from pprof_builder import pprof

CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
SAMPLES = "process_cpu:samples:count:cpu:nanoseconds"
IN_USE = "memory:inuse_space:bytes:space:bytes"
PERIOD_NS = 10**7
SPAN_ID = "00f067aa0ba902b7"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def post(url, body, content_type):
    with DIRECT.open(urllib.request.Request(url, body, {"Content-Type": content_type}),
                     timeout=PATIENCE_SECONDS) as reply:
        return reply.read()


def call(url, method, **request):
    return json.loads(post(f"{url}/querier.v1.QuerierService/{method}", json.dumps(request).encode(),
                           "application/json"))


def send(url, name, time, profile):
    post(url + with_query("/ingest", {"name": name, "format": "pprof", "from": time, "until": time + 10}), profile,
         "application/octet-stream")


def send_fleet(url, start):
    """Two instances of `api`, 15 s apart from `start` in Unix seconds, and one of `db`."""
    def cpu(time, samples):
        return pprof([(stack, [count, count * PERIOD_NS], *labels) for stack, count, *labels in samples],
                     [("samples", "count"), ("cpu", "nanoseconds")], time * 10**9, 10**10, ("cpu", "nanoseconds",
                                                                                            PERIOD_NS))

    for time in start, start + 15:
        send(url, "api{zone=eu}", time, cpu(time, [("a;b", 3, {"span_id": SPAN_ID}), ("a", 1), ("c", 2)]))
        send(url, "api{zone=eu}", time, pprof([("a;grow", 1000)], [("inuse_space", "bytes")], time * 10**9,
                                              period=("space", "bytes", 1)))
    send(url, "api{zone=us}", start, cpu(start, [("a;b", 1, {"route": "/pay"}), ("d;e", 4)]))
    send(url, "db{tier=hot}", start, cpu(start, [("x;y", 5)]))


def stacks_of(graph, side=0, sides=1):
    """Self values by stack. As in Grafana, a node's parent is the one above whose width holds it."""
    stacks = {}
    above = [(0, float("inf"), [])]
    width = 3 * sides + 1
    for level in graph["levels"]:
        values = list(map(int, level["values"] if isinstance(level, dict) else level))
        row = []
        edge = 0
        for at in range(0, len(values), width):
            gap, total, own = values[at + 3 * side:at + 3 * side + 3]
            left, edge = edge + gap, edge + gap + total
            assert gap >= 0 and total >= own >= 0 and (total or sides == 2)
            if total:
                (path,) = [path for start, end, path in above if start <= left and edge <= end]
                path = [*path, graph["names"][values[at + width - 1]]]
                row.append((left + own, edge, path))
                if own:
                    stacks[";".join(path[1:])] = stacks.get(";".join(path[1:]), 0) + own
        above = row
    return stacks


def points_of(reply):
    return {tuple(label["value"] for label in series.get("labels", [])):
            [(int(point["timestamp"]), point.get("value", 0)) for point in series["points"]]
            for series in reply.get("series", [])}
