/* Hooks pthread_create, so that a new thread is sampled from its first instruction, however soon it ends, and even if
 * it was created with all signals blocked. */
#pragma once

/* For good. While no profiler runs, threads start as they would without it. */
void sw_thread_hooks_install(void);
