"""Runs programs that use libstackwell, and stands between them and the collector."""

import contextlib
import http.server
import os
import signal
import subprocess
import threading
from collections import Counter, namedtuple

import zstandard

from harness import PATIENCE_SECONDS, ROOT, environment
from native_builder import pb

# STACKWELL_BUILD names one build to stand for both.
RELEASE = ROOT / os.environ.get("STACKWELL_BUILD", "build")
SANITIZED = ROOT / os.environ.get("STACKWELL_BUILD", "build/sanitized")

OK = 0
UNDELIVERED = 6
Flush = namedtuple("Flush", "result recorded delivered dropped failed_uploads overhead_ns detail")


@contextlib.contextmanager
def running(command, server, **variables):
    """The program, under a watchdog that kills it and its children. It must end by itself, with status 0."""
    settings = {f"STACKWELL_{name.upper()}": str(value) for name, value in {"server": server, **variables}.items()}
    with subprocess.Popen(command, env=environment(**settings), text=True, start_new_session=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        def kill():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

        watchdog = threading.Timer(PATIENCE_SECONDS, kill)
        watchdog.start()
        try:
            yield process
            process.output, process.errors = process.communicate()
        finally:
            watchdog.cancel()
            if process.returncode is None:
                kill()
        assert process.returncode == 0, process.errors


def run(command, server, **variables):
    """Its output. The library must add nothing to its standard error."""
    with running(command, server, **variables) as process:
        pass
    assert process.errors == ""
    return process.output


def host(scenario, build=SANITIZED, program="behaviour"):
    """The command for a scenario of client/c/tests/host_PROGRAM.c."""
    return [build / f"tests/client/host_{program}", scenario, build / "tests/client/plugin.so"]


def functions_of(service, type="cpu", **parameters):
    """The total, and each function by its name, from a collector or one service of it."""
    top = service.query("/v1/top", type=type, limit=0, **parameters)
    return top["total"], {function["name"]: function for function in top["functions"]}


def record(service, command, **variables):
    """Runs the program as that service, and gives its output."""
    return run(command, service.collector.url, service=service.name, **variables)


def burn_and_flush(process, burn_ms, timeout_ms=PATIENCE_SECONDS * 1000):
    """For the scenario "obey"."""
    print(burn_ms, timeout_ms, file=process.stdin, flush=True)
    *numbers, detail = process.stdout.readline().rstrip("\n").split(" ", 6)
    return Flush(*map(int, numbers), detail)


class Endpoint:
    """A loopback server that keeps what it is sent. `answer(body)` gives (status, headers), or None to hang up."""

    def __init__(self):
        self.requests = []
        self.answer = lambda body: (200, {})
        self.reply = b"{}"
        endpoint = self

        class Handler(http.server.BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_POST(self):
                self.body = self.rfile.read(int(self.headers["Content-Length"]))
                endpoint.requests.append((self.path, self.headers, self.body))
                answer = endpoint.answer(self.body)
                if not answer:
                    self.close_connection = True
                    return
                reply = endpoint.reply
                self.send_response(answer[0])
                for name, value in {"Content-Length": str(len(reply)), **answer[1]}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(reply)

            def log_message(self, *arguments):
                pass

        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()

    def batches(self):
        return [in_rows(pb.Recording.FromString(zstandard.decompress(body))) for _, _, body in self.requests]


def in_rows(batch):
    """The batch, with its addresses as functions and code frames, and its returns as parent distances."""
    for table in batch.addresses:
        offset = name = 0
        for module, offset_delta, name_delta in zip(table.modules, table.offset_deltas, table.name_deltas, strict=True):
            offset, name = (offset + offset_delta) % 2**64, name + name_delta
            if name and name_delta:
                batch.functions.add(name=name)
            batch.code_frames.add(module=module, offset=offset, function=len(batch.functions) if name else 0)
    path = [0]
    for number, returns in enumerate(batch.stacks.returns, 1):
        del path[len(path) - returns:]
        batch.stacks.parent_distances.append(number - path[-1])
        path.append(number)
    return batch


def text(batch, string):
    return batch.strings[string - 1].decode() if string else ""


def stack_names(batch, stack):
    """From the root: "(cut)", a function's name, or "?" for an address without one."""
    names = []
    while stack:
        code_frame = batch.code_frames[batch.stacks.code_frames[stack - 1] - 1]
        function = code_frame.function and text(batch, batch.functions[code_frame.function - 1].name)
        names.append("(cut)" if code_frame.cut else function or "?")
        stack -= batch.stacks.parent_distances[stack - 1]
    return tuple(reversed(names))


def stacks(batches):
    """The number of samples for each stack."""
    counts = Counter()
    for batch in batches:
        for samples in batch.samples:
            for stack, weight in zip(samples.stacks, samples.values[0].values, strict=True):
                counts[stack_names(batch, stack)] += weight
    return counts
