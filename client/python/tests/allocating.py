"""Usage: allocating.py PAIRS. For tests/bench/python_client.py: the CPU of equal work, without and with `heap`."""

import json
import sys
import time

import stackwell

ORDER = json.dumps([{"item": f"item-{number}", "price": number, "tags": ["a", "b"]} for number in range(20)])


def piece(depth):
    return piece(depth - 1) if depth else json.dumps(sorted(json.loads(ORDER), key=lambda line: line["item"]))


def cpu_ns(heap):
    assert stackwell.start(heap=heap), stackwell.status().problem
    start_ns = time.process_time_ns()
    for _ in range(12_000):
        piece(30)
    assert stackwell.stop(100), stackwell.status().problem
    return time.process_time_ns() - start_ns


print(json.dumps([(cpu_ns(False), cpu_ns(True)) for _ in range(int(sys.argv[1]))]))
