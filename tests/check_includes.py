"""Fails if a file of the collector includes one from a folder above its own (docs/internals/architecture.md)."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# From the top down. A folder may include those after it.
FOLDERS = ("cli api http ui cluster watch forward scrape steering crash ingest query symbols store formats model "
           "encoding base").split()

INCLUDE = re.compile(r'^#include "([^/"]+)/([^"]+)"', re.MULTILINE)
# Only its transport may know an HTTP library.
HTTP_LIBRARIES = {"microhttpd.h": "http1", "nghttp2/nghttp2.h": "http2"}


def faults(collector: Path) -> Iterator[str]:
    for source in sorted(collector.rglob("*.[ch]")):
        path = source.relative_to(collector)
        if "node_modules" in path.parts:
            continue
        if path.parts[0] not in FOLDERS:
            yield f"{path}: its folder has no place in FOLDERS"
            continue
        text = source.read_text()
        for folder, rest in INCLUDE.findall(text):
            if folder not in FOLDERS[FOLDERS.index(path.parts[0]):]:
                yield f"{path}: includes {folder}/{rest}, which is above it"
        for header, transport in HTTP_LIBRARIES.items():
            if f"#include <{header}>" in text and path.parts[:2] != ("http", transport):
                yield f"{path}: includes {header} outside http/{transport}/"


if __name__ == "__main__":
    found = list(faults(Path(sys.argv[1])))
    sys.exit("\n".join(found) if found else 0)
