"""Runs a real Kafka broker with deploy/kafka/broker.sh, and reads its topics with kcat."""

import os
import secrets
import subprocess
from pathlib import Path

from harness import PATIENCE_SECONDS, ROOT, wait_for

SCRIPT = ROOT / "deploy/kafka/broker.sh"


class Broker:
    def __init__(self, directory, message_bytes_max=100000, settings=()):
        self.settings = settings
        self.message_bytes_max = message_bytes_max
        self.data = Path(directory) / "data"
        self.log_path = Path(directory) / "broker.log"
        self.password = secrets.token_hex(12)
        self.address = self.sasl_address = "127.0.0.1:0"
        self.process = None

    def start(self):
        """Waits until it serves. After a stop it comes back with the same ports and topics."""
        subprocess.run([SCRIPT, "--fetch"], check=True)
        command = [SCRIPT, "--data", self.data, "--port", self.address.split(":")[1],
                   "--sasl-port", self.sasl_address.split(":")[1], "--set", "num.partitions=2",
                   "--set", f"message.max.bytes={self.message_bytes_max}",
                   *(word for setting in self.settings for word in ("--set", setting))]
        with self.log_path.open("wb") as log:
            self.process = subprocess.Popen(command, env={**os.environ, "BROKER_PASSWORD": self.password},
                                            stdin=subprocess.DEVNULL, stdout=log, stderr=log)

        def started():
            log = self.log_path.read_text(errors="replace")
            assert self.process.poll() is None, f"the broker exited:\n{log}"
            return "Kafka Server started" in log

        wait_for(started, "the broker to start")
        self.address = (self.data / "address").read_text().strip()
        self.sasl_address = (self.data / "sasl-address").read_text().strip()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None

    def consume(self, topic):
        """The key and value of every message in the topic."""
        command = ["kcat", "-C", "-b", self.address, "-t", topic, "-o", "beginning", "-e", "-q",
                   "-X", "fetch.wait.max.ms=20", "-f", "%K %S\n%k%s"]
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=PATIENCE_SECONDS).stdout
        records, at = [], 0
        while at < len(output):
            start = output.index(b"\n", at) + 1
            key_size, value_size = map(int, output[at:start].split())
            at = start + key_size + value_size
            records.append((output[start:start + key_size], output[start + key_size:at]))
        return records
