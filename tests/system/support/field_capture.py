"""A small Field capture, in pages."""

import json

RECORDS = 60
PAGE = 20
LANES = [{"id": 0, "boxId": "b", "boxName": "Game", "state": "active", "firstMs": 0, "lastMs": 1200},
         {"id": 1, "boxId": "b", "boxName": "Game", "label": "Loop", "kind": "frame"}]
CODE_FRAMES = [{"id": number, "className": "a.Game", "method": method, "line": 7, "sourceId": 0}
               for number, method in enumerate(["run", "draw", "stall", "background"])]


def is_slow(number):
    return number % 10 == 0


def sample(number):
    """One for each render frame. Every other slow one is sampled on a thread that draws nothing."""
    leaf = 3 if number % 20 == 10 else 2 if is_slow(number) else 1
    return {"timeMs": number * 20 + 1, "threadId": 9 if leaf == 3 else 1, "threadName": "t", "kind": "cpu", "weight": 1,
            "stack": [leaf, 0]}


def page(first, end, **overrides):
    """A page with the records numbered from `first` to before `end`, of a capture that has stopped."""
    numbers = range(first, end)
    return json.dumps({
        "captureId": "capture-1", "elapsedMs": 1200.4, "durationMs": 1200, "lanes": LANES, "stackState": "ready",
        "stackSampleCount": RECORDS, "stackDropped": 3, "gcCollections": 5,
        "gcPauses": [{"startMs": 5, "durationMs": 1}, {"startMs": 900, "durationMs": 2}],
        "spans": [{"sequence": n, "lane": 0, "frame": n, "startMs": n * 20, "wallMs": 2, "cpuMs": 1,
                   "allocatedBytes": 8, "threadId": 1} for n in numbers],
        "frameRecords": [{"sequence": n, "lane": 1, "startMs": n * 20, "wallMs": 20 if is_slow(n) else 10, "cpuMs": 1,
                          "allocatedBytes": 8, "targetMs": 16, "allocationGuideBytes": 99} for n in numbers],
        "stackSamples": [sample(n) for n in numbers],
        **({"stackFrames": CODE_FRAMES, "stackSources": [{"id": 0, "path": "Game.kt", "code": "secret()"}]}
           if first == 0 else {}),
        **overrides})


PAGES = [page(first, first + PAGE) for first in range(0, RECORDS, PAGE)]
