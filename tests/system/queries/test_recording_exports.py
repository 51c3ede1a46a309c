"""One recording as Chrome trace JSON, for speedscope and for the Firefox Profiler."""

import functools
import http.server
import json
import shutil
import subprocess
import threading
from collections import Counter, defaultdict

import pytest

from harness import PATIENCE_SECONDS, ROOT, environment
from native_builder import Batch, pb

MS = 10**6
START_NS = 1_700_000_000 * 10**9
ODD_NAME = '</script>"a;b\n=1+1'
# The heaviest function has neither the most samples, nor the first or the last, and is once called by itself.
UI_STACKS = [(["main", "layout"], 1), (["main", "layout"], 1), (["main", "layout", "shape_text"], 3),
             (["main", "shape_text"], 3), (["main", "shape_text", "shape_text"], 2), (["main", "layout"], 1),
             (["main", ODD_NAME], 2), (["main", "layout"], 1)] * 5
SELF_MS = {"shape_text": 40, "layout": 20, ODD_NAME: 10, "compress": 7}


@pytest.fixture(scope="module")
def collector(start_module_collector):
    return start_module_collector()


@pytest.fixture(scope="module")
def export(collector):
    batch = Batch(start_ns=START_NS)
    message, string = batch.message, batch.string
    worker = batch.track("worker", process_id=40, thread_id=41)
    ui = batch.track("ui", process_id=40, thread_id=42, main=True)
    samples, time_ms = [], 0
    for names, weight_ms in UI_STACKS:
        frames = [batch.code_frame(name, "app.c", time_ms % 3 + 1) for name in names]
        samples.append((frames, weight_ms * MS, time_ms * MS))
        time_ms += weight_ms + (20 if ODD_NAME in names else 0)
    batch.add_samples(samples, type="cpu", unit="ns", track=ui)
    batch.add_samples([("run;compress", 7 * MS)], type="cpu", unit="ns", track=worker)
    batch.add_samples([("main;grow", 4096, 5 * MS)], type="alloc_space", unit="bytes", track=ui)
    for name, start_ms, wall_ms in ("inner", 1, 2), ("outer", 0, 10), ("overhang", 8, 5):
        message.spans.add(time_ns=start_ms * MS, wall_ns=wall_ms * MS, name=string(name), track=ui,
                          attributes=batch.attributes({"node": 3}))
    message.render_frames.add(time_ns=-2 * MS, duration_ns=20 * MS, budget_ns=16 * MS, track=ui)
    message.pauses.add(time_ns=4 * MS, duration_ns=1500, name=string("gc"))
    message.waits.add(time_ns=5 * MS, duration_ns=MS, waiter={"track": ui}, holder={"method": string("flush")})
    message.points.add(time_ns=6 * MS, kind=pb.Point.KIND_GAUGE, name=string("heap"), level=2.5)
    message.points.add(time_ns=7 * MS, name=string("click"), track=ui)
    recording = collector.ingest(batch)["id"]
    return functools.partial(collector.get, f"/v1/recordings/{recording}/export")


def test_chrome_trace(export):
    events = export(format="chrome").ok()["traceEvents"]
    threads = {(event["pid"], event["tid"]): event["args"]["name"]
               for event in events if event["name"] == "thread_name"}
    assert threads[40, 42] == "ui"
    assert [(event["ph"], event["name"], threads[event["pid"], event["tid"]], event["ts"])
            for event in events if event["ph"] != "M" and event["cat"] != "sample"] == [
        ("B", "outer", "ui", 2000), ("B", "inner", "ui", 3000), ("E", "inner", "ui", 5000),
        ("b", "overhang", "ui", 10000), ("e", "overhang", "ui", 15000), ("E", "outer", "ui", 12000),
        ("B", "render frame (over budget)", "ui (render_frames)", 0),
        ("E", "render frame (over budget)", "ui (render_frames)", 20000),
        ("B", "gc", "test (pauses)", 6000), ("E", "gc", "test (pauses)", 6001.5),
        ("B", "wait for flush", "ui (waits)", 7000), ("E", "wait for flush", "ui (waits)", 8000),
        ("C", "heap", "test (points)", 8000), ("i", "click", "ui (points)", 9000)]
    assert [event.get("args") for event in events if event["name"] == "inner"] == [
        None, {"attributes": {"node": 3}, "self_wall_ns": 2 * MS}]

    self_us, stacks, last_us = Counter(), defaultdict(list), {}
    for event in [event for event in events if event["cat"] == "sample"]:
        stack = stacks[event["tid"]]
        if stack:
            assert event["ts"] >= last_us[event["tid"]]
            self_us[stack[-1]] += event["ts"] - last_us[event["tid"]]
        last_us[event["tid"]] = event["ts"]
        if event["ph"] == "B":
            stack.append(event["name"])
        else:
            assert stack.pop() == event["name"]
    assert not any(stacks.values())
    assert {name: round(us / 1000, 3) for name, us in self_us.items() if us > 1} == SELF_MS


def test_speedscope_file(export):
    document = export(format="speedscope").ok()
    names = [frame["name"] for frame in document["shared"]["frames"]]
    profiles = {profile["name"]: profile for profile in document["profiles"]}
    assert list(profiles) == ["cpu: all threads", "cpu: ui", "cpu: worker", "spans: ui", "render_frames: ui",
                              "pauses: test", "waits: ui"]
    self_ms = Counter()
    for stack, weight in zip(profiles["cpu: all threads"]["samples"], profiles["cpu: all threads"]["weights"]):
        self_ms[names[stack[-1]]] += weight / MS
    assert self_ms == SELF_MS
    assert [(event["type"], names[event["frame"]], event["at"] // MS) for event in profiles["spans: ui"]["events"]] == [
        ("O", "outer", 2), ("O", "inner", 3), ("C", "inner", 5), ("O", "overhang", 10), ("C", "overhang", 12),
        ("C", "outer", 12)]
    allocated = export(format="speedscope", type="alloc_space").ok()["profiles"][0]
    assert (allocated["unit"], allocated["weights"]) == ("bytes", [4096])


def test_firefox_profile(export):
    profile = export(format="firefox").ok()
    shared = profile["shared"]
    strings = shared["stringArray"]
    tables = [*(table for table in shared.values() if table is not strings),
              *(thread[name] for thread in profile["threads"] for name in ("samples", "markers"))]
    for table in tables:
        assert {len(column) for column in table.values() if isinstance(column, list)} == {table["length"]}
    assert profile["meta"]["startTime"] == START_NS / MS - 2

    self_ms, markers = Counter(), {}
    for thread in profile["threads"]:
        for stack, weight in zip(thread["samples"]["stack"], thread["samples"]["weight"]):
            function = shared["frameTable"]["func"][shared["stackTable"]["frame"][stack]]
            self_ms[strings[shared["funcTable"]["name"][function]]] += weight
        columns = [thread["markers"][name] for name in ("name", "startTime", "endTime", "data")]
        markers.update({strings[name]: (thread["name"], *rest) for name, *rest in zip(*columns)})
    assert self_ms == SELF_MS
    assert markers["overhang"] == ("ui", 10, 15, {"type": "spans", "attributes": "node=3", "self_wall_ns": 5 * MS})
    assert markers["heap"] == ("test", 8, None, {"type": "value", "value": 2.5})
    assert len(markers) == 8


def test_stackwell_reads_its_own_exports(collector, export):
    for name, type in ("firefox", "wall"), ("pprof", "cpu"):
        collector.ingest(export(format=name).body, service=name)
        top = collector.query("/v1/top", type=type, selector=f'{{service_name="{name}"}}')
        assert {function["name"]: function["self"] / MS for function in top["functions"] if function["self"]} == SELF_MS
    assert sum(int(line.rsplit(b" ", 1)[1]) for line in export(format="folded").body.splitlines()) == 77 * MS


def test_a_recording_without_samples(collector, export):
    path = f"/v1/recordings/{collector.ingest(Batch(start_ns=START_NS), service='empty')['id']}/export"
    assert collector.get(path, format="chrome").ok()["traceEvents"]
    assert collector.get(path, format="speedscope").ok()["profiles"][0]["samples"] == []
    assert collector.get(path, format="firefox").ok()["threads"][0]["samples"]["length"] == 0
    assert "no samples" in collector.get(path, format="folded").problem(400)
    assert "cpu, alloc_space" in export(type="wall").problem(400)
    assert "speedscope" in export(format="svg").problem(400)


def test_speedscope_shows_the_top_function_in_a_browser(collector, export, tmp_path):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert chromium, "chromium is not on PATH"
    subprocess.run(["make", "build/browser/installed"], cwd=ROOT, check=True, timeout=5 * PATIENCE_SECONDS)
    modules = ROOT / "build/browser/node_modules"
    shutil.copytree(modules / "speedscope/dist/release", tmp_path, dirs_exist_ok=True)
    files = {"recording.speedscope.json": export(format="speedscope"), "recording.trace.json": export(format="chrome"),
             "merged.speedscope.json": collector.get("/v1/export", type="cpu", from_=0, format="speedscope",
                                                     selector='{service_name="test"}')}
    for name, reply in files.items():
        (tmp_path / name).write_bytes(reply.body)

    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        urls = [f"http://127.0.0.1:{server.server_port}/index.html#profileURL={name}" for name in files]
        try:
            result = subprocess.run(["node", ROOT / "tests/browser/speedscope_top.js", chromium, *urls], text=True,
                                    env=environment(NODE_PATH=str(modules)), capture_output=True,
                                    timeout=3 * PATIENCE_SECONDS)
        finally:
            server.shutdown()
    assert result.returncode == 0, result.stderr
    tables = json.loads(result.stdout)
    assert len(tables) == len(files)
    for rows in tables:
        assert [(name, self.split()[0]) for _, self, name in rows[:2]] == [("shape_text", "40.00ms"),
                                                                           ("layout", "20.00ms")]
