"""Whatever another format's file becomes, a native batch can say too."""

import json

import pytest

from browser_files import SMALL
from native_builder import Batch, pb

START = 1_700_000_000
FILES = ["field/game-saved-v3.json.gz", "field/no-counters-ring-tail.json", "kui/boundaries.kuitrace",
         "kui/cut-mid-record.kuitrace", "gecko/firefox153-live-paused.json.gz", "gecko/tracing.processed58.json",
         "webkit/cpuprofile-calls.json", "webkit/safari13-webpack-recording.json.gz", "v8/node20-report.cpuprofile",
         "chrome-trace/chrome70-worker.json.gz", "contention/metric-2026-08.pb"]


class Copy:
    """A batch made from the reply to GET /v1/recordings/ID. A member that the schema has no field for raises."""

    def __init__(self, recording):
        self.batch = Batch(duration_ns=recording["duration_ns"])
        self.message = message = self.batch.message
        timeline = recording["timeline"]
        message.attributes = self.attributes(recording.get("attributes", []))
        for name in "dropped_samples", "dropped_spans", "dropped_other", "overhead_ns":
            setattr(message.coverage, name, recording["losses"][name])
        self.add_symbols(timeline)
        self.add_samples(recording["types"], timeline["samples"])
        for track in recording["tracks"]:
            self.fill(message.tracks.add(), track)
        for span in timeline["spans"]:
            self.fill(message.spans.add(), span, duration_ns="wall_ns")
        for table in "render_frames", "pauses", "points", "blind_spots", "sources":
            for row in timeline[table]:
                self.fill(getattr(message, table).add(), row, **({"name": "file"} if table == "sources" else {}))
        self.add_waits(timeline)

    def attributes(self, entries):
        last = 0
        for entry in entries:
            value = entry["value"]
            kind = {bool: "flag", int: "integer", float: "real", str: "text"}[type(value)]
            self.message.attribute_table.add(previous=last, key=self.batch.string(entry["key"]),
                                             **{kind: self.batch.string(value) if kind == "text" else value})
            last = len(self.message.attribute_table)
        return last

    def fill(self, target, row, **renamed):
        for member, value in row.items():
            if member == "kind":
                value = target.Kind.Value(f"KIND_{value.upper()}")
            elif member == "offset":
                value = int(value, 16)
            elif member == "text":
                value = value.encode()
            elif isinstance(value, str):
                value = self.batch.string(value)
            elif isinstance(value, list):
                value = self.attributes(value)
            if member != "number":
                setattr(target, renamed.get(member, member), value)

    def add_symbols(self, timeline):
        for module in timeline["modules"]:
            self.fill(self.message.modules.add(), module)
        for code_frame in timeline["code_frames"]:
            own = {key: value for key, value in code_frame.items() if key != "name"}
            if "function" in own:
                members = ["function", *pb.Function.DESCRIPTOR.fields_by_name]
                function = {key: own.pop(key) for key in members if key in own}
                self.fill(self.message.functions.add(), function, function="name")
                own["function"] = len(self.message.functions)
            self.fill(self.message.code_frames.add(), own)
        for number, stack in enumerate(timeline["stacks"], 1):
            self.message.stacks.parent_distances.append(number - stack.get("parent", 0))
            self.message.stacks.code_frames.append(stack["code_frame"])

    def add_samples(self, types, samples):
        numbers = {type["name"]: self.batch.sample_type(type["name"], type["unit"]) for type in types}
        for sample in samples:
            assert set(sample) <= {"time_ns", "track", "stack", "values"}
            group = self.message.samples.add(track=sample.get("track"), stacks=[sample.get("stack", 0)],
                                             time_deltas=[sample["time_ns"]] if "time_ns" in sample else [])
            for name, value in sample["values"].items():
                group.values.add(type=numbers[name], values=[value])

    def add_waits(self, timeline):
        waits = self.message.waits
        for row in timeline["waits"]:
            wait = waits.add()
            for member, value in row.items():
                party, _, field = {"track": "waiter_track"}.get(member, member).partition("_")
                if party in ("waiter", "holder"):
                    self.fill(getattr(wait, party), {field: value})
                else:
                    self.fill(wait, {member: value}, name="lock")
        for row in map(dict, timeline["holder_states"]):
            states = waits[row.pop("wait") - 1].holder_states
            self.fill(states.add(kernel_function=row.pop("kind") == "kernel_function"), row)
        for edge in timeline["wait_edges"]:
            waits[edge["wait"] - 1].held_up_by.append(waits[edge["held_up_by"] - 1].id)


def assert_a_batch_says_the_same(service, body):
    def stored(upload):
        reply = service.ingest(upload, time=START, sources=True)
        return service.collector.get(f"/v1/recordings/{reply['id']}").ok()

    original = stored(body)
    copy = stored(Copy(original).batch)
    assert copy["format"] == "native"
    for recording in original, copy:
        del recording["losses"]["repairs"], recording["losses"]["skipped_records"]
        recording["timeline"]["wait_edges"].sort(key=lambda edge: (edge["wait"], edge["held_up_by"]))
    for table, rows in original["timeline"].items():
        assert len(copy["timeline"][table]) == len(rows), table
        for copied, row in zip(copy["timeline"][table], rows):
            assert copied == row, table
    for member in "duration_ns", "types", "losses", "attributes", "tracks":
        assert copy[member] == original[member]


@pytest.mark.parametrize("name", FILES)
def test_a_sample_file(service, corpus, name):
    assert_a_batch_says_the_same(service, corpus / name)


@pytest.mark.parametrize("format", SMALL)
def test_a_small_file(service, format):
    assert_a_batch_says_the_same(service, json.dumps(SMALL[format]))
