"""Queries over more stacks than fit in one profile, or more series than fit in a reply."""

import json

from native_builder import Batch, pb

START = 1_700_000_000
PODS = 400
STACKS = 200


def own_stacks(pod):
    return "".join(f"main;serve;pod{pod}_{n // 20};pod{pod}_step{n};encode;write {1 + (pod + n) % 7}\n"
                   for n in range(STACKS))


def bodies(collector, questions, **common):
    replies = [collector.get(path, type="samples", from_=START, until=START + 86400, **common, **parameters)
               for path, parameters in questions]
    assert [reply.status for reply in replies] == [200] * len(replies), [reply.body[:200] for reply in replies]
    return [reply.body for reply in replies]


def test_stacks_that_never_repeat_get_the_same_answers_in_little_memory(start_collector):
    collector = start_collector()
    for pod in range(PODS):
        collector.ingest(own_stacks(pod), f"shop{pod % 20}", labels={"instance": pod}, time=START + pod)
    collector.restart()
    views = [("/v1/top", {}), ("/v1/flame", {}), ("/v1/flame", {"function": "write", "direction": "callers"})]
    exports = [("/v1/export", {"format": name, "selector": '{service_name=~"shop[0-2]"}'})
               for name in ("pprof", "folded")]
    expected = bodies(collector, views + exports)
    assert json.loads(expected[0])["function_count"] == 4 + PODS * (STACKS + STACKS // 20)

    collector.restart("--max-memory", "32MiB")
    assert bodies(collector, views + exports) == expected


def test_an_automatic_step_allows_for_the_number_of_groups(collector):
    pods, reports, second = 700, 144, 10**9
    for pod in range(pods):
        batch = Batch("shop", START * second, 86400 * second, instance=str(pod))
        for report in range(reports):
            batch.message.points.add(time_ns=report * 600 * second, kind=pb.Point.KIND_GAUGE, level=pod,
                                     name=batch.string("resident_bytes"))
        collector.ingest(batch, "shop")
    question = {"from_": START, "until": START + 86400, "group_by": "instance", "limit": 0}
    collector.get("/v1/gauges", step="10m", **question).problem(413)

    reply = collector.query("/v1/gauges", **question)
    assert (reply["step_ns"], reply["coverage"]["uploads"]) == (1800 * second, pods)
    assert {(series["labels"]["instance"], point["value"]) for series in reply["series"]
            for point in series["points"]} == {(str(pod), pod) for pod in range(pods)}
