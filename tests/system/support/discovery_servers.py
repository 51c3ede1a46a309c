"""Small servers that stand for Kubernetes's API server, and for Go programs."""

import collections
import contextlib
import http.server
import json
import queue
import threading
import time
import urllib.parse

from harness import wait_for
from pprof_builder import pprof


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        with contextlib.suppress(OSError):
            self.server.answer(self)

    def begin(self, status=200, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *arguments):
        pass


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class Program(Server):
    """It has three goroutines, at whatever path it is asked; or it sends `body`, if that is set."""

    def __init__(self):
        super().__init__()
        self.paths = collections.Counter()
        self.body = None

    def answer(self, request):
        self.paths[request.path] += 1
        request.begin()
        request.wfile.write(self.body or pprof([("main;idle", 3)], [("goroutine", "count")], time.time_ns()))


class ApiServer(Server):
    """Lists `pods` at version 100. A watch sends what is put in `events`, until that is None."""

    def __init__(self):
        super().__init__()
        self.pods = []
        self.events = queue.Queue()
        self.token = "first"
        self.requests = []
        self.refusals = []  # the statuses of the next replies; None for a usual one

    def __exit__(self, *exception):
        self.events.put(None)
        super().__exit__(*exception)

    def answer(self, request):
        path, _, query = request.path.partition("?")
        asked = dict(urllib.parse.parse_qsl(query), path=path)
        if request.headers["Authorization"] != f"Bearer {self.token}":
            return request.begin(401)
        refusal = self.refusals.pop(0) if self.refusals else None
        self.requests.append(asked)
        if refusal:
            return request.begin(refusal)
        request.begin()
        if "watch" in asked:
            for event in iter(self.events.get, None):
                line = json.dumps(event).encode() + b"\n"
                request.wfile.write(line[:20])
                request.wfile.write(line[20:])
            return
        start = int(asked.get("continue", "a+/=0")[4:])
        end = start + int(asked["limit"])
        metadata = {"resourceVersion": "100", **({"continue": f"a+/={end}"} if end < len(self.pods) else {})}
        request.wfile.write(json.dumps({"kind": "PodList", "metadata": metadata,
                                        "items": self.pods[start:end]}).encode())


def pod(name, annotations, labels=None, containers=None, address="127.0.0.1", phase="Running", **spec):
    return {"metadata": {"name": name, "namespace": "shop", "resourceVersion": "101", "annotations": annotations,
                         "labels": labels or {}},
            "spec": {"containers": containers or [{"name": "app", "image": "registry:5000/app"}], **spec},
            "status": {"phase": phase, "podIP": address}}


def await_targets(collector, label, values):
    """The targets by their value of the label, once those are these."""
    def found():
        targets = collector.get("/v1/targets").ok()["targets"]
        return sorted(each["labels"][label] for each in targets) == sorted(values) and [targets]

    [targets] = wait_for(found, f"the targets {values[:10]}")
    return {each["labels"][label]: each for each in targets}
