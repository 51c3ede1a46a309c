"""Writes perf.data, as `perf record` does to a file or a pipe."""

import struct

import zstandard

IP, THREAD, TIME, COUNTERS, CHAIN, ID, PERIOD, REGISTERS, STACK = 1, 2, 4, 16, 32, 64, 256, 4096, 8192
KERNEL, USER = 2 ** 64 - 128, 2 ** 64 - 512
SOFTWARE = {"cpu-clock": 0, "page-faults": 2}


def words(*numbers):
    return struct.pack(f"<{len(numbers)}Q", *numbers)


def text(string):
    return string.encode().ljust(len(string) // 8 * 8 + 8, b"\0")


def record(kind, body, flags=0):
    return struct.pack("<IHH", kind, flags, 8 + len(body)) + body


class PerfData:
    """Event N has the id N + 1. With `copies_stacks`, it is as with --call-graph dwarf on x86-64."""

    def __init__(self, events=("cpu-clock",), copies_stacks=False):
        self.events, self.copies_stacks, self.records, self.build_ids = events, copies_stacks, [], {}

    def add(self, kind, body, time, flags=0):
        self.records.append(record(kind, body + words(0, time, 1), flags))

    def command(self, time, pid, name, tid=None, is_exec=False):
        self.add(3, struct.pack("<II", pid, tid or pid) + text(name), time, is_exec << 13)

    def fork(self, time, parent, pid, tid=None):
        self.add(7, struct.pack("<IIIIQ", pid, parent, tid or pid, parent, time), time)

    def map(self, time, pid, path, start, size=0x1000, offset=0, inode=0):
        place = words(start, size, offset, 0, inode, 0, 5)
        self.add(10, struct.pack("<II", pid, pid) + place + text(str(path)), time, 2)

    def lose(self, time, count):
        self.add(2, words(1, count), time)

    def sample(self, time, pid, *chain, tid=None, event=0, period=1000, stack=b"", sp=0x7000, bp=0):
        body = words(chain[0]) + struct.pack("<II", pid, tid or pid) + words(time, event + 1, period)
        if self.copies_stacks:
            body += words(0, 2, *[0] * 6, bp, sp, chain[0], *[0] * 11, len(stack)) + stack + words(len(stack))
        else:
            body += words(len(chain) + 1, USER, *chain)
        self.records.append(record(9, body, 2))

    def attribute(self, event):
        fields = IP | THREAD | TIME | CHAIN | ID | PERIOD | self.copies_stacks * (REGISTERS | STACK)
        return (struct.pack("<II", 1, 128) + words(SOFTWARE[event], 99, fields, 0, 1 << 10 | 1 << 18 |
                                                   self.copies_stacks << 22, 0, 0, 0, 0, 0xFF0FFF)).ljust(128, b"\0")

    def data(self, compressed):
        plain = b"".join(self.records)
        if not compressed:
            return plain
        compressor = zstandard.ZstdCompressor().compressobj()
        stream = compressor.compress(plain) + compressor.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
        return b"".join(record(81, stream[at:at + 50]) for at in range(0, len(stream), 50))

    def listed_builds(self):
        return b"".join(record(67, struct.pack("<i20sI", -1, bytes.fromhex(build), len(build) // 2) + text(str(path)),
                               1 << 15 | 2) for path, build in self.build_ids.items())

    def pipe(self, compressed=False):
        events = (record(64, self.attribute(event) + words(number + 1)) for number, event in enumerate(self.events))
        return b"PERFILE2" + words(16) + b"".join(events) + self.data(compressed) + self.listed_builds()

    def file(self, compressed=False, killed=False):
        count, data, builds = len(self.events), self.data(compressed), self.listed_builds()
        events = b"".join(self.attribute(event) + words(104 + 8 * n, 8) for n, event in enumerate(self.events))
        start = 104 + 8 * count + len(events)
        head = words(104, 144, 104 + 8 * count, len(events), start, 0 if killed else len(data), 0, 0, 1 << 2, 0, 0, 0)
        features = b"" if killed else words(start + len(data) + 16, len(builds)) + builds
        return b"PERFILE2" + head + words(*range(1, count + 1)) + events + data + features
