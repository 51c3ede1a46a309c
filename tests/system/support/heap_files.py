"""Heap profiles as Go writes them, whose allocations count from the start of the process."""

from pprof_builder import pprof

GIB = 1 << 30
START = 1_700_000_000
TYPES = (("alloc_objects", "count"), ("alloc_space", "bytes"), ("inuse_objects", "count"), ("inuse_space", "bytes"))


def heap(second, duration_ns=0, **allocated_gib):
    samples = [(f"main;{name}", [size, size * GIB, 1, 1 << 20]) for name, size in allocated_gib.items()]
    return pprof(samples, TYPES, time_ns=(START + second) * 10**9, duration_ns=duration_ns)


# 8 GiB are allocated between them. Their names are not in the order of their times.
ONE_PROCESS = {"heap-9.pb": heap(0, load=97), "heap-1.pb": heap(60, load=99, parse=3),
               "heap-5.pb": heap(120, load=100, parse=5)}
