"""The timeline routes, against values worked out here from the records that were sent."""

import random
from collections import Counter, defaultdict

import pytest

from native_builder import Batch, pb

MS = 10**6
SECOND = 10**9
START = 1_700_000_000
START_NS = START * SECOND
ZONES = {"a": "eu", "b": "eu", "c": "us"}


def sometimes(rng, value):
    return value if rng.random() < 0.8 else None


def random_upload(rng, instance, number):
    """A batch of ten seconds, and its records as dicts by route."""
    start_ns = START_NS + number * 10 * SECOND
    batch = Batch(start_ns=start_ns, duration_ns=10 * SECOND, instance=instance, labels={"zone": ZONES[instance]})
    message, string = batch.message, batch.string
    records = defaultdict(list)

    def add(route, table, facts, **fields):
        time_ns = rng.randrange(10 * SECOND)
        table.add(time_ns=time_ns, **fields)
        records[route].append({"at": start_ns + time_ns, "zone": ZONES[instance], "instance": instance,
                               **fields, **facts})

    def thread():
        name = rng.choice(["main", "worker"])
        return name, batch.track(name, thread_id=len(name), main=name == "main")

    for _ in range(60):
        causes = rng.sample(["input", "timer", "animation"], rng.randrange(3))
        holders = {"animation": rng.choice(["spinner", "cursor"])} if "animation" in causes else {}
        duration = rng.randrange(30 * MS) if rng.random() < 0.95 else None
        add("frames", message.render_frames, {"causes": causes, "holders": holders}, duration_ns=duration,
            work_ns=duration and rng.choice([16 * MS, duration + 7]), budget_ns=sometimes(rng, 16 * MS),
            gap_ns=sometimes(rng, rng.randrange(SECOND)), cpu_ns=sometimes(rng, rng.randrange(9 * MS)),
            allocated_bytes=sometimes(rng, rng.randrange(8)), allocation_budget_bytes=sometimes(rng, 4),
            unchanged=rng.random() < 0.2, causes=batch.attributes(dict.fromkeys(causes, True)),
            holders=batch.attributes(holders))
    for _ in range(150):
        name, lane = rng.choice(["draw", "layout", "</script>"]), rng.choice("xyz")
        wall = int(rng.lognormvariate(12, 3))
        thread_name, track = thread()
        add("spans", message.spans, {"name": name, "lane": lane, "thread_name": thread_name}, name=string(name),
            track=track, lane=batch.track(lane, kind=pb.Track.KIND_LANE), wall_ns=wall, self_wall_ns=wall // 3,
            cpu_ns=None if name == "layout" else sometimes(rng, wall // 2), cut=rng.random() < 0.1,
            allocated_bytes=sometimes(rng, rng.randrange(10**6)), depth=rng.randrange(5))
    for _ in range(10):
        name = rng.choice(["gc", "safepoint"])
        add("pauses", message.pauses, {"name": name}, name=string(name), duration_ns=rng.randrange(50 * MS))
    for _ in range(30):
        waiter, holder = rng.choice("pqr"), rng.choice("stu")
        thread_name, track = thread()
        add("contention", message.waits, {"waiter": waiter, "holder": holder, "thread_name": thread_name},
            duration_ns=rng.randrange(MS), waiter={"method": string(waiter), "track": track},
            holder={"method": string(holder)})
    for _ in range(20):
        name = rng.choice(["rows", "glyphs"])
        add("counters", message.points, {"name": name}, name=string(name), kind=pb.Point.KIND_COUNTER,
            amount=rng.randrange(-5, 100))
        add("gauges", message.points, {"name": name}, name=string(name), kind=pb.Point.KIND_GAUGE,
            level=rng.uniform(-1, 9))
        kind = rng.choice(["mark", "input", "note"])
        add("marks", message.points, {"name": name, "kind": kind}, name=string(name),
            kind=pb.Point.Kind.Value(f"KIND_{kind.upper()}"), amount=3 if kind == "input" else None)
    return batch, records


@pytest.fixture(scope="module", params=["in memory", "sealed in part", "after a restart"])
def fleet(request, start_module_collector):
    collector = start_module_collector()
    rng = random.Random(5)
    records = defaultdict(list)
    for number in range(4):
        if number == 2 and request.param == "sealed in part":
            collector.restart()
        for instance in ZONES:
            batch, sent = random_upload(rng, instance, number)
            recording = collector.ingest(batch, service="app" if instance != "c" else "other")["id"]
            for route, rows in sent.items():
                records[route] += [{**row, "recording": recording} for row in rows]
    if request.param == "after a restart":
        collector.restart()
    return collector, records


def measured(rows, field):
    return [row[field] for row in rows if row[field] is not None]


def total(rows, field):
    return sum(measured(rows, field)) if measured(rows, field) or not rows else None


def split(rows, key):
    parts = defaultdict(list)
    for row in rows:
        parts[key(row)].append(row)
    return parts


def check_percentiles(found, values, unit="ns"):
    values = sorted(values)
    for name, percent in {"min": 0, "p50": 50, "p90": 90, "p95": 95, "p99": 99, "max": 100}.items():
        truth = values[((len(values) - 1) * percent + 50) // 100] if values else None
        assert found[f"{name}_{unit}"] == (pytest.approx(truth, rel=0.008) if values and percent % 100 else truth)


def check_members(found, **expected):
    assert {name: found[name] for name in expected} == expected


def check_named(found, parts, weigh, check):
    assert [entry["name"] for entry in found] == sorted(parts, key=lambda name: (-weigh(parts[name]), name))
    for entry in found:
        check(entry, parts[entry["name"]])


def is_over(frame):
    return frame["budget_ns"] is not None and frame["work_ns"] > frame["budget_ns"]


def check_frames(found, rows):
    done = [row for row in rows if row["duration_ns"] is not None]
    guided = [row for row in done if None not in (row["allocated_bytes"], row["allocation_budget_bytes"])]
    check_members(found, count=len(done), unfinished=len(rows) - len(done), over_budget=sum(map(is_over, done)),
                  with_budget=len(measured(done, "budget_ns")), with_allocation_budget=len(guided),
                  over_allocation_budget=sum(row["allocated_bytes"] > 4 for row in guided),
                  unchanged=total(done, "unchanged"), work_ns=total(done, "work_ns"), gap_ns=total(rows, "gap_ns"),
                  cpu_ns=total(done, "cpu_ns"), with_cpu=len(measured(done, "cpu_ns")),
                  allocated_bytes=total(done, "allocated_bytes"), render_ns=total(done, "work_ns") and None)
    check_percentiles(found["percentiles"]["work"], measured(done, "work_ns"))
    check_percentiles(found["percentiles"]["gap"], measured(rows, "gap_ns"))
    check_percentiles(found["percentiles"]["allocated"], measured(done, "allocated_bytes"), "bytes")
    if "causes" not in found:
        return

    def check_share(entry, part):
        check_members(entry, count=len(part), over_budget=sum(map(is_over, part)), work_ns=total(part, "work_ns"))

    causes = {cause: [row for row in done if cause in row["causes"]] for row in done for cause in row["causes"]}
    check_named(found["causes"], causes, len, check_share)
    check_named(found["holders"], split([row for row in done if row["holders"]],
                                        lambda row: row["holders"]["animation"]), len, check_share)
    assert {holder["held"] for holder in found["holders"]} <= {"animation"}
    slowest = sorted(done, key=lambda row: (-row["work_ns"], row["at"]))[:10]
    assert [(row["work_ns"], row["recording"]) for row in found["slowest"]] == [
        (row["work_ns"], row["recording"]) for row in slowest]


def check_spans(found, rows):
    check_members(found, count=len(rows), self_wall_ns=total(rows, "self_wall_ns"), wall_ns=total(rows, "wall_ns"),
                  cpu_ns=total(rows, "cpu_ns"), self_cpu_ns=total(rows, "cpu_ns"), cut=total(rows, "cut"),
                  with_cpu=len(measured(rows, "cpu_ns")), self_allocated_bytes=total(rows, "allocated_bytes"),
                  max_depth=max(measured(rows, "depth"), default=None))
    check_percentiles(found["percentiles"]["wall"], measured(rows, "wall_ns"))
    check_percentiles(found["percentiles"]["self_wall"], measured(rows, "self_wall_ns"))
    if "spans" in found:
        check_named(found["spans"], split(rows, lambda row: row["name"]), lambda part: total(part, "self_wall_ns"),
                    check_spans)


def check_pauses(found, rows):
    check_members(found, count=len(rows), total_ns=total(rows, "duration_ns"))
    check_percentiles(found["percentiles"]["duration"], measured(rows, "duration_ns"))
    if "pauses" in found:
        check_named(found["pauses"], split(rows, lambda row: row["name"]), lambda part: total(part, "duration_ns"),
                    check_pauses)


def check_waits(found, rows):
    main = [row for row in rows if row["thread_name"] == "main"]
    check_members(found, count=len(rows), blocked_ns=total(rows, "duration_ns"), main_thread_count=len(main),
                  main_thread_blocked_ns=total(main, "duration_ns"))
    if "holders" in found:
        check_percentiles(found["percentiles"]["blocked"], measured(rows, "duration_ns"))
        for member, field in {"holders": "holder", "root_holders": "holder", "waiters": "waiter"}.items():
            check_named(found[member], split(rows, lambda row: row[field]), lambda part: total(part, "duration_ns"),
                        check_waits)


def check_marks(found, rows):
    assert found["count"] == len(rows)
    if "marks" in found:
        counts = Counter((row["name"], row["kind"]) for row in rows)
        assert [(mark["name"], mark["kind"], mark["count"], mark["amount"]) for mark in found["marks"]] == [
            (name, kind, count, count * (3 if kind == "input" else 1))
            for (name, kind), count in sorted(counts.items(), key=lambda item: (-item[1], item[0]))]


CHECKS = {"frames": check_frames, "spans": check_spans, "pauses": check_pauses, "contention": check_waits,
          "marks": check_marks}


def step_of(row):
    return row["at"] // (7 * SECOND) * 7


@pytest.mark.parametrize("route", CHECKS)
def test_totals_groups_and_steps(fleet, route):
    collector, records = fleet
    check = CHECKS[route]
    check(collector.query(f"/v1/{route}"), records[route])
    check(collector.query(f"/v1/{route}", selector='{zone="nowhere"}'), [])

    rows = [row for row in records[route] if START_NS + 5 * SECOND <= row["at"] < START_NS + 33 * SECOND]
    narrowed = {"from_": START + 5, "until": START + 33}
    check(collector.query(f"/v1/{route}", selector='{zone="eu"}', **narrowed),
          [row for row in rows if row["zone"] == "eu"])

    reply = collector.query(f"/v1/{route}", group_by="zone", step="7s", **narrowed)
    check(reply, rows)
    zones = split(rows, lambda row: row["zone"])
    assert sorted(group["labels"]["zone"] for group in reply["groups"]) == ["eu", "us"]
    assert [series["labels"] for series in reply["series"]] == [group["labels"] for group in reply["groups"]]
    for group, series in zip(reply["groups"], reply["series"]):
        part = zones[group["labels"]["zone"]]
        check(group, part)
        steps = split(part, step_of)
        assert [point["time"] for point in series["points"]] == sorted(steps)
        for point in series["points"]:
            check(point, steps[point["time"]])


def test_spans_by_lane_thread_name_and_order(fleet):
    collector, records = fleet
    spans = records["spans"]
    reply = collector.query("/v1/spans", group_by="lane,thread_name", name="draw")
    parts = split([row for row in spans if row["name"] == "draw"], lambda row: (row["lane"], row["thread_name"]))
    keys = [(group["labels"]["lane"], group["labels"]["thread_name"]) for group in reply["groups"]]
    assert keys == sorted(parts, key=lambda key: -total(parts[key], "self_wall_ns"))
    for key, group in zip(keys, reply["groups"]):
        check_spans(group, parts[key])
    check_spans(collector.query("/v1/spans", selector='{thread_name="main"}'),
                [row for row in spans if row["thread_name"] == "main"])

    reply = collector.query("/v1/spans", sort="count", limit=2)
    assert [(span["name"], span["count"]) for span in reply["spans"]] == Counter(
        row["name"] for row in spans).most_common(2)
    check_members(reply, count=len(spans), name_count=3)


def test_counters_add_up(fleet):
    collector, records = fleet
    reply = collector.query("/v1/counters", step="7s", group_by="zone")
    names = split(records["counters"], lambda row: row["name"])
    assert {counter["name"]: counter["total"] for counter in reply["counters"]} == {
        name: total(rows, "amount") for name, rows in names.items()}
    steps = split(records["counters"], lambda row: (row["name"], row["zone"], step_of(row)))
    assert {(series["name"], series["labels"]["zone"], point["time"]): point["value"]
            for series in reply["series"] for point in series["points"]} == {
        key: total(rows, "amount") for key, rows in steps.items()}

    chosen = collector.query("/v1/counters", name="rows")
    assert 40 * SECOND / 240 <= chosen["step_ns"] <= SECOND
    [series] = chosen["series"]
    assert sum(point["value"] for point in series["points"]) == total(names["rows"], "amount")


def test_gauges_average_each_series_and_add_across_them(fleet):
    collector, records = fleet
    reply = collector.query("/v1/gauges", step="7s")
    steps = split(records["gauges"], lambda row: (row["name"], step_of(row)))
    points = {(series["name"], point["time"]): point for series in reply["series"] for point in series["points"]}
    assert points.keys() == steps.keys()
    for key, rows in steps.items():
        instances = split(rows, lambda row: row["instance"]).values()
        assert points[key]["value"] == pytest.approx(sum(total(part, "level") / len(part) for part in instances))
        levels = measured(rows, "level")
        check_members(points[key], min=min(levels), max=max(levels), series_count=len(instances))
    for gauge in reply["gauges"]:
        rows = [row for row in records["gauges"] if row["name"] == gauge["name"]]
        assert gauge["mean"] == pytest.approx(total(rows, "level") / len(rows))
    assert collector.query("/v1/gauges")["step_ns"] == 10 * SECOND


def test_sums_do_not_wrap_and_losses_are_reported(collector):
    batch = Batch(start_ns=START_NS)
    for _ in range(40):
        batch.message.spans.add(time_ns=0, wall_ns=1, allocated_bytes=2**62)
    collector.ingest(batch)
    emptied = Batch(start_ns=START_NS)
    emptied.message.coverage.dropped_spans = 7
    collector.ingest(emptied)
    reply = collector.query("/v1/spans")
    check_members(reply, self_allocated_bytes=40 * 2**62, self_cpu_ns=None, with_cpu=0)
    check_members(reply["coverage"], dropped_spans=7)

    paused = Batch(start_ns=START_NS)
    paused.message.blind_spots.add(time_ns=0, duration_ns=9)
    collector.ingest(paused)
    check_members(collector.query("/v1/frames")["coverage"], complete=False, paused_ns=9)


def test_bad_parameters_are_named(collector):
    assert "self_wall" in collector.get("/v1/spans", sort="size").problem(400)
    assert "step" in collector.get("/v1/frames", step="1ns").problem(400)
    batch = Batch(start_ns=START_NS)
    for number in range(100_001):
        batch.message.pauses.add(time_ns=number * MS, duration_ns=1)
    collector.ingest(batch)
    assert "longer step" in collector.get("/v1/pauses", from_=0, step="1ms").problem(413)


def waits_batch(*waits):
    """Each wait is (id, start, duration, waiter, holder, the ids that held it up)."""
    batch = Batch(start_ns=START_NS)
    for wait_id, start, duration, waiter, holder, held_up_by in waits:
        batch.message.waits.add(id=wait_id, time_ns=start, duration_ns=duration, held_up_by=held_up_by,
                                waiter={"method": batch.string(waiter)}, holder={"method": batch.string(holder)})
    return batch


def blocked(entries):
    return {entry["name"]: entry["blocked_ns"] for entry in entries}


def leaves(flame):
    paths = []
    for node in flame["nodes"]:
        paths.append([] if node["parent"] is None else [*paths[node["parent"]], node["name"]])
    return {";".join(path): node["self"] for path, node in zip(paths, flame["nodes"]) if node["self"]}


def test_chains_lead_to_one_root_holder(collector):
    collector.ingest(waits_batch((1, 100, 100, "ui", "cache", [2, 3]), (2, 90, 30, "cache", "log", []),
                                 (3, 130, 60, "cache", "db", [4]), (4, 0, 1000, "db", "disk", [])))
    reply = collector.query("/v1/contention")
    assert blocked(reply["root_holders"]) == {"disk": 1160, "log": 30}
    assert blocked(reply["holders"]) == {"disk": 1000, "cache": 100, "db": 60, "log": 30}
    assert [(chain["waiter"], chain["holders"], chain["blocked_ns"]) for chain in reply["chains"]] == [
        ("ui", ["cache", "db", "disk"], 100), ("cache", ["db", "disk"], 60)]
    assert leaves(collector.query("/v1/contention/flame")) == {
        "disk;db;cache;(blocked);ui": 100, "disk;db;(blocked);cache": 60, "disk;(blocked);db": 1000,
        "log;(blocked);cache": 30}
    # The root is still found when its own wait began before the range.
    later = collector.query("/v1/contention", from_=f"{START}.0000001")
    assert blocked(later["root_holders"]) == {"disk": 160}


def test_a_cycle_counts_each_wait_once_in_any_order(collector):
    waits = [(1, 0, 1, "a", "b", [2]), (2, 20, 10, "b", "c", [3]), (3, 10, 100, "c", "a", [1]),
             (4, 30, 1000, "d", "a", [1]), (5, 0, 7, "e", "e", [5])]
    for shift in range(len(waits)):
        collector.ingest(waits_batch(*waits[shift:], *waits[:shift]), service=f"s{shift}")
        reply = collector.query("/v1/contention", selector=f'{{service_name="s{shift}"}}')
        assert blocked(reply["root_holders"]) == {"c": 1111, "e": 7}


def test_a_long_chain_is_shortened_and_keeps_its_root(collector):
    count = 5000
    collector.ingest(waits_batch(*[(n, 0, 2 if n == 1 else 1, f"t{n}", f"t{n + 1}", [n + 1] if n < count else [])
                                   for n in range(1, count + 1)]))
    reply = collector.query("/v1/contention", limit=1)
    assert blocked(reply["root_holders"]) == {f"t{count + 1}": count + 1}
    assert reply["chains"][0]["holders"] == [*(f"t{n}" for n in range(2, 17)), "(more holders)", f"t{count + 1}"]
    assert collector.query("/v1/contention/flame")["total"] == count + 1


def test_stacks_states_and_the_main_thread(collector):
    batch = Batch(start_ns=START_NS)
    states = [{"name": batch.string("D"), "duration_ns": 4, "count": 2},
              {"name": batch.string("fsync"), "duration_ns": 3, "count": 1, "kernel_function": True}]
    batch.message.waits.add(time_ns=0, duration_ns=5, lock=batch.string("queue"), holder_states=states,
                            waiter={"stack": batch.stack("main;take"), "track": batch.track("ui", main=True)},
                            holder={"stack": batch.stack("run;put")})
    batch.message.waits.add(time_ns=SECOND, duration_ns=9, holder_states=states[:1])
    collector.ingest(batch)
    reply = collector.query("/v1/contention")
    assert blocked(reply["holders"]) == {"<unknown>": 9, "put": 5}
    assert blocked(reply["waiters"]) == {"<unknown>": 9, "take": 5}
    assert blocked(reply["locks"]) == {"queue": 5}
    assert reply["holder_states"] == [{"name": "D", "count": 4, "duration_ns": 8}]
    assert reply["kernel_functions"] == [{"name": "fsync", "count": 1, "duration_ns": 3}]
    assert collector.query("/v1/contention", until=START + 1)["holder_states"][0]["duration_ns"] == 4
    assert leaves(collector.query("/v1/contention/flame", main_thread=True)) == {"run;put;(blocked);main;take": 5}
