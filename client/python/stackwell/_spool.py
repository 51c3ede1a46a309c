"""Batches on disk, one to a file, for when the collector is away.

A file's name holds all that is needed to order, count and evict it, so processes can share a folder without a lock: if
two send the same batch, its id makes it count once. The JavaScript library uses the same names.
"""

from __future__ import annotations

import contextlib
import os
import re
import time
from typing import NamedTuple

from ._batch import Counts

FILES_MAX = 4096
ABANDONED_SECONDS = 600

# Unix microseconds, the writer, bytes, samples, spans and other records.
_NAME = re.compile(r"(\d{16})-([0-9a-f]{16})-(\d+)-(\d+)-(\d+)-(\d+)\.recording\.gz(\.part)?")


class Spooled(NamedTuple):
    name: str
    size: int
    counts: Counts
    own: bool


class Spool:
    def __init__(self, folder: str, bytes_max: int) -> None:
        self._folder, self._bytes_max = os.path.abspath(folder), bytes_max
        self._writer = os.urandom(8).hex()
        self._latest_us = 0
        try:
            os.makedirs(self._folder, mode=0o700, exist_ok=True)
        except OSError as error:
            raise ValueError(f"spool_dir (STACKWELL_SPOOL_DIR): cannot make {folder}: {error.strerror}") from None

    def files(self) -> list[Spooled]:
        """Oldest first."""
        found = []
        with contextlib.suppress(OSError):
            for parts in filter(None, map(_NAME.fullmatch, sorted(os.listdir(self._folder)))):
                file = Spooled(parts[0], int(parts[3]), Counts(*map(int, parts.group(4, 5, 6))),
                               parts[2] == self._writer)
                if not parts[7]:
                    found.append(file)
                elif int(parts[1]) / 1e6 < time.time() - ABANDONED_SECONDS:
                    self.remove(file)
        return found

    def write(self, body: bytes, counts: Counts) -> Counts:
        """Returns what was evicted to make room. Raises OSError, having evicted nothing."""
        if len(body) > self._bytes_max:
            raise OSError("the batch is larger than spool_size")
        self._latest_us = max(self._latest_us + 1, time.time_ns() // 1000)
        name = "-".join(map(str, (f"{self._latest_us:016}", self._writer, len(body), *counts))) + ".recording.gz"
        path = os.path.join(self._folder, name)
        try:
            with open(f"{path}.part", "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(body)
            os.rename(f"{path}.part", path)
        finally:
            with contextlib.suppress(OSError):
                os.unlink(f"{path}.part")
        evicted, size = Counts(), 0
        for number, spooled in enumerate(reversed(self.files())):
            size += spooled.size
            if (size > self._bytes_max or number >= FILES_MAX) and self.remove(spooled):
                evicted = evicted.plus(spooled.counts)
        return evicted

    def read(self, spooled: Spooled) -> bytes | None:
        try:
            with open(os.path.join(self._folder, spooled.name), "rb") as file:
                return file.read(spooled.size)
        except OSError:
            return None

    def remove(self, spooled: Spooled) -> bool:
        try:
            os.unlink(os.path.join(self._folder, spooled.name))
        except OSError:
            return False
        return True
