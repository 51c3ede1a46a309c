"""The servers under measurement: Stackwell, which the benchmark starts, and a Pyroscope that is already running."""

import http.client
import json
import os
import re
import signal
import subprocess
import time
import urllib.parse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from expected import Failure

PATIENCE_SECONDS = 900


def wait_until(condition: Callable[[], object], what: str, pause_seconds: float = 0.01) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise Failure(f"gave up waiting for {what}")
        time.sleep(pause_seconds)


class Server:
    host = "127.0.0.1"
    port = 0
    pid = 0
    shift_seconds = 0  # by which its data, and so each query, is dated later than the others'

    def request(self, path: str, body: dict[str, Any] | bytes | None = None) -> tuple[bytes, float]:
        """The reply, and the nanoseconds from sending the request to its last byte."""
        connection = http.client.HTTPConnection(self.host, self.port, timeout=PATIENCE_SECONDS)
        try:
            connection.connect()
            start_ns = time.monotonic_ns()
            if body is None:
                connection.request("GET", path)
            elif isinstance(body, bytes):
                connection.request("POST", path, body)
            else:
                connection.request("POST", path, json.dumps(body).encode(), {"Content-Type": "application/json"})
            response = connection.getresponse()
            reply = response.read()
            elapsed_ns = time.monotonic_ns() - start_ns
        except (OSError, http.client.HTTPException) as error:
            raise Failure(f"{self.host}:{self.port}{path}: {error}") from error
        finally:
            connection.close()
        if response.status != 200:
            raise Failure(f"{path} answered {response.status}: {reply[:1000].decode(errors='replace')}")
        return reply, elapsed_ns

    def metrics(self) -> dict[str, float]:
        """Each metric, summed over its labels."""
        sums: dict[str, float] = {}
        for name, value in re.findall(r"^(\w+).* (\S+)$", self.request("/metrics")[0].decode(), re.MULTILINE):
            sums[name] = sums.get(name, 0) + float(value)
        return sums

    def cpu_ns(self) -> float:
        """User and system time of all its threads."""
        user, system = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) * 1e9 / os.sysconf("SC_CLK_TCK")

    def exact_cpu_ns(self) -> int:
        """The same to the nanosecond, from the clock that clock_getcpuclockid names. Only while it runs."""
        return time.clock_gettime_ns(~self.pid << 3 | 2)

    def memory_bytes(self, name: str) -> int:
        """VmRSS, or its peak VmHWM. 0 once the process has exited."""
        found = re.search(rf"^{name}:\s+(\d+) kB", Path(f"/proc/{self.pid}/status").read_text(), re.MULTILINE)
        return int(found[1]) * 1024 if found else 0


class Collector(Server):
    """`with collector:` runs it. It can be run again on the same data."""

    def __init__(self, binary: Path, directory: Path, flags: list[str]) -> None:
        self.binary = binary
        self.data = directory / "data"
        self.log = directory / "collector.log"
        self.command = [str(binary), "serve", "--listen", f"{self.host}:0", "--data", str(self.data), *flags]
        self.environment: dict[str, str] = {}
        self.stop_cpu_ns = 0.0
        self.peak_bytes = 0

    def __enter__(self) -> "Collector":
        environment = {name: value for name, value in os.environ.items() if not name.startswith("STACKWELL_")}
        with self.log.open("w") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, env=environment | self.environment)
        self.pid = self.process.pid
        try:
            wait_until(self._is_listening, "the collector to start")
        except BaseException:
            self._kill()
            raise
        return self

    def _is_listening(self) -> bool:
        if self.process.poll() is not None:
            raise Failure(f"the collector did not start:\n{self.log.read_text()}")
        found = re.search(r"listening on http://[\d.]+:(\d+)\D", self.log.read_text())
        self.port = int(found[1]) if found else 0
        return bool(found)

    def _has_exited(self) -> bool:
        """Leaves the process unreaped, so that /proc still tells its CPU time."""
        self.peak_bytes = max(self.peak_bytes, self.memory_bytes("VmHWM"))
        return os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None

    def _kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            if failure is None:
                before_ns, self.peak_bytes = self.cpu_ns(), self.memory_bytes("VmHWM")
                os.kill(self.pid, signal.SIGTERM)
                wait_until(self._has_exited, "the collector to stop", 0.002)
                self.stop_cpu_ns = self.cpu_ns() - before_ns
        finally:
            self._kill()
        if self.process.returncode not in (0, -signal.SIGKILL if failure else 0):
            raise Failure(f"the collector exited with {self.process.returncode}:\n{self.log.read_text()[-4000:]}")

    def maintenance(self) -> tuple[bool, int, int]:
        """Whether any is running or due, then the seals and compactions so far."""
        metrics = self.metrics()
        if metrics["stackwell_store_maintenance_failures_total"]:
            raise Failure(f"sealing or compaction failed:\n{self.log.read_text()[-4000:]}")
        return (bool(metrics["stackwell_store_maintenance_due"]), int(metrics["stackwell_store_seals_total"]),
                int(metrics["stackwell_store_compactions_total"]))

    def settle(self) -> None:
        wait_until(lambda: not self.maintenance()[0], "sealing and compaction", 0.05)

    def query(self, route: str, parameters: dict[str, object]) -> tuple[Any, float]:
        reply, elapsed_ns = self.request(f"/v1/{route}?{urllib.parse.urlencode(parameters)}")
        return json.loads(reply), elapsed_ns

    def data_bytes(self) -> int:
        return sum(path.stat().st_size for path in self.data.rglob("*") if path.is_file())


class Pyroscope(Server):
    """One process with the v2 storage, fresh: its peak memory cannot be reset."""

    def __init__(self, url: str, pid: int) -> None:
        address = urllib.parse.urlsplit(url)
        if address.scheme != "http" or not address.hostname or not Path(f"/proc/{pid}").is_dir():
            raise Failure("PEER_URL must be like http://127.0.0.1:4040, and PEER_PID a process on this machine")
        self.host, self.port, self.pid = address.hostname, address.port or 80, pid
        self.request("/ready")

    def settle(self, quiet_seconds: float) -> tuple[float, int]:
        """Waits that long past its last compaction job. Returns its CPU time as that ended, and the count of jobs."""
        busy_at, cpu_ns, completed = time.monotonic(), self.cpu_ns(), 0.0

        def is_quiet() -> bool:
            nonlocal busy_at, cpu_ns, completed
            metrics = self.metrics()
            earlier, completed = completed, metrics.get("pyroscope_compaction_worker_jobs_completed_total", 0)
            if (completed != earlier or metrics.get("pyroscope_compaction_worker_jobs_in_progress")
                    or metrics.get("pyroscope_metastore_compaction_scheduler_queue_jobs")):
                busy_at, cpu_ns = time.monotonic(), self.cpu_ns()
            return time.monotonic() - busy_at >= quiet_seconds

        wait_until(is_quiet, "Pyroscope's compaction", 2)
        return cpu_ns, int(completed)

    def flame(self, service: str, from_seconds: int, until_seconds: int, max_nodes: int) -> tuple[int, float]:
        """The flame graph's total, and the time taken."""
        reply, elapsed_ns = self.request("/querier.v1.QuerierService/SelectMergeStacktraces", {
            "profileTypeID": "process_cpu:cpu:nanoseconds:cpu:nanoseconds",
            "labelSelector": f'{{service_name="{service}"}}',
            "start": from_seconds * 1000, "end": until_seconds * 1000, "maxNodes": max_nodes})
        return int(json.loads(reply)["flamegraph"].get("total", 0)), elapsed_ns
