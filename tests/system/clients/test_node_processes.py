"""A Node process's CPU total, hangs, signals, memory and requests. Express and Fastify are in tests/interop."""

import json
import signal
import threading
import uuid

import pytest

from harness import PATIENCE_SECONDS, wait_for
from map_files import Minified
from node_harness import MS, PRELUDE, cpu_ns_of, started
from script_harness import by_name, install, relay, totals

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
# The last upload, and Node's own end, come after the last batch.
EXIT_NS = 150 * MS


@pytest.fixture
def library(tmp_path_factory):
    return install("node", tmp_path_factory)


@pytest.fixture
def program(library, service):
    """Starts a program whose profiler runs from its first line."""
    return lambda source, **variables: started(library, service, library.script(PRELUDE + source), **variables)


@pytest.fixture
def run(program):
    """Runs one to its end. Gives its output and the CPU time that the kernel charged."""
    def run(source, **variables):
        with program(source, **variables) as process:
            output = process.stdout.read()
            cpu_ns = cpu_ns_of(process)
            assert (process.returncode, process.stderr.read()) == (0, "")
        return output, cpu_ns

    return run


def assert_total(service, cpu_ns):
    assert cpu_ns - EXIT_NS < service.total("cpu") <= cpu_ns


def test_the_thread_pool_is_in_the_total_under_its_name(run, service):
    _, cpu_ns = run("""
        const zlib = require('zlib'), noise = crypto.randomBytes(1 << 20);
        const untilMs = processMs() + 700, until = work => processMs() < untilMs && work(() => until(work));
        until(done => crypto.pbkdf2('a', 'b', 50000, 64, 'sha512', done));
        until(done => zlib.gzip(noise, done));""")
    assert_total(service, cpu_ns)
    cpu = totals(service, "cpu")
    assert cpu["(thread pool)"] > 450 * MS and cpu["(start-up)"] > 0 and "(native threads)" not in cpu
    coverage = service.query("/v1/top", type="cpu")["coverage"]
    assert coverage["unsampled_value"] == cpu["(not sampled)"] and not coverage["complete"]


def test_workers_count_once_whether_they_profile_themselves_or_not(run, service):
    _, cpu_ns = run("""
        if (isMainThread) {
            new Worker(__filename);
            new Worker(`${burn}; ${threadMs}; burn(400); setTimeout(() => {}, 500)`, { eval: true });
            const doomed = new Worker(__filename, { workerData: true }).on('message', () => doomed.terminate());
        } else {
            (function inWorker() { burn(400); })();
            if (workerData) { parentPort.postMessage(0); setInterval(() => {}, 1000); }
        }""", upload_interval="300ms")
    assert_total(service, cpu_ns)
    cpu = totals(service, "cpu")
    assert cpu["inWorker"] > 300 * MS and cpu["(worker threads)"] > 300 * MS and "(thread pool)" not in cpu


@pytest.mark.parametrize("arrived, then", [
    (False, "doomed.terminate()"), (True, "doomed.terminate()"), (False, "process.exit()"),
    (False, "doomed.terminate(), setInterval(stackwell.flush, 200)")])
def test_a_batch_that_a_worker_was_uploading_at_its_end_counts_once(program, service, arrived, then):
    """The worker has a server of its own, which never answers its first upload."""
    held, released = threading.Event(), threading.Event()

    def hold(body):
        endpoint.answer = endpoint.forward
        if arrived:
            endpoint.forward(body)
        held.set()
        released.wait(PATIENCE_SECONDS)
        return 503, {}

    with relay(service.collector) as endpoint, program(f"""
            if (isMainThread) {{
                const env = {{ ...process.env, STACKWELL_SERVER: '{endpoint.url}' }};
                const doomed = new Worker(__filename, {{ env }});
                process.once('SIGUSR2', () => {{ {then}; }});
                console.log();
            }} else {{
                (function inWorker() {{ burn(300); }})();
                stackwell.mark('sent');
                stackwell.flush(1e5);
            }}""", upload_interval="5m") as process:
        endpoint.answer = hold
        process.stdout.readline()
        assert held.wait(PATIENCE_SECONDS)
        process.send_signal(signal.SIGUSR2)
        if "setInterval" in then:
            wait_for(lambda: service.query("/v1/marks")["marks"], "the batch, while the program goes on")
            process.terminate()
        cpu_ns = cpu_ns_of(process)
        released.set()
    assert_total(service, cpu_ns)
    assert totals(service, "cpu")["inWorker"] > 200 * MS
    assert len(service.query("/v1/marks")["marks"]) == 1
    assert len(endpoint.requests) == 2


def test_a_process_too_short_for_a_sample_counts(run, service):
    _, cpu_ns = run("burn(20)", rate=1)
    assert_total(service, cpu_ns)
    assert service.total("cpu") > 20 * MS


def test_a_pause_leaves_out_the_pool_too(run, service):
    run("""stackwell.pause();
        const untilMs = processMs() + 300;
        (function next() {
            processMs() < untilMs ? crypto.pbkdf2('a', 'b', 2e4, 64, 'sha1', next) : stackwell.resume();
        })();""")
    assert totals(service, "cpu").get("(thread pool)", 0) < 50 * MS


HANGS = {"loop": "function hang() { for (;;); }",
         "expression": "function hang() { /^(a+)+$/.test('a'.repeat(99) + 'b'); }"}


@pytest.mark.parametrize("kind, in_worker", [("loop", False), ("expression", False), ("loop", True)])
def test_a_hang_arrives_while_it_lasts_and_sigterm_still_ends_it(program, service, kind, in_worker):
    with program(f"""{HANGS[kind]}
            if (isMainThread && {json.dumps(in_worker)}) new Worker(__filename);
            else setImmediate(() => {{
                process.nextTick(() => fs.writeSync(1, 'tick'));
                Promise.resolve().then(() => fs.writeSync(1, 'promise'));
                stackwell.labels({{ job: 'stuck' }}, hang);
            }});""", upload_interval="200ms") as process:
        wait_for(lambda: service.recordings() and "hang" in totals(service, "cpu", 'job="stuck"'), "the hang")
        process.terminate()
        assert process.communicate(timeout=PATIENCE_SECONDS) == ("", "")
        assert process.returncode == -signal.SIGTERM


@pytest.mark.parametrize("waiting", ["setInterval(() => {}, 1000)", "for (;;);",
                                     "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0)"])
def test_an_unhandled_sigterm_sends_the_last_batch(program, service, waiting):
    source = f"""stackwell.flush(1e5).then(() => {{
            process.on('exit', () => fs.writeSync(1, 'exit'));
            (function last() {{ burn(200); }})();
            fs.writeSync(1, process.listenerCount('SIGTERM') + '\\n');
            {waiting}
        }});"""
    with program(source) as process:
        assert process.stdout.readline() == "0\n"
        process.terminate()
        cpu_ns = cpu_ns_of(process)
        assert (process.returncode, process.stdout.read(), process.stderr.read()) == (-signal.SIGTERM, "", "")
    assert_total(service, cpu_ns)
    assert "last" in totals(service, "cpu")


@pytest.mark.parametrize("then, status, output", [
    ("setTimeout(() => { console.log('drained'); clearInterval(alive); }, 700)", 0, "drained\n"),
    ("process.kill(process.pid); console.log('survived')", -signal.SIGTERM, "")])
def test_a_handled_sigterm_is_the_programs_affair(program, service, then, status, output):
    source = f"""const alive = setInterval(() => {{}}, 1000);
        stackwell.flush(1e5).then(() => {{
            process.once('SIGTERM', () => {{ stackwell.mark('signal'); {then}; }});
            console.log();
        }});"""
    with program(source) as process:
        process.stdout.readline()
        process.terminate()
        assert (process.stdout.read(), process.stderr.read(), process.wait()) == (output, "", status)
    assert service.query("/v1/marks")["marks"][0]["name"] == "signal"


def test_memory_and_role_come_by_default(run, service):
    output, _ = run("""process.title = 'shop: mailer --key=secret';
        globalThis.kept = new Array(4e6).fill(1); burn(100);
        console.log(JSON.stringify(process.memoryUsage()));""")
    usage, gauges = json.loads(output), by_name(service.query("/v1/gauges")["gauges"])
    assert gauges["heap_bytes"]["max"] == pytest.approx(usage["heapUsed"], rel=0.2)
    assert gauges["resident_bytes"]["max"] == pytest.approx(usage["rss"], rel=0.3)
    assert service.query("/v1/top", 'role="mailer"', type="cpu")["total"] == service.total("cpu") > 0


ALLOCATING = """
    globalThis.kept = [];
    function leak() { for (let index = 0; index < 4000; index++) kept.push(new Array(1000).fill(0.5)); }
    function churn() { for (let index = 0; index < 12000; index++) globalThis.last = new Array(1000).fill(0.5); }
    leak();
    stackwell.flush(1e5).then(churn);"""


def test_the_live_heap_shows_a_leak_and_allocations_add_up(run, service):
    run(ALLOCATING, heap="true", heap_period="64KiB")
    live, allocated = totals(service, "inuse_space"), totals(service, "alloc_space")
    assert live["leak"] == pytest.approx(32e6, rel=0.25) and live.get("churn", 0) < 1e6
    assert allocated["leak"] == pytest.approx(32e6, rel=0.25) and allocated["(already collected)"] > 90e6


def test_all_allocations_can_have_stacks(run, service):
    run(ALLOCATING, heap="allocations", heap_period="64KiB")
    allocated = totals(service, "alloc_space")
    assert allocated["churn"] > 90e6 and allocated["churn"] / allocated["leak"] == pytest.approx(3, rel=0.3)


def test_requests_of_a_plain_server_are_labelled_counted_and_timed(run, service):
    run(f"""
        const http = require('http');
        function parse() {{ burn(200); }}
        process.on('uncaughtException', () => {{}});
        const server = http.createServer(stackwell.handler((request, response) => {{
            if (request.url === '/wait') return void setTimeout(() => response.end(), 300);
            if (request.url === '/fail') {{ response.writeHead(500).end(); throw new RangeError('no'); }}
            request.resume().on('end', () => {{ parse(); response.end(); }});
        }}, {{ route: request => request.url.replace(/\\d+/, ':id') }}));
        const ask = (path, options, body) => new Promise(done => http.request(
            {{ host: '127.0.0.1', port: server.address().port, path, agent: false, ...options }},
            reply => reply.resume().on('end', done)).end(body));
        server.listen(0, '127.0.0.1', async () => {{
            const traceparent = '00-{TRACE}-00f067aa0ba902b7-01';
            await ask('/users/7', {{ method: 'POST', headers: {{ traceparent }} }}, 'x');
            await Promise.all([ask('/wait', {{ headers: {{ traceparent: 'secret' }} }}), ask('/wait')]);
            await ask('/fail', {{ method: 'PURGE' }});
            server.close();
        }});""")
    assert totals(service, "cpu", f'route="/users/:id",trace_id="{TRACE}"')["parse"] > 100 * MS
    assert totals(service, "wall", 'route="/wait"')["(waiting)"] > 500 * MS
    spans = by_name(service.query("/v1/spans", asynchronous=True)["spans"])
    assert {name: span["count"] for name, span in spans.items()} == {
        "POST /users/:id": 1, "GET /wait": 2, "OTHER /fail": 1}
    assert service.query("/v1/spans", 'trace_id!=""', asynchronous=True)["count"] == 1
    assert service.query("/v1/counters", 'route="/wait"')["counters"][0]["total"] == 2
    assert service.query("/v1/crashes", 'route="/fail"')["groups"][0]["name"] == "RangeError"


def test_a_request_keeps_its_route_when_it_comes_while_async_hooks_rest(run, service):
    """Each of the other routes comes after so many plain requests that promises have no async id any more."""
    output, _ = run(f"""
        const http = require('http'), {{ executionAsyncId }} = require('async_hooks');
        const sleep = require('timers/promises').setTimeout;
        let fail, plain = 0;
        const toil = response => {{ stackwell.mark('toil'); burn(100); response.end(); }};
        const routes = {{
            '/plain': async response => {{ await 0; response.end(String(executionAsyncId())); }},
            '/promise': async response => {{ await 0; toil(response); }},
            '/timer': response => setTimeout(toil, 200, response),
            '/file': async response => {{ await 0; fs.stat('.', () => setImmediate(toil, response)); }},
            '/both': async response => {{ await sleep(1); await ask('/inner'); toil(response); }},
            '/inner': response => response.end(),
            '/rejection': async response => {{ fail = () => response.end(); await 0; throw new RangeError('no'); }},
            '/span': response => {{ setTimeout(toil, 1, response); stackwell.span('own', () => {{}}); }},
        }};
        process.on('uncaughtException', () => fail());
        const server = http.createServer(stackwell.handler(
            (request, response) => void routes[request.url](response), {{ route: request => request.url }}));
        const agent = new http.Agent({{ keepAlive: true }});
        const ask = (path, headers) => new Promise(done => http.get(
            {{ host: '127.0.0.1', port: server.address().port, path, agent, headers }},
            async reply => done((await reply.toArray()).join(''))));
        server.listen(0, '127.0.0.1', async () => {{
            for (const path of ['/promise', '/timer', '/file', '/both', '/rejection', '/span']) {{
                while (++plain < 5000 && await ask('/plain') !== '0');
                await ask(path, path === '/file' ? {{ traceparent: '00-{TRACE}-00f067aa0ba902b7-01' }} : {{}});
            }}
            console.log(plain);
            agent.destroy();
            server.close();
        }});""", rate=200, upload_interval="5m")
    assert int(output) < 5000
    for matchers in ('route="/promise",span_name="GET /promise"', 'route="/timer"', 'route="/both"', 'route="/span"',
                     f'route="/file",trace_id="{TRACE}"'):
        assert len(service.query("/v1/marks", matchers.split(",")[0])["marks"]) == 1
        assert totals(service, "cpu", matchers)["toil"] > 10 * MS
    assert totals(service, "cpu", 'route=~"|/plain"').get("toil", 0) < totals(service, "cpu")["toil"] / 10
    assert totals(service, "wall", 'route="/timer"')["(waiting)"] > 150 * MS
    assert service.query("/v1/crashes", 'route="/rejection"')["groups"][0]["name"] == "RangeError"
    assert service.query("/v1/counters", 'route="/plain"')["counters"][0]["total"] == int(output)
    assert service.query("/v1/spans", 'route="/plain",status="200"', asynchronous=True)["count"] == int(output)


def test_a_request_whose_connection_closed_before_the_middleware_ran_ends(run, service):
    run("""
        const late = stackwell.handler(() => {}, { route: () => '/late' });
        const server = require('http').createServer((request, response) => {
            response.on('close', () => setImmediate(() => { late(request, response); server.close(); }));
            request.socket.destroy();
        }).listen(0, '127.0.0.1', () => require('http').get(
            { host: '127.0.0.1', port: server.address().port }).on('error', () => {}));""")
    assert service.query("/v1/spans", 'route="/late",status=""', asynchronous=True)["count"] == 1


@pytest.mark.parametrize("stated_by", ["comment", "registry"])
def test_a_scripts_debug_id_finds_its_map_without_a_version(run, service, tmp_path, stated_by):
    debug_id = str(uuid.uuid4())
    build = Minified("function weigh() { for (const end = Date.now() + 300; Date.now() < end;); }\nweigh();",
                     {"weigh": "w"})
    build.map["debugId"] = debug_id
    build.script += {"comment": f"\n//# debugId={debug_id}",
                     "registry": f"\nglobalThis._sentryDebugIds = {{[new Error().stack]: '{debug_id}'}};"}[stated_by]
    folder = build.write(tmp_path / "dist")
    service.collector.command("symbols", "upload", "--release", "another", folder)
    run(f"require({json.dumps(str(folder / 'app.js'))});")
    functions = service.query("/v1/top", type="wall", limit=0)["functions"]
    assert ("weigh", "src/cart.js") in [(function["name"], function.get("file")) for function in functions]
