/* Gathers what the child of a fork needs from the shared library, on its way from the fork to its exit.
 *
 * Page faults are most of what the library adds to a fork. A child inherits no mapping of code, and gets it back 64 KiB
 * at a time; and each page that it or its parent writes to is copied. Leaving a file out costs only time. */

SECTIONS {
    .text.fork : {
        . = ALIGN(0x10000); /* as padding, since a gap would be two more mappings to copy */
        *(.plt.got)
        *crtbegin*.o(.text .text.*)
        *libgcc.a:*(.text .text.*) /* arm64's atomic operations */
        *libc_nonshared.a:*(.text .text.*)
        */base/bytes.o(.text* .rodata*)
        */base/exit_hooks.o(.text* .rodata*)
        */base/fork_gate.o(.text* .rodata*)
        */base/seccomp.o(.text* .rodata*)
        */base/system.o(.text* .rodata*)
        */crash/crash.o(.text* .rodata*)
        */crash/signal_stacks.o(.text* .rodata*)
        */instrument/context.o(.text* .rodata*)
        */instrument/gate.o(.text* .rodata*)
        */instrument/labels.o(.text* .rodata*)
        */instrument/ring.o(.text* .rodata*)
        */preload/*.o(.text* .rodata*)
        */record/*hooks.o(.text* .rodata*)
        */record/role.o(.text* .rodata*)
        */record/sampler.o(.text* .rodata*)
        */record/threads.o(.text* .rodata*)
        */src/profiler.o(.text* .rodata*)
        */stack/go_table.o(.text* .rodata*)
        */stack/modules.o(.text* .rodata*)
        */stack/unwind_table.o(.text* .rodata*)
        */stack/walk.o(.text* .rodata*)
        */supervise/area.o(.text* .rodata*)
        */supervise/writer.o(.text* .rodata*)
    }
} INSERT BEFORE .text;

/* These share the page of .data. The last is large, and only its start is written. */
SECTIONS {
    .bss.fork : {
        *crtbegin*.o(.bss .bss.*)
        */base/fork_gate.o(.bss.*)
        */base/imports.o(.bss.*)
        */base/seccomp.o(.bss.*)
        */crash/crash.o(.bss.*)
        */instrument/context.o(.bss.*)
        */instrument/gate.o(.bss.*)
        */preload/preload.o(.bss.*)
        */record/sampler.o(.bss.*)
        */record/threads.o(.bss.*)
        *(.bss.sw_event_ring_ends .bss.is_enabled .bss.period .bss.shortest_wait_ns .bss.original_pthread_*)
        */supervise/writer.o(.bss.*)
    }
} INSERT BEFORE .bss;
