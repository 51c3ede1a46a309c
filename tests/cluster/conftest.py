"""A real broker and a real S3 server for all of these tests, and clusters on them."""

import contextlib
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[1] / "system/support"))
pytest.register_assert_rewrite("harness", "cluster_harness")

from cluster_harness import Cluster, S3Server  # noqa: E402
from kafka_broker import Broker  # noqa: E402


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """Its plain listener may do anything, and the user of its SASL listener only what an ACL allows."""
    started = Broker(tmp_path_factory.mktemp("broker"), message_bytes_max=1048588,
                     settings=["authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
                               "super.users=User:ANONYMOUS"])
    try:
        started.start()
        yield started
    finally:
        started.kill()


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    started = S3Server(tmp_path_factory.mktemp("s3"))
    try:
        started.start()
        yield started
    finally:
        started.kill()


@pytest.fixture(scope="module")
def new_cluster(tmp_path_factory, broker, s3):
    """`new_cluster(*flags)` gives a cluster with no processes yet. Those that it gets must stop cleanly."""
    with contextlib.ExitStack() as cleanup:
        def make(*flags):
            cluster = Cluster(tmp_path_factory.mktemp("cluster"), broker, s3, *flags)
            cleanup.callback(cluster.stop)
            return cluster

        yield make


@pytest.fixture(scope="module")
def cluster(new_cluster):
    return new_cluster().start_pairs()
