"""Opens channels of grpcio to a collector."""

import os

# The library would otherwise take part in every fork of the process that runs the tests.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"

import grpc  # noqa: E402

EXPORT = "/opentelemetry.proto.collector.profiles.v1development.ProfilesService/Export"
# Each channel has a connection of its own, and the caller sees every refusal.
OPTIONS = [("grpc.enable_http_proxy", 0), ("grpc.enable_retries", 0), ("grpc.use_local_subchannel_pool", 1)]


def connect(collector, certificate=None):
    address = f"127.0.0.1:{collector.port}"
    if certificate:
        return grpc.secure_channel(address, grpc.ssl_channel_credentials(certificate.read_bytes()), OPTIONS)
    return grpc.insecure_channel(address, OPTIONS)
