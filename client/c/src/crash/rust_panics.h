/* Reports a Rust program that ends by a panic. Its standard library prints the message with write(), and then either
 * aborts or starts to unwind, so those calls are hooked. A panic that unwinds may be caught: it is a crash only if the
 * process goes on to exit with the status that Rust keeps for that. */
#pragma once

/* Hooks nothing unless the unwinder that all such programs need is loaded. */
void sw_rust_panics_watch(void);
