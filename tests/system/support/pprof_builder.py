"""Writes small pprof profiles, byte by byte, so that a test can also write wrong ones."""


def varint(value):
    value &= (1 << 64) - 1
    out = bytearray()
    while value >= 0x80:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes(out) + bytes([value])


def field(number, value):
    """An integer as a varint; text or bytes with their length."""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def packed(number, values):
    return field(number, b"".join(map(varint, values)))


def pprof(samples, types=(("samples", "count"),), time_ns=0, duration_ns=0, period=None, drop="", keep=""):
    """A profile without mappings.

    Each sample is (stack, values) or (stack, values, labels). A stack is "a;b" or a list of names, outermost first.
    Values are one number, or one for each type. `period` is (type, unit, value).
    """
    strings = {"": 0}
    functions = {}

    def string(text):
        return strings.setdefault(text, len(strings))

    def value_type(name, unit):
        return field(1, string(name)) + field(2, string(unit))

    def label(key, value):
        return field(1, string(key)) + (field(3, value) if isinstance(value, int) else field(2, string(value)))

    parts = [field(1, value_type(*each)) for each in types]
    for stack, values, *labels in samples:
        names = [name for name in stack.split(";") if name] if isinstance(stack, str) else stack
        locations = [functions.setdefault(name, len(functions) + 1) for name in reversed(names)]
        sample = packed(1, locations) + packed(2, [values] if isinstance(values, int) else values)
        parts.append(field(2, sample + b"".join(field(3, label(*pair)) for each in labels for pair in each.items())))
    for name, number in functions.items():
        parts.append(field(4, field(1, number) + field(4, field(1, number))))
        parts.append(field(5, field(1, number) + field(2, string(name))))
    if period:
        parts.append(field(11, value_type(*period[:2])) + field(12, period[2]))
    parts += [field(number, string(pattern)) for number, pattern in ((7, drop), (8, keep)) if pattern]
    parts += [field(6, text) for text in strings]
    return b"".join(parts) + field(9, time_ns) + field(10, duration_ns)
