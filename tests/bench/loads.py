"""Makes and sends loads, through the generator in load/."""

import json
import os
import re
import subprocess
import time
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from expected import Expected, Failure

SECOND_NS = 10**9
UPLOAD_INTERVAL_NS = 10 * SECOND_NS


def run_generator(kind: str, command: list[object], *files: int) -> Any:
    result = subprocess.run(list(map(str, command)), pass_fds=files, capture_output=True)
    if result.returncode != 0:
        raise Failure(f"{kind} load: {result.stderr.decode(errors='replace').strip()}")
    return json.loads(result.stdout.decode(errors="replace"))


@dataclass
class Sent:
    """Times are on the monotonic clock."""

    wall_ns: int
    cpu_ns: int
    refusals: int
    due_ns: list[int]
    latency_ns: list[int]

    @property
    def per_second(self) -> float:
        return len(self.latency_ns) * SECOND_NS / self.wall_ns


class Load:
    """Uploads that wait in memory, so that reading them never competes for the disk that is being measured."""

    def __init__(self, program: Path, kind: str, *arguments: object) -> None:
        self.program = program
        self.kind = kind
        self.pack = open(os.memfd_create(kind), "rb")
        self.facts = self._run(kind, *arguments)
        self.uploads: int = self.facts["uploads"]
        self.body_bytes: int = self.facts["body_bytes"]
        self.from_seconds = 0
        self.until_seconds = int(time.time()) + 3600
        self._services = {service["name"]: service for service in self.facts["services"] if service["stacks"]}
        self.expected = {name: Expected(f"{name} in the {kind} load", self._stacks(name)) for name in self._services}

    def _run(self, command: str, *arguments: object) -> Any:
        pack = self.pack.fileno()
        return run_generator(self.kind, [self.program, command, f"/proc/self/fd/{pack}", *arguments], pack)

    def _stacks(self, service: str, even_only: bool = False) -> Counter[tuple[str, ...]]:
        names = self._services[service]["names"]
        stacks: Counter[tuple[str, ...]] = Counter()
        for even_ns, odd_ns, *stack in self._services[service]["stacks"]:
            stacks[tuple(map(names.__getitem__, reversed(stack)))] += even_ns + (0 if even_only else odd_ns)
        return stacks

    def expected_of_even_instances(self) -> Expected:
        stacks: Counter[tuple[str, ...]] = Counter()
        for service in self._services:
            stacks.update(self._stacks(service, even_only=True))
        return Expected(f"the even instances in the {self.kind} load", stacks)

    def files(self, service: str) -> list[str]:
        return list(self._services[service]["files"])

    def send(self, host: str, port: int, connections: int, per_second: int = 0, insist: bool = False) -> Sent:
        """A refusal is a failure, unless `insist` has the upload sent again."""
        return Sent(**self._run("insist" if insist else "send", host, port, connections, per_second))

    def inflate_ns(self, bodies: int) -> float:
        timing = self._run("inflate", bodies)
        return float(timing["cpu_ns"] / timing["count"])


class Generator:
    """Each folder directly under `folder` is a service, and so are the files that lie in `folder` itself."""

    def __init__(self, program: Path, folder: Path) -> None:
        self.program = program
        self.folder = folder.resolve()

    @cached_property
    def files(self) -> list[str]:
        """Not listed until a load needs them: the measures of the client libraries do not."""
        named = []
        for path in filter(Path.is_file, self.folder.rglob("*")):
            service = self.folder.name if path.parent == self.folder else path.relative_to(self.folder).parts[0]
            named.append(f"{re.sub('[^A-Za-z0-9_-]', '_', service)[:100]}={path}")
        if not named:
            raise Failure(f"there are no profiles in {self.folder}. Pass a folder of pprof CPU profiles, with a folder"
                          " in it for each service: make bench BENCH='--profiles FOLDER'")
        return sorted(named)

    def real(self) -> Load:
        return Load(self.program, "real", *self.files)

    def fleet(self, instances: int, uploads: int, from_seconds: int | None = None) -> Load:
        """By default, the last upload ends now."""
        seconds = -(-uploads // instances) * UPLOAD_INTERVAL_NS // SECOND_NS
        from_seconds = from_seconds or int(time.time()) - seconds
        load = Load(self.program, "fleet", uploads, instances, from_seconds * SECOND_NS, *self.files)
        load.from_seconds, load.until_seconds = from_seconds, from_seconds + seconds
        return load

    def timeline(self, instances: int, records: int) -> Load:
        return Load(self.program, "timeline", records, instances, time.time_ns() - 600 * SECOND_NS, *self.files)
