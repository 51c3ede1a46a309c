"""Writes the minidump of a process with one thread."""

import struct

X86, ARM, X86_64, ARM64 = 0, 5, 9, 12
LINUX, WINDOWS = 0x8201, 2
X86_REGISTERS = "edi esi ebx edx ecx eax ebp eip cs eflags esp".split()
X86_64_REGISTERS = "rax rcx rdx rbx rsp rbp rsi rdi r8 r9 r10 r11 r12 r13 r14 r15 rip".split()
ARM64_REGISTERS = [f"x{number}" for number in range(31)] + ["sp", "pc"]


def minidump(cpu, registers, stack_address, stack, modules, signal=11, address=0, time=1_700_000_000,
             system=LINUX, parameters=()):
    """`registers` is by name, `stack` is bytes, and each module is (address, size, path, build id in hex)."""
    data = bytearray(32 + 4 * 12)

    def add(part):
        data.extend(part)
        return len(part), len(data) - len(part)

    names, start, word = {X86_64: (X86_64_REGISTERS, 120, "<Q"), ARM64: (ARM64_REGISTERS, 8, "<Q"),
                          X86: (X86_REGISTERS, 156, "<I"), ARM: (["pc"], 64, "<I")}[cpu]
    context = add(bytes(start) + b"".join(struct.pack(word, registers.get(name, 0)) for name in names))
    listed = b""
    for base, size, path, build_id in modules:
        name = path.encode("utf-16-le")
        listed += struct.pack("<QI8xI52xII24x", base, size, add(struct.pack("<I", len(name)) + name)[1],
                              *add(b"LEpB" + bytes.fromhex(build_id)))
    streams = {7: add(struct.pack("<H18xI32x", cpu, system)),
               4: add(struct.pack("<I", len(modules)) + listed),
               6: add(struct.pack("<I4xII8xQI4x15QII", 1, signal, 1, address, len(parameters),
                                  *[*parameters, *15 * [0]][:15], *context)),
               3: add(struct.pack("<II20xQIIII", 1, 1, stack_address, *add(stack), *context))}
    struct.pack_into("<4sIII4xI", data, 0, b"MDMP", 0xA793, len(streams), 32, time)
    for position, (kind, location) in enumerate(streams.items()):
        struct.pack_into("<III", data, 32 + 12 * position, kind, *location)
    return bytes(data)
