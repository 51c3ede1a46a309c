/* Alternate signal stacks, without which no handler can run once a thread's own stack has overflowed. A thread that has
 * one already keeps it. Ours are never unmapped, and pass from threads that have ended to new ones. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Until this is on, the two below do nothing. */
void sw_signal_stacks_enable(bool enabled);

/* Gives one to the calling thread. */
void sw_signal_stack_provide(void);

/* The same from inside a signal handler, given its context: the stack takes effect when the handler returns. */
void sw_signal_stack_offer(void *context);

/* Sends SIGPROF, whose handler makes that offer, to each other thread that waits where it will not notice. The rest get
 * theirs with their first sample. */
void sw_signal_stacks_reach_waiting_threads(void);

/* The ids of the threads that were given one, some of which may have ended, from 0 on. 0 after the last. */
pid_t sw_signal_stack_owner(size_t number);

/* For the child of a fork, whose one thread has a new id. */
void sw_signal_stacks_in_child(void);
