"""An HTTP/2 client for what real ones will not send, by the h2 library."""

import socket
import struct
from collections import defaultdict
from dataclasses import dataclass, field

import h2.connection
import h2.events

from harness import PATIENCE_SECONDS

GRPC = {"content-type": "application/grpc", "te": "trailers"}


def framed(message, is_compressed=False):
    return struct.pack(">BI", is_compressed, len(message)) + message


@dataclass
class Stream:
    headers: dict = field(default_factory=dict)  # with the trailers
    body: bytes = b""
    reset: int = None
    has_ended: bool = False


class Peer:
    def __init__(self, collector):
        self.socket = socket.create_connection(("127.0.0.1", collector.port), PATIENCE_SECONDS)
        self.h2 = h2.connection.H2Connection()
        self.h2.initiate_connection()
        self.streams = defaultdict(Stream)
        self.goaway = None  # its code and last stream
        self.pongs = 0
        self.heeds_only_goaway = False
        self.unread = b""
        self.is_closed = False

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def flush(self):
        self.socket.sendall(self.h2.data_to_send())

    def open(self, path, headers=None, method="POST"):
        """Like `send`, it writes nothing until the next wait."""
        number = self.h2.get_next_available_stream_id()
        head = {":method": method, ":scheme": "http", ":authority": "localhost", ":path": path, **(headers or {})}
        self.h2.send_headers(number, list(head.items()), end_stream=method != "POST")
        return number

    def send(self, number, body, end=True):
        for at in range(0, len(body), 16384):
            self.h2.send_data(number, body[at:at + 16384])
        if end:
            self.h2.end_stream(number)
        return number

    def _take(self, frame):
        # The library would take no more frames after a GOAWAY.
        if frame[3] == 7:
            last, code = struct.unpack(">II", frame[9:17])
            self.goaway = code, last
        if frame[3] == 7 or self.heeds_only_goaway:
            return
        for event in self.h2.receive_data(frame):
            stream = self.streams[getattr(event, "stream_id", 0)]
            if isinstance(event, (h2.events.ResponseReceived, h2.events.TrailersReceived)):
                stream.headers.update((name.decode(), value.decode()) for name, value in event.headers)
            elif isinstance(event, h2.events.DataReceived):
                stream.body += event.data
            elif isinstance(event, h2.events.StreamReset):
                stream.reset = event.error_code
            stream.has_ended |= isinstance(event, (h2.events.StreamEnded, h2.events.StreamReset))
            self.pongs += isinstance(event, h2.events.PingAckReceived)

    def wait(self, condition):
        self.flush()
        while not condition():
            assert not self.is_closed, f"the connection closed, after the GOAWAY {self.goaway}"
            received = self.socket.recv(2**16)
            self.is_closed = not received
            self.unread += received
            while len(self.unread) >= (size := 9 + int.from_bytes(self.unread[:3], "big")):
                self._take(self.unread[:size])
                self.unread = self.unread[size:]

    def synchronise(self):
        """Returns once the collector has read all that was sent."""
        before = self.pongs
        self.h2.ping(bytes(8))
        self.wait(lambda: self.pongs > before)
        self.flush()

    def reply(self, number):
        self.wait(lambda: self.streams[number].has_ended)
        return self.streams[number]

    def call(self, path, body, headers=GRPC):
        return self.reply(self.send(self.open(path, headers), body))
