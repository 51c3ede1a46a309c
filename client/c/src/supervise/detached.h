/* A supervisor in a process of its own, for processes that have no other: the forked children of a program that was
 * preloaded by hand, and daemons that outlive `stackwell run`. It is libstackwell.so itself, run by the loader, so it
 * holds none of the program's memory or descriptors. It is nobody's child, and ends soon after the area's last user. */
#pragma once

#include "supervise/area.h"

/* Starts one, of which the caller's signal handlers and waits see nothing. False if it cannot, as when the library is
 * linked statically. */
bool sw_detached_start(const char *address, const sw_options *options);

/* Waits until it has uploaded what the area holds, or failed once, or until the deadline. Safe in a signal handler. */
void sw_detached_flush(sw_area *area, int64_t deadline_ns);

/* The entry point of libstackwell.so. */
_Noreturn void sw_detached_main(void);
