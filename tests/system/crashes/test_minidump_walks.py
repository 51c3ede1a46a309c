"""Minidumps of real programs, walked with the unwind rules in their ELF files."""

import struct
import subprocess
from pathlib import Path

import pytest

from harness import wait_for
from minidump_builder import ARM64, X86_64, minidump
from symbol_files import build_id, compile_program, functions, run, send, split

# It crashes in a signal's handler, below libc's qsort, and writes its registers, stack and memory map.
TILL = r"""#define _GNU_SOURCE
#include <alloca.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>
#include <unistd.h>
extern char **environ;
volatile int *nowhere, sink;
static void save(int number, siginfo_t *facts, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    fwrite(registers, 8, 17, stdout);
    fwrite((char *)registers[REG_RSP], 1, (char *)environ - (char *)registers[REG_RSP], stdout);
    fflush(stdout);
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int each; (each = getc(maps)) != EOF;) putc(each, stderr);
    _exit(0);
}
static inline __attribute__((always_inline)) void take_one(void) { sink += *nowhere; }
__attribute__((noinline)) static void on_alarm(int number) { take_one(); sink++; }
__attribute__((noinline)) static int compare(const void *a, const void *b) { return raise(SIGALRM) + sink; }
__attribute__((noinline)) static void sort_orders(int count) {
    qsort(alloca(count * 64), 2, 4, compare);
    sink++;
}
int main(int count, char **words) {
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = save, .sa_flags = SA_SIGINFO}, NULL);
    signal(SIGALRM, on_alarm);
    sort_orders(count);
    return sink;
}
"""
SAVED_REGISTERS = "r8 r9 r10 r11 r12 r13 r14 r15 rdi rsi rbp rbx rdx rax rcx rsp rip".split()


def line_of(text):
    return TILL[:TILL.index(text)].count("\n") + 1


def crash(program):
    """Its minidump, and the files of its modules."""
    result = subprocess.run([program], capture_output=True, check=True)
    registers = dict(zip(SAVED_REGISTERS, struct.unpack_from("<17Q", result.stdout)))
    extents = {}
    for row in map(str.split, result.stderr.decode().splitlines()):
        if row[-1].startswith("/"):
            extents.setdefault(row[-1], []).extend(int(number, 16) for number in row[0].split("-"))
    modules = [(min(ends), max(ends) - min(ends), path, build_id(path)) for path, ends in extents.items()]
    return minidump(X86_64, registers, registers["rsp"], result.stdout[17 * 8:], modules), list(map(Path, extents))


def report(service, dump):
    """Returns a function that gives the crash's code frames as they are now."""
    reply = service.collector.request("POST", "/api/1/minidump/", dump, service=service.name)
    assert reply.status == 200, reply.body
    crash_id = wait_for(lambda: service.query("/v1/crashes")["groups"], "the crash")[0]["latest_crash"]
    return lambda: service.collector.get(f"/v1/crashes/{crash_id}").ok()["threads"][0]["code_frames"]


@pytest.mark.skipif(run("uname", "-m") != "x86_64\n", reason="the program reads x86-64 registers")
@pytest.mark.parametrize("flags", [[], ["-no-pie", "-fno-asynchronous-unwind-tables"], ["-fuse-ld=lld"]],
                         ids=["eh_frame", "debug_frame", "lld"])
def test_x86_64_through_libc_and_a_signal(service, tmp_path, flags):
    program = compile_program(tmp_path, "till", TILL, ["-g", *flags])
    dump, modules = crash(program)
    code_frames = report(service, dump)
    assert "scan" in {each["trust"] for each in code_frames()}

    for file in [*split(program), *(path for path in modules if "libc" in path.name)]:
        send(service.collector, file).ok()
    assert {each["trust"] for each in code_frames()} == {"context", "cfi"}
    assert [(each["function"], each["line"]) for each in code_frames() if each["module"].endswith("till")] == [
        ("take_one", line_of("*nowhere;")), ("on_alarm", line_of("take_one();")), ("compare", line_of("raise(")),
        ("sort_orders", line_of("qsort(")), ("main", line_of("sort_orders(count)")), ("_start", None)]


ARM64_CODE = """
.macro function name
.text; .globl \\name; .type \\name, %function; \\name: .cfi_startproc
.endm
.macro end name
.cfi_endproc; .size \\name, . - \\name
.endm
function leaf; ldr x0, [x0]; ret; end leaf
function middle
    paciasp; .cfi_negate_ra_state
    stp x29, x30, [sp, -48]!; .cfi_def_cfa_offset 48; .cfi_offset x29, -48; .cfi_offset x30, -40
    bl leaf
end middle
function outer
    stp x29, x30, [sp, -16]!; mov x29, sp; .cfi_def_cfa x29, 16; .cfi_offset x29, -16; .cfi_offset x30, -8
    sub sp, sp, x0; bl middle
end outer
function _start; .cfi_undefined x30; bl outer; end _start
"""


@pytest.mark.parametrize("section", [".eh_frame", ".debug_frame"])
def test_arm64(service, tmp_path, section):
    program = compile_program(tmp_path, "arm", f".cfi_sections {section}\n{ARM64_CODE}", compiler="clang", ending="s",
                              flags=["--target=aarch64-linux-gnu", "-nostdlib", "-pie", "-fuse-ld=lld"])
    base, stack = 0x5500000000, 0x7FF0000000
    after = {name: base + code.stop for name, code in functions(program).items()}
    decoy, signed = after["leaf"], after["outer"] | 0x2A << 48
    words = [stack + 80, signed, *[decoy] * 8, stack + 96, after["_start"], 0, decoy]
    registers = {"pc": after["leaf"] - 8, "sp": stack, "x29": 1, "x30": after["middle"]}
    send(service.collector, program).ok()
    code_frames = report(service, minidump(ARM64, registers, stack, struct.pack("<14Q", *words),
                                           [(base, 0x40000, "/arm", build_id(program))]))
    assert [(each["function"], each["trust"]) for each in code_frames()] == [
        ("leaf", "context"), ("middle", "cfi"), ("outer", "cfi"), ("_start", "cfi")]
