"""Small recordings in the browsers' formats, and Gecko profiles of any size."""

import json
import random

START_MS = 1_700_000_000_000


def table(names, rows):
    return {"schema": {name: at for at, name in enumerate(names.split())}, "data": rows}


def gecko_thread(samples, markers, functions=200, seed=1):
    """Each sample has a CPU delta and an event delay, and each marker a payload with values of its own."""
    chance = random.Random(seed)
    strings = ["(root)", "Task", "Paint", *(f"f{n} (https://app.test/app.js:{n + 1}:7)" for n in range(functions))]
    stacks = [[None, 0], *([chance.randrange(n + 1), 1 + chance.randrange(functions)] for n in range(functions * 20))]
    return {
        "name": "GeckoMain", "pid": 100, "tid": 100, "stringTable": strings,
        "frameTable": table("location line category", [[0], *([n + 3, n + 2, 1] for n in range(functions))]),
        "stackTable": table("prefix frame", stacks),
        "samples": table("stack time eventDelay argumentValues threadCPUDelta", [
            [chance.randrange(len(stacks)), round(n + chance.random() / 10, 6),
             round(chance.random() * 20, 6) if n % 2 else 0, None, chance.randrange(1_000_000)]
            for n in range(samples)]),
        "markers": table("name startTime endTime phase category data", [
            [1 + n % 2, round(n + chance.random() / 10, 6), round(n + 0.5 + chance.random() / 10, 6), n % 2, 0,
             {"type": "DOMEvent", "eventType": "click", "latency": round(chance.random(), 6),
              "target": f"button@{chance.getrandbits(40):x}"}] for n in range(markers)]),
    }


GECKO_META = {"version": 34, "startTime": START_MS, "interval": 1, "sampleUnits": {"threadCPUDelta": "ns"},
              "categories": [{"name": "Other"}, {"name": "JavaScript"}]}


def large_gecko(size, samples, markers):
    """A profile of about `size` bytes, made of threads with this many rows each; and the number of threads."""
    thread = json.dumps(gecko_thread(samples, markers), separators=(",", ":"))
    count = -(-size // len(thread))
    threads = (thread.replace('"tid":100', f'"tid":{100 + n}').replace("button@", f"b{n:04}n@")
               .replace("app.js", f"{n:03}.js") for n in range(count))
    return f'{{"libs":[],"threads":[{",".join(threads)}],"meta":{json.dumps(GECKO_META)}}}'.encode(), count


def call_frame(name):
    return {"functionName": name, "url": "https://app.test/café.js", "lineNumber": 1, "columnNumber": 2}


V8 = {"startTime": 1000, "endTime": 9000, "samples": [2, 3, 3, 2], "timeDeltas": [10, 1000, 1000, 1000], "nodes": [
    {"id": 1, "callFrame": {"functionName": "(root)"}, "children": [2]},
    {"id": 2, "callFrame": call_frame("outer"), "children": [3]}, {"id": 3, "callFrame": call_frame("inner")}]}

SMALL = {
    "gecko": {"libs": [], "meta": GECKO_META, "threads": [gecko_thread(20, 10, functions=4)]},
    "firefox-processed": {
        "meta": {**GECKO_META, "preprocessedProfileVersion": 66}, "libs": [],
        "shared": {"stringArray": ["outer", "inner", "Task"], "funcTable": {"name": [0, 1], "isJS": [True, True]},
                   "frameTable": {"func": [0, 1]}, "stackTable": {"frame": [0, 1], "prefixOffset": [0, 1]}},
        "threads": [{"name": "main", "pid": "1", "tid": 1, "samples": {"stack": [0, 1], "timeDeltas": [1, 1]},
                     "markers": {"name": [2], "startTime": [1], "endTime": [2], "phase": [1],
                                 "data": [{"a": 1, "b": {"c": "x", "d": 0.5}}]}}]},
    "webkit": {"idleTime": 0.25, "rootNodes": [{
        **call_frame("outer"), "id": 1, "calls": [{"startTime": 1, "totalTime": 0.5}],
        "children": [{**call_frame("inner"), "id": 2, "calls": [{"startTime": 1.1, "totalTime": 2e-5}]}]}]},
    "safari": {"version": 1, "overview": {}, "recording": {
        "startTime": 1, "endTime": 2, "sampleDurations": [0.001],
        "sampleStackTraces": [{"timestamp": 1.5, "stackFrames": [{"name": "inner", "line": 1}, {"name": "outer"}]}],
        "records": [{"type": "timeline-record-type-layout", "eventType": "paint", "startTime": 1.1, "endTime": 1.2}]}},
    "v8": V8,
    "chrome-trace": {"metadata": {"source": "test", "speed": 1}, "traceEvents": [
        {"ph": "X", "name": "Task", "pid": 1, "tid": 1, "ts": 1000, "dur": 50, "args": {"a": 1, "b": {"c": "x"}}},
        {"ph": "C", "name": "heap", "pid": 1, "ts": 1010, "args": {"used": 1, "free": 2}},
        {"ph": "I", "name": "CpuProfile", "pid": 1, "tid": 1, "ts": 9000, "args": {"data": {"cpuProfile": V8}}}]},
}
