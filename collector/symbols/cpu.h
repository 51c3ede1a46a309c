/* The processors whose stacks can be walked. The values are stored. */
#pragma once

typedef enum {
    SW_CPU_OTHER,
    SW_CPU_X86_64,
    SW_CPU_ARM64,
    SW_CPU_X86,
    SW_CPUS,
} sw_cpu;

/* Registers have their DWARF numbers. */
enum {
    SW_X86_64_RBP = 6,
    SW_X86_64_RSP = 7,
    SW_X86_64_RIP = 16,

    SW_ARM64_FP = 29,
    SW_ARM64_LR = 30,
    SW_ARM64_SP = 31,
    SW_ARM64_PC = 32,

    SW_X86_EBX = 3,
    SW_X86_ESP = 4,
    SW_X86_EBP = 5,
    SW_X86_ESI = 6,
    SW_X86_EDI = 7,
    SW_X86_EIP = 8,
    /* Rules from STACK WIN records read these two as if they were registers. The first is what a function has pushed
     * for the one that it is calling. The second is how far past its expected place to look for the return address. */
    SW_X86_CALLEE_PARAMETER_BYTES = 31,
    SW_X86_SEARCHED_BYTES = 32,

    SW_REGISTERS = 33,
};

/* A bit for each register that a function must leave as it found it. */
static inline unsigned long long sw_cpu_preserved_registers(sw_cpu cpu)
{
    /* rbx, rbp and r12 to r15; ebx, ebp, esi and edi; x19 to x29 */
    return cpu == SW_CPU_X86_64 ? 0xF048 : cpu == SW_CPU_X86 ? 0xE8 : 0x3FF80000;
}
