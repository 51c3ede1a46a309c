"""Posts one batch. Each has a connection of its own, so no descriptor stays open for the application to close."""

from __future__ import annotations

import email.utils
import encodings.idna  # noqa: F401  (else the upload thread would import it, and a fork might catch it halfway)
import functools
import ipaddress
import ssl
import time
import urllib.parse
import urllib.request
import zlib
from typing import NamedTuple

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


class Transport:
    def __init__(self, options: Options, library: str) -> None:
        self._url = f"{options.server}/v1/ingest"
        self._headers = {"Content-Type": "application/x-protobuf", "Content-Encoding": "gzip",
                         "User-Agent": f"stackwell-{library}"}
        if options.token:
            self._headers["Authorization"] = f"Bearer {options.token}"
        address = urllib.parse.urlsplit(options.server)

        # With only these handlers, a redirect is not followed and an error status is no exception.
        self._opener = urllib.request.OpenerDirector()
        self._opener.add_handler(urllib.request.HTTPHandler())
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
        headers = {**self._headers, "Stackwell-Client": client_header} if client_header else self._headers
        try:
            with self._opener.open(urllib.request.Request(self._url, body, headers), timeout=TIMEOUT_SECONDS) as reply:
                return Reply(reply.status, reply.read(REPLY_BYTES_MAX),
                             _retry_after_seconds(reply.headers.get("Retry-After", "").strip()))
        except Exception as error:
            return Reply(0, str(getattr(error, "reason", error)).encode(errors="replace"))
