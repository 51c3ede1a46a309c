"""The protocols of sentry-cli and Breakpad's sym_upload."""

import json
import re
import shutil
import urllib.parse

from access_tokens import make_token
from fake_clock import FakeClock
from harness import wait_for
from map_files import CHUNKS, Minified, assemble, bundle, multipart, send_chunks, sha1
from symbol_files import sym

BUILD = Minified("function price() { look(); }", {"price": "n"})
DEBUG_ID = "c03d0807-5362-577a-b3ea-f17c8badff5f"
FILES = {"~/app.js": (BUILD.script, {"debug-id": DEBUG_ID, "Sourcemap": "maps/a.map"}),
         "~/maps/a.map": (json.dumps(BUILD.map), {}), "~/plain.js": ("f()", {})}


def waiting(collector):
    return [path.name for path in collector.data.glob("files/*/pieces/*") if not path.name.startswith("done-")]


def stored(collector):
    return [(file["debug_id"], file["name"], file["functions"]) for file in collector.get("/v1/symbols").ok()["files"]]


def test_a_bundle_is_assembled_from_chunks_across_a_restart(collector):
    assert collector.get(CHUNKS).ok()["url"] == collector.url + CHUNKS
    whole = bundle(FILES)
    chunks = [whole[:100], whole[100:]]
    send_chunks(collector, chunks[0]).ok()
    collector.restart()
    assert assemble(collector, chunks) == {"state": "not_found", "missingChunks": [sha1(chunks[1])]}
    send_chunks(collector, chunks[1]).ok()
    for _ in range(2):
        assert assemble(collector, chunks) == {"state": "ok", "missingChunks": []}
    assert (stored(collector), waiting(collector)) == ([(DEBUG_ID, "app.js", 1)], [])
    assert assemble(collector, chunks, version="2")["state"] == "not_found"
    collector.request("DELETE", f"/v1/symbols/{DEBUG_ID}").ok()
    assert assemble(collector, chunks)["state"] == "not_found"
    assert list(collector.data.glob("files/*/symbols/*")) == []


def test_faults_are_told_and_chunks_are_bounded(start_collector):
    collector = start_collector("--max-inflated", "1MiB")
    assert "another checksum" in collector.request("POST", CHUNKS, *multipart(("file", 40 * "0", b"x"))).problem(400)
    cases = {b"no zip": "bundle", bundle({"~/big.js": (" " * (2 << 20), {})}): "--max-inflated",
             bundle({"~/bad.js.map": ("{", {}), **FILES}): "~/bad.js.map"}
    for content, words in cases.items():
        send_chunks(collector, content).ok()
        reply = assemble(collector, [content])
        assert reply["state"] == "error" and words in reply["detail"]
    assert len(stored(collector)) == 1
    assert "checksum" in assemble(collector, [b"no zip"], checksum=40 * "1")["detail"]
    send_chunks(collector, b"a" * 900_000, b"b" * 900_000).ok()
    assert "expire" in send_chunks(collector, b"c" * 900_000).problem(413)


def test_the_bundles_of_the_real_sentry_cli(collector, corpus):
    expected = json.loads((corpus / "sentry-cli/expected.json").read_text())
    for path in (corpus / "sentry-cli").glob("*.zip"):
        send_chunks(collector, path.read_bytes()).ok()
        assert assemble(collector, [path.read_bytes()])["state"] == "ok"
        assert stored(collector)[0][:2] == (expected[path.name]["values"]["debugId"], "app.js")


def test_sym_upload_has_its_token_in_the_url(start_collector, tmp_path):
    key, other = (make_token(tmp_path / "tokens", "acme", scope) for scope in ("symbols", "upload,read"))
    collector = start_collector("--tokens", tmp_path / "tokens")
    records = ["FILE 0 a.c", "FUNC 10 10 0 f", "10 10 1 0", "STACK CFI INIT 10 10 .cfa: $rsp 8 + .ra: .cfa -8 + ^"]
    first, second = (sym(digit * 40, *records).encode() for digit in "12")
    form = multipart(("debug_file", "", b"app"), ("symbol_file", "app.sym", first))
    collector.request("POST", "/v1/symbols", *form, key=other).problem(403)
    assert collector.request("POST", "/v1/symbols", *form, key=key).ok()["result"] == "stored"
    collector.request("DELETE", "/v1/symbols/" + 40 * "1", headers={"Authorization": f"Bearer {key}"}).problem(403)

    def member(name, method, path, body=None):
        reply = collector.request(method, path, body, {"Content-Type": "application/son"}, key=key)
        return re.search(f'"{name}": "([^"]+)"', reply.body.decode())[1]

    status = f"/v1/symbols/app/{32 * '2'}0:checkStatus"
    assert member("status", "GET", status) == "MISSING"
    for result in "OK", "DUPLICATE_DATA":
        url = urllib.parse.urlsplit(member("uploadUrl", "POST", "/v1/uploads:create", b""))
        collector.request("PUT", url.path, second).problem(401)
        collector.request("PUT", f"{url.path}?{url.query}", second).ok()
        assert member("result", "POST", f"{url.path}:complete", b'{ symbol_id: {debug_file: "app"} }') == result
    assert (member("status", "GET", status), waiting(collector)) == ("FOUND", [])


def test_chunks_expire_after_an_hour(start_collector, collector, tmp_path):
    """A collector does not trust a clock that jumps, so the old chunk is written by another."""
    clock = FakeClock(tmp_path)
    clock.set("-70m")
    earlier = start_collector(env=clock.env)
    send_chunks(earlier, b"old").ok()
    send_chunks(collector, b"new").ok()
    collector.stop()
    shutil.copytree(earlier.data / "files", collector.data / "files", dirs_exist_ok=True)
    assert len(waiting(collector)) == 2
    collector.start()
    wait_for(lambda: waiting(collector) == [sha1(b"new")], "the old chunk's removal")
