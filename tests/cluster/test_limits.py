"""--max-disk and --tenant-services bound a cluster as they do one process."""

import random

import pytest

from crash_reports import FORM, dump, form
from harness import wait_for

CAP = 1 << 20


@pytest.fixture(scope="module")
def cluster(new_cluster):
    return new_cluster("--shards", 2, "--max-delay", "1s", "--max-disk", CAP, "--tenant-services", 3).start(
        "gateway", "builder", "querier")


def test_services_are_limited_across_processes(cluster):
    gateway, querier = cluster.gateways[0], cluster.queriers[0]
    for service in "desk", "second", "third":
        gateway.ingest("main;work 1", service)
    assert "has data of 3 services" in gateway.upload("main;work 1", "fourth").problem(413)
    cluster.settle()
    gateway.restart()
    assert "--tenant-services" in gateway.upload("main;work 1", "fourth").problem(413)
    gateway.ingest("main;work 1", "third")
    cluster.settle()
    assert querier.total() == 4


def test_symbols_take_at_most_half(cluster):
    def upload(node, number):
        names = random.Random(number)
        return node.request("POST", "/v1/symbols", f"MODULE Linux x86_64 {number:032X}0 app\n" + "".join(
            f"PUBLIC {16 * (line + 1):x} 0 f{names.randbytes(100).hex()}\n" for line in range(500)))

    replies = [upload(cluster.gateways[0], number) for number in range(1, 14)]
    assert replies[0].status == 200 and "half of --max-disk" in replies[-1].problem(413)
    assert "half of --max-disk" in upload(cluster.queriers[0].restart(), 99).problem(413)


def test_the_oldest_crash_reports_go(cluster):
    gateway = cluster.gateways[0]
    noise = random.Random(1)
    too_large = form(dump(), {"app.log": noise.randbytes(CAP // 3)}, prod="desk")
    assert "a quarter of --max-disk" in gateway.request("POST", "/submit", too_large, FORM).problem(413)
    ids = []
    for _ in range(7):
        body = form(dump(), {"app.log": noise.randbytes(CAP // 5)}, prod="desk")

        def taken():
            reply = gateway.request("POST", "/submit", body, FORM)
            assert reply.status in (200, 503), reply.body
            return reply.status == 200 and reply.body.decode()

        ids.append(wait_for(taken, "room in the inbox").replace("-", ""))
        wait_for(lambda: not cluster.keys("files/inbox/"), "the report to be processed")
    wait_for(lambda: {key.split("/")[-1] for key in cluster.keys("files/reports/")} & set(ids) == set(ids[-4:]),
             "only the newest reports to be left")
