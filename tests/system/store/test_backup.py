"""`stackwell backup` of a collector that is taking uploads, sealing and compacting."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import symbol_files
from crash_reports import SYMBOLS, crash, dump, functions_of, settle, submit
from harness import Collector, run_command, wait_for

BACKUPS = 4
UPLOADS_MAX = 50_000  # for each sender, which must outlast the backups however slow they are
MAINTENANCE = ["stackwell_store_seals_total", "stackwell_store_compactions_total"]


def test_a_live_backup_restores_all_that_was_acknowledged_once(start_collector, tmp_path):
    live = start_collector("--head-size", "4KiB")
    symbol_files.send(live, SYMBOLS).ok()
    uploads, crashes, finished = [], [], threading.Event()

    def send_uploads(sender):
        for number in itertools.takewhile(lambda _: not finished.wait(0.02), range(UPLOADS_MAX)):
            name = f"upload_{sender}_{number}"
            live.ingest(f"main;{name} 1\n", f"service-{sender % 2}")
            uploads.append(name)

    def send_crashes():
        for number in itertools.takewhile(lambda _: not finished.wait(0.2), range(200)):
            crashes.append(submit(live, dump(second=number), prod="app"))

    copies = []
    with ThreadPoolExecutor(4) as pool:
        senders = [pool.submit(send_crashes), *(pool.submit(send_uploads, sender) for sender in range(3))]
        try:
            for number in range(BACKUPS):
                before = live.metrics()
                wait_for(lambda: crashes and all(live.metrics()[name] > before[name] for name in MAINTENANCE),
                         "a seal and a compaction")
                copy = Collector(tmp_path / str(number))
                copies.append((copy, set(uploads), list(crashes)))
                assert "No problems found" in run_command("backup", "--data", live.data, "--to", copy.data).stdout
        finally:
            finished.set()
        for sender in senders:
            sender.result()

    for copy, uploads_before, crashes_before in copies:
        copy.start()
        try:
            top = copy.query("/v1/top", type="samples", limit=0)
            counts = {function["name"]: function["self"] for function in top["functions"] if function["self"]}
            assert top["coverage"]["complete"] and set(counts.values()) == {1}
            assert uploads_before <= counts.keys() <= set(uploads)

            settle(copy)
            stored = [each["id"] for each in copy.query("/v1/recordings", selector='{service_name="app"}',
                                                        limit=1000)["recordings"]]
            assert copy.query("/v1/crashes/counts")["count"] == len(set(stored)) == len(stored)
            for details in (crash(copy, crash_id) for crash_id in crashes_before):
                assert functions_of(details["threads"][0]) == ["parse", "load"] and details["attachments"]
            copy.ingest("later 1", "service-0")
            assert copy.total() == len(counts) + 1
        finally:
            copy.stop()


def test_a_backup_needs_data_and_a_new_directory(collector, tmp_path):
    def refusal(*arguments):
        result = run_command("backup", *arguments, check=False)
        assert result.returncode != 0
        return result.stderr

    assert "--to DIR" in refusal("--data", collector.data)
    assert "is not empty" in refusal("--data", collector.data, "--to", collector.data)
    assert "not a Stackwell data directory" in refusal("--data", tmp_path, "--to", tmp_path / "copy")
    assert not (tmp_path / "copy").exists()
