"""Minidumps, walked with the unwind rules in their programs' ELF and Breakpad files."""

import struct
import subprocess
from pathlib import Path

import pytest

import crash_reports
from harness import Service, wait_for
from minidump_builder import ARM, ARM64, WINDOWS, X86, X86_64, minidump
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


BASE, STACK = 0x400000, 0x120000
WORDS = {X86: "I", ARM: "I", X86_64: "Q", ARM64: "Q"}


def walk(collector, cpu, registers, words, symbols=None, **more):
    """The crash of a dump with one module, which has an id of its own for each text of symbols."""
    digit = f"{len(symbols or '') % 15 + 1:x}"
    if symbols:
        header = f"MODULE windows {'x86' if cpu == X86 else 'arm64'} {32 * digit}0 app\n"
        collector.request("POST", "/v1/symbols", header + symbols).ok()
    dump = minidump(cpu, registers, STACK, struct.pack(f"<{len(words)}{WORDS[cpu]}", *words),
                    [(BASE, 0x1000, "app", 32 * (digit if symbols else "0"))], **more)
    return crash_reports.crash(collector, crash_reports.submit(collector, dump))


def steps_of(details):
    [thread] = details["threads"]
    return [(each["function"] or each["offset"], each["trust"]) for each in thread["code_frames"]], thread["truncated"]


@pytest.mark.parametrize("parameters, name", [
    ([7], "FAST_FAIL_FATAL_APP_EXIT"), ([2], "FAST_FAIL_STACK_COOKIE_CHECK_FAILURE"), ([15], "FAST_FAIL_15"),
    ([70], "FAST_FAIL_INVALID_FLS_DATA"), ([4000], "FAST_FAIL_4000"), ([], "EXCEPTION_STACK_BUFFER_OVERRUN")])
def test_a_fast_fail_is_named_by_its_subcode(module_collector, parameters, name):
    details = walk(module_collector, X86_64, {"rip": BASE, "rsp": STACK}, [0], signal=0xC0000409, system=WINDOWS,
                   parameters=parameters)
    assert (details["name"], details["code"]) == (name, 0xC0000409)


WINDOWS_SYMBOLS = """FUNC 100 100 8 leaf
FUNC 200 100 4 uses_ebp
FUNC 300 100 0 frameless
FUNC 400 100 0 aligned
FUNC 500 100 0 main
FUNC 600 100 0 stale
STACK WIN 0 100 100 0 0 8 0 4 0 0 0
STACK WIN 0 200 100 0 0 4 8 4 0 0 1
STACK WIN 0 300 100 0 0 0 0 0 0 0 0
STACK WIN 4 300 100 4 0 0 0 0 0 1 $T0 .raSearch = $eip $T0 ^ = $esp $T0 4 + =
STACK WIN 4 304 fc 0 0 0 4 4 0 1 $T0 .raSearchStart =$eip $T0 ^ = $esp $T0 4 + = $ebx $T0 4 - ^ =
STACK WIN 4 400 100 0 0 0 0 0 0 1 $T1 $ebp 4 + = $T0 $T1 4 - 8 @ = $ebp $T1 4 - ^ = $eip $T1 ^ = $esp $T1 4 + =
STACK WIN 4 500 100 0 0 0 0 0 0 1 $T0 $ebp = $eip $T0 4 + ^ = $ebp $T0 ^ = $esp $T0 8 + =
STACK WIN 4 600 100 0 0 0 0 0 0 1 $eip = = + nonsense
"""


def test_x86_by_stack_win_records(module_collector):
    """Every local and parameter looks like a return address, and the frameless function's lies a word too far."""
    stale = BASE + 0x610
    words = [stale, BASE + 0x210,
             stale, stale, STACK + 4 * 14, stale, stale, BASE + 0x310,
             stale, stale, stale, 0, BASE + 0x410,
             stale, STACK + 4 * 17, BASE + 0x510,
             stale, 0, 0]
    details = walk(module_collector, X86, {"eip": BASE + 0x110, "esp": STACK, "ebp": 1}, words, WINDOWS_SYMBOLS,
                   system=WINDOWS)
    assert steps_of(details) == (
        [("leaf", "context"), ("uses_ebp", "cfi"), ("frameless", "cfi"), ("aligned", "cfi"), ("main", "cfi")], False)


def test_x86_by_frame_pointers(module_collector):
    words = [BASE + 0x610, STACK + 16, BASE + 0x210, BASE + 0x610, STACK + 24, BASE + 0x310, 0, 0]
    details = walk(module_collector, X86, {"eip": BASE + 0x110, "esp": STACK, "ebp": STACK + 4}, words, system=WINDOWS)
    assert steps_of(details) == ([("0x110", "context"), ("0x210", "frame_pointer"), ("0x310", "frame_pointer")], False)


@pytest.mark.parametrize("rules", ["", "STACK CFI INIT 200 100 .cfa: sp 16 + .ra: .cfa -16 + ^\n"],
                         ids=["no rules", "wrong rules"])
def test_arm64_without_frame_pointers_goes_on_by_scanning(module_collector, rules):
    symbols = f"FUNC 100 100 0 copy\nFUNC 200 100 0 fill\nFUNC 300 100 0 main\n{rules}"
    registers = {"pc": BASE + 0x110, "x30": BASE + 0x210, "sp": STACK, "x29": STACK + 32}
    details = walk(module_collector, ARM64, registers, [STACK + 32, BASE + 0x310, 0, 0, 0, 0, BASE + 0x110], symbols)
    assert steps_of(details) == ([("copy", "context"), ("fill", "frame_pointer"), ("main", "scan")], False)


@pytest.mark.parametrize("cpu, registers, words, depth", [
    (ARM, {"pc": BASE + 0x110}, [0], 1),
    (X86_64, {"rip": BASE + 0x110, "rsp": STACK}, [], 1),
    (ARM64, {"pc": BASE + 0x110, "sp": STACK, "x29": STACK}, [STACK + 0x8000, BASE + 0x210], 2),
    (X86_64, {"rip": BASE + 0x110, "rsp": STACK}, [BASE + 0x210, *200 * [0], *3 * [BASE + 0x310]], 2),
], ids=["another processor", "no stack", "part of the stack", "a frame too large to scan"])
def test_a_walk_that_ends_early_is_marked(module_collector, cpu, registers, words, depth):
    steps, truncated = steps_of(walk(module_collector, cpu, registers, words))
    assert (len(steps), truncated) == (depth, True)


@pytest.mark.parametrize("fault", ["missing", "damaged"])
def test_a_walk_while_symbols_cannot_be_read_is_done_again(collector, fault):
    collector.request("POST", "/v1/symbols", crash_reports.SYMBOLS).ok()
    collector.restart()
    [file] = collector.data.glob("files/*/symbols/*")
    content = file.read_bytes()
    file.unlink()
    if fault == "damaged":
        file.write_bytes(content[:-1])
    crash_reports.submit(collector, crash_reports.dump(), prod="app")
    crash_reports.settle(collector)
    file.write_bytes(content)
    crash_reports.submit(collector, crash_reports.dump(second=1), prod="app")
    assert [group["count"] for group in crash_reports.groups_of(Service(collector, "app"), 2)] == [2]
