"""Usage: busy.py SECONDS ROUNDS. The program that tests/bench/script_clients.py measures, which gives the method."""

import json
import sys
import time

PIECES = 15
ORDER = json.dumps([{"item": f"item-{number}", "price": number, "tags": ["a", "b"]} for number in range(20)])


def piece(depth):
    if depth:
        return piece(depth - 1)
    return sum(line["price"] for line in sorted(json.loads(ORDER), key=lambda line: line["item"]))


def cpu_ratio(seconds, finish=lambda: None):
    undisturbed_ns, start_ns, end = 0, time.process_time_ns(), time.monotonic() + seconds
    while time.monotonic() < end:
        times = [time.monotonic_ns()]
        for _ in range(PIECES):
            piece(30)
            times.append(time.monotonic_ns())
        undisturbed_ns += PIECES * sorted(map(int.__sub__, times[1:], times))[PIECES // 2]
    finish()
    return (time.process_time_ns() - start_ns) / undisturbed_ns


def clocks_ns():
    return {"wall_ns": time.monotonic_ns(), "own_ns": time.thread_time_ns(),
            "library_threads_ns": time.process_time_ns() - time.thread_time_ns()}


def profile(seconds):
    start_ns = time.process_time_ns()
    import stackwell
    assert stackwell.start() and stackwell.flush(100), stackwell.status().problem
    start_ns = time.process_time_ns() - start_ns
    earlier = clocks_ns()
    ratio = cpu_ratio(seconds, lambda: stackwell.flush(100))
    used = {name: now - earlier[name] for name, now in clocks_ns().items()}
    assert stackwell.stop(100), stackwell.status().problem
    return {"ratio": ratio, "start_ns": start_ns, "samples": stackwell.status().samples_recorded, **used}


def main(seconds, rounds):
    alone, profiled = [cpu_ratio(seconds / 2)], []
    for _ in range(rounds):
        profiled.append(profile(seconds))
        alone.append(cpu_ratio(seconds / 2))
    print(json.dumps({"alone": alone, "profiled": profiled}))


main(float(sys.argv[1]), int(sys.argv[2]))
