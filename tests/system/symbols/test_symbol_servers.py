"""Missing symbols are fetched from the servers that the operator lists, and from nowhere else."""

import contextlib
import gzip
import http.server
import threading

import pytest

from access_tokens import make_token
from crash_reports import SYMBOLS, crash, dump, functions_of, submit
from harness import Service, run_command, wait_for
from symbol_files import SHOP, AddressBatch, build_id, code_segment, compile_program, functions, split, sym


class SymbolServer(http.server.ThreadingHTTPServer):
    """`files` has bytes by path, or (status, headers), or a function that gives either."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.asked = {}, []
        self.url = f"http://127.0.0.1:{self.server_port}"


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        found = self.server.files.get(self.path, (404, {}))
        found = found() if callable(found) else found
        status, headers, body = (200, {}, found) if isinstance(found, bytes) else (*found, b"")
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def servers():
    made = [SymbolServer() for _ in range(3)]
    for server in made:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    yield made
    for server in made:
        server.shutdown()
        server.server_close()


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_program(tmp_path_factory.mktemp("served"), "shop")


def publish(server, program):
    stripped, debug = split(program)
    folder = f"/buildid/{build_id(program)}"
    server.files |= {f"{folder}/debuginfo": debug.read_bytes(), f"{folder}/executable": stripped.read_bytes(),
                     f"{folder}/source{program}.c": SHOP.encode()}


def sample(collector, *modules, offset=0x110):
    """One sample in each (build id, path)."""
    batch, service = AddressBatch(), Service(collector, "shop")
    service.ingest(batch.add_samples([([batch.address(build, offset, path)], 1) for build, path in modules]))
    return service


def sample_main(collector, program):
    offset, start, _ = code_segment(program)
    return sample(collector, (build_id(program), "/opt/app"), offset=functions(program)["main"].start - start + offset)


def wait_for_fetches(collector, outcome, count):
    name = f'stackwell_symbol_fetches_total{{outcome="{outcome}"}}'
    wait_for(lambda: collector.metrics()[name] >= count, f"{count} fetches that are {outcome}")


def stored(collector):
    return collector.get("/v1/symbols").ok()["files"]


def test_a_profile_gains_names_lines_and_source_unaided(start_collector, servers, program):
    empty, full, unlisted = servers
    publish(full, program)
    collector = start_collector("--debuginfod-url", empty.url, "--debuginfod-url", full.url + "/",
                                env={"DEBUGINFOD_URLS": unlisted.url, "http_proxy": unlisted.url})
    service = sample_main(collector, program)
    file, = wait_for(lambda: stored(collector), "the symbols")
    assert (file["name"], file["detail"]) == ("app", "inlined") and file["unwind_rules"] > 0
    assert service.self_values() == {"main": 1}

    def source():
        return service.query("/v1/symbols/source", type="samples", file=f"{program}.c")

    wait_for(lambda: not source()["pending"], "the source file")
    assert source()["text"] == SHOP
    sample_main(collector, program)
    assert sorted(full.asked) == sorted(full.files) == sorted(empty.asked) and not unlisted.asked
    assert len(stored(collector)) == 1
    collector.request("DELETE", f"/v1/symbols/{build_id(program)}").ok()
    assert not list(collector.data.glob("**/source-*"))


def test_nothing_is_asked_by_default_and_old_data_is_named_later(start_collector, servers, program):
    server = servers[0]
    publish(server, program)
    collector = start_collector(env={"DEBUGINFOD_URLS": server.url})
    service = sample_main(collector, program)
    assert service.self_values() == {"[app]": 1}
    collector.stop()
    assert not server.asked
    collector.start("--debuginfod-url", server.url)
    wait_for(lambda: service.self_values() == {"main": 1}, "names")


def test_a_crash_is_walked_again_with_a_breakpad_servers_file(start_collector, servers):
    servers[0].files[f"/symbols/app/{32 * '1'}0/app.sym"] = gzip.compress(SYMBOLS.encode())
    collector = start_collector("--symbol-server-url", servers[0].url + "/symbols")
    crash_id = submit(collector, dump(), prod="app")
    wait_for(lambda: stored(collector), "the symbols")
    assert functions_of(crash(collector, crash_id)["threads"][0]) == ["parse", "load"]


def test_a_senders_text_stays_text_and_a_miss_is_remembered(start_collector, servers):
    debuginfod, breakpad, _ = servers
    collector = start_collector("--debuginfod-url", debuginfod.url, "--symbol-server-url", breakpad.url)
    modules = [("../../admin", "/opt/a"), ("ab?x=1", "/opt/a"), (40 * "2", "/opt/.."), (40 * "3", "/a b?c#%2e\r\n"),
               (32 * "4" + "1", r"C:\App\Game.EXE")]
    for _ in range(3):
        sample(collector, *modules).self_values()
    wait_for_fetches(collector, "missing", 6)
    assert collector.metrics()["stackwell_symbol_lookups"] == 3
    assert sorted(debuginfod.asked) == [f"/buildid/{40 * digit}/{part}" for digit in "23"
                                        for part in ("debuginfo", "executable")]
    name = "a%20b%3Fc%23%252e%0D%0A"
    assert sorted(breakpad.asked) == [f"/Game.pdb/{32 * '4'}1/Game.sym", f"/{name}/{32 * '3'}0/{name}.sym"]


def test_wrong_large_and_redirected_files_are_refused(start_collector, servers, program):
    server, allowed, unlisted = servers

    def path(digit):
        return f"/app/{32 * digit}0/app.sym"

    def text(build):
        return sym(build, "FUNC 100 80 0 parse").encode()

    server.files |= {path("1"): split(program)[1].read_bytes(), path("2"): text(32 * "2" + 8 * "f"),
                     path("3"): text(40 * "3") + b"\n" * 200_000, path("4"): b"<html>Sign in</html>",
                     path("5"): (302, {"Location": unlisted.url + path("5")}),
                     path("6"): (302, {"Location": allowed.url + "/files/../other"}),
                     path("7"): (302, {"Location": path("7")}),
                     path("8"): (302, {"Location": allowed.url + "/files/8?signed=1"})}
    allowed.files["/files/8?signed=1"] = text(40 * "8")
    with_password = server.url.replace("//", "//user:hunter2@")
    collector = start_collector("--symbol-server-url", f"{with_password} redirect={allowed.url}/files",
                                "--max-inflated", "100KiB")
    sample(collector, *((40 * digit, "/opt/app") for digit in "12345678"))
    wait_for_fetches(collector, "refused", 7)
    assert [file["build_id"] for file in wait_for(lambda: stored(collector), "the good file")] == [40 * "8"]
    assert allowed.asked == list(allowed.files) and not unlisted.asked
    assert "symbol server" in collector.log() and "hunter2" not in collector.log()


def test_a_busy_server_is_asked_again_and_a_silent_one_holds_up_nothing(start_collector, servers, program):
    server = servers[0]
    publish(server, program)
    path = f"/buildid/{build_id(program)}/debuginfo"
    answers, release = [server.files[path], (503, {})], threading.Event()
    server.files[path] = answers.pop
    server.files[f"/buildid/{40 * '1'}/debuginfo"] = lambda: release.wait() and b""
    collector = start_collector("--debuginfod-url", server.url)
    try:
        sample(collector, (40 * "1", "/opt/slow"))
        wait_for(lambda: server.asked, "the request that hangs")
        service = sample_main(collector, program)
        wait_for(lambda: "main" in service.self_values(), "names")
        assert server.asked.count(path) == 2
        collector.stop()
    finally:
        release.set()


def test_a_server_may_be_for_one_tenant(start_collector, servers, program, tmp_path):
    private, public, _ = servers
    publish(private, program)
    tokens = {name: make_token(tmp_path / "tokens", name, "upload,read") for name in ("ours", "theirs")}
    collector = start_collector("--tokens", tmp_path / "tokens", "--debuginfod-url", f"{private.url} tenant=ours",
                                "--debuginfod-url", public.url)
    collector.token = tokens["ours"]
    sample_main(collector, program)
    wait_for(lambda: stored(collector), "the symbols")
    collector.token = tokens["theirs"]
    service = sample_main(collector, program)
    wait_for(lambda: len(public.asked) == 2, "the other tenant's requests")
    assert len(private.asked) == 2 and service.self_values() == {"[app]": 1}


@pytest.mark.parametrize("line", ["file:///etc", "127.0.0.1:1", "http://127.0.0.1:1/?a", "http://127.0.0.1:1 x=1"])
def test_a_bad_server_is_a_usage_error(line, tmp_path):
    result = run_command("serve", "--data", tmp_path, "--listen", "127.0.0.1:0", "--debuginfod-url", line, check=False)
    assert result.returncode == 2 and "--debuginfod-url number 1" in result.stderr
