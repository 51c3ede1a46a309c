/* The crash handler. All of this does nothing unless the option `crashes` is on.
 *
 * A crash is kept in three steps, each of which stands without the later ones:
 * 1. Every second the recording thread stores a draft of its batch, which is all that survives SIGKILL.
 * 2. The handler has each thread walk its stack into the crash note, with plain stores.
 * 3. It then waits while the recording thread stores the rest of the batch. That may never finish, as when the crash
 *    came inside malloc, so the wait is bounded.
 * Then the signal takes the course that it would have taken.
 *
 * A signal that the program handles is no crash, unless the process ends from inside that handler, or the handler
 * brings back the default action and the signal comes again. The report is then of that first signal. */
#pragma once

#include <signal.h>

#include "crash/handlers.h"
#include "stack/modules.h"
#include "upload/uploader.h"

/* How long a process must outlive a signal for it not to have been a crash. */
#define SW_CRASH_SURVIVAL_NS (5 * SW_SECOND)

/* On the starting thread, once SIGPROF is handled. `modules` is where the current map is to be found. Without a note
 * nothing is reported. A supervised process has no spool and no recording thread: its samples are safe as they are
 * taken, so only the second step is left. */
sw_result sw_crash_start(const sw_options *options, sw_crash_note *note, const sw_spool *spool,
                         _Atomic(sw_module_map *) *modules);

/* Before the uploader stops or the map is freed. The handlers stay, and only pass signals on. */
void sw_crash_stop(void);

/* For the child of a fork. */
void sw_crash_forget(void);

typedef enum {
    SW_CRASH_NOTHING,
    SW_CRASH_DRAFT, /* give the batch so far to sw_uploader_keep_draft */
    SW_CRASH_SAVE,  /* a thread has crashed: enqueue all that was recorded, then call sw_crash_saved */
} sw_crash_duty;

/* The recording thread asks at least ten times a second. */
sw_crash_duty sw_crash_tick(void);
void sw_crash_saved(void);

/* Reports a child that a signal has ended, if that is a crash or SIGKILL. Safe in a signal handler. */
void sw_crash_note_child(pid_t process_id, int signal_number);
