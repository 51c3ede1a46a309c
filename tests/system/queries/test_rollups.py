"""Series, listings and verdicts are the same from rollups as from rows, for a seeded fleet over two days."""

import os
import random

import pytest

from harness import Service
from pprof_builder import pprof
from querier import SAMPLES, call

SEED = int(os.environ.get("TEST_SEED", 1))
SECOND = 10**9
HOUR = 3600
START = 1_700_006_400  # a midnight
END = START + 36 * HOUR
STACKS = ["main;serve;parse", "main;serve;query;scan", "main;serve;query;sort", "main;gc", "main;log"]
HEAP_TYPES = [("alloc_space", "bytes"), ("inuse_space", "bytes")]
# It leaves out no record, but each must be read to know that.
BY_ROWS = 'span_id!="none"'


def invent_uploads(chance):
    """In order of arrival: a few are hours late, and one pod is replaced."""
    uploads = []
    for pod in range(4):
        allocated = 0
        for number, time in enumerate(range(START + 71 * pod, END, 300)):
            labels = {"instance": f"pod-{4 if pod == 3 and time > START + 20 * HOUR else pod}", "zone": f"z{pod % 2}"}
            if pod == 2 and number == 100:
                labels["canary"] = "yes"
            start_ns = time * SECOND + chance.randrange(SECOND)
            late = chance.random() < 0.005
            routed = [{"route": f"/{number}"}] if pod == 1 and number % 150 == 7 else []
            samples = [(stack, chance.randrange(50) * (3 if pod == 0 and stack == "main;gc" else 1), *routed)
                       for stack in STACKS]
            duration_ns = 0 if number == 333 else chance.randrange(290 * SECOND, 300 * SECOND)
            profile = pprof(samples, time_ns=start_ns, duration_ns=duration_ns, period=("cpu", "nanoseconds", 1))
            uploads.append((time + late * 5 * HOUR, labels, profile))
            if pod < 2 and not 200 < number < 215:
                allocated += chance.randrange(10**6)
                samples = [(stack, [allocated, chance.randrange(10**9)], {"bytes": 64}) for stack in STACKS[:3]]
                uploads.append((time + (late and pod) * HOUR, labels,
                                pprof(samples, HEAP_TYPES, start_ns, period=("space", "bytes", 1))))
    return [upload[1:] for upload in sorted(uploads, key=lambda upload: upload[0])]


def invent_range(chance):
    def near(time):
        return time + chance.choice([0, 0, 1800, chance.randrange(-2 * HOUR, 2 * HOUR)])

    return {"from": near(START), "until": near(chance.choice([END, END, START + 27 * HOUR]))}


def invent_questions(chance):
    for _ in range(40):
        matchers = chance.choice(["", "", 'zone="z0"', 'instance=~"pod-[013]"'])
        yield "/v1/series", matchers, {
            "type": chance.choice(["samples", "alloc_space", "inuse_space"]),
            "group_by": chance.choice(["", "", "instance", "zone", "canary", "route"]),
            **chance.choice([{}, {}, {"function": "query"}, {"function": "parse", "measure": "self"}]),
            **chance.choice([{}, {"step": "30m"}, {"step": "3h"}, {"step": "6h"}, {"step": "12h"}, {"step": "100m"}]),
            **invent_range(chance)}
    # These steps end inside rollups of three hours, whose children are then subtracted from them.
    for type in "samples", "alloc_space", "inuse_space":
        for step in "2h", "5h":
            yield "/v1/series", "", {"type": type, "function": "query", "step": step, **invent_range(chance)}
    for name in "instance", "canary", "route", "bytes", "nothing":
        matchers = chance.choice(["", 'zone="z0"', 'zone="z1"'])
        yield "/v1/labels", matchers, invent_range(chance)
        yield f"/v1/labels/{name}/values", matchers, invent_range(chance)
    yield "/v1/types", "", invent_range(chance)
    yield "/v1/top", "", {"type": "inuse_space", **invent_range(chance)}
    for type in "samples", "alloc_space", "inuse_space":
        yield "/v1/top", "", {"type": type, "spread": "true", **invent_range(chance)}
        yield "/v1/breakdown", "", {"type": type, "spread": "true", "group_by": "zone", **invent_range(chance)}
    for per in "share", "instance_second":
        for matchers in "", 'instance!="pod-0"':
            base = {f"base_{name}": time for name, time in invent_range(chance).items()}
            yield "/v1/diff", matchers, {"type": "samples", "per": per, **base, **invent_range(chance)}


def ask_everything(service, extra=""):
    chance = random.Random(SEED)
    answers = []
    for path, matchers, parameters in invent_questions(chance):
        if path == "/v1/diff":
            parameters["base_selector"] = f"{{{extra}}}"
        answer = service.query(path, ",".join(filter(None, [matchers, extra])), **parameters)
        answers.append((path, matchers, parameters.get("function"), answer))
    for names in [], ["zone", "__profile_type__"], ["canary"]:
        times = invent_range(chance)
        answers.append(call(service.collector.url, "Series", label_names=names, matchers=[f"{{{extra}}}"],
                            start=times["from"] * 1000, end=times["until"] * 1000))
    for step in 3 * HOUR, 7 * HOUR:
        for site in [], ["main", "serve"]:
            times = invent_range(chance)
            answers.append(call(service.collector.url, "SelectSeries", profileTypeID=SAMPLES, step=step,
                                labelSelector=f"{{{extra}}}", groupBy=chance.choice([[], ["zone"]]),
                                stackTraceSelector={"callSite": [{"name": name} for name in site]},
                                start=times["from"] * 1000, end=times["until"] * 1000))
            assert answers[-1]["series"]
    return answers


def check_equal(answers, expected):
    for answer, right in zip(answers, expected, strict=True):
        assert answer == right


def test_rollups_answer_as_rows_do(collector):
    service = Service(collector, "shop")
    uploads = invent_uploads(random.Random(SEED))
    for upload in uploads[:1500]:
        service.ingest(upload[1], labels=upload[0])
    collector.restart()
    for upload in uploads[1500:]:
        service.ingest(upload[1], labels=upload[0])
    from_rows = ask_everything(service, BY_ROWS)
    check_equal(ask_everything(service), from_rows)
    collector.restart()
    check_equal(ask_everything(service), from_rows)

    for matcher, hour in ('instance="pod-1"', 4), ('canary="yes"', 8):
        assert collector.request("DELETE", "/v1/recordings", selector=f'{{service_name="shop",{matcher}}}',
                                 until=START + (hour + 1) * HOUR, **{"from": START + hour * HOUR}).ok()["deleted"]
    check_equal(ask_everything(service), ask_everything(service, BY_ROWS))


@pytest.fixture(scope="module")
def many_groups(module_collector):
    """2,000 routes, each with data in all of 300 minutes."""
    service = Service(module_collector, "routes")
    service.ingest(pprof([("main", 300 * (route + 1), {"route": f"/{route}"}) for route in range(2000)],
                         time_ns=START * SECOND, duration_ns=299 * 60 * SECOND))
    return lambda **parameters: module_collector.get("/v1/series", type="samples", group_by="route", until=END,
                                                     **{"from": START}, **parameters)


def test_the_limit_applies_before_the_cap_on_points(many_groups):
    reply = many_groups(limit=2).ok()
    assert (reply["series_count"], reply["step_ns"], reply["coverage"]["uploads"]) == (2000, 60 * SECOND, 1)
    assert [(series["labels"], series["total"], len(series["points"])) for series in reply["series"]] == [
        ({"route": "/1999"}, 600000, 299), ({"route": "/1998"}, 599700, 299)]
    many_groups(limit=2, step="10ms").problem(413)


def test_the_default_step_allows_for_the_number_of_groups(many_groups):
    reply = many_groups().ok()
    assert (len(reply["series"]), reply["step_ns"]) == (2000, 120 * SECOND)
