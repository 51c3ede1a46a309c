"""Debian's PostgreSQL, nginx, Redis and Chromium under `stackwell run`, against the kernel's count and against perf."""

import contextlib
import http.client
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from client_harness import Endpoint, text
from harness import BINARY, PATIENCE_SECONDS, wait_for
from process_harness import LIBRARY, batches_of, crashes_in, started

IS_ROOT = os.geteuid() == 0
NOBODY = 65534
AS_USER = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"] if IS_ROOT else []
PERF = ["perf", "record", "--quiet", "--no-buildid", "--no-buildid-cache", "--no-bpf-event", "--event=cpu-clock",
        "--freq=499", "--call-graph=fp,2", "--user-callchains"]


def output_of(*command):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True, cwd="/",
                          timeout=PATIENCE_SECONDS).stdout


def can_connect(path):
    with socket.socket(socket.AF_UNIX) as connection:
        return connection.connect_ex(str(path)) == 0


class Trial:
    """One program's run, in a folder that a user without privileges can reach, since PostgreSQL refuses root."""

    def __init__(self, folder, endpoint):
        self.folder, self.endpoint = folder, endpoint
        for file in BINARY, Path(__file__).with_name("count_cpu.py"):
            shutil.copy(file, folder)
        shutil.copy(LIBRARY, folder / "libstackwell.so.0")
        if IS_ROOT:
            os.chown(folder, NOBODY, NOBODY)
        # Where perf may not look into the kernel, it leaves out the time of system calls, and so cannot be compared.
        trial = subprocess.run([*PERF, "--all-kernel", f"--output={folder}/trial.data", "true"], capture_output=True)
        self.perf = [*PERF, f"--output={folder}/perf.data", "--"] if trial.returncode == 0 else []

    @contextlib.contextmanager
    def running(self, command, stop=0, user=AS_USER):
        folder = self.folder
        with started([*self.perf, *user, folder / "stackwell", "run", "--server", self.endpoint.url, "--rate", 250,
                      "--spool-dir", folder / "spool", "--library", folder / "libstackwell.so.0", "--",
                      "/usr/bin/python3", "-IS", folder / "count_cpu.py", folder / "cpu", int(stop), *command],
                     {"HOME": str(folder)}, cwd=folder) as process:
            yield process
        assert process.ending.status == 0, process.ending.errors
        assert "stackwell run:" not in process.ending.errors

    def rows(self):
        """For each sample: its innermost module and function, its role, and its nanoseconds."""
        for batch in batches_of(self.endpoint):
            for samples in batch.samples:
                for at, stack in enumerate(samples.stacks):
                    leaf = batch.code_frames[batch.stacks.code_frames[stack - 1] - 1]
                    module = Path(text(batch, batch.modules[leaf.module - 1].name)).name if leaf.module else ""
                    function = text(batch, batch.functions[leaf.function - 1].name) if leaf.function else ""
                    if function == "(process exit)":  # perf stops counting where that begins
                        module = function
                    attribute = samples.attributes and samples.attributes[at]
                    role = text(batch, batch.attribute_table[attribute - 1].text) if attribute else ""
                    yield module, function, role, samples.values[0].values[at] * batch.period.value

    def check(self, program, unsampled_max):
        """Returns each role's share. `program` is the name of its file, and the start of its threads' names."""
        def place(module, function):
            """The C library's functions have several names each."""
            return function if module.startswith(program) and function else module.split(".so")[0]

        ours, roles = Counter(), Counter()
        for module, function, role, value in self.rows():
            ours[place(module, function)] += value
            roles[role] += value
        total = ours.total()
        print(f"{total} ns of the kernel's {(self.folder / 'cpu').read_text()}", ours.most_common(8), roles)
        assert total == pytest.approx(int((self.folder / "cpu").read_text()), rel=0.05)
        del ours["(process exit)"]
        assert ours.pop("", 0) <= unsampled_max * total
        assert crashes_in(batches_of(self.endpoint)) == []
        if self.perf:
            theirs = Counter()
            listing = output_of("perf", "script", "--force", f"--input={self.folder}/perf.data", "--max-stack=1",
                                "--no-inline", "--fields=comm,ip,sym,dso")
            for thread, function, module in re.findall(r"^(\S.*)\n\s+[0-9a-f]+ (.*) \((/.*)\)$", listing, re.MULTILINE):
                if not thread.startswith(("sw-", "stackwell", "setpriv")) and "libstackwell" not in module:
                    theirs[place(Path(module).name, re.sub(r"\[unknown\]|@.*", "", function))] += 1
            print(theirs.total(), theirs.most_common(8))
            for name, _ in theirs.most_common(5) + ours.most_common(5):
                assert ours[name] / ours.total() == pytest.approx(theirs[name] / theirs.total(), abs=0.12), name
        return {role: value / total for role, value in roles.items()}


@pytest.fixture
def trial():
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Endpoint()) as endpoint:
        yield Trial(Path(folder), endpoint)


def test_postgresql_with_a_connection_for_each_transaction(trial, installed):
    folder = trial.folder
    shutil.copytree(installed("postgresql-15") / "usr", folder / "usr", symlinks=True)
    programs = folder / "usr/lib/postgresql/15/bin"
    output_of(*AS_USER, programs / "initdb", "--no-sync", "--locale=C", "--username=alice", folder / "data")
    pgbench = [programs / "pgbench", "--host", folder, "--username=alice"]
    with trial.running([programs / "postgres", "-D", folder / "data", "-k", folder, "-h", "", "-F"], signal.SIGINT):
        ready = folder / "data/postmaster.pid"
        wait_for(lambda: ready.exists() and "ready" in ready.read_text(), "the server")
        output_of(*pgbench, "--initialize", "postgres")
        assert "processed: 500/500" in output_of(*pgbench, "-C", "-S", "-t", 500, "postgres")
    assert trial.check("postgres", unsampled_max=0.55)["backend"] > 0.6
    batches = batches_of(trial.endpoint)
    assert len({batch.instance for batch in batches}) < 30
    assert not any(b"alice" in string or b"[local]" in string for batch in batches for string in batch.strings)


def test_nginx_with_workers_that_change_their_user(trial, installed):
    folder = trial.folder
    page = "".join(f"<p>{number * 7919 % 10007}</p>" for number in range(4000))
    (folder / "index.html").write_text(page)
    temporary = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in "client_body proxy fastcgi uwsgi scgi".split())
    (folder / "nginx.conf").write_text(f"""daemon off; worker_processes 2; pid {folder}/pid; events {{}}
        http {{ access_log off; {temporary} gzip on; server {{ listen unix:{folder}/socket; root {folder}; }} }}""")
    command = [installed("nginx") / "usr/sbin/nginx", "-e", "stderr", "-c", folder / "nginx.conf"]
    with trial.running(command, signal.SIGQUIT, user=[]) as process:
        wait_for(lambda: can_connect(folder / "socket"), "the server")
        for request in range(3000):
            with contextlib.closing(http.client.HTTPConnection("nginx")) as connection:
                connection.sock = socket.socket(socket.AF_UNIX)
                connection.sock.connect(str(folder / "socket"))
                connection.request("GET", "/", headers={"Accept-Encoding": "gzip"} if request else {})
                reply = connection.getresponse()
                assert reply.status == 200 and (reply.read() == page.encode()) == (request == 0)
    assert process.ending.errors == ""
    assert trial.check("nginx", unsampled_max=0.15)["worker process"] > 0.7


def test_redis_with_a_background_save(trial):
    folder = trial.folder
    # Debian's redis-server is a link to this file, and its package would start a service.
    (folder / "redis-server").symlink_to(shutil.which("redis-check-rdb"))
    address = ["-s", folder / "socket"]
    with trial.running([folder / "redis-server", "--port", 0, "--unixsocket", folder / "socket", "--save", ""],
                       signal.SIGTERM):
        wait_for(lambda: can_connect(folder / "socket"), "the server")
        output_of("redis-benchmark", *address, "-q", "-n", 300000, "-P", 16, "-r", 300000, "-t", "set,get,zadd")
        output_of("redis-cli", *address, "bgsave")
        wait_for((folder / "dump.rdb").exists, "the save")
        assert output_of("redis-cli", *address, "ping") == "PONG\n"
    assert trial.check("redis", unsampled_max=0.15)["rdb bgsave"] > 0


def test_chromium_with_its_zygote(trial):
    (trial.folder / "page.html").write_text("""<body><script>
        let sum = 0;
        for (let round = 0; round < 40; round++) {
          document.body.innerHTML = "<p>some words".repeat(1000);
          sum += document.body.offsetHeight > 0;
        }
        document.body.textContent = "rounds: " + sum;</script>""")
    command = ["chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
               "--disable-background-networking", "--disable-component-update", "--disable-sync",
               *["--no-sandbox"] * IS_ROOT, f"--user-data-dir={trial.folder}/profile",
               "--dump-dom", f"file://{trial.folder}/page.html"]
    with trial.running(command, user=[]) as process:
        pass
    assert "rounds: 40" in process.ending.output
    trial.check("chromium", unsampled_max=0.5)
