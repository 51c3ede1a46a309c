"""The command line: options, push, top, export and verify."""

import gzip
import http.server
import json
import re
import socket
import threading

import pytest

from field_capture import PAGES, RECORDS
from harness import run_command
from native_builder import Batch
from pprof_builder import pprof

START = 1_700_000_000


def command(service, name, *arguments, **options):
    return service.collector.command(name, "--service", service.name, *arguments, **options)


def test_every_command_has_help_with_examples():
    names = re.findall(r"^  (\w+) ", run_command("--help").stdout, re.MULTILINE)
    assert names == ["serve", "push", "run", "attach", "top", "diff", "export", "findings", "crashes", "symbols",
                     "services", "delete", "capture", "token", "verify", "backup"]
    for name in names:
        assert f"Examples:\n  stackwell {name}" in run_command(name, "--help").stdout
    assert re.fullmatch(r"stackwell \d+\.\d+\.\d+\n", run_command("--version").stdout)


@pytest.mark.parametrize("arguments, env, words", [
    (["sevre"], {}, "sevre"),
    (["serve", "--max-memroy=1GiB"], {}, "--max-memroy"),
    (["serve", "--retention"], {}, "needs a value"),
    (["serve", "--retention", "a month"], {}, "--retention"),
    (["serve"], {"STACKWELL_MAX_DISK": "lots"}, "STACKWELL_MAX_DISK"),
    (["serve", "--tls-key", "file"], {}, "--tls-cert"),
    (["push"], {}, "files"),
    (["push", "file", "--label", "zone"], {}, "NAME=VALUE"),
])
def test_a_mistake_in_usage_is_named_before_anything_happens(tmp_path, arguments, env, words):
    safe = {"STACKWELL_LISTEN": "127.0.0.1:0", "STACKWELL_SERVER": "http://127.0.0.1:0"}
    result = run_command(*arguments, env={**safe, **env}, check=False, cwd=tmp_path)
    assert result.returncode == 2 and words in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_the_command_line_beats_the_environment_which_beats_the_file(service, tmp_path):
    service.ingest("a 3\nb 2\nc 1\n")
    config = tmp_path / "top.conf"
    config.write_bytes('\ufeff# top\r\n\r\nlimit = 1\r\n type="samples" \r\njson = yes\r\n'.encode())

    def shown(*arguments, **env):
        return len(json.loads(command(service, "top", "--config", config, *arguments, env=env).stdout)["functions"])

    assert [shown(), shown(STACKWELL_LIMIT="2"), shown("--limit=3", STACKWELL_LIMIT="2")] == [1, 2, 3]
    config.write_text("\nlimti = 1\n")
    assert "line 2" in command(service, "top", "--config", config, check=False).stderr


def test_push_orders_a_directory_by_time_and_links_each_file(service, tmp_path):
    for name, step, reading in ("a", 2, 180), ("b", 0, 100), ("c", 1, 150):
        profile = pprof([("alloc", reading)], [("alloc_space", "bytes")], (START + step) * 10**9)
        (tmp_path / name).write_bytes(gzip.compress(profile))
    (tmp_path / "notes.txt").write_text("These are heap profiles.\n")
    (tmp_path / ".hidden").write_text("alloc 1\n")

    result = command(service, "push", tmp_path, "--cumulative", "--label", "zone=eu & us")
    assert "3 stored, 0 already stored, 1 skipped, 0 failed" in result.stderr
    links = re.findall(rf"/(\w): pprof  {service.collector.url}/\?recording=(\w+)", result.stdout)
    assert [name for name, _ in links] == ["b", "c", "a"]
    assert {id for _, id in links} == {each["id"] for each in service.recordings()}
    assert "3 already stored" in command(service, "push", tmp_path, "--cumulative", "--label", "zone=eu & us").stderr
    assert service.total("alloc_space", matchers='zone="eu & us"') == 80


def test_push_goes_on_past_bad_files(service, tmp_path):
    (tmp_path / "bad").write_text("a;b 1\na;c x\n")
    result = command(service, "push", tmp_path / "bad", tmp_path / "missing", "-", "--type", "cpu", input="f 2\n",
                     check=False)
    assert result.returncode == 1
    assert all(words in result.stderr for words in ("line 2", "No such file", "warning: no rate", "1 stored"))
    assert service.total() == 2
    assert "--service" in service.collector.command("push", "-", input="f 2\n", check=False).stderr


def test_push_comes_back_to_a_page_that_needs_a_later_file(service, tmp_path):
    clashing = [Batch(batch_id="same").add_samples([("f", value)]).SerializeToString() for value in (1, 2)]
    for number, body in enumerate([page.encode() for page in reversed(PAGES)] + clashing):
        (tmp_path / str(number)).write_bytes(body)
    result = command(service, "push", tmp_path, check=False)
    assert result.returncode == 1 and result.stderr.count("HTTP 409") == 1
    assert "4 stored, 0 already stored, 0 skipped, 1 failed" in result.stderr
    assert service.total() == RECORDS + 1


def test_push_retries_under_one_key_when_a_reply_is_lost(service):
    seen = []

    class FlakyProxy(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            seen.append((self.headers["Idempotency-Key"], self.headers["Authorization"]))
            body = self.rfile.read(int(self.headers["Content-Length"]))
            reply = service.collector.request("POST", self.path, body, {"Idempotency-Key": seen[-1][0]})
            if len(seen) > 1:
                self.send_response(503 if len(seen) == 2 else reply.status)
                self.end_headers()
                self.wfile.write(reply.body)

    with http.server.HTTPServer(("127.0.0.1", 0), FlakyProxy) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        try:
            run_command("push", "-", "--service", service.name, "--token", "sesame",
                        "--server", f"127.0.0.1:{proxy.server_port}/", input="f 5\n")
        finally:
            proxy.shutdown()
    assert seen == [(seen[0][0], "Bearer sesame")] * 3
    assert service.total() == 5


def test_an_absent_collector_is_reported_without_its_password():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        server = f"http://me:sesame@127.0.0.1:{unused.getsockname()[1]}"
        result = run_command("push", "-", "--server", server, "--retry-for", "0", input="f 1\n", check=False)
    assert result.returncode == 1 and "cannot reach" in result.stderr and "sesame" not in result.stderr


def test_top_is_a_table_in_which_names_stay_text(service):
    service.ingest(pprof([(["main", "evil\x1b[2J\n"], 1_500_000_000), (["main"], 500_000_000)],
                         [("cpu", "nanoseconds")]), labels={"zone": "eu"})
    service.ingest("other 1", rate=1, labels={"zone": "us"})
    assert [line.split() for line in command(service, "top", "--selector", '{zone="eu"}').stdout.splitlines()] == [
        "cpu: 2.00 s in total, from 1 upload".split(),
        "SELF SELF% TOTAL TOTAL% FUNCTION".split(),
        r"1.50 s 75.0% 1.50 s 75.0% evil\x1b[2J\x0a".split(),
        "500.00 ms 25.0% 2.00 s 100.0% main".split(),
    ]
    assert "for --type: cpu, samples." in command(service, "top", "--type", "wall").stdout
    assert "parameter from" in command(service, "top", "--from", "then", check=False).stderr


def test_export_writes_the_selection_or_one_recording(service, tmp_path):
    first = service.ingest("a;b 2", rate=100)["id"]
    service.ingest("a;b 3", rate=100)
    assert command(service, "export", "--format", "folded").stdout == "a;b 50000000\n"
    assert command(service, "export", "--recording", first, "--format=folded", "--type=samples").stdout == "a;b 2\n"
    command(service, "export", "--output", tmp_path / "out")
    service.ingest(tmp_path / "out")
    assert service.total("cpu") == 100_000_000


def test_verify_names_a_damaged_chunk(collector):
    collector.ingest("a;b 1")
    collector.stop()
    [chunk] = collector.data.glob("**/*.chunk")
    content = bytearray(chunk.read_bytes())
    content[len(content) // 2] ^= 1
    chunk.write_bytes(content)
    result = run_command("verify", "--data", collector.data, check=False)
    assert result.returncode == 1 and chunk.name in result.stdout
