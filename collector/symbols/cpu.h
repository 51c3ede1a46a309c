/* The processors whose stacks can be walked. The values are stored. */
#pragma once

typedef enum {
    SW_CPU_OTHER,
    SW_CPU_X86_64,
    SW_CPU_ARM64,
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

    SW_REGISTERS = 33,
};

/* A bit for each register that a function must leave as it found it. */
static inline unsigned long long sw_cpu_preserved_registers(sw_cpu cpu)
{
    /* rbx, rbp and r12 to r15; x19 to x29 */
    return cpu == SW_CPU_X86_64 ? 0xF048 : 0x3FF80000;
}
