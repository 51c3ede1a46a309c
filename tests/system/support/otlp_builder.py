"""Writes OTLP export requests, in each release's layout."""

import struct

from pprof_builder import field, packed

START = 1700000000
SECOND = 10 ** 9
TRACE, SPAN = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
STRINGS = ["", "samples", "count", "cpu", "nanoseconds", "off_cpu", "main", "work", "inlined", "libc.so.6",
           "thread.name", "service.name", "process.executable.build_id.gnu", "itimer", "ns", "inuse_space", "bytes"]
BUILD_ID, THREAD, OTHER_SERVICE = 1, 2, 3
ATTRIBUTES = [("process.executable.build_id.gnu", "ab12"), ("thread.name", "pool-1"), ("service.name", "tenant-app")]
STACKS = [[], [2, 1], [3, 1]]  # main;work;inlined, and main;[libc.so.6]
# The numbers of a sample's attributes, link, values and timestamps.
SAMPLE_FIELDS = {"v1.10": (2, 3, 4, 5), "v1.8": (3, 4, 2, 5), "v1.7": (4, 5, 3, 6)}
CPU = {"type": ("samples", "count"), "period": ("cpu", "nanoseconds", 50)}
OFF_CPU = {"type": ("off_cpu", "nanoseconds"), "period": None}


def text(word):
    return STRINGS.index(word)


def any_value(value):
    return field(2, field(3 if isinstance(value, int) else 1, value))


def dictionary(release):
    def key(name):
        return field(1, name if release == "v1.7" else text(name))

    mapping = field(1, 0x1000) + field(3, 0x20) + field(4, text("libc.so.6")) + packed(5, [BUILD_ID])
    tables = {
        1: [mapping],
        2: [field(3, field(1, 1)), field(3, field(1, 3)) + field(3, field(1, 2)), field(1, 1) + field(2, 0x1400)],
        3: [field(1, text(name)) for name in ("main", "work", "inlined")],
        4: [field(1, bytes.fromhex(TRACE)) + field(2, bytes.fromhex(SPAN))],
        5: STRINGS[1:],
        6: [key(name) + any_value(value) for name, value in ATTRIBUTES],
        **({} if release == "v1.7" else {7: [packed(1, locations) for locations in STACKS[1:]]}),
    }
    return field(2, b"".join(field(number, entry) for number, table in tables.items() for entry in [b"", *table]))


def sample(release, stack=1, attributes=(), link=0, values=(), seconds=()):
    numbers = SAMPLE_FIELDS[release]
    times = [(START + second) * SECOND for second in seconds]
    old = release == "v1.7"
    parts = [field(1, 2 * (stack - 1)) + field(2, 2) if old else field(1, stack),
             attributes and packed(numbers[0], attributes),
             link and field(numbers[1], link),
             values and packed(numbers[2], values),
             times and (packed(6, times) if old else field(5, struct.pack(f"<{len(times)}Q", *times)))]
    return field(2, b"".join(filter(None, parts)))


def resource(attributes, samples, release="v1.10", type=CPU["type"], period=CPU["period"]):
    def value_type(name, unit):
        return field(1, text(name)) + field(2, text(unit))

    old = release == "v1.7"
    profile = field(1, value_type(*type)) + b"".join(sample(release, **each) for each in samples)
    if old:
        profile += packed(3, STACKS[1] + STACKS[2]) + field(4, START * SECOND) + field(5, 10 * SECOND)
    else:
        profile += b"\x19" + struct.pack("<Q", START * SECOND) + field(4, 10 * SECOND)
    if period:
        profile += field(5 + old, value_type(*period[:2])) + field(6 + old, period[2])
    pairs = b"".join(field(1, field(1, name) + any_value(value)) for name, value in attributes.items())
    return field(1, field(1, pairs) + field(2, field(2, profile)))


def request(service, samples, release="v1.10", **options):
    return resource({"service.name": service.name}, samples, release, **options) + dictionary(release)
