"""Frames requests as Pyroscope's agents do, and asks for the profile type ids as Grafana does."""

import json

from pprof_builder import field

BOUNDARY = "--a boundary"
FORM = {"Content-Type": f'multipart/form-data; boundary="{BOUNDARY}"'}
PUSH_PATH = "/push.v1.PusherService/Push"


def form(**parts):
    """Each part is bytes, or else is written as JSON."""
    body = b""
    for name, content in parts.items():
        body += f'--{BOUNDARY}\r\nContent-Disposition: form-data; name="{name}"; filename="f"\r\n\r\n'.encode()
        body += (content if isinstance(content, bytes) else json.dumps(content).encode()) + b"\r\n"
    return body + f"--{BOUNDARY}--\r\n".encode()


def push_series(labels, *profiles, id=""):
    """One series of a PushRequest. A request is any number of them, joined."""
    pairs = b"".join(field(1, field(1, name) + field(2, value)) for name, value in labels.items())
    return field(1, pairs + b"".join(field(2, field(1, profile) + field(2, id)) for profile in profiles))


def profile_type_ids(collector, service=None):
    matchers = [f'{{service_name="{service}"}}'] if service else []
    call = {"matchers": matchers, "labelNames": ["__profile_type__"], "start": 1, "end": 4 * 10 ** 12}
    reply = collector.request("POST", "/querier.v1.QuerierService/Series", json.dumps(call),
                              {"Content-Type": "application/json"}).ok()
    return {label["value"] for series in reply.get("labelsSet", []) for label in series["labels"]}
