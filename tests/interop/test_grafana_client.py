"""The calls of Grafana's Pyroscope data source, made by connect-go with Pyroscope's published API module."""

import collections
import gzip
import json
import os
import re
import subprocess
import time

import pytest

from harness import CORPUS, PATIENCE_SECONDS, environment, wait_for
from pprof_builder import field
from querier import CPU, IN_USE, PERIOD_NS, SAMPLES, SPAN_ID, call, points_of, send, send_fleet, stacks_of

API = '{service_name="api"}'


def make_calls(program, url, encoding, calls):
    text = "".join(json.dumps({"method": method, "request": request}) for method, request in calls)
    result = subprocess.run([program, url, encoding], input=text, env=environment(), capture_output=True, text=True,
                            timeout=PATIENCE_SECONDS)
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.mark.parametrize("encoding", ["proto", "json"])
def test_the_data_sources_calls(installed, collector, encoding):
    start = 1_700_000_000
    send_fleet(collector.url, start)
    period = {"start": start * 1000, "end": (start + 30) * 1000}
    query = {"profileTypeID": CPU, "labelSelector": API, **period}
    health, types, names, values, series, flame, empty, span, profile, diff, heatmap, bad = make_calls(
        installed("grafana-client") / "program", collector.url, encoding, [
            ("ProfileTypes", {"start": 1000, "end": 4000}),
            ("ProfileTypes", period),
            ("LabelNames", {"matchers": [API], **period}),
            ("LabelValues", {"name": "zone", "matchers": [API], **period}),
            ("SelectSeries", {**query, "step": 15, "groupBy": ["zone"], "exemplarType": "EXEMPLAR_TYPE_NONE"}),
            ("SelectMergeStacktraces", {**query, "maxNodes": 16384}),
            ("SelectMergeStacktraces", {**query, "labelSelector": '{zone="moon"}'}),
            ("SelectMergeSpanProfile", {**query, "spanSelector": [SPAN_ID]}),
            ("SelectMergeProfile", query),
            ("Diff", {"left": query, "right": {**query, "labelSelector": '{service_name="db"}'}}),
            ("SelectHeatmap", query),
            ("SelectSeries", {**query, "step": 15, "labelSelector": "{zone}"})])
    assert health == empty == {}
    assert [(each["ID"], each["name"], each["sampleType"]) for each in types["profileTypes"]] == [
        (IN_USE, "memory", "inuse_space"), (CPU, "process_cpu", "cpu"), (SAMPLES, "process_cpu", "samples")]
    assert {"service_name", "zone"} < set(names["names"]) and values["names"] == ["eu", "us"]
    assert points_of(series) == {("eu",): [(start * 1000, 6e7), ((start + 15) * 1000, 6e7)],
                                 ("us",): [(start * 1000, 5e7)]}
    assert stacks_of(flame["flamegraph"]) == {"a;b": 7e7, "a": 2e7, "c": 4e7, "d;e": 4e7}
    assert stacks_of(span["flamegraph"]) == {"a;b": 6e7}
    assert sum(int(sample["value"][0]) for sample in profile["sample"]) == 17 * PERIOD_NS
    assert stacks_of(diff["flamegraph"], 1, 2) == {"x;y": 5e7}
    assert (heatmap, bad) == ({"error": "unimplemented"}, {"error": "invalid_argument"})


def without_rewriting(reply):
    """Pyroscope drops Go's type arguments from names, and guesses the callers that Go cut off past 64 code frames."""
    stacks = collections.Counter()
    graph = reply["flamegraph"]
    graph["names"] = [re.sub(r"\[go\.shape\..*\]", "", name) for name in graph["names"]]
    for stack, value in stacks_of(graph).items():
        stacks[tuple(stack.split(";")[-64:])] += value
    return stacks


@pytest.mark.skipif("PEER_URL" not in os.environ, reason="PEER_URL does not name an empty Pyroscope server")
def test_pyroscope_gives_the_same_answers(installed, collector):
    peer = os.environ["PEER_URL"]
    start = int(time.time()) - 120
    real = {path.parent.name: path for path in sorted(CORPUS.glob("fleet/*/cpu-001.pb.gz"))}
    for url in peer, collector.url:
        send_fleet(url, start)
        for name, path in real.items():
            # Of two times the later field counts, and Pyroscope refuses old profiles.
            send(url, name, start, gzip.decompress(path.read_bytes()) + field(9, start * 10**9))
    period = {"start": start * 1000, "end": (start + 30) * 1000}
    wait_for(lambda: len(call(peer, "LabelValues", name="service_name", **period).get("names", [])) == 2 + len(real),
             "Pyroscope to list the uploads")

    query = {"profileTypeID": CPU, "labelSelector": API, **period}
    calls = [("ProfileTypes", period, lambda reply: reply),
             ("Series", {"labelNames": ["service_name", "__profile_type__"], **period}, lambda reply: reply),
             ("SelectSeries", {**query, "step": 10, "groupBy": ["zone"]}, points_of),
             ("SelectMergeSpanProfile", {**query, "spanSelector": [SPAN_ID]},
              lambda reply: stacks_of(reply["flamegraph"])),
             ("Diff", {"left": query, "right": {**query, "labelSelector": '{zone="us"}'}},
              lambda reply: [stacks_of(reply["flamegraph"], side, 2) for side in (0, 1)])]
    calls += [("LabelValues", {"name": name, **period}, lambda reply: reply)
              for name in ["service_name", "zone", "route", "pyroscope_spy", "__name__", "__profile_type__"]]
    calls += [("SelectMergeStacktraces", {**query, "labelSelector": f'{{service_name="{name}"}}', "maxNodes": 100_000},
               without_rewriting) for name in ["api", "db", *real]]
    theirs, ours = (make_calls(installed("grafana-client") / "program", url, "proto", [each[:2] for each in calls])
                    for url in (peer, collector.url))
    assert len(theirs) == len(ours) == len(calls)
    for (method, request, meaning), their_reply, our_reply in zip(calls, theirs, ours):
        assert meaning(our_reply) == meaning(their_reply), (method, request)
