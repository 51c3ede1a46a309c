/* Notices when the program is about to put itself under a seccomp filter that could kill it for one of the library's
 * system calls. From then on, in this process and its forked children, the library must make none. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>

/* Hooks prctl. `withdraw` is called once, before such a filter applies. */
void sw_seccomp_watch(void (*withdraw)(void));

/* To be told of each call that the program is about to make through syscall(2). */
void sw_seccomp_note_call(long number, long first, long second, long third);

/* Safe in a signal handler. */
bool sw_seccomp_forbids(void);

/* Whether the filter lets through, or merely fails, each call that the library makes on the program's threads, whatever
 * its arguments. */
bool sw_seccomp_filter_is_harmless(const struct sock_fprog *filter);
