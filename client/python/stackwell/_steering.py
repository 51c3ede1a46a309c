"""The orders that ride on the collector's replies."""

from __future__ import annotations

import json
import re
import time
from typing import NamedTuple

from ._options import Options

INTERVAL_NS_MIN = 10**8


class Plan(NamedTuple):
    """What the client should be doing."""

    enabled: bool
    rate: int
    upload_interval_ns: int
    order: str = ""


class Steering:
    """The upload thread listens, and any thread may ask."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._usual = Plan(True, options.rate, options.upload_interval_ns)
        self._capture = self._usual, 0

    def plan(self) -> Plan:
        capture, until_ns = self._capture
        return capture if time.monotonic_ns() < until_ns else self._usual

    def listen(self, reply: bytes) -> None:
        """A reply that is not understood changes nothing."""
        if not self._options.steering:
            return
        try:
            steering = json.loads(reply)["steering"]
            usual = self._usual._replace(enabled=steering.get("enabled") is not False)
            order = steering.get("capture")
            capture = usual, 0
            if order and usual.enabled:
                if not re.fullmatch(r"[\w-]{1,64}", order["id"], re.ASCII):
                    return
                interval_ns = int(order.get("upload_interval_ms", 0)) * 10**6 or usual.upload_interval_ns
                capture = (Plan(True, max(1, min(int(order["rate"]), self._options.max_rate)),
                                max(INTERVAL_NS_MIN, min(interval_ns, usual.upload_interval_ns)), order["id"]),
                           time.monotonic_ns() + int(order["remaining_ms"]) * 10**6)
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
            return
        self._usual, self._capture = usual, capture

    def header(self, library: str, state: str) -> str:
        plan = self.plan()
        ceiling = f"max_rate={self._options.max_rate}" if self._options.steering else "steering=off"
        order = f"; order={plan.order}" if plan.order else ""
        return f"library={library}; state={state}; rate={plan.rate}; {ceiling}{order}"
