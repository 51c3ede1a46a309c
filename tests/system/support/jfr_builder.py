"""Writes small JFR chunks, byte by byte, so that a test can also write wrong ones."""

import struct

# A field is "name type". A type with "*" in front is a constant's key, and one with "[]" behind is an array.
EVENT = ["startTime long", "eventThread *java.lang.Thread", "stackTrace *jdk.types.StackTrace"]
TIMED = [*EVENT, "duration long"]
TYPES = {
    "long": [], "int": [], "boolean": [], "double": [], "java.lang.String": [],
    "jdk.types.Symbol": ["string java.lang.String"],
    "java.lang.Class": ["hidden boolean", "name *jdk.types.Symbol"],
    "java.lang.Thread": ["osName java.lang.String", "osThreadId long", "javaName java.lang.String"],
    "jdk.types.ThreadState": ["name java.lang.String"],
    "jdk.types.Method": ["type *java.lang.Class", "name *jdk.types.Symbol"],
    "jdk.types.StackFrame": ["method *jdk.types.Method", "lineNumber int"],
    "jdk.types.StackTrace": ["truncated boolean", "frames jdk.types.StackFrame[]"],
    "jdk.ActiveSetting": [*EVENT, "id long", "name java.lang.String", "value java.lang.String"],
    "jdk.ExecutionSample": [*EVENT, "state *jdk.types.ThreadState", "contextId long", "spanId long", "spanName long"],
    "profiler.WallClockSample": [*EVENT, "state *jdk.types.ThreadState", "samples int"],
    "jdk.ObjectAllocationInNewTLAB": [*EVENT, "objectClass *java.lang.Class", "allocationSize long", "tlabSize long"],
    "jdk.ObjectAllocationOutsideTLAB": [*EVENT, "objectClass *java.lang.Class", "allocationSize long"],
    "jdk.ObjectAllocationSample": [*EVENT, "objectClass *java.lang.Class", "weight long"],
    "jdk.JavaMonitorEnter": [*TIMED, "monitorClass *java.lang.Class", "previousOwner *java.lang.Thread"],
    "jdk.ThreadPark": [*TIMED, "parkedClass *java.lang.Class"],
    "jdk.CPUTimeSample": [*EVENT, "failed boolean", "samplingPeriod long"],
    "jdk.CPUTimeSamplesLost": ["startTime long", "lostSamples int"],
    "jdk.GCPhasePause": [*TIMED, "load double", "name java.lang.String"],
    "jdk.GarbageCollection": [*TIMED, "name java.lang.String", "sumOfPauses long"],
    "jdk.InitialEnvironmentVariable": ["startTime long", "key java.lang.String", "value java.lang.String"],
}
START_TICKS = 1 << 62


def integer(value):
    value &= (1 << 64) - 1
    out = bytearray()
    while value >= 0x80 and len(out) < 8:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes(out) + bytes([value])


def string(text):
    """UTF-8 for ASCII, and otherwise UTF-16, so that both are used."""
    if text.isascii():
        return b"\3" + integer(len(text)) + text.encode()
    units = memoryview(text.encode("utf-16-le")).cast("H")
    return b"\4" + integer(len(units)) + b"".join(map(integer, units))


def sized(type_id, fields):
    """The size is padded to four bytes, as writers do."""
    body = integer(type_id) + fields
    size = len(body) + 4
    return bytes([size & 0x7F | 0x80, size >> 7 & 0x7F | 0x80, size >> 14 & 0x7F | 0x80, size >> 21]) + body


def thread(name, id):
    return {"javaName": name, "osThreadId": id}


def java_class(name):
    return {"name": {"string": name}}


def stack(text, truncated=False):
    """From "Class.method;Class.method", outermost first."""
    methods = [name.rsplit(".", 1) for name in reversed(text.split(";"))]
    return {"truncated": truncated, "frames": [
        {"method": {"type": java_class(owner), "name": {"string": name}}, "lineNumber": 7} for owner, name in methods]}


class Chunk:
    """Its clock ticks in microseconds. A constant is given as a dict of its fields, or as a bare key."""

    def __init__(self, start_ns, types=TYPES, first_id=20):
        self.start_ns = start_ns
        self.types = types
        self.ids = {name: first_id + position for position, name in enumerate(types)}
        self.pools = {}
        self.events = b""

    def value(self, type, value):
        if type.endswith("[]"):
            return integer(len(value or [])) + b"".join(self.value(type[:-2], each) for each in value or [])
        if type.startswith("*") and isinstance(value, dict):
            pool = self.pools.setdefault(type[1:], {})
            return integer(pool.setdefault(self.value(type[1:], value), len(pool) + 1))
        if type == "java.lang.String":
            return string(value) if value else b"\0"
        if type == "double":
            return struct.pack(">d", 0.5)
        if type.startswith("*") or not self.types[type]:
            return integer(int(value or 0))
        return b"".join(self.value(field.split()[1], (value or {}).get(field.split()[0])) for field in self.types[type])

    def add(self, type, at_us=0, **fields):
        self.events += sized(self.ids[type], self.value(type, {"startTime": START_TICKS + at_us, **fields}))
        return self

    def set(self, name, value, of="jdk.ExecutionSample"):
        return self.add("jdk.ActiveSetting", id=self.ids[of], name=name, value=value)

    def metadata(self):
        strings = {}

        def element(tag, attributes, children=()):
            words = [tag, *(str(word) for pair in attributes.items() for word in pair)]
            indices = [integer(strings.setdefault(word, len(strings))) for word in words]
            return b"".join([indices[0], integer(len(attributes)), *indices[1:], integer(len(children)), *children])

        def field(name, type):
            marks = {**({"constantPool": "true"} if "*" in type else {}), **({"dimension": 1} if "[" in type else {})}
            return element("field", {"name": name, "class": self.ids[type.strip("*[]")], **marks})

        classes = [element("class", {"id": self.ids[name], "name": name}, [field(*each.split()) for each in fields])
                   for name, fields in self.types.items()]
        root = element("root", {}, [element("metadata", {}, classes)])
        return sized(0, bytes(3) + integer(len(strings)) + b"".join(map(string, strings)) + root)

    def bytes(self, duration_ns=10 ** 10):
        pools = [integer(self.ids[type]) + integer(len(pool)) + b"".join(integer(pool[each]) + each for each in pool)
                 for type, pool in self.pools.items()]
        constants = sized(1, bytes(4) + integer(len(pools)) + b"".join(pools))
        body = self.events + constants + self.metadata()
        constants_at = 68 + len(self.events)
        return b"FLR\0" + struct.pack(">HHqqqqqqqI", 2, 1, 68 + len(body), constants_at, constants_at + len(constants),
                                      self.start_ns, duration_ns, START_TICKS, 10 ** 6, 1) + body
