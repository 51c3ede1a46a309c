"""Writes small Perfetto traces, byte by byte. A message is a dict by field number, in which a list repeats a field."""

import struct

from pprof_builder import field, varint

BEGIN, END, INSTANT, COUNTER = 1, 2, 3, 4
CLEARED, NEEDS_STATE = 1, 2


def message(fields):
    def encode(number, value):
        if isinstance(value, float):
            return varint(number << 3 | 1) + struct.pack("<d", value)
        return field(number, message(value) if isinstance(value, dict) else value)

    return b"".join(encode(number, value) for number, values in fields.items() if values is not None
                    for value in (values if isinstance(values, list) else [values]))


def trace(*packets):
    """Packets are of sequence 1 unless they say otherwise."""
    return message({1: [{10: 1, **packet} for packet in packets]})


def thread_track(uuid, pid, tid, name):
    return {60: {1: uuid, 4: {1: pid, 2: tid, 5: name}}}


def event(time, kind, name=None, track=1, more=None):
    return {8: time, 11: {9: kind, 23: name, 11: track, **(more or {})}}


def snapshot(*clocks, primary=None):
    """Each clock is (id, reading), or (id, reading, is incremental, unit)."""
    return {6: {1: [dict(enumerate(clock, 1)) for clock in clocks], 2: primary}}


def atrace(*lines, cpu=0, more=None):
    """Each line is (time, tid, text)."""
    return {1: {1: cpu, 2: [{1: time, 2: tid, 3: {2: text + "\n"}} for time, tid, text in lines], **(more or {})}}


def monitor_wait(start, end, pid, tid, method, owner, owner_id, owner_method, owner_tid=None, waiters=0):
    """The lines of one wait. With `owner_tid` it has the inner slice too, and without `end` it never ends."""
    lines = [(start, tid, f"B|{pid}|monitor contention with owner {owner} ({owner_id}) at void {owner_method}(int)"
                          f"(Holder.java:7) waiters={waiters} blocking from void {method}()(Waiter (1).java:9)")]
    if owner_tid:
        lines.append((start + 1, tid, f"B|{pid}|Lock contention on a monitor lock (owner tid: {owner_tid})"))
    return lines + [(end, tid, f"E|{pid}")] * (len(lines) if end else 0)


def stacks(*paths):
    """Interned data in which call stack N + 1 is paths[N], written as "main;parse". Frame N is at 16 * N."""
    names = list(dict.fromkeys(name for path in paths for name in path.split(";")))
    return {5: [{1: number, 2: name} for number, name in enumerate(names, 1) if name != "?"],
            6: [{1: number, 2: None if name == "?" else number, 3: 1, 4: 16 * number}
                for number, name in enumerate(names, 1)],
            7: [{1: number, 2: [names.index(name) + 1 for name in path.split(";")]}
                for number, path in enumerate(paths, 1)],
            16: {1: 1, 2: b"\xab\xcd"}, 17: [{1: 1, 2: "lib"}, {1: 2, 2: "libapp.so"}], 19: {1: 1, 2: 1, 7: [1, 2]}}
