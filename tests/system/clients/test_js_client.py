"""What is particular to the JavaScript library, in Node and in Chromium. test_script_clients.py has the rest."""

import functools
import http.server
import json
import shutil
import subprocess
import threading
import time

import pytest

from harness import PATIENCE_SECONDS, ROOT, Service, environment, wait_for
from script_harness import by_name, install, totals

MS = 10**6


@pytest.fixture
def library(tmp_path_factory):
    return install("node", tmp_path_factory)


@pytest.fixture
def run(library, service):
    def run(source):
        script = library.folder / "program.mjs"
        script.write_text(f"import {{ start, stop, span, mark, status }} from 'stackwell';\n{source}")
        return library.run(script, server=service.collector.url, service=service.name)

    return run


def test_a_span_does_not_hide_an_unhandled_rejection(run, service):
    result = run("start(); span('pay', async function pay() { await null; throw new RangeError('late'); });")
    assert result.returncode == 1 and "RangeError: late" in result.stderr
    group, = service.query("/v1/crashes")["groups"]
    assert (group["name"], group["function"], group["unhandled"]) == ("RangeError", "pay", 1)
    assert service.query("/v1/spans", 'error="RangeError"', asynchronous=True)["count"] == 1


def test_a_program_that_handles_its_exceptions_goes_on(run, service):
    result = run("""start();
        process.on('uncaughtException', () => setTimeout(() => console.log('alive'), 1));
        process.on('beforeExit', () => console.log('ending'));
        setTimeout(() => { throw 'text'; }, 1);""")
    assert (result.returncode, result.stdout, result.stderr) == (0, "alive\nending\n", "")
    assert service.query("/v1/crashes")["groups"][0]["message"] == "text"


def test_stopping_leaves_nothing_behind_and_need_not_be_awaited(run, service):
    result = run("""
        const listeners = () => ['exit', 'uncaughtExceptionMonitor'].map(name => process.listenerCount(name)).join();
        const before = listeners();
        for (let round = 0; round < 3; round++) {
            start();
            span('round', () => mark('round'));
            console.log(await stop(100000), listeners() === before);
        }
        console.log(start({ serivce: 'x' }), status().problem);
        start(); mark('round'); stop(100000); process.exit();""")
    assert (result.stdout, result.stderr) == ("true true\n" * 3 + 'false there is no option called "serivce"\n', "")
    assert service.query("/v1/marks")["marks"][0]["count"] == 4


def test_workers_and_forked_children_profile_themselves(run, service):
    result = run("""
        import { fork } from 'node:child_process';
        import { readFileSync } from 'node:fs';
        import { isMainThread, Worker } from 'node:worker_threads';
        const cpuMs = () => parseInt(readFileSync('/proc/thread-self/schedstat', 'latin1')) / 1e6;
        function inWorker() { for (const end = cpuMs() + 300; cpuMs() < end;); }
        start();
        mark('here');
        if (!isMainThread) {
            inWorker();
        } else if (!process.send) {
            new Worker(process.argv[1]);
            fork(process.argv[1]);
        }""")
    assert (result.returncode, result.stderr) == (0, "")
    assert [group["count"] for group in service.query("/v1/marks", group_by="instance")["groups"]] == [2, 1]
    assert "inWorker" in totals(service, "wall", 'thread_name=~"worker.*"')


def test_a_page_of_another_origin_sends_render_frames_long_tasks_spans_and_exceptions(library, start_collector):
    (library.folder / "index.html").write_text("<!doctype html><title>Shop</title>")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=library.folder)
    subprocess.run(["make", "--silent", "build/browser/installed"], cwd=ROOT, check=True, timeout=5 * PATIENCE_SECONDS)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        origin = f"http://127.0.0.1:{site.server_port}"
        collector, closed = start_collector("--cors-origin", origin), start_collector()
        try:
            result = subprocess.run(
                ["node", ROOT / "client/js/tests/page.js", shutil.which("chromium"), origin, collector.url, closed.url],
                env=environment(NODE_PATH=str(ROOT / "build/browser/node_modules")), capture_output=True, text=True,
                timeout=3 * PATIENCE_SECONDS)
        finally:
            site.shutdown()
    assert result.returncode == 0, result.stderr
    assert f"--cors-origin allow {origin}" in json.loads(result.stdout)["refusal"]

    hidden = Service(collector, "hidden").query("/v1/frames", until=int(time.time()) + 3600)  # its clock ran ahead
    assert hidden["count"] > 10 and hidden["over_budget"] == 1
    assert hidden["slowest"][0]["work_ns"] == 800 * MS and hidden["gap_ns"] >= 60_000 * MS

    shop = Service(collector, "shop")
    assert wait_for(lambda: shop.query("/v1/marks")["marks"], "the last batch")[0]["name"] == "leaving"
    assert by_name(shop.query("/v1/pauses")["pauses"])["long task"]["total_ns"] >= 200 * MS
    assert shop.query("/v1/frames")["slowest"][0]["work_ns"] >= 200 * MS
    assert by_name(shop.query("/v1/spans", 'version="3"')["spans"])["inner"]["max_depth"] == 1
    group, = shop.query("/v1/crashes")["groups"]
    assert (group["name"], group["function"]) == ("TypeError", "checkOut")
    client, = collector.get("/v1/clients", selector='{service_name="shop"}').ok()["clients"]
    assert client["library"] == "browser/0.1.0"
