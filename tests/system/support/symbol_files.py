"""Compiles programs for the tests of symbols, and asks other tools what is in them."""

import re
import subprocess
from pathlib import Path

from native_builder import Batch

SHOP = r"""
struct stock { int left; struct stock *next; };
extern volatile int sink;
volatile int sink;

static inline __attribute__((always_inline)) int take_one(struct stock *item)
{
    sink += item->left;
    return --item->left;
}

static inline __attribute__((always_inline)) int reserve(struct stock *item, int count)
{
    while (count-- > 0 && take_one(item) > 0)
        sink ^= count;
    return count;
}

__attribute__((noinline)) int place_order(struct stock *item, int count)
{
    for (; item; item = item->next)
        count = reserve(item, count) + 3;
    return count;
}

int main(int count, char **arguments)
{
    struct stock item = {sink, (struct stock *)arguments[1]};
    sink = place_order(&item, count);
    return take_one(&item);
}
"""


def run(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True, **options).stdout


def compile_program(folder, name, source=SHOP, flags=("-g",), compiler="gcc", ending="c"):
    """Built from a relative path, as most builds are."""
    (folder / f"{name}.{ending}").write_text(source)
    run(compiler, "-O2", "-Wl,--build-id", *flags, f"{name}.{ending}", "-o", name, cwd=folder)
    return folder / name


def split(program, *flags):
    """(The stripped program, its debug file.)"""
    stripped, debug = Path(f"{program}.stripped"), Path(f"{program}.debug")
    run("objcopy", "--only-keep-debug", *flags, program, debug)
    run("strip", "-o", stripped, program)
    return stripped, debug


def build_id(program):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", program))[1]


def functions(program):
    """The range of addresses of each function, by its name in the symbol table."""
    rows = re.findall(r"^(\w+) (\w+) [TtW] (\S+)$", run("nm", "-S", program), re.M)
    return {name: range(int(start, 16), int(start, 16) + int(size, 16)) for start, size, name in rows}


def code_segment(program):
    """(file offset, address, size)"""
    row = re.search(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", run("readelf", "-lW", program))
    return tuple(int(number, 16) for number in row.groups())


def addr2line(program, addresses):
    """For each address, its (function, file, line), outermost first, as LLVM's reader of DWARF has them."""
    text = run("llvm-addr2line", "-e", program, "-afiC", input="\n".join(map(hex, addresses)))
    return {int(address, 16): [(name, file, int(line)) for name, file, line in
                               reversed(re.findall(r"^(.+)\n(.+):(\d+)", places, re.M))]
            for address, places in re.findall(r"^(0x\w+)\n((?:(?!0x).+\n)+)", text, re.M)}


class AddressBatch(Batch):
    def address(self, build, offset, module="/opt/app"):
        """A code frame with no name."""
        entry = self._entry("modules", name=self.string(module), build_id=self.string(build))
        return self._entry("code_frames", module=entry, offset=offset)


def places(service, program, addresses, build=None):
    """What addr2line gives, but from the collector: each address is sent as a sample, under a root of its own."""
    offset, start, _ = code_segment(program)
    batch, build = AddressBatch(), build or build_id(program)
    service.ingest(batch.add_samples([([hex(at), batch.address(build, at - start + offset)], 1) for at in addresses]))
    nodes = service.query("/v1/flame", type="samples", granularity="lines", max_nodes=0)["nodes"]
    found, path_of = {}, {}
    for number, node in enumerate(nodes):
        if node["depth"] == 1:
            path_of[number] = found[int(node["name"], 16)] = []
        elif node["depth"] > 1:
            path_of[number] = path_of[node["parent"]]
            path_of[number].append((node["name"], node.get("file") or "", node.get("line") or 0))
    return found


def sym(build, *records, name="app"):
    """The text of a Breakpad file for an ELF build id."""
    raw = bytes.fromhex(build).ljust(16, b"\0")
    debug_id = (raw[3::-1] + raw[5:3:-1] + raw[7:5:-1] + raw[8:16]).hex().upper() + "0"
    return "\n".join([f"MODULE Linux x86_64 {debug_id} {name}", f"INFO CODE_ID {build}", *records, ""])


def send(collector, file, **parameters):
    """Posts a Path, text or bytes to /v1/symbols, and returns the Reply."""
    body = file.read_bytes() if isinstance(file, Path) else file.encode() if isinstance(file, str) else file
    return collector.request("POST", "/v1/symbols", body, **parameters)
