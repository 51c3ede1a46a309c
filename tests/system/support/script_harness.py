"""Installs the Python and JavaScript libraries outside the checkout, as a user would, and runs programs with them."""

import contextlib
import gzip
import http.server
import json
import select
import shutil
import socket
import subprocess
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

from client_harness import Endpoint, running
from harness import PATIENCE_SECONDS, ROOT, environment
from native_builder import pb

PATIENCE_MS = PATIENCE_SECONDS * 1000

_installed = {}


def _run(*command, **options):
    subprocess.run(command, check=True, timeout=5 * PATIENCE_SECONDS, **options)


@dataclass
class Library:
    name: str
    folder: Path
    interpreter: str
    suffix: str

    def function(self, name):
        """How a function of the main program is named in samples."""
        return f"__main__.{name}" if self.name == "python" else name

    def script(self, source, name="program"):
        path = self.folder / f"{name}{self.suffix}"
        path.write_text(source)
        return path

    def run(self, *arguments, **variables):
        """Runs the interpreter to its end, however that comes."""
        settings = {f"STACKWELL_{name.upper()}": str(value) for name, value in variables.items()}
        return subprocess.run([self.interpreter, *arguments], env=environment(**settings), cwd=self.folder, text=True,
                              capture_output=True, timeout=PATIENCE_SECONDS)

    @contextlib.contextmanager
    def host(self, server, **variables):
        """Gives a function that has the library's test host obey one command. The host must end well, and silently."""
        with running([self.interpreter, self.folder / f"host{self.suffix}"], server, **variables) as process:
            def obey(*command):
                print(json.dumps(command), file=process.stdin, flush=True)
                return json.loads(process.stdout.readline() or process.stderr.read())

            obey.process = process
            yield obey
        assert (process.output, process.errors) == ("", "")


def install(name, tmp_path_factory):
    """The library "python" or "node", installed once for all the tests."""
    if name not in _installed:
        _installed[name] = _install(name, tmp_path_factory.mktemp(name))
    return _installed[name]


def _install(name, folder):
    if name == "python":
        _run("make", "--silent", "build/python/built", cwd=ROOT)
        _run(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
        _run(sys.executable, "-m", "pip", "--python", folder / "venv/bin/python", "install", "--quiet", "--no-index",
             *(ROOT / "build/python/dist").glob("*.whl"))
        shutil.copy(ROOT / "client/python/tests/host.py", folder)
        return Library(name, folder, str(folder / "venv/bin/python"), ".py")
    _run("make", "--silent", "client-js", cwd=ROOT)
    (folder / "package.json").write_text("{}")
    _run("npm", "install", "--offline", "--silent", "--no-audit", ROOT / "build/js/stackwell.tgz", cwd=folder)
    shutil.copy(ROOT / "client/js/tests/host.js", folder)
    return Library(name, folder, "node", ".js")


@contextlib.contextmanager
def relay(collector):
    """An Endpoint whose `forward` is an answer that passes the upload on to the collector."""
    with contextlib.closing(Endpoint()) as endpoint:
        endpoint.answer = endpoint.forward = lambda body: (collector.upload(body, service=None).status, {})
        yield endpoint


@contextlib.contextmanager
def tunnel(port):
    """A proxy that joins each CONNECT to this port of loopback. Gives its URL, and the list of what was asked for."""
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_CONNECT(self):
            asked.append(self.path)
            self.send_response(200)
            self.end_headers()
            with socket.create_connection(("127.0.0.1", port)) as far, contextlib.suppress(ConnectionError):
                other = {far: self.connection, self.connection: far}
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()


def batches(endpoint):
    return [pb.Recording.FromString(gzip.decompress(body) if headers["Content-Encoding"] else body)
            for _, headers, body in endpoint.requests]


def totals(service, type, matchers=""):
    """The total of each function."""
    functions = service.query("/v1/top", matchers, type=type, limit=0)["functions"]
    return {function["name"]: function["total"] for function in functions}


def by_name(entries):
    return {entry["name"]: entry for entry in entries}
