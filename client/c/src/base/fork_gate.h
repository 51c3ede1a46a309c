/* Keeps fork() from happening while a thread of ours holds a lock of the loader or of a TLS library. The child would
 * inherit that lock without the thread, and hang when it next needs it. */
#pragma once

/* Go around such calls, which must not block. */
void sw_fork_gate_enter(void);
void sw_fork_gate_leave(void);

/* Waits, for a second at most, until those who are inside have left. */
void sw_fork_gate_drain(void);

/* For pthread_atfork. A fork waits a second at most, and then goes ahead. */
void sw_fork_gate_before_fork(void);
void sw_fork_gate_in_parent(void);
void sw_fork_gate_in_child(void);
