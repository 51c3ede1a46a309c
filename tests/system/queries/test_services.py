"""/v1/services, and with it the parameters that all lists share."""

import pytest

from listed_fleet import DAY, HOUR, MINUTE, SECOND, cpu_batch
from native_builder import Batch, pb

START = 1_700_000_000 * SECOND // DAY * DAY
MONTH = {"from_": START // SECOND, "until": (START + 30 * DAY) // SECOND}


def figures(collector, **parameters):
    return {each["name"]: each for each in collector.get("/v1/services", **{**MONTH, **parameters}).ok()["services"]}


def gauge_batch(service, instance, start_ns, level, name="process.rss"):
    batch = Batch(service, start_ns, MINUTE, instance=instance)
    batch.message.points.add(time_ns=0, kind=pb.Point.KIND_GAUGE, name=batch.string(name), level=level)
    return batch


def test_cpu_is_the_mean_while_a_service_reported_however_it_is_stored(collector):
    def send(service, start_ns, minutes, cores, instances="a"):
        for minute in range(minutes):
            for instance in instances:
                collector.ingest(cpu_batch(service, start_ns + minute * MINUTE, MINUTE, cores, instance), None)

    send("brief", START + 3 * DAY + 50 * MINUTE + 7 * SECOND, 30, 0.53)
    for day in 1, 20:
        send("twice", START + day * DAY, 20, 0.5, "abc")
    for minute in range(0, 60, 10):
        send("sampled", START + minute * MINUTE, 1, 2)
    for minute in 0, 40:
        send("paused", START + minute * MINUTE, 5, 1, "abc")
    collector.ingest("main 1", "unmeasured", time=(START + HOUR) // SECOND)
    for _ in range(2):
        assert {name: each["cpu"] for name, each in figures(collector).items()} == pytest.approx(
            {"brief": 0.53, "twice": 1.5, "sampled": 2, "paused": 3, "unmeasured": None})
        inside = (START + DAY) // SECOND + 70
        assert figures(collector, from_=inside, until=inside + 8)["twice"]["cpu"] == pytest.approx(1.5)
        end = (START + DAY + 20 * MINUTE) // SECOND
        assert figures(collector, from_=end, until=end + 8) == {}
        assert figures(collector, from_=0, selector='{instance="b"}')["twice"]["cpu"] == pytest.approx(0.5)
        collector.restart()


def test_memory_is_not_added_up_over_instances_that_replace_each_other(collector):
    for day in range(5):
        for pod in "ab":
            for minute in range(3):
                collector.ingest(gauge_batch("pods", f"{pod}{day}", START + day * DAY + minute * MINUTE, 100), None)
    collector.ingest(gauge_batch("pods", "a0", START, 9, "queue"), None)
    collector.ingest(gauge_batch("both", "a", START, 100).add_samples([("main", 70)], "inuse_space", "bytes"), None)
    found = figures(collector, points=True)
    assert [(each["memory"], each["memory_source"]) for each in (found["pods"], found["both"])] == [
        (pytest.approx(200), "process.rss"), (70, "inuse_space")]
    assert [value for _, value in found["pods"]["points"]["memory"]] == pytest.approx([200] * 5)


@pytest.fixture(scope="module")
def listed(module_collector):
    for name, cores in ("pod-10", 1), ("Pod-9", 3), ("Ärger", 2), ("pod-100", 2):
        module_collector.ingest(cpu_batch(name, START, MINUTE, cores), None)
    module_collector.ingest(gauge_batch("idle", "a", START, 5), None)
    return module_collector


@pytest.mark.parametrize("parameters, names, total", [
    ({}, "Pod-9 pod-100 Ärger pod-10 idle", 5),
    ({"reverse": True}, "pod-10 pod-100 Ärger Pod-9 idle", 5),
    ({"sort": "name"}, "idle Pod-9 pod-10 pod-100 Ärger", 5),
    ({"sort": "name", "offset": 1, "limit": 2}, "Pod-9 pod-10", 5),
    ({"offset": 5}, "", 5),
    ({"q": "OD-1", "limit": 1}, "pod-100", 2),
    ({"q": "är"}, "Ärger", 1),
    ({"q": ".*"}, "", 0),
])
def test_a_list_is_searched_sorted_and_paged(listed, parameters, names, total):
    reply = listed.get("/v1/services", **MONTH, **parameters).ok()
    assert ([each["name"] for each in reply["services"]], reply["service_count"]) == (names.split(), total)
    assert (reply["selected_count"], reply["coverage"]["uploads"]) == (5, 5)


def test_the_highest_do_not_follow_the_page(listed):
    highest = listed.get("/v1/services", **MONTH, q="idle", highest=1, points=True).ok()["highest"]
    assert {measure: (each["service_count"], [service["name"] for service in each["services"]])
            for measure, each in highest.items()} == {
        "cpu": (4, ["Pod-9"]), "memory": (1, ["idle"]), "slow": (0, []), "crashes": (0, [])}
    assert highest["cpu"]["services"][0]["points"] == {"cpu": [[START // SECOND, 3]]}


@pytest.mark.parametrize("parameters, words", [
    ({"sort": "size"}, "cpu, memory, slow, crashes, name"), ({"offset": -1}, "parameter offset"),
    ({"points": True, "limit": 0}, "from 1 to 500"), ({"highest": 21}, "parameter highest")])
def test_a_bad_parameter_is_named(listed, parameters, words):
    assert words in listed.get("/v1/services", **parameters).problem(400)
