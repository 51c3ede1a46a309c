"""Firefox's, WebKit's and V8's sample files give their expected values, from the head and from sealed chunks."""

import gzip
import json
import re
from collections import Counter
from datetime import datetime, timezone

import pytest

from harness import CORPUS

FOLDERS = ["gecko", "webkit", "v8", "chrome-trace"]


def files(folder, prefix=""):
    path = CORPUS / folder / "expected.json"
    listed = json.loads(path.read_text())["files"] if path.exists() else {}
    return [pytest.param(f"{folder}/{name}", entry["expected"], id=name)
            for name, entry in listed.items() if name.startswith(prefix)]


def source(name):
    data = (CORPUS / name).read_bytes()
    return json.loads(gzip.decompress(data) if name.endswith(".gz") else data)


def attributes(row):
    return {attribute["key"]: attribute["value"] for attribute in row.get("attributes", [])}


def leading(counter, expected):
    return [list(pair) for pair in sorted(counter.items(), key=lambda pair: (-pair[1], pair[0]))[:len(expected)]]


class Stored:
    """One uploaded file, as the routes show it."""

    def __init__(self, collector, name, reply):
        self.collector = collector
        self.selector = f'{{service_name="{name}"}}'
        self.recording = collector.get(f"/v1/recordings/{reply['id']}").ok()
        self.facts = attributes(self.recording)
        self.timeline = self.recording["timeline"]
        self.tracks = {track["number"]: track for track in self.recording["tracks"]}
        self.samples = self.timeline["samples"]

    def query(self, path, **parameters):
        return self.collector.query(path, **{"selector": self.selector, **parameters})

    def top(self, type, **parameters):
        return self.query("/v1/top", type=type, limit=0, **parameters)["functions"]

    def leaf(self, sample):
        return self.timeline["code_frames"][self.timeline["stacks"][sample["stack"] - 1]["code_frame"] - 1]

    def points(self, kind):
        return [point for point in self.timeline["points"] if point.get("kind", "mark") == kind]

    def start_ms(self):
        whole, _, fraction = self.recording["start"].rstrip("Z").partition(".")
        return (datetime.fromisoformat(whole).replace(tzinfo=timezone.utc).timestamp() + float(f"0.{fraction}")) * 1000


@pytest.fixture(scope="module")
def loaded(corpus, start_module_collector):
    collector = start_module_collector()
    names = [file.values[0] for folder in FOLDERS for file in files(folder)]
    return collector, {name: collector.ingest(corpus / name, service=name) for name in names}


@pytest.fixture(scope="module", params=["head", "sealed"])
def stored(request, loaded):
    collector, replies = loaded
    if request.param == "sealed":
        collector.restart()
    return lambda name: Stored(collector, name, replies[name])


def processes_of(profile):
    return [profile, *(process for child in profile.get("processes", []) for process in processes_of(child))]


def leaf_weight(file, profile, location):
    """The weight of the samples whose innermost code frame Firefox wrote in this way."""
    samples = [(sample, file.leaf(sample)) for sample in file.samples if "stack" in sample]
    if script := re.fullmatch(r"(.*) \((?:.* -> )?(.*?):(\d+)(:\d+)?\)", location):
        wanted = (script[1], script[2], int(script[3]))
        chosen = [s for s, leaf in samples if (leaf["name"], leaf.get("file"), leaf.get("start_line")) == wanted]
    elif not location.startswith("0x"):
        chosen = [s for s, leaf in samples if leaf["name"] == location]
    elif "preprocessedProfileVersion" in profile["meta"]:
        chosen = [s for s, leaf in samples if int(leaf.get("offset", "0"), 16) == int(location, 16)]
    else:
        address = int(location, 16)
        places = {(process["threads"][0]["pid"], f"[{library['name']}]", address - library["start"] + library["offset"])
                  for process in processes_of(profile) if process["threads"]
                  for library in process["libs"] if library["start"] <= address < library["end"]}
        chosen = [s for s, leaf in samples
                  if (file.tracks[s["track"]]["process_id"], leaf["name"], int(leaf.get("offset", "0"), 16)) in places]
    return sum(sample["values"]["samples"] for sample in chosen)


def paired_rows(profile):
    """How many marker rows are an end that has a start, and so share one span with it."""
    pairs = 0
    for thread in (thread for process in processes_of(profile) for thread in process["threads"]):
        table = thread["markers"]
        if "schema" in table:
            rows = [{name: row[at] for name, at in table["schema"].items() if at < len(row)} for row in table["data"]]
        else:
            rows = [{"name": name, "phase": phase} for name, phase in zip(table["name"], table["phase"])]
        open_starts = Counter()
        for row in rows:
            phase = row.get("phase", {"start": 2, "end": 3}.get((row.get("data") or {}).get("interval")))
            closes = phase == 3 and open_starts[row["name"]] > 0
            open_starts[row["name"]] += (phase == 2) - closes
            pairs += closes
    return pairs


@pytest.mark.parametrize("name, expected", files("gecko"))
def test_firefox(stored, name, expected):
    file = stored(name)
    profile = source(name)
    profile = profile.get("profile", profile)
    assert file.recording["format"] == ("firefox-processed" if expected["processed_version"] else "gecko")
    assert file.facts["version"] == expected["version"]
    assert file.facts.get("preprocessedProfileVersion") == expected["processed_version"]
    assert file.facts["interval"] == expected["interval_ms"]
    assert file.facts.get("sampleUnits.threadCPUDelta") == expected["cpu_delta_unit"]

    kinds = Counter(track.get("kind", "thread") for track in file.tracks.values())
    assert (kinds["process"], kinds["thread"]) == (expected["processes"], expected["threads"])
    assert len(file.samples) == expected["samples"]
    assert sum("stack" not in sample for sample in file.samples) == expected["samples_null_stack"]
    assert sum(function["self"] for function in file.top("samples")) == expected["weight_sum"]
    rows = Counter(sample["track"] for sample in file.samples)
    threads = [[track["name"], str(track["thread_id"]), rows[number]]
               for number, track in file.tracks.items() if track.get("kind", "thread") == "thread"]
    assert sorted(threads, key=lambda thread: -thread[2])[:3] == expected["busiest_threads"]

    times = [sample["time_ns"] / 1e6 for sample in file.samples]
    assert max(times) - min(times) == pytest.approx(expected["last_sample_ms"] - expected["first_sample_ms"], abs=0.01)
    if "perf version" not in file.facts.get("product", ""):
        first_ms = file.start_ms() + min(times) - file.facts["startTime"]
        assert first_ms == pytest.approx(expected["first_sample_ms"], abs=0.01)
    if expected["cpu_delta_sum"] is None:
        assert "cpu" not in [type["name"] for type in file.recording["types"]]
    else:
        unit_ns = {"ns": 1, "µs": 1000}[expected["cpu_delta_unit"]]
        assert file.query("/v1/top", type="cpu")["total"] == expected["cpu_delta_sum"] * unit_ns

    scripts = Counter()
    for function in file.top("samples", leaf="script"):
        scripts[function["name"]] += function["self"]
    assert leading(+scripts, range(3)) == expected["top_self_js"]
    libraries = Counter()
    for function in file.top("samples", granularity="addresses"):
        if "module" in function:
            libraries[function["module"]] += function["self"]
    assert leading(+libraries, range(3)) == expected["top_self_library"]
    # A profile converted from Firefox's names addresses as they were in memory; it is compared with its source below.
    if "processed70" not in name:
        for location, weight in expected["top_self_leaf"]:
            assert leaf_weight(file, profile, location) == weight

    spans = file.query("/v1/spans")
    records = spans["count"] + spans["asynchronous_count"] + file.query("/v1/marks")["count"]
    assert records + paired_rows(profile) == expected["marker_rows"]
    sums = Counter({counter["name"]: counter["total"] for counter in file.query("/v1/counters")["counters"]})
    last_levels = {(point["name"], point["track"]): point["level"] for point in file.points("gauge")}
    for (gauge, _), level in last_levels.items():
        sums[gauge] += level
    assert {counter: sums[counter] for counter in expected["counter_sums"]} == expected["counter_sums"]
    if "paused_ranges" in expected:
        assert file.recording["counts"]["blind_spots"] == expected["paused_ranges"]


def test_a_processed_profile_agrees_with_its_source(stored):
    raw = stored("gecko/firefox153-live-paused.json.gz")
    processed = stored("gecko/firefox153-live-paused.processed70.json.gz")
    for type in "samples", "cpu":
        assert raw.top(type, granularity="addresses") == processed.top(type, granularity="addresses")
    for route in "pauses", "counters", "marks":
        assert raw.query(f"/v1/{route}")["count"] == processed.query(f"/v1/{route}")["count"] > 0
    for asynchronous in False, True:
        wall_ns = [file.query("/v1/spans", asynchronous=asynchronous)["wall_ns"] for file in (raw, processed)]
        assert wall_ns[0] == pytest.approx(wall_ns[1], rel=1e-6)
    # Seven processes share one pause. It runs from the first one's start, which the files round differently.
    losses = {**raw.recording["losses"], "paused_ns": pytest.approx(336_727_616, abs=1000)}
    assert raw.recording["losses"] == losses and processed.recording["losses"] == losses
    assert raw.recording["losses"]["overhead_ns"] == pytest.approx(754_574_825, abs=20_000)
    starts = [sorted(spot["time_ns"] for spot in file.timeline["blind_spots"]) for file in (raw, processed)]
    assert starts[0] == pytest.approx(starts[1], abs=1000)


def assert_top(functions, measure, expected, first_line, unit=1, tolerance=0):
    """Keys are "name|url|line|column" as the file has them. The ranking is by the expected values' own rule."""
    def stored_form(key):
        name, url, *place = key.split("|")
        return (name or "(anonymous)", url, *(max(int(number or -1) + 1 - first_line, 0) for number in place))

    found = {(f["name"], f.get("file", ""), f.get("line", 0), f.get("column", 0)): f[measure] / unit for f in functions}
    wanted = [value for _, value in expected]
    assert [found[stored_form(key)] for key, _ in expected] == pytest.approx(wanted, abs=tolerance)
    assert sorted(found.values(), reverse=True)[:len(wanted)] == pytest.approx(wanted, abs=tolerance)


@pytest.mark.parametrize("name, expected", files("webkit", "cpuprofile"))
def test_webkit(stored, name, expected):
    file = stored(name)
    assert file.recording["format"] == "webkit"
    assert sum("calls" in sample["values"] for sample in file.samples) == expected["nodes"]
    assert len(file.top("calls")) == expected["distinct_ids"]
    assert file.query("/v1/top", type="calls")["total"] == expected["calls"]
    assert file.query("/v1/top", type="wall")["total"] / 1000 == pytest.approx(expected["total_us"], abs=1)
    start_s = file.facts["clock_start_ns"] / 1e9 if "clock_start_ns" in file.facts else file.start_ms() / 1000
    assert start_s == pytest.approx(expected["first_start_s"], abs=1e-6)
    assert_top(file.top("wall"), "self", expected["top_self_us"], 1, 1000, 1)
    assert_top(file.top("wall"), "total", expected["top_inclusive_us"], 1, 1000, 1)
    assert_top(file.top("calls"), "self", expected["top_calls"], 1)
    if expected["idle_us"] is None:
        assert "idle" not in [type["name"] for type in file.recording["types"]]
    else:
        assert file.query("/v1/top", type="idle")["total"] / 1000 == pytest.approx(expected["idle_us"], abs=1)
        spans = file.query("/v1/spans")
        assert spans["count"] == expected["calls"]
        assert spans["self_wall_ns"] / 1000 == pytest.approx(expected["total_us"], abs=1)


@pytest.mark.parametrize("name, expected", files("webkit", "safari"))
def test_safari(stored, name, expected):
    file = stored(name)
    assert file.recording["format"] == "safari"
    assert file.query("/v1/top", type="samples")["total"] == expected["samples"]
    assert file.query("/v1/top", type="wall")["total"] / 1000 == pytest.approx(expected["sampled_us"], abs=1)
    assert file.recording["duration_ns"] / 1000 == pytest.approx(expected["recording_us"], abs=1)
    assert_top(file.top("samples"), "self", expected["top_self_samples"], 1)
    assert_top(file.top("wall"), "self", expected["top_self_us"], 1, 1000, 1)

    counts = file.recording["counts"]
    events = len(file.points("mark")) - len(source(name)["recording"]["markers"]) + counts["spans"]
    readings = {(point["time_ns"], point["name"].split(".")[0]) for point in file.points("gauge")}
    left_out = file.recording["losses"]["skipped_records"]
    assert events + counts["render_frames"] + len(readings) + left_out == expected["records"]


def assert_v8_profile(file, expected, first_line=0, thread=""):
    selector = file.selector[:-1] + thread + "}"
    samples = file.query("/v1/top", type="samples", limit=0, selector=selector)
    wall = file.query("/v1/top", type="wall", limit=0, selector=selector)
    assert samples["total"] == expected["samples"]
    assert wall["total"] == expected["sampled_us"] * 1000
    assert_top(samples["functions"], "self", expected["top_self_samples"], first_line)
    assert_top(wall["functions"], "self", expected["top_self_us"], first_line, 1000)
    idle = sum(function["self"] for function in wall["functions"] if function["name"] == "(idle)")
    assert file.query("/v1/top", type="cpu", selector=selector)["total"] == wall["total"] - idle


def first_sample_us(file, samples):
    return (file.facts["clock_start_ns"] + min(sample["time_ns"] for sample in samples)) / 1000


@pytest.mark.parametrize("name, expected", files("v8"))
def test_v8(stored, name, expected):
    file = stored(name)
    assert file.recording["format"] == "v8"
    assert_v8_profile(file, expected, first_line=int("head" in source(name)))
    assert first_sample_us(file, file.samples) == expected["first_sample_us"]
    if expected["duration_us"] is not None:
        assert file.recording["duration_ns"] == expected["duration_us"] * 1000


@pytest.mark.parametrize("name, expected", files("chrome-trace"))
def test_chrome_trace(stored, loaded, name, expected):
    file = stored(name)
    assert file.recording["format"] == "chrome-trace"
    slices = file.query("/v1/spans", sort="wall", limit=0)
    assert slices["count"] == expected["slices"]
    assert slices["wall_ns"] == expected["slice_us_sum"] * 1000
    totals = {span["name"]: span["wall_ns"] / 1000 for span in slices["spans"]}
    assert leading(totals, expected["top_slice_total_us"]) == expected["top_slice_total_us"]

    marks = Counter(attributes(mark).get("ph", "I") for mark in file.points("mark"))
    assert (marks["B"], marks["E"]) == (expected["unclosed_B"], expected["stray_E"])
    phases = Counter(expected["events_by_phase"])
    whole_profiles = sum(profile["id"] is None for profile in expected["cpu_profiles"])
    assert marks["I"] + whole_profiles == phases["I"]
    assert all(marks[phase] == phases[phase] for phase in "RsfnTNOD")
    assert slices["count"] + marks["X"] + marks["B"] == phases["X"] + phases["B"]
    paired = 2 * slices["asynchronous_count"]
    assert paired + sum(marks[phase] for phase in "beSF") == sum(phases[phase] for phase in "beSF")

    assert len(file.samples) == sum(profile["samples"] for profile in expected["cpu_profiles"])
    warnings = " ".join(loaded[1][name]["warnings"])
    for profile in expected["cpu_profiles"]:
        assert_v8_profile(file, profile, thread=f',process_id="{profile["pid"]}",thread_id="{profile["tid"]}"')
        own = [sample for sample in file.samples if file.tracks[sample["track"]]["thread_id"] == profile["tid"]]
        assert first_sample_us(file, own) == profile["first_sample_us"]
        assert not profile["negative_deltas"] or f"steps back {profile['negative_deltas']} times" in warnings
