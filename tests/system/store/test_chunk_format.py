"""docs/internals/chunk-format.md is enough to read a chunk: a reader written from it gets back what was sent."""

import collections
import random

from chunk_reader import ABSENT, SAMPLES, SPANS, Chunk
from native_builder import Batch

START_NS = 1_700_000_000 * 10**9
UPLOADS = 60


def code_frame(batch, number):
    """Returns its id, and what the reader must find."""
    name, file, module = f"work{number // 3}", f"file{number // 7 % 4}.c", f"lib{number % 2}.so"
    line, offset = 10 + number * 7 % 90, 0x1000 + number // 2 * 2**(number % 40)
    batch.message.modules.add(name=batch.string(module))
    batch.message.functions.add(name=batch.string(name), file=batch.string(file), start_line=5 + number // 3)
    batch.message.code_frames.add(function=len(batch.message.functions), module=len(batch.message.modules), line=line,
                                  offset=offset, inlined=number % 5 == 0)
    return len(batch.message.code_frames), (name, file, line, module, offset)


def test_a_reader_written_from_the_docs_reads_samples_spans_and_rollups(collector):
    chance = random.Random(4)
    paths = [[chance.randrange(40) for _ in range(chance.randrange(6))] for _ in range(50)]
    samples, spans = [], []
    for upload in range(UPLOADS):
        batch = Batch(start_ns=START_NS + upload * 10**10, instance=f"pod-{upload % 3}")
        frames = [code_frame(batch, number) for number in range(40)]
        drawn = [(path, chance.randrange(1, 10**6)) for path in chance.sample(paths, 30)]
        batch.add_samples([([frames[n][0] for n in path], value) for path, value in drawn], type="alloc_space")
        samples.append(sorted((tuple(frames[n][1] for n in path), value) for path, value in drawn))
        spans.append([(chance.randrange(10**9), chance.randrange(2**chance.randrange(1, 50)), f"span {number % 4}",
                       {"user": f"user {chance.randrange(99)}", "size": number}) for number in range(9)])
        for time_ns, wall_ns, name, attributes in spans[-1]:
            batch.message.spans.add(time_ns=time_ns, wall_ns=wall_ns, self_wall_ns=wall_ns - wall_ns % 3,
                                    name=batch.string(name), attributes=batch.attributes(attributes))
        collector.ingest(batch, service="shop")
    collector.stop()

    [path] = collector.data.glob("chunks/*/*.chunk")
    chunk = Chunk(path.read_bytes())
    assert (chunk.tenant, chunk.service, chunk.layouts) == ("default", "shop", [[("alloc_space", "bytes", 1)]])
    uploads = list(chunk.uploads())
    assert len(uploads) == UPLOADS
    for upload, (header, tables) in enumerate(uploads):
        assert (header[0], header[9]) == (upload + 1, START_NS + upload * 10**10)
        assert chunk.series[header[7]] == {"service_name": "shop", "instance": f"pod-{upload % 3}"}
        assert sorted(zip(map(chunk.stack, tables[SAMPLES][5]), tables[SAMPLES][8])) == samples[upload]
        columns = tables[SPANS]
        names = [chunk.strings[chunk.string_handles[handle]] for handle in columns[4]]
        assert list(zip(columns[0], columns[1], names, map(chunk.attribute_list, columns[3]))) == spans[upload]
        assert columns[11] == [wall_ns - wall_ns % 3 for wall_ns in columns[1]]
        assert set(columns.get(9, [ABSENT])) == {ABSENT}

    sent, rolled_up = collections.Counter(), collections.Counter()
    for stack, value in sum(samples, []):
        sent[stack] += value
    for columns in chunk.rollup_tables():
        for handle, value in zip(columns[5], columns[8]):
            rolled_up[chunk.stack(handle)] += value
    assert rolled_up == sent
