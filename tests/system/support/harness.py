"""Runs the real binary for the system tests, and talks to it over loopback."""

import contextlib
import http.client
import json
import os
import re
import signal
import socket
import subprocess
import time
import urllib.parse
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BINARY = Path(os.environ.get("STACKWELL_BINARY", ROOT / "build/sanitized/bin/stackwell")).resolve()
CORPUS = ROOT.parent / "shared/corpus"

# Only a hang reaches this, even on a busy machine.
PATIENCE_SECONDS = 120
SANITIZER_REPORT = re.compile(r"Sanitizer|runtime error:")


def wait_for(condition, what, seconds=PATIENCE_SECONDS):
    """Polls until the condition gives something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return result


def environment(**extra):
    """This process's environment without proxies or the settings of Stackwell and AWS. Symbols are not offered, since
    what a test sees would then depend on the machine's debug packages."""
    kept = {name: value for name, value in os.environ.items()
            if not name.startswith(("STACKWELL_", "AWS_")) and not name.lower().endswith("_proxy")}
    return {**kept, "STACKWELL_OFFER_SYMBOLS": "false", **extra}


def run_command(*arguments, env=None, check=True, text=True, **options):
    """Runs `stackwell ARGUMENTS...` to its end."""
    result = subprocess.run([BINARY, *map(str, arguments)], env=environment(**(env or {})), capture_output=True,
                            text=text, timeout=PATIENCE_SECONDS, **options)
    errors = result.stderr if text else result.stderr.decode(errors="replace")
    assert not SANITIZER_REPORT.search(errors), errors
    assert not check or result.returncode == 0, errors
    return result


def with_query(path, parameters):
    """A list repeats its parameter, None leaves it out, and `from_` stands for `from`."""
    pairs = []
    for name, values in parameters.items():
        for value in values if isinstance(values, list) else [values]:
            if value is not None:
                pairs.append((name.rstrip("_"), str(value).lower() if isinstance(value, bool) else value))
    if not pairs:
        return path
    return path + ("&" if "?" in path else "?") + urllib.parse.urlencode(pairs)


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body.decode())

    def ok(self):
        """The JSON of a reply that must be a 200."""
        assert self.status == 200, f"{self.status}: {self.body[:2000]!r}"
        return self.json()

    def problem(self, status):
        """The detail of a reply that must be an error with this status."""
        assert self.status == status, f"{self.status}: {self.body[:2000]!r}"
        assert self.headers["Content-Type"] == "application/problem+json"
        assert self.json()["status"] == status
        return self.json()["detail"]


class Collector:
    """One `stackwell serve` on a free port, with its data and log under `directory`."""

    def __init__(self, directory, *flags, env=None, binary=None):
        self.binary = binary
        self.data = Path(directory) / "data"
        self.log_path = Path(directory) / "collector.log"
        self.flags = flags
        self.env = env or {}
        self.process = None
        self.port = 0
        self.token = None  # sent with every request that has no Authorization of its own
        Path(directory).mkdir(parents=True, exist_ok=True)

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def log(self):
        """All that it has logged, over every run."""
        return self.log_path.read_text(errors="replace")

    def start(self, *flags, same_port=False):
        """Starts it and waits until it listens. Flags, if given, replace the earlier ones."""
        assert self.process is None, "it is already running"
        self.flags = flags or self.flags
        port = self.port if same_port else 0
        command = [self.binary or BINARY, "serve", "--listen", f"127.0.0.1:{port}", "--data", self.data]
        with self.log_path.open("ab") as log:
            earlier = len(self.log())
            self.process = subprocess.Popen([*command, *map(str, self.flags)], env=environment(**self.env),
                                            stdin=subprocess.DEVNULL, stdout=log, stderr=log)

        def listening():
            assert self.process.poll() is None, f"the collector exited:\n{self.log()[earlier:]}"
            return re.search(r"listening on https?://127\.0\.0\.1:(\d+)\D", self.log()[earlier:])

        self.port = int(wait_for(listening, "the collector to listen")[1])
        return self

    def _end(self, signal_number, expected_status):
        process, self.process = self.process, None
        process.send_signal(signal_number)
        try:
            process.wait(PATIENCE_SECONDS)
        finally:
            process.kill()
        assert process.returncode == expected_status, self.log()[-6000:]
        assert not SANITIZER_REPORT.search(self.log()), self.log()[-6000:]

    def stop(self):
        """SIGTERM, which must end it cleanly. This seals the head."""
        self._end(signal.SIGTERM, 0)

    def kill(self):
        self._end(signal.SIGKILL, -signal.SIGKILL)

    @contextlib.contextmanager
    def suspended(self):
        """What is sent meanwhile waits in the kernel, and reaches the collector all at once."""
        self.process.send_signal(signal.SIGSTOP)
        try:
            os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def hold_memory(self, size):
        """A socket whose unfinished upload holds that many bytes, until it is closed."""
        hoarder = socket.create_connection(("127.0.0.1", self.port))
        hoarder.sendall(f"POST /v1/ingest HTTP/1.1\r\nHost: a\r\nContent-Length: {size}\r\n\r\n".encode() +
                        bytes(size - 1))
        wait_for(lambda: self.metrics()["stackwell_memory_bytes"] >= size, "the body to be held")
        return hoarder

    def restart(self, *flags, same_port=False):
        self.stop()
        return self.start(*flags, same_port=same_port)

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_SECONDS)

    def request(self, method, path, body=None, headers=None, **parameters):
        connection = self.connect()
        try:
            bearer = {"Authorization": f"Bearer {self.token}"} if self.token else {}
            connection.request(method, with_query(path, parameters), body, {**bearer, **(headers or {})})
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()

    def get(self, path, **parameters):
        return self.request("GET", path, **parameters)

    def query(self, path, **parameters):
        """The JSON of a query that must succeed, over all time unless `from_` is given."""
        if "from" not in parameters:
            parameters.setdefault("from_", 0)
        return self.get(path, **parameters).ok()

    def upload(self, body, service="test", labels=None, key=None, headers=None, **parameters):
        """Posts bytes, text, a Path or a protobuf message to /v1/ingest, and returns the Reply."""
        if isinstance(body, Path):
            body = body.read_bytes()
        elif isinstance(body, str):
            body = body.encode()
        elif hasattr(body, "SerializeToString"):
            body = body.SerializeToString()
        if labels:
            parameters["label"] = [f"{name}={value}" for name, value in labels.items()]
        headers = {**(headers or {}), **({"Idempotency-Key": key} if key else {})}
        return self.request("POST", "/v1/ingest", body, headers, service=service, **parameters)

    def ingest(self, body, service="test", **options):
        """The JSON of an upload that must succeed."""
        return self.upload(body, service, **options).ok()

    def total(self, type="samples", **parameters):
        return self.query("/v1/top", type=type, **parameters)["total"]

    def metrics(self):
        """Each line of /metrics, by its name and labels as they are written."""
        lines = self.get("/metrics").body.decode().splitlines()
        return {name: float(value) for name, value in (line.rsplit(" ", 1) for line in lines if line[0] != "#")}

    def command(self, name, *arguments, **options):
        """Runs a command that talks to this collector."""
        return run_command(name, "--server", self.url, *arguments, **options)


@dataclass
class Service:
    """Uploads to, and queries of, one service."""

    collector: Collector
    name: str

    def upload(self, body, **options):
        return self.collector.upload(body, self.name, **options)

    def ingest(self, body, **options):
        return self.upload(body, **options).ok()

    def query(self, path, matchers="", **parameters):
        selector = ",".join(filter(None, [f'service_name="{self.name}"', matchers]))
        return self.collector.query(path, selector=f"{{{selector}}}", **parameters)

    def total(self, type="samples", **parameters):
        return self.query("/v1/top", type=type, **parameters)["total"]

    def self_values(self, type="samples", **parameters):
        functions = self.query("/v1/top", type=type, limit=0, **parameters)["functions"]
        return {function["name"]: function["self"] for function in functions if function["self"]}

    def recordings(self):
        return self.query("/v1/recordings")["recordings"]
