"""Runs the roles of a cluster, and the S3 server that they share."""

import json
import secrets
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

from harness import ROOT, Collector, environment, wait_for

SHARDS = 4


class S3Server:
    def __init__(self, directory):
        self.directory = Path(directory)
        self.credentials = {"STACKWELL_S3_ACCESS_KEY": "tests", "STACKWELL_S3_SECRET_KEY": secrets.token_hex(12)}
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/stackwell"
        self.process = None

    def start(self):
        script = ROOT / "deploy/s3/server.sh"
        subprocess.run([script, "--fetch"], check=True)
        with (self.directory / "s3.log").open("ab") as log:
            self.process = subprocess.Popen([script, self.directory, str(self.port)], stdout=log, stderr=log,
                                            env=environment(**self.credentials))

        def serves():
            assert self.process.poll() is None, (self.directory / "s3.log").read_text()
            return self.request("?list-type=2&max-keys=1").returncode == 0

        wait_for(serves, "the S3 server to start")

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None

    def request(self, target, *options):
        return subprocess.run(["curl", "--silent", "--fail", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3",
                               "--user", ":".join(self.credentials.values()), *options, self.url + target],
                              capture_output=True)

    def keys(self, prefix):
        listing = self.request(f"?list-type=2&prefix={prefix.replace('/', '%2F')}")
        assert listing.returncode == 0
        return [key.text for key in ElementTree.fromstring(listing.stdout).findall("{*}Contents/{*}Key")]


class Cluster:
    """Each has its own topics, and its own prefix in the bucket."""

    def __init__(self, directory, broker, s3, *flags):
        self.directory = Path(directory)
        self.broker, self.s3 = broker, s3
        self.name = "c" + secrets.token_hex(4)
        self.flags = ["--kafka-brokers", broker.address, "--bucket", f"{s3.url}/{self.name}", "--shards", SHARDS,
                      "--upload-topic", f"{self.name}.uploads", "--kafka-topic", f"{self.name}.aggregates",
                      "--aggregate-window", "2s", "--max-delay", "3s",
                      *flags]
        self.nodes = {"gateway": [], "builder": [], "querier": []}
        self.gateways, self.builders, self.queriers = self.nodes.values()

    def node(self, role, *flags):
        """One that is not started yet."""
        node = Collector(self.directory / f"{role}-{secrets.token_hex(2)}", "--role", role, *self.flags, *flags,
                         env=self.s3.credentials)
        self.nodes[role].append(node)
        return node

    def start(self, *roles):
        with ThreadPoolExecutor(len(roles)) as threads:
            list(threads.map(Collector.start, [self.node(role) for role in roles]))
        self.settle()
        return self

    def start_pairs(self):
        self.start(*2 * list(self.nodes))
        self.wait_for_balance()
        return self

    def running(self, role):
        return [node for node in self.nodes[role] if node.process]

    def stop(self):
        nodes = [node for role in self.nodes for node in self.running(role)]
        for node in nodes:
            node.process.send_signal(signal.SIGCONT)
        with ThreadPoolExecutor(len(nodes) or 1) as threads:
            list(threads.map(Collector.stop, nodes))

    def wait_for_balance(self, *builders):
        """Until these builders, or all, have every shard between them, and each has some."""
        def balanced():
            counts = [node.metrics()["stackwell_builder_shards"] for node in builders or self.running("builder")]
            return sum(counts) == SHARDS and all(counts)

        wait_for(balanced, "the builders to share the shards")

    def settle(self):
        """Until every querier says that it has all that was acknowledged before this call."""
        now_ns = time.time_ns()

        def is_fresh(querier):
            time.sleep(0.1)
            reply = querier.get("/v1/pauses", selector='{service_name="none"}')
            return reply.status == 200 and reply.json()["coverage"]["complete_until_ns"] >= now_ns

        for querier in self.running("querier"):
            wait_for(lambda: is_fresh(querier), "a querier to catch up")

    def aggregates(self):
        """Each message once, after the builders have sent all. A repeated id must have the same bytes, and no two
        steps may overlap. Release 0.1.0 states no step."""
        for builder in self.running("builder"):
            wait_for(lambda: builder.metrics()["stackwell_builder_aggregates_waiting"] == 0, "the aggregates")
        seen = {}
        for _, value in self.broker.consume(f"{self.name}.aggregates"):
            if (message := json.loads(value))["kind"] != "findings":
                assert seen.setdefault(message["id"], value) == value
        messages = list(map(json.loads, seen.values()))
        steps = sorted({((each["tenant"], each["service_name"], step["epoch"]), each["id"][:16],
                         (step["from_upload"], step["from_part"]), (step["until_upload"], step["until_part"]))
                        for each in messages if (step := each.get("step"))}, key=lambda step: (step[0], step[2]))
        for earlier, later in zip(steps, steps[1:]):
            assert earlier[0] != later[0] or earlier[3] <= later[2]
        return messages

    def keys(self, prefix):
        return [key.removeprefix(f"{self.name}/") for key in self.s3.keys(f"{self.name}/{prefix}")]
