"""What one crash tells beyond its stack, and the secrets that it must not tell."""

import gzip
import json
import struct

import zstandard

from crash_reports import NOW, crash, dump, envelope, event, files_of, functions_of, groups_of, send, submit
from harness import Service
from native_builder import Batch

FILTERED = "[Filtered]"
CARD = 4111111111111111


def only_crash(service):
    return crash(service.collector, groups_of(service, 1)[0]["latest_crash"])


def stored_bytes(collector):
    """All of its files, and the content of each zstd frame in them."""
    found = b""
    for path in collector.data.rglob("*"):
        content = path.read_bytes() if path.is_file() else b""
        found += content
        for rest in content.split(zstandard.FRAME_HEADER)[1:]:
            try:
                found += zstandard.ZstdDecompressor().decompressobj().decompress(zstandard.FRAME_HEADER + rest)
            except zstandard.ZstdError:
                pass
    return found


def test_a_crash_has_what_its_event_says(service):
    def frame(name, line, **variables):
        return {"function": name, "filename": "a.py", "lineno": line, "vars": variables, "pre_context": ["before"],
                "context_line": f"in {name}", "post_context": ["", "after"]}

    sent = event(stack=[frame("main", 9), frame("pay", 5, total=1.5, cart={"items": [1, None]})],
                 user={"id": 7, "email": "a@example.com"}, tags=[["zone", "eu"]], extra={"odd": "\0"},
                 contexts={"os": {"name": "Linux"}},
                 request={"method": "POST", "url": "https://shop/pay", "headers": [["Host", "shop"]], "data": {"n": 2}},
                 breadcrumbs={"values": [{"timestamp": NOW - 1, "category": "http", "data": {"status": 500}}, 7]})
    sent["exception"]["values"].insert(0, event("OSError", "full", [frame("pay", 4), frame("write", 30, size=3)])
                                       ["exception"]["values"][0])
    send(service, sent).ok()
    details = only_crash(service)
    assert [[(frame["source"], frame["variables"]) for frame in thread["code_frames"]][0]
            for thread in details["threads"]] == [
        ({"first_line": 4, "lines": ["before", "in pay", "", "after"]}, {"total": 1.5, "cart": {"items": [1, None]}}),
        ({"first_line": 29, "lines": ["before", "in write", "", "after"]}, {"size": 3})]
    assert details["breadcrumbs"] == [{"time_ns": (NOW - 1) * 10**9, "type": None, "category": "http", "level": None,
                                       "message": None, "data": {"status": 500}}]
    assert details["request"] == {"method": "POST", "url": "https://shop/pay", "headers": {"Host": "shop"}, "env": None,
                                  "query_string": None, "cookies": None, "data": {"n": 2}}
    assert (details["user"], details["tags"], details["contexts"]) == (sent["user"], {"zone": "eu"}, sent["contexts"])
    assert set(details["extra"]["odd"]) == {"\ufffd"}


def test_a_group_counts_its_tags(service):
    for number in range(6):
        send(service, event(tags={"zone": "abbccc"[number], "beta": number < 2 or None}, release="1.0")).ok()
    send(service, event("Another", tags={"zone": "a"})).ok()
    tags = {tag.pop("name"): tag for tag in
            service.query(f"/v1/crashes/groups/{groups_of(service, 7)[0]['id']}", tags=2, limit=1)["tags"]}
    assert tags["zone"] == {"count": 6, "value_count": 3,
                            "values": [{"value": "c", "count": 3}, {"value": "b", "count": 2}]}
    assert (tags["beta"]["count"], tags["version"]["values"]) == (2, [{"value": "1.0", "count": 6}])
    assert "event_id" not in tags


def leaky_event():
    frames = [{"function": "check_password", "filename": "auth.py", "lineno": 3, "vars": {"password": "s3cret-1"},
               "context_line": "connect(password='s3cret-2')"}]
    return event("TokenError", "cannot reach postgres://ann:s3cret-3@db/shop", frames, user={"id": str(CARD)},
                 tags={"api_key": "s3cret-4", "zone": "witness-1"},
                 extra={"paid_with": CARD + 18, "Secret": ["s3cret-5"]},
                 breadcrumbs=[{"message": "GET /a?token=s3cret-6", "data": {"Authorization": "s3cret-7"}}],
                 request={"url": "https://shop/?access_token=s3cret-8&page=2", "cookies": {"sid": "s3cret-9"},
                          "headers": {"Cookie": "a=s3cret-10"}, "data": "user=ann&pwd=s3cret-11"})


def test_no_secret_is_stored(collector):
    service, sent = Service(collector, "1"), leaky_event()
    for _ in range(2):
        send(service, sent, ({"type": "attachment", "filename": "log"}, b"a\nX-Auth-Token: s3cret-12\nb")).ok()
    details = only_crash(service)
    assert details["message"] == f"cannot reach postgres://ann:{FILTERED}@db/shop"
    assert details["request"]["url"] == f"https://shop/?access_token={FILTERED}&page=2"
    assert details["extra"] == {"paid_with": FILTERED, "Secret": [FILTERED]}
    assert (details["group"]["title"], details["time_ns"], details["annotations"]["user_id"]) == \
        ("TokenError in check_password", NOW * 10**9, str(CARD))
    files = files_of(collector, details)
    assert files["log"] == b"a\nX-Auth-Token: [Filtered]\nb" and b"s3cret" not in files["event.json"]

    batch = Batch("native", NOW * 10**9)
    annotations = batch.attributes({"db_password": "s3cret-13", "token": "main", "card": CARD, "zone": "witness-2"})
    batch.message.crashes.add(time_ns=0, name=batch.string("Error"), message=batch.string("password=s3cret-14"),
                              attributes=annotations, crashed={"stack": batch.stack("main")})
    details = crash(collector, collector.ingest(batch, None)["id"])
    assert details["annotations"] == {"db_password": FILTERED, "token": FILTERED, "card": FILTERED, "zone": "witness-2"}
    assert (details["message"], functions_of(details["threads"][0])) == (f"password={FILTERED}", ["main"])

    stored = stored_bytes(collector)
    assert b"witness-1" in stored and b"witness-2" in stored and b"s3cret" not in stored


def test_the_labels_of_an_envelope_are_scrubbed(collector):
    labels = ["api_key=s3cret-1", "db=postgres://ann:s3cret-2@db/shop", "version=4111111111111111"]
    body = envelope(event(), ({"type": "session"}, {"sid": "1", "started": NOW}))
    collector.request("POST", "/api/shop/envelope/", body, label=labels).ok()
    groups_of(Service(collector, "shop"), 1)
    expected = {"api_key": "[Filtered]", "db": "postgres://ann:[Filtered]@db/shop", "version": "4111111111111111"}
    stored = Service(collector, "shop").query("/v1/recordings")["recordings"]
    assert [each["labels"].items() >= expected.items() for each in stored] == [True, True]


def test_a_minidump_and_its_form_are_scrubbed(module_collector):
    def packed(text):
        return bytes([0xA0 + len(text)]) + text.encode()

    environment = b"\0PWD=/app\0DB_PASSWORD=%s\0"
    crumbs = 2 * (b"\x81" + packed("data") + b"\x81" + packed("token") + packed("s3cret"))
    details = crash(module_collector, submit(module_collector, gzip.compress(dump() + environment % b"s3cret"),
                                             {"__sentry-breadcrumb1": crumbs}, prod="till", authToken="s3cret"))
    files = files_of(module_collector, details)
    assert (details["annotations"]["authToken"], details["name"]) == (FILTERED, "SIGSEGV")
    assert files["app.dmp"] == dump() + environment % b"******"
    assert json.loads(files["__sentry-breadcrumb1"]) == 2 * [{"data": {"token": FILTERED}}]


def test_crashpad_s_annotations_are_scrubbed_inside_the_dump(module_collector):
    content = bytearray(dump())

    def add(part):
        content.extend(part)
        return len(part), len(content) - len(part)

    texts = [add(struct.pack("<I", len(text)) + text)[1] for text in [b"password", b"s3cret", b"zone", b"eu"]]
    stream = add(bytes(36) + struct.pack("<4I", *add(struct.pack("<5I", 2, *texts)), 0, 0))
    count, directory = struct.unpack_from("<II", content, 8)
    listed = add(content[directory:directory + 12 * count] + struct.pack("<3I", 0x43500001, *stream))
    struct.pack_into("<II", content, 8, count + 1, listed[1])
    details = crash(module_collector, submit(module_collector, bytes(content), prod="pad"))
    assert (details["annotations"]["password"], details["annotations"]["zone"]) == ("******", "eu")
    assert files_of(module_collector, details)["app.dmp"] == content.replace(b"s3cret", b"******")


def test_an_operator_may_keep_secrets(start_collector):
    service, sent = Service(start_collector("--keep-secrets"), "1"), leaky_event()
    send(service, sent).ok()
    assert json.loads(files_of(service.collector, only_crash(service))["event.json"]) == sent
