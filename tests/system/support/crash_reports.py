"""Builds what crash reporters send, and reads back what the collector made of it."""

import json
import struct
import time
import uuid

from harness import wait_for
from minidump_builder import X86_64, minidump

NOW = int(time.time()) - 600
BOUNDARY = "---Boundary-4fT1---"
FORM = {"Content-Type": f"multipart/form-data; boundary={BOUNDARY}"}

BASE, STACK = 0x400000, 0x7FFD0000
SYMBOLS = f"""MODULE Linux x86_64 {32 * "1"}0 app
FILE 0 app.c
FUNC 100 80 0 parse
100 80 12 0
FUNC 200 80 0 load
FUNC 300 80 0 draw
FUNC 400 80 0 stale
STACK CFI INIT 100 80 .cfa: $rsp 24 + .ra: .cfa -8 + ^
STACK CFI INIT 200 180 .cfa: $rsp 8 + .ra: .cfa -8 + ^
"""


def dump(caller=0x210, second=0):
    """A crash in parse, whose stack also holds a return address that only unwind rules can tell is stale."""
    stack = struct.pack("<4Q", BASE + 0x410, 0, BASE + caller, 0)
    return minidump(X86_64, {"rip": BASE + 0x110, "rsp": STACK}, STACK, stack, [(BASE, 4096, "/opt/app", 40 * "1")],
                    address=0x18, time=NOW + second)


def form(content, files=None, **annotations):
    """Breakpad's and Crashpad's body."""
    parts = [(f'name="{name}"', value.encode()) for name, value in annotations.items()]
    parts += [(f'name="{name}"; filename="{name}"', data) for name, data in (files or {}).items()]
    parts += [] if content is None else [('name="upload_file_minidump"; filename="app.dmp"', content)]
    return b"".join(f"--{BOUNDARY}\r\nContent-Disposition: form-data; {names}\r\n\r\n".encode() + data + b"\r\n"
                    for names, data in parts) + f"--{BOUNDARY}--\r\n".encode()


def submit(collector, content, files=None, **annotations):
    """Returns the crash's id."""
    reply = collector.request("POST", "/submit", form(content, files, **annotations), FORM)
    assert reply.status == 200, reply.body
    return reply.body.decode()


def event(kind="TypeError", value="bad", stack="main;load;parse", **members):
    """The stack is "a;b", outermost first, or a list of Sentry's own."""
    if isinstance(stack, str):
        stack = [{"function": name, "filename": "/app/shop.js", "lineno": line}
                 for line, name in enumerate(stack.split(";"), 1)]
    return {"event_id": uuid.uuid4().hex, "timestamp": NOW, "platform": "node",
            "exception": {"values": [{"type": kind, "value": value, "stacktrace": {"frames": stack}}]}, **members}


def envelope(*items, **header):
    """Each item is an event, or (header, payload). A payload of bytes gets a length."""
    lines = [json.dumps(header).encode()]
    for item in items:
        described, payload = ({"type": "event"}, item) if isinstance(item, dict) else item
        if isinstance(payload, bytes):
            lines += [json.dumps({**described, "length": len(payload)}).encode(), payload]
        else:
            lines += [json.dumps(described).encode(), json.dumps(payload).encode()]
    return b"\n".join(lines)


def brotli_stored(plain):
    """One uncompressed block, and then an empty last one."""
    return struct.pack("<I", (len(plain) - 1) << 4 | 1 << 20)[:3] + plain + b"\x03"


def send(service, *items, **header):
    return service.collector.request("POST", f"/api/{service.name}/envelope/", envelope(*items, **header))


def groups_of(service, count, **parameters):
    """The service's groups, once it has exactly `count` crashes."""
    wait_for(lambda: service.query("/v1/crashes/counts")["count"] >= count, f"{count} crashes")
    settle(service.collector)
    assert service.query("/v1/crashes")["count"] == count
    return service.query("/v1/crashes", **parameters)["groups"]


def settle(collector):
    """Waits until every acknowledged report has been processed."""
    wait_for(lambda: not any(path.is_file() for path in collector.data.glob("**/inbox/**/*")), "an empty inbox")


def crash(collector, crash_id):
    settle(collector)
    return collector.get(f"/v1/crashes/{crash_id}").ok()


def functions_of(thread):
    return [frame["function"] for frame in thread["code_frames"]]


def files_of(collector, details):
    """The crash's attachments, downloaded, by name."""
    replies = {file["name"]: collector.get(f"/v1/crashes/{details['id']}/attachment", number=file["number"])
               for file in details["attachments"]}
    assert all(reply.status == 200 and "attachment" in reply.headers["Content-Disposition"]
               for reply in replies.values())
    return {name: reply.body for name, reply in replies.items()}
