/* The profiler of a supervised process: timers, a signal handler and hooks that write to its slot, and no thread. */
#pragma once

#include "base/exit_hooks.h"
#include "supervise/area.h"

/* Says which area this process and its forked children use, and returns its new address. Both are borrowed for good. */
sw_area *sw_writer_prepare(sw_area *area, const sw_options *options);

/* Before main. After a failure the process is not profiled. */
sw_result sw_writer_start(void);

/* In the child of a fork. If the parent was a writer, this allocates nothing, and takes a dozen system calls. */
void sw_writer_start_in_child(void);

/* False in a child of vfork, and after a withdrawal. Safe in a signal handler, as are the next two. */
bool sw_writer_is_running(void);

void sw_writer_note_exit(sw_exit_event event);

/* See sw_area_note_end. */
void sw_writer_note_child(pid_t process_id, int signal_number);

/* Picks up new libraries, and the threads that they have started. Cheap if there are none. */
void sw_writer_refresh(void);

/* Ends sampling for good. The supervisor goes on counting the process's CPU. */
void sw_writer_withdraw(void);

/* The same, but leaves the process to be sampled from outside. */
void sw_writer_hand_over(void);
