/* Reports a Go program that ends by a panic or a fatal error.
 *
 * Go's runtime prints and exits by system calls of its own, so no import can be hooked and no signal comes. The two
 * small functions that make those calls are found in Go's table, and each gets a jump over its first instructions, to a
 * detour that looks on and then does what they did. Code that is not byte for byte as expected is left alone, and so is
 * code that the system does not let a process write to. */
#pragma once

typedef enum {
    SW_GO_ABSENT,
    SW_GO_WITH_LIBC,
    SW_GO_WITHOUT_LIBC, /* it takes the threads' local storage for itself, so none of our code may run on them */
} sw_go_runtime;

/* Before main, while no Go code runs. */
sw_go_runtime sw_go_panics_watch(void);
