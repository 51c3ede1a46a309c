"""Gives a collector findings without its judges, and receives its webhooks."""

import json
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import BINARY, PATIENCE_SECONDS, wait_for

KINDS = ["regression", "leak", "stutter", "new_crash", "crash_returned", "crash_spike"]
NOW_NS = time.time_ns()
HOUR_NS = 3600 * 10**9


def id_of(cause):
    return f"{cause:032x}"


def finding(cause, kind="regression", service="api", age_hours=0, is_over=False, **members):
    seen_ns = NOW_NS - age_hours * HOUR_NS
    return {"cause": cause, "kind": KINDS.index(kind), "service": service, "function": "validateCart",
            "title": f"title {cause}", "link": "/?view=compare&from=1&until=2", "since_ns": seen_ns - HOUR_NS,
            "seen_ns": seen_ns, "over_ns": seen_ns if is_over else 0, **members}


def report(collector, *findings, tenant="default", days_later=0):
    """Kills the collector, reports to its data, and starts it again."""
    collector.kill()
    program = (collector.binary or BINARY).parents[1] / "tests/report-findings"
    subprocess.run([program, collector.data, tenant, str(days_later)],
                   check=True, input=json.dumps(findings).encode(), timeout=PATIENCE_SECONDS)
    return collector.start(same_port=True)


def listed(collector, **parameters):
    return collector.get("/v1/findings", **parameters).ok()["findings"]


def set_muted(collector, cause, action="mute"):
    return collector.request("POST", f"/v1/findings/{id_of(cause)}/{action}")


class Receiver(ThreadingHTTPServer):
    """Answers with the first of `statuses`, or else with `status`; and never while that is None."""

    def __init__(self):
        self.status, self.statuses, self.requests = 200, [], []
        self.closing = threading.Event()
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                self.body = self.rfile.read(size := int(self.headers["Content-Length"]))
                if len(self.body) < size:
                    return
                self.status = receiver.statuses.pop(0) if receiver.statuses else receiver.status
                receiver.requests.append(self)
                if self.status is None:
                    receiver.closing.wait()
                    return
                self.send_response(self.status)
                self.send_header("Location", "/elsewhere")
                self.end_headers()

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def bodies(self, path="/"):
        return [json.loads(each.body) for each in self.requests if each.status == 200 and each.path == path]

    def events(self, count, path="/"):
        """Waits for that many, without repeats, and gives the name and the cause of each."""
        def distinct():
            return {body["id"]: (body["event"], int(body["finding"]["id"], 16)) for body in self.bodies(path)}

        wait_for(lambda: len(distinct()) >= count, f"{count} events at {path}")
        return list(distinct().values())
