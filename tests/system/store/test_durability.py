"""What a 200 promises, against SIGKILL, a torn journal and a second collector."""

import http.client
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from harness import run_command, wait_for, with_query
from native_builder import Batch
from pprof_builder import pprof

KILLS = 50
SENDERS = 6
START = 1_700_000_000


def journal_files(collector):
    return sorted(path for path in (collector.data / "journal").iterdir() if path.stat().st_size)


def test_a_second_collector_cannot_use_the_same_data(collector):
    for command in ["serve", "--listen", "127.0.0.1:0"], ["verify"]:
        result = run_command(*command, "--data", collector.data, check=False)
        assert result.returncode == 1 and str(collector.data) in result.stderr
    collector.ingest("f 1")


def test_sigterm_empties_the_journal(collector):
    collector.ingest("f 3")
    assert journal_files(collector)
    collector.stop()
    assert journal_files(collector) == []
    assert collector.start().total() == 3


def test_a_torn_write_loses_only_itself(collector):
    collector.ingest("f 1", key="whole")
    [path] = journal_files(collector)
    whole = path.read_bytes().rstrip(b"\0")
    collector.ingest("g 10", key="torn")
    collector.kill()
    content = path.read_bytes().rstrip(b"\0")
    path.write_bytes(content[:(len(whole) + len(content)) // 2])

    assert "No problems" in run_command("verify", "--data", collector.data).stdout
    assert collector.start().total() == 1
    assert not collector.ingest("g 10", key="torn")["duplicate"]
    collector.kill()
    assert collector.start().total() == 11


def numbered_upload(sender, number):
    """Its function is its own, so that a loss cannot hide behind a double count. Each kind of identity takes turns."""
    name = f"upload_{sender}_{number}"
    samples = [(f"main;{name}", 1), ("main;shared", 2)]
    if number % 3 == 0:
        return name, Batch(batch_id=name).add_samples(samples).SerializeToString(), {}
    if number % 3 == 1:
        return name, pprof(samples, time_ns=(START + number) * 10**9), {}
    return name, "".join(f"{stack} {value}\n" for stack, value in samples).encode(), {"Idempotency-Key": name}


def test_every_acknowledged_upload_counts_once_through_fifty_kills(start_collector):
    collector = start_collector("--head-size", "4KiB")
    running, finished = threading.Event(), threading.Event()
    acknowledged = []

    def is_acknowledged(sender, body, headers):
        connection = collector.connect()
        try:
            connection.request("POST", with_query("/v1/ingest", {"service": f"service-{sender % 2}"}), body, headers)
            status = connection.getresponse().status
        except (OSError, http.client.HTTPException):
            return False
        finally:
            connection.close()
        assert status in (200, 503)
        return status == 200

    def send(sender):
        chance = random.Random(sender)
        number = 0
        while not finished.is_set():
            name, body, headers = numbered_upload(sender, number)
            wait_for(lambda: running.wait(1) and is_acknowledged(sender, body, headers), f"{name} to be stored")
            acknowledged.append(name)
            number += 1
            # A client that never saw an older reply. If it had been lost, this would hide that, so it must be known.
            if chance.random() < 0.2:
                _, body, headers = numbered_upload(sender, chance.randrange(number))
                try:
                    assert collector.ingest(body, f"service-{sender % 2}", headers=headers)["duplicate"]
                except (OSError, http.client.HTTPException):
                    pass

    moments = random.Random(2)
    maintenance = {"stackwell_store_seals_total": 0, "stackwell_store_compactions_total": 0}
    with ThreadPoolExecutor(SENDERS) as pool:
        senders = [pool.submit(send, sender) for sender in range(SENDERS)]
        try:
            for kill in range(KILLS):
                running.set()
                if kill % 25 == 0:
                    wait_for(lambda: all(map(collector.metrics().get, maintenance)), "a seal and a compaction")
                wanted = len(acknowledged) + moments.randrange(16)
                wait_for(lambda: len(acknowledged) >= wanted or any(each.done() for each in senders), "uploads")
                metrics = collector.metrics()
                maintenance = {name: count + metrics[name] for name, count in maintenance.items()}
                time.sleep(moments.random() * 0.02)
                collector.kill()
                running.clear()
                collector.start()
        finally:
            finished.set()
            running.set()
        for sender in senders:
            sender.result()

    assert all(maintenance.values()), "the kills must also fall among seals and compactions"
    expected = {"main": 0, "shared": 2 * len(acknowledged), **dict.fromkeys(acknowledged, 1)}
    for _ in range(2):
        top = collector.query("/v1/top", type="samples", limit=0)
        assert {function["name"]: function["self"] for function in top["functions"]} == expected
        assert top["coverage"]["complete"]
        collector.stop()
        assert "No problems" in run_command("verify", "--data", collector.data).stdout
        collector.start()


def test_whatever_is_acknowledged_can_be_sealed_and_recovered_within_any_memory_limit(start_collector):
    """Sealing an upload that is all new symbols takes more memory than accepting it."""
    collector = start_collector("--max-memory", "32MiB")
    accepted = 0

    def final_reply(body):
        """A 503 says to try again: what earlier work held may not have been freed yet."""
        reply = collector.upload(body)
        return reply if reply.status != 503 else None

    for lines in range(16_000, 48_000, 4_000):
        body = "".join(f"f{number};g{number} 1\n" for number in range(lines))
        reply = wait_for(lambda: final_reply(body), f"{lines} lines to be stored or refused for good")
        assert reply.status in (200, 413)
        accepted += lines if reply.status == 200 else 0
        wait_for(lambda: collector.metrics()["stackwell_store_head_bytes"] == 0, "the head to be sealed")
        wait_for(lambda: collector.metrics()["stackwell_store_maintenance_due"] == 0, "maintenance to end")
    assert reply.status == 413 and accepted > 0

    collector.restart("--max-memory", "1GiB", "--head-size", "200MiB")
    collector.ingest("".join(f"h{number};i{number} 1\n" for number in range(60_000)))
    collector.kill()
    collector.start("--max-memory", "16MiB").restart("--max-memory", "1GiB")
    assert collector.total() == accepted + 60_000
