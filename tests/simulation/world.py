"""The collector under simulated clocks, and the calls to it. No call may go unanswered for long."""

import http.client
import json
import mmap
import time

from access_tokens import bearer, make_token
from harness import ROOT, Collector, with_query

SECOND = 10**9
# In real time. Only a collector that does not recover reaches it.
PATIENCE_SECONDS = 60


class TooLarge(AssertionError):
    """A 413."""


class Clocks:
    """The simulation's time, and the offsets that make the collector's clocks show it (clocks.c)."""

    def __init__(self, path, start):
        self.now = start
        self.error = 0  # by how many seconds the collector's time of day is wrong
        path.write_bytes(bytes(16))
        with path.open("r+b") as file:
            self.offsets = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")
        self.epoch_ns = start * SECOND - time.monotonic_ns()
        self.advance(0)

    def advance(self, seconds):
        self.now += seconds
        self.offsets[0] = max(self.offsets[0], self.now * SECOND - self.epoch_ns - time.monotonic_ns())
        shown_ns = self.epoch_ns + time.monotonic_ns() + self.offsets[0] + self.error * SECOND
        self.offsets[1] = shown_ns - time.time_ns()


class World:
    def __init__(self, directory, start, tenants, *flags):
        self.clocks = Clocks(directory / "clocks", start)
        self.tokens = {tenant: make_token(directory / "tokens", tenant, "upload,read") for tenant in tenants}
        self.collector = Collector(directory, "--tokens", directory / "tokens", *flags, env={
            "LD_PRELOAD": str(ROOT / "build/tests/simulated-clocks.so"), "SIMULATED_CLOCKS": str(directory / "clocks"),
            "ASAN_OPTIONS": "verify_asan_link_order=0"})
        self.connection = None
        self.refusals = 0

    def start(self):
        self.connection = self.collector.start().connect()

    def begin_call(self, tenant, path, body, parameters):
        self.connection.request("GET" if body is None else "POST", with_query(path, parameters), body,
                                bearer(self.tokens[tenant]))

    def call(self, tenant, path, body=None, **parameters):
        """Tries again, as a client would, until it gets a 200, and returns that reply's body."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                self.begin_call(tenant, path, body, parameters)
                response = self.connection.getresponse()
                status, reply = response.status, response.read()
            except (OSError, http.client.HTTPException) as error:
                assert self.collector.process.poll() is None, "the collector died"
                self.connection.close()
                status, reply = 503, error
            if status == 200:
                return reply
            if status == 413:
                raise TooLarge(f"{path} of {tenant}: {reply}")
            assert status in (429, 503), f"{path} of {tenant} got {status}: {reply}"
            assert time.monotonic() < deadline, f"the collector stays unavailable to {tenant}: {reply}"
            self.refusals += 1
            time.sleep(0.02)

    def query(self, tenant, path, **parameters):
        return json.loads(self.call(tenant, path, **parameters))
