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

    sent = collections.Counter()
    for stack, value in sum(samples, []):
        sent[stack, 0] += value
    assert list(chunk.rollup_sums(chunk.ladders[0].rollups[0])) == [sent]


def test_every_rollup_holds_the_levels_of_its_group_and_interval_times_their_holds(collector):
    chance = random.Random(5)
    interval_ns, snapshots = 100 * 10**9 + 1, []
    for upload in range(8 * 54):
        pod, start_ns = upload % 8, START_NS + upload // 8 * interval_ns
        batch = Batch(start_ns=start_ns, instance=f"pod-{pod}")
        frames = [code_frame(batch, number) for number in range(3)]
        drawn = [(frame, chance.randrange(1, 2**34)) for frame in frames]
        batch.add_samples([([frame[0]], value) for frame, value in drawn], type="inuse_space")
        snapshots.append((f"pod-{pod}", start_ns, [((frame[1],), value) for frame, value in drawn]))
        collector.ingest(batch, service="shop", labels={"zone": f"zone-{pod % 2}"})
    collector.stop()

    [path] = collector.data.glob("chunks/*/*.chunk")
    chunk = Chunk(path.read_bytes())
    assert chunk.level_runs == {(pod, 0): [START_NS + i * interval_ns for i in range(54)] for pod in range(8)}
    assert [ladder.groups for ladder in chunk.ladders] == [[0] * 8, [0, 1] * 4, list(range(8))]
    for ladder in chunk.ladders:
        group_of = {labels["instance"]: group for labels, group in zip(chunk.series, ladder.groups)}
        assert any(rollup.place for rollup in ladder.rollups)
        assert sum(rollup.parts[0].uploads for rollup in ladder.rollups if not rollup.descendants) == len(snapshots)
        for rollup in ladder.rollups:
            width_ns, sent = rollup.width_seconds * 10**9, collections.Counter()
            for instance, start_ns, values in snapshots:
                if group_of[instance] == rollup.group and start_ns // width_ns == rollup.first_start // width_ns:
                    sent.update({(stack, 0): value * interval_ns for stack, value in values})
            assert rollup.parts[0].totals == [sum(sent.values())]
            assert not rollup.parts[0].has_stacks or list(chunk.rollup_sums(rollup)) == [sent]
