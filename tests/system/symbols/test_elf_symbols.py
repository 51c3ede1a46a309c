"""Real programs, whose names must be those that another reader of DWARF gives."""

import gzip
import os
import random
from pathlib import Path

import pytest

from symbol_files import SHOP, addr2line, build_id, compile_program, functions, places, run, send, split, sym

BARE = ("-nostdlib", "-Wl,-e,main", "-fuse-ld=lld")
BUILDS = {
    "dwarf5": ("gcc", ["-gdwarf-5"], None),
    "dwarf4_at_a_fixed_address": ("gcc", ["-gdwarf-4", "-no-pie"], []),
    "zlib": ("gcc", ["-g", "-ffunction-sections"], ["--compress-debug-sections=zlib"]),
    "zlib_gnu": ("gcc", ["-g", "-Wl,-z,noseparate-code"], ["--compress-debug-sections=zlib-gnu"]),
    "zstd": ("gcc", ["-g", "-flto"], ["--compress-debug-sections=zstd"]),
    "lld_moves_the_code": ("clang", ["-gdwarf-5", "-fuse-ld=lld"], []),
    "arm64": ("clang", ["-g", "--target=aarch64-linux-gnu", *BARE], None),
}


def check_every_address(service, program, names):
    addresses = [address for name in names for address in functions(program)[name]]
    expected = addr2line(program, addresses)
    assert len(expected) == len(addresses) and max(map(len, expected.values())) > 1
    assert places(service, program, addresses) == expected


@pytest.mark.parametrize("name", BUILDS)
def test_every_address_has_its_function_line_and_inlined_calls(service, tmp_path, name):
    compiler, flags, split_flags = BUILDS[name]
    program = compile_program(tmp_path, name, flags=flags, compiler=compiler)
    sent = program if split_flags is None else split(program, *split_flags)[1]
    file = send(service.collector, sent, name=name).ok()["file"]
    assert (file["build_id"], file["name"], file["detail"]) == (build_id(program), name, "inlined")
    check_every_address(service, program, ["main", next(each for each in functions(program) if "place_order" in each)])


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_a_sym_alone_never_gives_a_profile_wrong_names(service, tmp_path, linker):
    """The filler puts another function where lld's file offsets would point."""
    source = f'void filler(void) {{ __asm__(".fill 8192"); }}\n{SHOP}'
    program = compile_program(tmp_path, linker, source, [f"-fuse-ld={linker}", "-fno-toplevel-reorder"])
    rows = [line.split() for line in run("nm", "--defined-only", program).splitlines()]
    text = sym(build_id(program), *(f"PUBLIC {address} 0 {name}" for address, kind, name in rows if kind in "Tt"),
               f"FUNC {functions(program)['filler'].start:x} 2000 0 filler")
    address = functions(program)["place_order"].start
    warnings = send(service.collector, text).ok()["warnings"]
    is_moved = linker == "lld"
    assert places(service, program, [address])[address][0][0] == ("[app]" if is_moved else "place_order")
    assert any("lld" in warning for warning in warnings) == is_moved
    assert len(service.query("/v1/symbols/missing")["modules"]) == is_moved

    for file in [split(program)[0], text]:
        assert "lld" not in str(send(service.collector, file).ok()["warnings"])
        assert service.self_values() == {"place_order": 1}


CART = r"""
namespace shop {
template <typename Price> struct cart {
    volatile Price sum;
    __attribute__((always_inline)) void add(Price price) { sum = sum + price; }
    __attribute__((noinline)) Price fill(int count) { while (count--) add(count); return sum; }
};
namespace { __attribute__((noinline)) int local(const char *text) { return text[0] + text[1]; } }
}
extern "C" int legacy() __asm__("_ZN4shop4till4open17h0123456789abcdefE");
extern "C" int modern() __asm__("_RNvNtCs1234_4shop4till5close");
int legacy() { return 1; }
int modern() { return 2; }
int main(int count, char **words) { return shop::cart<long>{}.fill(count) + shop::local(words[0]); }
"""


@pytest.mark.parametrize("flags", [["-g"], []])
def test_names_of_cpp_and_rust_are_demangled(service, tmp_path, flags):
    program = compile_program(tmp_path, "cart", CART, flags, "g++", "cc")
    assert send(service.collector, program).ok()["file"]["detail"] == ("inlined" if flags else "functions")
    addresses = [address for name, code in functions(program).items() if "shop" in name for address in code]
    assert {tuple(place[0] for place in path) for path in places(service, program, addresses).values()} == {
        ("shop::cart<long>::fill(int)",), ("shop::(anonymous namespace)::local(char const*)",),
        ("shop::till::open",), ("shop::till::close",),
        *[("shop::cart<long>::fill(int)", "shop::cart<long>::add(long)")] * len(flags)}


def test_discarded_code_names_nothing(service, tmp_path):
    """The linker leaves it at address 0, and this function is long enough to reach over the real ones from there."""
    unused = "void unused(struct stock *item) {\n" + "take_one(item);\n" * 600 + "}\n"
    flags = ["-g", "-O0", "-ffunction-sections", "-Wl,--gc-sections"]
    without = compile_program(tmp_path, "gc", SHOP, flags)
    addresses = functions(without)["place_order"]
    expected = addr2line(without, addresses)
    program = compile_program(tmp_path, "gc", SHOP + unused, flags)
    send(service.collector, program).ok()
    assert places(service, program, addresses) == expected


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_a_stripped_program_and_its_debug_file_add_up(service, tmp_path, order):
    program = compile_program(tmp_path, f"parts{order[0]}", flags=["-g", "-rdynamic"])
    parts = split(program)
    first, second = (send(service.collector, gzip.compress(parts[i].read_bytes())).ok() for i in order)
    assert (first["result"], second["result"]) == ("stored", "merged")
    assert ("unwind rules" if order[0] else "stripped") in first["warnings"][0]
    assert second["file"]["detail"] == "inlined" and second["file"]["unwind_rules"] > 0
    again = send(service.collector, parts[0]).ok()
    assert again["result"] == "unchanged" and "richer" in again["warnings"][0]
    check_every_address(service, program, ["place_order"])


def test_no_other_file_is_opened(service, tmp_path):
    """Opening a pipe that has no writer would never return."""
    program = compile_program(tmp_path, "apart", flags=["-g", "-gsplit-dwarf"])
    dwo, = tmp_path.glob("*.dwo")
    dwo.unlink()
    os.mkfifo(dwo)
    assert ".dwo" in send(service.collector, program).ok()["warnings"][0]

    twins = [compile_program(tmp_path, name) for name in ("one", "two")]
    run("dwz", "-m", tmp_path / "common", *twins)
    (tmp_path / "common").unlink()
    os.mkfifo(tmp_path / "common")
    assert "dwz" in send(service.collector, twins[0]).ok()["warnings"][0]
    found = places(service, twins[0], functions(twins[0])["place_order"])
    assert {path[0][0] for path in found.values()} == {"place_order"}


def test_what_is_refused(collector, tmp_path):
    program = compile_program(tmp_path, "whole")
    whole = program.read_bytes()
    nameless = compile_program(tmp_path, "nameless", flags=["-Wl,--build-id=none"])
    for body, status, complaint in [(whole[:20], 400, "cut or damaged"), (whole[:-1], 400, "cut or damaged"),
                                    (nameless, 400, "-Wl,--build-id"), (b"", 400, "empty"), (b"hello", 415, "neither"),
                                    (compile_program(tmp_path, "object", flags=["-c"]), 415, "not a program"),
                                    (b"Microsoft C/C++ MSF 7.00", 415, "dump_syms")]:
        assert complaint in send(collector, body).problem(status)
    assert collector.get("/v1/symbols").ok()["count"] == 0


def test_reading_a_file_has_bounded_memory(collector, tmp_path):
    whole = split(compile_program(tmp_path, "whole"), "--compress-debug-sections=zstd")[1].read_bytes()
    size_at = whole.index(b"\x28\xb5\x2f\xfd") - 16
    vast = whole[:size_at] + (8 << 30).to_bytes(8, "little") + whole[size_at + 8:]
    assert "stackwell symbols upload" in send(collector, vast).problem(413)
    send(collector, whole).ok()


def test_damage_harms_nothing(collector, tmp_path):
    whole = split(compile_program(tmp_path, "whole"))[1].read_bytes()
    chance = random.Random(6)
    statuses = set()
    for _ in range(25):
        damaged = bytearray(whole)
        for _ in range(12):
            damaged[chance.randrange(4, len(whole))] = chance.choice([0, 1, 0x7F, 0xFF])
        statuses.add(send(collector, bytes(damaged)).status)
    assert {200, 400} <= statuses <= {200, 400, 409, 413, 415}


def test_the_command_sends_files_and_folders(collector, tmp_path):
    folder = tmp_path / "build" / "deep"
    folder.mkdir(parents=True)
    program = compile_program(folder, "till")
    compile_program(folder, "part.o", flags=["-c"])
    (folder / "link").symlink_to(program)
    sent = collector.command("symbols", "upload", folder.parent).stdout.splitlines()
    assert len(sent) == 1 and sent[0].startswith(f"{program}: stored {build_id(program)} (")
    assert send(collector, program).ok()["result"] == "unchanged"
    assert collector.command("symbols", "list").stdout.splitlines()[1].split()[:3] == [
        build_id(program), "inlined", "yes"]

    failed = collector.command("symbols", "upload", folder / "till.c", Path("absent"), program, check=False)
    assert failed.returncode == 1 and "till.c: it is neither" in failed.stderr and "1 sent, 2 failed" in failed.stderr
    collector.command("symbols", "delete", build_id(program))
    assert collector.command("symbols", "list").stdout == "No symbols are stored.\n"
    assert collector.command("symbols", "upload", check=False).returncode == 2
