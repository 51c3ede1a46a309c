"""The soak's senders of OTLP over gRPC."""

import itertools
import sys
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from expected import Failure
from servers import Collector

sys.path.append(str(Path(__file__).resolve().parents[1] / "system/support"))

from grpc_client import EXPORT, connect, grpc  # type: ignore[import]  # noqa: E402
from otlp_builder import dictionary, resource  # type: ignore[import]  # noqa: E402

SERVICE = "grpc"
CONNECTIONS = 4
SENDERS = 16
PAUSE_SECONDS = 0.25
DEADLINE_SECONDS = 120
# What an OpenTelemetry Collector sends again, even with no RetryInfo.
IN_DOUBT = "CANCELLED", "DEADLINE_EXCEEDED", "UNAVAILABLE"


class GrpcSenders:
    def __init__(self) -> None:
        self.numbers = itertools.count(1)
        self.outcomes: list[tuple[str, int]] = []  # each call's status, and what its export adds to the total

    def export(self, call: Callable[..., bytes]) -> None:
        """As over HTTP, a refused export is given up, and one with no answer is sent again until it is stored."""
        number = next(self.numbers)
        message = resource({"service.name": SERVICE}, [{"values": [number]}]) + dictionary("v1.10")
        is_in_doubt = False
        while True:
            status, is_refused = "OK", False
            try:
                call(message, timeout=DEADLINE_SECONDS, compression=grpc.Compression.Gzip)
            except grpc.RpcError as error:
                status = error.code().name
                is_refused = b"RetryInfo" in dict(error.trailing_metadata() or ()).get("grpc-status-details-bin", b"")
                if status not in (("UNAVAILABLE", "RESOURCE_EXHAUSTED") if is_refused else IN_DOUBT):
                    raise Failure(f"an export over gRPC got {status}: {error.details()}") from error
                is_in_doubt |= not is_refused
            self.outcomes.append((status, number))
            if status == "OK" or not is_in_doubt:
                return
            time.sleep(1)

    def send(self, collector: Collector, goes_on: Callable[[], bool]) -> None:
        def keep_sending(call: Callable[..., bytes]) -> None:
            while goes_on():
                self.export(call)
                time.sleep(PAUSE_SECONDS)

        channels = [connect(collector) for _ in range(CONNECTIONS)]
        with ThreadPoolExecutor(SENDERS) as pool:
            list(pool.map(keep_sending, (channels[at % CONNECTIONS].unary_unary(EXPORT) for at in range(SENDERS))))
        for channel in channels:
            channel.close()

    def statuses(self) -> Counter[str]:
        return Counter(status for status, _ in self.outcomes)

    def total(self) -> int:
        return sum(number for status, number in self.outcomes if status == "OK")
