"""A reader of chunks that follows docs/internals/chunk-format.md and shares no code with the collector."""

import collections
import itertools

import xxhash
import zstandard

ABSENT = -(2**63)
SAMPLES, SPANS = 1, 2


def wrap(number):
    return (number + 2**63) % 2**64 - 2**63


def unzigzag(number):
    return (number >> 1) ^ -(number & 1)


def members(bit_set):
    return [bit for bit in range(32) if bit_set >> bit & 1]


class Cursor:
    def __init__(self, data):
        self.data, self.at = data, 0

    def more(self):
        return self.at < len(self.data)

    def take(self, size):
        self.at += size
        assert self.at <= len(self.data)
        return self.data[self.at - size:self.at]

    def varint(self):
        number = shift = 0
        while True:
            byte = self.take(1)[0]
            number |= (byte & 127) << shift
            shift += 7
            if byte < 128:
                return number

    def signed(self, count=None):
        return unzigzag(self.varint()) if count is None else [self.signed() for _ in range(count)]

    def fixed64(self):
        return int.from_bytes(self.take(8), "little")

    def sized(self):
        return self.take(self.varint())

    def place(self):
        size = self.varint()
        return (size, self.varint(), self.fixed64()) if size else None

    def each(self, read):
        return [read() for _ in range(self.varint())]


def read_numbers(tokens, bits):
    position = 0
    for token in tokens:
        if token < 64 or token == 255:
            yield None if token == 255 else token
            continue
        if token < 168:
            extra, lead = 4 + (token - 64) // 4, 4 + (token - 64) % 4
        else:
            extra, lead = 31 + (token - 168) // 2, 2 + (token - 168) % 2
        window = int.from_bytes(bits[position // 8:position // 8 + 9], "little") >> position % 8
        yield (lead << extra) + window % (1 << extra)
        position += extra


def read_table(shapes, tokens_of, bits_of):
    """Returns the row count, and the cells by column."""
    rows, columns = shapes.varint(), {}
    for column in members(shapes.varint()):
        code, factor = shapes.varint(), shapes.signed()
        method = code & 7
        other = columns[shapes.varint()] if method in (1, 4) else None
        if method < 2:
            columns[column] = [factor] * rows if method == 0 else [c if c == ABSENT else c * factor for c in other]
            continue
        tokens = tokens_of(column).take(rows)
        cells, previous = [], 0
        for row, number in enumerate(read_numbers(tokens, bits_of(column).take(shapes.varint()))):
            if number is None:
                cells.append(ABSENT)
                continue
            remainder = (unzigzag(number) if code & 8 else number) * factor
            if method == 4:
                remainder = (0 if other[row] == ABSENT else other[row]) - remainder
            previous = wrap(remainder + (previous if method == 3 else 0))
            cells.append(previous)
        columns[column] = cells
    return rows, columns


def next_table(streams, first=0):
    return read_table(streams[first], lambda c: streams[first + 1 + 2 * c], lambda c: streams[first + 2 + 2 * c])


def packed_table(stream):
    body = Cursor(stream.take(stream.fixed64()))
    return read_table(stream, lambda _: body, lambda _: body)


def rows_of(streams, first):
    return zip(*next_table(streams, first)[1].values())


class References:
    def __init__(self):
        self.highest, self.recent = 0, [0, 0]

    def read(self, cell, slot=0):
        found = [0, self.highest + 1, *self.recent][cell] if cell < 4 else cell - 4
        self.highest, self.recent[slot] = max(self.highest, found), found
        return found


def handles_of(popularities):
    used = [number for number, popularity in enumerate(popularities) if popularity]
    return [0] + sorted(used, key=lambda number: -popularities[number])


Function = collections.namedtuple("Function", "name file start_line")
CodeFrame = collections.namedtuple("CodeFrame", "flags module offset function line")
Attribute = collections.namedtuple("Attribute", "previous key value")
Ladder = collections.namedtuple("Ladder", "groups rollups")
Rollup = collections.namedtuple("Rollup", "first_start last_start width_seconds group descendants place parts")
Part = collections.namedtuple("Part", "layout uploads has_stacks totals early late")


class Chunk:
    def __init__(self, data):
        assert data[:8] == b"SWCHUNK\n"
        self.data = data
        envelope = data[-8 - int.from_bytes(data[-8:], "little"):-8]
        assert xxhash.xxh3_64_intdigest(envelope[:-8]) == int.from_bytes(envelope[-8:], "little")
        footer = Cursor(envelope[8:-8])
        self.version = footer.fixed64()
        assert self.version in (1, 2)
        self.tenant, self.service = footer.sized().decode(), footer.sized().decode()
        footer.signed(7 + 10)
        directory = self.section(footer.place())
        self.read_directory(directory[0])
        self.read_rollups(directory[1])
        code, rest = self.section(footer.place()), self.section(footer.place())
        self.strings = [""] + (code[0].data + rest[0].data).decode().split("\0")[:-1]
        self.modules = [""] + [self.strings[name] for name, _ in rows_of(code, 1)]
        self.read_functions(code)
        self.read_code_frames(code)
        self.read_stacks(code)
        self.read_attributes(rest)
        self.string_handles, self.attribute_handles = handles_of(rest[12].data), handles_of(rest[14].data)

    def section(self, place):
        size, offset, checksum = place
        body = Cursor(self.data[offset:offset + size])
        assert xxhash.xxh3_64_intdigest(body.data) == checksum
        streams = collections.defaultdict(lambda: Cursor(b""))
        while body.more():
            number, plain_size, stored = body.varint(), body.varint(), body.sized()
            streams[number] = Cursor(stored if len(stored) == plain_size else zstandard.decompress(stored))
        return streams

    def read_directory(self, listing):
        def series():
            packed, labels = Cursor(listing.sized()), {}
            while packed.more():
                name = packed.sized().decode()
                labels[name] = packed.sized().decode()
            return labels

        def layout():
            packed = Cursor(listing.sized())
            for _ in range(4):
                packed.sized()
            return packed.each(lambda: (packed.sized().decode(), packed.sized().decode(), packed.varint()))

        def block():
            tables = members(listing.signed(10)[9])
            return listing.place(), {table: listing.place() for table in tables}

        self.series, self.layouts = listing.each(series), listing.each(layout)
        self.attribute_keys = listing.each(listing.sized)
        self.blocks = listing.each(block)
        assert self.version == 1 or not listing.more()

    def read_rollups(self, listing):
        summary = [0] * 10

        def sums(layout):
            stored = listing.varint()
            return [listing.signed() + (listing.signed() << 64) if stored else 0 for _ in self.layouts[layout]]

        def part():
            layout, uploads, _ = listing.varint(), listing.varint(), listing.varint()
            listing.signed(4)
            *_, has_stacks = [listing.varint() for _ in range(6)]
            listing.signed(-listing.signed())
            return Part(layout, uploads, has_stacks, sums(layout), sums(layout), sums(layout))

        def rollup():
            summary[:] = [wrap(before + distance) for before, distance in zip(summary, listing.signed(10))]
            listing.signed(2)
            width, group, descendants, _ = [listing.varint() for _ in range(4)]
            return Rollup(summary[3], summary[4], width, group, descendants, listing.place(), listing.each(part))

        def ladder():
            count = len(self.series)
            groups = list(itertools.accumulate(listing.signed(count))) if listing.varint() > 1 else [0] * count
            return Ladder(groups, listing.each(rollup))

        def level_run():
            key, starts = (listing.varint(), listing.varint()), []
            for distance in listing.each(listing.signed):
                interval = starts[-1] - starts[-2] if len(starts) > 1 else 0
                starts.append((starts[-1] if starts else 0) + interval + distance)
            return key, starts

        self.ladders, self.level_runs = [], {}
        if listing.more():
            count, self.ladders = listing.varint(), listing.each(ladder)
            assert count == sum(len(each.rollups) for each in self.ladders)
            self.hold_unit, self.level_runs = listing.varint(), dict(listing.each(level_run))
            assert not listing.more()

    def read_functions(self, code):
        names, files = References(), References()
        self.functions = [Function(0, 0, 0)]
        for name, _, file, line, _, _ in rows_of(code, 6):
            previous, file = self.functions[-1], files.read(file)
            if file != previous.file:
                files.recent[1] = previous.file
            line += previous.start_line if file == previous.file else 0
            self.functions.append(Function(names.read(name), file, line))

    def read_code_frames(self, code):
        functions, last_lines = References(), [function.start_line for function in self.functions]
        self.code_frames = [CodeFrame(0, 0, 0, 0, 0)]
        for flags, module_step, offset, function, line, _, _ in rows_of(code, 19):
            previous, function = self.code_frames[-1], functions.read(function, flags & 1)
            last_lines[function] += line
            offset = (offset + (0 if module_step else previous.offset)) % 2**64
            self.code_frames.append(
                CodeFrame(flags, previous.module + module_step, offset, function, last_lines[function]))

    def read_stacks(self, code):
        first_calls, later_calls = rows_of(code, 36), rows_of(code, 39)
        callees, was_leaf = collections.defaultdict(list), collections.defaultdict(bool)
        self.stacks, popularities, open_stacks = [(0, 0)], [0], [0]
        for step in code[34].data:
            parent = open_stacks[-1] if step & 32 else open_stacks.pop()
            caller = self.stacks[parent][1]
            known = callees[caller]
            if step & 31 < 31:
                frame = known.pop(step & 31)
            else:
                frame = known[0] + next(later_calls)[0] if known else caller + next(first_calls)[0]
            known.insert(0, frame)
            was_leaf[frame] ^= bool(step & 64)
            popularities.append(code[35].take(1)[0] if was_leaf[frame] != bool(step & 128) else 0)
            if not was_leaf[frame]:
                open_stacks.append(len(self.stacks))
            self.stacks.append((parent, frame))
        self.stack_handles = handles_of(popularities)

    def read_attributes(self, rest):
        self.attributes, highest = [None], 0
        for previous, key, _, kind, value in rows_of(rest, 1):
            if kind == 0:
                value += highest
                highest, value = max(highest, value), self.strings[value]
            previous = len(self.attributes) - 1 if previous == 1 else previous // 2
            self.attributes.append(Attribute(previous, self.strings[key], value))

    def stack(self, handle):
        """Root first: each code frame's function name, file, line, module and offset."""
        frames, stack = [], self.stack_handles[handle]
        while stack:
            stack, frame = self.stacks[stack][0], self.code_frames[self.stacks[stack][1]]
            function = self.functions[frame.function]
            frames.append((self.strings[function.name], self.strings[function.file], frame.line,
                           self.modules[frame.module], frame.offset))
        return tuple(reversed(frames))

    def attribute_list(self, handle):
        found, link = {}, self.attribute_handles[handle]
        while link:
            link, key, value = self.attributes[link]
            found[key] = value
        return found

    def uploads(self):
        """Yields each upload's header fields, and its tables' columns by table."""
        for headers_place, table_places in self.blocks:
            sections = {table: self.section(place) for table, place in table_places.items()}
            streams, columns = self.section(headers_place), {}
            for number in {0, 2} & streams.keys():
                columns |= packed_table(streams[number])[1]
            for header in zip(*(columns[number] for number in sorted(columns))):
                yield header, {table: next_table(sections[table])[1] for table in members(header[16])}

    def rollup_sums(self, rollup):
        """Yields each part's sums that are not 0, by stack and position of the sample type."""
        streams = self.section(rollup.place)
        for part in rollup.parts:
            sums = collections.Counter()
            for shift in 0, 40:
                _, columns = next_table(streams)
                for position, (_, _, kind) in enumerate(self.layouts[part.layout]):
                    for handle, value in zip(columns.get(5, itertools.repeat(0)), columns.get(8 + position, [])):
                        sums[self.stack(handle), position] += (value << shift) * (self.hold_unit if kind == 2 else 1)
            yield {key: value for key, value in sums.items() if value}
