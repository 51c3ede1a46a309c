"""Builds native batches with the classes that protoc generates from schema/recording.proto."""

import importlib.util
import os
import subprocess
import tempfile
from pathlib import Path

from harness import ROOT


def load_schema(name):
    """The Python module for schema/NAME.proto, generated afresh."""
    (ROOT / "build").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as directory:
        subprocess.run(["protoc", "--proto_path=schema", f"--python_out={directory}", f"schema/{name}.proto"],
                       cwd=ROOT, check=True)
        spec = importlib.util.spec_from_file_location(f"{name}_pb2", Path(directory) / f"{name}_pb2.py")
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    return module


pb = load_schema("recording")


def as_bytes(text):
    return text.encode() if isinstance(text, str) else text


class Batch:
    """A Recording, in `message`, whose tables are filled on demand. Add other records to it directly:

        batch.message.spans.add(time_ns=0, wall_ns=5, name=batch.string("draw"), track=batch.track("main"))
    """

    def __init__(self, service=None, start_ns=None, duration_ns=None, batch_id=None, instance=None, labels=None):
        self.message = pb.Recording(batch_id=os.urandom(16) if batch_id is None else as_bytes(batch_id),
                                    service=as_bytes(service), instance=as_bytes(instance), start_unix_ns=start_ns,
                                    duration_ns=duration_ns)
        for name, value in (labels or {}).items():
            self.message.labels.add(name=as_bytes(name), value=as_bytes(value))
        self._ids = {}

    def SerializeToString(self):
        return self.message.SerializeToString()

    def _entry(self, table, **fields):
        key = (table, *sorted(fields.items()))
        if key not in self._ids:
            getattr(self.message, table).add(**fields)
            self._ids[key] = len(getattr(self.message, table))
        return self._ids[key]

    def string(self, text):
        key = ("strings", as_bytes(text))
        if key not in self._ids:
            self.message.strings.append(as_bytes(text))
            self._ids[key] = len(self.message.strings)
        return self._ids[key]

    def code_frame(self, name, file="", line=0):
        function = self._entry("functions", name=self.string(name), file=self.string(file))
        return self._entry("code_frames", function=function, line=line)

    def script_frame(self, name, file, line):
        """Of a function that its place tells from others of its name, as in JavaScript."""
        function = self._entry("functions", name=self.string(name), file=self.string(file), start_line=int(line),
                               local_name=True)
        return self._entry("code_frames", function=function)

    def stack(self, stack):
        """From "a;b", or a list of names and code frame ids; outermost first."""
        stacks = self.message.stacks
        parent = 0
        for step in [name for name in stack.split(";") if name] if isinstance(stack, str) else stack:
            key = ("stacks", parent, step if isinstance(step, int) else self.code_frame(step))
            if key not in self._ids:
                stacks.code_frames.append(key[2])
                stacks.parent_distances.append(len(stacks.code_frames) - parent)
                self._ids[key] = len(stacks.code_frames)
            parent = self._ids[key]
        return parent

    def attributes(self, values):
        last = 0
        for key, value in values.items():
            kind = {bool: "flag", int: "integer", float: "real"}.get(type(value), "text")
            last = self._entry("attribute_table", previous=last, key=self.string(key),
                               **{kind: self.string(value) if kind == "text" else value})
        return last

    def track(self, name, **fields):
        return self._entry("tracks", name=self.string(name), **fields)

    def sample_type(self, name, unit="", kind=pb.SampleType.KIND_BY_NAME):
        return self._entry("sample_types", name=as_bytes(name), unit=as_bytes(unit), kind=kind)

    def add_samples(self, samples, type="samples", unit="", kind=pb.SampleType.KIND_BY_NAME, track=0):
        """Each sample is (stack, value), or each is (stack, value, time_ns). Returns the batch."""
        group = self.message.samples.add(track=track)
        values = group.values.add(type=self.sample_type(type, unit, kind)).values
        previous_ns = 0
        for stack, value, *time_ns in samples:
            group.stacks.append(self.stack(stack))
            values.append(value)
            if time_ns:
                group.time_deltas.append(time_ns[0] - previous_ns)
                previous_ns = time_ns[0]
        return self
