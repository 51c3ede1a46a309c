"""What scripts use: services, delete and --json."""

import json
import signal

import pytest

from harness import run_command, wait_for
from pprof_builder import pprof
from pyroscope_senders import PUSH_PATH, push_series

HOSTILE = "a\x1b[2J\x9b\x7f\"b"


def lines_of(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def ids_in(collector):
    return {each["id"] for each in collector.get("/v1/recordings", limit=0).ok()["recordings"]}


def test_services_are_listed_as_text(start_collector):
    collector = start_collector()
    assert collector.command("services").stdout == ""
    collector.ingest("main 1", "old", time=1_700_000_000)
    collector.ingest("main 1", "web", labels={"zone": "eu"})
    assert collector.command("services").stdout == "old\nweb\n"
    assert collector.command("services", "--from", "now-1h").stdout == "web\n"
    assert lines_of(collector.command("services", "--json", "--selector", '{zone!="eu"}'))[0]["values"] == ["old"]


def test_the_preview_lists_exactly_what_yes_deletes(start_collector):
    collector = start_collector()
    going = {collector.ingest("main 1", "api", time=1_700_000_000 + i, labels={"note": HOSTILE})["id"] for i in (0, 1)}
    staying = [collector.ingest("main 1", "api")["id"], collector.ingest("main 1", "web", time=1_700_000_000)["id"]]
    selection = "--service", "api", "--until", "2024-01-01"

    text, as_json = collector.command("delete", *selection), collector.command("delete", *selection, "--json")
    assert {line.split()[0] for line in text.stdout.splitlines()} == going and "2 recordings would" in text.stderr
    [preview] = lines_of(as_json)
    assert {each["id"]: each["labels"]["note"] for each in preview["recordings"]} == dict.fromkeys(going, HOSTILE)
    assert not set("\x1b\x9b\x7f") & set(text.stdout + as_json.stdout)
    assert collector.command("delete", "--recording", staying[0]).stdout.startswith(staying[0])
    assert ids_in(collector) == going | set(staying)

    assert collector.command("delete", *selection, "--yes").stdout == "Deleted 2 recordings.\n"
    assert ids_in(collector) == set(staying)
    assert lines_of(collector.command("delete", "--recording", staying[0], "--yes", "--json"))[0]["deleted"] == 1
    assert ids_in(collector) == {staying[1]}


def test_the_preview_goes_on_past_a_page(start_collector):
    """Many recordings share the time at which the first page ends."""
    collector = start_collector()
    for part in range(2):
        profiles = [pprof([("f", 5003 * part + number + 1)], time_ns=1_700_000_000 * 10**9) for number in range(5003)]
        body = push_series({"service_name": "api", "__name__": "wall"}, *profiles)
        assert collector.request("POST", PUSH_PATH, body, {"Content-Type": "application/proto"}).status == 200
    [preview] = lines_of(collector.command("delete", "--service", "api", "--json"))
    assert len(preview["recordings"]) == len({each["id"] for each in preview["recordings"]}) == 10_006
    assert collector.command("delete", "--service", "api", "--yes").stdout == "Deleted 10006 recordings.\n"


@pytest.mark.parametrize("arguments, env, status, words", [
    (["--yes"], {}, 2, "say what to delete"),
    (["--service", "SERVICE", "--until", "", "--yes"], {}, 2, "cannot be empty"),
    (["--service", "SERVICE", "--selector", '{a="b"}', "--selector", "{}", "--yes"], {}, 2, "only once"),
    (["--service", "SERVICE"], {"STACKWELL_YES": "true"}, 2, "only on the command line"),
    (["--selector", '{zone!="eu"}'], {}, 1, "must require some label"),
])
def test_a_slip_deletes_nothing(service, arguments, env, status, words):
    service.ingest("main 1")
    arguments = [each.replace("SERVICE", service.name) for each in arguments]
    result = service.collector.command("delete", *arguments, env=env, check=False)
    assert (result.returncode, result.stdout) == (status, "") and words in result.stderr
    assert len(service.recordings()) == 1


def test_commands_print_json(start_collector, tmp_path):
    collector = start_collector()
    good, bad = tmp_path / f"{HOSTILE}\udcff", tmp_path / "bad"
    good.write_text("a;b 3\n")
    bad.write_text("a;b 1\na;c x\n")
    pushed = collector.command("push", "--service", "api", "--json", good, bad, check=False, errors="replace")
    by_path = {line["path"]: line for line in lines_of(pushed)}
    assert pushed.returncode == 1 and by_path[str(bad)]["error"]
    assert {by_path[f"{tmp_path}/{HOSTILE}\ufffd"]["reply"]["id"]} == ids_in(collector)

    out = tmp_path / "out"
    assert lines_of(collector.command("export", "--type", "samples", "--output", out, "--json")) == \
        [{"path": str(out), "bytes": out.stat().st_size, "complete": True}]
    assert collector.command("export", "--json", check=False).returncode == 2

    [given] = lines_of(collector.command("capture", "--all", "--json"))
    [listed] = lines_of(collector.command("capture", "--list", "--json"))
    assert listed["clients"] == [] and [each["id"] for each in listed["orders"]] == [given["order"]["id"]]

    build = "A" * 32 + "0"
    (tmp_path / "a.sym").write_text(f"MODULE Linux x86_64 {build} a\nFUNC 10 10 0 main\n")
    [sent] = lines_of(collector.command("symbols", "upload", tmp_path / "a.sym", "--json"))
    assert sent["reply"]["file"]["functions"] == 1
    assert len(lines_of(collector.command("symbols", "delete", build, "--json"))) == 1

    [token] = lines_of(run_command("token", "--tokens", tmp_path / "tokens", "--scope", "read", "--json"))
    assert token["tenant"] == "default" and len(token["token"]) == 32

    collector.stop()
    [copy] = lines_of(run_command("backup", "--data", collector.data, "--to", tmp_path / "copy", "--json"))
    assert (copy["uploads"], copy["problems"]) == (1, []) and copy["files"] > 0
    chunk = next(path for path in collector.data.rglob("*.chunk"))
    chunk.write_bytes(chunk.read_bytes()[:-9])
    damaged = run_command("verify", "--data", collector.data, "--json", check=False)
    assert damaged.returncode == 1 and chunk.name in lines_of(damaged)[0]["problems"][0]["path"]


def test_the_log_can_be_json(start_collector, tmp_path):
    config = tmp_path / 'a"\\\x1b'
    config.write_text("json = true\n")
    collector = start_collector("--config", config)
    collector.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "read the options" in collector.log(), "the reload")
    collector.stop()
    lines = [json.loads(line) for line in collector.log().splitlines()]
    assert ("info", f"read the options from {config}") in [(line["level"], line["message"]) for line in lines]
