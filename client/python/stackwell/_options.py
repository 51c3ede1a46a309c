"""The options of start(): each comes from its argument, else from STACKWELL_NAME, else from its default."""

from __future__ import annotations

import os
import re
import socket
import sys
import urllib.parse
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

T = TypeVar("T")

# The collector's limits.
LABELS_MAX = 62
LABEL_NAME_BYTES_MAX = 256
VALUE_BYTES_MAX = 2048


def _text(value: object, bytes_max: int = VALUE_BYTES_MAX) -> str:
    text = str(value)
    if not 1 <= len(text.encode(errors="replace")) <= bytes_max:
        raise ValueError(f"must be 1 to {bytes_max} bytes")
    return text


def _word(value: object) -> str:
    """For what goes into a request's head, where a line break would start a header of its own."""
    if not re.fullmatch(r"[!-~]+", str(value)):
        raise ValueError("must be one word of ASCII, without spaces or line breaks")
    return str(value)


def _url(value: object) -> str:
    url = _word(value) if "://" in str(value) else f"http://{_word(value)}"
    try:
        parts = urllib.parse.urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not re.search("[?#]", url):
            return url.rstrip("/")
    except ValueError:
        pass
    raise ValueError("must be a URL like http://HOST:PORT or https://HOST/PREFIX, without a query")


def _quantity(units: Mapping[str, int], least: int, most: int, expected: str) -> Callable[[object], int]:
    def parse(value: object) -> int:
        found = re.fullmatch(r"([0-9]{1,13})([A-Za-z]*)", str(value))
        number = int(found[1]) * units.get(found[2], 0) if found else 0
        if not least <= number <= most:
            raise ValueError(f"must be {expected}")
        return number

    return parse


_rate = _quantity({"": 1}, 1, 1000, "a whole number from 1 to 1000")
_BYTES = {"": 1, "B": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
_size = _quantity(_BYTES, 2**16, 2**32, "from 64KiB to 4GiB, as a whole number of bytes, KiB, MiB or GiB")
_heap_period = _quantity(_BYTES, 1, 2**30, "from 1B to 1GiB, as a whole number of bytes, KiB, MiB or GiB")
_interval_ms = _quantity({"ms": 1, "s": 1000, "m": 60_000}, 100, 300_000,
                         "from 100ms to 5m, as a whole number with ms, s or m")


def _interval_ns(value: object) -> int:
    return _interval_ms(f"{value * 1000:.0f}ms" if isinstance(value, (int, float)) else value) * 10**6


def _flag(value: object) -> bool:
    if str(value).lower() not in ("true", "false"):
        raise ValueError("must be true or false")
    return str(value).lower() == "true"


def _labels(value: object) -> dict[str, str]:
    if isinstance(value, Mapping):
        pairs = [[str(name), str(text)] for name, text in value.items()]
    else:
        pairs = [[part.strip() for part in pair.split("=", 1)] for pair in str(value).split(",") if pair.strip()]
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError("must be NAME=VALUE pairs with commas between")
    if any(name in ("service_name", "instance") for name, _ in pairs):
        raise ValueError("cannot hold service_name or instance, which are set by the options service and instance")
    try:
        return {_text(name, LABEL_NAME_BYTES_MAX): _text(text) for name, text in pairs}
    except ValueError:
        raise ValueError(f"must have names of 1 to {LABEL_NAME_BYTES_MAX} bytes, and values of 1 to "
                         f"{VALUE_BYTES_MAX}") from None


def _program_name() -> str:
    path = os.path.abspath(sys.argv[0]) if sys.argv and sys.argv[0][:1] not in ("", "-") else "python"
    folder, file = os.path.split(path)
    return os.path.basename(folder) if file == "__main__.py" else file.removesuffix(".py")


class Options:
    """Raises ValueError, whose message names the option but not its value, which may be secret."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        def read(name: str, parse: Callable[[object], T], default: T, given: Mapping[str, Any] = given) -> T:
            source, value = name, given.get(name)
            if value is None:
                source = f"STACKWELL_{name.upper()}"
                value = os.environ.get(source) or None
            try:
                return default if value is None else parse(value)
            except ValueError as error:
                raise ValueError(f"{source} {error}") from None

        self.server = read("server", _url, "http://127.0.0.1:4040")
        self.token = read("token", _word, "")
        self.service = read("service", _text, _program_name())
        self.instance = read("instance", _text, f"{socket.gethostname()}:{os.getpid()}")
        self.labels = {**read("labels", _labels, _labels(""), {}), **read("labels", _labels, _labels(""))}
        self.rate = read("rate", _rate, 100)
        self.max_rate = read("max_rate", _rate, 1000)
        self.steering = read("steering", _flag, True)
        self.upload_interval_ns = read("upload_interval", _interval_ns, 10 * 10**9)
        self.proxy = read("proxy", lambda value: "none" if value == "none" else _url(value), "")
        self.ca_file = read("ca_file", _text, "")
        self.spool_dir = read("spool_dir", _text, "")
        self.spool_size = read("spool_size", _size, 32 * 2**20)
        self.heap = read("heap", _flag, False)
        self.heap_period = read("heap_period", _heap_period, 512 * 2**10)
        self.exceptions = read("exceptions", _flag, True)
        if len(self.labels) > LABELS_MAX:
            raise ValueError(f"there are more than {LABELS_MAX} labels")

    def for_child(self) -> dict[str, Any]:
        """What to give another process, so that it has these options. Each adds its id to `instance`."""
        given = {name: value for name, value in vars(self).items() if value != ""}
        given["upload_interval"] = given.pop("upload_interval_ns") / 1e9
        given["instance"] = self.instance.removesuffix(f":{os.getpid()}")
        given["spool_dir"] = os.path.abspath(self.spool_dir) if self.spool_dir else None
        return given
