"""A collector that forwards to Kafka, is backed up with uploads not yet aggregated, goes on, and is then restored."""

import shutil

from harness import run_command


def send_across_a_restore(collector, backup, wait_for_delivery, original_adds):
    """Returns the total of all that was ever ingested. The collector's window must be so long that only its starts
    and stops aggregate. Each upload has a digit of its own in the total."""
    values = []

    def upload(count):
        for _ in range(count):
            values.append(10 ** len(values))
            collector.ingest(f"main;work {values[-1]}\n", "restored", time=1_700_000_000)

    def deliver():
        collector.restart()
        wait_for_delivery()

    upload(2)
    run_command("backup", "--data", collector.data, "--to", backup)
    upload(original_adds)
    deliver()
    upload(1)
    deliver()
    collector.stop()
    shutil.rmtree(collector.data)
    shutil.copytree(backup, collector.data)
    collector.start()
    upload(4)  # under numbers that the original has used
    deliver()
    return sum(values)
