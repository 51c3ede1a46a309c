"""Real agents' requests, JFR files and OTLP payloads give the figures that other tools computed from them."""

import json

import pytest

from harness import CORPUS
from pyroscope_senders import profile_type_ids

SLACK_FOR_OWN_TIME_MS = 20000


def expectations(folder):
    path = CORPUS / folder / "expected.json"
    return json.loads(path.read_text())["files"] if path.exists() else {"no-corpus": None}


REQUESTS = expectations("pyroscope-requests")
JFR_FILES = {name: facts for name, facts in expectations("jfr").items() if not name.endswith(".pb.gz")}
OTLP_FILES = expectations("otlp")

# For each event: the type that counts it, the type that weighs it, and the key of the weights' sum.
JFR_TYPES = {
    "jdk.ExecutionSample": ("samples", "samples", "count"),
    "jdk.NativeMethodSample": ("native_samples", "native_samples", "count"),
    "jdk.ObjectAllocationSample": ("alloc_sample_objects", "alloc_sample_bytes", "sum_weight"),
    "jdk.ObjectAllocationInNewTLAB": ("alloc_in_new_tlab_objects", "alloc_in_new_tlab_bytes", "sum_tlabSize"),
    "jdk.JavaMonitorEnter": ("contentions", "delay", "sum_duration_ns"),
}


def selector(labels):
    return "{" + ",".join(f"{json.dumps(name)}={json.dumps(value)}" for name, value in labels.items()) + "}"


def check_top(collector, type, total, top3, slack=0, **selection):
    reply = collector.query("/v1/top", type=type, limit=0, **selection)
    assert reply["total"] == pytest.approx(total, abs=slack)
    own = {function["name"]: function["self"] for function in reply["functions"]}
    for expected in top3:
        assert own[expected["function"]] == pytest.approx(expected["flat"], abs=slack)
    return reply


def check_jfr(collector, facts, labels, **selection):
    for event, expected in facts["events"].items():
        counted, weighed, key = JFR_TYPES[event]
        assert collector.total(counted, selector=selector(labels), **selection) == expected["count"]
        check_top(collector, weighed, expected[key], expected["top3"], expected["count"] * (weighed == "delay"),
                  selector=selector(labels), **selection)


def check_pprof(collector, profile, ids, labels, **selection):
    for id, expected in zip(ids, profile["sample_types"], strict=True):
        type = id.rsplit(":", 2)[0]
        check_top(collector, type, expected["total"], expected["top3"], selector=selector(labels), **selection)
    for key, totals in profile.get("last_type_total_by_sample_label", {}).items():
        for value, total in totals.items():
            assert collector.total(type, selector=selector({**labels, key: value}), **selection) == total


@pytest.mark.parametrize("name", REQUESTS)
def test_request_of_a_pyroscope_agent(corpus, collector, name):
    folder, expected = corpus / "pyroscope-requests", REQUESTS[name]
    request = json.loads((folder / f"{name}.request.json").read_text())
    headers = {key: value for key, value in request["headers"].items()
               if key.lower() not in ("host", "content-length", "transfer-encoding", "connection")}
    for _retry in range(2):
        reply = collector.request("POST", f"{request['path']}?{request['query']}",
                                  (folder / f"{name}.body").read_bytes(), headers)
        assert (reply.status, reply.body) == (200, b"")

    every_series = expected.get("series", [expected])
    assert profile_type_ids(collector) == {id for series in every_series for id in series["profile_type_ids"]}
    if "series" in expected:
        assert reply.headers["Content-Type"] == "application/proto"
        for series in every_series:
            labels = {key: value for key, value in series["labels"].items() if key != "__name__"}
            check_pprof(collector, series["profile"], series["profile_type_ids"], labels, until="now+100d")
        return

    labels = {"service_name": expected["service_name"], **expected["labels"]}
    has_own_time = expected.get("profile", {}).get("time_nanos", "0") != "0"
    window = {"from_": expected["from_ms"] / 1000,
              "until": (expected["until_ms"] + SLACK_FOR_OWN_TIME_MS * has_own_time) / 1000}
    if "profile" in expected:
        check_pprof(collector, expected["profile"], expected["profile_type_ids"], labels, **window)
    elif "folded" in expected:
        check_top(collector, "samples", expected["folded"]["total"], expected["folded"]["top3"],
                  selector=selector(labels), **window)
        assert collector.total("cpu", **window) == expected["total_nanoseconds"]
    else:
        check_jfr(collector, expected["jfr"], labels, **window)
        samples = expected["jfr"]["events"]["jdk.ExecutionSample"]
        assert collector.total("cpu", **window) == samples["count"] * 10 ** 7
        for label, count in samples["count_by_labels"].items():
            if label:
                assert collector.total(selector=selector(dict([label.split("=")])), **window) == count


@pytest.mark.parametrize("name", JFR_FILES)
def test_jfr_file(corpus, service, name):
    reply = service.ingest(corpus / "jfr" / name)
    assert (reply["format"], reply["warnings"]) == ("jfr", [])
    check_jfr(service.collector, JFR_FILES[name], {"service_name": service.name})
    events = JFR_FILES[name]["events"]
    assert service.total("cpu") == events["jdk.ExecutionSample"]["count"] * 10 ** 7
    monitors = events.get("jdk.JavaMonitorEnter", {"count": 0, "sum_duration_ns": 0})
    contention = service.query("/v1/contention")
    assert contention["count"] == monitors["count"]
    assert contention["blocked_ns"] == pytest.approx(monitors["sum_duration_ns"], abs=monitors["count"])


@pytest.mark.parametrize("name", OTLP_FILES)
def test_otlp_payload(corpus, collector, name):
    content_type = "application/json" if name.endswith(".json") else "application/x-protobuf"
    for _retry in range(2):
        reply = collector.request("POST", "/v1development/profiles", (corpus / "otlp" / name).read_bytes(),
                                  {"Content-Type": content_type})
        assert (reply.status, reply.headers["Content-Type"]) == (200, content_type)
        assert reply.body.strip() in (b"", b"{}")

    expected = OTLP_FILES[OTLP_FILES[name].get("same_as", name)]
    for type, facts in expected["by_sample_type"].items():
        top = check_top(collector, type.split("/")[0], facts["total"], facts["top3"], until="now+100d")
        assert top["coverage"]["uploads"] == facts["profiles"]
        assert top["coverage"]["unsymbolized_value"] == facts["flat_of_leaves_without_name"]
        if facts["period"]:
            factor = facts["period"] if type == "samples/count" else 1
            assert collector.total("cpu", until="now+100d") == facts["total"] * factor
