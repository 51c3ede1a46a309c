/* Reads an ELF file in a child process, which can open no other file or socket, and whose memory and time are bounded.
 * The child is this same program, run as `stackwell symbols read-elf BYTES SECONDS`. */
#pragma once

#include "base/status.h"
#include "symbols/index.h"

#define SW_ELF_PROCESS_ACTION "read-elf"

/* A limit of 0 is none. */
typedef struct {
    uint64_t memory_bytes_max; /* besides the file itself */
    uint64_t cpu_seconds_max;
    /* Optional, and polled: any status but SW_OK ends the child, and the call with it. */
    sw_status (*check)(const void *context, sw_error *error);
    const void *check_context;
} sw_elf_limits;

/* Like sw_elf_read. */
sw_status sw_elf_process_run(int file, const sw_elf_limits *limits, sw_index *index, sw_buffer *warnings,
                             sw_error *error);

/* The same for a file that is in memory. The buffer is freed before the child starts. */
sw_status sw_elf_process_run_on(sw_buffer *file, const sw_elf_limits *limits, sw_index *index, sw_buffer *warnings,
                                sw_error *error);

/* The child's side. It reads standard input, writes standard output, and ends the process. */
_Noreturn void sw_elf_process_serve(const sw_elf_limits *limits);
