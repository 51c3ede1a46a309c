"""`run` and `attach` send the symbols that they find beside the code."""

import contextlib
import signal

import pytest

from access_tokens import make_token
from attach_harness import attach_command, need_perf_events
from harness import BINARY, Service, wait_for
from process_harness import LIBRARY, started
from symbol_files import build_id, compile_program, run, split

# It has no library, whose debug package would make the test slow.
SPINNER = """
volatile long sink;
static __attribute__((noinline)) void spin(void) { for (;;) sink++; }
void _start(void) { spin(); }
"""


def build(folder):
    program = compile_program(folder, "spinner", SPINNER, ["-g", "-static", "-nostdlib"])
    return build_id(program), *split(program)


def offering(folder):
    return {"STACKWELL_OFFER_SYMBOLS": "true", "STACKWELL_DEBUG_DIR": str(folder / "debug")}


def stored(collector, build):
    return collector.get("/v1/symbols/stored", build_id=build).ok()["detail"]


def test_run_offers_a_linked_debug_file_where_the_token_allows(start_collector, tmp_path):
    program = compile_program(tmp_path, "quick", "int main(void) { return 0; }")
    stripped, debug = split(program)
    run("objcopy", f"--add-gnu-debuglink={debug}", stripped)
    tokens = {scope: make_token(tmp_path / "tokens", "shop", scope) for scope in ("upload", "upload,read,symbols")}
    collector = start_collector("--tokens", tmp_path / "tokens")
    collector.token = tokens["upload,read,symbols"]

    def run_with(scope):
        result = collector.command("run", "--token", tokens[scope], "--library", LIBRARY, "--spool-dir",
                                   tmp_path / "spool", "--", stripped, env=offering(tmp_path))
        assert (result.stdout, result.stderr) == ("", "")

    run_with("upload")
    wait_for(lambda: collector.metrics().get('stackwell_http_responses_total{code="403"}'), "the refusal")
    assert stored(collector, build_id(program)) == "none"
    run_with("upload,read,symbols")
    wait_for(lambda: stored(collector, build_id(program)) == "lines", "the symbols")


@pytest.mark.parametrize("command", ["run", "attach"])
def test_a_debug_package_names_a_sampled_program(collector, tmp_path, command):
    need_perf_events()
    build_text, stripped, debug = build(tmp_path)
    packaged = tmp_path / "debug/.build-id" / build_text[:2] / f"{build_text[2:]}.debug"
    packaged.parent.mkdir(parents=True)
    debug.rename(packaged)
    options = ["--service", "spinner", "--upload-interval", "200ms", "--spool-dir", tmp_path / "spool"]
    with contextlib.ExitStack() as stack:
        if command == "run":
            line = [BINARY, "run", "--server", collector.url, "--library", LIBRARY, *options, "--", stripped]
        else:
            target = stack.enter_context(started([stripped]))
            stack.callback(target.kill)
            stripped.unlink()
            line = attach_command(collector.url, "--pid", target.pid, *options)
        stack.callback(stack.enter_context(started(line, offering(tmp_path))).send_signal, signal.SIGTERM)
        wait_for(lambda: stored(collector, build_text) == "lines", "the symbols")
        wait_for(lambda: "spin" in Service(collector, "spinner").self_values("cpu"), "names")
