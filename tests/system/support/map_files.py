"""Source maps, and the bundles and requests in which sentry-cli sends them."""

import gzip
import hashlib
import io
import json
import re
import zipfile

DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
CHUNKS = "/api/0/organizations/acme/chunk-upload/"


def vlq(number):
    value = abs(number) << 1 | (number < 0)
    text = ""
    while value > 31:
        text += DIGITS[value & 31 | 32]
        value >>= 5
    return text + DIGITS[value]


def units(text):
    return len(text.encode("utf-16-le")) // 2


class Minified:
    """Shrinks a source as a minifier would: onto one line, with the given words renamed."""

    def __init__(self, source, renamed, file="src/cart.js"):
        self.script, self.columns = "", {}
        names, segments, last = list(renamed), [], [0] * 5
        for row, line in enumerate(source.splitlines()):
            for token in re.finditer(r"[\w$#]+|\S", line):
                word = token.group()
                self.script += " " * bool(line[:token.start()].strip() and line[token.start() - 1] == " ")
                self.columns.setdefault((row + 1, word), units(self.script) + 1)
                fields = [units(self.script), 0, row, token.start()] + ([names.index(word)] if word in renamed else [])
                segments.append("".join(vlq(now - before) for now, before in zip(fields, last)))
                last[:len(fields)] = fields
                self.script += renamed.get(word, word)
        self.map = {"version": 3, "file": "app.js", "sources": [file], "sourcesContent": [source], "names": names,
                    "mappings": ",".join(segments)}

    def frame(self, function, line, word, address="https://shop.example/app.js"):
        """Sentry's, at the first such word of a line of the source."""
        return {"function": function, "abs_path": address, "lineno": 1, "colno": self.columns[line, word]}

    def write(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "app.js").write_text(self.script + "\n//# sourceMappingURL=app.js.map\n")
        (folder / "app.js.map").write_text(json.dumps(self.map))
        return folder


def multipart(*parts):
    """Each part is (name, file name, content). Returns the body and its headers."""
    body = b"".join(b'--BOUND\r\nContent-Disposition: form-data; name="%s"; filename="%s"\r\n\r\n%s\r\n'
                    % (name.encode(), file.encode(), content) for name, file, content in parts)
    return body + b"--BOUND--\r\n", {"Content-Type": "multipart/form-data; boundary=BOUND"}


def bundle(files):
    """`files` maps an address to its content and headers."""
    out = io.BytesIO(b"SYSB\2\0\0\0")
    with zipfile.ZipFile(out, "a", zipfile.ZIP_DEFLATED) as archive:
        manifest = {}
        for address, (content, headers) in files.items():
            archive.writestr(f"files/_/{address}", content)
            kind = "source_map" if address.endswith(".map") else "minified_source"
            manifest[f"files/_/{address}"] = {"url": address, "type": kind, "headers": headers}
        archive.writestr("manifest.json", json.dumps({"files": manifest}))
    return out.getvalue()


def sha1(content):
    return hashlib.sha1(content).hexdigest()


def send_chunks(collector, *chunks):
    return collector.request("POST", CHUNKS, *multipart(*(("file_gzip", sha1(chunk), gzip.compress(chunk))
                                                          for chunk in chunks)))


def assemble(collector, chunks, **members):
    body = {"checksum": sha1(b"".join(chunks)), "chunks": list(map(sha1, chunks)), "projects": ["shop"], **members}
    return collector.request("POST", "/api/0/organizations/acme/artifactbundle/assemble/", json.dumps(body)).ok()
