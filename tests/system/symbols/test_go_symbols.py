"""A stripped Go program is named from its own table, as the DWARF of its unstripped twin names it."""

import pytest

from harness import environment
from symbol_files import addr2line, functions, places, run, send

SOURCE = """package main

var sink int

func takeOne(left *int) int {
    sink += *left
    *left--
    return *left
}

func reserve(left *int, count int) int {
    sink ^= count
    return takeOne(left) * count
}

//go:noinline
func placeOrder(left *int, count int) int {
    return reserve(left, count) + reserve(left, sink)
}

func main() { println(placeOrder(&sink, 3)) }
"""


@pytest.mark.parametrize("mode", ["exe", "pie"])
def test_a_stripped_program_without_a_gnu_build_id(service, tmp_path, mode):
    (tmp_path / "main.go").write_text(SOURCE)
    program, stripped = tmp_path / "shop", tmp_path / "stripped"
    run("go", "build", f"-buildmode={mode}", "-o", program, "main.go", cwd=tmp_path,
        env=environment(CGO_ENABLED="0", GOTOOLCHAIN="local"))
    run("objcopy", "--strip-all", program, stripped)
    stripped.write_bytes(stripped.read_bytes().replace(b"\3\0\0\0GNU\0", b"\3\0\0\0XXX\0"))
    go_id = run("go", "tool", "buildid", program).strip()

    reply = send(service.collector, stripped).ok()
    assert reply["file"]["detail"] == "inlined" and not reply["warnings"]
    addresses = functions(program)["main.placeOrder"]
    expected = addr2line(program, addresses)
    assert max(map(len, expected.values())) == 3
    assert places(service, program, addresses, go_id) == expected
