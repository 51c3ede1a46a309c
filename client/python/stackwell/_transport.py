"""Posts one batch. Each has a connection of its own, so no descriptor stays open for the application to close."""

from __future__ import annotations

import email.utils
import encodings.idna  # noqa: F401  (else the upload thread would import it, and a fork might catch it halfway)
import functools
import http.client
import ipaddress
import ssl
import time
import urllib.parse
import urllib.request
import zlib
from typing import Any, NamedTuple

from ._options import Options

TIMEOUT_SECONDS = 30
RETRY_AFTER_SECONDS_MAX = 300
REPLY_BYTES_MAX = 65536
# A larger batch is mostly spans, whose times take three times as long to compress well, for little gain.
THOROUGH_BYTES_MAX = 8192


class Reply(NamedTuple):
    status: int  # 0 if there was no answer
    body: bytes
    retry_after_seconds: float = 0

    def describe(self) -> str:
        start = f"the collector answered {self.status}" if self.status else "no answer from the collector:"
        return f"{start} {self.body[:400].decode(errors='replace')}"


def gzip(plain: bytes) -> bytes:
    compressor = zlib.compressobj(6 if len(plain) < THOROUGH_BYTES_MAX else 1, wbits=31)
    return compressor.compress(plain) + compressor.flush()


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _retry_after_seconds(header: str) -> float:
    date = email.utils.parsedate_tz(header)
    seconds = email.utils.mktime_tz(date) - time.time() if date else float(header) if header.isdecimal() else 0
    return max(0, min(seconds, RETRY_AFTER_SECONDS_MAX))


@functools.lru_cache(maxsize=1)
def _tls_context(ca_file: str) -> ssl.SSLContext:
    """Remembered, since reading the certificates would cost each child of a fork tens of milliseconds."""
    return ssl.create_default_context(cafile=ca_file or None)


class _PlainHandler(urllib.request.HTTPHandler):
    """Remembers where its latest connection led, unless that was through a proxy."""

    peer: tuple[str, str] | None = None

    def http_open(self, request: urllib.request.Request) -> http.client.HTTPResponse:
        def connect(*arguments: Any, **keywords: Any) -> http.client.HTTPConnection:
            connection = http.client.HTTPConnection(*arguments, **keywords)
            connection.connect()
            # A library that replaces sockets may have a proxy of its own.
            if not request.has_proxy() and type(connection.sock).__module__ == "socket":
                host, port, *_ = connection.sock.getpeername()
                self.peer = host, str(port)
            return connection

        self.peer = None
        return self.do_open(connect, request)


class Transport:
    def __init__(self, options: Options, library: str) -> None:
        self._url = f"{options.server}/v1/ingest"
        self._headers = {"Content-Type": "application/x-protobuf", "User-Agent": f"stackwell-{library}"}
        if options.token:
            self._headers["Authorization"] = f"Bearer {options.token}"
        address = urllib.parse.urlsplit(options.server)

        # With only these handlers, a redirect is not followed and an error status is no exception.
        self._opener = urllib.request.OpenerDirector()
        self._plain = _PlainHandler()
        self._opener.add_handler(self._plain)
        if address.scheme == "https":
            try:
                context = _tls_context(options.ca_file)
            except OSError as error:
                raise ValueError(f"ca_file (STACKWELL_CA_FILE): cannot read {options.ca_file}: {error}") from None
            self._opener.add_handler(urllib.request.HTTPSHandler(context=context))
        if options.proxy != "none" and (options.proxy or not _is_loopback(address.hostname or "")):
            proxies = {address.scheme: options.proxy} if options.proxy else None
            self._opener.add_handler(urllib.request.ProxyHandler(proxies))

    def send(self, body: bytes, client_header: str | None) -> Reply:
        headers = {**self._headers, "Content-Encoding": "gzip"}
        if client_header:
            headers["Stackwell-Client"] = client_header
        try:
            with self._opener.open(urllib.request.Request(self._url, body, headers), timeout=TIMEOUT_SECONDS) as reply:
                return Reply(reply.status, reply.read(REPLY_BYTES_MAX),
                             _retry_after_seconds(reply.headers.get("Retry-After", "").strip()))
        except Exception as error:
            return Reply(0, str(getattr(error, "reason", error)).encode(errors="replace"))

    def spell_out(self, plain: bytes, client_header: str) -> tuple[str, str, bytes] | None:
        """The address, port and bytes that post an uncompressed batch. None where that takes TLS or a proxy."""
        if not self._plain.peer:
            return None
        request = urllib.request.Request(self._url)
        headers = {**self._headers, "Host": request.host, "Content-Length": len(plain), "Connection": "close",
                   "Stackwell-Client": client_header}
        lines = f"POST {request.selector} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items()), "", ""
        return (*self._plain.peer, "\r\n".join(lines).encode() + plain)
