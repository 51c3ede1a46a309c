"""Holds schema/openapi.yaml against the real collector, in both directions: routes, parameters and members."""

import json
import re
import socket
import subprocess

import pytest
import yaml
from jsonschema import Draft202012Validator

import released_service
from crash_reports import SYMBOLS, dump, event as sentry_event, send, settle
from finding_reports import finding, id_of, report
from harness import BINARY, ROOT, Service, run_command, wait_for
from heap_files import heap
from native_builder import Batch, pb
from orders import HEADER
from pprof_builder import pprof
from timeline_batches import crossing_batches

DOCUMENT = yaml.safe_load((ROOT / "schema/openapi.yaml").read_text())
SCHEMAS = DOCUMENT["components"]["schemas"]
OPERATIONS = [(method.upper(), path) for path, methods in DOCUMENT["paths"].items() for method in methods]
STRICT_OPERATIONS = [(method, path) for method, path in OPERATIONS if path.startswith("/v1/")]
START = 1_700_000_000
# Checked by the cluster's own tests.
ONLY_IN_A_CLUSTER = ["Coverage.complete_until_ns"]
ONLY_AFTER_REMOVAL = ["Coverage.removed_until_ns"]
ONLY_BEHIND_A_PROXY = ["Session.user"]  # test_proxy_sign_in.py sees it


def resolve(node):
    if "$ref" not in node:
        return node
    _, _, section, name = node["$ref"].split("/")
    return DOCUMENT["components"][section][name]


def query_parameters(method, path):
    listed = map(resolve, DOCUMENT["paths"][path][method.lower()].get("parameters", []))
    return {parameter["name"]: parameter for parameter in listed if parameter["in"] == "query"}


def parts_of(schema):
    """The schema and all that it extends."""
    schema = resolve(schema)
    return [schema] + [part for base in schema.get("allOf", []) for part in parts_of(base)]


def note_members(value, schema, seen, place):
    """The schemas stay open, so that clients accept later members. This is what refuses an undocumented one."""
    parts = parts_of(schema)
    if isinstance(value, list):
        for item in value:
            note_members(item, parts[0]["items"], seen, place + "[]")
    elif isinstance(value, dict) and "additionalProperties" not in parts[0]:
        for name, member in value.items():
            owners = [part for part in parts if name in part.get("properties", {})]
            assert owners, f"{place}.{name} is not documented"
            seen.add((id(owners[0]), name))
            note_members(member, owners[0]["properties"][name], seen, f"{place}.{name}")


def check(value, schema, seen, place):
    Draft202012Validator({"allOf": [schema], "components": DOCUMENT["components"]}).validate(value)
    note_members(value, schema, seen, place)


def everything():
    """A batch that sets every field of every record, beside records that set almost none."""
    batch = Batch("app", START * 10**9, 10**9, instance="one", labels={"version": "1"})
    message, text, tags = batch.message, batch.string, batch.attributes({"t": "x", "i": 1, "r": 0.5, "f": True})
    message.attribute_table[1].unit = text("bytes")
    message.attributes, message.profile = tags, b"mixed"
    message.period.type, message.period.unit, message.period.value = b"cpu", b"nanoseconds", 10
    message.modules.add(name=text("libapp.so"), build_id=text("abc123"))
    message.functions.add(name=text("run"), system_name=text("_Z3run"), file=text("app.js"), start_line=1,
                          start_column=2, local_name=True, script=True)
    message.code_frames.add(cut=True)
    message.code_frames.add(function=1, line=3, column=4, module=1, offset=5, inlined=True, category=text("js"),
                            trust=pb.CodeFrame.TRUST_SCAN)
    stack = batch.stack([1, 2])
    process = batch.track("app", kind=pb.Track.KIND_PROCESS, process_id=1)
    main = batch.track("main", parent=process, process_id=1, thread_id=1, main=True)
    lane = batch.track("loop", kind=pb.Track.KIND_LANE)
    batch.add_samples([([1, 2], 3, 1), ("main;work", 4, 2)], track=main)
    message.samples[0].span_ids.extend([1, 1])
    batch.add_samples([("main", 64)], "inuse_space", "bytes")

    shared = {"time_ns": 0, "track": main, "attributes": tags}
    message.spans.add(**shared, wall_ns=9, name=text("draw"), lane=lane, id=1, parent_id=2, depth=1, cpu_ns=8,
                      allocated_bytes=7, category=text("ui"), cut=True)
    message.render_frames.add(**shared, duration_ns=9, lane=lane, id=1, budget_ns=5, gap_ns=1, cpu_ns=8, render_ns=1,
                              allocated_bytes=7, allocation_budget_bytes=6, unchanged=True, vsync_wait_ns=1,
                              causes=batch.attributes({"input": True}), holders=batch.attributes({"timer": "menu"}))
    message.pauses.add(**shared, duration_ns=3, name=text("gc"))
    party = {"track": main, "method": text("get"), "signature": text("get()"), "source": text("a.c:1"), "stack": stack}
    wait = message.waits.add(time_ns=0, duration_ns=5, id=1, waiter=party, holder=party, lock=text("cache"),
                             earlier_waiters=1, awake_ns=4, held_up_by=[2])
    wait.holder_states.add(name=text("Running"), duration_ns=2, count=1)
    wait.holder_states.add(name=text("futex"), kernel_function=True)
    message.waits.add(id=2)
    for kind in pb.Point.Kind.values():
        message.points.add(**shared, kind=kind, name=text("depth"), amount=2, level=1.5, category=text("ui"),
                           stack=stack)
    crash = message.crashes.add(time_ns=0, id=1, name=text("SIGSEGV"), message=text("bad"), code=1, address=16,
                                crashed={"track": main, "stack": stack}, handled=True)
    crash.other_threads.add(track=main, stack=stack)
    crash.modules.add(module=1, load_address=4096, size=4096)
    message.blind_spots.add(time_ns=5, duration_ns=1)
    message.sources.add(file=text("app.js"), text=b"run()")
    message.spans.add(time_ns=2 * 10**9, name=text("bare"))
    message.render_frames.add(time_ns=2 * 10**9, duration_ns=1)
    message.pauses.add(time_ns=2 * 10**9)
    return batch


class Client:
    """Checks each reply against its operation, and remembers which members it has seen."""

    def __init__(self, collector):
        self.collector = collector
        self.seen = set()
        self.path_parts = {"name": "version", **dict.fromkeys(["id", "crash", "group", "build", "finding"], "0" * 32)}

    def call(self, method, path, status=200, body=None, **parameters):
        reply = self.collector.request(method, path.format(**self.path_parts), body, **parameters)
        place = f"{method} {path} {parameters}"
        assert reply.status == status, f"{place}: {reply.body[:500]!r}"
        responses = DOCUMENT["paths"][path][method.lower()]["responses"]
        content = resolve(responses.get(str(status), responses["default"]))["content"]
        schema = content[reply.headers.get_content_type()].get("schema")
        if schema:
            check(reply.json(), schema, self.seen, place)
        return reply


def test_the_schemas_are_valid():
    for schema in SCHEMAS.values():
        Draft202012Validator.check_schema(schema)
    text = (ROOT / "schema/openapi.yaml").read_text()
    referred = set(re.findall(r'"#/components/(\w+)/(\w+)"', text))
    assert referred == {(section, name) for section, named in DOCUMENT["components"].items() for name in named
                        if section != "securitySchemes"}


def test_it_lists_every_route_under_v1_and_none_that_is_not_served():
    listed = subprocess.run([BINARY.parents[1] / "tests/list-routes"], check=True, capture_output=True, text=True)
    served = set(listed.stdout.splitlines())
    documented = {method + " " + re.sub(r"{\w+}", "{}", path) for method, path in OPERATIONS}
    assert {route for route in served if " /v1/" in route} <= documented <= served


def test_each_route_needs_the_documented_scope(start_collector, tmp_path):
    tokens = {scope: run_command("token", "--tokens", tmp_path / "tokens", "--scope", scope).stdout.strip()
              for scope in ("upload", "read", "triage", "admin")}
    client = Client(start_collector("--tokens", tmp_path / "tokens"))
    for method, path in OPERATIONS:
        security = DOCUMENT["paths"][path][method.lower()].get("security", DOCUMENT["security"])
        client.collector.token = None
        reply = client.call(method, path, 401 if security else 200)
        assert ("WWW-Authenticate" in reply.headers) == bool(security), path
        allowed_status = 400 if (method, path) in STRICT_OPERATIONS else 200
        for scope, token in tokens.items():
            client.collector.token = token
            included = [["symbols"], ["triage"]] if scope == "admin" else []
            allowed = not security or security[0]["token"] in ([], [scope], *included)
            client.call(method, path, allowed_status if allowed else 403, undocumented=1)


def test_it_lists_exactly_the_parameters_that_each_route_takes(collector):
    client = Client(collector)
    for method, path in STRICT_OPERATIONS:
        documented = query_parameters(method, path)
        detail = client.call(method, path, 400, undocumented=1).json()["detail"]
        assert sorted(detail.split(" takes ")[1].split(", ")) == (sorted(documented) or ["none"]), path
        for name, parameter in documented.items():
            # Parameters are checked in order, so the last one is named only if the two before it were allowed.
            detail = client.call(method, path, 400, **{name: ["1", "1"], "undocumented": 1}).json()["detail"]
            assert ("more than once" not in detail) == (parameter["schema"].get("type") == "array"), (path, name)


def test_an_undocumented_member_would_be_noticed():
    problem = {"title": "Gone", "status": 410, "detail": ""}
    check(problem, SCHEMAS["Problem"], set(), "reply")
    with pytest.raises(AssertionError, match="reply.extra is not documented"):
        check({**problem, "extra": 1}, SCHEMAS["Problem"], set(), "reply")


def ask_in_every_way(client, path):
    documented = query_parameters("GET", path)
    needed = {"group_by": "thread_name", "function": "run", "type": "cpu", "file": "app.js", "build_id": 40 * "1"}
    usual = {name: value for name, value in needed.items() if documented.get(name, {}).get("required")}
    usual.update({"from": 0} if "from" in documented else {})
    variants = [{}, {"group_by": "thread_name", "step": "1s"}, {"span": "draw"}, {"type": "inuse_space"},
                {"selector": '{service_name="nothing"}'}, {"max_nodes": 1}, {"limit": 1}, {"tables": "tracks"},
                {"step": "1s"}, {"function": "run"}, {"tags": 1},
                {"spread": True}, {"points": True, "highest": 1}]
    for name, parameter in documented.items():
        schema = parameter["schema"]
        variants += [{name: value} for value in schema.get("enum", [])]
        if "default" in schema and name != "from":
            variants.append({name: schema["default"]})
    for variant in variants:
        if variant.keys() <= documented.keys():
            one_is_missing = "{id}" in path and "selector" in variant
            if variant.get("per") == "counter":
                variant["counter"] = "depth"
            if "measure" in variant:
                variant["function"] = "run"
            if variant.get("sort") == "release":
                variant["selector"] = '{service_name="app"}'
            client.call("GET", path, 404 if one_is_missing else 200, **{**usual, **variant})

    for name, parameter in documented.items():
        if choices := parameter["schema"].get("enum"):
            detail = client.call("GET", path, 400, **{**usual, name: "other"}).json()["detail"]
            offered = detail.split("one of")[1]
            assert set(re.findall(r"\w+", offered)) == set(choices), (path, name)
        if parameter.get("required"):
            client.call("GET", path, 400, **{**usual, name: None})


@pytest.fixture
def closed_port():
    """Nothing else can listen on it during the test."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


def add_a_crash_and_symbols(client):
    crash = client.call("POST", "/v1/ingest", body=dump(), service="app", label="version=1.0").json()["id"]
    settle(client.collector)
    file = client.call("POST", "/v1/symbols", body=SYMBOLS.encode()).json()["file"]
    group = client.collector.get(f"/v1/crashes/{crash}").ok()["group"]["id"]
    client.path_parts.update(crash=crash, group=group, build=file["debug_id"])


def show_an_event(client):
    frames = [{"function": "run", "lineno": 1, "context_line": "run()", "vars": {"a": 1}}]
    service = Service(client.collector, "web")
    send(service, sentry_event(stack=frames, request={"url": "/"}, breadcrumbs=[{"message": "start"}])).ok()
    settle(client.collector)
    client.path_parts["crash"] = service.query("/v1/crashes")["groups"][0]["latest_crash"]
    client.call("GET", "/v1/crashes/{crash}")


def add_orders_and_a_client(client):
    client.call("POST", "/v1/orders", body=b'{"instances": {"app": ["one"]}}')
    for action in query_parameters("POST", "/v1/orders")["action"]["schema"]["enum"] + ["capture"]:
        client.call("POST", "/v1/orders", action=action, for_="1h" if action == "capture" else None)
        client.call("POST", "/v1/ingest", body=Batch("app").SerializeToString(), headers={"Stackwell-Client": HEADER})


def test_replies_hold_exactly_the_documented_members(start_collector, closed_port, tmp_path):
    (tmp_path / "targets.json").write_text('[{"targets": ["not an address"]}]')
    collector = start_collector("--scrape", f"127.0.0.1:{closed_port} service=absent interval=1s profiles=memory",
                                "--discover", tmp_path / "targets.json")
    client = Client(report(collector, finding(1), finding(2, is_over=True, function="")))
    client.path_parts["finding"] = id_of(1)
    for action in "mute", "unmute":
        client.call("POST", "/v1/findings/{finding}/" + action)
    connection = collector.connect()
    connection.request("GET", "/v1/recordings/stream")
    stream = connection.getresponse()
    responses = DOCUMENT["paths"]["/v1/recordings/stream"]["get"]["responses"]
    assert stream.headers.get_content_type() in responses[str(stream.status)]["content"]

    recording = client.call("POST", "/v1/ingest", body=everything().SerializeToString(), sources=True).json()["id"]
    client.path_parts["id"] = recording
    event = next(line for line in stream if line.startswith(b"data: "))
    check(json.loads(event.removeprefix(b"data: ")), SCHEMAS["RecordingEvent"], client.seen, "event")
    connection.close()
    client.call("POST", "/v1/ingest", 400, body=b"", service="app")
    client.call("POST", "/v1/ingest", body=pprof([("main", 1)]), service="other", label="zone=eu")
    client.call("POST", "/v1/ingest", body=heap(0, load=1), service="other", dry_run=True, file_name="heap.pb")
    show_an_event(client)
    add_a_crash_and_symbols(client)
    add_orders_and_a_client(client)
    client.call("GET", "/v1/recordings", from_="now-1d", hidden=True)
    wait_for(lambda: client.call("GET", "/v1/targets", health="down").json()["targets"], "a failed scrape")
    wait_for(lambda: client.call("GET", "/v1/targets").json()["discovery"][0]["skipped"], "a skipped target")

    for method, path in OPERATIONS:
        if method == "GET" and path != "/v1/recordings/stream":
            ask_in_every_way(client, path)
    merged = client.collector.query("/v1/crashes", selector='{service_name="app"}')["groups"]
    client.call("POST", "/v1/crashes/groups/{group}/merge", group=[each["id"] for each in merged])
    client.call("POST", "/v1/crashes/groups/{group}", state="resolved", release="1.1", note="fixed")
    client.call("GET", "/v1/crashes/groups/{group}", until=1)
    client.call("POST", "/v1/crashes/groups/{group}/unmerge")
    client.call("DELETE", "/v1/symbols/{build}")
    client.call("GET", "/v1/symbols/missing", from_=0)
    client.path_parts["crash"] = recording
    for path in ("/v1/crashes/{crash}", "/v1/crashes/{crash}/flame", "/v1/crashes/{crash}/timeline"):
        client.call("GET", path)
    assert client.call("DELETE", "/v1/recordings/{id}").json()["deleted"] == 1
    client.call("DELETE", "/v1/recordings/{id}", 404)
    assert client.call("DELETE", "/v1/recordings", selector='{zone="eu"}').json()["deleted"] == 1
    client.path_parts["id"] = [collector.ingest(batch, service=None)["id"] for batch in crossing_batches()][1]
    client.call("GET", "/v1/recordings/{id}", neighbours=True)

    released_service.send(collector, "shop", START)
    for path, extra in ("/v1/releases", {"verdicts": True}), ("/v1/routes", {}), ("/v1/growth", {}):
        client.call("GET", path, selector='{service_name="shop"}', from_=0, **extra)

    never_seen = [f"{title}.{name}" for title, schema in SCHEMAS.items() for name in schema.get("properties", {})
                  if (id(schema), name) not in client.seen]
    assert sorted(never_seen) == ONLY_IN_A_CLUSTER + ONLY_AFTER_REMOVAL + ONLY_BEHIND_A_PROXY
