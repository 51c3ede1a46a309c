/* A thread that blocks all signals and then waits for any, as servers and init programs do, would be handed its own
 * timer's SIGPROF, and might shut down or pass it on to a child. So that signal is taken out of such waits. */
#pragma once

void sw_sigwait_hooks_install(void);
