"""Holds a program's profile under `stackwell run` against the kernel's count and against perf."""

import contextlib
import http.client
import os
import re
import shutil
import socket
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from client_harness import text
from harness import BINARY, PATIENCE_SECONDS
from process_harness import LIBRARY, batches_of, crashes_in, started

IS_ROOT = os.geteuid() == 0
NOBODY = 65534
AS_USER = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"] if IS_ROOT else []
# At a lower rate, every short process would get its one sample from perf at the same point of its life.
PERF = ["perf", "record", "--quiet", "--no-buildid", "--no-buildid-cache", "--no-bpf-event", "--event=cpu-clock",
        "--freq=3989", "--call-graph=fp,2", "--user-callchains"]


def output_of(*command):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True, cwd="/",
                          timeout=PATIENCE_SECONDS).stdout


def can_connect(path):
    with socket.socket(socket.AF_UNIX) as connection:
        return connection.connect_ex(str(path)) == 0


def nginx_command(installed, folder):
    """For two workers that serve the folder, at its file "socket"."""
    page = "".join(f"<p>{number * 7919 % 10007}</p>" for number in range(4000))
    (folder / "index.html").write_text(page)
    temporary = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in "client_body proxy fastcgi uwsgi scgi".split())
    (folder / "nginx.conf").write_text(f"""daemon off; worker_processes 2; pid {folder}/pid; events {{}}
        http {{ access_log off; {temporary} gzip on; server {{ listen unix:{folder}/socket; root {folder}; }} }}""")
    return [installed("nginx") / "usr/sbin/nginx", "-e", "stderr", "-c", folder / "nginx.conf"]


def request_page(folder, path, encoding):
    with contextlib.closing(http.client.HTTPConnection("nginx")) as connection:
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.connect(str(folder / "socket"))
        connection.request("GET", path, headers={"Accept-Encoding": encoding})
        reply = connection.getresponse()
        assert reply.status == 200
        return reply.read()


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
        unsampled = ours.pop("", 0)
        assert unsampled <= unsampled_max * total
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
                # A child starts in the C library, before we can sample it: only perf names that time.
                unseen = unsampled if name == "libc" else 0
                least, most = ours[name] / ours.total(), (ours[name] + unseen) / (ours.total() + unseen)
                assert least - 0.12 <= theirs[name] / theirs.total() <= most + 0.12, name
        return {role: value / total for role, value in roles.items()}
